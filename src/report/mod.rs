//! Everything that kubemeld prints.

mod console;
pub mod diff;
pub mod export;
pub mod file_name;
pub mod json;
pub mod markdown;
mod redact;
pub mod show;
pub mod source;
mod unified;
pub mod view;

use std::io::{self, ErrorKind, Write};

pub use console::Console;

use crate::diagnostic::{Context, Result};

/// Writes to standard output. A reader that has gone, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context(|| "cannot write to standard output".into()),
    }
}

/// Whether to colour what goes to `stream`.
fn wants_colour(stream: &impl io::IsTerminal) -> bool {
    let variable = |name| std::env::var_os(name).unwrap_or_default();
    stream.is_terminal() && variable("NO_COLOR").is_empty() && variable("TERM") != "dumb"
}

fn paint(text: &str, style: anstyle::Style, colour: bool) -> String {
    if colour { format!("{style}{text}{style:#}") } else { text.into() }
}

/// Spells out the control characters in text from a config or a server, which a terminal would obey.
fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() && !matches!(c, '\n' | '\t') { out.extend(c.escape_default()) } else { out.push(c) }
    }
    out
}
