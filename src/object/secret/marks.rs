//! Masks decrypted values in objects of any kind.
//!
//! A live object may hold a value that no file has any longer. So each write notes the fields that hold one, and in
//! those a diff shows only the lines that the config has.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::{Map, Value, json};

use super::{DECRYPTED, HIDDEN};
use crate::format::json::scalar_text;
use crate::object::Object;

/// A JSON array of fields, each as its keys joined by `/`, without list indexes.
pub const ANNOTATION: &str = "kubemeld/decrypted-fields";
/// Stands for every field, where their names would take more than `MAX_BYTES`.
pub(super) const ALL: &str = "*";
const MAX_BYTES: usize = 4096;

/// By field, the lines of all its strings and numbers.
type Lines = HashMap<String, HashSet<String>>;

fn for_each_leaf(value: &Value, field: &str, visit: &mut impl FnMut(&str, &Value)) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, child)| for_each_leaf(child, &format!("{field}/{key}"), visit))
        }
        Value::Array(items) => items.iter().for_each(|item| for_each_leaf(item, field, visit)),
        leaf => visit(field, leaf),
    }
}

fn lines_of(object: &Value) -> Lines {
    let mut lines = Lines::new();
    for_each_leaf(object, "", &mut |field, leaf| {
        lines
            .entry(field.into())
            .or_default()
            .extend(scalar_text(leaf).iter().flat_map(|text| text.split('\n')).map(String::from));
    });
    lines
}

pub(super) fn annotated_fields(object: &Value) -> BTreeSet<String> {
    let noted = object["metadata"]["annotations"][ANNOTATION].as_str();
    noted.map(|text| serde_json::from_str(text).unwrap_or_else(|_| [ALL.into()].into())).unwrap_or_default()
}

/// The strings and numbers of a live object that may have been decrypted, going by its note.
pub(super) fn annotated_values(live: &Value) -> Vec<String> {
    let fields = annotated_fields(live);
    let mut values = Vec::new();
    if fields.is_empty() {
        return values;
    }
    for_each_leaf(live, "", &mut |field, leaf| {
        if fields.contains(field) || fields.contains(ALL) && !is_bookkeeping(field) {
            values.extend(scalar_text(leaf));
        }
    });
    values
}

fn add_decrypted_fields(object: &Value, fields: &mut BTreeSet<String>) {
    for_each_leaf(object, "", &mut |field, leaf| {
        if DECRYPTED.are_in(leaf) {
            fields.insert(field.into());
        }
    });
}

/// Whether a field says which object this is or how it stands, so that [`ALL`] does not stand for a value in it.
fn is_bookkeeping(field: &str) -> bool {
    ["/apiVersion", "/kind"].contains(&field)
        || field.starts_with("/metadata/")
        || field.starts_with("/status/")
}

fn is_masked_anyway(object: &Object, field: &str) -> bool {
    object.is_secret() && field.starts_with("/data/")
}

/// Brings the note up to date on an object that is about to be written for `config`.
pub fn note(object: &mut Object, config: &Value) {
    let mut fields = annotated_fields(object);
    if fields.is_empty() && DECRYPTED.is_empty() {
        return;
    }
    let (stored, configured) = (lines_of(object), lines_of(config));
    if fields.remove(ALL) {
        let content = stored.keys().filter(|field| !is_bookkeeping(field));
        fields.extend(content.cloned());
    }
    let keeps_an_old_value = |field: &String| {
        stored
            .get(field)
            .is_some_and(|lines| configured.get(field).is_none_or(|known| !lines.is_subset(known)))
    };
    fields.retain(keeps_an_old_value);
    write_annotation(object, config, fields);
}

/// The same for a patch, which drops no field from the note: the last-applied record keeps its old values.
pub fn note_patch(object: &mut Object, fragment: &Value) {
    write_annotation(object, fragment, annotated_fields(object));
}

/// Whether the note on `live` has every field in which `config` has a decrypted value.
pub fn are_noted(live: &Object, config: &Value) -> bool {
    if DECRYPTED.is_empty() {
        return true;
    }
    let noted = annotated_fields(live);
    let mut holders = BTreeSet::new();
    add_decrypted_fields(config, &mut holders);
    noted.contains(ALL) || holders.iter().all(|field| noted.contains(field) || is_masked_anyway(live, field))
}

/// Notes `fields`, and those in which `config` has a decrypted value.
fn write_annotation(object: &mut Object, config: &Value, mut fields: BTreeSet<String>) {
    add_decrypted_fields(config, &mut fields);
    fields.retain(|field| !is_masked_anyway(object, field));
    match json!(fields).to_string() {
        _ if fields.is_empty() => object.remove_annotation(ANNOTATION),
        text if text.len() > MAX_BYTES => object.set_annotation(ANNOTATION, json!([ALL]).to_string()),
        text => object.set_annotation(ANNOTATION, text),
    }
}

/// `live` is the stored object with its annotations, or null.
pub fn mask(sides: [&mut Object; 2], config: &Value, live: &Value) {
    let mut fields = annotated_fields(live);
    if fields.is_empty() && DECRYPTED.is_empty() {
        return;
    }
    let [before, after] = sides;
    [&before.0, &after.0, config].into_iter().for_each(|object| add_decrypted_fields(object, &mut fields));
    fields.retain(|field| !is_masked_anyway(before, field) && !is_masked_anyway(after, field));
    let (configured, old, new) = (lines_of(config), lines_of(before), lines_of(after));
    for (side, other, changed) in [(before, new, "*** (before)"), (after, old, "*** (after)")] {
        Masking { fields: &fields, configured: &configured, other: &other, changed }.hide(side, "");
    }
}

struct Masking<'a> {
    fields: &'a BTreeSet<String>,
    configured: &'a Lines,
    /// Those of the diff's other side.
    other: &'a Lines,
    changed: &'a str,
}

impl Masking<'_> {
    fn hide(&self, value: &mut Value, field: &str) {
        match value {
            Value::Object(fields) => {
                let mut masked = Map::new();
                for (key, mut child) in std::mem::take(fields) {
                    self.hide(&mut child, &format!("{field}/{key}"));
                    let mut key = DECRYPTED.scrub(&key).into_owned();
                    if masked.contains_key(&key) {
                        key += &format!(" ({})", masked.len());
                    }
                    masked.insert(key, child);
                }
                *fields = masked;
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide(item, field)),
            leaf if self.fields.contains(field) || self.fields.contains(ALL) => {
                let Some(text) = scalar_text(leaf) else { return };
                // A value may be folded over several lines.
                let scrubbed = DECRYPTED.scrub(&text);
                let lines = text
                    .split('\n')
                    .zip(scrubbed.split('\n'))
                    .map(|(line, scrubbed)| self.line(line, scrubbed, field));
                let masked = Vec::from_iter(lines).join("\n");
                if masked != text {
                    *leaf = masked.into();
                }
            }
            _ => {}
        }
    }

    fn line(&self, line: &str, scrubbed: &str, field: &str) -> String {
        let is_among = |lines: &Lines| lines.get(field).is_some_and(|lines| lines.contains(line));
        match () {
            () if line.is_empty() || is_among(self.configured) => {
                DECRYPTED.scrub_field(scrubbed).into_owned()
            }
            () if is_among(self.other) || !self.other.contains_key(field) => HIDDEN.into(),
            () => self.changed.into(),
        }
    }
}
