//! Chooses the value that is deployed in place of each generated token.

use std::collections::{HashMap, HashSet};
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::password_hashes::{self, Password};
use super::tokens::{Token, TokenFormat};
use super::values::ObjectField;
use super::{RenderedObject, certificates};
use crate::base::digest::sha256;
use crate::object::Object;

/// Equal tokens of at least this length are one value. Shorter tokens may be equal by chance.
const SHORTEST_SHARED: usize = 8;

/// What is deployed in place of each generated token of a config. A token is known by its rendered text.
#[derive(Default)]
pub struct Replacements {
    /// The live value of each token that has one in any object. A Secret's value comes before that of another kind.
    live: HashMap<String, String>,
    /// The value of each token that is not simply to keep its live value.
    overridden: HashMap<String, String>,
    /// The certificates and keys that can be neither kept nor replaced.
    refused: HashSet<String>,
    /// The texts that a chart may derive from a generated field of a Secret: the field itself, its base64 and
    /// its SHA-256.
    derived: Vec<Substitution>,
}

/// A text of the rendering, with the text that is deployed in its place.
struct Substitution {
    rendered: String,
    deployed: String,
}

impl Replacements {
    /// Chooses the replacements for all the generated `fields` of `objects`. The fields of Secrets must come first.
    pub fn choose(fields: &[ObjectField], objects: &[RenderedObject], chart_values: &[Value]) -> Self {
        let mut replacements = Self::default();
        replacements.add_live_values(fields);
        replacements.renew_generated_names(fields, objects);
        replacements.decide_on_certificates(fields);
        replacements.add_derived_texts(fields);
        replacements.choose_password_hashes(fields, chart_values);
        replacements
    }

    fn add_live_values(&mut self, fields: &[ObjectField]) {
        for field in fields {
            for (token, value) in &field.generated.live_values.by_token {
                if token.len() >= SHORTEST_SHARED {
                    self.live.entry(token.clone()).or_insert_with(|| value.clone());
                }
            }
        }
    }

    /// Has `token` deployed as it was rendered, whatever its live value is.
    fn renew(&mut self, token: &str) {
        self.overridden.insert(token.into(), token.into());
    }

    /// Renews the tokens by which a field refers to an object with a generated name.
    /// Each run creates such an object anew.
    fn renew_generated_names(&mut self, fields: &[ObjectField], objects: &[RenderedObject]) {
        let mut generated_names = Vec::new();
        for object in objects {
            let name = object.config.object.name();
            if object.has_a_generated_name() && !name.is_empty() {
                generated_names.push(name);
            }
        }
        for field in fields {
            for name in &generated_names {
                if !field.generated.text().contains(name) {
                    continue;
                }
                for token in field.tokens().filter(|token| name.contains(&token.text)) {
                    self.renew(&token.text);
                }
            }
        }
    }

    /// Renews or refuses the certificates and keys whose live values cannot stay.
    fn decide_on_certificates(&mut self, fields: &[ObjectField]) {
        let mut blocks = Vec::new();
        let mut ignored_blocks = Vec::new();
        for field in fields {
            for token in field.tokens_of_format(TokenFormat::Pem) {
                blocks.push(token.text.as_str());
                if field.is_ignored {
                    ignored_blocks.push(token.text.as_str());
                }
            }
        }
        let decision = certificates::decide(&blocks, &self.live, SystemTime::now());
        self.refused.extend(decision.refused.into_iter().map(String::from));

        // A block in an ignored field stays, and would not fit the new blocks that belong with it.
        let renews_an_ignored_block = decision.renewed.iter().any(|block| ignored_blocks.contains(block));
        for block in decision.renewed {
            if renews_an_ignored_block {
                self.refused.insert(block.into());
            } else {
                self.renew(block);
            }
        }
    }

    /// Adds the texts that may be derived from each generated field of a Secret that keeps a live value.
    fn add_derived_texts(&mut self, fields: &[ObjectField]) {
        for field in fields.iter().filter(|field| field.is_in_a_secret()) {
            let rendered = field.generated.text();
            let deployed = self.text_of(field);
            if rendered.len() < SHORTEST_SHARED || rendered == deployed || self.loses_a_value(field) {
                continue;
            }
            self.derived.push(Substitution {
                rendered: BASE64_STANDARD.encode(rendered),
                deployed: BASE64_STANDARD.encode(&deployed),
            });
            self.derived.push(Substitution { rendered: sha256(rendered), deployed: sha256(&deployed) });
            self.derived.push(Substitution { rendered: rendered.into(), deployed });
        }
    }

