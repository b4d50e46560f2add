//! Where an object holds secret values, for code that must leave them out and not only mask them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{METADATA_FIELDS, SENSITIVE, is_public, marks, mask};
use crate::format::field_path::FieldPath;
use crate::object::Object;

/// Gives the path of each secret string or number in `object`, and of each map that has a decrypted key.
pub fn secret_paths(object: &Object) -> Vec<FieldPath> {
    let mut found = Vec::new();
    if object.is_secret() || !SENSITIVE.is_empty() {
        add_secret_paths(object, object, FieldPath::default(), &mut found);
    }
    found
}

fn add_secret_paths(object: &Object, value: &Value, path: FieldPath, found: &mut Vec<FieldPath>) {
    match value {
        Value::Object(fields) => {
            if fields.keys().any(|key| SENSITIVE.are_in(&key.as_str().into())) {
                found.push(path.clone());
            }
            for (key, field) in fields {
                add_secret_paths(object, field, path.child(key.as_str()), found);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                add_secret_paths(object, item, path.child(index), found);
            }
        }
        Value::String(text) if text.is_empty() => {}
        Value::String(_) | Value::Number(_) => {
            if is_value_of_secret(object, &path, value) || SENSITIVE.are_in(value) {
                found.push(path);
            }
        }
        Value::Null | Value::Bool(_) => {}
    }
}

/// Whether `object` is a Secret, and `leaf`, which is its value at `path`, must not be shown.
fn is_value_of_secret(object: &Object, path: &FieldPath, leaf: &Value) -> bool {
    if !object.is_secret() {
        return false;
    }
    match Vec::from_iter(path.names())[..] {
        ["metadata", "annotations", name] => mask::may_be_copy(name, leaf),
        ["metadata", name, ..] => !METADATA_FIELDS.contains(&name),
        [name, ..] => !is_public(name, &object[name]),
        [] => false,
    }
}

/// Gives the keys of `path`, each after a `/`, without its list indexes.
/// This names the same field in every version of an object.
pub fn field_name(path: &FieldPath) -> String {
    path.names().flat_map(|name| ["/", name]).collect()
}

/// Whether two [`field_name`]s are the same, or one lies within the other.
pub fn overlap(a: &str, b: &str) -> bool {
    let contains =
        |outer: &str, inner: &str| inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('/'));
    a == b || contains(a, b) || contains(b, a)
}

/// The [`field_name`]s of the fields in which a change may show a secret value, old or new.
pub struct SecretFields(BTreeSet<String>);

impl SecretFields {
    pub fn of(config: &Object, live: &Object) -> Self {
        let mut fields = marks::annotated_fields(live);
        for object in [config, live] {
            fields.extend(secret_paths(object).iter().map(field_name));
        }
        Self(fields)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `path` is one of these fields, lies within one, or contains one.
    pub fn include(&self, path: &FieldPath) -> bool {
        let name = field_name(path);
        self.0.iter().any(|field| field == marks::ALL_FIELDS || overlap(field, &name))
    }
}

/// Gives the `address` of an edit between two `values`, without any value in it.
/// The address of a member of a set ends in that member, which is taken off.
pub fn address_without_value(address: &str, values: [&Value; 2]) -> String {
    for value in values {
        if value.is_string()
            && let Some(set_address) = address.strip_suffix(&format!("[{value}]"))
        {
            return set_address.into();
        }
    }
    address.into()
}
