//! The one place that knows what is secret: [`mask`] hides it in objects, and [`Values`] in text.
//! What SOPS has decrypted may be anywhere, so [`DECRYPTED`] and [`marks`] look for it everywhere.

mod finder;
pub mod marks;
mod mask;
mod message;
mod register;
mod values;

use base64::prelude::{BASE64_STANDARD, Engine};
pub use mask::mask;
pub use message::without_quotations;
pub use register::{DECRYPTED, PLACEHOLDERS};
use serde_json::Value;
pub use values::Values;

use super::{Object, as_map};
use crate::base::diagnostic::clip;

const HIDDEN: &str = "***";

/// Any other key there may be a misplaced value.
const METADATA: [&str; 15] = [
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "managedFields",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Whether a field of a Secret may be shown. An unknown one may be a misspelt `stringData`.
fn is_public(name: &str, value: &Value) -> bool {
    ["apiVersion", "immutable", "kind", "type"].contains(&name) && !value.is_object() && !value.is_array()
}

/// Whether its source text must not be shown, though it may be too faulty to be a Secret.
pub fn may_be_secret(object: &Object) -> bool {
    object.kind().to_lowercase().contains("secret") || object.get("stringData").is_some()
}

/// One of the values of `object`, as a message may have it.
pub fn quote(value: &Value, object: &Object) -> String {
    if object.is_secret() || DECRYPTED.are_in(object) { HIDDEN.into() } else { clip(&value.to_string(), 80) }
}

/// Moves a Secret's `stringData` into `data`, as the server does.
pub fn fold_string_data(object: &mut Object) {
    if !object.is_secret() {
        return;
    }
    let fields = as_map(&mut object.0);
    let Some(Value::Object(entries)) = fields.remove("stringData") else {
        return;
    };
    for (key, value) in entries {
        let data = as_map(fields.entry("data").or_insert(Value::Null));
        if let Value::String(text) = value {
            data.insert(key, BASE64_STANDARD.encode(text).into());
        } else {
            data.entry(key).or_insert(value);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn string_data_overrides_data() {
        let mut secret = Object(
            json!({"apiVersion": "v1", "kind": "Secret", "data": {"a": "b2xk"}, "stringData": {"a": "new"}}),
        );
        fold_string_data(&mut secret);
        assert_eq!(secret.0, json!({"apiVersion": "v1", "kind": "Secret", "data": {"a": "bmV3"}}));
    }
}
