//! Which form a string takes, and how it is escaped.

use super::typing;
use crate::yaml::marshal::is_retyped;

pub enum Form {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Block,
}

pub fn form(text: &str) -> Form {
    let pairs = || text.chars().zip(text.chars().skip(1));
    let pads_a_line = pairs().any(|(c, next)| c == ' ' && is_break(next));
    let indents_a_line = pairs().any(|(c, next)| is_break(c) && next == ' ');
    if pads_a_line || text.contains(|c| c != '\t' && !is_printable(c)) {
        Form::DoubleQuoted
    } else if text.contains('\n') {
        if text.ends_with(' ') { Form::DoubleQuoted } else { Form::Block }
    } else if text.contains('\t') || indents_a_line || needs_double_quotes(text) {
        Form::DoubleQuoted
    } else if looks_like_syntax(text) {
        Form::SingleQuoted
    } else {
        Form::Plain
    }
}

/// What v2 would retype stays quoted, for the sake of older readers.
fn needs_double_quotes(text: &str) -> bool {
    typing::odd_integer(text).map_or_else(|| is_retyped(text), |(name, _)| name != "str")
}

fn looks_like_syntax(text: &str) -> bool {
    text.starts_with(|c| " !\"#%&'*,>@[]`{|}".contains(c))
        || text.ends_with([' ', ':'])
        || text.contains(is_break)
        || matches!(text, "-" | "?")
        || ["- ", "? ", "---", "..."].iter().any(|start| text.starts_with(start))
        || text.contains(": ")
        || text.contains(" #")
}

pub fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// go-yaml leaves out everything above U+FFFF, and so every emoji.
fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}

pub fn double_quoted(text: &str) -> String {
    // go-yaml means to escape a byte-order mark, but looks for it only at the start.
    let escape_all = text.starts_with('\u{feff}');
    let mut out = String::from('"');
    for c in text.chars() {
        if escape_all || !is_printable(c) || is_break(c) || matches!(c, '"' | '\\') {
            out += &escape(c);
        } else {
            out.push(c);
        }
    }
    out + "\""
}

fn escape(c: char) -> String {
    const NAMED: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}";
    const NAMES: &str = "0abtnvfre\"\\N_LP";
    match (NAMED.chars().zip(NAMES.chars()).find(|(named, _)| *named == c), u32::from(c)) {
        (Some((_, name)), _) => format!("\\{name}"),
        (None, code @ ..=0xff) => format!("\\x{code:02X}"),
        (None, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (None, code) => format!("\\U{code:08X}"),
    }
}
