//! A template such as `key: {{ .Values.unset }}` renders a null. In a map of strings, `helm install` stores that as
//! an empty string, while to the merge a null means that the key is to go.

use serde_json::Value;

use crate::format::json::text;
use crate::object::{group_of, is_built_in};

/// The fields that are maps of strings wherever a built-in kind has them.
const MAPS_OF_STRINGS: [&str; 4] = ["annotations", "labels", "matchLabels", "nodeSelector"];

/// Puts an empty string in place of each null in the maps of strings of `object`.
pub fn fill_empty_keys(object: &mut Value) {
    let is_built_in = is_built_in(group_of(text(&object["apiVersion"])));
    let own_maps: &[&str] = match text(&object["kind"]) {
        "ConfigMap" | "Secret" if is_built_in => &["/data", "/stringData", "/binaryData"],
        "Service" if is_built_in => &["/spec/selector"],
        "StorageClass" if is_built_in => &["/parameters"],
        _ => &[],
    };
    for pointer in own_maps {
        if let Some(map) = object.pointer_mut(pointer) {
            fill(map);
        }
    }
    if object["kind"] == "List" {
        object["items"].as_array_mut().into_iter().flatten().for_each(fill_empty_keys);
    } else if is_built_in && object["kind"] != "CustomResourceDefinition" {
        fill_within(object);
    } else if let Some(metadata) = object.get_mut("metadata") {
        // The server drops a null elsewhere in a custom resource.
        fill_within(metadata);
    }
}

fn fill_within(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(fill_within),
        Value::Object(fields) => {
            for (name, field) in fields {
                if MAPS_OF_STRINGS.contains(&name.as_str()) && field.get("nodeSelectorTerms").is_none() {
                    fill(field);
                } else {
                    fill_within(field);
                }
            }
        }
        _ => {}
    }
}

fn fill(map: &mut Value) {
    let Value::Object(entries) = map else { return };
    for value in entries.values_mut().filter(|value| value.is_null()) {
        *value = "".into();
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("v1", "Secret", "/data/key", true)]
    #[case("v1", "Service", "/spec/selector/key", true)]
    #[case("apps/v1", "Deployment", "/spec/template/metadata/annotations/key", true)]
    #[case("apps/v1", "Deployment", "/spec/selector/matchLabels", false)]
    #[case("apps/v1", "Deployment", "/spec/replicas", false)]
    #[case("example.com/v1", "Widget", "/metadata/labels/key", true)]
    #[case("example.com/v1", "Widget", "/spec/labels/key", false)]
    #[case("example.com/v1", "Secret", "/data/key", false)]
    fn only_a_null_in_a_map_of_strings_becomes_empty(
        #[case] api_version: &str,
        #[case] kind: &str,
        #[case] pointer: &str,
        #[case] is_filled: bool,
    ) {
        let mut object = json!({"apiVersion": api_version, "kind": kind});
        let mut field = &mut object;
        for name in pointer.split('/').skip(1) {
            field = &mut field[name];
        }
        fill_empty_keys(&mut object);
        assert_eq!(object.pointer(pointer) == Some(&json!("")), is_filled);
    }
}
