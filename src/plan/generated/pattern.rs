//! Tells the fixed parts of a text from the generated ones, by comparing several renderings of it.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::alignment;

const PEM: &str = r"(?s:-----BEGIN [A-Z ]+-----.*?-----END [A-Z ]+-----)";
const BCRYPT: &str = r"\$2[aby]\$[0-9]{2}\$[./A-Za-z0-9]{53}";
const TIME: &str =
    r"(?:[0-9]{4}-[0-9]{2}-[0-9]{2}[T ])?[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?|\b[12][0-9]{9,13}\b";
const DIGEST: &str = r"\b[0-9a-f]{32,}\b";

/// A line. A PEM block within it does not end it.
static LINE: LazyLock<Regex> = LazyLock::new(|| fixed_regex(&format!(r"(?:{PEM}|[^\n])*\n?")));
/// A value of a known form, a run of letters and digits, or any other character.
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    fixed_regex(&format!(
        "(?<pem>{PEM})|(?<bcrypt>{BCRYPT})|(?<time>{TIME})|(?<digest>{DIGEST})|[A-Za-z0-9]+|(?s:.)"
    ))
});

fn fixed_regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a fixed pattern")
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenFormat {
    /// A certificate or a key.
    Pem,
    Bcrypt,
    Time,
    /// It has the same length in every rendering.
    FixedLength,
    AnyLength,
}

/// One generated value, as the first rendering has it.
#[derive(Debug, PartialEq)]
pub struct Token {
    pub text: String,
    pub form: TokenFormat,
}

impl Token {
    /// How many words of `text` could be a value of this token.
    pub fn count_possible_values_in(&self, text: &str) -> usize {
        if self.form != TokenFormat::FixedLength || !self.text.chars().all(char::is_alphanumeric) {
            return 0;
        }
        text.split(|letter: char| !letter.is_alphanumeric())
            .filter(|word| word.len() == self.text.len())
            .count()
    }

    /// Whether `text` has a value of this token and more: a prefix, or the other entries of a list.
    fn is_only_a_part_of(&self, text: &str) -> bool {
        text.trim_end().len() > self.text.len() && self.count_possible_values_in(text) > 0
    }
}

#[derive(Debug)]
enum Part {
    Fixed(String),
    Generated(Token),
}

/// A text as lines of fixed and generated parts.
#[derive(Debug)]
pub struct Pattern {
    lines: Vec<Vec<Part>>,
    /// Whether the renderings have different lines, so that the whole text counts as one.
    is_undivided: bool,
}

/// What a live text has in the places of a pattern's tokens.
#[derive(Debug, Default)]
pub struct LiveValues {
    /// By each token's text.
    pub values: HashMap<String, String>,
    /// Whether the live text has a line that the pattern lacks, which may hold the value of a token that was not found.
    pub has_unmatched_lines: bool,
}

pub fn has_a_time(text: &str) -> bool {
    WORD.captures_iter(text).any(|word| word.name("time").is_some())
}

fn lines(text: &str) -> Vec<&str> {
    LINE.find_iter(text).map(|line| line.as_str()).filter(|line| !line.is_empty()).collect()
}

impl Pattern {
    /// `renderings` are at least one, and the first is the one to be deployed.
    pub fn of(renderings: &[String]) -> Self {
        let split = Vec::from_iter(renderings.iter().map(|text| lines(text)));
        let shape = |lines: &[&str]| (lines.len(), lines.last().is_some_and(|last| last.ends_with('\n')));
        if split.iter().any(|lines| shape(lines) != shape(&split[0])) {
            let texts = Vec::from_iter(renderings.iter().map(String::as_str));
            return Self { lines: vec![between_common_ends(&texts)], is_undivided: true };
        }
        let line = |at: usize| parts_of_line(&Vec::from_iter(split.iter().map(|lines| lines[at])));
        Self { lines: (0..split[0].len()).map(line).collect(), is_undivided: false }
    }

    pub fn tokens(&self) -> impl Iterator<Item = &Token> {
        self.lines.iter().flat_map(|line| tokens_of(line))
    }

