//! Keys the objects of a chart or a kustomization by their kinds and names, as Tanka does.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::format::json::text;
use crate::format::template::Template;
use crate::object::HOOK_EVENTS;

const DEFAULT_FORMAT: &str = r#"{{ print .kind "_" .metadata.name | snakecase }}"#;

/// Keys `objects` by the template `format`, which may be empty. Identical copies count once.
///
/// A hook that shares its key gets its events added, as in `job_migrate_pre_upgrade`.
pub fn by_name(objects: Vec<Value>, format: &str) -> Result<Map<String, Value>, String> {
    let in_format = |cause| format!("nameFormat: {cause}");
    let template =
        Template::new(if format.is_empty() { DEFAULT_FORMAT } else { format }).map_err(in_format)?;
    let mut by_key = BTreeMap::<String, Vec<Value>>::new();
    for (index, object) in objects.into_iter().enumerate() {
        let sharing = by_key.entry(template.apply(&object, index).map_err(in_format)?).or_default();
        if !sharing.contains(&object) {
            sharing.push(object);
        }
    }

    let mut keyed = Map::new();
    for (key, sharing) in by_key {
        let is_shared = sharing.len() > 1;
        for object in sharing {
            let key = if is_shared { with_events(&key, &object) } else { key.clone() };
            if keyed.insert(key.clone(), object).is_some() {
                return Err(format!(
                    "two objects are both named `{key}`; tell them apart with the option `nameFormat`"
                ));
            }
        }
    }
    Ok(keyed)
}

/// `key`, and then each word of the events of `object` if that is a hook.
fn with_events(key: &str, object: &Value) -> String {
    let events = text(&object["metadata"]["annotations"][HOOK_EVENTS]).to_lowercase();
    let mut words = vec![key];
    words.extend(events.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()));
    words.join("_")
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case(&["", ""], "job_a")]
    #[case(&["pre-install"], "job_a")]
    #[case(&["", "pre-install, pre-upgrade"], "job_a job_a_pre_install_pre_upgrade")]
    #[case(&["pre-install", "pre-delete", "pre-delete"], "job_a_pre_delete job_a_pre_install")]
    fn copies_count_once_and_hooks_are_told_apart(#[case] events: &[&str], #[case] keys: &str) {
        let job =
            |events| json!({"kind": "Job", "metadata": {"name": "a", "annotations": {HOOK_EVENTS: events}}});
        let keyed = by_name(events.iter().map(job).collect(), "").unwrap();
        assert_eq!(Vec::from_iter(keyed.keys().cloned()).join(" "), keys);
    }

    #[test]
    fn two_objects_that_differ_cannot_share_a_key() {
        let job = |namespace| json!({"kind": "Job", "metadata": {"name": "a", "namespace": namespace}});
        assert!(by_name(vec![job("a"), job("b")], "").unwrap_err().contains("`job_a`"));
    }
}
