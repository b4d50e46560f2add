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

/// What a config says of its name, its labels and its destination, in its fields `kubemeld` or in Tanka's spec.
#[derive(Clone, Default)]
pub struct Settings {
    pub server: Option<String>,
    pub context: Option<String>,
    pub namespace: Option<String>,
    pub gc_tag: Option<String>,
    pub name: Option<String>,
    pub labels: Labels,
    /// The Tanka environment that the config is, whose spec has settings of its own.
    pub tanka: Option<Arc<TankaEnvironment>>,
    /// The settings that the inputs have at their top level, null or not.
    top_level: Map<String, Value>,
    nested: Vec<NestedField>,
}

/// A field `kubemeld` below the top level of an input's value.
#[derive(Clone)]
struct NestedField {
    position: SourcePosition,
    value: Value,
}

impl Settings {
    /// The settings that are known before anything is evaluated, which are those of a Tanka environment's spec.
    pub fn before_evaluation(sources: &Sources) -> Result<Self> {
        let Some(tanka) = sources.tanka_environments().next() else { return Ok(Self::default()) };
        if sources.inputs.len() > 1 && sources.may_join_environments {
            return Ok(Self::default());
        }
        if sources.inputs.len() > 1 {
            let error = Diagnostic::new(format!(
                "{} is an environment, and cannot be joined with other inputs",
                tanka.input_name()
            ));
            return Err(error.hint("--each takes every input as an environment of its own").into());
        }
        let unless_empty = |text: &String| if text.is_empty() { None } else { Some(text.clone()) };
        Ok(Self {
            namespace: unless_empty(&tanka.spec.namespace),
            name: unless_empty(&tanka.spec.name),
            labels: tanka.spec.labels.clone(),
            tanka: Some(tanka.clone()),
            ..Self::default()
        })
    }

    /// The settings of `sources`, whose inputs have `declared` these fields `kubemeld`, in their order.
    pub fn from_declarations(sources: &Sources, declared: &[Vec<Declaration>]) -> Result<Self> {
        let mut settings = Self::before_evaluation(sources)?;
        for ((input, _), declarations) in sources.inputs.iter().zip(declared) {
            settings.add(input, declarations)?;
        }
        Ok(settings)
    }

    /// The namespace that `-n` or the config names. It is an error if the two differ.
    pub fn namespace_with(&self, flag: Option<String>) -> Result<Option<String>> {
        let setting = if self.tanka.is_some() {
            "the environment's spec.namespace"
        } else {
            "the config's kubemeld.namespace"
        };
        flag_or_setting("--namespace", flag, setting, &self.namespace)
    }

    /// The tag that `--gc-tag` or the config names. It is an error if the two differ.
    pub fn tag_with(&self, flag: Option<String>) -> Result<Option<String>> {
        flag_or_setting("--gc-tag", flag, "the config's kubemeld.gcTag", &self.gc_tag)
    }

    /// The server as the config writes it, which may be a pattern.
    pub fn written_server(&self) -> Option<&str> {
        if let Some(tanka) = &self.tanka
            && !tanka.spec.api_server.is_empty()
        {
            return Some(&tanka.spec.api_server);
        }
        self.server.as_deref()
    }

    /// All that the config writes of its cluster.
    pub fn written_cluster(&self) -> ClusterInfo {
        let contexts = match &self.tanka {
            Some(tanka) => tanka.spec.context_names.clone(),
            None => Vec::from_iter(self.context.clone()),
        };
        ClusterInfo { uid: None, address: self.written_server().map(String::from), contexts }
    }

    /// The server and each context that the config writes, as phrases for a message.
    pub fn describe_cluster(&self) -> Vec<String> {
        let cluster = self.written_cluster();
        let mut phrases = Vec::from_iter(cluster.address);
        for name in &cluster.contexts {
            phrases.push(format!("context {name}"));
        }
        phrases
    }

    /// The value of the label that Tanka puts on the environment's objects, if it puts one.
    pub fn tanka_label(&self) -> Option<&str> {
        self.tanka.as_ref()?.spec.label.as_deref()
    }

    /// Takes in the fields `kubemeld` of one more input. A server or a context counts wherever it is, since to ignore it
    /// would write its objects to another cluster.
    pub fn add(&mut self, input: &str, declarations: &[Declaration]) -> Result<()> {
        for Declaration { depth, value } in declarations {
            let Depth::Nested(path) = depth else {
                self.top_level.extend(value.as_object().cloned().unwrap_or_default());
                self.set_all(input, value)?;
                continue;
            };
            let source = format!("{input}, {}", path.rooted());
            let position = SourcePosition::Input(source.clone());
            check_spelling(&position, value)?;
            self.set_all(&source, &json!({"server": value["server"], "context": value["context"]}))?;
            self.nested.push(NestedField { position, value: value.clone() });
        }
        Ok(())
    }

    /// Puts the settings of one field `kubemeld` in force. Errors say that the field is in `source`.
    fn set_all(&mut self, source: &str, field: &Value) -> Result<()> {
        if !field.is_object() && !field.is_null() {
            let cause = format!("the field `kubemeld` must be an object, not {}", json::describe(field));
            return Err(Diagnostic::new(cause).about(source).into());
        }
        for (name, value) in non_null_entries(field) {
            self.set(source, name, value)?;
        }
        Ok(())
    }

