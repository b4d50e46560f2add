//! The report that a command still owes to standard output, whether it ends by itself, by an error or by a signal.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::Console;
use crate::base::diagnostic::{Diagnostic, Failure, Result};

/// Makes the report from the failure, if there is one, and the warnings.
type Wording = Box<dyn Fn(Option<&Failure>, &[Diagnostic]) -> String + Send>;

pub struct ClosingReport {
    console: Arc<Console>,
    wording: Mutex<Option<Wording>>,
}

impl ClosingReport {
    pub fn new(console: Arc<Console>) -> Self {
        Self { console, wording: Mutex::default() }
    }

    fn wording(&self) -> MutexGuard<'_, Option<Wording>> {
        self.wording.lock()
    }

    pub fn set(&self, wording: impl Fn(Option<&Failure>, &[Diagnostic]) -> String + Send + 'static) {
        *self.wording() = Some(Box::new(wording));
    }

    pub fn warnings(&self) -> Vec<Diagnostic> {
        self.console.warnings()
    }

    /// What [`Self::print`] would print.
    pub fn text(&self, failure: &Failure) -> String {
        self.wording().as_ref().map(|wording| wording(Some(failure), &self.warnings())).unwrap_or_default()
    }

    /// Prints the report, unless that has been done. A second caller waits until it is out whole.
    pub fn print(&self, failure: Option<&Failure>) -> Result<()> {
        let mut owed = self.wording();
        let Some(wording) = owed.take() else { return Ok(()) };
        super::print(&wording(failure, &self.warnings()))
    }

    /// Prints `text` in place of the report.
    pub fn print_instead(&self, text: &str) -> Result<()> {
        let mut owed = self.wording();
        *owed = None;
        super::print(text)
    }
}
