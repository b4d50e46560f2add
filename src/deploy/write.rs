//! Writes one object, planning it again whenever another writer gets in between.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::rejection::rejection;
use super::{Detail, Event, Run};
use crate::base::diagnostic::{Failure, Result};
use crate::cluster::{ApiError, Write, backoff};
use crate::plan::{Action, Change, Desired};
use crate::readiness::{self, Readiness};

pub const MAX_CONFLICTS: u32 = 20;
/// How long the server may go on using a CRD's old schema, or not know a new kind.
pub const DEFINITION_LAG: Duration = Duration::from_secs(3);
/// The server establishes CRDs one at a time, and a large one takes seconds when it is busy.
pub const ESTABLISH_TIMEOUT: Duration = Duration::from_secs(60);

pub enum Outcome {
    Written(Action),
    Unchanged,
    /// Refused because this admission webhook could not be reached.
    Blocked(String, Failure),
    Failed(Failure),
    /// The run was interrupted first.
    NotStarted,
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

impl Run {
    pub(super) fn how(&self, desired: &Desired, dry_run: bool) -> Write {
        Write { dry_run, strict: self.policy.validate, manager: desired.mode.manager(), essential: false }
    }

    pub(super) async fn write(&self, desired: &Arc<Desired>, change: Change, timing: Timing) -> Outcome {
        let mut done = None;
        let outcome = match self
            .write_until_settled(desired, change, timing, &mut done)
            .await
            .unwrap_or_else(Outcome::Failed)
        {
            Outcome::Failed(mut failure) | Outcome::Blocked(_, mut failure)
                if done == Some(Action::Recreate) =>
            {
                self.emit(Event::Done(Action::Delete, &desired.target));
                failure.0.iter_mut().for_each(|error| {
                    error.details.push("the old object has been deleted, and has no replacement yet".into())
                });
                Outcome::Failed(failure)
            }
            outcome => outcome,
        };
        if desired.object().is_definition()
            && matches!(outcome, Outcome::Written(_) | Outcome::Unchanged)
            && let Err(failure) = self.await_definition(desired).await
        {
            return Outcome::Failed(failure);
        }
        outcome
    }

    /// `done` holds what an earlier turn of its loop did, or may have done.
    async fn write_until_settled(
        &self,
        desired: &Arc<Desired>,
        mut change: Change,
        timing: Timing,
        done: &mut Option<Action>,
    ) -> Result<Outcome> {
        if matches!(change, Change::Recreate(_)) {
            // Earlier stages may have taken what its replacement needs.
            change = self.plan_again(desired).await?;
        }
        let mut failed = 0;
        loop {
            let lagging = timing.lag_ends.is_some_and(|end| Instant::now() < end);
            // Only a strict write notices that an old schema would drop a new field.
            let how = Write {
                strict: self.policy.validate || lagging,
                essential: *done == Some(Action::Recreate),
                ..self.how(desired, false)
            };
            let (action, reply, body) = match &change {
                Change::Unchanged(_) => return Ok(done.map_or(Outcome::Unchanged, Outcome::Written)),
                Change::Recreate(update) => {
                    self.remove_for_replacement(desired, &update.live, timing.deadline).await?;
                    self.remember(desired, Action::Recreate, &change, Default::default());
                    (change, *done) = (Change::Create, Some(Action::Recreate));
                    continue;
                }
                Change::Create => {
                    let body = desired.body(None, &self.notices);
                    (Action::Create, self.cluster.create(&desired.target, &body, how).await, body)
                }
                Change::Update(update) => {
                    let body = desired.body(Some(update), &self.notices);
                    (Action::Update, self.cluster.replace(&desired.target, &body, how).await, body)
                }
            };
            let error = match reply {
                Ok(stored) => {
                    if self.journal.get().is_some() && *done != Some(Action::Recreate) {
                        self.remember(desired, action, &change, stored.json().unwrap_or(body));
                    }
                    return Ok(Outcome::Written(done.unwrap_or(action)));
                }
                Err(error) if error.is_withheld() => {
                    return Ok(done.map_or(Outcome::NotStarted, Outcome::Written));
                }
                Err(error) => error,
            };
            if error.retried && done.is_none() {
                self.remember(desired, action, &change, body);
            }
            failed += 1;
            let is_conflict = error.is(409) || error.is(404) && action == Action::Update;
            // Another run, or one that was killed, may have made the CRD a moment ago.
            let is_kind_missing =
                error.is(404) && error.missing_name().is_none() && Instant::now() < timing.established_by;
            if is_conflict && failed < MAX_CONFLICTS {
                // The conflict may be with our own attempt, whose reply was lost.
                *done = done.or(error.retried.then_some(action));
                self.notices
                    .explain(format!("{}: it changed meanwhile, so it is planned again", desired.target));
                tokio::time::sleep(backoff(failed.min(5)) / 2).await;
                change = self.plan_again(desired).await?;
            } else if is_kind_missing || lagging && matches!(error.code, Some(400 | 422)) {
                tokio::time::sleep(backoff(failed.min(5))).await;
            } else {
                return Ok(refused(desired, error));
            }
        }
    }

    pub(super) async fn plan_again(&self, desired: &Desired) -> Result<Change> {
        let live = self.cluster.get(&desired.target).await.map_err(|error| rejection(desired, error))?;
        self.decide(desired, live, Detail::ForWriting).await.and_then(|change| self.permit(desired, change))
    }

    /// Waits until a CRD's kind can be used.
    async fn await_definition(&self, desired: &Desired) -> Result<()> {
        let deadline = Instant::now() + ESTABLISH_TIMEOUT;
        for round in 1.. {
            let live = self.cluster.get(&desired.target).await.map_err(|error| rejection(desired, error))?;
            match readiness::of(&desired.target.resource, &desired.schema, &live.unwrap_or_default()) {
                Readiness::Ready => break,
                Readiness::Pending(_) if Instant::now() < deadline => {
                    tokio::time::sleep(backoff(round.min(5))).await
                }
                Readiness::Pending(why) | Readiness::Failed(why) => return Err(desired.error(&why).into()),
            }
        }
        Ok(())
    }
}

fn refused(desired: &Desired, error: ApiError) -> Outcome {
    match error.unreachable_webhook().map(String::from) {
        Some(webhook) => Outcome::Blocked(webhook, rejection(desired, error)),
        None => Outcome::Failed(rejection(desired, error)),
    }
}
