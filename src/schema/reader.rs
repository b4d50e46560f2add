//! Builds a [`Schema`] from JSON Schema with Kubernetes' extensions.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::{ANY, Field, Form, ListType, NodeId, Schema, SchemaNode, transition};
use crate::format::json::{entries, text};

const BUILT_IN_PACKAGES: [&str; 4] =
    ["io.k8s.api.", "io.k8s.apimachinery.", "io.k8s.apiextensions-apiserver.", "io.k8s.kube-aggregator."];
const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const OBJECT_META: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta";

/// Builds the schema of the OpenAPI definition `name`. `look_up` gives that definition and those that it
/// refers to.
pub fn named(name: &str, look_up: &dyn Fn(&str) -> Option<Value>) -> Schema {
    let mut reader = SchemaReader::new(look_up);
    let root = reader.reference(name);
    // An aggregated API's schema has parts with names of their own, and its server is not bound by it.
    let is_of_crd =
        !reader.nodes[root].built_in && reader.named.keys().all(|other| other == name || is_built_in(other));
    let source = if is_of_crd { look_up(name).map(|schema| without_descriptions(&schema)) } else { None };
    Schema { nodes: reader.nodes, root, source }
}

/// Builds the schema of one version of a CRD, and adds the fields that every object has, which a CRD leaves
/// out.
pub fn custom_resource(schema: &Value) -> Schema {
    let mut reader = SchemaReader::new(&|name| (name == OBJECT_META).then(object_meta));
    let form = reader.structure(schema, false, true);
    let root = reader.add(SchemaNode::new(form, schema, false));
    Schema { nodes: reader.nodes, root, source: Some(without_descriptions(schema)) }
}

fn is_built_in(name: &str) -> bool {
    BUILT_IN_PACKAGES.iter().any(|package| name.starts_with(package))
}

/// Gives a JSON schema without its descriptions and other documentation, which are most of its size.
pub fn without_descriptions(schema: &Value) -> Value {
    let Value::Object(keywords) = schema else {
        return schema
            .as_array()
            .map_or_else(|| schema.clone(), |list| list.iter().map(without_descriptions).collect());
    };
    let kept = keywords
        .iter()
        .filter(|(name, _)| !["description", "example", "externalDocs", "title"].contains(&name.as_str()));
    kept.map(|(name, value)| match (name.as_str(), value) {
        ("properties", Value::Object(all)) => {
            (name, all.iter().map(|(name, one)| (name, without_descriptions(one))).collect())
        }
        ("additionalProperties" | "allOf" | "anyOf" | "items" | "not" | "oneOf", _) => {
            (name, without_descriptions(value))
        }
        _ => (name, value.clone()),
    })
    .collect()
}

/// Gives the JSON schema of `metadata`, for a kind that is known only by its CRD.
fn object_meta() -> Value {
    let string = json!({"type": "string"});
    let flag = json!({"type": "boolean"});
    let owner = json!({"type": "object", "properties": {
        "apiVersion": string, "kind": string, "name": string, "uid": string, "controller": flag, "blockOwnerDeletion": flag,
    }});
    let strings = json!({"type": "object", "additionalProperties": string});
    json!({"type": "object", "properties": {
        "name": string, "generateName": string, "namespace": string, "labels": strings, "annotations": strings,
        "finalizers": {"type": "array", "items": string, "x-kubernetes-list-type": "set"},
        "ownerReferences": {"type": "array", "items": owner, "x-kubernetes-list-map-keys": ["uid"]},
        "creationTimestamp": {}, "deletionGracePeriodSeconds": {}, "deletionTimestamp": {}, "generation": {},
        "managedFields": {}, "resourceVersion": {}, "selfLink": {}, "uid": {},
    }})
}

/// Gathers the nodes of one [`Schema`].
struct SchemaReader<'a> {
    look_up: &'a dyn Fn(&str) -> Option<Value>,
    nodes: Vec<SchemaNode>,
    named: HashMap<String, NodeId>,
}

impl<'a> SchemaReader<'a> {
    fn new(look_up: &'a dyn Fn(&str) -> Option<Value>) -> Self {
        Self { look_up, nodes: vec![SchemaNode::default()], named: HashMap::new() }
    }

