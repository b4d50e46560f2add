//! How things stood before a plan was applied, so that a wait judges only what has happened since.

use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::Value;

use crate::object::{Object, ObjectRef};
use crate::plan::Plan;
use crate::readiness;

/// What a wait must not hold against the run.
pub struct Baseline {
    /// Whether the plan changes anything. If it does not, it can have mended nothing, and all of the past counts.
    has_changes: bool,
    /// When the run began to write, by the server's clock.
    pub since: Option<Timestamp>,
    /// For each object that the plan writes, the conditions by which its controller had given up on it.
    old_failures: HashMap<ObjectRef, Vec<Value>>,
}

impl Baseline {
    pub fn of(plan: &Plan, server_time: Option<Timestamp>) -> Self {
        let mut old_failures = HashMap::new();
        for step in plan.steps.iter().filter(|step| step.change.action().is_some()) {
            let failures = step.change.live().into_iter().flat_map(|live| readiness::failures(live));
            old_failures.insert(step.desired.object_ref.clone(), failures.cloned().collect());
        }
        let has_changes = plan.has_changes();
        Self { has_changes, since: if has_changes { server_time } else { None }, old_failures }
    }

    /// Lists the failure conditions that an object had before the run. `first_seen` is its state when its wait began.
    pub fn old_failures(&self, object_ref: &ObjectRef, first_seen: &Object) -> Vec<Value> {
        match self.old_failures.get(object_ref) {
            Some(failures) => failures.clone(),
            // The fix may be in another object, such as a ConfigMap.
            None if self.has_changes => readiness::failures(first_seen).into_iter().cloned().collect(),
            None => Vec::new(),
        }
    }

    /// Whether `pod`, which is of this workload, may have crashed before the run wrote anything.
    pub fn is_older(&self, workload: &ObjectRef, pod: &Object) -> bool {
        let created = pod.metadata("creationTimestamp").parse().ok();
        self.has_changes && (!self.old_failures.contains_key(workload) || created < self.since)
    }
}
