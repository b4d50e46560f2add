//! What one configured object needs, and what follows from that.

use std::sync::Arc;

use super::immutability::ImmutableChange;
use super::{Change, Desired, last_applied};
use crate::merge::Edit;
use crate::object::{Object, Stage};

pub struct Step {
    pub desired: Arc<Desired>,
    pub change: Change,
    /// Whether its API version or its rules come only with this run, so that it is planned again once they apply.
    pub is_provisional: bool,
}

impl Step {
    /// The fields that an update changes.
    pub fn edits(&self) -> Vec<Edit> {
        self.change.update().map(|update| update.edits(&self.desired, &update.outcome())).unwrap_or_default()
    }

    pub fn is_unconfirmed(&self) -> bool {
        matches!(&self.change, Change::Update(update) if update.is_unconfirmed())
            || matches!(self.change, Change::Unread)
    }

    /// What a recreation takes with it.
    pub fn losses(&self) -> Vec<Edit> {
        if let Change::Recreate(recreation) = &self.change {
            recreation.losses(&self.desired)
        } else {
            Vec::new()
        }
    }

    /// Why the update cannot be made, if it cannot.
    pub fn immutable_change(&self) -> Option<&ImmutableChange> {
        if let Change::Update(update) = &self.change { update.immutable_change.as_ref() } else { None }
    }

    pub fn drops_kubectls_last_applied(&self) -> bool {
        let has_it = |object: &Object| object.annotation(last_applied::KUBECTL_ANNOTATION).is_some();
        matches!(&self.change, Change::Update(update) if has_it(&update.live) && !has_it(&update.body.object()))
    }

    pub fn restarts_pods(&self, edits: &[Edit]) -> bool {
        match &self.change {
            _ if self.desired.stage != Stage::Workloads => false,
            Change::Recreate(recreation) if recreation.orphans_pods() => {
                let all = recreation.refused.edits(&self.desired, &recreation.outcome);
                self.desired.replaces_pods(&recreation.outcome, &all)
            }
            Change::Recreate(_) => true,
            Change::Update(update) => {
                update.immutable_change.is_none() && self.desired.replaces_pods(&update.body.object(), edits)
            }
            _ => false,
        }
    }
}

impl Desired {
    /// Whether these edits, which lead to `after`, replace its pods.
    pub(super) fn replaces_pods(&self, after: &Object, edits: &[Edit]) -> bool {
        let (resource, spec) = (&self.object_ref.resource, &after["spec"]);
        let changed = match resource.group() {
            "" if resource.kind == "Pod" => "spec.containers[",
            "apps" if resource.kind == "ReplicaSet" => return false,
            "apps" if spec["updateStrategy"]["type"] == "OnDelete" || spec["paused"] == true => return false,
            // A custom workload's pod template is taken to work as a Deployment's does.
            group if group == "apps" || group.contains('.') => "spec.template.",
            _ => return false,
        };
        edits.iter().any(|edit| edit.address.starts_with(changed))
    }
}
