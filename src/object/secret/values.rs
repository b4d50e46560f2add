//! Takes secret values out of what servers and other programs say.

use std::cmp::Reverse;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{HIDDEN, fold_string_data};
use crate::object::Object;

/// Shorter values would match ordinary words, and so be given away.
const SHORTEST: usize = 4;

/// Secret values in each spelling that they may be quoted in, longest first.
pub struct Values(Vec<String>);

impl Values {
    /// Those of the Secrets among `objects`.
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let mut spellings = Vec::new();
        for mut secret in objects.into_iter().filter(|object| object.is_secret()).cloned() {
            fold_string_data(&mut secret);
            for encoded in secret["data"].as_object().into_iter().flat_map(|data| data.values()) {
                let encoded = encoded.as_str().unwrap_or_default();
                let plain = BASE64_STANDARD.decode(encoded).unwrap_or_default();
                let plain = String::from_utf8_lossy(&plain);
                let quoted = Value::from(&*plain).to_string();
                spellings.extend([encoded, quoted.trim_matches('"')].map(String::from));
                spellings.extend(plain.lines().map(String::from));
            }
        }
        spellings.retain(|spelling| spelling.len() >= SHORTEST);
        spellings.sort_by_key(|spelling| Reverse(spelling.len()));
        Self(spellings)
    }

    pub fn scrub(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, spelling| text.replace(spelling, HIDDEN))
    }

    /// Whether a line of source may hold one. If it is cut short it may end in part of one.
    pub fn may_be_in(&self, excerpt: &str) -> bool {
        !self.0.is_empty() && excerpt.ends_with('…') || self.scrub(excerpt) != excerpt
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_scrubbed_in_each_spelling() {
        let secret = Object(json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"a": "say \"hi\""}}));
        assert_eq!(Values::of([&secret]).scrub("denied c2F5ICJoaSI= or say \"hi\"."), "denied *** or ***.");
    }
}
