//! Writes one object, having it planned again whenever another writer gets in between.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Outcome;
use super::wait::Waiter;
use crate::base::diagnostic::Result;
use crate::cluster::{Attempt, Conflict, Removal, Reply, Write, backoff};
use crate::object::{ApiError, Body, Object};
use crate::observe::Observer;
use crate::plan::{Action, Change, Desired, Guard, Recreation, Step, Written};

/// How long the server may go on using a CRD's old schema, or not know a new kind.
pub const DEFINITION_LAG: Duration = Duration::from_secs(3);

pub struct Writer {
    pub observer: Observer,
    pub waiter: Waiter,
    pub guard: Guard,
    /// The writes so far, if the run may be rolled back.
    pub journal: Option<Mutex<Vec<Written>>>,
}

#[derive(Clone, Copy)]
pub struct Timing {
    /// Until then, the server may not know what this run did to the object's CRD.
    pub lag_ends: Option<Instant>,
    /// Until then, a kind that the server does not know may be one that is still being established.
    pub established_by: Instant,
    /// How long a deleted object may take to make way for its replacement.
    pub deadline: Instant,
}

/// The writing of one object.
struct Writing<'a> {
    writer: &'a Writer,
    desired: &'a Arc<Desired>,
    change: Change,
    timing: Timing,
    /// What an earlier attempt did, or may have done.
    done: Option<Action>,
}

impl Writer {
    pub async fn write(&self, Step { desired, change, is_provisional }: Step, timing: Timing) -> Outcome {
        if self.waiter.interrupt.is_requested() {
            return Outcome::NotStarted;
        }
        let mut attempts = Writing { writer: self, desired: &desired, change, timing, done: None };
        let outcome = match attempts.until_settled(is_provisional).await.unwrap_or_else(Outcome::Failed) {
            Outcome::Failed(mut failure) | Outcome::Blocked(_, mut failure)
                if attempts.done == Some(Action::Recreate) =>
            {
                for error in &mut failure.0 {
                    error.details.push("the old object has been deleted, and has no replacement yet".into());
                }
                Outcome::Unreplaced(failure)
            }
            outcome => outcome,
        };
        if desired.object().is_definition()
            && matches!(outcome, Outcome::Written(_) | Outcome::Unchanged)
            && let Err(failure) = self.waiter.await_definition(&desired).await
        {
            return Outcome::Failed(failure);
        }
        outcome
    }

    async fn plan_on(&self, desired: &Desired, live: Option<Object>) -> Result<Change> {
        self.guard.admit(desired, self.observer.decide(desired, live).await?)
    }

    /// One whose writes answer to no review, and are not rolled back.
    pub fn for_hooks(&self) -> Self {
        let (observer, waiter) = (self.observer.clone(), self.waiter.clone());
        Self { guard: Guard::open(&observer.planner.policy), observer, waiter, journal: None }
    }

    /// Sends it until the server has caught up with what this run has done.
    pub async fn send(
        &self,
        desired: &Desired,
        action: Action,
        body: &Body,
        timing: Timing,
        essential: bool,
    ) -> Result<Reply, ApiError> {
        let (observer, target) = (&self.observer, &desired.target);
        let mut failed = 0;
        loop {
            let lagging = timing.lag_ends.is_some_and(|end| Instant::now() < end);
            let mut how = Write { dry_run: false, essential, ..observer.dry_run(desired) };
            // Only a strict write notices that an old schema would drop a new field.
            how.strict |= lagging;
            let reply = match action {
                Action::Create => observer.cluster.create(target, body, how).await,
                _ => observer.cluster.replace(target, body, how).await,
            };
            match reply {
                Err(error) if lagging && matches!(error.code, Some(400 | 422)) => {}
                // Another run, or one that was killed, may have made the CRD a moment ago.
                Err(error)
                    if action == Action::Create
                        && error.is_missing_kind()
                        && Instant::now() < timing.established_by => {}
                // The quota's controller takes a moment to count the old object out.
                Err(error)
                    if how.essential
                        && error.is_over_quota()
                        && Instant::now() < timing.deadline.min(timing.established_by) => {}
                reply => return reply,
            }
            failed += 1;
            tokio::time::sleep(backoff(failed.min(5))).await;
        }
    }

    fn remember(&self, written: impl FnOnce() -> Option<Written>) {
        if let Some(journal) = &self.journal {
            let written = written();
            journal.lock().extend(written);
        }
    }

