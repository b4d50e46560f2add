//! Finds the fields of an object that differ from one rendering to the next.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::list_entries::ListEntry;
use super::pattern::{LiveValues, Pattern};
use super::tokens::Token;
use crate::format::field_path::{FieldPath, Segment};
use crate::format::json::{entries, scalar_text};
use crate::object::Object;

/// A shorter text is not taken for base64, since it may be valid base64 of another text by chance.
const SHORTEST_ENCODED: usize = 8;

/// Gives the paths of the strings and numbers at which another rendering differs from `object`.
/// The order of a list is no difference.
pub fn differing_paths(object: &Value, others: &[&Value]) -> Vec<FieldPath> {
    let mut paths = Vec::new();
    add_differing_paths(object, others, &FieldPath::default(), &mut paths);
    paths
}

fn add_differing_paths(value: &Value, others: &[&Value], path: &FieldPath, paths: &mut Vec<FieldPath>) {
    if others.iter().all(|other| *other == value) {
        return;
    }
    let mut segments: Vec<Segment> = Vec::new();
    match value {
        Value::Object(fields) => segments.extend(fields.keys().map(|name| name.as_str().into())),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                if others.iter().any(|other| !entries(other).contains(item)) {
                    segments.push(index.into());
                }
            }
        }
        Value::String(_) | Value::Number(_) => paths.push(path.clone()),
        Value::Null | Value::Bool(_) => {}
    }
    for segment in segments {
        let Some(child) = segment.counterpart(value, value) else { continue };
        let other_children =
            Vec::from_iter(others.iter().filter_map(|other| segment.counterpart(value, other)));
        add_differing_paths(child, &other_children, &path.child(segment), paths);
    }
}

/// A string or number that differs between renderings, with what the live object has in its place.
pub struct GeneratedField {
    pub path: FieldPath,
    texts: FieldTexts,
    is_number: bool,
    pub pattern: Pattern,
    pub live_values: LiveValues,
}

impl GeneratedField {
    /// Reads the field at `path` in `object`, in its `others` renderings and in its `live` version.
    pub fn new(path: FieldPath, object: &Object, others: &[&Value], live: Option<&Object>) -> Self {
        let list_entry = live.and_then(|live| ListEntry::at(&path, object, others, live));
        let live_value = match &list_entry {
            Some(entry) => entry.live_entry_in_place(),
            None => live.and_then(|live| path.counterpart(object, live)),
        };
        let texts = FieldTexts::read(&path, object, others, live_value);

        let pattern = Pattern::of(&texts.renderings);
        let mut live_values = match &texts.live {
            Some(live_text) => pattern.find_in(live_text),
            None => LiveValues::default(),
        };
        if live_values.by_token.is_empty()
            && let Some(entry) = list_entry
        {
            live_values = entry.find_in_other_live_entries(&pattern);
        }

        let is_number = path.lookup(object).is_some_and(Value::is_number);
        Self { path, texts, is_number, pattern, live_values }
    }

    /// Gives the field's decoded text in the rendering that is deployed.
    pub fn text(&self) -> &str {
        &self.texts.renderings[0]
    }

    pub fn has_live_value_for(&self, token: &Token) -> bool {
        self.live_values.by_token.contains_key(&token.text)
    }

    /// Whether the live text may hold a value of a token that the pattern does not find.
    pub fn is_unmatched(&self) -> bool {
        self.live_values.has_unmatched_lines
            && self.pattern.tokens().any(|token| !self.has_live_value_for(token))
    }

    /// Whether the field is one token, while its live text is a list of such values.
    /// Nothing says which of them should stay.
    pub fn replaces_a_list(&self) -> bool {
        let Some(token) = self.pattern.only_token() else { return false };
        let Some(live) = &self.texts.live else { return false };
        token.count_possible_values_in(live) > 1
    }

    /// Gives the text to deploy, if the renderings differ only in their order, as texts made with Helm's `keys` do.
    /// That is the live text if it is one more such order, and otherwise the rendered text.
    pub fn reordered_text(&self) -> Option<&str> {
        let content = sorted_bytes(self.text());
        if self.is_number || self.texts.renderings.iter().any(|other| sorted_bytes(other) != content) {
            return None;
        }
        match &self.texts.live {
            Some(live) if sorted_bytes(live) == content => Some(live),
            _ => Some(self.text()),
        }
    }

    /// Writes `text` to this field of `object`, in the field's own encoding.
    pub fn store(&self, mut text: String, object: &mut Object) {
        let Some(slot) = self.path.lookup_mut(object) else { return };
        for _ in 0..self.texts.base64_layers {
            text = BASE64_STANDARD.encode(text);
        }
        if self.is_number
            && let Ok(number) = text.parse()
        {
            *slot = Value::Number(number);
        } else {
            *slot = Value::String(text);
        }
    }
}

fn sorted_bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::from(text);
    bytes.sort_unstable();
    bytes
}

/// The decoded text of one field in each version of its object. A number counts as text.
struct FieldTexts {
    /// The text in each rendering, starting with the rendering that is deployed.
    renderings: Vec<String>,
    /// The live text, unless it is absent or empty.
    live: Option<String>,
    /// How many times the objects have these texts encoded in base64.
    base64_layers: usize,
}

impl FieldTexts {
    /// Reads the texts at `path`, and decodes them for as long as all of them are base64.
    fn read(path: &FieldPath, object: &Object, others: &[&Value], live_value: Option<&Value>) -> Self {
        let text_in = |rendering: &Value| scalar_text(path.counterpart(object, rendering)?);
        let mut renderings = Vec::from_iter(text_in(object));
        renderings.extend(others.iter().filter_map(|other| text_in(other)));
        let live = live_value.and_then(scalar_text).filter(|text| !text.is_empty());
        let mut texts = Self { renderings, live, base64_layers: 0 };

        let is_secret_data = object.is_secret() && path.names().next() == Some("data");
        while let Some(decoded) = texts.decoded(is_secret_data) {
            texts = decoded;
        }
        texts
    }

    /// Takes one layer of base64 off all the texts. Gives `None` unless each of them has such a layer.
    fn decoded(&self, is_secret_data: bool) -> Option<Self> {
        let is_known_to_be_base64 = is_secret_data && self.base64_layers == 0;
        let decode = |text: &String| decode_base64(text, is_known_to_be_base64);
        let renderings = self.renderings.iter().map(decode).collect::<Option<_>>()?;
        let live = match &self.live {
            Some(text) => Some(decode(text)?),
            None => None,
        };
        Some(Self { renderings, live, base64_layers: self.base64_layers + 1 })
    }
}

/// Decodes `text` to UTF-8. Unless it is known to be base64, it must also be long enough, and decode to
/// printable ASCII.
fn decode_base64(text: &str, is_known_to_be_base64: bool) -> Option<String> {
    let bytes = BASE64_STANDARD.decode(text).ok()?;
    let plain = String::from_utf8(bytes).ok()?;
    let is_printable = plain.bytes().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    let looks_encoded = is_printable && text.len() >= SHORTEST_ENCODED;
    if is_known_to_be_base64 || looks_encoded { Some(plain) } else { None }
}
