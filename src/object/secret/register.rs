//! Values that are to be recognised wherever they land, and in whatever spelling.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use aho_corasick::AhoCorasick;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

use super::HIDDEN;

/// These belong to the process, so that no way of printing can be left without them.
pub static DECRYPTED: Register = Register::new();
/// What stands for encrypted values where there is no key.
pub static PLACEHOLDERS: Register = Register::new();

/// A value this long is found as a whole word, and a longer one anywhere. A shorter one must be a whole field.
const WORD: usize = 3;
const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Register(Mutex<(BTreeSet<String>, Option<Arc<Finder>>)>);

struct Finder {
    spellings: Vec<String>,
    automaton: Option<AhoCorasick>,
    short: BTreeSet<String>,
}

fn spellings(value: &str) -> impl Iterator<Item = String> {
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

impl Finder {
    fn of(values: &BTreeSet<String>) -> Self {
        let (short, long): (BTreeSet<_>, BTreeSet<_>) =
            values.iter().cloned().partition(|value| value.len() < WORD);
        let spellings = Vec::from_iter(BTreeSet::from_iter(long.iter().flat_map(|value| spellings(value))));
        Self { automaton: AhoCorasick::new(&spellings).ok(), spellings, short }
    }

    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let Some(automaton) = &self.automaton else { return Vec::from_iter(std::iter::once(0..text.len())) };
        let is_word = |found: &Range<usize>| {
            !text[..found.start].ends_with(char::is_alphanumeric)
                && !text[found.end..].starts_with(char::is_alphanumeric)
        };
        let whole = automaton.find_overlapping_iter(text).map(|found| found.range());
        let mut found = Vec::from_iter(whole.filter(|found| found.len() > WORD || is_word(found)));
        // Text that was cut short may end in the start of one.
        for (end, _) in text.match_indices('…') {
            let start_of = |spelling: &String| {
                let lengths = (WORD + 1..spelling.len().min(end + 1)).rev();
                lengths
                    .filter_map(|length| spelling.get(..length))
                    .find(|start| text[..end].ends_with(start))
                    .map(str::len)
            };
            found.extend(self.spellings.iter().filter_map(start_of).map(|length| end - length..end));
        }
        found.sort_by_key(|range| range.start);
        found
    }

    fn is_in(&self, text: &str) -> bool {
        let is_escaped =
            || text.contains('%') && !self.find(&percent_decode_str(text).decode_utf8_lossy()).is_empty();
        self.short.contains(text) || !self.find(text).is_empty() || is_escaped()
    }

    fn is_within(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => self.is_in(text),
            Value::Number(number) => self.is_in(&number.to_string()),
            Value::Array(items) => items.iter().any(|item| self.is_within(item)),
            Value::Object(fields) => fields.values().any(|field| self.is_within(field)),
            Value::Null | Value::Bool(_) => false,
        }
    }
}

impl Register {
    pub const fn new() -> Self {
        Self(Mutex::new((BTreeSet::new(), None)))
    }

    fn lock(&self) -> MutexGuard<'_, (BTreeSet<String>, Option<Arc<Finder>>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, values: impl IntoIterator<Item = String>) {
        let (known, finder) = &mut *self.lock();
        known.extend(values.into_iter().filter(|value| !value.trim().is_empty()));
        *finder = None;
    }

    pub fn is_empty(&self) -> bool {
        self.lock().0.is_empty()
    }

    pub fn values(&self) -> Vec<String> {
        self.lock().0.iter().cloned().collect()
    }

    fn finder(&self) -> Option<Arc<Finder>> {
        let (known, finder) = &mut *self.lock();
        (!known.is_empty()).then(|| finder.get_or_insert_with(|| Finder::of(known).into()).clone())
    }

    pub fn are_in(&self, value: &Value) -> bool {
        self.finder().is_some_and(|finder| finder.is_within(value))
    }

    /// Those that `holders` have.
    pub fn found_in<'a>(&self, holders: impl Iterator<Item = &'a Value> + Clone) -> Vec<String> {
        let is_held = |value: &String| {
            let finder = Finder::of(&[value.clone()].into());
            holders.clone().any(|holder| finder.is_within(holder))
        };
        self.values().into_iter().filter(is_held).collect()
    }

    pub fn scrub<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let found = self.finder().map(|finder| finder.find(text)).unwrap_or_default();
        if found.is_empty() {
            return text.into();
        }
        let (mut scrubbed, mut done) = (String::new(), 0);
        for range in found {
            if range.start > done || scrubbed.is_empty() {
                scrubbed.extend([&text[done..range.start], HIDDEN]);
            }
            done = done.max(range.end);
        }
        (scrubbed + &text[done..]).into()
    }

    /// The same for a field, which is hidden whole if a value cannot be cut out of it.
    pub fn scrub_field<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let scrubbed = self.scrub(text);
        if self.finder().is_some_and(|finder| finder.is_in(&scrubbed)) { HIDDEN.into() } else { scrubbed }
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::BASE64_STANDARD;
    use rstest::rstest;

    use super::*;

    fn register() -> Register {
        let register = Register::new();
        register.add(["p@ss \"word\"", "first line\n  second\n", "pin", "42", "wörter"].map(String::from));
        register
    }

    #[rstest]
    #[case("is p@ss \"word\".", "is ***.")]
    #[case(r#"{"a":"p@ss \"word\""}"#, r#"{"a":"***"}"#)]
    #[case("https://me:p%40ss%20%22word%22@host", "https://me:***@host")]
    #[case("got `second`", "got `***`")]
    #[case("got `p@ss …`", "got `***…`")]
    #[case("a pin, spinning at line 42", "a ***, spinning at line 42")]
    #[case("wörterwörter wört…", "*** ***…")]
    fn text_is_scrubbed_of_each_spelling(#[case] text: &str, #[case] scrubbed: &str) {
        assert_eq!(register().scrub(text), scrubbed);
    }

    #[rstest]
    fn base64_is_found_at_any_offset(
        #[values("", "a", "me", "me:")] before: &str,
        #[values("", "!", "!!")] after: &str,
    ) {
        let encoded = BASE64_STANDARD.encode(format!("{before}wörter{after}"));
        assert!(register().scrub(&encoded).len() <= encoded.len() - 5);
    }

    #[rstest]
    #[case("42", "***")]
    #[case("420", "420")]
    #[case("/?t=p%40ss %22w%6frd%22", "***")]
    fn a_field_is_hidden_whole_if_need_be(#[case] text: &str, #[case] scrubbed: &str) {
        assert_eq!(register().scrub_field(text), scrubbed);
    }
}
