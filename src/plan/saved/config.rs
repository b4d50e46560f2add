//! One object's config in a saved plan, without the secret values that the plan does not write.
//! The run that applies the plan takes those values from the cluster.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::left_out::{LeftOut, ObjectVersions, ValueSource, is_needed_for_planning, last_applied_values};
use super::live_version::LiveVersion;
use super::source_ref::SavedSourceRef;
use crate::format::field_path::FieldPath;
use crate::object::secret::{self, DECRYPTED, Register, SENSITIVE};
use crate::object::{ApiResource, Object, ObjectRef, Rendered, is_path_segment};
use crate::plan::{Change, Step};

/// This text takes the place of a left-out value that the cluster lacks too.
/// It is valid as a name, as a quantity and as base64.
const PLACEHOLDER: &str = "0000";

/// The config of one object or hook, as a saved plan stores it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedConfig {
    /// The configured object. A number that is left out is 0, and any other value that is left out is null.
    #[serde(rename = "config")]
    pub object: Object,
    #[serde(rename = "origin")]
    source_ref: SavedSourceRef,
    /// The paths of the values that SOPS has decrypted or a chart has looked up. The run that applies the plan must mask them too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    decrypted_fields: Vec<String>,
    /// Those of the `decrypted_fields` whose value a chart has looked up, and SOPS has not decrypted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    looked_up_fields: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    left_out: Option<LeftOut>,
}

/// The texts of one config that may show a decrypted value.
#[derive(Default)]
pub struct DecryptedTexts {
    /// The text of each string or number that has a decrypted value.
    pub fields: Vec<String>,
    /// The keys of each map that has a decrypted key.
    pub keys: Vec<String>,
}

impl SavedConfig {
    /// Saves a config with all its values, as an object that is to be created needs it.
    pub fn with_all_values(config: Rendered) -> Self {
        let decrypted_fields = fields_with(&SENSITIVE, &config.object);
        let by_sops = fields_with(&DECRYPTED, &config.object);
        let looked_up_fields =
            decrypted_fields.iter().filter(|path| !by_sops.contains(path)).cloned().collect();
        Self {
            decrypted_fields,
            looked_up_fields,
            object: config.object,
            source_ref: config.source_ref.into(),
            left_out: None,
        }
    }

    /// Saves a config with none of its secret values. This is for a hook that is not to run.
    pub fn without_secret_values(config: Rendered, resource: &ApiResource) -> Self {
        let mut saved = Self::with_all_values(config);
        let sources =
            saved.leave_out(|_, _, value| if value.is_object() { None } else { Some(ValueSource::Optional) });
        if !sources.is_empty() {
            saved.left_out = Some(LeftOut::new(resource, sources, None));
        }
        saved
    }

    /// Saves the config of `step` with only those secret values that the step writes.
    ///
    /// `concealed_fields` names the fields whose edits are saved with no values.
    pub fn of_step(step: &Step, concealed_fields: BTreeSet<String>) -> Self {
        let mut saved = Self::with_all_values(step.desired.config.clone());
        let Some(live) = step.change.live() else { return saved };

        let mut sources = BTreeMap::new();
        // An object is recreated from its config alone, perhaps after the live object has gone.
        let is_recreated = matches!(step.change, Change::Recreate(_));
        if !is_recreated && !secret::secret_paths(&saved.object).is_empty() {
            let versions = ObjectVersions::of(step, live);
            sources = saved.leave_out(|config, path, value| versions.source_of(config, path, value));
        }

        // The plan is stale once one of these fields has been written, since the plan does not hold their values.
        let mut watched_fields = concealed_fields;
        for (path, source) in &sources {
            if *source != ValueSource::Optional {
                watched_fields.insert(secret::field_name(path));
            }
        }
        let version =
            if watched_fields.is_empty() { None } else { Some(LiveVersion::of(live, watched_fields)) };
        if version.is_some() || !sources.is_empty() {
            saved.left_out = Some(LeftOut::new(&step.desired.object_ref.resource, sources, version));
        }
        saved
    }

