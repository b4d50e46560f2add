//! The names of objects, which are not masked.
//! A secret URL often holds the name of a Service, and a report must still name that Service.

use std::collections::BTreeSet;
use std::ops::Range;

use parking_lot::Mutex;

use crate::object::Object;

/// The names, namespaces and Secret keys of every object that this process has rendered or read.
static NAMES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Remembers the name and namespace of `object`, and the keys of a Secret, as words that may be printed.
pub fn add(object: &Object) {
    let mut added = vec![object.name(), object.namespace()];
    if object.is_secret() {
        for field in ["data", "stringData"] {
            if let Some(map) = object[field].as_object() {
                added.extend(map.keys().map(String::as_str));
            }
        }
    }
    let mut names = NAMES.lock();
    for name in added {
        if !names.contains(name) {
            names.insert(name.into());
        }
    }
}

/// Whether this `range` of `text`, without the punctuation at its ends, lies within an occurrence of a remembered name.
pub fn is_within_a_name(text: &str, range: &Range<usize>) -> bool {
    let is_punctuation = |character: char| !character.is_alphanumeric();
    let from_first_letter = text[range.clone()].trim_start_matches(is_punctuation);
    let start = range.end - from_first_letter.len();
    let word = from_first_letter.trim_end_matches(is_punctuation);
    if word.is_empty() {
        return false;
    }
    let (text_before, text_from_word) = text.split_at(start);
    for name in NAMES.lock().iter() {
        for (offset, _) in name.match_indices(word) {
            let (name_before, name_from_word) = name.split_at(offset);
            if text_before.ends_with(name_before) && text_from_word.starts_with(name_from_word) {
                return true;
            }
        }
    }
    false
}
