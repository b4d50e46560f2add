//! Finds known values in text, however they are quoted, folded, encoded or clipped.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

use super::parts::{self, Slices};
use super::{HIDDEN, names};

/// A value of this length is found as a whole word, and a longer value anywhere. A shorter value must be a whole field.
const WORD_LENGTH: usize = 3;
/// A value is also looked for by its letters and digits alone, if it has this many. Fewer would be found by chance.
const SHORTEST_ALPHANUMERIC: usize = 6;
/// The bytes that are escaped in a URL.
const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The search structures for one set of values. An automaton is `None` if it was too large to build.
pub struct Finder {
    /// Finds each of the [`spellings`] of each value.
    spellings: Option<AhoCorasick>,
    /// Finds the letters and digits of each value, among the letters and digits of a text.
    alphanumerics: Option<AhoCorasick>,
    /// The spellings by their first bytes, for finding a value that is clipped.
    spellings_by_prefix: HashMap<Vec<u8>, Vec<String>>,
    /// The values that are shorter than [`WORD_LENGTH`].
    short_values: BTreeSet<String>,
    /// Finds the spellings of the values' parts. Like a slice, a part does not count within the name of an object.
    parts: Option<AhoCorasick>,
    slices: Slices,
    /// The texts that hold a value at an unknown position, and so are found only whole.
    whole_fields: BTreeSet<String>,
}

impl Finder {
    /// Makes a finder for `values`, which are found anywhere, and for `whole_fields`, which are found only as
    /// a whole text.
    pub fn of(values: &BTreeSet<String>, whole_fields: BTreeSet<String>) -> Self {
        let mut short_values = BTreeSet::new();
        let mut all_spellings = BTreeSet::new();
        let mut alphanumerics = Vec::new();
        let mut part_spellings = Vec::new();
        let mut slices = Slices::default();
        for value in values {
            if value.len() < WORD_LENGTH {
                short_values.insert(value.clone());
                continue;
            }
            all_spellings.extend(spellings(value));
            let letters_and_digits = Alphanumerics::of(value).bytes;
            if letters_and_digits.len() >= SHORTEST_ALPHANUMERIC {
                alphanumerics.push(letters_and_digits);
            }
            part_spellings.extend(parts::of(value).into_iter().flat_map(spellings));
            slices.add(value);
        }
        Self {
            spellings: automaton(&all_spellings),
            alphanumerics: automaton(alphanumerics),
            spellings_by_prefix: group_by_prefix(all_spellings),
            short_values,
            parts: automaton(part_spellings),
            slices,
            whole_fields,
        }
    }

    /// Gives the ranges of `text` that show a value, a part of one or a long slice of one. The ranges may overlap.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let whole_text = 0..text.len();
        // Without one of the automata, any text may hold a value.
        let (Some(spellings), Some(alphanumerics), Some(parts)) =
            (&self.spellings, &self.alphanumerics, &self.parts)
        else {
            return vec![whole_text];
        };
        if self.whole_fields.contains(text) {
            return vec![whole_text];
        }

        let mut found = Vec::new();
        for spelling in spellings.find_overlapping_iter(text) {
            if spelling.len() > WORD_LENGTH || is_word(text, &spelling.range()) {
                found.push(spelling.range());
            }
        }
        let in_text = Alphanumerics::of(text);
        for value in alphanumerics.find_overlapping_iter(&in_text.bytes) {
            found.push(in_text.range_in_text(value.range()));
        }
        found.extend(self.find_clipped(text));

        let mut pieces = self.slices.find(text);
        pieces.extend(parts.find_overlapping_iter(text).map(|part| part.range()));
        found.extend(pieces.into_iter().filter(|piece| !names::is_within_a_name(text, piece)));
        found
    }

    /// Gives the ranges of `text` that show the start of a value, and end where the text was clipped with an ellipsis.
    fn find_clipped(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        let mut previous_ellipsis = 0;
        for (ellipsis, _) in text.match_indices('…') {
            let mut starts = previous_ellipsis..ellipsis;
            if let Some(start) = starts.find(|start| self.any_starts_with(&text.as_bytes()[*start..ellipsis]))
            {
                found.push(start..ellipsis);
            }
            previous_ellipsis = ellipsis;
        }
        found
    }

    /// Whether `bytes` are more than [`WORD_LENGTH`], and a spelling starts with them.
    fn any_starts_with(&self, bytes: &[u8]) -> bool {
        let Some(prefix) = bytes.get(..=WORD_LENGTH) else { return false };
        let Some(candidates) = self.spellings_by_prefix.get(prefix) else { return false };
        candidates.iter().any(|spelling| spelling.as_bytes().starts_with(bytes))
    }

    /// Whether the text of a field shows a value, even if the whole text is in base64 or is escaped for a URL.
    pub fn is_in_field(&self, text: &str) -> bool {
        let is_in_decoded = |bytes: &[u8]| !self.find(&String::from_utf8_lossy(bytes)).is_empty();
        self.short_values.contains(text)
            || !self.find(text).is_empty()
            || (text.contains('%') && is_in_decoded(&Vec::from_iter(percent_decode_str(text))))
            || BASE64_STANDARD.decode(text).is_ok_and(|bytes| is_in_decoded(&bytes))
    }

    /// Whether any string or number within `json` shows a value.
    pub fn is_in_json(&self, json: &Value) -> bool {
        match json {
            Value::String(text) => self.is_in_field(text),
            Value::Number(number) => self.is_in_field(&number.to_string()),
            Value::Array(items) => items.iter().any(|item| self.is_in_json(item)),
            Value::Object(fields) => fields.values().any(|field| self.is_in_json(field)),
            Value::Null | Value::Bool(_) => false,
        }
    }
}