    /// Takes out each secret value for which `source_of` gives a source, and gives those sources by path.
    /// `source_of` sees the config with the value in question already removed.
    fn leave_out(
        &mut self,
        source_of: impl Fn(&Object, &FieldPath, &Value) -> Option<ValueSource>,
    ) -> BTreeMap<FieldPath, ValueSource> {
        let mut paths = secret::secret_paths(&self.object);
        paths.retain(|path| !is_needed_for_planning(path));
        // Names come first, since whether a list entry keeps its name decides how its other fields are found.
        paths.sort_by_key(|path| (path.names().last() != Some("name"), path.0.len()));

        let mut sources = BTreeMap::<FieldPath, ValueSource>::new();
        for path in paths {
            let Some(value) = path.lookup_mut(&mut self.object).map(Value::take) else { continue };
            let Some(source) = source_of(&self.object, &path, &value) else {
                self.set_value(&path, value);
                continue;
            };
            if value.is_number() {
                self.set_value(&path, 0.into());
            }
            // A map that is left out takes the values within it along.
            sources.retain(|inner, _| !inner.0.starts_with(&path.0));
            sources.insert(path, source);
        }

        // A path that leads into a left-out map must not be saved, since it may hold a decrypted key.
        let exists = |path: FieldPath| path.lookup(&self.object).is_some();
        self.decrypted_fields.retain(|path| path.parse().is_ok_and(exists));
        self.looked_up_fields.retain(|path| self.decrypted_fields.contains(path));
        sources
    }

    /// Replaces the value at `path`, if the config has one there.
    fn set_value(&mut self, path: &FieldPath, value: Value) {
        if let Some(slot) = path.lookup_mut(&mut self.object) {
            *slot = value;
        }
    }

    /// Whether the config has an `apiVersion`, a `kind`, and a `name` or `generateName` that is valid in a URL.
    pub fn has_valid_type_and_name(&self) -> bool {
        let object = &self.object;
        let name = if object.name().is_empty() { object.metadata("generateName") } else { object.name() };
        !object.api_version().is_empty() && !object.kind().is_empty() && is_path_segment(name)
    }

    /// Gives the live object that [`Self::fill_in`] needs, if it needs one.
    pub fn object_to_fill_from(&self) -> Option<ObjectRef> {
        let left_out = self.left_out.as_ref()?;
        if self.object.name().is_empty() {
            return None;
        }
        Some(ObjectRef::new(&left_out.resource.clone().into(), &self.object))
    }

    /// Puts back the values that were left out, from `live`.
    /// Gives a reason if they may not be the configured ones any more.
    pub fn fill_in(&mut self, live: Option<&Object>) -> Option<String> {
        let left_out = self.left_out.take()?;
        let mut outdated_reason = match (&left_out.version, live) {
            (Some(version), Some(live)) => version.change_in(live),
            _ => None,
        };

        let absent = Object::default();
        let live = live.unwrap_or(&absent);
        let last_applied = last_applied_values(live);
        let as_saved = self.object.clone();
        for (path, source) in left_out.sources {
            let Ok(path) = path.parse::<FieldPath>() else { continue };
            let source_object = if source == ValueSource::LastApplied { &last_applied } else { live };
            if let Some(value) = path.counterpart(&as_saved, source_object) {
                self.set_value(&path, value.clone());
                continue;
            }
            if source != ValueSource::Optional && outdated_reason.is_none() {
                outdated_reason = Some(format!("{path} is gone, and the plan does not hold its value"));
            }
            if let Some(slot @ Value::Null) = path.lookup_mut(&mut self.object) {
                *slot = PLACEHOLDER.into();
            }
        }
        outdated_reason
    }

    /// Gives the texts at the config's decrypted fields, other than those that only stand for a left-out value.
    pub fn decrypted_texts(&self) -> DecryptedTexts {
        self.texts_at(self.decrypted_fields.iter())
    }

    /// Gives those of the [`Self::decrypted_texts`] that are not only looked up.
    pub fn texts_from_sops(&self) -> DecryptedTexts {
        self.texts_at(self.decrypted_fields.iter().filter(|path| !self.looked_up_fields.contains(path)))
    }

    fn texts_at<'a>(&self, paths: impl Iterator<Item = &'a String>) -> DecryptedTexts {
        let mut texts = DecryptedTexts::default();
        for path in paths {
            let Ok(path) = path.parse::<FieldPath>() else { continue };
            match path.lookup(&self.object) {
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
        Rendered { object: self.object.clone(), source_ref: self.source_ref.to_source_ref() }
    }
}

/// Gives the path of each value of `register` in `object`, and of each map that has a decrypted key.
/// The `data` of a Secret is not listed, since it is masked anyway.
fn fields_with(register: &Register, object: &Object) -> Vec<String> {
    let mut fields = Vec::new();
    for path in secret::secret_paths(object) {
        if object.is_secret() && path.names().next() == Some("data") {
            continue;
        }
        if path.lookup(object).is_some_and(|value| value.is_object() || register.are_in(value)) {
            fields.push(path.to_string());
        }
    }
    fields
}
