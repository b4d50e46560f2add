//! Makes every decision, with no I/O. `diff` and `update` get the same plan.
//!
//! Start with `decision`, which merges one object. `planner` adds the server dry runs that one object may need,
//! `assembly` turns the changes of all objects into steps, and `tasks` puts the work of a [`Plan`] in order.

pub mod addresses;
mod annotations;
pub mod app;
mod assembly;
pub mod autoscaling;
mod body;
pub mod cascade;
mod change;
pub mod claims;
pub mod collisions;
pub mod crd_fields;
mod data_changes;
mod decision;
mod deletion;
mod denial;
mod desired;
mod destination;
mod file;
#[cfg(test)]
mod fixtures;
pub mod gc;
pub mod generated;
pub mod hooks;
mod immutability;
pub mod last_applied;
mod merge_inputs;
mod metadata;
mod object_errors;
mod options;
mod origins;
pub mod ownership;
mod planner;
pub mod preflight;
mod quota;
mod recreation;
mod rejection;
mod replace_body;
mod replan_limits;
mod resolved;
pub mod restart;
mod review;
pub mod revision;
mod saved;
mod status;
mod step;
pub mod stuck_pods;
mod takeover;
mod tasks;
#[cfg(test)]
mod tests;
mod undo;
mod update;
mod waves;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use app::InventoryChange;
pub use assembly::{Observation, OlderVersion, assemble_steps, older_versions};
pub use autoscaling::Autoscalers;
pub use change::{Action, Change};
pub use data_changes::DataChanges;
pub use deletion::Deletion;
pub use desired::{Desired, Mode, ResolvedKind};
pub use destination::{Destination, Peers};
pub use file::{PlanFile, SavedEnvironment};
use hooks::{RunningHook, Schedule};
pub use immutability::ImmutableChange;
pub use object_errors::ObjectErrors;
pub use options::{GcOptions, PlanOptions, Purpose};
pub use origins::Origins;
pub use planner::{DecisionOrRequest, Detail, Planner};
pub use recreation::Recreation;
pub use replan_limits::{ReplanLimits, RunDeletions};
pub use resolved::Resolved;
use review::Review;
pub use saved::{Reviewed, SavedApp, SavedOptions, SavedPlan};
pub use status::{Fields, Health, ObjectStatus};
pub use step::Step;
pub use tasks::{PlannedChange, Task, Waiting};
pub use undo::{Undo, Written};
pub use waves::{sort, wave_of};

use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::object::{Object, ObjectKey, ObjectRef, WriteStage};

/// All that a run would do for one environment.
pub struct Plan {
    pub options: Arc<PlanOptions>,
    /// One step for each configured object, in the order of writing.
    pub steps: Vec<Step>,
    /// The objects to delete, in the order of deleting. That comes after all writing, except for one that belongs to a step.
    pub deletions: Vec<Deletion>,
    /// The custom resources that a previous run has collected, and that are not gone yet.
    pub terminating: Vec<Deletion>,
    /// The hooks to run.
    pub schedule: Schedule,
    /// The hooks that another run has started, and that must end before this one goes on.
    pub running_hooks: Vec<RunningHook>,
    /// What the run stores in its app's inventory. That counts as no change, and shows in no report.
    pub inventory: Option<InventoryChange>,
    /// The work, in the order in which it is done.
    pub tasks: Vec<Task>,
    /// For each ConfigMap and Secret that changes, the workloads whose pods keep its old data.
    outdated_workloads: HashMap<ObjectKey, Vec<String>>,
    /// Why the server will reject a change, by our own rules. Only `diff` looks for all of these, and no write heeds them.
    pub violations: HashMap<ObjectRef, Vec<Diagnostic>>,
    /// Whether a chart of the config makes up values, which another run would make differently.
    pub has_generated_values: bool,
    /// The names of the CRDs in a config that is being deleted, whether or not they are deleted too.
    pub abandoned_crds: Vec<String>,
    /// Why the plan may not be applied, immutable fields aside. `diff` still shows such a plan.
    refusals: Errors,
    /// The changes that a person has reviewed. If there are any, no other change is made.
    reviews: HashMap<ObjectRef, Review>,
}

impl Plan {
    /// Makes a plan of `steps`, which must be sorted already, and puts its deletions and its tasks in order.
    pub fn new(
        options: Arc<PlanOptions>,
        steps: Vec<Step>,
        deletions: Vec<Deletion>,
        schedule: Schedule,
    ) -> Self {
        let (terminating, mut deletions): (Vec<_>, Vec<_>) =
            deletions.into_iter().partition(Deletion::is_terminating);
        deletions.sort_by(|a, b| {
            let highest_first = b.sort_key().cmp(&a.sort_key());
            highest_first.then_with(|| a.object_ref.cmp(&b.object_ref))
        });

        let mut refusals = addresses::assign_successors(&steps, &mut deletions, &options);
        let mut violations = HashMap::new();
        for step in &steps {
            if let Some(refusal) = step.change.refusal() {
                refusals.add(refusal.clone());
            }
            if let Some(error) = crd_fields::dropped_stored_version(step) {
                refusals.add(error.clone());
                violations.insert(step.desired.object_ref.clone(), vec![error]);
            }
        }

        let mut plan = Self {
            options,
            violations,
            outdated_workloads: HashMap::new(),
            running_hooks: RunningHook::in_the_way(&schedule, &deletions),
            steps,
            deletions,
            terminating,
            schedule,
            inventory: None,
            tasks: Vec::new(),
            has_generated_values: false,
            abandoned_crds: Vec::new(),
            refusals,
            reviews: HashMap::new(),
        };
        plan.tasks = tasks::in_order(&plan);
        plan
    }

