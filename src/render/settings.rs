//! The hidden field `kubemeld`, in which a config names its cluster.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Sources;

use super::tanka::TankaEnvironment;
use crate::base::diagnostic::{Diagnostic, Errors, Result, SourcePosition, did_you_mean};
use crate::base::near_miss::is_near_miss;
use crate::format::json;
use crate::format::selector::Labels;
use crate::jsonnet::{Declaration, Depth, SETTING_NAMES};
use crate::object::ClusterInfo;

#[derive(Clone, Default)]
pub struct Settings {
    pub server: Option<String>,
    pub context: Option<String>,
    pub namespace: Option<String>,
    pub gc_tag: Option<String>,
    pub name: Option<String>,
    pub labels: Labels,
    /// The environment that the config is, whose spec has settings of its own.
    pub tanka: Option<Arc<TankaEnvironment>>,
    /// The settings that the inputs have at their top level, null or not.
    top_level: Map<String, Value>,
    /// Each field `kubemeld` below the top level, with its place.
    nested: Vec<(String, Value)>,
}

impl Settings {
    /// What is known before anything is evaluated.
    pub fn of(sources: &Sources) -> Result<Self> {
        let Some(tanka) = sources.environments().next() else { return Ok(Self::default()) };
        if sources.inputs.len() > 1 && sources.may_join_environments {
            return Ok(Self::default());
        }
        if sources.inputs.len() > 1 {
            let error = Diagnostic::new(format!(
                "{} is an environment, and cannot be joined with other inputs",
                tanka.input().0
            ));
            return Err(error.hint("--each takes every input as an environment of its own").into());
        }
        let unless_empty = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        Ok(Self {
            namespace: unless_empty(&tanka.spec.namespace),
            name: unless_empty(&tanka.spec.name),
            labels: tanka.spec.labels.clone(),
            tanka: Some(tanka.clone()),
            ..Self::default()
        })
    }

    /// That of `-n` or of the config, which may not differ.
    pub fn namespace_with(&self, flag: Option<String>) -> Result<Option<String>> {
        let setting = if self.tanka.is_some() {
            "the environment's spec.namespace"
        } else {
            "the config's kubemeld.namespace"
        };
        agreed("--namespace", flag, setting, &self.namespace)
    }

    pub fn tag_with(&self, flag: Option<String>) -> Result<Option<String>> {
        agreed("--gc-tag", flag, "the config's kubemeld.gcTag", &self.gc_tag)
    }

    /// The server as it is written, which may be a pattern.
    pub fn written_server(&self) -> Option<&str> {
        let of_tanka = self
            .tanka
            .as_ref()
            .map(|tanka| tanka.spec.api_server.as_str())
            .filter(|server| !server.is_empty());
        of_tanka.or(self.server.as_deref())
    }

    /// All that is written of its cluster.
    pub fn written_cluster(&self) -> ClusterInfo {
        let contexts = match &self.tanka {
            Some(tanka) => tanka.spec.context_names.clone(),
            None => Vec::from_iter(self.context.clone()),
        };
        ClusterInfo { uid: None, address: self.written_server().map(String::from), contexts }
    }

    /// The same in words, for a message.
    pub fn cluster(&self) -> Vec<String> {
        let ClusterInfo { address, contexts, .. } = self.written_cluster();
        address.into_iter().chain(contexts.iter().map(|name| format!("context {name}"))).collect()
    }

    /// The value of the label that Tanka puts on the environment's objects, if it puts one.
    pub fn tanka_label(&self) -> Option<&str> {
        self.tanka.as_ref()?.spec.label.as_deref()
    }

    /// The settings of `sources`, whose inputs have `declared` these fields `kubemeld`, in their order.
    pub fn declared(sources: &Sources, declared: &[Vec<Declaration>]) -> Result<Self> {
        let mut settings = Self::of(sources)?;
        for ((input, _), declarations) in sources.inputs.iter().zip(declared) {
            settings.add(input, declarations)?;
        }
        Ok(settings)
    }

    /// Takes in the fields of one more input. A server or a context counts wherever it is, since to ignore it would
    /// write its objects to another cluster.
    pub fn add(&mut self, input: &str, declarations: &[Declaration]) -> Result<()> {
        for Declaration { depth: standing, value } in declarations {
            let Depth::Nested(path) = standing else {
                self.top_level.extend(value.as_object().cloned().unwrap_or_default());
                self.enforce(input, value)?;
                continue;
            };
            let place = format!("{input}, {}", path.rooted());
            refuse_near_miss(&SourcePosition::Input(place.clone()), value)?;
            self.enforce(&place, &json!({"server": value["server"], "context": value["context"]}))?;
            self.nested.push((place, value.clone()));
        }
        Ok(())
    }

