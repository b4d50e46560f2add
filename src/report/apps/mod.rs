//! The output of `list`, `status` and `history`. It holds no value of any object.

pub mod history;
pub mod list;
pub mod status;

use serde_json::{Value, json};

use super::json::{diagnostics, scrub};
use crate::base::diagnostic::{Diagnostic, Errors};

/// The version of each of these JSON reports.
const VERSION: u32 = 1;

/// The text of a table's cell, which is a dash if there is none.
fn or_dash(text: Option<String>) -> String {
    text.filter(|text| !text.is_empty()).unwrap_or_else(|| "-".into())
}

/// The JSON report of one of these commands that has failed before it had a result.
pub fn errors_as_json(errors: Option<&Errors>, warnings: &[Diagnostic]) -> String {
    let Some(errors) = errors else { return String::new() };
    format!("{:#}\n", with_messages(json!({"version": VERSION}), errors, warnings))
}

/// Adds `errors` and `warnings` to one of these JSON reports, if there are any.
pub fn with_messages(mut report: Value, errors: &Errors, warnings: &[Diagnostic]) -> Value {
    for (name, messages) in [("errors", &errors.0[..]), ("warnings", warnings)] {
        if !messages.is_empty() {
            report[name] = diagnostics(messages);
            scrub(&mut report[name]);
        }
    }
    report
}
