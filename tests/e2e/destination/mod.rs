//! A run reaches the cluster and the namespace that its config names, and no other.

mod clusters;
mod environments;
mod flags;
mod namespaces;
mod omissions;
mod revisions;

use crate::harness::{Outcome, Sandbox, Scenario};

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

fn run(s: &Scenario, line: &str) -> Outcome {
    s.run(&words(line))
}

fn offline(sandbox: &Sandbox, line: &str) -> Outcome {
    sandbox.run(&words(line))
}
