//! Tanka's Environment object, read as Go reads it: names in any letter case, and unknown ones ignored.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::keys;
use crate::base::digest::sha256;
use crate::format::json;
use crate::format::selector::Labels;

/// How many digits of a SHA-256 the Tanka label has.
const LABEL_DIGITS: usize = 48;

/// What an Environment object says of its environment.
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
    /// A warning for each outdated key.
    pub warnings: Vec<String>,
    /// The message for a setting that is written and has no effect, if there is one.
    pub mistake: Option<String>,
}

impl Spec {
    /// Reads an Environment `object`. `entry` is the path of its entry file from the top of the project.
    /// A static environment has a `static_name`, which outranks the name that the object writes.
    pub fn read(object: &Value, entry: &str, static_name: Option<&str>) -> Result<Self, String> {
        let fields = Fields(object);
        let name = match static_name {
            Some(name) => name.into(),
            None => fields.string("metadata.name")?,
        };
        let mut spec = Self {
            name,
            labels: fields.string_map("metadata.labels")?,
            api_server: fields.string("spec.apiServer")?,
            context_names: fields.strings("spec.contextNames")?,
            namespace: fields.optional_string("spec.namespace")?.unwrap_or("default".into()),
            default_labels: fields.string_map("spec.resourceDefaults.labels")?,
            default_annotations: fields.string_map("spec.resourceDefaults.annotations")?,
            mistake: keys::check(object).err(),
            ..Self::default()
        };
        spec.read_outdated_keys(&fields)?;
        if !spec.api_server.is_empty() && !spec.api_server.contains("://") {
            spec.api_server.insert_str(0, "https://");
        }
        let injects_label = fields.get("spec.injectLabels", "true or false")?.unwrap_or(false);
        let label_fields = fields.strings("spec.tankaEnvLabelFromFields")?;
        let complete = json!({
            "apiVersion": fields.optional_string("apiVersion")?.unwrap_or("tanka.dev/v1alpha1".into()),
            "kind": fields.optional_string("kind")?.unwrap_or("Environment".into()),
            "metadata": {"name": spec.name, "namespace": entry, "labels": spec.labels},
            "spec": {
                "apiServer": spec.api_server,
                "contextNames": spec.context_names,
                "namespace": spec.namespace,
                "diffStrategy": fields.string("spec.diffStrategy")?,
                "applyStrategy": fields.string("spec.applyStrategy")?,
                "injectLabels": injects_label,
                "tankaEnvLabelFromFields": label_fields,
                "resourceDefaults": {"annotations": spec.default_annotations, "labels": spec.default_labels},
                "expectVersions": {"tanka": fields.string("spec.expectVersions.tanka")?},
                "exportJsonnetImplementation": fields.string("spec.exportJsonnetImplementation")?,
            },
        });
        if injects_label {
            spec.label = Some(tanka_label(&complete, &label_fields)?);
        }
        spec.object = without_empty_fields(complete);
        Ok(spec)
    }

    /// Reads the top-level keys of old specs. Each counts only where the key that has replaced it is empty.
    fn read_outdated_keys(&mut self, fields: &Fields) -> Result<(), String> {
        let replaced =
            [("server", "spec.apiServer"), ("namespace", "spec.namespace"), ("team", "metadata.labels.team")];
        for (old, new) in replaced {
            let Some(value) = fields.optional_string(old)? else { continue };
            let current = match old {
                "server" => &mut self.api_server,
                "namespace" => &mut self.namespace,
                _ => self.labels.entry(old.into()).or_default(),
            };
            if current.is_empty() {
                *current = value;
            } else if *current != value {
                self.mistake = Some(format!(
                    "the top-level `{old}` is not in force, since {new} is `{current}`; write only {new}"
                ));
            }
            self.warnings.push(format!("the top-level `{old}` is outdated; write {new}"));
        }
        Ok(())
    }
}

/// Reads the fields of an Environment object by their dotted paths. A field that is null counts as absent.
struct Fields<'a>(&'a Value);

