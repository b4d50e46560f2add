//! Values that must be recognised in whatever field or text they end up.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::HIDDEN;
use super::finder::{self, Finder};

/// The values that are masked in whatever object they land: those that SOPS has decrypted, and those of the Secrets that
/// a chart has looked up. They belong to the whole process, so that no way of printing can be left without them.
pub static SENSITIVE: Register = Register::new();
/// Those of the [`SENSITIVE`] values that SOPS has decrypted. Unlike a look-up, decryption gives the same in every run.
pub static DECRYPTED: Register = Register::new();
/// The texts that stand for encrypted values in a run that has no key.
pub static PLACEHOLDERS: Register = Register::new();

/// Registers values that SOPS has decrypted.
pub fn add_decrypted(values: Vec<String>) {
    DECRYPTED.add(values.clone());
    SENSITIVE.add(values);
}

/// A growing set of values, which can be searched for in text and in objects.
pub struct Register(Mutex<Contents>);

struct Contents {
    /// The values that are recognised anywhere within a text.
    values: BTreeSet<String>,
    /// The texts that are recognised only as a whole field.
    fields: BTreeSet<String>,
    /// The finder for the two sets. It is made when it is first needed.
    finder: Option<Arc<Finder>>,
}

impl Register {
    pub const fn new() -> Self {
        Self(Mutex::new(Contents { values: BTreeSet::new(), fields: BTreeSet::new(), finder: None }))
    }

    /// Adds values that are to be recognised anywhere within a text. A blank value is passed over.
    pub fn add(&self, values: impl IntoIterator<Item = String>) {
        let mut contents = self.0.lock();
        contents.values.extend(values.into_iter().filter(|value| !value.trim().is_empty()));
        contents.finder = None;
    }

    /// Adds the texts of fields that hold a value somewhere. Each text is recognised only as a whole field.
    pub fn add_fields(&self, texts: impl IntoIterator<Item = String>) {
        let mut contents = self.0.lock();
        contents.fields.extend(texts.into_iter().filter(|text| !text.trim().is_empty()));
        contents.finder = None;
    }

    pub fn is_empty(&self) -> bool {
        let contents = self.0.lock();
        contents.values.is_empty() && contents.fields.is_empty()
    }

    /// Gives the finder for the registered values, or `None` if there are none.
    fn finder(&self) -> Option<Arc<Finder>> {
        if self.is_empty() {
            return None;
        }
        let Contents { values, fields, finder } = &mut *self.0.lock();
        let finder = finder.get_or_insert_with(|| Finder::of(values, fields.clone()).into());
        Some(finder.clone())
    }

    /// Gives the ranges of `text` that show a registered value.
    fn find(&self, text: &str) -> Vec<Range<usize>> {
        match self.finder() {
            Some(finder) => finder.find(text),
            None => Vec::new(),
        }
    }

    /// Whether any string or number within `value` shows a registered value.
    pub fn are_in(&self, value: &Value) -> bool {
        self.finder().is_some_and(|finder| finder.is_in_json(value))
    }

    /// Gives the pieces of `text` that show a registered value, as `text` spells them.
    pub fn found_in<'a>(&self, text: &'a str) -> Vec<&'a str> {
        self.find(text).into_iter().map(|range| &text[range]).collect()
    }

    /// Gives `text` with a mask in place of each registered value. Every line break is kept.
    pub fn scrub<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let found = self.find(text);
        if found.is_empty() { text.into() } else { finder::hide(text, found).into() }
    }

    /// Gives the text of a field with a mask in place of each registered value.
    /// The whole field is masked if a value cannot be cut out of it.
    pub fn scrub_field<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let scrubbed = self.scrub(text);
        let still_has_a_value = self.finder().is_some_and(|finder| finder.is_in_field(&scrubbed));
        if still_has_a_value { HIDDEN.into() } else { scrubbed }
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
    #[case("id-horse battery st!", "id-***!")]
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
