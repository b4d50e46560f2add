//! One object's config in a saved plan, less the secret values that the plan does not write.
//! The run that applies the plan takes those from the cluster.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::live_version::LiveVersion;
use crate::base::diagnostic::SourceRef;
use crate::format::field_path::{FieldPath, Segment};
use crate::merge::IGNORE_DRIFT;
use crate::object::secret::{self, DECRYPTED};
use crate::object::{ApiResource, Object, ObjectRef, Rendered};
use crate::plan::last_applied::LastApplied;
use crate::plan::{Change, Desired, Step};

/// Takes the place of a value that the cluster lacks too. It is valid as a name, as a quantity and as base64.
const PLACEHOLDER: &str = "0000";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedConfig {
    /// Each value that is left out is null, or for a number 0.
    pub config: Object,
    origin: SavedSourceRef,
    /// The paths of the values that SOPS has decrypted, which the run that applies the plan must mask too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    decrypted_fields: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    left_out: Option<LeftOut>,
}

/// Where in the input the object was found.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum SavedSourceRef {
    Parts {
        file: String,
        /// The position, from 0, in a file of several documents.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        document: Option<usize>,
        path: Vec<Segment>,
    },
    /// The form in plans of versions 1 to 3, such as `app.yaml, document 2, $.items[0]`.
    Text(String),
}

impl From<SourceRef> for SavedSourceRef {
    fn from(SourceRef { file, document, path }: SourceRef) -> Self {
        Self::Parts { file, document, path: path.0 }
    }
}

impl SavedSourceRef {
    fn to_source_ref(&self) -> SourceRef {
        match self {
            Self::Parts { file, document, path } => {
                SourceRef { file: file.clone(), document: *document, path: FieldPath(path.clone()) }
            }
            Self::Text(text) => parse_source_ref(text),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct LeftOut {
    resource: ApiResource,
    /// By path.
    values: BTreeMap<String, Source>,
    /// Present if the plan is stale once a value that it does not hold has changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    version: Option<LiveVersion>,
}

/// Where a value is taken from.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Source {
    Live,
    /// The live object's last-applied record.
    Record,
    /// The live object, if it has the value. Its absence does not make the plan stale.
    Optional,
}

/// The versions of an object that tell whether a plan writes one of its values.
struct Sides<'a> {
    desired: &'a Desired,
    live: &'a Object,
    last_applied: Object,
    /// What is sent, if anything is.
    body: Option<Object>,
}

impl Sides<'_> {
    /// Where the configured `value` at `path` can be taken from. `None` if the plan must hold it.
    fn source_of(&self, config: &Object, path: &FieldPath, value: &Value) -> Option<Source> {
        let stored = path.counterpart(config, self.live);
        if self.body.as_ref().is_some_and(|body| path.counterpart(config, body) != stored) {
            return None;
        }
        if path.counterpart(config, &self.last_applied) == Some(value) {
            return Some(Source::Record);
        }
        if value.is_object() {
            return None;
        }
        if stored == Some(value) {
            return Some(Source::Live);
        }
        // The live value stays in place of the configured one, as a create-only value does.
        let may_be_another_entry = path.0.iter().any(|step| matches!(step, Segment::Index(_)));
        let is_digest_written = self.desired.object().annotation(IGNORE_DRIFT).is_some();
        if self.body.is_some() && (may_be_another_entry || is_digest_written) {
            None
        } else if self.desired.ignored_fields.is_empty() && stored.is_some() {
            Some(Source::Live)
        } else {
            Some(Source::Optional)
        }
    }
}

impl SavedConfig {
    /// With all its values, for an object that is to be created.
    pub fn whole(Rendered { object, source_ref }: Rendered) -> Self {
        let is_decrypted = |path: &FieldPath| {
            let is_masked_anyway = object.is_secret() && path.names().next() == Some("data");
            !is_masked_anyway
                && path.lookup(&object).is_some_and(|value| value.is_object() || DECRYPTED.are_in(value))
        };
        let decrypted = secret::secret_paths(&object).into_iter().filter(is_decrypted);
        let decrypted_fields = decrypted.map(|path| path.to_string()).collect();
        Self { config: object, origin: source_ref.into(), decrypted_fields, left_out: None }
    }

