//! Masks a Secret's values on the object tree, before any text is made of it.

use serde_json::Value;

use super::{HIDDEN, METADATA_FIELDS, is_public};
use crate::object::Object;

/// Replaces the values of both sides by marks that show only which keys change.
pub fn mask(before: &mut Object, after: &mut Object) {
    if !before.is_secret() && !after.is_secret() {
        return;
    }
    let (old, new) = (before.clone(), after.clone());
    for (side, other, changed) in [(&mut *before, new, "*** (before)"), (&mut *after, old, "*** (after)")] {
        for (name, field) in side.as_object_mut().into_iter().flatten() {
            match field {
                Value::Object(metadata) if name == "metadata" => {
                    for (key, stray) in
                        metadata.iter_mut().filter(|(key, _)| !METADATA_FIELDS.contains(&key.as_str()))
                    {
                        hide(stray, &other[name][key], changed);
                    }
                }
                _ if is_public(name, field) => {}
                _ => hide(field, &other[name], changed),
            }
        }
    }
    // Other tools keep their own copy of the whole Secret in an annotation.
    for side in [before, after] {
        let annotations = side.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut);
        for (name, value) in annotations.into_iter().flatten() {
            if may_be_copy(name, value) {
                *value = HIDDEN.into();
            }
        }
    }
}

fn hide(field: &mut Value, other: &Value, changed: &str) {
    let Value::Object(values) = field else {
        return *field = HIDDEN.into();
    };
    for (key, value) in values {
        *value = if other.get(key).is_some_and(|other| other != value) { changed } else { HIDDEN }.into();
    }
}

/// Whether an annotation is JSON or YAML with a Secret's fields, or in base64 a gzip stream, a zip file or a JSON object.
pub(super) fn may_be_copy(name: &str, value: &Value) -> bool {
    // Ours may hold a path such as `stringData.key`.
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