    /// Puts one setting in force. Labels add up, and any other setting must have one value in the whole config.
    fn set(&mut self, source: &str, name: &str, value: &Value) -> Result<()> {
        let error = |cause: String| Diagnostic::new(cause).about(source);
        let setting = match name {
            "server" => &mut self.server,
            "namespace" => &mut self.namespace,
            "gcTag" => &mut self.gc_tag,
            "context" => &mut self.context,
            "name" => &mut self.name,
            "labels" => {
                let Ok(labels) = Labels::deserialize(value) else {
                    return Err(error("kubemeld.labels must be an object of strings".into()).into());
                };
                self.labels.extend(labels);
                return Ok(());
            }
            _ => {
                let unknown = error(format!("kubemeld.{name} is not a setting"))
                    .hint("they are server, context, namespace, gcTag, name and labels")
                    .maybe_hint(did_you_mean(name, SETTING_NAMES));
                return Err(unknown.into());
            }
        };
        let text = value.as_str().unwrap_or_default();
        if text.is_empty() {
            return Err(error(format!("kubemeld.{name} must be a string that is not empty")).into());
        }
        if let Some(other) = setting.replace(text.into())
            && other != text
        {
            let cause = format!("kubemeld.{name} is `{text}`, but another part of the config says `{other}`");
            return Err(error(cause).into());
        }
        Ok(())
    }

    /// Fails for each setting that is written and has no effect. `used` has every `kubemeld::` that evaluation came across.
    pub fn require_in_force(&self, used: &[Declaration]) -> Result<()> {
        let mut not_in_force = NotInForce::default();
        for field in &self.nested {
            self.check_nested(field, &mut not_in_force);
        }
        for declaration in used {
            if let Depth::Used(position) | Depth::Misspelt { position, .. } = &declaration.depth {
                check_spelling(position, &declaration.value)?;
            }
            self.check_used(declaration, &mut not_in_force);
        }
        not_in_force.errors.into_result(())
    }

    /// Notes each setting of a nested field that has no effect, unless the top level overrules it.
    fn check_nested(&self, field: &NestedField, not_in_force: &mut NotInForce) {
        for (name, value) in self.without_effect(&field.value) {
            // A config that joins others has a name and labels of its own.
            let overrules = |top: &Value| top.is_null() || ["name", "labels"].contains(&name);
            if !self.top_level.get(name).is_some_and(overrules) {
                let cause = "it is below the top level";
                not_in_force.add(&field.position, name, value, cause, top_level_hint(name));
            }
        }
    }

    /// Notes each setting that has no effect, of a `kubemeld::` that evaluation came across.
    fn check_used(&self, declaration: &Declaration, not_in_force: &mut NotInForce) {
        for (name, value) in self.without_effect(&declaration.value) {
            match &declaration.depth {
                Depth::Misspelt { position, written } => {
                    let cause = format!("the field is written `{written}`");
                    not_in_force.add(position, name, value, &cause, "did you mean `kubemeld::`?".into());
                }
                _ if self.top_level.contains_key(name) => {}
                Depth::Used(position) => {
                    let cause = "the hidden field does not reach the top level of the result";
                    not_in_force.add(position, name, value, cause, top_level_hint(name));
                }
                Depth::Replaced(position) => {
                    let cause = "this field replaces the one that sets it";
                    let hint = format!("write `kubemeld+::` to keep it, or `{name}: null` to drop it");
                    not_in_force.add(position, name, value, cause, hint);
                }
                Depth::TopLevel | Depth::Nested(_) => {}
            }
        }
    }

    /// The names and values of those settings of a field `kubemeld` that are not in force.
    fn without_effect<'a>(&self, field: &'a Value) -> Vec<(&'a str, &'a Value)> {
        non_null_entries(field).filter(|(name, value)| !self.is_in_force(name, value)).collect()
    }

    /// Whether the setting `name` has `value` here. A key that is no setting counts as in force.
    fn is_in_force(&self, name: &str, value: &Value) -> bool {
        match name {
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
        }
    }
}

/// The errors about settings that have no effect. Each setting is reported once for each of its values.
#[derive(Default)]
struct NotInForce {
    errors: Errors,
    reported: Vec<String>,
}

impl NotInForce {
    fn add(&mut self, position: &SourcePosition, name: &str, value: &Value, cause: &str, hint: String) {
        let described = format!("kubemeld.{name} ({value})");
        if self.reported.contains(&described) {
            return;
        }
        let error = Diagnostic::in_source(position.clone(), format!("{described} is not in force: {cause}"));
        self.errors.add(error.hint(hint));
        self.reported.push(described);
    }
}

fn top_level_hint(name: &str) -> String {
    format!("set `{name}` in the `kubemeld::` of the top level; null there says that it is not wanted")
}

/// The keys and values of a field `kubemeld`, without those that are null.
fn non_null_entries(field: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let entries = field.as_object().into_iter().flatten();
    entries.filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.as_str(), value))
}

/// Fails if `field` has a key that is a misspelt setting. Below the top level, a field `kubemeld` may have any other key.
fn check_spelling(position: &SourcePosition, field: &Value) -> Result<()> {
    for key in field.as_object().into_iter().flat_map(Map::keys) {
        if let Some(name) = SETTING_NAMES.iter().find(|name| key != **name && is_near_miss(key, name)) {
            let error = Diagnostic::in_source(position.clone(), format!("kubemeld.{key} is not a setting"));
            return Err(error.hint(format!("did you mean `{name}`?")).into());
        }
    }
    Ok(())
}

/// The value that is `given` for `flag`, or else the `setting` called `name`. A flag may repeat a setting, but not contradict it.
pub fn flag_or_setting(
    flag: &str,
    given: Option<String>,
    name: &str,
    setting: &Option<String>,
) -> Result<Option<String>> {
    if let Some(given) = &given
        && let Some(setting) = setting
        && given != setting
    {
        return Err(Errors::new(format!("{flag} {given} contradicts {name}, which is `{setting}`")));
    }
    Ok(given.or(setting.clone()))
}
