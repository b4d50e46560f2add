//! The report that a command owes to standard output, whether it ends by itself, by an error or by a signal.

use std::sync::Arc;

use parking_lot::Mutex;

use super::json::JsonReport;
use super::markdown::{self, Messages};
use super::{Console, diff, inventory};
use crate::base::diagnostic::{Diagnostic, Errors, Result};

/// The form of a command's report, which its flags decide.
#[derive(Default)]
pub enum ReportForm {
    /// An error leaves standard output empty.
    #[default]
    None,
    Json(JsonReport),
    DiffSummary,
    DiffMarkdown,
    /// The JSON of `list` and `status`.
    InventoryJson,
}

pub struct ClosingReport {
    console: Arc<Console>,
    form: ReportForm,
    /// Whether the report is out. It is locked while the report is printed.
    is_printed: Mutex<bool>,
}

impl ClosingReport {
    pub fn new(console: Arc<Console>, form: ReportForm) -> Self {
        Self { console, form, is_printed: Mutex::new(false) }
    }

    /// The JSON report that the command fills in as it goes, if it ends with one.
    pub fn json(&self) -> Option<&JsonReport> {
        if let ReportForm::Json(report) = &self.form { Some(report) } else { None }
    }

    /// The report of a command that ends now, with `failure` if it has failed.
    pub fn text(&self, failure: Option<&Errors>) -> String {
        let errors: &[Diagnostic] = failure.map_or(&[], |failure| &failure.0);
        let warnings = &self.console.warnings();
        match &self.form {
            ReportForm::None => String::new(),
            ReportForm::Json(report) => report.text(failure, warnings),
            ReportForm::DiffSummary => diff::error_lines(errors),
            ReportForm::DiffMarkdown => markdown::text(&[], Messages { errors, warnings }),
            ReportForm::InventoryJson => inventory::errors_as_json(failure, warnings),
        }
    }

    /// Prints the report, unless that has been done. A second caller waits until it is out whole.
    pub fn print(&self, errors: Option<&Errors>) -> Result<()> {
        let mut is_printed = self.is_printed.lock();
        if std::mem::replace(&mut *is_printed, true) {
            return Ok(());
        }
        super::print(&self.text(errors))
    }

    /// Prints `text`, which is the command's result, in place of the report.
    pub fn print_instead(&self, text: &str) -> Result<()> {
        let mut is_printed = self.is_printed.lock();
        *is_printed = true;
        super::print(text)
    }
}
