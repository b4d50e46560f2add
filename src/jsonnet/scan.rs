//! Splits Jsonnet source into strings, comments and code, as the language defines them.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token {
    /// `'…'` or `"…"`.
    Quoted,
    /// `@'…'` or `@"…"`.
    Verbatim,
    /// `|||` … `|||`.
    TextBlock,
    BlockComment,
    /// White space, or a comment to the end of the line.
    Blank,
    /// A name, a keyword or a number.
    Word,
    Symbol,
}

/// Tokens that cover all of `code`. One that is never closed runs to the end.
pub fn tokens(code: &str) -> impl Iterator<Item = (Token, Range<usize>)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (token, length) = first_token(&code[at..])?;
        let start = at;
        at += length.unwrap_or(code.len() - at);
        Some((token, start..at))
    })
}

fn first_token(code: &str) -> Option<(Token, Option<usize>)> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let bytes = code.as_bytes();
    Some(match bytes {
        [] => return None,
        [b'"' | b'\'', ..] => (Token::Quoted, quoted_length(bytes)),
        [b'@', b'"' | b'\'', ..] => (Token::Verbatim, verbatim_length(bytes)),
        [b'|', b'|', b'|', ..] => (Token::TextBlock, text_block_length(code)),
        [b'/', b'*', ..] => (Token::BlockComment, code[2..].find("*/").map(|end| end + 4)),
        [b'/', b'/', ..] | [b'#', ..] => (Token::Blank, code.find('\n')),
        [byte, ..] if byte.is_ascii_whitespace() => {
            (Token::Blank, bytes.iter().position(|b| !b.is_ascii_whitespace()))
        }
        [b'0'..=b'9', ..] => {
            let goes_on =
                |pair: &[u8]| is_word(&pair[1]) || matches!(pair, [_, b'.'] | [b'e' | b'E', b'+' | b'-']);
            (Token::Word, bytes.windows(2).position(|pair| !goes_on(pair)).map(|last| last + 1))
        }
        [byte, ..] if is_word(byte) => (Token::Word, bytes.iter().position(|b| !is_word(b))),
        _ => (Token::Symbol, code.chars().next().map(char::len_utf8)),
    })
}

fn quoted_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        match *bytes.get(at)? {
            b'\\' => at += 2,
            byte if byte == bytes[0] => return Some(at + 1),
            _ => at += 1,
        }
    }
}

fn verbatim_length(bytes: &[u8]) -> Option<usize> {
    let (quote, mut at) = (bytes[1], 2);
    loop {
        at += bytes[at..].iter().position(|byte| *byte == quote)? + 1;
        if bytes.get(at) != Some(&quote) {
            return Some(at);
        }
        at += 1;
    }
}

/// A text block ends at the first line that lacks its first line's indentation.
fn text_block_length(code: &str) -> Option<usize> {
    let mut at = code.find('\n')? + 1;
    let mut indent = None;
    for line in code[at..].split_inclusive('\n') {
        let margin = &line[..line.len() - line.trim_start_matches([' ', '\t']).len()];
        if line != "\n" && (margin.is_empty() || !line.starts_with(*indent.get_or_insert(margin))) {
            return line[margin.len()..].starts_with("|||").then_some(at + margin.len() + 3);
        }
        at += line.len();
    }
    None
}
