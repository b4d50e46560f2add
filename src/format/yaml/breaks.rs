//! U+0085, U+2028 and U+2029 end a line in YAML 1.1, which go-yaml reads, but not in the parser's 1.2.
//! So the parser is given a newline for each, and the scalars that they fall in are put right afterwards.

use std::borrow::Cow;
use std::ops::Range;

use granit_parser::{Event, ScalarStyle, Span};

use super::fold;

pub const UNICODE_BREAKS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];

pub fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r') || UNICODE_BREAKS.contains(&c)
}

/// A text as the parser must see it.
pub struct Source<'a> {
    pub text: Cow<'a, str>,
    replaced: Vec<Replaced>,
}

struct Replaced {
    character: char,
    /// The offset of its newline, and the line that this ends, as the parser counts them.
    at: usize,
    line: usize,
}

impl<'a> Source<'a> {
    pub fn of(original: &'a str) -> Self {
        if original.is_ascii() || !original.contains(UNICODE_BREAKS) {
            return Self { text: original.into(), replaced: Vec::new() };
        }
        let mut text = String::new();
        let mut replaced = Vec::new();
        let mut line = 1;
        // No CR may remain, since it would pair with a new newline.
        for character in original.replace("\r\n", "\n").chars() {
            if UNICODE_BREAKS.contains(&character) {
                replaced.push(Replaced { character, at: text.len(), line });
            }
            line += usize::from(is_break(character));
            text.push(if is_break(character) { '\n' } else { character });
        }
        Self { text: text.into(), replaced }
    }

    /// The number that an editor gives to one of the parser's lines.
    pub fn line(&self, parsed: usize) -> usize {
        parsed - self.replaced.partition_point(|replaced| replaced.line < parsed)
    }

    /// The last of these characters up to one of the parser's lines, and an editor's line for it.
    pub fn last_break(&self, parsed: usize) -> Option<(char, usize)> {
        let replaced = self.replaced.iter().rfind(|replaced| replaced.line <= parsed)?;
        Some((replaced.character, self.line(replaced.line)))
    }

    /// Gives a scalar the U+2028 and U+2029 that go-yaml keeps in it.
    pub fn restore(&self, event: &mut Event, span: Span) -> Result<(), String> {
        let Event::Scalar { value, style, .. } = event else { return Ok(()) };
        let Some(bytes) = span.byte_range() else { return Ok(()) };
        if self.replaced.is_empty() || value.is_empty() {
            return Ok(());
        }
        let restored = match style {
            ScalarStyle::Literal { .. } => self.block(value, bytes, span.start.col(), false),
            ScalarStyle::Folded { .. } => self.block(value, bytes, span.start.col(), true),
            _ => match self.spelling(bytes) {
                text if !text.contains(UNICODE_BREAKS) => return Ok(()),
                text => match style {
                    ScalarStyle::SingleQuoted { .. } => fold::single_quoted(&text),
                    ScalarStyle::DoubleQuoted { .. } => fold::double_quoted(&text)?,
                    _ => fold::plain(&text),
                },
            },
        };
        *value = restored.into();
        Ok(())
    }

    /// The parser's `value` says how many breaks lead and trail, which saves reading the block's header.
    fn block(&self, value: &str, bytes: Range<usize>, indent: usize, is_folded: bool) -> String {
        let content = value.trim_start_matches('\n');
        if content.is_empty() {
            return self.breaks_before(bytes.end, value.len());
        }
        let leading = self.breaks_before(bytes.start, value.len() - content.len());
        let trailing = content.len() - content.trim_end_matches('\n').len();
        leading + &fold::block(&self.spelling(bytes), indent, is_folded, trailing)
    }

    fn breaks_before(&self, end: usize, count: usize) -> String {
        let start = self.text.get(..end).unwrap_or_default().trim_end_matches([' ', '\n']).len();
        let breaks: Vec<char> = self.spelling(start..end).chars().filter(|c| *c != ' ').collect();
        let supplied = std::iter::repeat_n(&'\n', count.saturating_sub(breaks.len()));
        breaks[breaks.len().saturating_sub(count)..].iter().chain(supplied).collect()
    }

