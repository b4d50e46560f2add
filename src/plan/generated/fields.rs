//! Finds the fields of an object that differ from one rendering to the next.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::list_entries::ListVersions;
use super::pattern::{LiveValues, Pattern};
use crate::format::field_path::{FieldPath, Segment};
use crate::format::json::{entries, scalar_text};
use crate::object::Object;

/// Shorter text may be valid base64 of other text by chance.
const SHORTEST_ENCODED: usize = 8;

pub struct GeneratedField {
    pub path: FieldPath,
    /// The text of each rendering, decoded. A number is text here too.
    renderings: Vec<String>,
    pub live: Option<String>,
    /// How many times that text is encoded in base64.
    encodings: usize,
    is_number: bool,
    pub pattern: Pattern,
    pub found: LiveValues,
}

/// The paths at which another rendering differs from `object`, other than in the order of a list.
pub fn differing_paths(object: &Value, others: &[&Value]) -> Vec<FieldPath> {
    let mut paths = Vec::new();
    collect_differences(object, others, &FieldPath::default(), &mut paths);
    paths
}

fn collect_differences(value: &Value, others: &[&Value], path: &FieldPath, paths: &mut Vec<FieldPath>) {
    if others.iter().all(|other| *other == value) {
        return;
    }
    let steps: Vec<Segment> = match value {
        Value::Object(fields) => fields.keys().map(|name| name.as_str().into()).collect(),
        Value::Array(items) => {
            let is_generated = |item: &Value| others.iter().any(|other| !entries(other).contains(item));
            (0..items.len()).filter(|at| is_generated(&items[*at])).map(Segment::from).collect()
        }
        Value::String(_) | Value::Number(_) => return paths.push(path.clone()),
        Value::Null | Value::Bool(_) => return,
    };
    for step in steps {
        let Some(inner) = step.counterpart(value, value) else { continue };
        let others = Vec::from_iter(others.iter().filter_map(|other| step.counterpart(value, other)));
        collect_differences(inner, &others, &path.child(step), paths);
    }
}

/// The versions of the list that the field at `path` is an entry of, and its index there.
fn list_around<'a>(
    path: &FieldPath,
    object: &'a Value,
    others: &[&'a Value],
    live: &'a Value,
) -> Option<(ListVersions<'a>, usize)> {
    let (Segment::Index(index), steps) = path.0.split_last()? else { return None };
    let list = FieldPath(steps.into());
    let versions = ListVersions {
        rendered: entries(list.lookup(object)?),
        other_renderings: others.iter().filter_map(|other| list.counterpart(object, other)).collect(),
        live: entries(list.counterpart(object, live)?),
    };
    Some((versions, *index))
}

fn decoded(text: &str, is_secret_data: bool) -> Option<String> {
    let plain = String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()?;
    let is_printable = plain.bytes().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    (is_secret_data || is_printable && text.len() >= SHORTEST_ENCODED).then_some(plain)
}

impl GeneratedField {
    pub fn new(path: FieldPath, object: &Object, others: &[&Value], live: Option<&Object>) -> Self {
        let all = [&object.0].into_iter().chain(others.iter().copied());
        let mut renderings =
            Vec::from_iter(all.filter_map(|other| scalar_text(path.counterpart(object, other)?)));
        let list = live.and_then(|live| list_around(&path, object, others, live));
        let live = match &list {
            Some((list, index)) => list.live_entry_in_place(*index),
            None => live.and_then(|live| path.counterpart(object, live)),
        };
        let mut live = live.and_then(scalar_text).filter(|text| !text.is_empty());
        let mut encodings = 0;
        loop {
            let is_secret_data = encodings == 0 && object.is_secret() && path.names().next() == Some("data");
            let all = renderings.iter().chain(&live).map(|text| decoded(text, is_secret_data));
            let Some(mut plain) = all.collect::<Option<Vec<_>>>() else { break };
            live = live.and_then(|_| plain.pop());
            renderings = plain;
            encodings += 1;
        }
        let pattern = Pattern::of(&renderings);
        let mut found = live.as_deref().map(|live| pattern.find_in(live)).unwrap_or_default();
        if let Some((list, _)) = list.filter(|_| found.values.is_empty()) {
            found = list.find_elsewhere(&pattern);
        }
        let is_number = path.lookup(object).is_some_and(Value::is_number);
        Self { path, renderings, live, encodings, is_number, pattern, found }
    }

    /// Whether the live text may hold a token's value that the pattern does not find.
    pub fn is_unmatched(&self) -> bool {
        self.found.has_unmatched_lines
            && self.pattern.tokens().any(|token| !self.found.values.contains_key(&token.text))
    }

    /// Whether one value is to take the place of a list of them, so that nothing tells which should stay.
    pub fn replaces_a_list(&self) -> bool {
        let token = self.pattern.only_token();
        token.zip(self.live.as_deref()).is_some_and(|(token, live)| token.count_possible_values_in(live) > 1)
    }

    /// The text of the rendering that is to be deployed.
    pub fn text(&self) -> &str {
        &self.renderings[0]
    }

    /// For a text that differs only in its order, as one made with Helm's `keys` does: the live text if it is one more
    /// such order, and else the rendered one.
    pub fn reordered(&self) -> Option<&str> {
        let sorted = |text: &str| {
            let mut bytes = Vec::from(text);
            bytes.sort_unstable();
            bytes
        };
        let content = sorted(self.text());
        if self.is_number || self.renderings.iter().any(|other| sorted(other) != content) {
            return None;
        }
        Some(self.live.as_deref().filter(|live| sorted(live) == content).unwrap_or(self.text()))
    }

    /// Puts `text` into the object, in the field's own encoding.
    pub fn store(&self, mut text: String, object: &mut Object) {
        for _ in 0..self.encodings {
            text = BASE64_STANDARD.encode(text);
        }
        let number = text.parse().ok().filter(|_| self.is_number);
        if let Some(slot) = self.path.lookup_mut(object) {
            *slot = number.map_or(Value::String(text), Value::Number);
        }
    }
}
