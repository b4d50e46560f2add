//! Finds known values in text, however they are quoted, folded, encoded or cut short.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

use super::parts::{self, Slices};
use super::{HIDDEN, names};

/// A value this long is found as a whole word, and a longer one anywhere. A shorter one must be a whole field.
const WORD: usize = 3;
/// With fewer letters and digits, those alone would be found by chance.
const SHORTEST_ALPHANUMERIC: usize = 6;
const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Finder {
    spellings: Option<AhoCorasick>,
    skeletons: Option<AhoCorasick>,
    /// The spellings, by their first bytes.
    by_start: HashMap<Vec<u8>, Vec<String>>,
    short: BTreeSet<String>,
    /// The spellings of the values' parts. Like a slice, a part is not found within the name of an object.
    parts: Option<AhoCorasick>,
    slices: Slices,
    /// Texts that hold a value at an unknown place, and are found only whole.
    fields: BTreeSet<String>,
}

pub(super) fn is_word(text: &str, range: &Range<usize>) -> bool {
    !text[..range.start].ends_with(char::is_alphanumeric)
        && !text[range.end..].starts_with(char::is_alphanumeric)
}

/// `text` with a mark in place of each of the ranges, which may overlap. It keeps every line break.
pub(super) fn hide(text: &str, mut found: Vec<Range<usize>>) -> String {
    found.sort_by_key(|range| range.start);
    let mut scrubbed = String::new();
    let mut done = 0;
    for range in found {
        if range.start > done || scrubbed.is_empty() {
            scrubbed.extend([&text[done..range.start], HIDDEN]);
        }
        let breaks = text.get(done.max(range.start)..range.end).unwrap_or_default().matches('\n');
        scrubbed.extend(breaks.flat_map(|_| ["\n", HIDDEN]));
        done = done.max(range.end);
    }
    scrubbed + &text[done..]
}

pub(super) fn spellings(value: &str) -> impl Iterator<Item = String> {
    let quoted = Value::from(value).to_string();
    let in_url = utf8_percent_encode(value, URL_ESCAPED).to_string();
    let written = [
        value.into(),
        quoted[1..quoted.len() - 1].into(),
        value.replace('\'', "''"),
        in_url.replace("%20", "+"),
        in_url,
    ];
    // Within longer text it may start at any of three offsets. The characters at its ends depend on its neighbours.
    let encoded = [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD].into_iter().flat_map(move |engine| {
        (0..3_usize).map(move |offset| {
            let text = engine.encode([&[0; 2][..offset], value.as_bytes()].concat());
            text.get((offset * 4).div_ceil(3)..(offset + value.len()) * 4 / 3).unwrap_or_default().to_owned()
        })
    });
    let parts =
        value.lines().map(|line| line.trim().to_owned()).chain(encoded).filter(|part| part.len() > WORD);
    written.into_iter().chain(parts)
}

/// How many bytes at the start of `rest` are one escape of JSON, Go, XML or a URL.
fn escape_length(rest: &[u8]) -> usize {
    let has_hex = |from: usize, count: usize| {
        rest.get(from..from + count).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit))
    };
    match rest {
        [b'\\', b'u', ..] if has_hex(2, 4) => 6,
        [b'\\', b'x', ..] if has_hex(2, 2) => 4,
        [b'\\', b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
        [b'%', ..] if has_hex(1, 2) => 3,
        [b'&', tail @ ..] => {
            let length =
                tail.iter().take(6).take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'#').count();
            if tail.get(length) == Some(&b';') { length + 2 } else { 0 }
        }
        _ => 0,
    }
}

/// The positions of the letters and digits that are no part of an escape. No quoting or folding changes those.
fn skeleton(text: &str) -> Vec<usize> {
    let (bytes, mut positions, mut at) = (text.as_bytes(), Vec::new(), 0);
    while at < bytes.len() {
        positions.extend(bytes[at].is_ascii_alphanumeric().then_some(at));
        at += escape_length(&bytes[at..]).max(1);
    }
    positions
}

fn bytes_at(text: &str, positions: &[usize]) -> Vec<u8> {
    positions.iter().map(|at| text.as_bytes()[*at]).collect()
}

