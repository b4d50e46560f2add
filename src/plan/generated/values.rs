//! Puts the chosen value of each generated token into the config.

use std::cell::LazyCell;

use serde_json::Value;

use super::RenderedObject;
use super::checksums::{self, Checksum};
use super::fields::GeneratedField;
use super::replacements::Replacements;
use super::tokens::{Token, TokenFormat};
use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::merge::CREATE_ONLY;
use crate::object::Rendered;
use crate::plan::hooks::is_hook;

/// A config in which every generated token has its chosen value.
pub struct FilledConfig {
    pub configs: Vec<Rendered>,
    /// The generated checksums in pod templates, which are yet to be made from revisions.
    pub checksums: Vec<Checksum>,
}

/// Gives the config with a value chosen for each generated token. Fails where a live value would be lost.
///
/// `chart_values` are the values that the charts were given.
pub fn fill_config(objects: &[RenderedObject], chart_values: &[Value]) -> Result<FilledConfig> {
    let fields = generated_fields_of(objects);
    let replacements = Replacements::choose(&fields, objects, chart_values);

    let mut configs = Vec::from_iter(objects.iter().map(|object| object.config.clone()));
    let mut checksums = Vec::new();
    let mut errors = Errors::default();
    for field in fields {
        let derived_text = replacements.derived_text(&field);
        let is_checksum = derived_text.is_none() && field.may_be_a_checksum();
        let loses_a_value = derived_text.is_none() && !is_checksum && replacements.loses_a_value(&field);
        if loses_a_value || field.replaces_a_list_of_secret_values() {
            errors.add(field.refusal());
        }
        let text = derived_text.unwrap_or_else(|| replacements.text_of(&field));
        field.generated.store(text, &mut configs[field.position].object);
        if is_checksum {
            checksums.push(Checksum { workload: field.position, field: field.generated });
        }
    }
    for (config, object) in configs.iter_mut().zip(objects) {
        if object.has_a_generated_name() {
            replacements.replace_throughout(&mut config.object);
        }
    }
    errors.into_result(FilledConfig { configs, checksums })
}

/// Gives the generated fields of all `objects`, with the fields of Secrets first.
fn generated_fields_of(objects: &[RenderedObject]) -> Vec<ObjectField<'_>> {
    let mut fields = Vec::new();
    for (position, object) in objects.iter().enumerate() {
        let config = &object.config.object;
        let merged = LazyCell::new(|| object.config_as_merged());
        for generated in object.generated_fields() {
            let is_ignored = generated.path.lookup(&merged) != generated.path.lookup(config);
            fields.push(ObjectField { position, object, generated, is_ignored });
        }
    }
    fields.sort_by_key(|field| !field.is_in_a_secret());
    fields
}

/// A generated field, with the object that has it.
pub struct ObjectField<'a> {
    /// The position of the object in the config.
    position: usize,
    object: &'a RenderedObject,
    pub generated: GeneratedField,
    /// Whether the merge keeps the live value anyway, as it does for a `create-only` field.
    pub is_ignored: bool,
}

impl ObjectField<'_> {
    pub fn is_in_a_secret(&self) -> bool {
        self.object.config.object.is_secret()
    }

    pub fn tokens(&self) -> impl Iterator<Item = &Token> {
        self.generated.pattern.tokens()
    }

    pub fn tokens_of_format(&self, format: TokenFormat) -> impl Iterator<Item = &Token> {
        self.tokens().filter(move |token| token.format == format)
    }

    fn may_be_a_checksum(&self) -> bool {
        checksums::is_in_pod_metadata(&self.generated.path)
            && !is_hook(&self.object.config.object)
            && self.generated.reordered_text().is_none()
    }

    /// Whether the run would write one generated value over a live list of such values in a Secret.
    fn replaces_a_list_of_secret_values(&self) -> bool {
        self.is_in_a_secret() && !self.is_ignored && self.generated.replaces_a_list()
    }

    /// Gives the error for a field whose live value would be lost.
    fn refusal(&self) -> Diagnostic {
        let cause =
            "the chart generates a value here, and this change cannot be made without replacing the live one";
        let hint = format!(
            "give the chart that value, or list the field in {CREATE_ONLY} to leave it as it is; for a new value, remove the field from the live object"
        );
        self.object.config.error(self.generated.path.clone(), cause).hint(hint)
    }
}
