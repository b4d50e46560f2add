//! The report that a command must print on standard output, whether it ends by itself, by an error or by a signal.

use std::sync::Arc;

use parking_lot::Mutex;

use super::json::JsonReport;
use super::markdown::{self, Messages};
use super::{Console, apps, diff};
use crate::base::diagnostic::{Diagnostic, Errors, Result};

/// The form of a command's report, which its flags decide.
#[derive(Default)]
pub enum ReportForm {
    /// There is no report, so an error leaves standard output empty.
    #[default]
    None,
    /// The JSON of `diff`, `validate` and the commands that write.
    Json(JsonReport),
    /// The output of `diff -o summary`.
    DiffSummary,
    /// The output of `diff -o markdown`.
    DiffMarkdown,
    /// The JSON of `list`, `status` and `history`.
    AppsJson,
}

/// Prints a command's report exactly once, from whichever thread ends the command.
pub struct ClosingReport {
    console: Arc<Console>,
    form: ReportForm,
    /// Whether the report has been printed. It is locked while the report is being printed.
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

    /// The report of a command that ends now. `failure` has its errors, if it has failed.
    pub fn text(&self, failure: Option<&Errors>) -> String {
        let errors: &[Diagnostic] = match failure {
            Some(failure) => &failure.0,
            None => &[],
        };
        let warnings = &self.console.warnings();
        match &self.form {
            ReportForm::None => String::new(),
            ReportForm::Json(report) => report.text(failure, warnings),
            ReportForm::DiffSummary => diff::error_lines(errors),
            ReportForm::DiffMarkdown => markdown::text(&[], Messages { errors, warnings }),
            ReportForm::AppsJson => apps::errors_as_json(failure, warnings),
        }
    }

    /// Prints the report, unless that has been done. A second caller waits until all of it is printed.
    pub fn print(&self, errors: Option<&Errors>) -> Result<()> {
        let mut is_printed = self.is_printed.lock();
        if *is_printed {
            return Ok(());
        }
        *is_printed = true;
        super::print(&self.text(errors))
    }

    /// Prints `text`, which is the command's result, in place of the report.
    pub fn print_instead(&self, text: &str) -> Result<()> {
        let mut is_printed = self.is_printed.lock();
        *is_printed = true;
        super::print(text)
    }
}
