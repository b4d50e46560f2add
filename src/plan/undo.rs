//! What a rollback may do about one of this run's writes.

use std::sync::Arc;

use super::{Action, Change, Desired, Policy, collect, record};
use crate::base::diagnostic::list_some;
use crate::merge;
use crate::object::{Body, Object};

/// Restored drift is written under this name, so that it is not later taken for a server default.
const DRIFT_MANAGER: &str = "kubemeld-rollback";

/// A write that was made, or whose reply was lost.
pub struct Written {
    pub desired: Arc<Desired>,
    action: Action,
    before: Object,
    after: Object,
    replaced_drift: bool,
}

#[derive(Debug)]
pub enum Undo {
    /// With what could not be undone, if anything.
    Nothing(Option<String>),
    Delete(Object),
    Restore {
        body: Body,
        manager: &'static str,
        left: Option<String>,
    },
}

impl Written {
    /// `after` is what was stored, or else what was sent.
    pub fn new(desired: &Arc<Desired>, change: &Change, after: Object) -> Option<Self> {
        let update = change.update();
        Some(Self {
            desired: desired.clone(),
            action: change.action()?,
            before: update.map(|update| update.live.clone()).unwrap_or_default(),
            after,
            replaced_drift: update.is_some_and(|update| {
                update.edits(desired, &update.body.object()).iter().any(|edit| edit.drift.is_some())
            }),
        })
    }

    pub fn undo(&self, current: Option<Object>, policy: &Policy) -> Undo {
        let Self { before, after, .. } = self;
        let leave = |cause: &str| Undo::Nothing(Some(cause.to_owned()));
        let Some(current) = current else {
            return Undo::Nothing((self.action != Action::Create).then(|| "it no longer exists".into()));
        };
        let is_recorded_as = |version: &Object| {
            current.annotation(record::ANNOTATION) == version.annotation(record::ANNOTATION)
        };
        let is_namesake = !after.metadata("uid").is_empty() && !after.is_same(&current);
        match self.action {
            Action::Recreate => leave("it was deleted to be recreated, and the old object is gone"),
            _ if is_namesake || !is_recorded_as(after) && !is_recorded_as(before) => {
                leave("another run has written it since")
            }
            Action::Create if !is_recorded_as(after) => leave("another writer has replaced it since"),
            Action::Create if collect::holds_data(&current) && !policy.allow_data_loss => {
                leave("it may hold data, so it stays; --allow-data-loss would delete it")
            }
            Action::Create => Undo::Delete(current),
            _ => self.restore(&current),
        }
    }

    fn restore(&self, current: &Object) -> Undo {
        let [before, after] = [&self.before, &self.after].map(|version| {
            let mut content = version.clone();
            content.remove_server_fields();
            content
        });
        let (restored, spared) = merge::revert(&self.desired.schema, &before, &after, current);
        let spared: Vec<_> = spared.iter().map(ToString::to_string).collect();
        let left = (!spared.is_empty())
            .then(|| format!("another writer has since changed {}", list_some(&spared, 5)));
        if restored == **current {
            return Undo::Nothing(left);
        }
        let manager = if self.replaced_drift { DRIFT_MANAGER } else { self.desired.mode.manager() };
        Undo::Restore { body: Body::of(&Object(restored)), manager, left }
    }
}
