//! Takes secret values out of what servers and other programs say.

use std::cmp::Reverse;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{HIDDEN, METADATA, is_public};
use crate::object::Object;

/// Shorter values would match ordinary words, and so be given away.
const SHORTEST: usize = 4;

/// Secret values in each spelling that they may be quoted in, longest first.
pub struct Values(Vec<String>);

impl Values {
    /// Those of the Secrets among `objects`.
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let mut values = Vec::new();
        for secret in objects.into_iter().filter(|object| object.is_secret()) {
            for (name, field) in secret.as_object().into_iter().flatten() {
                match field {
                    Value::Object(metadata) if name == "metadata" => {
                        for (_, stray) in metadata.iter().filter(|(key, _)| !METADATA.contains(&key.as_str()))
                        {
                            add_leaves(stray, &mut values);
                        }
                    }
                    _ if is_public(name, field) => {}
                    _ => add_leaves(field, &mut values),
                }
            }
            let decoded = |encoded: &Value| BASE64_STANDARD.decode(encoded.as_str()?).ok();
            let plain =
                secret["data"].as_object().into_iter().flat_map(|data| data.values()).filter_map(decoded);
            values.extend(plain.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
        }
        Self::spelt(values)
    }

    /// Every string and number in `data`, any of which may end up in a Secret.
    pub fn within(data: &Value) -> Self {
        let mut values = Vec::new();
        add_leaves(data, &mut values);
        Self::spelt(values)
    }

    fn spelt(values: Vec<String>) -> Self {
        let mut spellings = Vec::new();
        for plain in values {
            let quoted = Value::from(&*plain).to_string();
            spellings.extend([BASE64_STANDARD.encode(&plain), quoted.trim_matches('"').into()]);
            spellings.extend(plain.lines().map(String::from));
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

fn add_leaves(value: &Value, leaves: &mut Vec<String>) {
    match value {
        Value::String(text) => leaves.push(text.clone()),
        Value::Number(number) => leaves.push(number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| add_leaves(item, leaves)),
        Value::Object(fields) => fields.values().for_each(|field| add_leaves(field, leaves)),
        Value::Null | Value::Bool(_) => {}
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
