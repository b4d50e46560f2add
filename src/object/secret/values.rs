//! Takes secret values out of what servers and other programs say.

use std::collections::BTreeSet;
use std::ops::{Bound, Range};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{METADATA_FIELDS, finder, is_public, parts};
use crate::object::Object;

/// A shorter value is not masked. It would match ordinary words, and its masks would then give it away.
const SHORTEST: usize = 4;

/// Secret values, their lines and their parts, in each spelling that they may be quoted in.
pub struct Values(BTreeSet<String>);

impl Values {
    /// Takes the values of the Secrets among `objects`.
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let values = Vec::from_iter(objects.into_iter().flat_map(of_secret));
        Self::in_each_spelling(values.iter())
    }

    /// Takes every string and number in `data` for a secret value, since any of them may end up in a Secret.
    pub fn within(data: &Value) -> Self {
        let mut values = Vec::new();
        add_leaves(data, &mut values);
        Self::in_each_spelling(values.iter())
    }

    pub(super) fn in_each_spelling<'a>(values: impl Iterator<Item = &'a String>) -> Self {
        let mut spellings = BTreeSet::new();
        for value in values {
            spellings.insert(BASE64_STANDARD.encode(value));
            spellings.extend(finder::spellings(value));
            spellings.extend(parts::of(value).into_iter().flat_map(finder::spellings));
        }
        spellings.retain(|spelling| spelling.trim().len() >= SHORTEST);
        Self(spellings)
    }

    /// Gives the ranges of `text` that show a value, or the start of a value where the text was clipped.
    pub(super) fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for spelling in self.0.iter().filter(|spelling| text.contains(spelling.as_str())) {
            found.extend(text.match_indices(spelling).map(|(start, _)| start..start + spelling.len()));
        }
        for (ellipsis, _) in text.match_indices('…') {
            if let Some(start) = self.start_of_clipped_value(&text[..ellipsis]) {
                found.push(start..ellipsis);
            }
        }
        found
    }

    /// Gives the position of the longest end of `clipped` with which a value starts.
    fn start_of_clipped_value(&self, clipped: &str) -> Option<usize> {
        let mut starts = clipped.char_indices().map(|(start, _)| start);
        starts.find(|start| {
            let end = &clipped[*start..];
            end.len() >= SHORTEST && self.any_starts_with(end)
        })
    }

    fn any_starts_with(&self, prefix: &str) -> bool {
        let mut from_prefix = self.0.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from_prefix.next().is_some_and(|spelling| spelling.starts_with(prefix))
    }

    /// Gives `text` with a mask in place of each value.
    pub fn scrub(&self, text: &str) -> String {
        finder::hide(text, self.find(text))
    }

    /// Whether an excerpt of a source file may show a value. An excerpt that is clipped may end in a part of any value.
    pub fn may_be_in(&self, excerpt: &str) -> bool {
        let may_end_in_a_value = !self.0.is_empty() && excerpt.ends_with('…');
        may_end_in_a_value || self.scrub(excerpt) != excerpt
    }
}

/// Gives the secret values of `object` if it is a Secret. The values in `data` are given both encoded and decoded.
pub(super) fn of_secret(object: &Object) -> Vec<String> {
    let mut values = Vec::new();
    if !object.is_secret() {
        return values;
    }
    for (name, field) in object.as_object().into_iter().flatten() {
        match field {
            Value::Object(metadata) if name == "metadata" => {
                for (key, value) in metadata {
                    if !METADATA_FIELDS.contains(&key.as_str()) {
                        add_leaves(value, &mut values);
                    }
                }
            }
            _ if is_public(name, field) => {}
            _ => add_leaves(field, &mut values),
        }
    }
    if let Some(data) = object["data"].as_object() {
        values.extend(data.values().filter_map(decode_data_value));
    }
    values
}

/// Gives each value in the `data` of a live Secret: as text, or in base64 if it is not text. A boolean is left out.
pub fn stored_values(live: &Object) -> Vec<String> {
    let mut values = Vec::new();
    if !live.is_secret() {
        return values;
    }
    for encoded in
        live["data"].as_object().into_iter().flat_map(|data| data.values()).filter_map(Value::as_str)
    {
        let text = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        values.push(text.unwrap_or_else(|| encoded.into()));
    }
    values.retain(|value| value != "true" && value != "false");
    values
}

/// Decodes one value of a Secret's `data`. Its base64 may be folded over several lines.
fn decode_data_value(encoded: &Value) -> Option<String> {
    let unfolded = encoded.as_str()?.replace(['\r', '\n'], "");
    let bytes = BASE64_STANDARD.decode(unfolded).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Adds the text of every string and number within `value` to `leaves`.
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
