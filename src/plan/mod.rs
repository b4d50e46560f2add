//! Every decision, with no I/O. It serves `diff` and `update` alike.

mod change;
pub mod collect;
mod deletion;
mod desired;
mod guard;
mod planner;
mod policy;
pub mod preflight;
pub mod record;
mod recreation;
mod rejection;
mod replacement;
mod review;
mod saved;
mod step;
mod undo;
mod waves;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub use change::{Action, Change};
pub use deletion::Deletion;
pub use desired::{Desired, Kind, Mode, Resolved};
pub use guard::Guard;
pub use planner::{Detail, Next, Planner};
pub use policy::{Collection, Policy};
pub use recreation::Recreation;
pub use rejection::Failures;
use review::Review;
pub use saved::{ClusterIdentity, SavedPlan};
pub use step::Step;
pub use undo::{Undo, Written};
pub use waves::sort;

use crate::base::diagnostic::Result;
use crate::object::{Stage, Target};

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

/// What came of reading and planning one object alone.
pub struct Observation {
    pub change: Result<Change>,
    /// Whether that is an error because we may not read the object.
    pub forbidden: bool,
}

impl Planner {
    /// Puts the objects' changes together. There is one observation for each of `desired`, which is sorted.
    pub fn steps(&self, desired: &[Arc<Desired>], observations: Vec<Observation>) -> Result<Vec<Step>> {
        let (mut steps, mut failures) = (Vec::with_capacity(desired.len()), Failures::default());
        let (mut new_namespaces, mut recreated_definitions) = (HashSet::new(), HashSet::new());
        for (desired, observed) in desired.iter().zip(observations) {
            let target = &desired.target;
            // Rights in a namespace may come with it, and a recreated CRD takes its instances with it.
            let is_new = observed.forbidden && new_namespaces.contains(&target.namespace)
                || !recreated_definitions.is_empty()
                    && recreated_definitions.contains(&target.resource.definition_name());
            let change = if is_new { Ok(Change::create(desired, &self.notices)) } else { observed.change };
            let change = match change.and_then(|change| self.policy.permit(desired, change)) {
                Ok(change) => change,
                Err(failure) => {
                    failures.add(failure);
                    continue;
                }
            };
            match (desired.stage, &change) {
                (Stage::Namespaces, Change::Create(_)) => new_namespaces.insert(&target.name),
                (Stage::Definitions, Change::Recreate(_)) => recreated_definitions.insert(&target.name),
                _ => false,
            };
            self.notices.explain(format!("{target}: {}", change.reason()));
            steps.push(Step { desired: desired.clone(), change });
        }
        failures.unless_failed(steps)
    }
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
