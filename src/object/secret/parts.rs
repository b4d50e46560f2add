//! The parts of a secret value that a config or a program may use alone, such as the password in a URL.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

/// Any run of this many bytes of a value is taken for a slice of it.
const SLICE: usize = 12;
/// A run with fewer letters and digits is no slice, since it is mostly indentation or punctuation.
const LEAST_ALPHANUMERIC: usize = 8;
/// A shorter word of a value is seldom its secret part.
const SHORTEST_WORD: usize = 8;
/// Matches the domains that are in many secret values, and also in many fields that have nothing to do with
/// those values.
static COMMON_DOMAINS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\.svc\.cluster\.local|kubernetes\.io|\.amazonaws\.com|\.googleapis\.com")
        .expect("a fixed pattern")
});
/// Captures the password in a URL, or the value of a setting that is named like a credential.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let in_url = r"://[^:/@\s]*:([^@/\s]{4,})@";
    let in_setting =
        r#"(?i:password|passwd|pass|pwd|secret|token|key)["']?[ \t]*[:=][ \t]*["']?([^\s"',;&]{6,})"#;
    Regex::new(&format!("{in_url}|{in_setting}")).expect("a fixed pattern")
});

/// Gives the credentials within `value`.
/// For a value of one line, it also gives each long word that is more than letters.
pub fn of(value: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for captures in CREDENTIAL.captures_iter(value) {
        let credential = captures.get(1).or(captures.get(2));
        parts.extend(credential.map(|credential| credential.as_str()));
    }
    if !value.trim().contains('\n') {
        let words =
            value.split(|character: char| character.is_whitespace() || ":@=;,&?\"'".contains(character));
        let may_be_secret = |word: &&str| {
            word.len() >= SHORTEST_WORD && !word.contains('/') && !word.chars().all(char::is_alphabetic)
        };
        parts.extend(words.filter(may_be_secret));
    }
    parts.retain(|part| *part != value);
    parts
}

/// Finds long slices of known values in text.
#[derive(Default)]
pub struct Slices(HashSet<[u8; SLICE]>);

impl Slices {
    /// Adds every slice of `value`.
    pub fn add(&mut self, value: &str) {
        for piece in COMMON_DOMAINS.split(value) {
            for run in piece.as_bytes().array_windows::<SLICE>() {
                let alphanumeric = run.iter().filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
                if alphanumeric.count() >= LEAST_ALPHANUMERIC {
                    self.0.insert(*run);
                }
            }
        }
    }

    /// Gives the longest ranges of `text` that are made of slices, in order.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> = Vec::new();
        for (at, run) in text.as_bytes().array_windows::<SLICE>().enumerate() {
            if !self.0.contains(run) {
                continue;
            }
            let end = text.ceil_char_boundary(at + SLICE);
            match found.last_mut() {
                Some(last) if last.end >= at => last.end = end,
                _ => found.push(text.floor_char_boundary(at)..end),
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("postgres://shop:tiger@db/shop", &["tiger"])]
    #[case("admin:hunter-two", &["hunter-two"])]
    #[case("level: info\napi_key: \"swordfish\"\nhost: db.example.com", &["swordfish"])]
    #[case("hunter-two", &[])]
    #[case("correct horse batteries", &[])]
    fn a_credential_is_a_part(#[case] value: &str, #[case] parts: &[&str]) {
        assert_eq!(of(value), parts);
    }

    #[rstest]
    #[case("id-3456789abcdefg!", &["3456789abcdefg"])]
    #[case("3456789abcd", &[])]
    #[case("api.prod.svc.cluster.local", &[])]
    #[case("öööööööä", &["öööööööä"])]
    fn a_long_slice_is_found(#[case] text: &str, #[case] wanted: &[&str]) {
        let mut slices = Slices::default();
        for value in ["0123456789abcdefghij", "db.prod.svc.cluster.local", "öööööööü"] {
            slices.add(value);
        }
        assert_eq!(Vec::from_iter(slices.find(text).into_iter().map(|range| &text[range])), wanted);
    }
}
