//! Writes one object, and has it planned again whenever another writer gets in between.

use std::sync::Arc;

use super::progress::WriteOutcome;
use super::writer::{Timing, Writer};
use crate::base::diagnostic::Result;
use crate::cluster::{Attempt, Conflict, DeleteParams};
use crate::object::{ApiError, Object};
use crate::plan::{Action, Change, Desired, Recreation, Written, collisions};

/// The attempts to write one object.
pub struct ObjectWrite<'a> {
    writer: &'a Writer,
    desired: &'a Arc<Desired>,
    change: Change,
    timing: Timing,
    /// What a previous attempt did, or may have done.
    done: Option<Action>,
}

impl Attempt<WriteOutcome> for ObjectWrite<'_> {
    async fn attempt(&mut self, conflict: Option<Conflict>) -> Result<WriteOutcome, ApiError> {
        if let Some(Conflict { live, may_be_ours }) = conflict {
            if may_be_ours && let Some(live) = &live {
                self.note_lost_reply(live);
            }
            let explanation =
                format!("{}: it changed meanwhile, so it is planned again", self.desired.object_ref);
            self.writer.observer.planner.notices.explain(explanation);
            self.change = match self.writer.plan_again(self.desired, live).await {
                Ok(change) => change,
                Err(errors) => return Ok(WriteOutcome::Failed(errors)),
            };
        }
        self.make_change().await
    }
}

impl<'a> ObjectWrite<'a> {
    pub fn new(writer: &'a Writer, desired: &'a Arc<Desired>, change: Change, timing: Timing) -> Self {
        Self { writer, desired, change, timing, done: None }
    }

    /// Whether the old object has been deleted, to be recreated.
    pub fn has_deleted(&self) -> bool {
        self.done == Some(Action::Recreate)
    }

    /// Makes the change, and tries again after each conflict.
    ///
    /// A provisional step was planned before its API version or its rules applied, so it is planned again first.
    pub async fn run(&mut self, is_provisional: bool) -> Result<WriteOutcome> {
        let writer = self.writer;
        let object_ref = &self.desired.object_ref;
        if is_provisional {
            writer.waiter.await_version(object_ref, self.timing.established_by).await;
            if let Some(end) = self.timing.lag_ends
                && self.change.update().is_some()
            {
                // A dry run would not show that the server has checked it by the CRD's old rules, so the lag is
                // waited out.
                writer.waiter.interrupt.within(end, std::future::pending::<()>()).await;
            }
        }
        // Earlier stages may have taken what a replacement needs.
        if is_provisional || matches!(self.change, Change::Recreate(_)) {
            self.change = match writer.observer.cluster.get(object_ref).await {
                Ok(live) => writer.plan_again(self.desired, live).await?,
                Err(error) => return Ok(self.outcome_of_error(error)),
            };
        }
        match writer.observer.cluster.retry_on_conflict(object_ref, self).await {
            Ok(outcome) => Ok(outcome),
            Err(error) => Ok(self.outcome_of_error(error)),
        }
    }

    /// Counts the last attempt as made if `live` is its result, which means that only its reply was lost.
    fn note_lost_reply(&mut self, live: &Object) {
        let written = Written::new(self.desired, &self.change, None);
        if !written.is_some_and(|written| written.made(live)) {
            return;
        }
        if !self.has_deleted() {
            self.writer.note(self.desired, &self.change, None);
        }
        self.done = self.done.or(self.change.action());
    }

    /// Gives the outcome of a request for this object that has failed.
    fn outcome_of_error(&self, error: ApiError) -> WriteOutcome {
        match error.unavailable_webhook() {
            Some(unavailable_webhook) => {
                WriteOutcome::Blocked(unavailable_webhook, self.desired.rejection(error))
            }
            None => {
                let hint = collisions::hint(&error, &self.desired.object_ref, &self.writer.garbage);
                let mut errors = self.change.rejection(self.desired, error);
                if let Some(last) = errors.0.last_mut() {
                    last.hint = last.hint.take().or(hint);
                }
                WriteOutcome::Failed(errors)
            }
        }
    }

    /// Sends the change once. The only error is a conflict: any other failure is an outcome.
    async fn make_change(&mut self) -> Result<WriteOutcome, ApiError> {
        let Self { writer, desired, ref change, .. } = *self;
        let (action, body) = match change {
            Change::Unchanged(_) | Change::Unread => {
                return Ok(self.done.map_or(WriteOutcome::Unchanged, WriteOutcome::Written));
            }
            Change::Create(body) => (Action::Create, body),
            Change::Update(update) => (Action::Update, &update.body),
            Change::Recreate(recreation) => {
                if let Err(errors) = self.delete_old_object(recreation).await {
                    return Ok(WriteOutcome::Failed(errors));
                }
                writer.note(desired, change, None);
                self.done = Some(Action::Recreate);
                (Action::Create, &recreation.body)
            }
        };
        match writer.send(desired, action, body, self.timing, self.has_deleted()).await {
            Ok(stored) => {
                if !self.has_deleted() {
                    writer.note(desired, change, Some(&stored));
                }
                Ok(WriteOutcome::Written(self.done.unwrap_or(action)))
            }
            Err(error) if error.is_cancelled() => {
                Ok(self.done.map_or(WriteOutcome::NotStarted, WriteOutcome::Written))
            }
            Err(error) if error.is(409) => Err(error),
            Err(error) if error.is(404) && action == Action::Update => Err(error),
            Err(error) => {
                if error.may_have_acted && !self.has_deleted() {
                    writer.note(desired, change, None);
                }
                Ok(self.outcome_of_error(error))
            }
        }
    }

    /// Deletes the object that is to be recreated. If another writer has got in first, creating will tell.
    async fn delete_old_object(&self, recreation: &Recreation) -> Result<()> {
        let object_ref = &self.desired.object_ref;
        let live = &recreation.rejected_update.live;
        let params = DeleteParams { orphan: recreation.orphans_pods(), ..DeleteParams::default() };
        match self.writer.observer.cluster.delete(object_ref, live, params).await {
            Err(error) if !error.is_conflict() => Err(self.desired.rejection(error)),
            _ => self.writer.waiter.await_gone(object_ref, live, self.timing.deadline).await,
        }
    }
}