    fn add(&mut self, node: SchemaNode) -> NodeId {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// Gives the node of the OpenAPI definition `name`, which is read on first use.
    fn reference(&mut self, name: &str) -> NodeId {
        // These unions are published as "anything", but where they hold a map it is a JSONSchemaProps.
        let name = name.find("JSONSchemaPropsOr").map_or(name, |at| &name[..at + "JSONSchemaProps".len()]);
        if let Some(id) = self.named.get(name) {
            return *id;
        }
        let Some(mut schema) = (self.look_up)(name) else { return ANY };
        // Platforms add their own pull secrets, though the schema calls the list atomic.
        if name == "io.k8s.api.core.v1.ServiceAccount"
            && let Some(Value::Object(list)) = schema.pointer_mut("/properties/imagePullSecrets")
        {
            list.insert("x-kubernetes-list-map-keys".into(), json!(["name"]));
        }
        let id = self.add(SchemaNode::default());
        self.named.insert(name.into(), id);
        let built_in = is_built_in(name);
        let form = match text(&schema["type"]) {
            _ if name.ends_with(".api.resource.Quantity") => Form::Quantity,
            // RawExtension, or a custom resource that publishes no fields.
            "object" if schema.get("properties").is_none() => Form::Any,
            _ => self.form(&schema, built_in),
        };
        let type_name = match name.rsplit('.').collect::<Vec<_>>()[..] {
            [type_name, _version, group, ..] if built_in => Some(format!("{group}.{type_name}")),
            _ => None,
        };
        self.nodes[id] = SchemaNode { type_name, ..SchemaNode::new(form, &schema, built_in) };
        id
    }

    fn node(&mut self, schema: &Value, built_in: bool) -> NodeId {
        match schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str()) {
            Some(target) => self.reference(target.rsplit('/').next().unwrap_or(target)),
            None => {
                let form = self.form(schema, built_in);
                self.add(SchemaNode::new(form, schema, built_in))
            }
        }
    }

    fn form(&mut self, schema: &Value, built_in: bool) -> Form {
        match (text(&schema["type"]), text(&schema["format"])) {
            _ if schema["x-kubernetes-int-or-string"] == true => Form::IntOrString,
            (_, "int-or-string") => Form::IntOrString,
            ("object", _)
                if schema["additionalProperties"].is_object() && schema.get("properties").is_none() =>
            {
                Form::Map(self.node(&schema["additionalProperties"], built_in))
            }
            ("object", _) => {
                self.structure(schema, built_in, schema["x-kubernetes-embedded-resource"] == true)
            }
            // The server passes this on to the entries.
            ("array", _) if schema[PRESERVE] == true && schema["items"].is_object() => {
                let mut items = schema["items"].clone();
                items[PRESERVE] = true.into();
                Form::List(self.node(&items, built_in), list_type(schema))
            }
            ("array", _) => Form::List(self.node(&schema["items"], built_in), list_type(schema)),
            ("string", "byte") if built_in => Form::Base64,
            ("string", "date-time") if built_in => Form::Time,
            ("string", _) => Form::String,
            ("integer", _) => Form::Integer,
            ("number", _) => Form::Number,
            ("boolean", _) => Form::Boolean,
            _ => Form::Any,
        }
    }

    /// Reads an object's properties. With `is_resource`, it also gets `apiVersion`, `kind` and `metadata`.
    fn structure(&mut self, schema: &Value, built_in: bool, is_resource: bool) -> Form {
        let open = schema[PRESERVE] == true
            || schema.get("additionalProperties").is_some_and(|allowed| *allowed != false);
        let mut fields = BTreeMap::new();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let field = Field {
                node: self.node(property, built_in),
                default: property.get("default").cloned(),
                is_nullable: property["nullable"] == true,
                retain_keys: has_strategy(property, "retainKeys"),
                is_atomic: is_atomic(property),
            };
            fields.insert(name.clone(), field);
        }
        if is_resource {
            fields.insert("apiVersion".into(), Field::default());
            fields.insert("kind".into(), Field::default());
            fields.insert("metadata".into(), Field { node: self.reference(OBJECT_META), ..Field::default() });
        }
        if open && fields.is_empty() { Form::Any } else { Form::Struct { fields, open } }
    }
}

impl SchemaNode {
    fn new(form: Form, schema: &Value, built_in: bool) -> Self {
        let is_atomic = is_atomic(schema) == Some(true);
        let transitions = transition::of(schema);
        let listed = if built_in { entries(&schema["enum"]) } else { &[] };
        let choices = listed.iter().map(|choice| text(choice).into()).collect();
        let is_32_bit = built_in && ["int-or-string", "int32"].contains(&text(&schema["format"]));
        Self { form, type_name: None, built_in, is_atomic, transitions, choices, is_32_bit }
    }
}

fn is_atomic(schema: &Value) -> Option<bool> {
    schema["x-kubernetes-map-type"].as_str().map(|name| name == "atomic")
}

fn has_strategy(schema: &Value, strategy: &str) -> bool {
    text(&schema["x-kubernetes-patch-strategy"]).split(',').any(|name| name == strategy)
}

fn list_type(schema: &Value) -> ListType {
    let keys: Vec<_> =
        entries(&schema["x-kubernetes-list-map-keys"]).iter().map(|key| text(key).into()).collect();
    match (text(&schema["x-kubernetes-list-type"]), schema["x-kubernetes-patch-merge-key"].as_str()) {
        _ if !keys.is_empty() => ListType::Keyed(keys),
        ("atomic", _) => ListType::Atomic,
        ("set", _) => ListType::Set,
        (_, Some(key)) => ListType::Keyed(vec![key.into()]),
        _ if has_strategy(schema, "merge") => ListType::Set,
        _ => ListType::Atomic,
    }
}
