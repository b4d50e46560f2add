//! Chooses the value of each generated token, and puts those values into the config.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::fields::GeneratedField;
use super::password_hashes::{self, Password};
use super::pattern::{Token, TokenFormat};
use super::{RenderedObject, certificates, checksums};
use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::base::digest::sha256;
use crate::merge::CREATE_ONLY;
use crate::object::{Object, Rendered};
use crate::plan::hooks::is_hook;

/// Equal tokens of this length are one value. Shorter ones may be equal by chance.
const SHORTEST_SHARED: usize = 8;
/// How many of the charts' values are tried as a hash's password though their keys do not say so. Each try is slow.
const MAX_UNLIKELY_PASSWORDS: usize = 24;

pub struct FilledConfig {
    pub configs: Vec<Rendered>,
    /// The generated checksums in pod templates, each with its object's position.
    pub checksums: Vec<(usize, GeneratedField)>,
}

/// A generated field, and what is known of its object.
struct ObjectField<'a> {
    position: usize,
    object: &'a RenderedObject,
    field: GeneratedField,
    /// Whether the merge keeps the live value anyway, as for a `create-only` field.
    is_left_alone: bool,
}

/// What takes the place of each token.
#[derive(Default)]
struct Replacements {
    /// The live value of each token that has one anywhere. A Secret's counts first.
    live: HashMap<String, String>,
    /// The tokens that get another value than their live one.
    overridden: HashMap<String, String>,
    /// The certificates and keys that can be neither kept nor replaced.
    refused: HashSet<String>,
    /// Each generated value of a Secret that is kept, with its live value, and then the same in base64 and as SHA-256.
    derived: Vec<(String, String)>,
}

pub fn fill_config(objects: &[RenderedObject], chart_values: &[Value]) -> Result<FilledConfig> {
    let places = generated_fields_of(objects);
    let mut choices = Replacements::from_live(&places);
    choices.renew_names(&places, objects);
    choices.check_certificates(&places);
    choices.derive(&places);
    choices.check_password_hashes(&places, chart_values);

    let mut settled = FilledConfig {
        configs: objects.iter().map(|one| one.config.clone()).collect(),
        checksums: Vec::new(),
    };
    let mut errors = Errors::default();
    for place in places {
        let derived = choices.derived_text(&place);
        let is_checksum = derived.is_none() && place.may_be_a_checksum();
        let loses_a_value = derived.is_none() && !is_checksum && choices.loses_a_value(&place);
        if loses_a_value || place.is_in_a_secret() && !place.is_left_alone && place.field.replaces_a_list() {
            errors.add(place.refusal());
        }
        let text = derived.unwrap_or_else(|| choices.text_of(&place));
        place.field.store(text, &mut settled.configs[place.position].object);
        if is_checksum {
            settled.checksums.push((place.position, place.field));
        }
    }
    for (config, _) in settled.configs.iter_mut().zip(objects).filter(|(_, one)| one.others.is_empty()) {
        choices.replace_throughout(&mut config.object);
    }
    errors.unless_failed(settled)
}

/// Those of Secrets first.
fn generated_fields_of(objects: &[RenderedObject]) -> Vec<ObjectField<'_>> {
    let mut places = Vec::new();
    for (position, object) in objects.iter().enumerate() {
        let config = &object.config.object;
        let merged = std::cell::LazyCell::new(|| object.as_merged());
        for field in object.fields() {
            let is_left_alone = field.path.lookup(&merged) != field.path.lookup(config);
            places.push(ObjectField { position, object, field, is_left_alone });
        }
    }
    places.sort_by_key(|place| !place.is_in_a_secret());
    places
}

