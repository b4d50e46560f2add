//! What is deployed and where it came from: `docs/inventory.md`.

mod deleting;
mod origin;
mod status;

use serde_json::Value;

use crate::harness::{Outcome, Scenario};

/// `TAG` stands for the scenario's own.
fn run(s: &Scenario, line: &str) -> Outcome {
    s.run(&Vec::from_iter(line.replace("TAG", &s.namespace).split(' ')))
}

fn report(outcome: &Outcome) -> Value {
    outcome.stdout.parse().unwrap_or_else(|_| panic!("{outcome}"))
}
