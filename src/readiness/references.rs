//! The Secrets that an object's controller reads, and may therefore quote in a status.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::object::{ApiResource, Object, ObjectRef, is_path_segment};

/// Gives the Secrets in its own namespace that the spec of `object` names under a key such as `secretName`,
/// `secretKeyRef` or `existingSecret`.
pub fn quotable_secrets(object: &Object) -> Vec<ObjectRef> {
    let mut names = BTreeSet::new();
    if !object.namespace().is_empty() {
        add_names(&object["spec"], &mut names);
    }
    let object_ref = |name: &str| ObjectRef {
        resource: ApiResource::core("Secret").into(),
        namespace: object.namespace().into(),
        name: name.into(),
    };
    names.into_iter().filter(|name| is_path_segment(name)).map(object_ref).collect()
}

/// Adds to `names` each name within `value` whose key suggests that it names a Secret.
fn add_names<'a>(value: &'a Value, names: &mut BTreeSet<&'a str>) {
    match value {
        Value::Array(items) => {
            for item in items {
                add_names(item, names);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                let key = key.to_lowercase();
                if key.ends_with("secretname") || key.ends_with("existingsecret") {
                    names.extend(field.as_str());
                } else if key.contains("secret") {
                    names.extend(field["name"].as_str());
                }
                add_names(field, names);
            }
        }
        _ => {}
    }
}
