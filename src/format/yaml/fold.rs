//! How the lines of a scalar are joined. Only a newline folds: U+2028 and U+2029 stay as they are.

use super::breaks::is_break;
use super::read::parser;

const BLANKS: [char; 2] = [' ', '\t'];

/// What the breaks between two lines of text become.
fn folded(breaks: &str) -> &str {
    if breaks == "\n" { " " } else { breaks.strip_prefix('\n').unwrap_or(breaks) }
}

/// The first line, the breaks after it, and the rest without its indentation.
fn first_line(text: &str) -> Option<(&str, String, &str)> {
    let (line, after) = text.split_at(text.find(is_break)?);
    let rest = after.trim_start_matches(|c| is_break(c) || BLANKS.contains(&c));
    Some((line, after[..after.len() - rest.len()].replace(BLANKS, ""), rest))
}

pub fn plain(mut text: &str) -> String {
    let mut out = String::new();
    while let Some((line, breaks, rest)) = first_line(text) {
        out.extend([line.trim_end_matches(BLANKS), folded(&breaks)]);
        text = rest;
    }
    out + text
}

/// A string as it is read back if, between quotes, only its spaces and U+0085 are left unescaped.
pub fn at_next_lines(mut text: &str) -> String {
    let mut out = String::new();
    while let Some((line, after)) = text.split_once('\u{85}') {
        text = after.trim_start_matches([' ', '\u{85}']);
        let further = after[..after.len() - text.len()].matches('\u{85}').count();
        out.extend([line.trim_end_matches(' '), folded(&"\n".repeat(1 + further))]);
    }
    out + text
}

/// `text` includes the quotes.
pub fn single_quoted(text: &str) -> String {
    let inside = text.strip_prefix('\'').and_then(|text| text.strip_suffix('\''));
    plain(inside.unwrap_or(text)).replace("''", "'")
}

/// `text` includes the quotes. It is put on one line, so that the parser can undo its escapes.
pub fn double_quoted(mut text: &str) -> Result<String, String> {
    let ends_in_escape = |text: &str| (text.len() - text.trim_end_matches('\\').len()) % 2 == 1;
    let mut joined = String::new();
    while let Some((line, breaks, rest)) = first_line(text) {
        let trimmed = line.trim_end_matches(BLANKS);
        let (line, breaks) = if ends_in_escape(line) {
            (&line[..line.len() - 1], breaks.strip_prefix(is_break).unwrap_or_default())
        } else {
            (&line[..trimmed.len() + usize::from(ends_in_escape(trimmed))], folded(&breaks))
        };
        joined.extend([line, &breaks.replace('\n', "\\n")]);
        text = rest;
    }
    joined += text;
    let mut events = parser(&joined).map_while(Result::ok);
    let value = events.find_map(|(event, _)| event.scalar().map(|(value, _)| value.to_owned()));
    value.ok_or_else(|| "a quoted string cannot be read".into())
}

/// `text` starts at the block's first character. Of the breaks after its last, `trailing` are kept.
pub fn block(text: &str, indent: usize, is_folded: bool, trailing: usize) -> String {
    let mut out = String::new();
    let mut breaks = String::new();
    let mut last_may_fold = false;
    for (index, line) in text.split_inclusive(is_break).enumerate() {
        let margin =
            if index == 0 { 0 } else { line.bytes().take(indent).take_while(|c| *c == b' ').count() };
        let (content, end) = line[margin..].split_at(line[margin..].trim_end_matches(is_break).len());
        if !content.is_empty() {
            let may_fold = is_folded && !content.starts_with(BLANKS);
            out.extend([if last_may_fold && may_fold { folded(&breaks) } else { &breaks }, content]);
            breaks.clear();
            last_may_fold = may_fold;
        }
        breaks += end;
    }
    out.extend(breaks.chars().chain(std::iter::repeat('\n')).take(trailing));
    out
}
