//! The pattern of a generated text, and the search for the values that a live text has in place of its tokens.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use regex::{Regex, RegexBuilder};

use super::alignment;
use super::tokens::{Part, Token, parts_around_one_token, parts_of_line, split_lines};

const MAX_REGEX_BYTES: usize = 64 << 20;

/// A generated text, as lines of fixed parts and tokens.
#[derive(Debug)]
pub struct Pattern {
    lines: Vec<Line>,
    /// Whether the renderings do not have the same number of lines, so that the whole text counts as one line.
    is_undivided: bool,
}

/// The values that a live text has in place of a pattern's tokens.
#[derive(Debug, Default)]
pub struct LiveValues {
    /// The live value of each token that was found, by the token's text.
    pub by_token: HashMap<String, String>,
    /// Whether the live text has a line that the pattern lacks.
    /// Such a line may hold the value of a token that was not found.
    pub has_unmatched_lines: bool,
}

impl Pattern {
    /// Makes the pattern of a text from its `renderings`.
    /// There must be at least one, and the first is the one that is deployed.
    pub fn of(renderings: &[String]) -> Self {
        let lines_by_rendering = Vec::from_iter(renderings.iter().map(|text| split_lines(text)));
        let first_lines = &lines_by_rendering[0];
        if !lines_by_rendering.iter().all(|lines| have_same_line_breaks(lines, first_lines)) {
            let texts = Vec::from_iter(renderings.iter().map(String::as_str));
            let whole_text = Line { parts: parts_around_one_token(&texts) };
            return Self { lines: vec![whole_text], is_undivided: true };
        }
        let mut lines = Vec::new();
        for position in 0..first_lines.len() {
            let line_renderings = Vec::from_iter(lines_by_rendering.iter().map(|lines| lines[position]));
            lines.push(Line { parts: parts_of_line(&line_renderings) });
        }
        Self { lines, is_undivided: false }
    }

    pub fn tokens(&self) -> impl Iterator<Item = &Token> {
        self.lines.iter().flat_map(Line::tokens)
    }

    /// Gives the text of the first rendering, with the `value_of` each token in place of that token.
    pub fn fill(&self, value_of: impl Fn(&Token) -> String) -> String {
        let mut text = String::new();
        for part in self.lines.iter().flat_map(|line| &line.parts) {
            match part {
                Part::Fixed(fixed) => text.push_str(fixed),
                Part::Generated(token) => text.push_str(&value_of(token)),
            }
        }
        text
    }

    /// Gives the pattern's token, if the text is one token and nothing else.
    pub fn only_token(&self) -> Option<&Token> {
        let [line] = &self.lines[..] else { return None };
        let [Part::Generated(token)] = &line.parts[..] else { return None };
        Some(token)
    }

    /// Finds the tokens' values in the `live` text.
    ///
    /// Each line that has a token is looked for on its own, so that other lines may come, go and change.
    pub fn find_in(&self, live: &str) -> LiveValues {
        let live_lines = if self.is_undivided { vec![live] } else { split_lines(live) };
        // A field that is nothing but a generated value keeps whatever it has, such as a password that was once given.
        if let Some(token) = self.only_token()
            && live_lines.len() == 1
            && !token.is_only_a_part_of(live)
        {
            let by_token = HashMap::from([(token.text.clone(), live.into())]);
            return LiveValues { by_token, has_unmatched_lines: false };
        }
        match self.find_line_by_line(&live_lines) {
            Some(by_token) => LiveValues { by_token, has_unmatched_lines: false },
            None => self.find_in_changed_lines(&live_lines),
        }
    }

    /// Gives the tokens' values, if each live line fits the pattern's line of the same number.
    fn find_line_by_line(&self, live_lines: &[&str]) -> Option<HashMap<String, String>> {
        if live_lines.len() != self.lines.len() {
            return None;
        }
        let mut values = HashMap::new();
        for (line, live_line) in self.lines.iter().zip(live_lines) {
            if line.has_tokens() {
                let regex = line.regex(self.is_undivided)?;
                values.extend(line.values_in(live_line, &regex)?);
            } else if line.fixed_text() != live_line.trim_end_matches('\n') {
                return None;
            }
        }
        Some(values)
    }

    /// Finds the tokens' values in live lines that do not fit the pattern's lines one for one.
    fn find_in_changed_lines(&self, live_lines: &[&str]) -> LiveValues {
        let matchers = Vec::from_iter(self.lines.iter().map(|line| LineMatcher::of(line, self.is_undivided)));
        let regexes = distinct_regexes(&matchers);
        let rendered_keys = Vec::from_iter(matchers.iter().map(LineMatcher::key));
        let known_keys = HashSet::from_iter(rendered_keys.iter().copied());
        let live_keys =
            Vec::from_iter(live_lines.iter().map(|line| key_of_live_line(line, &known_keys, &regexes)));

        let mut by_token = HashMap::new();
        let mut paired_live_lines = HashSet::new();
        for regex in &regexes {
            for pair in alignment::pairs(&rendered_keys, &live_keys, regex.as_str()) {
                let values = self.lines[pair.rendered].values_in(live_lines[pair.live], regex);
                by_token.extend(values.unwrap_or_default());
                paired_live_lines.insert(pair.live);
            }
        }
        let has_unmatched_lines = live_lines.iter().enumerate().any(|(position, line)| {
            !paired_live_lines.contains(&position) && !known_keys.contains(line.trim_end_matches('\n'))
        });
        LiveValues { by_token, has_unmatched_lines }
    }
}

