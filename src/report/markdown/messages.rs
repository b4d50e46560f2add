//! The errors and warnings of a run, in its Markdown report.

use super::MAX_BYTES;
use super::syntax::code_block_within;
use crate::base::diagnostic::Diagnostic;
use crate::report::printable_message;

/// The errors may take this much of the report, and so may the warnings.
const MAX_BLOCK_BYTES: usize = MAX_BYTES / 12;

/// The errors and warnings of a run.
#[derive(Clone, Copy)]
pub struct Messages<'a> {
    pub errors: &'a [Diagnostic],
    pub warnings: &'a [Diagnostic],
}

impl Messages<'_> {
    pub(super) fn is_empty(self) -> bool {
        self.errors.is_empty() && self.warnings.is_empty()
    }

    /// An alert and a code block for the errors, if there are any.
    pub(super) fn errors_text(self) -> String {
        if self.errors.is_empty() {
            return String::new();
        }
        let count = self.errors.len();
        let alert = format!(
            "> [!CAUTION]\n> **This may not be the whole change, and `update` would write nothing. Errors: {count}**\n\n"
        );
        alert + &block(self.errors.iter().map(|error| format!("error: {error}")))
    }

    /// The same for the warnings.
    pub(super) fn warnings_text(self) -> String {
        if self.warnings.is_empty() {
            return String::new();
        }
        let alert = format!("> [!WARNING]\n> **Warnings: {}**\n\n", self.warnings.len());
        alert + &block(self.warnings.iter().map(|warning| format!("warning: {}", warning.on_one_line())))
    }
}

fn block(messages: impl Iterator<Item = String>) -> String {
    let mut lines = Vec::new();
    for message in messages {
        lines.extend(printable_message(&message).lines().map(String::from));
    }
    code_block_within("", &lines, MAX_BLOCK_BYTES) + "\n"
}
