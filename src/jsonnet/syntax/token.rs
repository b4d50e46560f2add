//! Splits source into tokens.

use super::{CompileError, Span, literal};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenKind {
    Name,
    Number,
    String,
    /// A keyword, an operator or punctuation. Each colon is a token of its own.
    Symbol,
    End,
}

#[derive(Clone, Copy)]
pub struct Token {
    pub kind: TokenKind,
    pub span: Span,
}

/// The first token at or after `from`.
pub fn next(text: &str, from: u32) -> Result<Token, CompileError> {
    let start = skip_blanks(text, from as usize)?;
    let rest = &text[start..];
    let of_literal = |(at, cause): literal::Malformed| CompileError::syntax(start + at, cause);
    let (kind, length) = match rest.as_bytes() {
        [] => (TokenKind::End, 0),
        [b'"' | b'\'', ..] | [b'@', b'"' | b'\'', ..] | [b'|', b'|', b'|', ..] => {
            (TokenKind::String, literal::read_string(rest, &mut |_| ()).map_err(of_literal)?)
        }
        [b'0'..=b'9', ..] => (TokenKind::Number, literal::number_length(rest).map_err(of_literal)?),
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
            let length =
                rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count();
            (if is_keyword(&rest[..length]) { TokenKind::Symbol } else { TokenKind::Name }, length)
        }
        [b'=' | b'!' | b'<' | b'>', b'=', ..] => (TokenKind::Symbol, 2),
        [first @ (b'|' | b'&' | b'<' | b'>'), second, ..] if first == second => (TokenKind::Symbol, 2),
        [b'`', b'`', b'`', ..] => return Err(CompileError::syntax(start, "remove this Markdown code fence")),
        [byte, ..] if b"{}[]().,;:$=!<>|&^~+-*/%".contains(byte) => (TokenKind::Symbol, 1),
        _ => return Err(CompileError::syntax(start, stray(rest))),
    };
    Ok(Token { kind, span: Span { start: start as u32, end: (start + length) as u32 } })
}

fn stray(rest: &str) -> &'static str {
    match rest.chars().next() {
        Some('‘' | '’' | '“' | '”') => "this is a typographic quote; write ' or \"",
        Some(c) if c.is_whitespace() || c == '\u{feff}' => "this is no ordinary space; replace it with one",
        _ => "this character may stand only in a string or a comment",
    }
}

fn skip_blanks(text: &str, mut at: usize) -> Result<usize, CompileError> {
    loop {
        at += match &text.as_bytes()[at..] {
            [b' ' | b'\t' | b'\n' | b'\r', ..] => 1,
            [b'#', ..] | [b'/', b'/', ..] => text[at..].find('\n').unwrap_or(text.len() - at),
            [b'/', b'*', ..] => {
                text[at + 2..]
                    .find("*/")
                    .ok_or_else(|| CompileError::syntax(at, "this comment is never closed"))?
                    + 4
            }
            _ => return Ok(at),
        };
    }
}

fn is_keyword(word: &str) -> bool {
    matches!(word, "if" | "then" | "else" | "for" | "in" | "local" | "function" | "assert" | "error")
        || matches!(word, "import" | "importstr" | "importbin" | "tailstrict")
        || matches!(word, "null" | "true" | "false" | "self" | "super")
}
