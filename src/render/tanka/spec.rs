//! Tanka's Environment object, read as Go reads it: names in any letter case, and unknown ones ignored.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::keys;
use crate::base::digest::sha256;
use crate::format::json;
use crate::format::selector::Labels;

const LABEL_DIGITS: usize = 48;

#[derive(Clone, Default)]
pub struct Spec {
    pub name: String,
    pub labels: Labels,
    /// A pattern for the server's address, or empty.
    pub api_server: String,
    pub context_names: Vec<String>,
    pub namespace: String,
    /// The value of `tanka.dev/environment`, if objects get that label.
    pub label: Option<String>,
    pub default_labels: Labels,
    pub default_annotations: Labels,
    /// The object as `import 'tk'` and `env list` give it.
    pub object: Value,
    pub warnings: Vec<String>,
    /// Describes a setting that is written, and has no effect.
    pub slip: Option<String>,
}

/// The value at a dotted path. Null is the same as none.
fn read<T: DeserializeOwned>(object: &Value, path: &str, expected: &str) -> Result<Option<T>, String> {
    let (mut value, mut way) = (object, Vec::new());
    for name in path.split('.') {
        let Value::Object(fields) = value else {
            let place = if way.is_empty() { "it".into() } else { way.join(".") };
            return Err(format!("{place} must be an object, not {}", json::describe(value)));
        };
        let in_any_case =
            || fields.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value);
        let Some(inner) = fields.get(name).or_else(in_any_case).filter(|inner| !inner.is_null()) else {
            return Ok(None);
        };
        value = inner;
        way.push(name);
    }
    T::deserialize(value).map(Some).map_err(|_| format!("{path} must be {expected}"))
}

impl Spec {
    /// `entry` is the entry file's path from the root, and `name` is a static environment's, which outranks its own.
    pub fn read(object: &Value, entry: &str, name: Option<&str>) -> Result<Self, String> {
        let optional = |path: &str| read::<String>(object, path, "a string");
        let text = |path: &str| optional(path).map(Option::unwrap_or_default);
        let texts =
            |path| read::<Vec<String>>(object, path, "an array of strings").map(Option::unwrap_or_default);
        let map = |path| read::<Labels>(object, path, "an object of strings").map(Option::unwrap_or_default);
        let mut spec = Self {
            name: name.map_or_else(|| text("metadata.name"), |name| Ok(name.into()))?,
            labels: map("metadata.labels")?,
            api_server: text("spec.apiServer")?,
            context_names: texts("spec.contextNames")?,
            namespace: optional("spec.namespace")?.unwrap_or("default".into()),
            default_labels: map("spec.resourceDefaults.labels")?,
            default_annotations: map("spec.resourceDefaults.annotations")?,
            slip: keys::check(object).err(),
            ..Self::default()
        };
        for (old, new) in
            [("server", "spec.apiServer"), ("namespace", "spec.namespace"), ("team", "metadata.labels.team")]
        {
            let Some(value) = optional(old)? else { continue };
            let slot = match old {
                "server" => &mut spec.api_server,
                "namespace" => &mut spec.namespace,
                _ => spec.labels.entry(old.into()).or_default(),
            };
            if slot.is_empty() {
                *slot = value;
            } else if *slot != value {
                spec.slip = Some(format!(
                    "the top-level `{old}` is not in force, since {new} is `{slot}`; write only {new}"
                ));
            }
            spec.warnings.push(format!("the top-level `{old}` is outdated; write {new}"));
        }
        if !spec.api_server.is_empty() && !spec.api_server.contains("://") {
            spec.api_server.insert_str(0, "https://");
        }
        let injects_label = read(object, "spec.injectLabels", "true or false")?.unwrap_or(false);
        let label_fields = texts("spec.tankaEnvLabelFromFields")?;
        let whole = json!({
            "apiVersion": optional("apiVersion")?.unwrap_or("tanka.dev/v1alpha1".into()),
            "kind": optional("kind")?.unwrap_or("Environment".into()),
            "metadata": {"name": spec.name, "namespace": entry, "labels": spec.labels},
            "spec": {
                "apiServer": spec.api_server,
                "contextNames": spec.context_names,
                "namespace": spec.namespace,
                "diffStrategy": text("spec.diffStrategy")?,
                "applyStrategy": text("spec.applyStrategy")?,
                "injectLabels": injects_label,
                "tankaEnvLabelFromFields": label_fields,
                "resourceDefaults": {"annotations": spec.default_annotations, "labels": spec.default_labels},
                "expectVersions": {"tanka": text("spec.expectVersions.tanka")?},
                "exportJsonnetImplementation": text("spec.exportJsonnetImplementation")?,
            },
        });
        spec.label = injects_label.then(|| label(&whole, &label_fields)).transpose()?;
        spec.object = without_empty_fields(whole);
        Ok(spec)
    }
}

