//! Writes one object, and has it planned again whenever another writer gets in between.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::progress::Outcome;
use super::waiter::Waiter;
use crate::base::diagnostic::Result;
use crate::base::interrupt::Interrupt;
use crate::base::poll::{Polled, poll_until};
use crate::cluster::{Attempt, Conflict, DeleteParams, PostParams, Reply};
use crate::object::{ApiError, Body, Object};
use crate::observe::Observer;
use crate::plan::{Action, Change, Desired, Guard, Recreation, Step, Written};

pub struct Writer {
    pub observer: Observer,
    pub waiter: Waiter,
    guard: Guard,
    /// The writes so far, if the run may be rolled back.
    journal: Option<Mutex<Vec<Written>>>,
}

/// The deadlines of one write.
#[derive(Clone, Copy)]
pub struct Timing {
    /// Until then, the server may not know what this run has done to the object's CRD.
    pub lag_ends: Option<Instant>,
    /// Until then, a kind that the server does not know may be one that is still being established.
    pub established_by: Instant,
    /// Until then, a deleted object may take to make way for its replacement.
    pub deadline: Instant,
}

impl Writer {
    pub fn new(observer: Observer, waiter: Waiter, guard: Guard, may_roll_back: bool) -> Self {
        let journal = if may_roll_back { Some(Mutex::default()) } else { None };
        Self { observer, waiter, guard, journal }
    }

    /// A writer for hooks, whose writes are held to no review and are not rolled back.
    pub fn for_hooks(&self) -> Self {
        let guard = Guard::without_limits(&self.observer.planner.options);
        Self::new(self.observer.clone(), self.waiter.clone(), guard, false)
    }

    /// Carries out one step. For a CRD it also waits until the kind can be used.
    pub async fn write(&self, step: Step, timing: Timing) -> Outcome {
        if self.waiter.interrupt.is_requested() {
            return Outcome::NotStarted;
        }
        let desired = &step.desired;
        let mut write = ObjectWrite { writer: self, desired, change: step.change, timing, done: None };
        let outcome = write.run(step.is_provisional).await.unwrap_or_else(Outcome::Failed);
        match outcome {
            Outcome::Failed(mut errors) | Outcome::Blocked(_, mut errors) if write.has_deleted() => {
                for error in &mut errors.0 {
                    error.details.push("the old object has been deleted, and has no replacement yet".into());
                }
                Outcome::Unreplaced(errors)
            }
            Outcome::Written(_) | Outcome::Unchanged if desired.object().is_crd() => {
                match self.waiter.await_established(desired).await {
                    Ok(()) => outcome,
                    Err(errors) => Outcome::Failed(errors),
                }
            }
            outcome => outcome,
        }
    }

    /// Plans the object again, from `live`, and holds the new change to the limits of the plan.
    async fn plan_again(&self, desired: &Desired, live: Option<Object>) -> Result<Change> {
        let change = self.observer.decide(desired, live).await?;
        self.guard.admit(desired, change)
    }

    /// Sends a create or an update, again and again until the server has caught up with what this run has done.
    ///
    /// A replacement, whose old object is deleted already, is sent even after an interrupt.
    pub async fn send(
        &self,
        desired: &Desired,
        action: Action,
        body: &Body,
        timing: Timing,
        is_replacement: bool,
    ) -> Result<Reply, ApiError> {
        let never = Interrupt::default();
        let interrupt = if is_replacement { &never } else { &*self.waiter.interrupt };
        let is_lagging = || timing.lag_ends.is_some_and(|end| Instant::now() < end);
        let is_transient = |error: &ApiError, was_lagging: bool| {
            let has_met_an_old_schema = was_lagging && matches!(error.code, Some(400 | 422));
            // Another run, or one that was killed, may have made the CRD a moment ago.
            let has_come_too_early = action == Action::Create && error.is_missing_kind();
            // The quota's controller takes a moment to count the old object out.
            let is_counted_twice =
                is_replacement && error.is_over_quota() && Instant::now() < timing.deadline;
            has_met_an_old_schema || has_come_too_early || is_counted_twice
        };
        let attempt = || async move {
            let was_lagging = is_lagging();
            let mut params = PostParams {
                dry_run: false,
                essential: is_replacement,
                ..self.observer.dry_run_params(desired)
            };
            // Only a strict write notices that an old schema would drop a new field.
            params.strict |= was_lagging;
            let cluster = &self.observer.cluster;
            let reply = match action {
                Action::Create => cluster.create(&desired.object_ref, body, params).await,
                _ => cluster.replace(&desired.object_ref, body, params).await,
            };
            match &reply {
                Err(error) if is_transient(error, was_lagging) => Polled::Pending(reply),
                _ => Polled::Done(reply),
            }
        };
        match poll_until(interrupt, timing.established_by, attempt).await {
            Err(error) if interrupt.is_requested() && is_transient(&error, is_lagging()) => {
                Err(ApiError::cancelled())
            }
            reply => reply,
        }
    }

