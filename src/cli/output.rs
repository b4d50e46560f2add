//! Where a command's messages and its report go, and how its end is reported.

use std::process::ExitCode;
use std::sync::Arc;

use super::flags::Global;
use crate::base::diagnostic::Result;
use crate::jsonnet::guard::{self, FatalMessage};
use crate::report::{self, ClosingReport, Console, ReportForm};

/// A command's standard error and standard output.
#[derive(Clone)]
pub struct Output {
    /// The messages, which go to standard error.
    pub console: Arc<Console>,
    /// The report that the command prints on standard output, however it ends.
    pub report: Arc<ClosingReport>,
}

impl Output {
    pub fn new(flags: &Global, form: ReportForm) -> Self {
        report::choose_colour(flags.color);
        let console = Console::new(flags.verbose);
        let output = Self { report: ClosingReport::new(console.clone(), form).into(), console };
        // A runaway evaluation ends the process, and must end it with the report too.
        let Self { console, report } = output.clone();
        guard::set_fatal_message(move |errors| FatalMessage {
            stdout: report.text(Some(errors)),
            stderr: console.errors_text(errors),
        });
        output
    }

    /// Prints the report and any errors, and gives the exit code.
    pub fn finish(&self, outcome: Result<ExitCode>) -> ExitCode {
        self.console.clear();
        let printed = self.report.print(outcome.as_ref().err());
        match (outcome, printed) {
            (Ok(code), Ok(())) => code,
            (Err(errors), _) | (_, Err(errors)) => {
                self.console.errors(&errors);
                ExitCode::FAILURE
            }
        }
    }
}