/// The default kind takes a kilobyte for each byte of a pattern.
fn automaton(patterns: impl IntoIterator<Item: AsRef<[u8]>>) -> Option<AhoCorasick> {
    AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(patterns).ok()
}

impl Finder {
    pub fn of(values: &BTreeSet<String>, fields: BTreeSet<String>) -> Self {
        let (short, long): (BTreeSet<_>, BTreeSet<_>) =
            values.iter().cloned().partition(|value| value.len() < WORD);
        let (all, mut by_start) = (
            BTreeSet::from_iter(long.iter().flat_map(|value| spellings(value))),
            HashMap::<_, Vec<_>>::new(),
        );
        let skeletons = long
            .iter()
            .map(|value| bytes_at(value, &skeleton(value)))
            .filter(|bytes| bytes.len() >= SHORTEST_ALPHANUMERIC);
        let parts = automaton(long.iter().flat_map(|value| parts::of(value)).flat_map(spellings));
        let mut slices = Slices::default();
        for value in &long {
            slices.add(value);
        }
        let spellings = automaton(&all);
        let skeletons = automaton(skeletons);
        for spelling in all.into_iter().filter(|spelling| spelling.len() > WORD) {
            by_start.entry(spelling.as_bytes()[..=WORD].to_vec()).or_default().push(spelling);
        }
        Self { spellings, skeletons, by_start, short, parts, slices, fields }
    }

    /// The ranges of `text` that show a value, a part of one or a long slice. They may overlap.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let all_of_it = || Vec::from_iter(std::iter::once(0..text.len()));
        let (Some(spellings), Some(skeletons), Some(parts)) = (&self.spellings, &self.skeletons, &self.parts)
        else {
            return all_of_it();
        };
        if self.fields.contains(text) {
            return all_of_it();
        }
        let whole = spellings.find_overlapping_iter(text).map(|found| found.range());
        let mut found = Vec::from_iter(whole.filter(|found| found.len() > WORD || is_word(text, found)));
        let positions = skeleton(text);
        let bones = bytes_at(text, &positions);
        found.extend(
            skeletons
                .find_overlapping_iter(&bones)
                .map(|found| positions[found.start()]..positions[found.end() - 1] + 1),
        );
        found.extend(self.cut_short(text));
        let mut pieces = self.slices.find(text);
        pieces.extend(parts.find_overlapping_iter(text).map(|found| found.range()));
        found.extend(pieces.into_iter().filter(|piece| !names::cover(text, piece)));
        found
    }

    /// Text that was clipped may end in the start of one.
    fn cut_short(&self, text: &str) -> Vec<Range<usize>> {
        let (mut found, mut from) = (Vec::new(), 0);
        for (end, _) in text.match_indices('…') {
            let begins_one = |start: &usize| {
                let tail = &text.as_bytes()[*start..end];
                let candidates = tail.get(..=WORD).and_then(|head| self.by_start.get(head));
                candidates.is_some_and(|all| all.iter().any(|spelling| spelling.as_bytes().starts_with(tail)))
            };
            found.extend((from..end).find(begins_one).map(|start| start..end));
            from = end;
        }
        found
    }

    /// Also where all of `text` is in base64 or escaped for a URL.
    pub fn is_in(&self, text: &str) -> bool {
        let is_in_decoded = |bytes: &[u8]| !self.find(&String::from_utf8_lossy(bytes)).is_empty();
        self.short.contains(text)
            || !self.find(text).is_empty()
            || text.contains('%') && is_in_decoded(&Vec::from_iter(percent_decode_str(text)))
            || BASE64_STANDARD.decode(text).is_ok_and(|bytes| is_in_decoded(&bytes))
    }

    pub fn is_within(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => self.is_in(text),
            Value::Number(number) => self.is_in(&number.to_string()),
            Value::Array(items) => items.iter().any(|item| self.is_within(item)),
            Value::Object(fields) => fields.values().any(|field| self.is_within(field)),
            Value::Null | Value::Bool(_) => false,
        }
    }
}
