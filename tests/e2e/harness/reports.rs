//! Reads the JSON report that a run has printed.

use serde_json::Value;

use super::{Edit, Outcome};

pub fn report(outcome: &Outcome) -> Value {
    outcome.stdout.parse().unwrap_or_else(|_| panic!("{outcome}"))
}

/// Each object's name and `field`, from a JSON report.
#[track_caller]
pub fn reported(outcome: &Outcome, field: &str) -> Value {
    let report: Value = outcome.stdout.parse().unwrap();
    assert_eq!(report["success"], outcome.code != 1);
    report["objects"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| (entry.text("/name"), entry[field].clone()))
        .collect()
}
