//! How things stood before a plan was applied, so that a wait judges only what has happened since.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::Value;

use crate::object::{Object, ObjectRef};
use crate::plan::Plan;
use crate::readiness::{self, RunWrite};

/// What a wait must not hold against the run.
pub struct Baseline {
    has_changes: bool,
    /// When the run began to write, by the server's clock.
    pub since: Option<Timestamp>,
    /// Each object that the plan writes, with the conditions by which its controller had given up on it.
    written: HashMap<ObjectRef, Vec<Value>>,
}

impl Baseline {
    pub fn of(plan: &Plan, server_time: Option<Timestamp>) -> Self {
        let mut written = HashMap::new();
        for step in plan.steps.iter().filter(|step| step.change.action().is_some()) {
            let failures = step.change.live().into_iter().flat_map(|live| readiness::failures(live));
            written.insert(step.desired.object_ref.clone(), failures.cloned().collect());
        }
        let has_changes = plan.has_changes();
        Self { has_changes, since: if has_changes { server_time } else { None }, written }
    }

    pub fn write_for(&self, object_ref: &ObjectRef) -> RunWrite {
        if self.written.contains_key(object_ref) {
            RunWrite::Workload(self.since)
        } else if self.has_changes {
            RunWrite::OtherObjects
        } else {
            RunWrite::Nothing
        }
    }

    /// Lists the failure conditions that an object had before the run. `first_seen` is its state when its wait began.
    pub fn old_failures(&self, object_ref: &ObjectRef, first_seen: &Object) -> Vec<Value> {
        match self.write_for(object_ref) {
            RunWrite::Workload(_) => self.written[object_ref].clone(),
            RunWrite::OtherObjects => readiness::failures(first_seen).into_iter().cloned().collect(),
            RunWrite::Nothing => Vec::new(),
        }
    }
}