/// Whether two texts have equally many lines, and both or neither end in a line break.
fn have_same_line_breaks(a: &[&str], b: &[&str]) -> bool {
    let ends_in_line_break = |lines: &[&str]| lines.last().is_some_and(|last| last.ends_with('\n'));
    a.len() == b.len() && ends_in_line_break(a) == ends_in_line_break(b)
}

/// One line of a pattern.
#[derive(Debug)]
struct Line {
    parts: Vec<Part>,
}

impl Line {
    fn tokens(&self) -> impl Iterator<Item = &Token> {
        self.parts.iter().filter_map(|part| match part {
            Part::Generated(token) => Some(token),
            Part::Fixed(_) => None,
        })
    }

    fn has_tokens(&self) -> bool {
        self.tokens().next().is_some()
    }

    /// Gives the line's text without its tokens and without its line break.
    fn fixed_text(&self) -> String {
        let mut text = String::new();
        for part in &self.parts {
            if let Part::Fixed(fixed) = part {
                text.push_str(fixed);
            }
        }
        text.trim_end_matches('\n').into()
    }

    /// Gives a regular expression for the line, with a capture group for each token.
    /// Gives `None` if it would be too large.
    fn regex(&self, is_whole_text: bool) -> Option<Regex> {
        let mut source = String::new();
        for part in &self.parts {
            match part {
                Part::Fixed(text) => source.push_str(&regex::escape(text)),
                Part::Generated(token) => source.push_str(&token.capture_group()),
            }
        }
        let anchored = if is_whole_text {
            format!(r"(?s)\A{source}\z")
        } else {
            // The line break is optional, since the line may have been the last one, or may have become the last one.
            format!(r"\A{}\n?\z", source.trim_end_matches('\n'))
        };
        RegexBuilder::new(&anchored).size_limit(MAX_REGEX_BYTES).build().ok()
    }

    /// Gives the value that `live_line` has for each token, by the token's text. `regex` must be this line's own.
    fn values_in(&self, live_line: &str, regex: &Regex) -> Option<HashMap<String, String>> {
        let captures = regex.captures(live_line)?;
        let groups = captures.iter().skip(1).flatten();
        let mut values = HashMap::new();
        for (token, group) in self.tokens().zip(groups) {
            values.insert(token.text.clone(), group.as_str().to_owned());
        }
        Some(values)
    }
}

/// What recognises one line of a pattern among live lines.
struct LineMatcher {
    fixed_text: String,
    /// The line's regular expression, or `None` if the line has no token or is too large.
    regex: Option<Regex>,
}

impl LineMatcher {
    fn of(line: &Line, is_whole_text: bool) -> Self {
        let regex = if line.has_tokens() { line.regex(is_whole_text) } else { None };
        Self { fixed_text: line.fixed_text(), regex }
    }

    /// Gives the line's key for [`alignment`].
    /// A generated line's key is its regular expression, which alike lines share.
    fn key(&self) -> &str {
        match &self.regex {
            Some(regex) => regex.as_str(),
            None => &self.fixed_text,
        }
    }
}

/// Gives each regular expression of `matchers` once. Those of the lines with the most fixed text come first.
fn distinct_regexes(matchers: &[LineMatcher]) -> Vec<&Regex> {
    let mut sorted = Vec::from_iter(matchers);
    sorted.sort_by_key(|matcher| (Reverse(matcher.fixed_text.len()), matcher.key()));
    let mut regexes = Vec::from_iter(sorted.into_iter().filter_map(|matcher| matcher.regex.as_ref()));
    regexes.dedup_by_key(|regex| regex.as_str());
    regexes
}

/// Gives a live line's key for [`alignment`]: the first of `regexes` that matches the line, or else the
/// line's own text.
/// A line whose text is one of the pattern's `known_keys` keeps that text.
fn key_of_live_line<'a>(line: &'a str, known_keys: &HashSet<&str>, regexes: &[&'a Regex]) -> &'a str {
    let text = line.trim_end_matches('\n');
    if known_keys.contains(text) {
        return text;
    }
    match regexes.iter().find(|regex| regex.is_match(line)) {
        Some(regex) => regex.as_str(),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    /// Gives the first rendering with the live value of each token, or `?` where none is found.
    fn with_live_values(renderings: [&str; 2], live: &str) -> String {
        let pattern = Pattern::of(&renderings.map(String::from));
        let live_values = pattern.find_in(live);
        pattern.fill(|token| live_values.by_token.get(&token.text).cloned().unwrap_or("?".into()))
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
        assert_eq!(with_live_values(renderings, live), expected);
    }

    proptest! {
        #![proptest_config(crate::base::seeded::cases(256))]

        #[test]
        fn any_rendering_fits_its_own_pattern(first in "[a-cé:\n]{1,12}", second in "[a-cé:\n]{1,12}") {
            let pattern = Pattern::of(&[first.clone(), second.clone()]);
            prop_assert_eq!(pattern.fill(|token| token.text.clone()), first.clone());
            prop_assert_eq!(with_live_values([&first, &second], &first), first);
        }
    }
}
