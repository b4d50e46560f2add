//! Puts text from a config or a server into Markdown, so that it is shown as it is.

use crate::base::diagnostic::clip;
use crate::report::printable;
use crate::report::words::LONG_LINE;

/// A line of a code block is clipped to this many characters.
/// It is above the length from which a line is cut down to its changes.
pub const MAX_LINE: usize = LONG_LINE + 100;
/// A name is clipped to this many characters.
pub const MAX_NAME: usize = 350;

/// Makes a code span for a table's cell. Anywhere else, even escaped, text can become a link or a mention.
pub fn code(text: &str) -> String {
    let text = printable(&clip(text, MAX_NAME));
    format!("`{}`", text.replace('`', "\\x60").replace('|', "\\x7c").replace('\n', " "))
}

/// Escapes `text` so that HTML sees nothing but characters in it.
pub fn escape_html(text: &str) -> String {
    let mut escaped = String::new();
    for character in printable(text).chars() {
        if character.is_alphanumeric() || " .,-/".contains(character) {
            escaped.push(character);
        } else {
            escaped += &format!("&#{};", u32::from(character));
        }
    }
    escaped
}

/// Makes a code block of as many `lines` as fit into `max_bytes`, and says how many are left out.
pub fn code_block_within(language: &str, lines: &[String], max_bytes: usize) -> String {
    let mut body = String::new();
    for (index, line) in lines.iter().enumerate() {
        let line = clip(line, MAX_LINE);
        if body.len() + line.len() > max_bytes {
            body += &format!("# … {} more lines are left out for size\n", lines.len() - index);
            break;
        }
        body += &line;
        body.push('\n');
    }
    code_block(language, &body)
}

/// Makes a code block of `body`. Its fence is longer than any run of backticks in `body`, so that none can close it.
pub fn code_block(language: &str, body: &str) -> String {
    let longest_run = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{body}{fence}\n")
}
