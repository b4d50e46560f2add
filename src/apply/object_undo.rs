//! Undoes this run's writes to one object, and decides again whenever another writer gets in between.

use super::Event;
use crate::base::diagnostic::Errors;
use crate::cluster::{Attempt, Conflict, DeleteParams, PostParams};
use crate::object::{ApiError, Object, ObjectRef};
use crate::observe::Observer;
use crate::plan::{Action, Undo, Written};

/// What undoing has done to one object.
#[derive(Default)]
pub struct Undone {
    action: Option<Action>,
    /// Why something had to be left as it is.
    not_undone: Option<String>,
    /// Whether the server has rejected the previous version as invalid.
    pub is_invalid: bool,
}

impl Undone {
    fn new(action: Option<Action>, not_undone: Option<String>) -> Self {
        Self { action, not_undone, is_invalid: false }
    }

    /// Describes an object that is left as it is, for this reason.
    pub fn not_at_all(reason: String) -> Self {
        Self::new(None, Some(reason))
    }

    /// Describes an object whose request has failed.
    fn failed(error: ApiError) -> Self {
        let mut reason = error.to_string();
        if error.may_have_acted {
            reason += "; the reply was lost, so it may have been after all";
        }
        Self { is_invalid: error.is(400) || error.is(422), ..Self::not_at_all(reason) }
    }

    /// Emits the event, and gives an error if something had to be left.
    pub fn report(self, object_ref: &ObjectRef, emit: &dyn Fn(Event)) -> Errors {
        if let Some(action) = self.action {
            emit(Event::Undone(action, object_ref));
        }
        match self.not_undone {
            Some(cause) => Errors::new(format!("{object_ref}: could not be rolled back: {cause}")),
            None => Errors::default(),
        }
    }
}

/// Undoes all the writes to one object. After an interrupt no request is sent, and each write is reported as left.
pub async fn undo_all(observer: &Observer, writes: &[Written]) -> Undone {
    let mut total = Undone::default();
    for written in writes {
        let mut attempts = ObjectUndo { observer, written, sent: None, done: None };
        let result = observer.cluster.retry_on_conflict(&written.desired.object_ref, &mut attempts).await;
        let undone = result.unwrap_or_else(Undone::failed);
        total.action = undone.action.or(total.action);
        total.not_undone = total.not_undone.or(undone.not_undone);
        total.is_invalid |= undone.is_invalid;
    }
    total
}

/// The attempts to undo one write.
struct ObjectUndo<'a> {
    observer: &'a Observer,
    written: &'a Written,
    /// What the last attempt has sent.
    sent: Option<Action>,
    /// What an attempt may have done although its reply was lost.
    done: Option<Action>,
}

impl Attempt<Undone> for ObjectUndo<'_> {
    async fn attempt(&mut self, conflict: Option<Conflict>) -> Result<Undone, ApiError> {
        let cluster = &self.observer.cluster;
        let object_ref = &self.written.desired.object_ref;
        if conflict.as_ref().is_some_and(|conflict| conflict.may_be_ours) {
            self.done = self.sent;
        }
        let current = match conflict {
            Some(conflict) => conflict.live,
            None => cluster.get(object_ref).await?,
        };
        match self.written.undo(current, &self.observer.planner.options) {
            Undo::Nothing(not_undone) => Ok(Undone::new(self.done, not_undone)),
            Undo::Delete(current) => self.delete(&current).await,
            Undo::Restore { body, manager, not_undone } => {
                // Only a strict write notices that a schema would drop a field.
                let params = PostParams { dry_run: false, strict: true, manager, essential: false };
                self.sent = Some(Action::Restore);
                cluster.replace(object_ref, &body, params).await?;
                Ok(Undone::new(self.sent, not_undone))
            }
        }
    }
}

impl ObjectUndo<'_> {
    /// Deletes an object that this run has created, unless that would lose a claim.
    async fn delete(&mut self, current: &Object) -> Result<Undone, ApiError> {
        if current.is_being_deleted() {
            return Ok(Undone::new(self.done, None));
        }
        if let Some(cause) = self.observer.claim_at_risk(current).await? {
            return Ok(Undone::not_at_all(format!(
                "{cause}, so it stays; --allow-data-loss would delete it"
            )));
        }
        let params = DeleteParams { unchanged: true, ..DeleteParams::default() };
        self.sent = Some(Action::Delete);
        self.observer.cluster.delete(&self.written.desired.object_ref, current, params).await?;
        Ok(Undone::new(self.sent, None))
    }
}
