//! The keys of an Environment object. Tanka ignores any other, so a misspelt key would silently give the default.

use serde_json::Value;

use crate::base::near_miss::is_near_miss;

const SPEC_KEYS: &[&str] = &[
    "apiServer",
    "contextNames",
    "namespace",
    "injectLabels",
    "tankaEnvLabelFromFields",
    "resourceDefaults",
    "applyStrategy",
    "diffStrategy",
    "expectVersions",
    "exportJsonnetImplementation",
];

/// An Environment, or an object within it, and the keys that Tanka reads there.
struct Part {
    path: &'static [&'static str],
    keys: &'static [&'static str],
}

const PARTS: [Part; 4] = [
    Part { path: &[], keys: &["apiVersion", "kind", "metadata", "spec", "data"] },
    Part { path: &["metadata"], keys: &["name", "namespace", "labels"] },
    Part { path: &["spec"], keys: SPEC_KEYS },
    Part { path: &["spec", "resourceDefaults"], keys: &["labels", "annotations"] },
];

/// The top-level keys of old specs, which Tanka still reads.
const OUTDATED: [&str; 3] = ["server", "namespace", "team"];

/// The value at a path whose keys may be in any letter case.
fn find<'a>(object: &'a Value, path: &[&str]) -> Option<&'a Value> {
    let mut value = object;
    for name in path {
        let (_, inner) = value.as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        value = inner;
    }
    Some(value)
}

/// A key that Tanka does not know.
struct UnknownKey {
    path: String,
    /// The path of the known key that was probably meant.
    meant: Option<String>,
}

fn unknown_keys(object: &Value) -> Vec<UnknownKey> {
    let mut unknown = Vec::new();
    for part in &PARTS {
        let Some(Value::Object(fields)) = find(object, part.path) else { continue };
        for key in fields.keys() {
            let is_key = |name: &&str| key.eq_ignore_ascii_case(name);
            let is_outdated = part.path.is_empty() && OUTDATED.iter().any(is_key);
            if is_outdated || part.keys.iter().any(is_key) {
                continue;
            }
            let path = [part.path, &[key.as_str()]].concat().join(".");
            unknown.push(UnknownKey { path, meant: meant_key(object, part, key) });
        }
    }
    unknown
}

/// The path of a key of `part` or of the spec that resembles the unknown `key`, and that `object` lacks.
fn meant_key(object: &Value, part: &Part, key: &str) -> Option<String> {
    let spec = Part { path: &["spec"], keys: SPEC_KEYS };
    for part in [part, &spec] {
        for &name in part.keys {
            let path = [part.path, &[name]].concat();
            if find(object, &path).is_none() && is_near_miss(key, name) {
                return Some(path.join("."));
            }
        }
    }
    None
}

/// Fails if an Environment `object` has a key that is misspelt or misplaced.
pub fn check(object: &Value) -> Result<(), String> {
    for UnknownKey { path, meant } in unknown_keys(object) {
        if let Some(meant) = meant {
            return Err(format!("{path} is not a setting; did you mean `{meant}`?"));
        }
    }
    // Tanka writes the path of the entry file there.
    let written = find(object, &["metadata", "namespace"]).and_then(Value::as_str).unwrap_or_default();
    let is_a_namespace = !["", "default"].contains(&written) && !written.contains(['/', '.']);
    if is_a_namespace && find(object, &["spec", "namespace"]).is_none() {
        return Err("metadata.namespace does not choose the namespace; did you mean `spec.namespace`?".into());
    }
    Ok(())
}

/// Whether the content of a `spec.json` is an Environment, and not a manifest or some other data.
pub fn is_environment(object: &Value) -> bool {
    let text = |key| find(object, &[key]).and_then(Value::as_str);
    if let Some(kind) = text("kind") {
        return match text("apiVersion") {
            Some(version) => version.starts_with("tanka.dev/"),
            None => kind == "Environment",
        };
    }
    let names_a_cluster =
        ["apiServer", "contextNames"].iter().any(|key| find(object, &["spec", key]).is_some());
    if names_a_cluster {
        return true;
    }
    object.is_object() && unknown_keys(object).iter().all(|key| key.meant.is_some())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case(json!({"spec": {"namespce": "a"}}), Some("spec.namespace"))]
    #[case(json!({"spec": {"api_server": "a"}}), Some("spec.apiServer"))]
    #[case(json!({"Spec": {"contextName": ["a"]}}), Some("spec.contextNames"))]
    #[case(json!({"specs": {}}), Some("spec"))]
    #[case(json!({"injectLabels": true}), Some("spec.injectLabels"))]
    #[case(json!({"metadata": {"lables": {}}}), Some("metadata.labels"))]
    #[case(json!({"metadata": {"namespace": "shop"}}), Some("spec.namespace"))]
    #[case(json!({"spec": {"resourceDefaults": {"label": {}}}}), Some("spec.resourceDefaults.labels"))]
    #[case(json!({"spec": {"namespace": "a", "namespaces": ["b"]}}), None)]
    #[case(json!({"metadata": {"namespace": "prod/main.jsonnet", "annotations": {}}}), None)]
    #[case(json!({"$schema": "a", "spec": {"NAMESPACE": "a", "cluster": "eu"}}), None)]
    fn a_misspelt_key_is_an_error_and_another_key_is_not(#[case] object: Value, #[case] meant: Option<&str>) {
        let error = check(&object).err();
        assert_eq!(error.as_deref().and_then(|error| error.split('`').nth(1)), meant);
    }

    #[rstest]
    #[case(json!({"apiVersion": "tanka.dev/v1alpha1", "kind": "Environment"}), true)]
    #[case(json!({"spec": {"apiServer": "a", "owner": "b"}}), true)]
    #[case(json!({"spec": {"namespce": "a"}}), true)]
    #[case(json!({"apiVersion": "v1", "kind": "Service", "spec": {}}), false)]
    #[case(json!({"spec": {"containers": []}}), false)]
    #[case(json!({"openapi": "3.0.0"}), false)]
    #[case(json!([]), false)]
    fn a_spec_json_need_not_be_an_environment(#[case] object: Value, #[case] expected: bool) {
        assert_eq!(is_environment(&object), expected);
    }
}