impl ObjectField<'_> {
    fn is_in_a_secret(&self) -> bool {
        self.object.config.object.is_secret()
    }

    fn tokens(&self) -> impl Iterator<Item = &Token> {
        self.field.pattern.tokens()
    }

    fn may_be_a_checksum(&self) -> bool {
        checksums::is_in_pod_metadata(&self.field.path)
            && !is_hook(&self.object.config.object)
            && self.field.reordered().is_none()
    }

    fn refusal(&self) -> Diagnostic {
        let cause =
            "the chart generates a value here, and this change cannot be made without replacing the live one";
        self.object.config.error(self.field.path.clone(), cause).hint(format!(
            "give the chart that value, or list the field in {CREATE_ONLY} to leave it as it is; for a new value, remove the field from the live object"
        ))
    }
}

impl Replacements {
    fn from_live(places: &[ObjectField]) -> Self {
        let mut choices = Self::default();
        for (token, value) in places.iter().flat_map(|place| &place.field.found.values) {
            if token.len() >= SHORTEST_SHARED {
                choices.live.entry(token.clone()).or_insert_with(|| value.clone());
            }
        }
        choices
    }

    fn renew(&mut self, token: &str) {
        self.overridden.insert(token.into(), token.into());
    }

    /// An object with a generated name is a new one each time, and what refers to it must follow.
    fn renew_names(&mut self, places: &[ObjectField], objects: &[RenderedObject]) {
        let names = Vec::from_iter(
            objects.iter().filter(|one| one.others.is_empty()).map(|one| one.config.object.name()),
        );
        for place in places {
            let referred = Vec::from_iter(
                names.iter().filter(|name| !name.is_empty() && place.field.text().contains(**name)),
            );
            for token in place.tokens().filter(|token| referred.iter().any(|name| name.contains(&token.text)))
            {
                self.renew(&token.text);
            }
        }
    }

    fn check_certificates(&mut self, places: &[ObjectField]) {
        let blocks_of = |is_meant: fn(&&ObjectField) -> bool| {
            let tokens = places.iter().filter(is_meant).flat_map(ObjectField::tokens);
            Vec::from_iter(
                tokens.filter(|token| token.form == TokenFormat::Pem).map(|token| token.text.as_str()),
            )
        };
        let verdict = certificates::decide(&blocks_of(|_| true), &self.live, SystemTime::now());
        // To replace the rest of a set would part it from the block that stays.
        let left_alone = blocks_of(|place| place.is_left_alone);
        self.refused.extend(verdict.refused.into_iter().map(String::from));
        if verdict.renewed.iter().any(|block| left_alone.contains(block)) {
            self.refused.extend(verdict.renewed.into_iter().map(String::from));
        } else {
            verdict.renewed.into_iter().for_each(|block| self.renew(block));
        }
    }

    fn derive(&mut self, places: &[ObjectField]) {
        for place in places.iter().filter(|place| place.is_in_a_secret()) {
            let rendered = place.field.text();
            let deployed = self.text_of(place);
            if rendered.len() >= SHORTEST_SHARED && rendered != deployed && !self.loses_a_value(place) {
                self.derived.push((BASE64_STANDARD.encode(rendered), BASE64_STANDARD.encode(&deployed)));
                self.derived.push((sha256(rendered), sha256(&deployed)));
                self.derived.push((rendered.into(), deployed));
            }
        }
    }

    fn check_password_hashes(&mut self, places: &[ObjectField], chart_values: &[Value]) {
        let hashes =
            places.iter().flat_map(ObjectField::tokens).filter(|token| token.form == TokenFormat::Bcrypt);
        let hashes = HashSet::<_>::from_iter(hashes.map(|token| &token.text));
        if hashes.is_empty() {
            return;
        }
        let (likely, unlikely) = given_strings(chart_values);
        let given = |text: &str| Password { rendered: text.into(), deployed: text.into() };
        let generated =
            places.iter().filter(|place| place.tokens().all(|token| token.form == TokenFormat::FixedLength));
        let generated = generated
            .map(|place| Password { rendered: place.field.text().into(), deployed: self.text_of(place) });
        let candidates = Vec::from_iter(
            likely
                .into_iter()
                .map(given)
                .chain(generated)
                .chain(unlikely.into_iter().take(MAX_UNLIKELY_PASSWORDS).map(given)),
        );
        for hash in hashes {
            let chosen = password_hashes::choose(hash, self.live.get(hash).map(String::as_str), &candidates);
            self.overridden.insert(hash.clone(), chosen);
        }
    }