    /// The first rendering, with `value_of` each token in its place.
    pub fn fill(&self, value_of: impl Fn(&Token) -> String) -> String {
        let text_of = |part: &Part| match part {
            Part::Fixed(text) => text.clone(),
            Part::Generated(token) => value_of(token),
        };
        self.lines.iter().flatten().map(text_of).collect()
    }

    /// The token, if the text is nothing else.
    pub fn only_token(&self) -> Option<&Token> {
        match &self.lines[..] {
            [line] => match &line[..] {
                [Part::Generated(token)] => Some(token),
                _ => None,
            },
            _ => None,
        }
    }

    /// Looks for each line that has a token among the lines of `live`, so that other lines may come, go and change.
    pub fn find_in(&self, live: &str) -> LiveValues {
        let live_lines = if self.is_undivided { vec![live] } else { lines(live) };
        // A field that is nothing but a generated value keeps whatever it has, such as a password once given.
        if let Some(token) = self.only_token()
            && live_lines.len() == 1
            && !token.is_only_a_part_of(live)
        {
            return LiveValues {
                values: [(token.text.clone(), live.into())].into(),
                has_unmatched_lines: false,
            };
        }
        match self.values_in_place(&live_lines) {
            Some(values) => LiveValues { values, has_unmatched_lines: false },
            None => self.find_among(&live_lines),
        }
    }

    /// For live lines that are not the pattern's, one for one.
    fn find_among(&self, live_lines: &[&str]) -> LiveValues {
        // A generated line's key is its regular expression, so that alike lines have one key.
        let regexes = Vec::from_iter(self.lines.iter().map(|line| {
            tokens_of(line).next()?;
            regex_of(line, self.is_undivided)
        }));
        let texts = Vec::from_iter(self.lines.iter().map(|line| fixed_text(line)));
        let keys = Vec::from_iter(
            regexes
                .iter()
                .zip(&texts)
                .map(|(regex, text)| regex.as_ref().map_or(text.as_str(), Regex::as_str)),
        );
        // A live line that fits several is taken for the one with the most fixed text.
        let mut forms = Vec::from_iter(
            regexes.iter().zip(&texts).filter_map(|(regex, text)| Some((regex.as_ref()?, text))),
        );
        forms.sort_by_key(|(regex, text)| (Reverse(text.len()), regex.as_str()));
        forms.dedup_by_key(|(regex, _)| regex.as_str());
        let fixed = HashSet::<&str>::from_iter(keys.iter().copied());
        let live_keys = Vec::from_iter(live_lines.iter().map(|line| {
            let text = line.trim_end_matches('\n');
            let form = forms.iter().find(|(regex, _)| !fixed.contains(text) && regex.is_match(line));
            form.map_or(text, |(regex, _)| regex.as_str())
        }));

        let mut found = LiveValues::default();
        let mut matched = HashSet::new();
        for (regex, _) in &forms {
            for (ours, theirs) in alignment::pairs(&keys, &live_keys, regex.as_str()) {
                found
                    .values
                    .extend(values_in(live_lines[theirs], &self.lines[ours], regex).unwrap_or_default());
                matched.insert(theirs);
            }
        }
        let is_known =
            |(at, line): (usize, &&str)| matched.contains(&at) || fixed.contains(line.trim_end_matches('\n'));
        found.has_unmatched_lines = !live_lines.iter().enumerate().all(is_known);
        found
    }

    /// The tokens' values, if each of the `live` lines fits the pattern's line of the same number.
    fn values_in_place(&self, live: &[&str]) -> Option<HashMap<String, String>> {
        if live.len() != self.lines.len() {
            return None;
        }
        let mut values = HashMap::new();
        for (line, live) in self.lines.iter().zip(live) {
            if tokens_of(line).next().is_some() {
                values.extend(values_in(live, line, &regex_of(line, self.is_undivided)?)?);
            } else if fixed_text(line) != live.trim_end_matches('\n') {
                return None;
            }
        }
        Some(values)
    }
}

