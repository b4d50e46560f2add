//! Divides a line into fixed text and generated tokens, by comparing several renderings of the line.

use std::sync::LazyLock;

use regex::{Captures, Regex};

const PEM: &str = r"(?s:-----BEGIN [A-Z ]+-----.*?-----END [A-Z ]+-----)";
const BCRYPT: &str = r"\$2[aby]\$[0-9]{2}\$[./A-Za-z0-9]{53}";
const TIME: &str =
    r"(?:[0-9]{4}-[0-9]{2}-[0-9]{2}[T ])?[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?|\b[12][0-9]{9,13}\b";
const DIGEST: &str = r"\b[0-9a-f]{32,}\b";

/// Matches one line. A line break within a PEM block does not end the line.
static LINE: LazyLock<Regex> = LazyLock::new(|| fixed_regex(&format!(r"(?:{PEM}|[^\n])*\n?")));
/// Matches one word: a value of a known format, a run of letters and digits, or any other single character.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    fixed_regex(&format!(
        "(?<pem>{PEM})|(?<bcrypt>{BCRYPT})|(?<time>{TIME})|(?<digest>{DIGEST})|[A-Za-z0-9]+|(?s:.)"
    ))
});

fn fixed_regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a fixed pattern")
}

/// What the values of a token look like.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenFormat {
    /// The token is a certificate or a key.
    Pem,
    Bcrypt,
    Time,
    /// The token has the same length in every rendering.
    FixedLength,
    AnyLength,
}

/// One generated value within the text of a field.
#[derive(Debug, PartialEq)]
pub struct Token {
    /// The value in the first rendering, which is the one that is deployed.
    pub text: String,
    pub format: TokenFormat,
}

impl Token {
    /// Counts the words of `text` that could be a value of this token.
    /// Only a token of letters and digits with a fixed length has any.
    pub fn count_possible_values_in(&self, text: &str) -> usize {
        if self.format != TokenFormat::FixedLength || !self.text.chars().all(char::is_alphanumeric) {
            return 0;
        }
        let words = text.split(|character: char| !character.is_alphanumeric());
        words.filter(|word| word.len() == self.text.len()).count()
    }

    /// Whether `text` has a value of this token and something more, such as a prefix or the other entries of a list.
    pub fn is_only_a_part_of(&self, text: &str) -> bool {
        text.trim_end().len() > self.text.len() && self.count_possible_values_in(text) > 0
    }

    /// Gives a regular expression, with one capture group, that matches any value of this token.
    pub fn capture_group(&self) -> String {
        match self.format {
            TokenFormat::Pem => format!("({PEM})"),
            TokenFormat::Bcrypt => format!("({BCRYPT})"),
            TokenFormat::Time => format!("({TIME})"),
            TokenFormat::FixedLength => format!("(.{{{}}})", self.text.chars().count()),
            TokenFormat::AnyLength => "(.*?)".into(),
        }
    }
}

/// A piece of a line.
#[derive(Debug)]
pub enum Part {
    /// Every rendering has this text.
    Fixed(String),
    Generated(Token),
}

/// Whether `text` contains a time of day or a Unix time.
pub fn has_a_time(text: &str) -> bool {
    WORD.captures_iter(text).any(|word| word.name("time").is_some())
}

/// Splits `text` into lines, each with its line break. A PEM block stays within one line.
pub fn split_lines(text: &str) -> Vec<&str> {
    LINE.find_iter(text).map(|line| line.as_str()).filter(|line| !line.is_empty()).collect()
}

/// Divides a line into parts, given its text in each rendering.
///
/// If all renderings have the same punctuation, they are compared word by word, so that the line may have
/// several tokens.
pub fn parts_of_line(renderings: &[&str]) -> Vec<Part> {
    if renderings.iter().all(|line| *line == renderings[0]) {
        return vec![Part::Fixed(renderings[0].into())];
    }
    let words_by_rendering = Vec::from_iter(renderings.iter().map(|line| split_words(line)));
    let first_words = &words_by_rendering[0];
    if !words_by_rendering.iter().all(|words| have_same_punctuation(words, first_words)) {
        return parts_around_one_token(renderings);
    }
    let mut parts = Vec::new();
    for (position, first_word) in first_words.iter().enumerate() {
        let word_renderings = Vec::from_iter(words_by_rendering.iter().map(|words| words[position].text));
        parts.extend(parts_of_word(&word_renderings, first_word.known_format));
    }
    parts
}

