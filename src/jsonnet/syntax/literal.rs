//! Strings and numbers as they are written.

use std::borrow::Cow;

/// The offset of an error in a literal, and its message.
pub type Malformed = (usize, &'static str);

const UNCLOSED: Malformed = (0, "this string is never closed");

/// The value of a string that has been read once already. A name stands for itself.
pub fn string(token: &str) -> Cow<'_, str> {
    if !token.starts_with(['"', '\'', '@', '|']) {
        return token.into();
    }
    if token.starts_with(['"', '\'']) && !token.contains('\\') {
        return token[1..token.len() - 1].into();
    }
    let mut value = String::with_capacity(token.len());
    read_string(token, &mut |piece| value += piece).map_or(token.into(), |_| value.into())
}

/// The length of the string that `rest` starts with. `take` gets its value piece by piece.
pub fn read_string(rest: &str, take: &mut impl FnMut(&str)) -> Result<usize, Malformed> {
    match rest.as_bytes() {
        [b'|', ..] => text_block(rest, take),
        [b'@', quote, ..] => verbatim(rest, *quote, take),
        _ => quoted(rest, take),
    }
}

fn quoted(rest: &str, take: &mut impl FnMut(&str)) -> Result<usize, Malformed> {
    let bytes = rest.as_bytes();
    let mut at = 1;
    loop {
        let end =
            at + bytes[at..].iter().position(|byte| *byte == bytes[0] || *byte == b'\\').ok_or(UNCLOSED)?;
        take(&rest[at..end]);
        if bytes[end] != b'\\' {
            return Ok(end + 1);
        }
        let (c, length) =
            escape(&rest[end..]).ok_or((end, "this escape is unknown; write \\\\ for a backslash"))?;
        take(c.encode_utf8(&mut [0; 4]));
        at = end + length;
    }
}

/// What the escape at the start of `rest` stands for, and its length.
fn escape(rest: &str) -> Option<(char, usize)> {
    let hex =
        |from: usize, to| rest.get(from..to)?.chars().try_fold(0, |sum, c| Some(sum * 16 + c.to_digit(16)?));
    let plain = match rest.as_bytes().get(1)? {
        byte @ (b'"' | b'\'' | b'\\' | b'/') => char::from(*byte),
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'x' => return Some((char::from_u32(hex(2, 4)?)?, 4)),
        b'u' => {
            let first = hex(2, 6)?;
            if let Some(c) = char::from_u32(first) {
                return Some((c, 6));
            }
            let second = hex(8, 12)?;
            if !rest[6..].starts_with("\\u") {
                return None;
            }
            let pair = char::decode_utf16([first as u16, second as u16]).next()?;
            return Some((pair.unwrap_or(char::REPLACEMENT_CHARACTER), 12));
        }
        _ => return None,
    };
    Some((plain, 2))
}

fn verbatim(rest: &str, quote: u8, take: &mut impl FnMut(&str)) -> Result<usize, Malformed> {
    let mut at = 2;
    loop {
        let end = at + rest[at..].find(char::from(quote)).ok_or(UNCLOSED)?;
        let is_doubled = rest.as_bytes().get(end + 1) == Some(&quote);
        take(&rest[at..end + usize::from(is_doubled)]);
        if !is_doubled {
            return Ok(end + 1);
        }
        at = end + 2;
    }
}

/// A block ends at the first line that is not empty and lacks its first line's indentation.
fn text_block(rest: &str, take: &mut impl FnMut(&str)) -> Result<usize, Malformed> {
    let drops_last_newline = rest[3..].starts_with('-');
    let body = rest[3 + usize::from(drops_last_newline)..].trim_start_matches([' ', '\t', '\r']);
    let mut body = body.strip_prefix('\n').ok_or((0, "a text block must start on the line after |||"))?;
    let margin_of = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let first = body.trim_start_matches('\n');
    let indent = &first[..margin_of(first)];
    if indent.is_empty() {
        return Err((rest.len() - first.len(), "the first line of a text block must be indented"));
    }
    let mut separator = "";
    while let Some(line) = body.strip_prefix(indent).or(body.starts_with('\n').then_some(body)) {
        let (line, after) = line.split_once('\n').ok_or((0, "this text block is never closed"))?;
        take(separator);
        take(line);
        separator = "\n";
        body = after;
    }
    if !drops_last_newline {
        take("\n");
    }
    match body[margin_of(body)..].strip_prefix("|||") {
        Some(after) => Ok(rest.len() - after.len()),
        None if body.is_empty() => Err((0, "this text block is never closed")),
        None => {
            Err((rest.len() - body.len(), "this line is indented less than its text block, but is no |||"))
        }
    }
}

/// The length of the number that `rest` starts with. Single underscores may stand between digits.
pub fn number_length(rest: &str) -> Result<usize, Malformed> {
    let bytes = rest.as_bytes();
    let digits = |mut at: usize| {
        if !bytes.get(at).is_some_and(u8::is_ascii_digit) {
            return Err((at, "this number lacks a digit"));
        }
        while let [b'0'..=b'9', ..] | [b'_', b'0'..=b'9', ..] = bytes[at..] {
            at += 1;
        }
        Ok(at)
    };
    let mut at = digits(0)?;
    if at > 1 && bytes[0] == b'0' {
        return Err((0, "a number may not start with 0; for octal, use std.parseOctal"));
    }
    if bytes.get(at) == Some(&b'.') {
        at = digits(at + 1)?;
    }
    match bytes[at..] {
        [b'e' | b'E', b'+' | b'-', ..] => digits(at + 2),
        [b'e' | b'E', ..] => digits(at + 1),
        _ => Ok(at),
    }
}
