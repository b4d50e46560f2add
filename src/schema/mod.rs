//! What the merge and validation need to know of a kind, read from OpenAPI v3 or from a CRD.

mod definition;
mod openapi;
mod reader;
mod validate;
mod zero_values;

use std::collections::BTreeMap;

use serde_json::Value;

pub use definition::Definition;
pub use openapi::Document;
pub use validate::validate;

/// One kind's schema, as a graph: some types contain themselves.
#[derive(Debug)]
pub struct Schema {
    nodes: Vec<Node>,
    root: NodeId,
}

type NodeId = usize;

/// The first node of every schema, which allows anything.
const ANY: NodeId = 0;

#[derive(Debug, Default)]
struct Node {
    form: Form,
    /// For a Kubernetes Go type its group and name, such as `core.PodSpec`.
    definition: Option<String>,
    /// Whether this lies in a Go type, whose empty values the server drops.
    built_in: bool,
}

#[derive(Debug, Default)]
pub enum Form {
    #[default]
    Any,
    Struct {
        fields: BTreeMap<String, Field>,
        /// Whether unknown fields are allowed too.
        open: bool,
    },
    Map(NodeId),
    List(NodeId, ListType),
    String,
    Base64,
    Time,
    Integer,
    Number,
    Boolean,
    IntOrString,
    Quantity,
}

#[derive(Debug, Default)]
pub struct Field {
    node: NodeId,
    pub default: Option<Value>,
    /// The `retainKeys` patch strategy, which on a list applies to each entry.
    pub retain_keys: bool,
}

#[derive(Debug, PartialEq)]
pub enum ListType {
    Atomic,
    Set,
    Keyed(Vec<String>),
}

impl Schema {
    /// For a kind whose schema is not to be had: anything, with the usual metadata.
    pub fn unknown() -> Self {
        reader::custom_resource(&serde_json::json!({"x-kubernetes-preserve-unknown-fields": true}))
    }

    pub fn root(&self) -> Shape<'_> {
        Shape { nodes: &self.nodes, id: self.root }
    }
}

/// A position in a schema. Stepping outside what it describes gives [`Form::Any`].
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    nodes: &'a [Node],
    id: NodeId,
}

impl<'a> Shape<'a> {
    fn node(self) -> &'a Node {
        &self.nodes[self.id]
    }

    pub fn form(self) -> &'a Form {
        &self.node().form
    }

    pub fn is_built_in(self) -> bool {
        self.node().built_in
    }

    /// A built-in type's name, such as `core.PodSpec`, or else `""`.
    pub fn definition(self) -> &'a str {
        self.node().definition.as_deref().unwrap_or_default()
    }

    pub fn field(self, name: &str) -> Option<&'a Field> {
        match self.form() {
            Form::Struct { fields, .. } => fields.get(name),
            _ => None,
        }
    }

    /// The shape of a struct's field or a map's value.
    pub fn child(self, name: &str) -> Self {
        let id = match self.form() {
            Form::Map(values) => *values,
            _ => self.field(name).map_or(ANY, |field| field.node),
        };
        Self { id, ..self }
    }

    pub fn item(self) -> Self {
        let id = if let Form::List(items, _) = self.form() { *items } else { ANY };
        Self { id, ..self }
    }

    pub fn list_type(self) -> &'a ListType {
        if let Form::List(_, list_type) = self.form() { list_type } else { &ListType::Atomic }
    }

    /// Whether giving `value` to this struct's field `name` is the same as leaving the field out.
    pub fn drops(self, name: &str, value: &Value) -> bool {
        if value.is_null() || !self.is_built_in() || self.field(name).is_none() {
            return value.is_null();
        }
        match (self.child(name).form(), value) {
            (Form::Any | Form::Quantity, _) => false,
            (Form::Map(_), Value::Object(map)) => map.values().all(Value::is_null),
            (_, Value::Array(items)) => items.is_empty(),
            _ => zero_values::is_dropped(self.definition(), name, value),
        }
    }
}