    /// Refuses each setting that has no effect. `used` are all that evaluation came across.
    pub fn require_in_force(&self, used: &[Declaration]) -> Result<()> {
        let mut errors = Vec::new();
        let mut refused = Vec::new();
        let mut refuse = |place: &SourcePosition, setting: (&str, &Value), cause: &str, hint: String| {
            let (name, value) = setting;
            let described = format!("kubemeld.{name} ({value})");
            if !refused.contains(&described) {
                errors.push(
                    Diagnostic::in_source(place.clone(), format!("{described} is not in force: {cause}"))
                        .hint(hint),
                );
                refused.push(described);
            }
        };
        let at_the_top = |name| {
            format!(
                "set `{name}` in the `kubemeld::` of the top level; null there says that it is not wanted"
            )
        };
        for (place, field) in &self.nested {
            let place = &SourcePosition::Input(place.clone());
            for (name, value) in self.without_effect(field) {
                // A config that joins others has a name and labels of its own.
                let is_overruled = |top: &Value| top.is_null() || ["name", "labels"].contains(&name);
                if !self.top_level.get(name).is_some_and(is_overruled) {
                    refuse(place, (name, value), "it is below the top level", at_the_top(name));
                }
            }
        }
        for Declaration { depth: standing, value } in used {
            if let Depth::Used(position) | Depth::Misspelt { position, .. } = standing {
                refuse_near_miss(position, value)?;
            }
            for setting @ (name, _) in self.without_effect(value) {
                match standing {
                    Depth::Misspelt { position, written } => {
                        let cause = format!("the field is written `{written}`");
                        refuse(position, setting, &cause, "did you mean `kubemeld::`?".into());
                    }
                    _ if self.top_level.contains_key(name) => {}
                    Depth::Used(position) => {
                        let cause = "the hidden field does not reach the top level of the result";
                        refuse(position, setting, cause, at_the_top(name));
                    }
                    Depth::Replaced(position) => {
                        let hint = format!("write `kubemeld+::` to keep it, or `{name}: null` to drop it");
                        refuse(position, setting, "this field replaces the one that sets it", hint);
                    }
                    Depth::TopLevel | Depth::Nested(_) => {}
                }
            }
        }
        Errors(errors).unless_failed(())
    }

    /// The settings of a field `kubemeld` that have another value here, or none.
    fn without_effect<'a>(&self, field: &'a Value) -> Vec<(&'a str, &'a Value)> {
        let is_in_force = |name: &str, value: &Value| match name {
            "server" => self.written_server() == value.as_str() || self.server.as_deref() == value.as_str(),
            "context" => self.context.as_deref() == value.as_str(),
            "namespace" => self.namespace.as_deref() == value.as_str(),
            "gcTag" => self.gc_tag.as_deref() == value.as_str(),
            "name" => self.name.as_deref() == value.as_str(),
            "labels" => {
                let mut labels = value.as_object().into_iter().flatten();
                labels.all(|(key, label)| self.labels.get(key).map(String::as_str) == label.as_str())
            }
            _ => true,
        };
        let settings = field.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value));
        settings.filter(|(name, value)| !value.is_null() && !is_in_force(name, value)).collect()
    }

    fn enforce(&mut self, input: &str, field: &Value) -> Result<()> {
        let fault = |cause: String| Diagnostic::new(format!("{input}: {cause}"));
        if !field.is_object() && !field.is_null() {
            return Err(fault(format!(
                "the field `kubemeld` must be an object, not {}",
                json::describe(field)
            ))
            .into());
        }
        for (name, value) in field.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            let slot = match name.as_str() {
                "server" => &mut self.server,
                "namespace" => &mut self.namespace,
                "gcTag" => &mut self.gc_tag,
                "context" => &mut self.context,
                "name" => &mut self.name,
                "labels" => {
                    let labels = Labels::deserialize(value);
                    self.labels.extend(
                        labels.map_err(|_| fault("kubemeld.labels must be an object of strings".into()))?,
                    );
                    continue;
                }
                _ => {
                    let hint = did_you_mean(name, SETTING_NAMES);
                    return Err(fault(format!("kubemeld.{name} is not a setting"))
                        .hint("they are server, context, namespace, gcTag, name and labels")
                        .maybe_hint(hint)
                        .into());
                }
            };
            let text = value.as_str().filter(|text| !text.is_empty());
            let text =
                text.ok_or_else(|| fault(format!("kubemeld.{name} must be a string that is not empty")))?;
            if let Some(other) = slot.replace(text.into()).filter(|other| other != text) {
                return Err(fault(format!(
                    "kubemeld.{name} is `{text}`, but another part of the config says `{other}`"
                ))
                .into());
            }
        }
        Ok(())
    }
}

/// Below the top level a field `kubemeld` may have other keys, but none that is a slip of a setting's name.
fn refuse_near_miss(place: &SourcePosition, field: &Value) -> Result<()> {
    for key in field.as_object().into_iter().flat_map(Map::keys) {
        if let Some(name) = SETTING_NAMES.iter().find(|name| key != **name && is_near_miss(key, name)) {
            let error = Diagnostic::in_source(place.clone(), format!("kubemeld.{key} is not a setting"));
            return Err(error.hint(format!("did you mean `{name}`?")).into());
        }
    }
    Ok(())
}

/// The value of a flag and of the setting that it may repeat but not contradict.
pub fn agreed(
    flag: &str,
    given: Option<String>,
    name: &str,
    setting: &Option<String>,
) -> Result<Option<String>> {
    match (given, setting) {
        (Some(given), Some(setting)) if given != *setting => {
            Err(Errors::new(format!("{flag} {given} contradicts {name}, which is `{setting}`")))
        }
        (given, setting) => Ok(given.or(setting.clone())),
    }
}
