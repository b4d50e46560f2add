//! Runs hooks, one at a time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::order::Execution;
use super::unblock::{WEBHOOK_PATIENCE, longer};
use super::wait::with_troubles;
use super::{Event, Outcome};
use crate::base::diagnostic::{Failure, Result};
use crate::base::notice::Notice;
use crate::cluster::Removal;
use crate::object::Object;
use crate::plan::hooks::{Call, Entrance, Phase, Schedule};
use crate::plan::{Action, Change, Desired, Step};
use crate::readiness::Readiness;

/// A hook as this run has made it.
struct Started {
    desired: Arc<Desired>,
    live: Object,
}

impl Execution<'_> {
    pub async fn run_hooks(&mut self, schedule: &Schedule, phase: Phase) {
        let mut spent = Vec::new();
        for (position, call) in schedule.of_phase(phase) {
            if !self.may_go_on() {
                return;
            }
            let result = self.run_hook(call).await;
            if !matches!(result, Ok(None)) {
                (self.emit)(Event::HookEnded(position, result.is_ok()));
            }
            let started = self.failures.or_default(result).filter(|_| call.hook.terms.goes_after_success);
            spent.extend(started.map(|started| (call, started)));
        }
        // Only now, so that a Job's ServiceAccount outlives it.
        for (call, Started { desired, live }) in spent.iter().rev() {
            if self.may_go_on() {
                let result = self.discard(call, desired, live).await;
                self.failures.or_default(result);
            }
        }
    }

    /// `None` if the run was interrupted first.
    async fn run_hook(&mut self, call: &Call) -> Result<Option<Started>> {
        let Some(Started { desired, live }) = self.start(call).await? else { return Ok(None) };
        self.notices.send(Notice::Awaiting(vec![desired.target.to_string()]));
        let deadline = self.deadline();
        let readiness = self.writer.waiter.await_end(&desired, &live, deadline).await?;
        self.have_waited(deadline);
        let error = match readiness {
            Readiness::Ready => return Ok(Some(Started { desired, live })),
            Readiness::Pending(_) if self.interrupt.is_requested() => {
                return Err(desired.error(&format!("the {} hook is still running", call.moment)).into());
            }
            Readiness::Pending(why) => desired.error(&format!("the {} hook timed out: {why}", call.moment)),
            Readiness::Failed(why) => desired.error(&format!("the {} hook failed: {why}", call.moment)),
        };
        let pods = self.writer.waiter.pods_of(&desired.target, &live).await;
        let error = if live.is("", "Pod") { error } else { with_troubles(error, &pods) };
        let mut failure = Failure::from(self.with_log(error, &desired.target.namespace, &pods).await);
        if call.hook.terms.goes_after_failure {
            failure.add(self.discard(call, &desired, &live).await.err().unwrap_or_default());
        }
        Err(failure)
    }

    /// Makes the hook, past any webhook that this run has yet to repair, or has only just brought up.
    async fn start(&mut self, call: &Call) -> Result<Option<Started>> {
        let Some(desired) = self.await_kind(call.hook.instance()).await? else { return Ok(None) };
        let patience = if call.moment.0 == Phase::Pre { WEBHOOK_PATIENCE } else { self.patience };
        let (deadline, mut pause) = (Instant::now() + patience, Duration::ZERO);
        loop {
            let (obstacle, failure) = match self.enter(call, &desired).await {
                Ok((action, live)) => {
                    self.note_write(&desired);
                    if let Some(action) = action {
                        (self.emit)(Event::HookStarted(call.moment, action, &desired.target));
                    }
                    return Ok(Some(Started { desired, live }));
                }
                Err(Outcome::Blocked(obstacle, failure)) => (obstacle, failure),
                Err(Outcome::Failed(failure) | Outcome::Unreplaced(failure)) => return Err(failure),
                Err(_) => return Ok(None),
            };
            self.notices.explain(format!("{}: {obstacle}; trying again", desired.target));
            self.clear(&[obstacle], &mut Vec::new()).await;
            pause = longer(pause);
            if !self.may_go_on() || self.interrupt.within(deadline, tokio::time::sleep(pause)).await.is_none()
            {
                return Err(failure);
            }
        }
    }

    /// What was done, and the object that it made.
    async fn enter(&self, call: &Call, desired: &Arc<Desired>) -> Result<(Option<Action>, Object), Outcome> {
        let (writer, cluster, target) = (self.writer.for_hooks(), self.cluster(), &desired.target);
        let planner = &writer.observer.planner;
        let live = cluster.get(target).await.map_err(|error| Outcome::of(desired, error))?;
        let action = match writer.observer.entrance(&call.hook, live).await.map_err(Outcome::Failed)? {
            Entrance::Merge(_) => {
                let step = Step { desired: desired.clone(), change: Change::Unread, is_provisional: true };
                match writer.write(step, self.timing(desired)).await {
                    Outcome::Written(action) => Some(action),
                    Outcome::Unchanged => None,
                    outcome => return Err(outcome),
                }
            }
            entrance => {
                if let Entrance::Replace(leftover) = entrance {
                    self.discard(call, desired, &leftover).await.map_err(Outcome::Failed)?;
                    writer
                        .waiter
                        .await_gone(target, &leftover, self.deadline())
                        .await
                        .map_err(Outcome::Failed)?;
                }
                let body = call.hook.body(desired, planner);
                match writer
                    .send(desired, Action::Create, &body, self.timing(desired), false)
                    .await
                    .and_then(|reply| reply.json())
                {
                    Ok(created) => return Ok((Some(Action::Create), created)),
                    // The reply was lost, or another run has just started the same hook.
                    Err(error) if error.is(409) => Some(Action::Create),
                    Err(error) => return Err(Outcome::of(desired, error)),
                }
            }
        };
        Ok((action, cluster.require(target).await.map_err(|error| Outcome::of(desired, error))?))
    }

    async fn discard(&self, call: &Call, desired: &Desired, live: &Object) -> Result<()> {
        let observer = &self.writer.observer;
        if !call.hook.may_delete(live, &observer.planner.policy)
            || observer.holds_a_claim(&call.hook, live).await?
        {
            self.notices.explain(format!("{}: the hook may hold data, so it stays", desired.target));
            return Ok(());
        }
        self.notices.explain(format!("{}: deleting a run of this hook", desired.target));
        match self.cluster().delete(&desired.target, live, Removal::default()).await {
            Err(error) if !error.is_conflict() && !error.is_withheld() => Err(desired.rejection(error)),
            _ => Ok(()),
        }
    }
}
