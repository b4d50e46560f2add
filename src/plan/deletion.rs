//! An object to delete, and no namesake of it.

use std::sync::Arc;

use super::collect::Rules;
use super::{Action, Desired, record};
use crate::base::notice::Notices;
use crate::object::{self, Object, Stage, Target};

pub struct Deletion {
    pub target: Target,
    /// Its type and metadata at least.
    pub live: Object,
    /// The wave and stage in which it would be written. Deleting goes the other way.
    pub rank: (i64, Stage),
    /// For garbage collection, the rules that must still hold when its turn comes.
    pub(super) rules: Option<Arc<Rules>>,
    /// The Service that needs an address of this one, which therefore goes just before that is written.
    pub successor: Option<Target>,
}

impl Deletion {
    /// Of an object that the config names.
    pub fn of_configured(desired: &Desired, live: Object) -> Self {
        Self { rank: (desired.wave, desired.stage), ..Self::of_leftover(desired.target.clone(), live) }
    }

    /// Of what running hooks has left.
    pub fn of_leftover(target: Target, live: Object) -> Self {
        let rank = (0, Stage::of(&live, target.resource.namespaced));
        Self { target, live, rank, rules: None, successor: None }
    }

    /// `None` if a rule spares it.
    pub fn of_garbage(target: Target, live: Object, rules: &Arc<Rules>, notices: &Notices) -> Option<Self> {
        if !rules.allow(&target, &live, notices) && !rules.is_leaving(&live) {
            return None;
        }
        let written = live.annotation(record::ANNOTATION).and_then(|text| record::decode(text).ok());
        let rank = (0, Stage::of(written.as_ref().unwrap_or(&live), target.resource.namespaced));
        Some(Self { target, live, rank, rules: Some(rules.clone()), successor: None })
    }

    /// Whether an earlier run has collected it, so that it is at most waited for.
    pub fn is_under_way(&self) -> bool {
        self.rules.is_some() && self.live.is_being_deleted()
    }

    /// Whether it is a custom resource, which one of the config's workloads may have to finalize.
    pub fn may_need_an_operator(&self) -> bool {
        !object::is_built_in(self.target.resource.group())
    }

    /// Whether it is one of Kubernetes' own workloads.
    pub fn may_be_an_operator(&self) -> bool {
        self.rank.1 == Stage::Workloads && !self.may_need_an_operator()
    }

    /// The highest goes first: by wave and stage, but with custom resources before the workloads.
    pub fn turn(&self) -> impl Ord + use<> {
        let (wave, stage) = self.rank;
        (wave, stage > Stage::Workloads, self.may_need_an_operator(), stage)
    }

    /// Whether this admission webhook is one of its own.
    pub fn has_webhook(&self, name: &str) -> bool {
        self.rank.1 == Stage::Webhooks && self.live.has_webhook(name)
    }

    pub fn action(&self) -> Action {
        if self.rules.is_some() { Action::Collect } else { Action::Delete }
    }

    /// Collection rests on the object's labels and record, so those must not have changed either.
    pub fn needs_unchanged(&self) -> bool {
        self.rules.is_some()
    }

    /// Whether `current`, which was read after a conflict, shows that the planned object has gone.
    pub fn is_done(&self, current: Option<&Object>) -> bool {
        current.is_none_or(|current| !current.is_same(&self.live) || current.is_being_deleted())
    }

    /// Whether the object is to go even as it is now.
    pub fn still_applies(&self, current: &Object, notices: &Notices) -> bool {
        self.rules.as_ref().is_none_or(|rules| rules.allow(&self.target, current, notices))
    }
}
