//! The hidden top-level field `kubemeld`, in which a config names its cluster.

use serde_json::Value;

use crate::base::diagnostic::{Diagnostic, Failure, Result, did_you_mean};
use crate::format::json;

#[derive(Clone, Default)]
pub struct Settings {
    pub server: Option<String>,
    pub namespace: Option<String>,
    pub gc_tag: Option<String>,
}

impl Settings {
    /// Takes in the field of one more input, which must not contradict the others.
    pub fn add(&mut self, input: &str, field: &Value) -> Result<()> {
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
                _ => {
                    let hint = did_you_mean(name, ["server", "namespace", "gcTag"]);
                    return Err(fault(format!("kubemeld.{name} is not a setting"))
                        .hint("they are server, namespace and gcTag")
                        .maybe_hint(hint)
                        .into());
                }
            };
            let text = value.as_str().filter(|text| !text.is_empty());
            let text =
                text.ok_or_else(|| fault(format!("kubemeld.{name} must be a string that is not empty")))?;
            if let Some(other) = slot.replace(text.into()).filter(|other| other != text) {
                return Err(
                    fault(format!("kubemeld.{name} is `{text}`, but another input says `{other}`")).into()
                );
            }
        }
        Ok(())
    }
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
