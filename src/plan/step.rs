//! What one configured object needs, and what follows from that.

use std::sync::Arc;

use super::immutability::ImmutableChange;
use super::{Change, Desired, last_applied};
use crate::merge::Edit;
use crate::object::{ApiResource, Object, WriteStage};

/// One configured object, with the change that it needs.
pub struct Step {
    pub desired: Arc<Desired>,
    pub change: Change,
    /// Whether the object's API version or its CRD's validation rules come only with this run. It is then planned
    /// again once the server has them.
    pub is_provisional: bool,
}

impl Step {
    /// Makes a step whose object is read and planned only when it is written.
    pub fn unplanned(desired: Arc<Desired>) -> Self {
        Self { desired, change: Change::Unread, is_provisional: true }
    }

    pub fn creates_namespace(&self, name: &str) -> bool {
        matches!(self.change, Change::Create(_))
            && self.desired.stage == WriteStage::Namespaces
            && self.desired.object_ref.name == name
    }

    /// Lists the fields that an update changes.
    pub fn edits(&self) -> Vec<Edit> {
        match self.change.update() {
            Some(update) => update.edits(&self.desired, &update.planned_object()),
            None => Vec::new(),
        }
    }

    /// Whether the change may turn out to be smaller than it is shown, since the server could not be asked.
    pub fn is_unconfirmed(&self) -> bool {
        match &self.change {
            Change::Update(update) => update.is_unconfirmed(),
            Change::Unread => true,
            _ => false,
        }
    }

    /// Lists what other writers have added to the live object, and a recreation would lose.
    pub fn losses(&self) -> Vec<Edit> {
        match &self.change {
            Change::Recreate(recreation) => recreation.losses(&self.desired),
            _ => Vec::new(),
        }
    }

    /// The immutable fields that keep an update from being made. It is `None` for a recreation.
    pub fn immutable_change(&self) -> Option<&ImmutableChange> {
        match &self.change {
            Change::Update(update) => update.immutable_change.as_ref(),
            _ => None,
        }
    }

    /// Whether the step is an update that removes kubectl's last-applied annotation.
    pub fn drops_kubectls_last_applied(&self) -> bool {
        let Change::Update(update) = &self.change else { return false };
        update.live.annotation(last_applied::KUBECTL_ANNOTATION).is_some()
            && update.body.object().annotation(last_applied::KUBECTL_ANNOTATION).is_none()
    }

    /// Whether the step restarts the pods of a workload. `edits` are those of [`Self::edits`].
    pub fn restarts_pods(&self, edits: &[Edit]) -> bool {
        if self.desired.stage != WriteStage::Workloads {
            return false;
        }
        let resource = &self.desired.object_ref.resource;
        match &self.change {
            Change::Recreate(recreation) if recreation.orphans_pods() => {
                let all_edits = recreation.rejected_update.edits(&self.desired, &recreation.planned_object);
                replaces_pods(resource, &recreation.planned_object, &all_edits)
            }
            Change::Recreate(_) => true,
            Change::Update(update) if update.immutable_change.is_none() => {
                replaces_pods(resource, &update.body.object(), edits)
            }
            _ => false,
        }
    }
}

/// Whether `edits`, which lead to the workload `after`, make it replace or restart its pods.
pub(super) fn replaces_pods(resource: &ApiResource, after: &Object, edits: &[Edit]) -> bool {
    let spec = &after["spec"];
    let pod_fields = match resource.group() {
        "" if resource.kind == "Pod" => "spec.containers[",
        "apps" if resource.kind == "ReplicaSet" => return false,
        "apps" if spec["updateStrategy"]["type"] == "OnDelete" || spec["paused"] == true => return false,
        // A custom workload's pod template is taken to work as a Deployment's does.
        group if group == "apps" || group.contains('.') => "spec.template.",
        _ => return false,
    };
    edits.iter().any(|edit| edit.address.starts_with(pod_fields))
}