    /// A part of the text with its U+2028 and U+2029. U+0085 is only ever a newline.
    fn spelling(&self, bytes: Range<usize>) -> String {
        let original = |at: usize| {
            let index = self.replaced.binary_search_by_key(&at, |replaced| replaced.at).ok()?;
            Some(self.replaced[index].character).filter(|c| *c != '\u{85}')
        };
        let characters = self.text.get(bytes.clone()).unwrap_or_default().char_indices();
        characters
            .map(|(at, c)| if c == '\n' { original(bytes.start + at).unwrap_or(c) } else { c })
            .collect()
    }
}

/// kubectl divides a stream only at newlines, and drops all but the first document of each part.
pub fn refuse_hidden_marker(text: &str) -> Result<(), String> {
    let is_marker = |part: &str| {
        part.strip_prefix("---").is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t']))
    };
    for (index, line) in text.lines().enumerate() {
        if let Some(character) = line.chars().find(|c| UNICODE_BREAKS.contains(c))
            && line.split(UNICODE_BREAKS).any(is_marker)
        {
            let name = name(character);
            return Err(format!(
                "line {}: `---` shares its line with {name}; put a newline there",
                index + 1
            ));
        }
    }
    Ok(())
}

pub fn name(character: char) -> String {
    format!("U+{:04X}", u32::from(character))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use crate::format::yaml::{Flavour, Layout, read, read_by};

    /// `N`, `L` and `P` stand for the three characters, as they do in YAML's escapes.
    fn spelt(text: &str) -> String {
        text.replace('N', "\u{85}").replace('L', "\u{2028}").replace('P', "\u{2029}")
    }

    #[rstest]
    #[case::between_items("- aL- bN- cP", json!(["a", "b", "c"]))]
    #[case::after_a_comment("a: 1 # xLb: 2", json!({"a": 1, "b": 2}))]
    #[case::plain("a: b L cN d\nP e", json!({"a": "bLc dPe"}))]
    #[case::after_a_carriage_return("a\rNb\r\nLc", json!("a\nbLc"))]
    #[case::single_quoted("a: ' b'' L c\nP'", json!({"a": " b'LcP"}))]
    #[case::double_quoted(r#"a: "b L\n\ Pc\L d\LPeNf""#, json!({"a": "bL\n PcdPe f"}))]
    #[case::literal("a: |LP  bL   cN  dP\ne: 1", json!({"a": "PbL c\ndP", "e": 1}))]
    #[case::stripped("a: |-\n  bL  cL\n", json!({"a": "bLc"}))]
    #[case::kept("- |+\n  bL\nP- |+\nL- 1", json!(["bL\nP", "L", 1]))]
    #[case::folded(">\n a\n bL cN d\nP e\n  f\n", json!("a bLc dPe\n f\n"))]
    fn reads_as_go_yaml_does(
        #[case] text: &str,
        #[case] value: Value,
        #[values(Flavour::Kubectl, Flavour::Tanka)] rules: Flavour,
    ) {
        let value: Value = serde_json::from_str(&spelt(&value.to_string())).unwrap();
        assert_eq!(read_by(rules, &spelt(text)), Ok(vec![value]));
    }

    #[rstest]
    #[case("a: 'bLc'\nd: |\n  ePf\n", "line 3: ", "U+2029 on line 3 is a line break in YAML")]
    #[case("a: 1\nb: 2L---\nc: 3", "line 2: ", "`---` shares its line with U+2028; put a newline there")]
    fn names_the_character_and_an_editors_line(#[case] text: &str, #[case] start: &str, #[case] end: &str) {
        let error = read(&spelt(text)).unwrap_err();
        assert!(error.starts_with(start) && error.ends_with(end), "{error}");
    }

    #[test]
    fn fields_are_found_on_an_editors_lines() {
        let text = spelt("a: 'bLc'Nd: 1\ne: 2\n");
        let find = |path: &str| Layout::of(&text).find(0, &path.parse().unwrap());
        assert_eq!([find("d"), find("e")], [Some((1, "1 | d: 1".into())), Some((2, "2 | e: 2".into()))]);
    }
}
