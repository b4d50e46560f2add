//! Everything that kubemeld prints.

pub mod apps;
mod closing;
mod condensed;
mod console;
mod crd_changes;
pub mod diff;
pub mod export;
mod export_folder;
pub mod file_name;
pub mod github;
mod images;
pub mod json;
pub mod markdown;
mod remarks;
pub mod show;
pub mod source;
pub mod table;
pub mod tanka_export;
mod unified;
pub mod view;
mod words;

use std::io::{self, ErrorKind, Write};
use std::sync::OnceLock;

pub use closing::{ClosingReport, ReportForm};
pub use console::Console;

use crate::base::diagnostic::{Context, Result};
use crate::base::notice::EnvironmentId;
use crate::object::secret::{self, SENSITIVE};

/// Writes to standard output. A reader that has gone, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context(|| "cannot write to standard output".into()),
    }
}

/// The value of `--color`.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Colour {
    /// On a terminal, unless NO_COLOR is set
    Auto,
    Always,
    Never,
}

static COLOUR: OnceLock<Colour> = OnceLock::new();

/// Sets whether output is coloured. Call it once, before anything is printed.
pub fn choose_colour(choice: Colour) {
    COLOUR.get_or_init(|| choice);
}

/// Whether to colour what goes to `stream`.
fn wants_colour(stream: &impl io::IsTerminal) -> bool {
    let variable = |name| std::env::var_os(name).unwrap_or_default();
    match COLOUR.get() {
        Some(Colour::Auto) | None => {
            stream.is_terminal() && variable("NO_COLOR").is_empty() && variable("TERM") != "dumb"
        }
        Some(choice) => *choice == Colour::Always,
    }
}

/// Wraps `text` in the escape codes of `style`, if `colour` is on.
fn paint(text: &str, style: anstyle::Style, colour: bool) -> String {
    if colour { format!("{style}{text}{style:#}") } else { text.into() }
}

/// Makes text from a config or a server fit to show. It masks decrypted values, and spells out the characters that
/// would steer a terminal or reorder a line.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in SENSITIVE.scrub(text).chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let steers = c.is_control() && !matches!(c, '\n' | '\t');
        if reorders || steers { out.extend(c.escape_default()) } else { out.push(c) }
    }
    out
}

/// Makes an error, a warning or a line of a log fit to show. Beyond what [`printable`] does, it masks the values of
/// Secrets, since a server, a controller or a program may have put any of them into a message.
fn printable_message(message: &str) -> String {
    printable(&secret::scrub_message(message))
}

/// The `[environment] ` that starts a line about one environment of many. It is empty if there is no environment.
fn environment_prefix(environment: Option<&EnvironmentId>) -> String {
    match environment {
        Some(environment) => format!("[{environment}] "),
        None => String::new(),
    }
}

#[cfg(test)]
mod tests {
    #[rstest::rstest]
    #[case("a\u{1b}[2Jb\r", "a\\u{1b}[2Jb\\r")]
    #[case("a\u{202e}b\u{2066}", "a\\u{202e}b\\u{2066}")]
    #[case("שלום\tcafé\n", "שלום\tcafé\n")]
    fn text_cannot_steer_a_terminal(#[case] text: &str, #[case] shown: &str) {
        assert_eq!(super::printable(text), shown);
    }
}
