//! Validates a custom resource by its CRD's schema, in the server's order: defaults, then constraints and
//! rules.

mod budget;
mod cel;
mod constraints;
mod formats;
mod functions;

use serde_json::Value;

use super::Violation;
use super::field::{Field, Inspection};
use crate::object::Object;

pub fn violations(object: &Object, schema: &Value) -> Vec<Violation> {
    let mut stored = object.clone();
    fill_in(&mut stored, schema);
    // The server ignores its own fields in a new object, even where the schema gives one a default.
    stored.remove_server_fields();
    let inspection = Inspection::new(&stored, true);
    visit(&inspection.top(), schema);
    inspection.violations.take()
}

/// Gives the schema of the field `key` of an object whose schema is `parent`.
fn schema_of<'a>(key: &str, parent: &'a Value) -> &'a Value {
    parent["properties"].get(key).unwrap_or(&parent["additionalProperties"])
}

/// Drops each null that the schema does not allow, and adds the defaults.
fn fill_in(value: &mut Value, schema: &Value) {
    let takes_null = |schema: &Value| !schema.is_object() || schema["nullable"] == true;
    if value.is_null() && !takes_null(schema) {
        *value = schema["default"].clone();
    }
    match value {
        Value::Object(fields) if schema.is_object() => {
            for (name, property) in schema["properties"].as_object().into_iter().flatten() {
                if let Some(default) = property.get("default") {
                    fields.entry(name).or_insert_with(|| default.clone());
                }
            }
            fields.retain(|name, field| {
                fill_in(field, schema_of(name, schema));
                !field.is_null() || takes_null(schema_of(name, schema))
            });
        }
        Value::Array(items) => items.iter_mut().for_each(|item| fill_in(item, &schema["items"])),
        _ => {}
    }
}

fn visit(at: &Field, schema: &Value) {
    if !schema.is_object() {
        return;
    }
    let before = at.inspection.violations.borrow().len();
    constraints::check(at, schema);
    at.entries().for_each(|(name, child)| visit(&child, schema_of(name, schema)));
    at.items().for_each(|item| visit(&item, &schema["items"]));
    // As on the server, a rule may count on what is required, and on lengths that bound its cost.
    let is_fit = at.inspection.violations.borrow()[before..]
        .iter()
        .all(|violation| !constraints::BLOCKING.contains(&violation.rule));
    if is_fit && at.is_set() {
        cel::check(at, schema);
    }
}
