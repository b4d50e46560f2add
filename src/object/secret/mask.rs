//! Masks a Secret's values in the parsed object, before any text is made of it.

use serde_json::Value;

use super::{HIDDEN, HIDDEN_AFTER, HIDDEN_BEFORE, METADATA_FIELDS, is_public};
use crate::object::Object;

/// Replaces the values on both sides of a Secret's diff by masks that show only which keys change.
pub fn mask(before: &mut Object, after: &mut Object) {
    if !before.is_secret() && !after.is_secret() {
        return;
    }
    let unmasked_before = before.clone();
    mask_side(before, after, HIDDEN_BEFORE);
    mask_side(after, &unmasked_before, HIDDEN_AFTER);
    mask_copies_in_annotations(before);
    mask_copies_in_annotations(after);
}

/// Masks one side of the diff. A value that the unmasked `other_side` has differently gets the mask `if_changed`.
fn mask_side(side: &mut Value, other_side: &Value, if_changed: &str) {
    let Value::Object(fields) = side else { return };
    for (name, field) in fields {
        match field {
            Value::Object(metadata) if name == "metadata" => {
                for (key, value) in metadata {
                    if !METADATA_FIELDS.contains(&key.as_str()) {
                        mask_field(value, &other_side[name][key], if_changed);
                    }
                }
            }
            _ if is_public(name, field) => {}
            _ => mask_field(field, &other_side[name], if_changed),
        }
    }
}

/// Masks each value of `field` if it is a map, and otherwise the whole field.
fn mask_field(field: &mut Value, other_field: &Value, if_changed: &str) {
    let Value::Object(values) = field else {
        *field = HIDDEN.into();
        return;
    };
    for (key, value) in values {
        let is_changed = other_field.get(key).is_some_and(|other| other != value);
        let mask = if is_changed { if_changed } else { HIDDEN };
        *value = mask.into();
    }
}

/// Masks the annotations in which other tools keep their own copy of the whole Secret.
fn mask_copies_in_annotations(secret: &mut Object) {
    let Some(Value::Object(annotations)) = secret.pointer_mut("/metadata/annotations") else { return };
    for (name, value) in annotations {
        if may_be_copy(name, value) {
            *value = HIDDEN.into();
        }
    }
}

/// Whether an annotation may be a copy of its Secret: JSON or YAML with a Secret's fields, or the base64 of a gzip
/// stream, a zip file or a JSON object.
pub(super) fn may_be_copy(name: &str, value: &Value) -> bool {
    // Our own annotations may hold a path such as `stringData.key`.
    if name.starts_with("kubemeld/") {
        return false;
    }
    let text = value.as_str().unwrap_or_default();
    ["\"data\"", "data:", "stringData"].iter().any(|field| text.contains(field))
        || ["H4sI", "UEsDB", "eyJ"].iter().any(|start| text.starts_with(start))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn shows_which_keys_change_and_no_value() {
        let secret = |data| Object(json!({"apiVersion": "v1", "kind": "Secret", "data": data}));
        let mut before = secret(json!({"same": "a", "changed": "b", "gone": "c"}));
        let mut after = secret(json!({"same": "a", "changed": "d", "new": "e"}));
        mask(&mut before, &mut after);
        assert_eq!(before["data"], json!({"same": "***", "changed": "*** (before)", "gone": "***"}));
        assert_eq!(after["data"], json!({"same": "***", "changed": "*** (after)", "new": "***"}));
    }
}