    /// Lists each change that the plan makes, in order.
    pub fn changes(&self) -> Vec<PlannedChange<'_>> {
        self.tasks.iter().flat_map(|task| task.changes(self)).collect()
    }

    pub fn has_changes(&self) -> bool {
        self.tasks.iter().any(|task| !task.changes(self).is_empty())
    }

    /// Gives the steps of the config's own objects.
    pub fn configured_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.desired.grows_with.is_none())
    }

    /// Notes which workloads of the config keep old data. Those are the ones that are neither created nor restarted.
    pub fn find_outdated_workloads(&mut self, resolved: &Resolved) {
        let changes = DataChanges::of(&self.steps);
        if changes.is_empty() {
            return;
        }
        let keeps_its_pods = |step: &&Step| {
            step.desired.stage == WriteStage::Workloads
                && step.change.action() != Some(Action::Create)
                && !step.restarts_pods(&step.edits())
        };
        let selected = self.steps.iter().filter(keeps_its_pods).map(|step| step.desired.object());
        self.outdated_workloads = changes.outdated(selected.chain(resolved.unselected_workloads.iter()));
    }

    /// Whether the plan creates the Namespace `name`.
    pub fn creates_namespace(&self, name: &str) -> bool {
        self.steps.iter().any(|step| step.creates_namespace(name))
    }

    /// The position of the task with which garbage collection begins, if the plan collects anything at its end.
    pub fn first_collection(&self) -> Option<usize> {
        self.tasks.iter().position(|task| match task {
            Task::Delete(positions) => {
                positions.iter().any(|at| self.deletions[*at].action() == Action::Collect)
            }
            _ => false,
        })
    }

    /// Adds reasons why the plan may not be applied.
    pub fn refuse(&mut self, errors: Errors) {
        self.refusals.add(errors);
    }

    /// The workloads whose running pods keep the old data of this ConfigMap or Secret.
    pub fn outdated_by(&self, object_ref: &ObjectRef) -> &[String] {
        self.outdated_workloads.get(&object_ref.key()).map_or(&[], Vec::as_slice)
    }

    pub fn violations_of(&self, object_ref: &ObjectRef) -> &[Diagnostic] {
        self.violations.get(object_ref).map_or(&[], Vec::as_slice)
    }

    /// Fails if the plan is refused, or if it is certain that an update cannot be made.
    pub fn check_refusals(&self) -> Result<()> {
        let mut errors = Errors::default();
        for step in &self.steps {
            if let Change::Update(update) = &step.change
                && let Some(confirmed) = update.confirmed_errors(&step.desired)
            {
                errors.add(confirmed);
            }
        }
        errors.add(self.refusals.clone());
        errors.into_result(())
    }

    /// Lists each step or hook that overwrites or replaces a live object, with that object.
    pub fn overwrites(&self) -> Vec<(&Step, &Object)> {
        let mut overwrites = Vec::new();
        for step in &self.steps {
            if let Some(update) = step.change.update() {
                overwrites.push((step, &update.live));
            }
        }
        for run in &self.schedule.hook_runs {
            if let Some(update) = run.step.change.update() {
                overwrites.push((&run.step, &update.live));
            } else if let Some(leftover) = &run.leftover {
                overwrites.push((&run.step, leftover));
            }
        }
        overwrites
    }

    /// Lists the objects that count towards `--max-deletions`.
    pub fn deletions_toward_limit(&self) -> Vec<ObjectRef> {
        let mut deleted = Vec::new();
        for change in self.changes() {
            if change.hook_event.is_none() && matches!(change.action, Action::Collect | Action::Recreate) {
                deleted.push(change.object_ref.clone());
            }
        }
        deleted
    }

    /// Holds a plan that was made again to `earlier`, which a person has reviewed. It fails for any further change.
    pub fn keep_to(&mut self, earlier: &Self) -> Result<()> {
        let mut errors = Errors::default();
        let reviews = earlier.reviews_for_planning_again();
        for Step { desired, change, .. } in &self.steps {
            if let Some(review) = reviews.get(&desired.object_ref)
                && let Err(stale) = review.check(desired, change)
            {
                errors.add(stale);
            }
        }
        let reviewed = HashSet::<_>::from_iter(earlier.changes().into_iter().map(|change| change.object_ref));
        for PlannedChange { action, object_ref, hook_event } in self.changes() {
            let is_a_step = hook_event.is_none() && earlier.reviews.contains_key(object_ref);
            if !is_a_step && !reviewed.contains(object_ref) {
                let verb = if hook_event.is_some() { Action::Run } else { action }.name();
                let message = format!("{object_ref}: the plan is stale: the run would now also {verb} this");
                errors.add(Diagnostic::new(message).hint("make and review a new plan"));
            }
        }
        self.hold_as_reviewed();
        errors.into_result(())
    }

    /// The reviews that an object must keep to if it is planned again. A provisional step is held only to its action.
    fn reviews_for_planning_again(&self) -> HashMap<ObjectRef, Review> {
        let mut reviews = self.reviews.clone();
        for step in self.steps.iter().filter(|step| step.is_provisional) {
            if let Some(review) = reviews.get_mut(&step.desired.object_ref) {
                review.loosen();
            }
        }
        reviews
    }

    /// Marks the steps as reviewed, so that an object which is planned again must get the same change.
    pub fn hold_as_reviewed(&mut self) {
        self.reviews.clear();
        for step in &self.steps {
            let review = Review::of(&step.desired, &step.change);
            self.reviews.insert(step.desired.object_ref.clone(), review);
        }
    }
}
