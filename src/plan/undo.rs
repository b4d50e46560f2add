//! Decides what a rollback does about one of this run's writes.

use std::sync::Arc;

use super::last_applied::{self, without_bookkeeping};
use super::{Action, Change, Desired, PlanOptions, gc};
use crate::base::diagnostic::list_some;
use crate::merge::{self, Versions};
use crate::object::{Body, Object};

/// The field manager that restores drift, so that the restored value is not later taken for a server default.
const DRIFT_MANAGER: &str = "kubemeld-rollback";
const WRITTEN_BY_ANOTHER_RUN: &str = "another run has written it since";

/// A write that was made, or whose reply was lost.
pub struct Written {
    pub desired: Arc<Desired>,
    action: Action,
    /// The live object before the write. It is null for a creation.
    before: Object,
    /// The object that the server has stored, or the one that was sent if no reply came.
    after: Object,
    is_answered: bool,
    /// Whether the write has overwritten a value that someone else had set.
    replaced_drift: bool,
}

/// The request that undoes one write.
#[derive(Debug)]
pub enum Undo {
    /// No request is sent. If the write stays in effect, this has the reason.
    Nothing(Option<String>),
    /// This object, which the run has created, is deleted.
    Delete(Object),
    /// The object is updated to what it was before.
    Restore {
        body: Body,
        manager: &'static str,
        /// Why part of the write stays in effect, if any does.
        not_undone: Option<String>,
    },
}

impl Undo {
    /// Leaves the write in effect, for this reason.
    fn leave(reason: &str) -> Self {
        Self::Nothing(Some(reason.to_owned()))
    }
}

impl Written {
    /// Describes the write that `change` makes, if it makes one. `stored` is the server's reply, if one came.
    pub fn new(desired: &Arc<Desired>, change: &Change, stored: Option<Object>) -> Option<Self> {
        let body = change.body()?;
        let mut written = Self {
            desired: desired.clone(),
            action: change.action()?,
            before: Object::default(),
            is_answered: stored.is_some(),
            after: stored.unwrap_or_else(|| body.object()),
            replaced_drift: false,
        };
        if let Some(update) = change.update() {
            written.before = update.live.clone();
            written.replaced_drift = update.sent_edits(desired).iter().any(|edit| edit.drift.is_some());
        }
        Some(written)
    }

    pub fn is_update(&self) -> bool {
        self.action == Action::Update
    }

    /// Whether `current` is what this write made, and not what another run has made.
    pub fn made(&self, current: &Object) -> bool {
        let is_another_object = !self.after.metadata("uid").is_empty() && !self.after.is_same(current);
        !is_another_object && last_applied::are_equal(current, &self.after) && !self.has_other_values(current)
    }

    /// Whether another run has given `current` other values, where the last-applied annotation cannot show that.
    ///
    /// A blank annotation, such as a Secret's, is the same whatever values a run has written.
    fn has_other_values(&self, current: &Object) -> bool {
        let schema = &self.desired.schema;
        let after = &self.after;
        let Some(annotation) = after.annotation(last_applied::ANNOTATION) else { return false };
        let Ok(last_applied) = last_applied::decode(annotation) else { return false };
        if !last_applied::is_blank(&last_applied, schema) {
            return false;
        }
        let versions = Versions { last_applied: after, config: after, before: current, after };
        for edit in merge::edits(schema, versions, false) {
            let is_configured = edit.path.lookup(self.desired.object()).is_some();
            // After an update, a hand edit keeps only its own field from being restored.
            let is_hand_edit_after_update = self.action != Action::Create && edit.drift.is_some();
            if is_configured && !is_hand_edit_after_update {
                return true;
            }
        }
        false
    }

    /// Decides how to undo this write. `current` is the object as it is now, if it exists.
    pub fn undo(&self, current: Option<Object>, options: &PlanOptions) -> Undo {
        let Some(current) = current else {
            if self.action == Action::Create {
                return Undo::Nothing(None);
            }
            return Undo::leave("it no longer exists");
        };
        match self.action {
            Action::Recreate => Undo::leave("it was deleted to be recreated, and the old object is gone"),
            Action::Update => self.undo_update(&current),
            _ => self.undo_create(current, options),
        }
    }

    fn undo_create(&self, current: Object, options: &PlanOptions) -> Undo {
        if !self.made(&current) {
            return Undo::leave(WRITTEN_BY_ANOTHER_RUN);
        }
        if let Some(mark) = gc::keep_mark(&current) {
            return Undo::leave(&format!("it is marked {mark}, so it stays"));
        }
        if gc::holds_data(&current) && !options.allow_data_loss {
            return Undo::leave("it may hold data, so it stays; --allow-data-loss would delete it");
        }
        Undo::Delete(current)
    }

    fn undo_update(&self, current: &Object) -> Undo {
        let has_old_last_applied =
            current.is_same(&self.before) && last_applied::are_equal(current, &self.before);
        if has_old_last_applied && without_bookkeeping(current) == without_bookkeeping(&self.before) {
            return Undo::Nothing(None);
        }
        // A previous attempt to undo the update may have taken effect.
        let was_restored = has_old_last_applied && !last_applied::are_equal(current, &self.after);
        if was_restored || self.made(current) {
            return self.restore(current);
        }
        Undo::leave(WRITTEN_BY_ANOTHER_RUN)
    }

    /// Reverts in `current` what the update has changed, and keeps what other writers have changed since.
    fn restore(&self, current: &Object) -> Undo {
        let schema = &self.desired.schema;
        let before = without_server_fields(&self.before);
        let mut after = without_server_fields(&self.after);
        if !self.is_answered {
            after = merge::as_stored(schema, &before, &after, current);
        }
        let (restored, kept_fields) = merge::revert(schema, &before, &after, current);
        let mut not_undone = None;
        if !kept_fields.is_empty() {
            let names = Vec::from_iter(kept_fields.iter().map(ToString::to_string));
            not_undone = Some(format!("another writer has since changed {}", list_some(&names, 5)));
        }
        if restored == current.0 {
            return Undo::Nothing(not_undone);
        }
        let manager = if self.replaced_drift { DRIFT_MANAGER } else { self.desired.mode.manager() };
        Undo::Restore { body: Body::of(&Object(restored)), manager, not_undone }
    }
}

fn without_server_fields(object: &Object) -> Object {
    let mut object = object.clone();
    object.remove_server_fields();
    object
}
