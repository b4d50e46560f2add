//! Takes secret values out of what servers and other programs say.

use std::collections::BTreeSet;
use std::ops::{Bound, Range};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{METADATA_FIELDS, finder, is_public, parts};
use crate::object::Object;

/// Shorter values would match ordinary words, and so be given away.
const SHORTEST: usize = 4;

/// Secret values, their lines and their parts, in each spelling that they may be quoted in.
pub struct Values(BTreeSet<String>);

/// The values of `object` if it is a Secret, with those in `data` decoded too.
pub(super) fn of_secret(object: &Object) -> Vec<String> {
    let mut values = Vec::new();
    if !object.is_secret() {
        return values;
    }
    for (name, field) in object.as_object().into_iter().flatten() {
        match field {
            Value::Object(metadata) if name == "metadata" => {
                for (_, stray) in metadata.iter().filter(|(key, _)| !METADATA_FIELDS.contains(&key.as_str()))
                {
                    add_leaves(stray, &mut values);
                }
            }
            _ if is_public(name, field) => {}
            _ => add_leaves(field, &mut values),
        }
    }
    let decoded = |encoded: &Value| BASE64_STANDARD.decode(encoded.as_str()?.replace(['\r', '\n'], "")).ok();
    let plain = object["data"].as_object().into_iter().flat_map(|data| data.values()).filter_map(decoded);
    values.extend(plain.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
    values
}

impl Values {
    /// Those of the Secrets among `objects`.
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        Self::spelt(Vec::from_iter(objects.into_iter().flat_map(of_secret)).iter())
    }

    /// Every string and number in `data`, any of which may end up in a Secret.
    pub fn within(data: &Value) -> Self {
        let mut values = Vec::new();
        add_leaves(data, &mut values);
        Self::spelt(values.iter())
    }

    pub(super) fn spelt<'a>(values: impl Iterator<Item = &'a String>) -> Self {
        let mut spellings = BTreeSet::new();
        for value in values {
            spellings.insert(BASE64_STANDARD.encode(value));
            spellings.extend(finder::spellings(value));
            spellings.extend(parts::of(value).into_iter().flat_map(finder::spellings));
        }
        spellings.retain(|spelling| spelling.trim().len() >= SHORTEST);
        Self(spellings)
    }

    /// The ranges of `text` that show a value, or the start of one where the text was clipped.
    pub(super) fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        for spelling in self.0.iter().filter(|spelling| text.contains(spelling.as_str())) {
            found.extend(text.match_indices(spelling).map(|(start, _)| start..start + spelling.len()));
        }
        for (end, _) in text.match_indices('…') {
            let mut starts = text[..end].char_indices().map(|(start, _)| start);
            let start =
                starts.find(|start| end - start >= SHORTEST && self.any_starts_with(&text[*start..end]));
            found.extend(start.map(|start| start..end));
        }
        found
    }

    fn any_starts_with(&self, head: &str) -> bool {
        let mut from_there = self.0.range::<str, _>((Bound::Included(head), Bound::Unbounded));
        from_there.next().is_some_and(|spelling| spelling.starts_with(head))
    }

    pub fn scrub(&self, text: &str) -> String {
        finder::hide(text, self.find(text))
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