    pub fn take_journal(&self) -> Vec<Written> {
        let take = |journal: &Mutex<_>| std::mem::take(&mut *journal.lock());
        self.journal.as_ref().map(take).unwrap_or_default()
    }
}

impl Attempt<Outcome> for Writing<'_> {
    async fn attempt(&mut self, conflict: Option<Conflict>) -> Result<Outcome, ApiError> {
        if let Some(Conflict { live, may_be_ours }) = conflict {
            let Self { writer, desired, .. } = *self;
            let lost = may_be_ours.then(|| Written::new(desired, &self.change, None)).flatten();
            if let Some(lost) = lost.filter(|lost| live.as_ref().is_some_and(|live| lost.made(live))) {
                if self.done != Some(Action::Recreate) {
                    writer.remember(|| Some(lost));
                }
                self.done = self.done.or(self.change.action());
            }
            let explanation = format!("{}: it changed meanwhile, so it is planned again", desired.target);
            writer.observer.planner.notices.explain(explanation);
            self.change = match writer.plan_on(desired, live).await {
                Ok(change) => change,
                Err(failure) => return Ok(Outcome::Failed(failure)),
            };
        }
        self.make().await
    }
}

impl Writing<'_> {
    async fn until_settled(&mut self, is_provisional: bool) -> Result<Outcome> {
        let Self { writer, desired, .. } = *self;
        if is_provisional {
            writer.waiter.await_version(&desired.target, self.timing.established_by).await;
        }
        if let Some(end) = self.timing.lag_ends.filter(|_| is_provisional && self.change.update().is_some()) {
            // A dry run would not tell that the old rules have judged it.
            writer.waiter.interrupt.within(end, std::future::pending::<()>()).await;
        }
        // Earlier stages may have taken what a replacement needs.
        if is_provisional || matches!(self.change, Change::Recreate(_)) {
            self.change = match writer.observer.cluster.get(&desired.target).await {
                Ok(live) => writer.plan_on(desired, live).await?,
                Err(error) => return Ok(self.refused(error)),
            };
        }
        let outcome = writer.observer.cluster.past_conflicts(&desired.target, self).await;
        Ok(outcome.unwrap_or_else(|error| self.refused(error)))
    }

    fn refused(&self, error: ApiError) -> Outcome {
        match error.obstacle() {
            Some(obstacle) => Outcome::Blocked(obstacle, self.desired.rejection(error)),
            None => Outcome::Failed(self.change.rejection(self.desired, error)),
        }
    }

    /// The error is a conflict.
    async fn make(&mut self) -> Result<Outcome, ApiError> {
        let Self { writer, desired, ref change, .. } = *self;
        let (action, body) = match change {
            Change::Unchanged(_) | Change::Unread => {
                return Ok(self.done.map_or(Outcome::Unchanged, Outcome::Written));
            }
            Change::Create(body) => (Action::Create, body),
            Change::Update(update) => (Action::Update, &update.body),
            Change::Recreate(recreation) => {
                if let Err(failure) = self.make_way(recreation).await {
                    return Ok(Outcome::Failed(failure));
                }
                writer.remember(|| Written::new(desired, change, None));
                self.done = Some(Action::Recreate);
                (Action::Create, &recreation.body)
            }
        };
        let error = match writer
            .send(desired, action, body, self.timing, self.done == Some(Action::Recreate))
            .await
        {
            Ok(stored) => {
                if self.done != Some(Action::Recreate) {
                    writer.remember(|| Written::new(desired, change, stored.json().ok()));
                }
                return Ok(Outcome::Written(self.done.unwrap_or(action)));
            }
            Err(error) if error.is_withheld() => {
                return Ok(self.done.map_or(Outcome::NotStarted, Outcome::Written));
            }
            Err(error) => error,
        };
        if error.is(409) || error.is(404) && action == Action::Update {
            return Err(error);
        }
        if error.may_have_acted && self.done != Some(Action::Recreate) {
            writer.remember(|| Written::new(desired, change, None));
        }
        Ok(self.refused(error))
    }

    /// Deletes the old object. If another writer has got in first, creating will tell.
    async fn make_way(&self, recreation: &Recreation) -> Result<()> {
        let (Writer { observer, waiter, .. }, target) = (self.writer, &self.desired.target);
        let (live, removal) =
            (&recreation.refused.live, Removal { orphan: recreation.orphans_pods(), ..Removal::default() });
        match observer.cluster.delete(target, live, removal).await {
            Err(error) if !error.is_conflict() => Err(self.desired.rejection(error)),
            _ => waiter.await_gone(target, live, self.timing.deadline).await,
        }
    }
}
