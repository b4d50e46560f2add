//! An object to delete, and no namesake of it.

use std::sync::Arc;

use super::gc::{self, Filter, SkipReason};
use super::ownership::{Owner, Ownership, label_of};
use super::{Action, Desired, Planner, last_applied};
use crate::base::diagnostic::Result;
use crate::base::notice::Notices;
use crate::object::{self, Object, ObjectRef, Stage, origin};

pub struct Deletion {
    pub object_ref: ObjectRef,
    /// Its type and metadata at least.
    pub live: Object,
    /// The wave and stage in which it would be written. Deleting goes the other way.
    pub rank: (i64, Stage),
    /// For garbage collection, the rules that must still hold when its turn comes.
    pub(super) filter: Option<Arc<Filter>>,
    /// The Service that needs an address of this one, which therefore goes just before that is written.
    pub successor: Option<ObjectRef>,
}

impl Deletion {
    /// For `delete`, of an object that the config names. `None`, with a warning, if the rules of collection spare it.
    pub fn of_configured(desired: &Desired, live: Object, planner: &Planner) -> Result<Option<Self>> {
        let deletion = Self {
            rank: (desired.wave, desired.stage),
            ..Self::of_leftover(desired.object_ref.clone(), live)
        };
        let live = &deletion.live;
        let keep_mark = gc::keep_mark(live).or(gc::keep_mark(desired.object()));
        let reason = match (Ownership::of(live, desired.object(), planner), keep_mark) {
            _ if live.is_being_deleted() => return Ok(Some(deletion)),
            (Ownership::Foreign(owner @ Owner::HelmRelease(_)), _) => {
                return Err(owner.refusal(desired, live).into());
            }
            (Ownership::Foreign(owner), _) => {
                format!("it belongs to {owner}; {} would delete it", owner.flag())
            }
            (_, Some(mark)) => format!("it is marked {mark}"),
            _ if gc::holds_data(live) && !planner.options.allow_data_loss => {
                SkipReason::HoldsData.reason().into()
            }
            _ => return Ok(Some(deletion)),
        };
        deletion.warn_that_it_stays(&reason, &planner.notices);
        Ok(None)
    }

    /// Of what running hooks has left.
    pub fn of_leftover(object_ref: ObjectRef, live: Object) -> Self {
        let rank = (0, Stage::of(&live, object_ref.resource.namespaced));
        Self { object_ref, live, rank, filter: None, successor: None }
    }

    /// `None` if a rule spares it.
    pub fn of_garbage(
        object_ref: ObjectRef,
        live: Object,
        filter: &Arc<Filter>,
        notices: &Notices,
    ) -> Option<Self> {
        if !filter.allow(&object_ref, &live, notices) && !filter.is_terminating(&live) {
            return None;
        }
        let written =
            live.annotation(last_applied::ANNOTATION).and_then(|text| last_applied::decode(text).ok());
        let rank = (0, Stage::of(written.as_ref().unwrap_or(&live), object_ref.resource.namespaced));
        Some(Self { object_ref, live, rank, filter: Some(filter.clone()), successor: None })
    }

    /// Whether an earlier run has collected it, so that it is at most waited for.
    pub fn is_under_way(&self) -> bool {
        self.filter.is_some() && self.live.is_being_deleted()
    }

    /// Whether it is a custom resource, which one of the config's workloads may have to finalize.
    pub fn may_need_an_operator(&self) -> bool {
        !object::is_built_in(self.object_ref.resource.group())
    }

    /// Whether it is one of Kubernetes' own workloads.
    pub fn may_be_an_operator(&self) -> bool {
        self.rank.1 == Stage::Workloads && !self.may_need_an_operator()
    }

    /// The highest goes first: by wave and stage, but with custom resources before the workloads.
    pub fn sort_key(&self) -> impl Ord + use<> {
        let (wave, stage) = self.rank;
        (wave, stage > Stage::Workloads, self.may_need_an_operator(), stage)
    }

    /// Whether this admission webhook is one of its own.
    pub fn has_webhook(&self, name: &str) -> bool {
        self.rank.1 == Stage::Webhooks && self.live.has_webhook(name)
    }

    pub fn action(&self) -> Action {
        if self.filter.is_some() { Action::Collect } else { Action::Delete }
    }

    /// Whether `current`, which was read after a conflict, shows that the planned object has gone.
    pub fn is_done(&self, current: Option<&Object>) -> bool {
        current.is_none_or(|current| !current.is_same(&self.live) || current.is_being_deleted())
    }

    /// Whether the object is to go even as it is now, though it has changed since it was planned.
    pub fn still_applies(&self, current: &Object, notices: &Notices) -> bool {
        if self.is_deployed_again(current) {
            self.warn_that_it_stays("another run has written it since this one was planned", notices);
            return false;
        }
        match (&self.filter, gc::keep_mark(current)) {
            (Some(filter), _) => filter.allow(&self.object_ref, current, notices),
            (None, Some(mark)) => {
                self.warn_that_it_stays(&format!("it is marked {mark}"), notices);
                false
            }
            (None, None) => true,
        }
    }

    pub fn warn_that_it_stays(&self, reason: &str, notices: &Notices) {
        let verb = if self.filter.is_some() { "collected" } else { "deleted" };
        notices.warn(format!("{} is not {verb}: {reason}", self.object_ref));
    }

    /// `delete` removes an object whatever its own app has written to it, and collection does not.
    fn is_deployed_again(&self, current: &Object) -> bool {
        let planned = &self.live;
        if self.filter.is_none() {
            return gc::tag_of(planned) != gc::tag_of(current) || label_of(planned) != label_of(current);
        }
        let mut notes =
            [last_applied::ANNOTATION, last_applied::KUBECTL_ANNOTATION, origin::ANNOTATION].into_iter();
        // A Secret's record is the same whatever its values, so any change to one counts.
        let is_rewritten_secret =
            planned.is_secret() && planned.metadata("resourceVersion") != current.metadata("resourceVersion");
        is_rewritten_secret || notes.any(|note| planned.annotation(note) != current.annotation(note))
    }
}