fn label(environment: &Value, fields: &[String]) -> Result<String, String> {
    let usual = [".metadata.name".to_owned(), ".metadata.namespace".to_owned()];
    let part = |path: &String| match path
        .strip_prefix('.')
        .unwrap_or(path)
        .split('.')
        .fold(environment, |value, name| &value[name])
    {
        Value::String(text) => Ok(text.clone()),
        Value::Bool(flag) => Ok(flag.to_string()),
        _ => Err(format!("spec.tankaEnvLabelFromFields: `{path}` names no string or boolean")),
    };
    let parts =
        if fields.is_empty() { &usual } else { fields }.iter().map(part).collect::<Result<Vec<_>, _>>()?;
    Ok(sha256(parts.join(":"))[..LABEL_DIGITS].into())
}

/// Go's `omitempty`, which most of the fields have.
fn without_empty_fields(mut environment: Value) -> Value {
    const ALWAYS: [&str; 3] = ["expectVersions", "namespace", "resourceDefaults"];
    let empty = [json!(""), json!(false), json!([]), json!({})];
    for part in ["/metadata", "/spec/resourceDefaults", "/spec/expectVersions", "/spec"] {
        if let Some(Value::Object(fields)) = environment.pointer_mut(part) {
            fields.retain(|name, value| ALWAYS.contains(&name.as_str()) || !empty.contains(value));
        }
    }
    environment
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn spec(object: &Value, name: &str) -> Result<Spec, String> {
        Spec::read(object, &format!("{name}/main.jsonnet"), Some(name))
    }

    #[rstest]
    #[case("environments/default", json!(null), "ef8004c80176691d8a0f3688c077aa401e0b6083174fa72e")]
    #[case("environments/prod", json!([".metadata.name"]), "263f0bc2039affc66cf49cfe007d02f8143897950fc4db11")]
    #[case("other", json!(["metadata.labels.b"]), "263f0bc2039affc66cf49cfe007d02f8143897950fc4db11")]
    fn the_label_is_tankas(#[case] name: &str, #[case] fields: Value, #[case] label: &str) {
        let object = json!({
            "metadata": {"name": "ignored", "labels": {"a": "1", "b": "environments/prod"}},
            "spec": {"injectLabels": true, "tankaEnvLabelFromFields": fields},
        });
        assert_eq!(spec(&object, name).unwrap().label.unwrap(), label);
    }

    #[test]
    fn names_match_in_any_case_and_what_is_empty_or_unknown_goes() {
        let written = json!({"Spec": {"APISERVER": "a.test", "injectLabels": false, "more": 1}, "data": {}, "team": "shop"});
        let read = spec(&written, "prod").unwrap();
        let expected = json!({
            "apiVersion": "tanka.dev/v1alpha1",
            "kind": "Environment",
            "metadata": {"name": "prod", "namespace": "prod/main.jsonnet", "labels": {"team": "shop"}},
            "spec": {"apiServer": "https://a.test", "namespace": "default", "resourceDefaults": {}, "expectVersions": {}},
        });
        assert_eq!((read.object, read.warnings.len()), (expected, 1));
    }

    #[rstest]
    #[case(json!([]), "it must be an object")]
    #[case(json!({"spec": "a"}), "spec must be an object")]
    #[case(json!({"spec": {"injectLabels": "true"}}), "spec.injectLabels must be true or false")]
    #[case(json!({"metadata": {"labels": {"ring": 1}}}), "metadata.labels must be an object of strings")]
    #[case(json!({"spec": {"injectLabels": true, "tankaEnvLabelFromFields": [".spec"]}}), "`.spec` names no string")]
    fn a_wrong_type_is_named(#[case] object: Value, #[case] error: &str) {
        assert!(spec(&object, "prod").err().unwrap().contains(error));
    }
}
