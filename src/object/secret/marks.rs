//! Masks decrypted values in objects of any kind. A Secret's value that a chart has looked up is treated alike.
//!
//! A live object may hold a decrypted value that no file has any longer. So each write lists, in an annotation, the
//! fields that hold a decrypted value. In those fields a diff shows only the lines that the config has.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::{Map, Value, json};

use super::{DECRYPTED, HIDDEN, HIDDEN_AFTER, HIDDEN_BEFORE, Register, SENSITIVE};
use crate::format::json::scalar_text;
use crate::object::Object;

/// The annotation that lists the fields with a decrypted value. It is a JSON array of [`super::field_name`]s.
pub const ANNOTATION: &str = "kubemeld/decrypted-fields";
/// This entry of the annotation stands for every field. It is written if the fields' names would take too many bytes.
pub(super) const ALL_FIELDS: &str = "*";
const MAX_ANNOTATION_BYTES: usize = 4096;

/// The lines of all the strings and numbers in each field of an object, by the field's name.
type LinesByField = HashMap<String, HashSet<String>>;

/// Calls `visit` with the field name and the value of everything within `value` that is neither a map nor a list.
fn for_each_leaf(value: &Value, field: &str, visit: &mut impl FnMut(&str, &Value)) {
    match value {
        Value::Object(fields) => {
            for (key, child) in fields {
                for_each_leaf(child, &format!("{field}/{key}"), visit);
            }
        }
        Value::Array(items) => {
            for item in items {
                for_each_leaf(item, field, visit);
            }
        }
        leaf => visit(field, leaf),
    }
}

fn lines_by_field(object: &Value) -> LinesByField {
    let mut by_field = LinesByField::new();
    for_each_leaf(object, "", &mut |field, leaf| {
        let lines = by_field.entry(field.into()).or_default();
        if let Some(text) = scalar_text(leaf) {
            lines.extend(text.split('\n').map(String::from));
        }
    });
    by_field
}

/// Gives the fields that the annotation of `object` lists. A damaged annotation stands for all fields.
pub(super) fn annotated_fields(object: &Value) -> BTreeSet<String> {
    let Some(annotation) = object["metadata"]["annotations"][ANNOTATION].as_str() else {
        return BTreeSet::new();
    };
    serde_json::from_str(annotation).unwrap_or_else(|_| BTreeSet::from([ALL_FIELDS.into()]))
}

/// Gives the strings and numbers of a live object that may have been decrypted, going by its annotation.
pub(super) fn annotated_values(live: &Value) -> Vec<String> {
    let fields = annotated_fields(live);
    let mut values = Vec::new();
    if fields.is_empty() {
        return values;
    }
    for_each_leaf(live, "", &mut |field, leaf| {
        if fields.contains(field) || (fields.contains(ALL_FIELDS) && is_content(field)) {
            values.extend(scalar_text(leaf));
        }
    });
    values
}

/// Adds to `fields` each field in which `object` has a value of `register`.
fn add_fields_with(register: &Register, object: &Value, fields: &mut BTreeSet<String>) {
    for_each_leaf(object, "", &mut |field, leaf| {
        if register.are_in(leaf) {
            fields.insert(field.into());
        }
    });
}

/// Whether a field lies outside the object's type, metadata and status. [`ALL_FIELDS`] stands for values only
/// in such fields.
fn is_content(field: &str) -> bool {
    !["/apiVersion", "/kind"].contains(&field)
        && !field.starts_with("/metadata/")
        && !field.starts_with("/status/")
}

/// Whether `field` is in the `data` of a Secret, which is masked whether or not its value was decrypted.
fn is_masked_anyway(object: &Object, field: &str) -> bool {
    object.is_secret() && field.starts_with("/data/")
}

/// Brings the annotation up to date on an object that is about to be written for `config`.
/// A field that is listed already stays listed for as long as it has a line that `config` lacks.
pub fn annotate(object: &mut Object, config: &Value) {
    let mut fields = annotated_fields(object);
    if fields.is_empty() && SENSITIVE.is_empty() {
        return;
    }
    let written_lines = lines_by_field(object);
    let config_lines = lines_by_field(config);
    if fields.remove(ALL_FIELDS) {
        fields.extend(written_lines.keys().filter(|field| is_content(field)).cloned());
    }
    fields.retain(|field| {
        let Some(written) = written_lines.get(field) else { return false };
        config_lines.get(field).is_none_or(|configured| !written.is_subset(configured))
    });
    write_annotation(object, config, fields);
}

/// Brings the annotation up to date on an object that is about to be patched with `fragment`.
/// A patch takes no field off the list, since the last-applied annotation keeps its old values.
pub fn annotate_patch(object: &mut Object, fragment: &Value) {
    write_annotation(object, fragment, annotated_fields(object));
}

