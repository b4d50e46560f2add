//! Finds the changes that a CRD's `self == oldSelf` rules forbid.

use serde_json::Value;

use super::lists::Entries;
use crate::format::field_path::FieldPath;
use crate::schema::{ImmutablePart, ListType, Schema, Shape};

/// Lists the fields of a custom resource that change, though its CRD makes them immutable.
pub fn immutable_changes(schema: &Schema, before: &Value, after: &Value) -> Vec<FieldPath> {
    let mut found = Vec::new();
    if !schema.root().is_built_in() {
        walk(schema.root(), FieldPath::default(), before, after, &mut found);
    }
    found
}

/// Adds the forbidden changes at or below `path` to `found`. As on the server, a rule applies only where
/// there is both an old value and a new one.
fn walk(shape: Shape, path: FieldPath, before: &Value, after: &Value, found: &mut Vec<FieldPath>) {
    if before.is_null() || after.is_null() || is_same(shape, before, after) {
        return;
    }
    let new = |name: &str| {
        let default = || shape.field(name).and_then(|field| field.default.as_ref());
        after.get(name).or_else(default).unwrap_or(&Value::Null)
    };
    for rule in shape.transitions() {
        match &rule.immutable_part {
            ImmutablePart::Itself => return found.push(path),
            ImmutablePart::Field(name) if !is_same(shape.child(name), &before[name], new(name)) => {
                found.push(path.child(name.as_str()));
            }
            _ => {}
        }
    }
    for (name, old) in before.as_object().into_iter().flatten() {
        walk(shape.child(name), path.child(name.as_str()), old, new(name), found);
    }
    if let ListType::Keyed(_) = shape.list_type()
        && let Some(old) = Entries::of(shape, before)
        && let Some(new) = Entries::of(shape, after)
    {
        for (position, key) in new.iter() {
            walk(shape.item(), path.child(position), old.get(key), new.get(key), found);
        }
    }
}

/// Whether CEL finds two values equal. It ignores the order of a set or a keyed list.
fn is_same(shape: Shape, a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Object(fields), Value::Object(others)) => {
            fields.len() == others.len()
                && fields.iter().all(|(name, value)| is_same(shape.child(name), value, &b[name]))
        }
        (Value::Array(_), Value::Array(_)) => match (Entries::of(shape, a), Entries::of(shape, b)) {
            (Some(old), Some(new)) => {
                old.iter().chain(new.iter()).all(|(_, key)| is_same(shape.item(), old.get(key), new.get(key)))
            }
            _ => a == b,
        },
        _ => a == b,
    }
}