    /// Chooses for each bcrypt hash between the live hash and a new one.
    fn choose_password_hashes(&mut self, fields: &[ObjectField], chart_values: &[Value]) {
        let mut hashes = HashSet::new();
        for field in fields {
            hashes.extend(field.tokens_of_format(TokenFormat::Bcrypt).map(|token| &token.text));
        }
        if hashes.is_empty() {
            return;
        }
        let candidates = password_hashes::candidates(chart_values, self.generated_passwords(fields));
        for hash in hashes {
            let live_hash = self.live.get(hash).map(String::as_str);
            let chosen = password_hashes::choose(hash, live_hash, &candidates);
            self.overridden.insert(hash.clone(), chosen);
        }
    }

    /// Gives the generated fields that may be passwords: those whose tokens all have a fixed length.
    fn generated_passwords(&self, fields: &[ObjectField]) -> Vec<Password> {
        let mut passwords = Vec::new();
        for field in fields {
            if field.tokens().all(|token| token.format == TokenFormat::FixedLength) {
                passwords.push(Password {
                    rendered: field.generated.text().into(),
                    deployed: self.text_of(field),
                });
            }
        }
        passwords
    }

    /// Gives the value that `token` is to have in `field`, or `None` if the token has no live value.
    /// A Secret keeps its own live value, and other objects follow the Secrets.
    fn value_of<'a>(&'a self, token: &Token, field: &'a ObjectField) -> Option<&'a String> {
        let own = field.generated.live_values.by_token.get(&token.text);
        let shared = self.live.get(&token.text);
        let live = if field.is_in_a_secret() { own.or(shared) } else { shared.or(own) };
        self.overridden.get(&token.text).or(live)
    }

    /// Gives the text of `field` with the chosen value in place of each token.
    pub fn text_of(&self, field: &ObjectField) -> String {
        if let Some(text) = field.generated.reordered_text() {
            return text.into();
        }
        field.generated.pattern.fill(|token| self.value_of(token, field).unwrap_or(&token.text).clone())
    }

    /// Gives the text to deploy for `field`, if all that is generated in it is derived from the values of Secrets.
    pub fn derived_text(&self, field: &ObjectField) -> Option<String> {
        let has_own_values = field.tokens().all(|token| field.generated.has_live_value_for(token));
        if field.is_in_a_secret() && has_own_values {
            return None;
        }
        if field.tokens().any(|token| token.format == TokenFormat::Pem) {
            return None;
        }
        let rendered = field.generated.text();
        let used = Vec::from_iter(self.derived.iter().filter(|derived| rendered.contains(&derived.rendered)));
        let is_derived = |token: &Token| used.iter().any(|derived| derived.rendered.contains(&token.text));
        if !field.tokens().all(is_derived) {
            return None;
        }
        let mut text = rendered.to_owned();
        for derived in used {
            text = text.replace(&derived.rendered, &derived.deployed);
        }
        Some(text)
    }

    /// Whether deploying `field` would overwrite a generated live value that must be kept.
    pub fn loses_a_value(&self, field: &ObjectField) -> bool {
        if field.is_ignored || field.generated.reordered_text().is_some() {
            return false;
        }
        field
            .tokens()
            .any(|token| self.refused.contains(&token.text) || self.may_miss_live_value(token, field))
    }

    /// Whether `token` is worth keeping, and the live text of `field` may have a value for it that was not found.
    fn may_miss_live_value(&self, token: &Token, field: &ObjectField) -> bool {
        let is_worth_keeping = token.format != TokenFormat::Time
            && (field.is_in_a_secret() || token.text.len() >= SHORTEST_SHARED);
        is_worth_keeping
            && field.generated.live_values.has_unmatched_lines
            && self.value_of(token, field).is_none()
    }

    /// Replaces the texts that are derived from the values of Secrets, in every string of `object`.
    /// This is for an object that no other rendering has, so that its generated fields are not known.
    pub fn replace_throughout(&self, object: &mut Object) {
        let mut pending = vec![&mut object.0];
        while let Some(value) = pending.pop() {
            match value {
                Value::Object(fields) => pending.extend(fields.values_mut()),
                Value::Array(items) => pending.extend(items),
                Value::String(text) => {
                    for derived in &self.derived {
                        *text = text.replace(&derived.rendered, &derived.deployed);
                    }
                }
                _ => {}
            }
        }
    }
}