/// Builds an automaton of the smallest kind. The default kind takes a kilobyte for each byte of a pattern.
fn automaton(patterns: impl IntoIterator<Item: AsRef<[u8]>>) -> Option<AhoCorasick> {
    AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(patterns).ok()
}

/// Groups the spellings that are longer than [`WORD_LENGTH`] by their first bytes.
fn group_by_prefix(spellings: BTreeSet<String>) -> HashMap<Vec<u8>, Vec<String>> {
    let mut groups = HashMap::<_, Vec<_>>::new();
    for spelling in spellings {
        if let Some(prefix) = spelling.as_bytes().get(..=WORD_LENGTH) {
            groups.entry(prefix.to_vec()).or_default().push(spelling);
        }
    }
    groups
}

/// Whether this `range` of `text` has no letter or digit directly before or after it.
pub(super) fn is_word(text: &str, range: &Range<usize>) -> bool {
    !text[..range.start].ends_with(char::is_alphanumeric)
        && !text[range.end..].starts_with(char::is_alphanumeric)
}

/// Gives `text` with a mask in place of each of the `ranges`, which may overlap. Every line break is kept.
pub(super) fn hide(text: &str, mut ranges: Vec<Range<usize>>) -> String {
    ranges.sort_by_key(|range| range.start);
    let mut scrubbed = String::new();
    let mut done = 0;
    for range in ranges {
        // A range that touches or overlaps the previous one shares its mask.
        if range.start > done || scrubbed.is_empty() {
            scrubbed.push_str(&text[done..range.start]);
            scrubbed.push_str(HIDDEN);
        }
        let newly_hidden = text.get(done.max(range.start)..range.end).unwrap_or_default();
        for _ in newly_hidden.matches('\n') {
            scrubbed.push('\n');
            scrubbed.push_str(HIDDEN);
        }
        done = done.max(range.end);
    }
    scrubbed.push_str(&text[done..]);
    scrubbed
}

/// Gives the ways in which a text may show `value`: plain, quoted for JSON or YAML, escaped for a URL, line
/// by line, or in base64.
pub(super) fn spellings(value: &str) -> impl Iterator<Item = String> {
    let in_json = Value::from(value).to_string();
    let in_url = utf8_percent_encode(value, URL_ESCAPED).to_string();
    let whole = [
        value.into(),
        in_json[1..in_json.len() - 1].into(),
        value.replace('\'', "''"),
        in_url.replace("%20", "+"),
        in_url,
    ];
    let lines = value.lines().map(|line| line.trim().to_owned());
    let partial = lines.chain(base64_spellings(value)).filter(|spelling| spelling.len() > WORD_LENGTH);
    whole.into_iter().chain(partial)
}

/// Gives the characters that `value` causes within the base64 of a longer text, in both alphabets.
///
/// The value may start at any of three offsets in a group of bytes. The characters at its ends are left off, since they
/// depend on its neighbours.
fn base64_spellings(value: &str) -> Vec<String> {
    let mut spellings = Vec::new();
    for engine in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
        for offset in 0..3_usize {
            let padding = &[0; 2][..offset];
            let encoded = engine.encode([padding, value.as_bytes()].concat());
            let start = (offset * 4).div_ceil(3);
            let end = (offset + value.len()) * 4 / 3;
            spellings.push(encoded.get(start..end).unwrap_or_default().to_owned());
        }
    }
    spellings
}

/// The ASCII letters and digits of a text that are no part of an escape. No quoting or folding changes them.
struct Alphanumerics {
    bytes: Vec<u8>,
    /// The position of each of `bytes` in the text.
    positions: Vec<usize>,
}

impl Alphanumerics {
    fn of(text: &str) -> Self {
        let text = text.as_bytes();
        let mut positions = Vec::new();
        let mut position = 0;
        while position < text.len() {
            if text[position].is_ascii_alphanumeric() {
                positions.push(position);
            }
            position += escape_length(&text[position..]).max(1);
        }
        let bytes = positions.iter().map(|position| text[*position]).collect();
        Self { bytes, positions }
    }

    /// Gives the range of the text over which this non-empty `range` of the letters and digits is spread.
    fn range_in_text(&self, range: Range<usize>) -> Range<usize> {
        self.positions[range.start]..self.positions[range.end - 1] + 1
    }
}

/// Gives the length of the escape of JSON, Go, XML or a URL with which `rest` starts, or 0 if it starts with none.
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
            let entity =
                tail.iter().take(6).take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'#');
            let length = entity.count();
            if tail.get(length) == Some(&b';') { length + 2 } else { 0 }
        }
        _ => 0,
    }
}
