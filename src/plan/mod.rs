//! Every decision, with no I/O. It serves `diff` and `update` alike.

mod assembly;
mod change;
pub mod collect;
mod decision;
mod deletion;
mod denial;
mod desired;
#[cfg(test)]
mod fixtures;
mod guard;
mod immutability;
mod planner;
mod policy;
pub mod preflight;
mod quota;
pub mod record;
mod recreation;
mod rejection;
mod replacement;
mod review;
mod saved;
mod step;
mod takeover;
#[cfg(test)]
mod tests;
mod undo;
mod waves;

use std::collections::HashMap;
use std::sync::Arc;

pub use assembly::{Observation, older_versions};
pub use change::{Action, Change};
pub use deletion::Deletion;
pub use desired::{Desired, Kind, Mode, Resolved};
pub use guard::Guard;
pub use immutability::Refusal;
pub use planner::{Detail, Next, Planner};
pub use policy::{Collection, Policy};
pub use recreation::Recreation;
pub use rejection::Failures;
use review::Review;
pub use saved::{ClusterIdentity, SavedPlan};
pub use step::Step;
pub use undo::{Undo, Written};
pub use waves::sort;

use crate::base::diagnostic::{Failure, Result};
use crate::object::Target;

/// All that one config needs of one cluster.
pub struct Plan {
    pub policy: Arc<Policy>,
    /// Every configured object, in the order of writing.
    pub steps: Vec<Step>,
    /// In the order of deleting, which comes after all writing.
    pub deletions: Vec<Deletion>,
    /// The changes that a person has reviewed, if any: no other is made.
    reviews: HashMap<Target, Review>,
}

impl Plan {
    /// Fails if it would delete more than the policy allows.
    pub fn new(policy: Arc<Policy>, steps: Vec<Step>, mut deletions: Vec<Deletion>) -> Result<Self> {
        deletions.sort_by(|a, b| (b.rank, &a.target).cmp(&(a.rank, &b.target)));
        let plan = Self { policy, steps, deletions, reviews: HashMap::new() };
        plan.policy.limit_deletions(&plan.limited_deletions())?;
        Ok(plan)
    }

    /// Everything that the plan would do, in order.
    pub fn actions(&self) -> impl Iterator<Item = (Action, &Target)> {
        let writes = self.steps.iter().filter_map(|step| Some((step.change.action()?, &step.desired.target)));
        writes.chain(self.deletions.iter().map(|deletion| (deletion.action(), &deletion.target)))
    }

    /// Fails if it is certain that an update cannot be made.
    pub fn check_refusals(&self) -> Result<()> {
        let refusal = |Step { desired, change, .. }: &Step| match change {
            Change::Update(update) => update.certain_refusal(desired),
            _ => None,
        };
        Failure(self.steps.iter().filter_map(refusal).flat_map(|failure| failure.0).collect())
            .unless_failed(())
    }

    /// What counts towards `--max-deletions`.
    fn limited_deletions(&self) -> Vec<Target> {
        let deleted =
            self.actions().filter(|(action, _)| matches!(action, Action::Collect | Action::Recreate));
        deleted.map(|(_, target)| target.clone()).collect()
    }

    /// From now on, an object that is planned again must come out as it is here.
    pub fn hold_as_reviewed(&mut self) {
        let review = |step: &Step| (step.desired.target.clone(), Review::of(&step.desired, &step.change));
        self.reviews = self.steps.iter().map(review).collect();
    }
}
