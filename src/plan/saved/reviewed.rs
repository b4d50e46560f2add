//! Holds a plan that was made afresh to the saved plan that was reviewed.

use std::collections::HashMap;

use super::hooks::{describe_run, is_reviewed};
use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::object::{ObjectKey, ObjectRef};
use crate::plan::hooks::Hook;
use crate::plan::{Plan, Review};

/// The changes and hook runs that were reviewed, which a plan that is made afresh must keep to.
pub struct Reviewed {
    pub(super) changes: HashMap<ObjectRef, Review>,
    /// Each reviewed hook run, as [`describe_run`] writes it.
    pub(super) hook_runs: Vec<String>,
    /// The reviewed [`stateful_set_steps`].
    pub(super) stateful_set_steps: Vec<String>,
}

impl Reviewed {
    /// Whether a run of `hook` was reviewed. The plan has the secret values of no other hook, and so cannot compare those.
    pub fn runs(&self, hook: &Hook) -> bool {
        is_reviewed(hook, &self.hook_runs)
    }

    /// Gives `plan` with the reviews that its writes are held to. Fails if it has a step that was not reviewed.
    pub fn attach_to(self, plan: Plan) -> Result<Plan> {
        let mut errors = Errors::default();
        for hook_run in &plan.schedule.hook_runs {
            if !self.hook_runs.contains(&describe_run(hook_run)) {
                let cause = format!("the plan is stale: this would now run as a {} hook", hook_run.event);
                errors.add(hook_run.step.desired.error(&cause).hint("make and review a new plan"));
            }
        }
        for step in stateful_set_steps(&plan) {
            if !self.stateful_set_steps.contains(&step) {
                let cause = format!("the plan is stale: it would now also {step}");
                errors.add(Diagnostic::new(cause).hint("make and review a new plan"));
            }
        }
        errors.into_result(Plan { reviews: self.changes, ..plan })
    }
}

/// Gives the text by which a saved plan names each deletion of a stuck pod, and each claim that grows with its StatefulSet.
pub fn stateful_set_steps(plan: &Plan) -> Vec<String> {
    let mut steps = Vec::new();
    for deletion in plan.deletions.iter().filter(|deletion| deletion.stuck_in.is_some()) {
        steps.push(format!("delete {}", ObjectKey::of(&deletion.live)));
    }
    for step in plan.steps.iter().filter(|step| step.desired.grows_with.is_some()) {
        steps.push(format!("grow {}", ObjectKey::of(step.desired.object())));
    }
    steps
}
