//! The hidden field `kubemeld`, in which a config names its cluster.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Sources;
use super::tanka::TankaEnvironment;
use crate::base::diagnostic::{Diagnostic, Failure, Result, did_you_mean};
use crate::format::json;
use crate::format::selector::Labels;
use crate::jsonnet::{Declaration, Depth};

const NAMES: [&str; 6] = ["server", "context", "namespace", "gcTag", "name", "labels"];
/// These choose the cluster.
const PINS: [&str; 2] = ["server", "context"];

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
    /// The names that an input has at its top level, null or not.
    declared: Vec<String>,
    /// Each nested setting that chooses no cluster: where it is, its name and its value.
    nested: Vec<(String, String, String)>,
}

impl Settings {
    pub fn pinned_to(server: Option<String>) -> Self {
        Self { server, ..Self::default() }
    }

    /// What is known before anything is evaluated.
    pub fn of(sources: &Sources) -> Result<Self> {
        let Some(tanka) = sources.environments().next() else { return Ok(Self::default()) };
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
    pub fn cluster(&self) -> Vec<String> {
        let contexts = self.tanka.as_ref().map_or(self.context.as_slice(), |tanka| &tanka.spec.context_names);
        self.written_server()
            .map(String::from)
            .into_iter()
            .chain(contexts.iter().map(|name| format!("context {name}")))
            .collect()
    }

    /// Takes in the fields of one more input. A server or a context counts wherever it is, since to ignore it would
    /// write its objects to another cluster.
    pub fn add(&mut self, input: &str, declarations: &[Declaration]) -> Result<()> {
        for Declaration { standing, value } in declarations {
            let Depth::Nested(path) = standing else {
                self.declared.extend(value.as_object().into_iter().flatten().map(|(name, _)| name.clone()));
                self.enforce(input, value)?;
                continue;
            };
            let place = format!("{input}, {}", path.rooted());
            self.enforce(&place, &json!({"server": value["server"], "context": value["context"]}))?;
            let others = strings(value).filter(|(name, _)| !PINS.contains(name));
            self.nested.extend(others.map(|(name, text)| (place.clone(), name.into(), text.into())));
        }
        Ok(())
    }

    /// A warning for each setting that has no effect. `used` are all that evaluation came across.
    pub fn ignored(&self, used: &[Declaration]) -> Vec<String> {
        let is_in_force = |name: &str, text: &str| match name {
            "server" => self.server.as_deref() == Some(text),
            "context" => self.context.as_deref() == Some(text),
            "namespace" => self.namespace.as_deref() == Some(text),
            "name" => self.name.as_deref() == Some(text),
            _ => name == "gcTag" && self.gc_tag.as_deref() == Some(text),
        };
        let nested = self.nested.iter().filter(|(_, name, text)| !is_in_force(name, text));
        let mut warnings: Vec<_> = nested
            .map(|(place, name, text)| format!("{place}: kubemeld.{name} (`{text}`) is ignored: below the top level only the server and the context count"))
            .collect();
        for Declaration { standing, value } in used {
            let Depth::Used(position) = standing else { continue };
            let is_dropped = |(name, text): &(&str, &str)| {
                NAMES.contains(name)
                    && !is_in_force(name, text)
                    && !self.declared.iter().any(|declared| declared == name)
                    && !self.nested.iter().any(|nested| (&*nested.1, &*nested.2) == (name, text))
            };
            warnings.extend(strings(value).filter(is_dropped).map(|(name, text)| {
                format!("{position}: kubemeld.{name} (`{text}`) is ignored: the hidden field was dropped on the way to the result, as std.prune drops it; set it at the top level")
            }));
        }
        warnings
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
                    let hint = did_you_mean(name, NAMES);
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

fn strings(field: &Value) -> impl Iterator<Item = (&str, &str)> {
    field.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), json::text(value)))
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
            Err(Failure::new(format!("{flag} {given} contradicts {name}, which is `{setting}`")))
        }
        (given, setting) => Ok(given.or(setting.clone())),
    }
}
