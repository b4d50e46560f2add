//! The errors and warnings of a run, at the top of its Markdown report.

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

    /// An alert and a code block for the errors, and then for the warnings, if there are any.
    pub(super) fn text(self) -> String {
        let mut out = String::new();
        if !self.errors.is_empty() {
            let count = self.errors.len();
            out += &format!(
                "> [!CAUTION]\n> **This may not be the whole change, and `update` would write nothing. Errors: {count}**\n\n"
            );
            out += &block(self.errors.iter().map(|error| format!("error: {error}")));
        }
        if !self.warnings.is_empty() {
            out += &format!("> [!WARNING]\n> **Warnings: {}**\n\n", self.warnings.len());
            out += &block(self.warnings.iter().map(|warning| format!("warning: {}", warning.on_one_line())));
        }
        out
    }
}

fn block(messages: impl Iterator<Item = String>) -> String {
    let mut lines = Vec::new();
    for message in messages {
        lines.extend(printable_message(&message).lines().map(String::from));
    }
    code_block_within("", &lines, MAX_BLOCK_BYTES) + "\n"
}
