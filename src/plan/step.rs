//! What one configured object needs, and what follows from that.

use std::sync::Arc;

use super::{Change, Desired};
use crate::merge::Edit;
use crate::object::Stage;

pub struct Step {
    pub desired: Arc<Desired>,
    pub change: Change,
}

impl Step {
    /// The fields that an update changes.
    pub fn edits(&self) -> Vec<Edit> {
        self.change.update().map(|update| update.edits(&self.desired, &update.outcome())).unwrap_or_default()
    }

    pub fn is_unconfirmed(&self) -> bool {
        matches!(&self.change, Change::Update(update) if update.is_unconfirmed())
    }

    pub fn restarts_pods(&self, edits: &[Edit]) -> bool {
        let resource = &self.desired.target.resource;
        match &self.change {
            Change::Recreate(_) => self.desired.stage == Stage::Workloads,
            Change::Update(update) => {
                let spec = &update.body.object()["spec"];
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