    /// With no secret value, for a hook that is not to run.
    pub fn without_secret_values(config: Rendered, resource: &ApiResource) -> Self {
        let mut saved = Self::whole(config);
        let values = saved.leave_out(|_, _, value| (!value.is_object()).then_some(Source::Optional));
        if !values.is_empty() {
            saved.left_out =
                Some(LeftOut { resource: resource.clone(), values: by_text(values), version: None });
        }
        saved
    }

    /// With the secret values that `step` writes. `concealed` names the fields whose edits are saved with no values.
    pub fn of_step(Step { desired, change, .. }: &Step, concealed: BTreeSet<String>) -> Self {
        let mut saved = Self::whole(desired.config.clone());
        let Some(live) = change.live() else { return saved };
        let mut watched = concealed;
        let mut values = BTreeMap::new();
        // A replacement is made from the config alone, perhaps after the live object has gone.
        if !matches!(change, Change::Recreate(_)) && !secret::secret_paths(&saved.config).is_empty() {
            let body = change.body().map(|body| body.object());
            let sides = Sides { desired, live, last_applied: last_applied_values(live), body };
            values = saved.leave_out(|config, path, value| sides.source_of(config, path, value));
            let needed = values.iter().filter(|(_, source)| **source != Source::Optional);
            watched.extend(needed.map(|(path, _)| secret::field_name(path)));
        }
        let version = (!watched.is_empty()).then(|| LiveVersion::of(live, watched));
        if version.is_some() || !values.is_empty() {
            let resource = ApiResource::clone(&desired.object_ref.resource);
            saved.left_out = Some(LeftOut { resource, values: by_text(values), version });
        }
        saved
    }

    /// Takes out each secret value for which `source_of` gives a source. `source_of` sees the config with that value already removed.
    fn leave_out(
        &mut self,
        source_of: impl Fn(&Object, &FieldPath, &Value) -> Option<Source>,
    ) -> BTreeMap<FieldPath, Source> {
        let mut places = secret::secret_paths(&self.config);
        places.retain(|path| !is_needed_for_planning(path));
        // Names come first, since whether an entry keeps its name decides how its other fields are found.
        places.sort_by_key(|path| (path.names().last() != Some("name"), path.0.len()));
        let mut sources = BTreeMap::new();
        for path in places {
            let Some(value) = path.lookup_mut(&mut self.config).map(Value::take) else { continue };
            let source = source_of(&self.config, &path, &value);
            if let Some(slot) = path.lookup_mut(&mut self.config) {
                *slot = match source {
                    None => value,
                    Some(_) if value.is_number() => 0.into(),
                    Some(_) => Value::Null,
                };
            }
            if let Some(source) = source {
                sources.retain(|inner: &FieldPath, _| !inner.0.starts_with(&path.0));
                sources.insert(path, source);
            }
        }
        // A path within a map that is left out may hold a decrypted key.
        self.decrypted_fields
            .retain(|path| path.parse::<FieldPath>().is_ok_and(|path| path.lookup(&self.config).is_some()));
        sources
    }

    /// The live object that [`Self::fill_in`] needs, if it needs one.
    pub fn object_ref(&self) -> Option<ObjectRef> {
        let left_out = self.left_out.as_ref()?;
        if self.config.name().is_empty() {
            return None;
        }
        Some(ObjectRef::new(&left_out.resource.clone().into(), &self.config))
    }

    /// Puts back the values that were left out. Gives the reason if they may no longer be the configured ones.
    pub fn fill_in(&mut self, live: Option<&Object>) -> Option<String> {
        let LeftOut { values, version, .. } = self.left_out.take()?;
        let absent = Object::default();
        let stored = live.unwrap_or(&absent);
        let last_applied = last_applied_values(stored);
        let saved = self.config.clone();
        let mut change = live.zip(version).and_then(|(live, version)| version.change_in(live));
        for (path, source) in values {
            let Ok(path) = path.parse::<FieldPath>() else { continue };
            let found =
                path.counterpart(&saved, if source == Source::Record { &last_applied } else { stored });
            if found.is_none() && source != Source::Optional {
                change.get_or_insert(format!("{path} is gone, and the plan does not hold its value"));
            }
            match (path.lookup_mut(&mut self.config), found) {
                (Some(slot), Some(value)) => *slot = value.clone(),
                (Some(slot @ Value::Null), None) => *slot = PLACEHOLDER.into(),
                _ => {}
            }
        }
        change
    }

