//! The planned deletion of one live object. It never applies to another object that takes the same name.

use std::sync::Arc;

use serde_json::json;

use super::gc::{self, Filter, SkipReason};
use super::ownership::{Owner, Ownership, label_of};
use super::{Action, Desired, Planner, last_applied};
use crate::base::diagnostic::Result;
use crate::base::notice::Notices;
use crate::object::{self, ApiResource, Object, ObjectRef, WriteStage, origin};

/// One live object that a plan deletes.
pub struct Deletion {
    pub object_ref: ObjectRef,
    /// The object as it was read. It has its type and its metadata at least.
    pub live: Object,
    /// The wave and the stage in which the object would be written. Deleting goes the other way.
    pub rank: (i64, WriteStage),
    /// If the object is garbage, the rules of garbage collection, which must still hold when it is deleted.
    pub(super) filter: Option<Arc<Filter>>,
    /// The object that needs this one's place, such as its address. This one is then deleted just before that is written.
    pub successor: Option<ObjectRef>,
    /// The StatefulSet that this pod holds up. The pod is then deleted just after that is written.
    pub stuck_in: Option<ObjectRef>,
}

impl Deletion {
    /// Plans how `delete` removes an object that the config names. It gives `None`, with a warning, if the object is
    /// spared, and fails if the object is a Helm release's.
    pub fn of_configured(desired: &Desired, live: Object, planner: &Planner) -> Result<Option<Self>> {
        let reason_to_spare = reason_to_spare(desired, &live, planner)?;
        let object_ref = desired.object_ref.clone();
        let rank = (desired.wave, desired.stage);
        let deletion = Self { object_ref, live, rank, filter: None, successor: None, stuck_in: None };
        if let Some(reason) = reason_to_spare {
            deletion.warn_that_it_stays(&reason, &planner.notices);
            return Ok(None);
        }
        Ok(Some(deletion))
    }

    /// Plans the deletion of an object that running hooks has left behind, such as an unused hook state.
    pub fn of_leftover(object_ref: ObjectRef, live: Object) -> Self {
        let stage = WriteStage::of(&live, object_ref.resource.namespaced);
        Self { object_ref, live, rank: (0, stage), filter: None, successor: None, stuck_in: None }
    }

    /// Plans the deletion of a pod that holds up the StatefulSet `set`. A diff shows only its name and its labels.
    pub fn of_stuck_pod(pod: &Object, set: &ObjectRef) -> Self {
        let mut live = Object(json!({"apiVersion": "v1", "kind": "Pod"}));
        for field in ["name", "namespace", "uid", "labels"] {
            live.metadata_mut().insert(field.into(), pod["metadata"][field].clone());
        }
        let object_ref = ObjectRef::new(&ApiResource::core("Pod").into(), &live);
        Self { stuck_in: Some(set.clone()), ..Self::of_leftover(object_ref, live) }
    }

    /// Plans to collect `live` as garbage. It gives `None` if a rule of `filter` spares the object.
    pub fn of_garbage(
        object_ref: ObjectRef,
        live: Object,
        filter: &Arc<Filter>,
        notices: &Notices,
    ) -> Option<Self> {
        if !filter.allow(&object_ref, &live, notices) && !filter.is_terminating(&live) {
            return None;
        }
        // The stage may depend on the spec, which `live` lacks if only its metadata was listed.
        let annotation = live.annotation(last_applied::ANNOTATION);
        let last_applied = annotation.and_then(|text| last_applied::decode(text).ok());
        let stage = WriteStage::of(last_applied.as_ref().unwrap_or(&live), object_ref.resource.namespaced);
        Some(Self {
            object_ref,
            live,
            rank: (0, stage),
            filter: Some(filter.clone()),
            successor: None,
            stuck_in: None,
        })
    }

    /// The stage in which the object would be written.
    pub(super) fn stage(&self) -> WriteStage {
        self.rank.1
    }

    pub fn is_garbage(&self) -> bool {
        self.filter.is_some()
    }

