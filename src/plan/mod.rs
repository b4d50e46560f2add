//! Decides what to do to each object. It does no I/O, and serves `diff` and `update` alike.

mod change;
pub mod collect;
mod desired;
pub mod record;
mod replacement;
mod review;
mod waves;

use std::sync::Arc;

pub use change::{Action, Change};
pub use desired::{Desired, Kind, Mode, RECREATE};
pub use review::Review;
pub use waves::sort;

use crate::merge::Edit;
use crate::object::{Object, Stage, Target};

/// What one configured object needs.
pub struct Step {
    pub desired: Arc<Desired>,
    pub change: Change,
}

impl Step {
    /// The fields that an update changes.
    pub fn edits(&self) -> Vec<Edit> {
        self.change.update().map(|update| update.edits(&self.desired, update.outcome())).unwrap_or_default()
    }

    pub fn is_unconfirmed(&self) -> bool {
        matches!(&self.change, Change::Update(update) if update.is_unconfirmed())
    }

    pub fn restarts_pods(&self, edits: &[Edit]) -> bool {
        let resource = &self.desired.target.resource;
        match &self.change {
            Change::Recreate(_) => self.desired.stage == Stage::Workloads,
            Change::Update(update) => {
                let spec = &update.planned["spec"];
                let rolls = match resource.group() {
                    "apps" => {
                        resource.kind != "ReplicaSet"
                            && spec["updateStrategy"]["type"] != "OnDelete"
                            && spec["paused"] != true
                    }
                    // A custom workload's pod template is taken to work as a Deployment's does.
                    group => group.contains('.') && self.desired.stage == Stage::Workloads,
                };
                let changed = if resource.is("", "Pod") {
                    "spec.containers["
                } else if rolls {
                    "spec.template."
                } else {
                    return false;
                };
                edits.iter().any(|edit| edit.address.starts_with(changed))
            }
            _ => false,
        }
    }
}

/// An object to delete.
pub struct Deletion {
    pub target: Target,
    /// Its type and metadata at least.
    pub live: Object,
    /// The wave and stage in which it would be written. Deleting goes the other way.
    pub rank: (i64, Stage),
    /// For garbage collection, the rules that must still hold when its turn comes.
    pub rules: Option<Arc<collect::Rules>>,
}

impl Deletion {
    pub fn action(&self) -> Action {
        if self.rules.is_some() { Action::Collect } else { Action::Delete }
    }
}

#[derive(Default)]
pub struct Plan {
    /// Every configured object, in the order of writing.
    pub steps: Vec<Step>,
    /// In the order of deleting, which comes after all writing.
    pub deletions: Vec<Deletion>,
}

impl Plan {
    pub fn set_deletions(&mut self, mut deletions: Vec<Deletion>) {
        deletions.sort_by(|a, b| (b.rank, &a.target).cmp(&(a.rank, &b.target)));
        self.deletions = deletions;
    }

    /// Everything that the plan would do, in order.
    pub fn actions(&self) -> impl Iterator<Item = (Action, &Target)> {
        let writes = self.steps.iter().filter_map(|step| Some((step.change.action()?, &step.desired.target)));
        writes.chain(self.deletions.iter().map(|deletion| (deletion.action(), &deletion.target)))
    }
}