/// Whether the annotation on `live` lists every field in which `config` has a decrypted value.
///
/// A looked-up value calls for no write. A chart's second run looks up what its first has generated, and must be silent.
pub fn are_annotated(live: &Object, config: &Value) -> bool {
    if DECRYPTED.is_empty() {
        return true;
    }
    let annotated = annotated_fields(live);
    let mut decrypted = BTreeSet::new();
    add_fields_with(&DECRYPTED, config, &mut decrypted);
    annotated.contains(ALL_FIELDS)
        || decrypted.iter().all(|field| annotated.contains(field) || is_masked_anyway(live, field))
}

/// Lists in the annotation of `object` these `fields`, and the fields in which `config` has a decrypted value.
fn write_annotation(object: &mut Object, config: &Value, mut fields: BTreeSet<String>) {
    add_fields_with(&SENSITIVE, config, &mut fields);
    fields.retain(|field| !is_masked_anyway(object, field));
    if fields.is_empty() {
        object.remove_annotation(ANNOTATION);
        return;
    }
    let mut annotation = json!(fields).to_string();
    if annotation.len() > MAX_ANNOTATION_BYTES {
        annotation = json!([ALL_FIELDS]).to_string();
    }
    object.set_annotation(ANNOTATION, annotation);
}

/// Masks the decrypted values on both `sides` of a diff, which are the object before and after the change.
///
/// `live` is the stored object with its annotations, or null if there is none.
pub fn mask(sides: [&mut Object; 2], config: &Value, live: &Value) {
    let mut fields = annotated_fields(live);
    if fields.is_empty() && SENSITIVE.is_empty() {
        return;
    }
    let [before, after] = sides;
    add_fields_with(&SENSITIVE, before, &mut fields);
    add_fields_with(&SENSITIVE, after, &mut fields);
    add_fields_with(&SENSITIVE, config, &mut fields);
    fields.retain(|field| !is_masked_anyway(before, field) && !is_masked_anyway(after, field));

    let fields = &fields;
    let config_lines = &lines_by_field(config);
    let before_lines = &lines_by_field(before);
    let after_lines = &lines_by_field(after);
    SideMasker { fields, config_lines, other_side_lines: after_lines, if_changed: HIDDEN_BEFORE }
        .mask(before, "");
    SideMasker { fields, config_lines, other_side_lines: before_lines, if_changed: HIDDEN_AFTER }
        .mask(after, "");
}

/// Masks the decrypted values on one side of a diff.
struct SideMasker<'a> {
    /// The fields that may hold a decrypted value.
    fields: &'a BTreeSet<String>,
    config_lines: &'a LinesByField,
    /// The lines of the diff's other side, before that was masked.
    other_side_lines: &'a LinesByField,
    /// The mask for a line that the other side lacks, in a field that it has.
    if_changed: &'a str,
}

impl SideMasker<'_> {
    /// Masks all within `value`, which lies at the field of this name.
    fn mask(&self, value: &mut Value, field: &str) {
        match value {
            Value::Object(map) => self.mask_map(map, field),
            Value::Array(items) => {
                for item in items {
                    self.mask(item, field);
                }
            }
            leaf if self.fields.contains(field) || self.fields.contains(ALL_FIELDS) => {
                self.mask_leaf(leaf, field)
            }
            _ => {}
        }
    }

    /// Masks the keys and the values of a map. Keys that are masked alike get a number, so that they stay distinct.
    fn mask_map(&self, map: &mut Map<String, Value>, field: &str) {
        for (key, mut child) in std::mem::take(map) {
            self.mask(&mut child, &format!("{field}/{key}"));
            let mut masked_key = SENSITIVE.scrub(&key).into_owned();
            if map.contains_key(&masked_key) {
                masked_key += &format!(" ({})", map.len());
            }
            map.insert(masked_key, child);
        }
    }

    fn mask_leaf(&self, leaf: &mut Value, field: &str) {
        let Some(text) = scalar_text(leaf) else { return };
        // The text is scrubbed as a whole, since a value may be folded over several lines.
        let scrubbed = SENSITIVE.scrub(&text);
        let mut masked_lines = Vec::new();
        for (line, scrubbed_line) in text.split('\n').zip(scrubbed.split('\n')) {
            masked_lines.push(self.mask_line(line, scrubbed_line, field));
        }
        let masked = masked_lines.join("\n");
        if masked != text {
            *leaf = masked.into();
        }
    }

    /// Gives what the diff shows of one line.
    /// A line that the config lacks may hold an unknown value, and is masked whole.
    fn mask_line(&self, line: &str, scrubbed_line: &str, field: &str) -> String {
        let is_among =
            |by_field: &LinesByField| by_field.get(field).is_some_and(|lines| lines.contains(line));
        if line.is_empty() || is_among(self.config_lines) {
            SENSITIVE.scrub_field(scrubbed_line).into_owned()
        } else if is_among(self.other_side_lines) || !self.other_side_lines.contains_key(field) {
            HIDDEN.into()
        } else {
            self.if_changed.into()
        }
    }
}