    /// Whether a previous run has collected the object, so that this run at most waits for it to go.
    pub fn is_terminating(&self) -> bool {
        self.is_garbage() && self.live.is_being_deleted()
    }

    /// Whether the object is a custom resource, which one of the config's workloads may have to finalize.
    pub fn may_need_an_operator(&self) -> bool {
        !object::is_built_in(self.object_ref.resource.group())
    }

    /// Whether the object is a workload of a built-in kind, and so may be the operator of a custom resource.
    pub fn may_be_an_operator(&self) -> bool {
        self.stage() == WriteStage::Workloads && !self.may_need_an_operator()
    }

    /// The deletion with the highest key goes first: by wave and stage, but with custom resources before the workloads.
    pub fn sort_key(&self) -> impl Ord + use<> {
        let (wave, stage) = self.rank;
        (wave, stage > WriteStage::Workloads, self.may_need_an_operator(), stage)
    }

    /// Whether the object is the configuration of the admission webhook `name`.
    pub fn has_webhook(&self, name: &str) -> bool {
        self.stage() == WriteStage::Webhooks && self.live.has_webhook(name)
    }

    pub fn action(&self) -> Action {
        if self.is_garbage() { Action::Collect } else { Action::Delete }
    }

    /// Whether `current`, which was read after a conflict, shows that the planned object is gone or going.
    pub fn is_done(&self, current: Option<&Object>) -> bool {
        let Some(current) = current else { return true };
        !current.is_same(&self.live) || current.is_being_deleted()
    }

    /// Whether the object is still to be deleted, though it has changed to `current` since it was planned.
    pub fn still_applies(&self, current: &Object, notices: &Notices) -> bool {
        if self.is_deployed_again(current) {
            self.warn_that_it_stays("another run has written it since this one was planned", notices);
            return false;
        }
        if let Some(filter) = &self.filter {
            return filter.allow(&self.object_ref, current, notices);
        }
        if let Some(mark) = gc::keep_mark(current) {
            self.warn_that_it_stays(&format!("it is marked {mark}"), notices);
            return false;
        }
        true
    }

    pub fn warn_that_it_stays(&self, reason: &str, notices: &Notices) {
        let verb = if self.is_garbage() { "collected" } else { "deleted" };
        notices.warn(format!("{} is not {verb}: {reason}", self.object_ref));
    }

    /// Whether another run has deployed the object since it was planned, in a way that spares it.
    ///
    /// Any deploy spares garbage. `delete` spares only an object that another app has taken.
    fn is_deployed_again(&self, current: &Object) -> bool {
        let planned = &self.live;
        if !self.is_garbage() {
            return gc::tag_of(planned) != gc::tag_of(current) || label_of(planned) != label_of(current);
        }
        // A Secret's last-applied annotation is the same whatever its values, so any write to a Secret counts.
        if planned.is_secret() && planned.metadata("resourceVersion") != current.metadata("resourceVersion") {
            return true;
        }
        let annotations = [last_applied::ANNOTATION, last_applied::KUBECTL_ANNOTATION, origin::ANNOTATION];
        annotations.iter().any(|name| planned.annotation(name) != current.annotation(name))
    }
}

/// Says why `delete` is to spare an object that the config names, if it is. It fails for a Helm release's object.
fn reason_to_spare(desired: &Desired, live: &Object, planner: &Planner) -> Result<Option<String>> {
    if live.is_being_deleted() {
        return Ok(None);
    }
    if let Ownership::Foreign(owner) = Ownership::of(live, desired.object(), planner) {
        if matches!(owner, Owner::HelmRelease(_)) {
            return Err(owner.refusal(desired, live).into());
        }
        return Ok(Some(format!("it belongs to {owner}; {} would delete it", owner.flag())));
    }
    if let Some(mark) = gc::keep_mark(live).or(gc::keep_mark(desired.object())) {
        return Ok(Some(format!("it is marked {mark}")));
    }
    if gc::holds_data(live) && !planner.options.allow_data_loss {
        return Ok(Some(SkipReason::HoldsData.reason().into()));
    }
    Ok(None)
}
