//! Every decision, with no I/O. It serves `diff` and `update` alike.

pub mod addresses;

mod annotations;
mod assembly;
mod autoscaling;
pub mod cascade;
mod change;
pub mod gc;

pub mod crd_fields;
mod decision;
mod deletion;
mod denial;
mod desired;
mod destination;
mod file;
#[cfg(test)]
mod fixtures;
pub mod generated;
mod guard;
pub mod hooks;
mod immutability;
mod options;
mod origins;
pub mod ownership;
mod planner;

pub mod last_applied;
pub mod preflight;
mod quota;
mod recreation;
mod rejection;
mod replacement;
mod review;
pub mod revision;
mod saved;
mod status;
mod step;

mod takeover;
mod tasks;
#[cfg(test)]
mod tests;
mod undo;
mod waves;

use std::collections::HashMap;
use std::sync::Arc;

pub use assembly::{Observation, older_versions};
pub use autoscaling::Autoscalers;
pub use change::{Action, Change};

pub use deletion::Deletion;
pub use desired::{Desired, Mode, Resolved, ResolvedKind};
pub use destination::{Destination, Peers};
pub use file::{PlanFile, SavedEnvironment};
pub use guard::Guard;
use hooks::Schedule;
pub use immutability::ImmutableChange;
pub use options::{GcOptions, PlanOptions, Purpose};
pub use origins::Origins;
pub use planner::{Detail, Next, Planner};
pub use recreation::Recreation;
pub use rejection::ObjectErrors;
use review::Review;
pub use saved::{SavedOptions, SavedPlan};
pub use status::{Health, ObjectStatus};
pub use step::Step;
pub use tasks::{PlannedChange, Task, Waiting};
pub use undo::{Undo, Written};
pub use waves::{sort, wave_of};

use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::object::{Object, ObjectRef};

/// All that one config needs of one cluster.
pub struct Plan {
    pub options: Arc<PlanOptions>,
    /// Every configured object, in the order of writing.
    pub steps: Vec<Step>,
    /// In the order of deleting, which comes after all writing.
    pub deletions: Vec<Deletion>,
    /// The custom resources that an earlier run has collected, and that are not gone yet.
    pub terminating: Vec<Deletion>,
    pub schedule: Schedule,
    /// The work, in the order in which it is done.
    pub tasks: Vec<Task>,
    /// Why the server will refuse a change, by our rules. Only `diff` looks for these, and no write heeds them.
    pub violations: HashMap<ObjectRef, Vec<Diagnostic>>,
    /// Whether a chart of the config makes up values, which another run would make differently.
    pub has_generated_values: bool,
    /// Why the plan may not be carried out, immutable fields aside. `diff` still shows it.
    refusals: Errors,
    /// The changes that a person has reviewed, if any: no other is made.
    reviews: HashMap<ObjectRef, Review>,
}

impl Plan {
    pub fn new(
        options: Arc<PlanOptions>,
        steps: Vec<Step>,
        deletions: Vec<Deletion>,
        schedule: Schedule,
    ) -> Self {
        let (terminating, mut deletions): (Vec<_>, Vec<_>) =
            deletions.into_iter().partition(Deletion::is_under_way);
        deletions.sort_by(|a, b| (b.sort_key(), &a.object_ref).cmp(&(a.sort_key(), &b.object_ref)));
        let mut refusals = addresses::assign_successors(&steps, &mut deletions, &options);
        refusals.0.extend(steps.iter().filter_map(|step| step.change.update()?.refusal.clone()));
        let mut plan = Self {
            options,
            violations: HashMap::new(),
            steps,
            deletions,
            terminating,
            schedule,
            tasks: Vec::new(),
            has_generated_values: false,
            refusals,
            reviews: HashMap::new(),
        };
        plan.tasks = tasks::in_order(&plan);
        plan
    }

    /// Each change that the plan makes, in order.
    pub fn changes(&self) -> Vec<PlannedChange<'_>> {
        self.tasks.iter().flat_map(|task| task.changes(self)).collect()
    }

    pub fn has_changes(&self) -> bool {
        self.tasks.iter().any(|task| !task.changes(self).is_empty())
    }

    /// Adds reasons why the plan may not be carried out.
    pub fn refuse(&mut self, errors: Errors) {
        self.refusals.add(errors);
    }

    pub fn violations_of(&self, object_ref: &ObjectRef) -> &[Diagnostic] {
        self.violations.get(object_ref).map_or(&[], Vec::as_slice)
    }

    /// Fails if the plan is refused, or if it is certain that an update cannot be made.
    pub fn check_refusals(&self) -> Result<()> {
        let refusal = |Step { desired, change, .. }: &Step| match change {
            Change::Update(update) => update.confirmed_errors(desired),
            _ => None,
        };
        let refusals = self.steps.iter().filter_map(refusal).chain([self.refusals.clone()]);
        Errors(refusals.flat_map(|errors| errors.0).collect()).unless_failed(())
    }

    /// Each step or hook that takes the place of a live object, with that object.
    pub fn overwrites(&self) -> impl Iterator<Item = (&Step, &Object)> {
        let hooks =
            self.schedule.hook_runs.iter().map(|hook_run| (&hook_run.step, hook_run.leftover.as_ref()));
        let steps = self.steps.iter().map(|step| (step, None)).chain(hooks);
        steps.filter_map(|(step, leftover)| {
            Some((step, step.change.update().map(|update| &update.live).or(leftover)?))
        })
    }

    /// What counts towards `--max-deletions`.
    pub fn limited_deletions(&self) -> Vec<ObjectRef> {
        let mut deleted = Vec::new();
        for change in self.changes() {
            if change.hook_event.is_none() && matches!(change.action, Action::Collect | Action::Recreate) {
                deleted.push(change.object_ref.clone());
            }
        }
        deleted
    }

    /// From now on, an object that is planned again must come out as it is here.
    pub fn hold_as_reviewed(&mut self) {
        let review = |step: &Step| (step.desired.object_ref.clone(), Review::of(&step.desired, &step.change));
        self.reviews = self.steps.iter().map(review).collect();
    }
}
