//! The options of `helmTemplate` and `kustomizeBuild`, as Tanka's Go code understands them.

use std::path::Path;

use serde_json::{Map, Value};

use super::options::Known;

/// Gives each option its usual spelling, since Go's JSON decoder matches names in any letter case.
/// It takes several spellings of one name in key order, each decoded on top of the last.
pub fn respell(options: Value, known: &Known) -> Value {
    let Value::Object(options) = options else { return options };
    let mut respelt = Map::new();
    for (key, value) in options {
        let usual = known.iter().map(|(name, _)| *name).find(|name| name.eq_ignore_ascii_case(&key));
        let name = usual.unwrap_or(&key);
        match (respelt.get_mut(name), value) {
            (Some(Value::Object(earlier)), Value::Object(later)) => earlier.extend(later),
            // A null empties a map or a list, and leaves anything else as it is.
            (Some(Value::Bool(_) | Value::String(_)), Value::Null) => {}
            (_, value) => {
                respelt.insert(name.into(), value);
            }
        }
    }
    respelt.into()
}

/// Go's `Dir`, which does not ask whether `caller` is a folder: only a final slash says so.
pub fn folder_of(caller: &Path) -> &Path {
    if caller.to_string_lossy().ends_with('/') { caller } else { caller.parent().unwrap_or(caller) }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::super::options::OF_HELM_TEMPLATE;
    use super::*;
    use crate::base::files::clean;

    #[rstest]
    #[case(json!({"IncludeCRDs": false, "NAMESPACE": "a", "other": 1}), json!({"includeCrds": false, "namespace": "a", "other": 1}))]
    #[case(json!({"Values": {"Keep": 1}}), json!({"values": {"Keep": 1}}))]
    #[case(json!({"includeCRDs": false, "includeCrds": true}), json!({"includeCrds": true}))]
    #[case(json!({"includeCRDs": false, "includeCrds": null}), json!({"includeCrds": false}))]
    #[case(json!({"Values": {"a": 1, "b": {"c": 1}}, "values": {"b": {}}}), json!({"values": {"a": 1, "b": {}}}))]
    #[case(json!({"APIVersions": ["a"], "apiVersions": null}), json!({"apiVersions": null}))]
    fn names_match_in_any_letter_case(#[case] options: Value, #[case] wanted: Value) {
        assert_eq!(respell(options, OF_HELM_TEMPLATE), wanted);
    }

    #[rstest]
    #[case("/a/b/main.jsonnet", "../c", "/a/c")]
    #[case("/a/b/", "./c", "/a/b/c")]
    #[case("/a/b", "c", "/a/c")]
    #[case("a/main.jsonnet", "../../../c", "../../c")]
    fn paths_are_joined_as_text(#[case] caller: &str, #[case] path: &str, #[case] wanted: &str) {
        assert_eq!(clean(&folder_of(Path::new(caller)).join(path)), Path::new(wanted));
    }
}
