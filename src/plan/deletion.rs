//! An object to delete, and no namesake of it.

use std::sync::Arc;

use super::collect::Rules;
use super::{Action, Desired, record};
use crate::base::notice::Notices;
use crate::object::{Object, Stage, Target};

pub struct Deletion {
    pub target: Target,
    /// Its type and metadata at least.
    pub live: Object,
    /// The wave and stage in which it would be written. Deleting goes the other way.
    pub rank: (i64, Stage),
    /// For garbage collection, the rules that must still hold when its turn comes.
    pub(super) rules: Option<Arc<Rules>>,
}

impl Deletion {
    /// Of an object that the config names.
    pub fn of_configured(desired: &Desired, live: Object) -> Self {
        Self { target: desired.target.clone(), live, rank: (desired.wave, desired.stage), rules: None }
    }

    /// `None` if a rule spares it.
    pub fn of_garbage(target: Target, live: Object, rules: &Arc<Rules>, notices: &Notices) -> Option<Self> {
        if !rules.allow(&target, &live, notices) {
            return None;
        }
        let written = live.annotation(record::ANNOTATION).and_then(|text| record::decode(text).ok());
        let rank = (0, Stage::of(written.as_ref().unwrap_or(&live), target.resource.namespaced));
        Some(Self { target, live, rank, rules: Some(rules.clone()) })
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
