//! Which form go-yaml gives a string, and how it escapes it.

use super::breaks::is_break;

pub enum Quoting {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Block,
}

pub fn form(text: &str, is_retyped: fn(&str) -> bool) -> Quoting {
    let pairs = || text.chars().zip(text.chars().skip(1));
    let pads_a_line = pairs().any(|(c, next)| c == ' ' && is_break(next));
    let indents_a_line = pairs().any(|(c, next)| is_break(c) && next == ' ');
    if pads_a_line || text.contains(|c| c != '\t' && !is_printable(c)) {
        Quoting::DoubleQuoted
    } else if text.contains('\n') {
        if text.ends_with(' ') { Quoting::DoubleQuoted } else { Quoting::Block }
    } else if text.contains('\t') || indents_a_line || is_retyped(text) {
        Quoting::DoubleQuoted
    } else if looks_like_syntax(text) {
        Quoting::SingleQuoted
    } else {
        Quoting::Plain
    }
}

/// Whether a key can stand before its colon. Any other key goes on a line of its own, after `?`.
pub fn is_simple_key(key: &str) -> bool {
    key.len() <= 128 && !key.contains(is_break)
}

pub fn block_header(text: &str, indent: usize) -> String {
    let chomping = match text.strip_suffix(is_break) {
        None => "-",
        Some(rest) if rest.is_empty() || rest.ends_with(is_break) => "+",
        Some(_) => "",
    };
    let hides_its_indent = text.starts_with(|c| c == ' ' || is_break(c));
    if hides_its_indent { format!("|{indent}{chomping}") } else { format!("|{chomping}") }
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

/// go-yaml leaves out everything above U+FFFF, and so every emoji.
fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}

/// What goes between double quotes.
pub fn escaped(text: &str) -> String {
    // go-yaml means to escape a byte-order mark, but looks for it only at the start.
    let escape_all = text.starts_with('\u{feff}');
    let mut out = String::new();
    for c in text.chars() {
        if escape_all || !is_printable(c) || is_break(c) || matches!(c, '"' | '\\') {
            out += &escape(c);
        } else {
            out.push(c);
        }
    }
    out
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