    /// `None` for a token that is new. A Secret keeps its own value, and other objects follow the Secrets.
    fn value_of<'a>(&'a self, token: &Token, place: &'a ObjectField) -> Option<&'a String> {
        let own = place.field.found.values.get(&token.text);
        let shared = self.live.get(&token.text);
        let live = if place.is_in_a_secret() { own.or(shared) } else { shared.or(own) };
        self.overridden.get(&token.text).or(live)
    }

    fn text_of(&self, place: &ObjectField) -> String {
        if let Some(text) = place.field.reordered() {
            return text.into();
        }
        place.field.pattern.fill(|token| self.value_of(token, place).unwrap_or(&token.text).clone())
    }

    /// The text of a field in which all that is generated comes from the Secrets' values.
    fn derived_text(&self, place: &ObjectField) -> Option<String> {
        let has_own_values = place.tokens().all(|token| place.field.found.values.contains_key(&token.text));
        if place.is_in_a_secret() && has_own_values
            || place.tokens().any(|token| token.form == TokenFormat::Pem)
        {
            return None;
        }
        let rendered = place.field.text();
        let used = Vec::from_iter(self.derived.iter().filter(|(from, _)| rendered.contains(from)));
        let is_derived = place.tokens().all(|token| used.iter().any(|(from, _)| from.contains(&token.text)));
        is_derived.then(|| used.iter().fold(rendered.to_owned(), |text, (from, to)| text.replace(from, to)))
    }

    fn loses_a_value(&self, place: &ObjectField) -> bool {
        if place.is_left_alone || place.field.reordered().is_some() {
            return false;
        }
        let is_lost = |token: &Token| {
            let matters = token.form != TokenFormat::Time
                && (place.is_in_a_secret() || token.text.len() >= SHORTEST_SHARED);
            matters && place.field.found.has_unmatched_lines && self.value_of(token, place).is_none()
        };
        place.tokens().any(|token| self.refused.contains(&token.text) || is_lost(token))
    }

    /// For an object that has no counterpart in another rendering.
    fn replace_throughout(&self, object: &mut Object) {
        let mut pending = vec![&mut object.0];
        while let Some(value) = pending.pop() {
            match value {
                Value::Object(fields) => pending.extend(fields.values_mut()),
                Value::Array(items) => pending.extend(items),
                Value::String(text) => {
                    *text = self
                        .derived
                        .iter()
                        .fold(std::mem::take(text), |text, (from, to)| text.replace(from, to))
                }
                _ => {}
            }
        }
    }
}

/// The strings among the charts' values: those whose key speaks of a password, and the others.
fn given_strings(chart_values: &[Value]) -> (BTreeSet<&str>, BTreeSet<&str>) {
    let mut likely = BTreeSet::new();
    let mut unlikely = BTreeSet::new();
    let mut pending = Vec::from_iter(chart_values.iter().map(|values| ("", values)));
    while let Some((key, value)) = pending.pop() {
        match value {
            Value::Object(fields) => pending.extend(fields.iter().map(|(key, field)| (key.as_str(), field))),
            Value::Array(items) => pending.extend(items.iter().map(|item| (key, item))),
            Value::String(text) if ["pass", "pw"].iter().any(|word| key.to_lowercase().contains(word)) => {
                likely.insert(text.as_str());
            }
            Value::String(text) => _ = unlikely.insert(text.as_str()),
            _ => {}
        }
    }
    (likely, unlikely)
}
