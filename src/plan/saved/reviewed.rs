//! Holds a plan that was made afresh to the saved plan that was reviewed.

use std::collections::HashMap;

use super::hooks::describe_run;
use crate::base::diagnostic::{Errors, Result};
use crate::object::ObjectRef;
use crate::plan::{Plan, Review};

/// The changes and hook runs that were reviewed, which a plan that is made afresh must keep to.
pub struct Reviewed {
    pub(super) changes: HashMap<ObjectRef, Review>,
    /// Each reviewed hook run, as [`describe_run`] writes it.
    pub(super) hook_runs: Vec<String>,
}

impl Reviewed {
    /// Gives `plan` with the reviews that its writes are held to. Fails if it has a hook run that was not reviewed.
    pub fn attach_to(self, plan: Plan) -> Result<Plan> {
        let mut errors = Errors::default();
        for hook_run in &plan.schedule.hook_runs {
            if !self.hook_runs.contains(&describe_run(hook_run)) {
                let cause = format!("the plan is stale: this would now run as a {} hook", hook_run.event);
                errors.add(hook_run.step.desired.error(&cause).hint("make and review a new plan"));
            }
        }
        errors.into_result(Plan { reviews: self.changes, ..plan })
    }
}
