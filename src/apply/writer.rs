//! Sends the writes of one plan, and keeps the journal that a rollback needs. `object_write` handles conflicts.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::object_write::ObjectWrite;
use super::progress::WriteOutcome;
use super::waiter::Waiter;
use crate::base::diagnostic::Result;
use crate::base::interrupt::Interrupt;
use crate::base::poll::{Polled, poll_until};
use crate::cluster::{PostParams, Reply};
use crate::object::{ApiError, Body, Object, ObjectRef};
use crate::observe::Observer;
use crate::observe::newer_commits::{self, Affected};
use crate::plan::{Action, Change, Desired, ReplanLimits, Step, Written};

/// What all the writes of one plan share.
pub struct Writer {
    pub observer: Observer,
    pub waiter: Waiter,
    /// The objects that the run collects at its end, and that may be in the way of a write until then.
    pub garbage: Vec<ObjectRef>,
    limits: ReplanLimits,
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
    pub fn new(observer: Observer, waiter: Waiter, limits: ReplanLimits, may_roll_back: bool) -> Self {
        let journal = if may_roll_back { Some(Mutex::default()) } else { None };
        Self { observer, waiter, garbage: Vec::new(), limits, journal }
    }

    /// Makes a writer for hooks, whose writes are held to no review. Its journal is its own, and no part of a rollback.
    pub fn for_hooks(&self) -> Self {
        let limits = ReplanLimits::without_limits(&self.observer.planner.options);
        Self::new(self.observer.clone(), self.waiter.clone(), limits, true)
    }

    /// Carries out one step. For a CRD it also waits until the kind can be used.
    pub async fn write(&self, step: Step, timing: Timing) -> WriteOutcome {
        if self.waiter.interrupt.is_requested() {
            return WriteOutcome::NotStarted;
        }
        let desired = &step.desired;
        let mut write = ObjectWrite::new(self, desired, step.change, timing);
        let outcome = write.run(step.is_provisional).await.unwrap_or_else(WriteOutcome::Failed);
        match outcome {
            WriteOutcome::Failed(mut errors) | WriteOutcome::Blocked(_, mut errors)
                if write.has_deleted() =>
            {
                for error in &mut errors.0 {
                    error.details.push("the old object has been deleted, and has no replacement yet".into());
                }
                WriteOutcome::Unreplaced(errors)
            }
            WriteOutcome::Written(_) | WriteOutcome::Unchanged if desired.object().is_crd() => {
                match self.waiter.await_established(desired).await {
                    Ok(()) => outcome,
                    Err(errors) => WriteOutcome::Failed(errors),
                }
            }
            outcome => outcome,
        }
    }

    /// Plans the object again, from `live`, and holds the new change to the limits of the plan.
    pub async fn plan_again(&self, desired: &Desired, live: Option<Object>) -> Result<Change> {
        let change = self.observer.decide(desired, live).await?;
        if let Some(update) = change.update() {
            self.refuse_if_newer(desired, &update.live)?;
        }
        self.limits.admit(desired, change)
    }

    /// Fails if a newer commit has deployed `live`, which the run is about to overwrite or replace.
    pub fn refuse_if_newer(&self, desired: &Desired, live: &Object) -> Result<()> {
        let affected = Vec::from_iter(Affected::of(&desired.object_ref, live));
        newer_commits::refusals(&self.observer, affected).into_result(())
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
    ///
    /// A claim that grows with its StatefulSet is left out, since it cannot shrink again.
    pub fn note(&self, desired: &Arc<Desired>, change: &Change, stored: Option<&Reply>) {
        if let Some(journal) = self.journal.as_ref().filter(|_| desired.grows_with.is_none()) {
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
