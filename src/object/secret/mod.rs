//! The one place that knows what is secret: [`mask`] hides secret values in objects, and [`Values`] hides them in text.
//! What SOPS has decrypted or a chart has looked up may be anywhere, so [`SENSITIVE`] and [`marks`] look for it everywhere.
//! [`scrub_message`] hides in a message the values of every object that was given to [`remember`].

mod fields;
mod finder;
pub mod marks;
mod mask;
mod message;
mod names;
mod parts;
mod register;
mod remembered;
mod values;

use base64::prelude::{BASE64_STANDARD, Engine};
pub use fields::{SecretFields, address_without_value, field_name, overlap, secret_paths};
pub use mask::mask;
pub use message::without_quotations;
pub use register::{DECRYPTED, PLACEHOLDERS, Register, SENSITIVE, add_decrypted};
pub use remembered::{remember, remember_values, scrub_message};
use serde_json::Value;
pub use values::{Values, stored_values};

use super::{Object, as_map};

/// The mask that is shown in place of a secret value.
const HIDDEN: &str = "***";
/// The mask for a value that changes, on the old side of a diff.
const HIDDEN_BEFORE: &str = "*** (before)";
/// The mask for a value that changes, on the new side of a diff.
const HIDDEN_AFTER: &str = "*** (after)";

/// The fields that `metadata` may have. Any other key in a Secret's `metadata` may hold a misplaced secret value.
const METADATA_FIELDS: [&str; 15] = [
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

/// Whether a top-level field of a Secret may be shown. An unknown field may be a misspelt `stringData`.
fn is_public(name: &str, value: &Value) -> bool {
    ["apiVersion", "immutable", "kind", "type"].contains(&name) && !value.is_object() && !value.is_array()
}

/// Whether `object` may be meant as a Secret, even if it is too malformed to be one.
/// Its source text must then not be shown.
pub fn may_be_secret(object: &Object) -> bool {
    object.kind().to_lowercase().contains("secret") || object.get("stringData").is_some()
}

/// Whether `object` is a Secret, or has a [`SENSITIVE`] value in any field.
pub fn has_secret_values(object: &Object) -> bool {
    object.is_secret() || SENSITIVE.are_in(object)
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
