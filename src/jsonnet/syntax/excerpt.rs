//! A position in the text, as people are shown it.

use std::ops::Range;

use super::token::{self, TokenKind};

/// Gives the line and column of the offset `at`. Both count from 1, and the column counts characters.
pub fn line_and_column(text: &str, at: usize) -> (usize, usize) {
    let before = &text[..at];
    (before.matches('\n').count() + 1, before.chars().rev().take_while(|c| *c != '\n').count() + 1)
}

/// The numbered line, clipped to the field at `at`, with a caret beneath.
pub fn excerpt(text: &str, at: usize) -> String {
    const CONTEXT: usize = 100;
    let field = field_around(text, at);
    let start = text.ceil_char_boundary(field.start.max(at.saturating_sub(CONTEXT)));
    let before = text[start..at].trim_start();
    let after = text[at..field.end].trim_end();
    let after =
        after.char_indices().nth(CONTEXT).map_or(after.into(), |(end, _)| format!("{}…", &after[..end]));
    let line = line_and_column(text, at).0.to_string();
    format!("{line} | {before}{after}\n{} | {}^", " ".repeat(line.len()), " ".repeat(before.chars().count()))
}

/// The part of the line at `at` that lies within one field of one object. It goes by tokens, since a
/// text with a syntax error has no tree.
fn field_around(text: &str, at: usize) -> Range<usize> {
    let mut start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    let end = text[at..].find('\n').map_or(text.len(), |newline| at + newline);
    let mut open = Vec::new();
    let mut read = 0;
    while let Ok(token) = token::next(text, read)
        && (token.span.start as usize) < end
    {
        read = token.span.end;
        let symbol = if token.kind == TokenKind::Symbol { token.span.of(text) } else { "" };
        match symbol {
            "{" | "[" | "(" => open.push(symbol),
            "}" | "]" | ")" => open.truncate(open.len().saturating_sub(1)),
            _ => {}
        }
        if matches!(symbol, "{" | "}" | ";") || symbol == "," && open.last() == Some(&"{") {
            let position = token.span.start as usize;
            if position >= at {
                return start..position + usize::from(symbol != "}" || position == at);
            }
            start = start.max(position + 1);
        }
    }
    start..end
}