    /// The text of each field that has a decrypted value, and of each key that may have one.
    pub fn decrypted_texts(&self) -> DecryptedTexts {
        let mut texts = DecryptedTexts::default();
        for path in self.decrypted_fields.iter().filter_map(|path| path.parse::<FieldPath>().ok()) {
            match path.lookup(&self.config) {
                Some(Value::String(text)) if text != PLACEHOLDER => texts.fields.push(text.clone()),
                Some(Value::Number(number)) if number.as_u64() != Some(0) => {
                    texts.fields.push(number.to_string())
                }
                Some(Value::Object(fields)) => texts.keys.extend(fields.keys().cloned()),
                _ => {}
            }
        }
        texts
    }

    pub fn rendered(&self) -> Rendered {
        Rendered { object: self.config.clone(), source_ref: self.origin.to_source_ref() }
    }
}

#[derive(Default)]
pub struct DecryptedTexts {
    pub fields: Vec<String>,
    pub keys: Vec<String>,
}

fn by_text(sources: BTreeMap<FieldPath, Source>) -> BTreeMap<String, Source> {
    sources.into_iter().map(|(path, source)| (path.to_string(), source)).collect()
}

/// The config that `live` was last given. A Secret's record has no values.
fn last_applied_values(live: &Object) -> Object {
    match LastApplied::of(live) {
        Ok(last_applied @ LastApplied::Ours(_)) if !live.is_secret() => {
            last_applied.config().unwrap_or_default()
        }
        _ => Object::default(),
    }
}

/// Whether the field says which object this is, or when it is written, so that a plan cannot do without it.
fn is_needed_for_planning(path: &FieldPath) -> bool {
    match Vec::from_iter(path.names())[..] {
        [] | ["apiVersion" | "kind" | "metadata"] => true,
        ["metadata", "name" | "generateName" | "namespace" | "annotations" | "labels"] => true,
        ["metadata", "annotations", key] => key.starts_with("helm.sh/") || key.starts_with("kubemeld/"),
        ["metadata", "labels", key] => ["app.kubernetes.io/instance", "release"].contains(&key),
        _ => false,
    }
}

/// Reads the text that plans of versions 1 to 3 have for an origin, so that a report can name the file alone.
fn parse_source_ref(text: &str) -> SourceRef {
    let path = text.find(", $").and_then(|at| Some((&text[..at], text[at + 2..].parse().ok()?)));
    let (text, path) = path.unwrap_or((text, Default::default()));
    let numbered = text.rsplit_once(", document ");
    match numbered.and_then(|(file, number)| Some((file, number.parse::<usize>().ok()?.checked_sub(1)?))) {
        Some((file, document)) => SourceRef { file: file.into(), document: Some(document), path },
        None => SourceRef { file: text.into(), document: None, path },
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn read(saved: &Value) -> SourceRef {
        SavedSourceRef::deserialize(saved).unwrap().to_source_ref()
    }

    #[rstest]
    #[case("a.yaml")]
    #[case("a.yaml, document 2")]
    #[case("a.yaml, document 2, $.items[0]")]
    #[case(r#"a.yaml, $["b.c"]"#)]
    fn the_origin_in_an_earlier_plan_is_read_from_its_text(#[case] text: &str) {
        let source_ref = read(&json!(text));
        assert_eq!(source_ref.file, "a.yaml");
        assert_eq!(source_ref.to_string(), text);
    }

    #[test]
    fn an_origin_is_saved_in_parts_whatever_its_file_is_called() {
        let path = FieldPath::keys(&["0"]).child(0);
        let source_ref = SourceRef { file: "a, document 7".into(), document: Some(1), path };
        let saved = json!(SavedSourceRef::from(source_ref.clone()));
        assert_eq!(saved, json!({"file": "a, document 7", "document": 1, "path": ["0", 0]}));
        assert_eq!(read(&saved), source_ref);
    }
}
