//! Makes the objects that the planner's tests use.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Desired, Destination, Mode, Origins, PlanOptions, Planner, ResolvedKind, last_applied};
use crate::format::yaml;
use crate::object::{ApiResource, Object, Rendered, built_in_is_namespaced};
use crate::schema::{Document, Schema};

fn parse(fields: &str) -> Value {
    yaml::read(&format!("{{{fields}}}")).unwrap().remove(0)
}

/// Makes an object, by default `web` in the namespace `shop`. `fields` is YAML, as it stands between braces.
pub fn object(api_version: &str, kind: &str, fields: &str) -> Object {
    let mut object = Object(parse(fields));
    object["apiVersion"] = api_version.into();
    object["kind"] = kind.into();
    object.metadata_mut().entry("name").or_insert("web".into());
    if built_in_is_namespaced(&object) != Some(false) {
        object.set_namespace("shop");
    }
    object
}

/// Makes the live object that a run has written for `config`, and that has been given the fields of `since` after that.
pub fn stored(config: &Object, since: &str) -> Object {
    let mut live = config.clone();
    last_applied::write_annotation(&mut live, config, &schema(config));
    live.metadata_mut().insert("uid".into(), "1".into());
    overlay(&mut live, parse(since));
    live
}

fn overlay(base: &mut Value, top: Value) {
    match top {
        Value::Object(fields) => {
            for (name, value) in fields {
                overlay(&mut base[name], value);
            }
        }
        other => *base = other,
    }
}

/// Makes a schema for the object's kind, which counts as built in and has only free-form fields.
fn schema(object: &Object) -> Arc<Schema> {
    let version = object.api_version().rsplit('/').next();
    let gvk = json!({"group": object.group(), "version": version, "kind": object.kind()});
    let schema = json!({
        "type": "object",
        "x-kubernetes-group-version-kind": [gvk],
        "properties": {"metadata": {}, "spec": {}, "data": {}},
    });
    let name = format!("io.k8s.api.core.v1.{}", object.kind());
    let text = json!({"components": {"schemas": {name: schema}}}).to_string();
    let document: Document = serde_json::from_str(&text).unwrap();
    document.schema(object.api_version(), object.kind()).unwrap()
}

pub fn desired(object: Object) -> Arc<Desired> {
    let resource = ApiResource {
        plural: object.kind().to_lowercase() + "s",
        api_version: object.api_version().into(),
        kind: object.kind().into(),
        namespaced: !object.namespace().is_empty(),
        scalable: object.group() == "apps",
    };
    let kind = ResolvedKind { resource: resource.into(), schema: schema(&object), is_kind_pending: false };
    Desired::new(Rendered { object, source_ref: Default::default() }, &kind, Mode::Merge, None).into()
}

pub fn planner(options: PlanOptions) -> Planner {
    let destination = Destination { namespace: "shop".into(), ..Destination::default() };
    Planner::new(options.into(), destination, Origins::fixed(None), Default::default())
}