/// One match of [`WORD`].
struct Word<'a> {
    text: &'a str,
    /// The format that the word has by its look alone, if any.
    known_format: Option<TokenFormat>,
}

impl Word<'_> {
    fn is_punctuation(&self) -> bool {
        self.text.chars().count() == 1 && !self.text.starts_with(char::is_alphanumeric)
    }
}

fn split_words(line: &str) -> Vec<Word<'_>> {
    let mut words = Vec::new();
    for captures in WORD.captures_iter(line) {
        words.push(Word { text: captures.get_match().as_str(), known_format: known_format(&captures) });
    }
    words
}

fn known_format(word: &Captures) -> Option<TokenFormat> {
    if word.name("pem").is_some() {
        Some(TokenFormat::Pem)
    } else if word.name("bcrypt").is_some() {
        Some(TokenFormat::Bcrypt)
    } else if word.name("time").is_some() {
        Some(TokenFormat::Time)
    } else if word.name("digest").is_some() {
        Some(TokenFormat::FixedLength)
    } else {
        None
    }
}

/// Whether two lines have equally many words, and differ in no word that is punctuation.
fn have_same_punctuation(a: &[Word], b: &[Word]) -> bool {
    let agree = |a: &Word, b: &Word| a.text == b.text || (!a.is_punctuation() && !b.is_punctuation());
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b))
}

/// Divides a word into parts, given its text in each rendering, and the format that it has in the first.
fn parts_of_word(renderings: &[&str], known_format: Option<TokenFormat>) -> Vec<Part> {
    let first = renderings[0];
    if renderings.iter().all(|word| *word == first) {
        return vec![Part::Fixed(first.into())];
    }
    match known_format {
        Some(TokenFormat::Time) if are_random_digits(renderings) => parts_around_one_token(renderings),
        Some(format) => vec![Part::Generated(Token { text: first.into(), format })],
        None => parts_around_one_token(renderings),
    }
}

/// Whether the renderings of a word only look like a Unix time. Real times of one run start with the same digits.
fn are_random_digits(renderings: &[&str]) -> bool {
    let first_digits = renderings[0].get(..6);
    renderings.iter().any(|word| !word.contains(':') && word.get(..6) != first_digits)
}

/// Divides a text into the prefix that all its renderings share, one token, and the suffix that they all share.
pub fn parts_around_one_token(renderings: &[&str]) -> Vec<Part> {
    let first = renderings[0];
    let prefix_length = common_prefix_length(renderings);
    let rests = Vec::from_iter(renderings.iter().map(|text| &text[prefix_length..]));
    let suffix_length = common_suffix_length(&rests);

    let (prefix, rest) = first.split_at(prefix_length);
    let (token, suffix) = rest.split_at(rest.len() - suffix_length);
    let has_fixed_length = renderings.iter().all(|other| other.len() == first.len()) && !token.contains('\n');
    let format = if has_fixed_length { TokenFormat::FixedLength } else { TokenFormat::AnyLength };

    let mut parts = Vec::new();
    if !prefix.is_empty() {
        parts.push(Part::Fixed(prefix.into()));
    }
    parts.push(Part::Generated(Token { text: token.into(), format }));
    if !suffix.is_empty() {
        parts.push(Part::Fixed(suffix.into()));
    }
    parts
}

fn common_prefix_length(texts: &[&str]) -> usize {
    let lengths = texts.iter().map(|other| common_bytes(texts[0].chars(), other.chars()));
    lengths.min().unwrap_or(0)
}

fn common_suffix_length(texts: &[&str]) -> usize {
    let lengths = texts.iter().map(|other| common_bytes(texts[0].chars().rev(), other.chars().rev()));
    lengths.min().unwrap_or(0)
}

/// Counts the bytes of the characters with which both `a` and `b` start.
fn common_bytes(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(same, _)| same.len_utf8()).sum()
}