impl Fields<'_> {
    fn optional_string(&self, path: &str) -> Result<Option<String>, String> {
        self.get(path, "a string")
    }

    fn string(&self, path: &str) -> Result<String, String> {
        Ok(self.optional_string(path)?.unwrap_or_default())
    }

    fn strings(&self, path: &str) -> Result<Vec<String>, String> {
        Ok(self.get(path, "an array of strings")?.unwrap_or_default())
    }

    /// As in Go, a null among the values is an empty string.
    fn string_map(&self, path: &str) -> Result<Labels, String> {
        let written: BTreeMap<String, Option<String>> =
            self.get(path, "an object of strings")?.unwrap_or_default();
        Ok(written.into_iter().map(|(key, value)| (key, value.unwrap_or_default())).collect())
    }

    /// The value at `path`. If that has another type, the error says that it must be `expected`.
    fn get<T: DeserializeOwned>(&self, path: &str, expected: &str) -> Result<Option<T>, String> {
        let mut value = self.0;
        let mut walked = Vec::new();
        for name in path.split('.') {
            let Value::Object(fields) = value else {
                let parent = if walked.is_empty() { "it".into() } else { walked.join(".") };
                return Err(format!("{parent} must be an object, not {}", json::describe(value)));
            };
            match field_in_any_case(fields, name) {
                None | Some(Value::Null) => return Ok(None),
                Some(inner) => value = inner,
            }
            walked.push(name);
        }
        T::deserialize(value).map(Some).map_err(|_| format!("{path} must be {expected}"))
    }
}

/// The field that is spelt exactly as `name`, or else the last one that differs only in letter case.
fn field_in_any_case<'a>(fields: &'a Map<String, Value>, name: &str) -> Option<&'a Value> {
    if let Some(value) = fields.get(name) {
        return Some(value);
    }
    let (_, value) = fields.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(name))?;
    Some(value)
}

/// The value of the Tanka label: a hash of the fields at `paths` of `environment`, or else of its name and its entry file.
fn tanka_label(environment: &Value, paths: &[String]) -> Result<String, String> {
    let default_paths = [".metadata.name".to_owned(), ".metadata.namespace".to_owned()];
    let paths = if paths.is_empty() { &default_paths } else { paths };
    let mut parts = Vec::new();
    for path in paths {
        let names = path.strip_prefix('.').unwrap_or(path).split('.');
        match names.fold(environment, |value, name| &value[name]) {
            Value::String(text) => parts.push(text.clone()),
            Value::Bool(flag) => parts.push(flag.to_string()),
            _ => return Err(format!("spec.tankaEnvLabelFromFields: `{path}` names no string or boolean")),
        }
    }
    Ok(sha256(parts.join(":"))[..LABEL_DIGITS].into())
}

/// The value of the Tanka label that the static environment of this name has by default.
pub fn static_label(name: &str) -> String {
    sha256(format!("{name}:{name}/{}", super::ENTRY))[..LABEL_DIGITS].into()
}

/// Drops the empty fields of an Environment, as Go's `omitempty` does, which most of the fields have.
fn without_empty_fields(mut environment: Value) -> Value {
    const ALWAYS_KEPT: [&str; 3] = ["expectVersions", "namespace", "resourceDefaults"];
    let empty = [json!(""), json!(false), json!([]), json!({})];
    for part in ["/metadata", "/spec/resourceDefaults", "/spec/expectVersions", "/spec"] {
        if let Some(Value::Object(fields)) = environment.pointer_mut(part) {
            fields.retain(|name, value| ALWAYS_KEPT.contains(&name.as_str()) || !empty.contains(value));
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
    fn the_label_has_the_value_that_tanka_gives_it(
        #[case] name: &str,
        #[case] fields: Value,
        #[case] label: &str,
    ) {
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
        assert_eq!(read.object, expected);
        assert_eq!(read.warnings.len(), 1);
    }

    #[test]
    fn a_null_label_is_empty() {
        let read = spec(&json!({"metadata": {"labels": {"ring": null}}}), "prod").unwrap();
        assert_eq!(read.object["metadata"]["labels"], json!({"ring": ""}));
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
