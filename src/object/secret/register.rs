//! Values that are to be recognised wherever they land.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use super::HIDDEN;
use super::finder::Finder;

/// These belong to the process, so that no way of printing can be left without them.
pub static DECRYPTED: Register = Register::new();
/// What stands for encrypted values where there is no key.
pub static PLACEHOLDERS: Register = Register::new();

pub struct Register(Mutex<(BTreeSet<String>, Option<Arc<Finder>>)>);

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

    fn finder(&self) -> Option<Arc<Finder>> {
        let (known, finder) = &mut *self.lock();
        (!known.is_empty()).then(|| finder.get_or_insert_with(|| Finder::of(known).into()).clone())
    }

    pub fn are_in(&self, value: &Value) -> bool {
        self.finder().is_some_and(|finder| finder.is_within(value))
    }

    /// Those that `holders` have.
    pub fn found_in<'a>(&self, holders: impl Iterator<Item = &'a Value>) -> Vec<String> {
        let Some(all) = self.finder() else { return Vec::new() };
        let (mut pending, mut leaves) = (Vec::from_iter(holders), Vec::new());
        while let Some(value) = pending.pop() {
            match value {
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => pending.extend(fields.values()),
                leaf => leaves.extend(all.is_within(leaf).then_some(leaf)),
            }
        }
        let is_held = |value: &&String| {
            let finder = Finder::of(&[(*value).clone()].into());
            leaves.iter().any(|leaf| finder.is_within(leaf))
        };
        self.lock().0.iter().filter(is_held).cloned().collect()
    }

    /// It keeps every line break.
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
            let breaks = text.get(done.max(range.start)..range.end).unwrap_or_default().matches('\n');
            scrubbed.extend(breaks.flat_map(|_| ["\n", HIDDEN]));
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
    use base64::prelude::{BASE64_STANDARD, Engine};
    use rstest::rstest;

    use super::*;

    fn register() -> Register {
        let register = Register::new();
        register.add(
            [
                "p@ss \"word\"",
                "first line\n  second\n",
                "pin",
                "42",
                "wörter",
                "Tr0ub&dor\"9",
                "correct horse battery staple",
            ]
            .map(String::from),
        );
        register
    }

    #[rstest]
    #[case("is p@ss \"word\".", "is ***.")]
    #[case(r#"{"a":"p@ss \"word\""}"#, r#"{"a":"***"}"#)]
    #[case("https://me:p%40ss%20%22word%22@host", "https://me:***@host")]
    #[case("got `second`", "got `***`")]
    #[case("got `p@ss …`", "got `***…`")]
    #[case("a pin, spinning at line 42", "a ***, spinning at line 42")]
    #[case(r#"Tr0ub\u0026dor\\\"9, Tr0ub&amp;dor&quot;9"#, "***, ***")]
    #[case("a: correct horse\n  battery staple\nb: 1", "a: ***\n***\nb: 1")]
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
    #[case("eyJhIjoiYldVNmQ4TzJjblJsY2c9PSJ9", "***")]
    #[case("/?t=p%40ss %22w%6frd%22", "***")]
    fn a_field_is_hidden_whole_if_need_be(#[case] text: &str, #[case] scrubbed: &str) {
        assert_eq!(register().scrub_field(text), scrubbed);
    }
}