/// Each token's text with what `live` has in its place. `regex` is that of `line`.
fn values_in(live: &str, line: &[Part], regex: &Regex) -> Option<Vec<(String, String)>> {
    let captures = regex.captures(live)?;
    let values = captures.iter().skip(1).flatten().map(|value| value.as_str().to_owned());
    Some(tokens_of(line).map(|token| token.text.clone()).zip(values).collect())
}

fn tokens_of(line: &[Part]) -> impl Iterator<Item = &Token> {
    line.iter().filter_map(|part| if let Part::Generated(token) = part { Some(token) } else { None })
}

/// Without its line break.
fn fixed_text(line: &[Part]) -> String {
    let text = String::from_iter(
        line.iter().filter_map(|part| if let Part::Fixed(text) = part { Some(&**text) } else { None }),
    );
    text.trim_end_matches('\n').into()
}

/// It has a group for each token. `None` if the line is too large for one.
fn regex_of(line: &[Part], is_whole_text: bool) -> Option<Regex> {
    let source = String::from_iter(line.iter().map(|part| match part {
        Part::Fixed(text) => regex::escape(text),
        Part::Generated(Token { form: TokenFormat::Pem, .. }) => format!("({PEM})"),
        Part::Generated(Token { form: TokenFormat::Bcrypt, .. }) => format!("({BCRYPT})"),
        Part::Generated(Token { form: TokenFormat::Time, .. }) => format!("({TIME})"),
        Part::Generated(Token { form: TokenFormat::FixedLength, text }) => {
            format!("(.{{{}}})", text.chars().count())
        }
        Part::Generated(Token { form: TokenFormat::AnyLength, .. }) => "(.*?)".into(),
    }));
    // A line may have been the last one, or become it.
    let source = if is_whole_text {
        format!(r"(?s)\A{source}\z")
    } else {
        format!(r"\A{}\n?\z", source.trim_end_matches('\n'))
    };
    regex::RegexBuilder::new(&source).size_limit(64 << 20).build().ok()
}

/// Word by word where all renderings have the same punctuation, so that a line may have several tokens.
fn parts_of_line(renderings: &[&str]) -> Vec<Part> {
    if renderings.iter().all(|line| *line == renderings[0]) {
        return vec![Part::Fixed(renderings[0].into())];
    }
    let split = Vec::from_iter(renderings.iter().map(|line| Vec::from_iter(WORD.captures_iter(line))));
    let is_punctuation = |word: &str| word.chars().count() == 1 && !word.starts_with(char::is_alphanumeric);
    let is_alike = |words: &Vec<regex::Captures>| {
        let agree = |(a, b): (&regex::Captures, &regex::Captures)| {
            a[0] == b[0] || !is_punctuation(&a[0]) && !is_punctuation(&b[0])
        };
        words.len() == split[0].len() && words.iter().zip(&split[0]).all(agree)
    };
    if !split.iter().all(is_alike) {
        return between_common_ends(renderings);
    }
    let mut parts = Vec::new();
    for (at, first) in split[0].iter().enumerate() {
        let words = Vec::from_iter(split.iter().map(|words| &words[at][0]));
        let known_forms = [
            ("pem", TokenFormat::Pem),
            ("bcrypt", TokenFormat::Bcrypt),
            ("time", TokenFormat::Time),
            ("digest", TokenFormat::FixedLength),
        ];
        match known_forms.into_iter().find(|(group, _)| first.name(group).is_some()) {
            _ if words.iter().all(|word| *word == words[0]) => parts.push(Part::Fixed(words[0].into())),
            // Random digits can look like Unix time, but do not start alike.
            Some((_, TokenFormat::Time))
                if words.iter().any(|word| !word.contains(':') && word.get(..6) != words[0].get(..6)) =>
            {
                parts.extend(between_common_ends(&words))
            }
            Some((_, form)) => parts.push(Part::Generated(Token { text: words[0].into(), form })),
            None => parts.extend(between_common_ends(&words)),
        }
    }
    parts
}

