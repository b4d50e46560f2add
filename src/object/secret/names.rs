//! The names of objects. A secret URL often holds the name of a Service, and a report must still name that Service.

use std::collections::BTreeSet;
use std::ops::Range;

use parking_lot::Mutex;

use crate::object::Object;

static NAMES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Takes the name and namespace of `object`, and the keys of a Secret, for words that may be printed.
pub fn add(object: &Object) {
    let mut added = vec![object.name(), object.namespace()];
    if object.is_secret() {
        let maps = ["data", "stringData"].into_iter().filter_map(|field| object[field].as_object());
        added.extend(maps.flat_map(|map| map.keys()).map(String::as_str));
    }
    let mut names = NAMES.lock();
    for name in added {
        if !names.contains(name) {
            names.insert(name.into());
        }
    }
}

/// Whether `range`, less the punctuation at its ends, lies within a place where `text` names an object.
pub fn cover(text: &str, range: &Range<usize>) -> bool {
    let is_punctuation = |character: char| !character.is_alphanumeric();
    let from_first_letter = text[range.clone()].trim_start_matches(is_punctuation);
    let start = range.end - from_first_letter.len();
    let word = from_first_letter.trim_end_matches(is_punctuation);
    if word.is_empty() {
        return false;
    }
    let names = NAMES.lock();
    names.iter().any(|name| {
        name.match_indices(word).any(|(offset, _)| {
            text[..start].ends_with(&name[..offset]) && text[start..].starts_with(&name[offset..])
        })
    })
}