    /// Adds a write to the journal, if the run keeps one. `stored` is the server's reply, if one came.
    fn note(&self, desired: &Arc<Desired>, change: &Change, stored: Option<&Reply>) {
        if let Some(journal) = &self.journal {
            let stored = stored.and_then(|reply| reply.json().ok());
            let written = Written::new(desired, change, stored);
            journal.lock().extend(written);
        }
    }

    /// Takes the writes that a rollback is to undo, in the order in which they were made.
    pub fn take_journal(&self) -> Vec<Written> {
        match &self.journal {
            Some(journal) => std::mem::take(&mut *journal.lock()),
            None => Vec::new(),
        }
    }
}

/// The attempts to write one object.
struct ObjectWrite<'a> {
    writer: &'a Writer,
    desired: &'a Arc<Desired>,
    change: Change,
    timing: Timing,
    /// What an earlier attempt did, or may have done.
    done: Option<Action>,
}

impl Attempt<Outcome> for ObjectWrite<'_> {
    async fn attempt(&mut self, conflict: Option<Conflict>) -> Result<Outcome, ApiError> {
        if let Some(Conflict { live, may_be_ours }) = conflict {
            if may_be_ours && let Some(live) = &live {
                self.note_lost_reply(live);
            }
            let explanation =
                format!("{}: it changed meanwhile, so it is planned again", self.desired.object_ref);
            self.writer.observer.planner.notices.explain(explanation);
            self.change = match self.writer.plan_again(self.desired, live).await {
                Ok(change) => change,
                Err(errors) => return Ok(Outcome::Failed(errors)),
            };
        }
        self.make_change().await
    }
}

impl ObjectWrite<'_> {
    /// Whether the old object has been deleted, to be recreated.
    fn has_deleted(&self) -> bool {
        self.done == Some(Action::Recreate)
    }

    /// A provisional step was planned before its API version or its rules applied, so it is planned again first.
    async fn run(&mut self, is_provisional: bool) -> Result<Outcome> {
        let writer = self.writer;
        let object_ref = &self.desired.object_ref;
        if is_provisional {
            writer.waiter.await_version(object_ref, self.timing.established_by).await;
            if let Some(end) = self.timing.lag_ends
                && self.change.update().is_some()
            {
                // A dry run would not tell that the old rules have judged it.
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

    fn outcome_of_error(&self, error: ApiError) -> Outcome {
        match error.unavailable_webhook() {
            Some(unavailable_webhook) => Outcome::Blocked(unavailable_webhook, self.desired.rejection(error)),
            None => Outcome::Failed(self.change.rejection(self.desired, error)),
        }
    }

    /// Sends the change once. The only error is a conflict: any other failure is an outcome.
    async fn make_change(&mut self) -> Result<Outcome, ApiError> {
        let Self { writer, desired, ref change, .. } = *self;
        let (action, body) = match change {
            Change::Unchanged(_) | Change::Unread => {
                return Ok(self.done.map_or(Outcome::Unchanged, Outcome::Written));
            }
            Change::Create(body) => (Action::Create, body),
            Change::Update(update) => (Action::Update, &update.body),
            Change::Recreate(recreation) => {
                if let Err(errors) = self.delete_old_object(recreation).await {
                    return Ok(Outcome::Failed(errors));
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
                Ok(Outcome::Written(self.done.unwrap_or(action)))
            }
            Err(error) if error.is_cancelled() => Ok(self.done.map_or(Outcome::NotStarted, Outcome::Written)),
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
        let live = &recreation.refused.live;
        let params = DeleteParams { orphan: recreation.orphans_pods(), ..DeleteParams::default() };
        match self.writer.observer.cluster.delete(object_ref, live, params).await {
            Err(error) if !error.is_conflict() => Err(self.desired.rejection(error)),
            _ => self.writer.waiter.await_gone(object_ref, live, self.timing.deadline).await,
        }
    }
}