/// One token, between the start and the end that all renderings share.
fn between_common_ends(renderings: &[&str]) -> Vec<Part> {
    let first = renderings[0];
    let start = renderings.iter().map(|other| common_bytes(first.chars(), other.chars())).min().unwrap_or(0);
    let rests = Vec::from_iter(renderings.iter().map(|text| &text[start..]));
    let end = rests
        .iter()
        .map(|other| common_bytes(rests[0].chars().rev(), other.chars().rev()))
        .min()
        .unwrap_or(0);
    let (text, tail) = rests[0].split_at(rests[0].len() - end);
    let has_one_length = renderings.iter().all(|other| other.len() == first.len()) && !text.contains('\n');
    let token = Token {
        text: text.into(),
        form: if has_one_length { TokenFormat::FixedLength } else { TokenFormat::AnyLength },
    };
    let mut parts =
        vec![Part::Fixed(first[..start].into()), Part::Generated(token), Part::Fixed(tail.into())];
    parts.retain(|part| !matches!(part, Part::Fixed(text) if text.is_empty()));
    parts
}

fn common_bytes(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(same, _)| same.len_utf8()).sum()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    /// The first rendering with the live values, and `?` for each that is not found.
    fn kept(renderings: [&str; 2], live: &str) -> String {
        let pattern = Pattern::of(&renderings.map(String::from));
        let found = pattern.find_in(live);
        pattern.fill(|token| found.values.get(&token.text).cloned().unwrap_or("?".into()))
    }

    #[rstest]
    #[case::whole_field(["aaaa", "bbbb"], "my own one!", "my own one!")]
    #[case::two_in_a_line(["u:aaaa@h/cc", "u:bbbb@h/dd"], "u:x+yz@h/ee", "u:x+yz@h/ee")]
    #[case::with_punctuation(["pw=a!b?", "pw=cd(e"], "pw=wxyz", "pw=wxyz")]
    #[case::another_line_changes(["level: 2\nkey: aaaa", "level: 2\nkey: bbbb"], "level: 1\nkey: xxxx", "level: 2\nkey: xxxx")]
    #[case::a_line_is_added(["key: aaaa\nnew", "key: bbbb\nnew"], "key: xxxx", "key: xxxx\nnew")]
    #[case::its_own_line_changes(["u:aaaa@new", "u:bbbb@new"], "u:xxxx@old", "u:?@new")]
    #[case::a_prefix_changes(["newaaaa", "newbbbb"], "oldxxxx", "new?")]
    #[case::a_suffix_is_dropped(["k=aaaa", "k=bbbb"], "k=xxxx;debug", "k=?")]
    #[case::a_list_gets_shorter(["aaaa", "bbbb"], "xxxx,yyyy", "?")]
    #[case::a_user_is_added(["ann\npw=aaaa\nbob\npw=cccc", "ann\npw=bbbb\nbob\npw=dddd"], "bob\npw=xxxx", "ann\npw=?\nbob\npw=xxxx")]
    #[case::digits_like_a_time(["pin=1234567890", "pin=7654321098"], "pin=9999999999", "pin=9999999999")]
    #[case::a_time(["at 2026-01-02T03:04:05Z", "at 2026-01-02T03:04:06Z"], "at 2020-11-12T13:14:15Z", "at 2020-11-12T13:14:15Z")]
    #[case::a_key(
        ["-----BEGIN KEY-----\naa\n-----END KEY-----\n", "-----BEGIN KEY-----\nbb\ncc\n-----END KEY-----\n"],
        "-----BEGIN KEY-----\nxx\n-----END KEY-----\n",
        "-----BEGIN KEY-----\nxx\n-----END KEY-----\n"
    )]
    fn live_values_take_the_places_of_generated_ones(
        #[case] renderings: [&str; 2],
        #[case] live: &str,
        #[case] expected: &str,
    ) {
        assert_eq!(kept(renderings, live), expected);
    }

    proptest! {
        #![proptest_config(crate::base::seeded::cases(256))]

        #[test]
        fn any_rendering_fits_its_own_pattern(first in "[a-cé:\n]{1,12}", second in "[a-cé:\n]{1,12}") {
            let pattern = Pattern::of(&[first.clone(), second.clone()]);
            prop_assert_eq!(pattern.fill(|token| token.text.clone()), first.clone());
            prop_assert_eq!(kept([&first, &second], &first), first);
        }
    }
}
