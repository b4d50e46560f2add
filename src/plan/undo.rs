//! What a rollback may do about one of this run's writes.

use std::sync::Arc;

use super::change::content;
use super::{Action, Change, Desired, PlanOptions, gc, last_applied};
use crate::base::diagnostic::list_some;
use crate::merge::{self, Versions};
use crate::object::{Body, Object};

/// Restored drift is written under this name, so that it is not later taken for a server default.
const DRIFT_MANAGER: &str = "kubemeld-rollback";

/// A write that was made, or whose reply was lost.
pub struct Written {
    pub desired: Arc<Desired>,
    action: Action,
    before: Object,
    /// What was stored, or else what was sent.
    after: Object,
    is_answered: bool,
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
        not_undone: Option<String>,
    },
}

impl Written {
    /// `stored` is the server's reply, if one came.
    pub fn new(desired: &Arc<Desired>, change: &Change, stored: Option<Object>) -> Option<Self> {
        let (update, body) = (change.update(), change.body()?);
        Some(Self {
            desired: desired.clone(),
            action: change.action()?,
            before: update.map(|update| update.live.clone()).unwrap_or_default(),
            is_answered: stored.is_some(),
            after: stored.unwrap_or_else(|| body.object()),
            replaced_drift: update.is_some_and(|update| {
                update.edits(desired, &update.body.object()).iter().any(|edit| edit.drift.is_some())
            }),
        })
    }

    /// Whether `current` is what this write made, and not another run's.
    pub fn made(&self, current: &Object) -> bool {
        let is_another_object = !self.after.metadata("uid").is_empty() && !self.after.is_same(current);
        !is_another_object && has_last_applied_of(current, &self.after) && !self.has_other_values(current)
    }

    /// A blank record, such as a Secret's, is the same whatever values another run has written.
    fn has_other_values(&self, current: &Object) -> bool {
        let Self { desired, after, .. } = self;
        let last_applied =
            after.annotation(last_applied::ANNOTATION).and_then(|text| last_applied::decode(text).ok());
        if !last_applied.is_some_and(|last_applied| last_applied::is_blank(&last_applied, &desired.schema)) {
            return false;
        }
        let versions = Versions { last_applied: after, config: after, before: current, after };
        merge::edits(&desired.schema, versions, false).iter().any(|edit| {
            // After an update, a hand edit costs only its own field.
            edit.path.lookup(desired.object()).is_some()
                && (self.action == Action::Create || edit.drift.is_none())
        })
    }

    pub fn undo(&self, current: Option<Object>, options: &PlanOptions) -> Undo {
        let leave = |cause: &str| Undo::Nothing(Some(cause.to_owned()));
        let Some(current) = current else {
            return Undo::Nothing((self.action != Action::Create).then(|| "it no longer exists".into()));
        };
        // An earlier attempt to undo it may have taken effect.
        let is_restored = || {
            self.before.is_same(&current)
                && has_last_applied_of(&current, &self.before)
                && !has_last_applied_of(&current, &self.after)
        };
        match self.action {
            Action::Recreate => leave("it was deleted to be recreated, and the old object is gone"),
            Action::Update if is_as(&current, &self.before) => Undo::Nothing(None),
            Action::Update if self.made(&current) || is_restored() => self.restore(&current),
            _ if !self.made(&current) => leave("another run has written it since"),
            _ if let Some(mark) = gc::keep_mark(&current) => {
                leave(&format!("it is marked {mark}, so it stays"))
            }
            _ if gc::holds_data(&current) && !options.allow_data_loss => {
                leave("it may hold data, so it stays; --allow-data-loss would delete it")
            }
            _ => Undo::Delete(current),
        }
    }

    fn restore(&self, current: &Object) -> Undo {
        let schema = &self.desired.schema;
        let [before, mut after] = [&self.before, &self.after].map(|version| {
            let mut content = version.clone();
            content.remove_server_fields();
            content
        });
        if !self.is_answered {
            after = merge::as_stored(schema, &before, &after, current);
        }
        let (restored, spared) = merge::revert(schema, &before, &after, current);
        let spared: Vec<_> = spared.iter().map(ToString::to_string).collect();
        let not_undone = (!spared.is_empty())
            .then(|| format!("another writer has since changed {}", list_some(&spared, 5)));
        if restored == **current {
            return Undo::Nothing(not_undone);
        }
        let manager = if self.replaced_drift { DRIFT_MANAGER } else { self.desired.mode.manager() };
        Undo::Restore { body: Body::of(&Object(restored)), manager, not_undone }
    }
}

fn has_last_applied_of(current: &Object, version: &Object) -> bool {
    current.annotation(last_applied::ANNOTATION) == version.annotation(last_applied::ANNOTATION)
}

fn is_as(current: &Object, version: &Object) -> bool {
    current.is_same(version) && has_last_applied_of(current, version) && content(current) == content(version)
}
