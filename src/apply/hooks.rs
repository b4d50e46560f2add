//! Runs hooks, one at a time.

use std::sync::Arc;
use std::time::Instant;

use super::execution::Execution;
use super::monitor::Monitor;
use super::progress::WriteOutcome;
use super::webhooks::{self, WEBHOOK_TIMEOUT};
use super::{Event, kinds, running_hooks};
use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::base::notice::Notice;
use crate::base::poll::{Polled, poll_until_mut};
use crate::cluster::DeleteParams;
use crate::object::Object;
use crate::observe;
use crate::plan::hooks::{CreateStrategy, Hook, HookEvent, HookRun, Phase, RunningHook, Schedule};
use crate::plan::{Action, Desired, Step, last_applied};
use crate::readiness::Readiness;

/// How often a hook is begun again because another run has taken its name first.
const MAX_COLLISIONS: usize = 5;

/// A hook's object, as this run has written it.
struct Started {
    desired: Arc<Desired>,
    live: Object,
}

/// Runs the hooks at these positions of the schedule, and then deletes those that ask to be deleted after success.
pub async fn run_all(execution: &mut Execution<'_>, schedule: &Schedule, positions: &[usize]) {
    let mut to_delete = Vec::new();
    for &position in positions {
        if !execution.progress.may_go_on() {
            return;
        }
        let run = &schedule.hook_runs[position];
        match run_one(execution, run).await {
            Ok(Some(started)) => {
                (execution.progress.emit)(Event::HookEnded(position, true));
                if run.hook.spec.is_deleted_after_success {
                    to_delete.push((run, started));
                }
            }
            Ok(None) => {}
            Err(errors) => {
                (execution.progress.emit)(Event::HookEnded(position, false));
                execution.progress.fail(errors);
            }
        }
    }
    // These hooks are deleted only at the end, so that a Job's ServiceAccount outlives the Job.
    for (run, started) in to_delete.iter().rev() {
        if execution.progress.may_go_on() {
            let deleted = delete(execution, run, &started.desired, &started.live).await;
            execution.progress.note(deleted);
        }
    }
}

/// Starts a hook and waits for its end. It gives `None` if the run was interrupted before it started.
async fn run_one(execution: &mut Execution<'_>, run: &HookRun) -> Result<Option<Started>> {
    let Some(started) = start(execution, run).await? else { return Ok(None) };
    let deadline = execution.wait_budget.deadline();
    let failure = await_end(execution, &started, run.event, deadline).await?;
    execution.wait_budget.charge(deadline);
    let Some(Failure { error, has_failed }) = failure else { return Ok(Some(started)) };

    let Started { desired, live } = started;
    let mut errors = Errors::from(error);
    // A Job or a Pod that has timed out is still running.
    let has_ended = has_failed || !Hook::is_job_or_pod(&live);
    if run.hook.spec.is_deleted_after_failure
        && has_ended
        && let Err(undeleted) = delete(execution, run, &desired, &live).await
    {
        errors.add(undeleted);
    }
    Err(errors)
}

/// Why a hook has not succeeded.
struct Failure {
    error: Diagnostic,
    /// Whether it has failed, and has not merely timed out.
    has_failed: bool,
}

/// Waits for the end of a hook, and says meanwhile what holds it up. It gives `None` if the hook succeeds.
async fn await_end(
    execution: &Execution<'_>,
    started: &Started,
    event: HookEvent,
    deadline: Instant,
) -> Result<Option<Failure>> {
    let Started { desired, live } = started;
    execution.notices.send(Notice::Awaiting(vec![desired.object_ref.to_string()]));
    let monitor = Monitor::new(execution);
    monitor.track(desired, live.clone(), |_| Readiness::Pending(format!("a {event} hook")));
    let ending = tokio::select! {
        ending = execution.writer.waiter.await_end(desired, live, deadline) => ending?,
        given_up = monitor.run(true) => Readiness::Failed(given_up[0].1.into()),
    };
    let message = match &ending {
        Readiness::Ready => return Ok(None),
        Readiness::Pending(_) if execution.interrupt.is_requested() => {
            return Err(desired.error(&format!("the {event} hook is still running")).into());
        }
        Readiness::Pending(why) => format!("the {event} hook timed out: {why}"),
        Readiness::Failed(why) => format!("the {event} hook failed: {why}"),
    };
    monitor.reader.start_round().await;
    let error = monitor.explain(desired, &message).await;
    Ok(Some(Failure { error, has_failed: matches!(ending, Readiness::Failed(_)) }))
}

/// Writes the hook's object, past any webhook that this run has yet to repair or has only just brought up.
async fn start(execution: &mut Execution<'_>, run: &HookRun) -> Result<Option<Started>> {
    if run.is_resumed
        && let Some(live) = &run.leftover
    {
        return Ok(Some(Started { desired: run.hook.desired.clone(), live: live.clone() }));
    }
    let Some(desired) = kinds::await_one(execution, run.hook.instance()).await? else { return Ok(None) };
    let deadline = match run.event.phase() {
        Phase::Pre => Instant::now() + WEBHOOK_TIMEOUT,
        Phase::Post => execution.wait_budget.deadline(),
    };
    let interrupt = execution.interrupt.clone();
    let attempt = async || match write(execution, run, &desired).await {
        Err(WriteOutcome::Blocked(unavailable_webhook, errors)) => {
            execution.notices.explain(format!("{}: {unavailable_webhook}; trying again", desired.object_ref));
            webhooks::bring_repairs_forward(execution, &[unavailable_webhook]).await;
            let failed = Err(WriteOutcome::Failed(errors));
            if execution.progress.may_go_on() { Polled::Pending(failed) } else { Polled::Done(failed) }
        }
        written => Polled::Done(written),
    };
    match poll_until_mut(&interrupt, deadline, attempt).await {
        Ok((action, live)) => {
            execution.crd_writes.note(desired.object());
            if let Some(action) = action {
                (execution.progress.emit)(Event::HookStarted(run.event, action, &desired.object_ref));
            }
            Ok(Some(Started { desired, live }))
        }
        Err(WriteOutcome::Failed(errors) | WriteOutcome::Unreplaced(errors)) => Err(errors),
        Err(_) => Ok(None),
    }
}

/// Writes the hook's object. It gives what was done, if anything, and the object as it is stored.
async fn write(
    execution: &mut Execution<'_>,
    run: &HookRun,
    desired: &Arc<Desired>,
) -> Result<(Option<Action>, Object), WriteOutcome> {
    let writer = execution.writer.for_hooks();
    let cluster = execution.cluster().clone();
    let object_ref = &desired.object_ref;
    let outcome_of = |error| WriteOutcome::of(desired, error);
    let body = run.hook.body(desired, &writer.observer.planner);
    for _ in 0..MAX_COLLISIONS {
        let live = cluster.get(object_ref).await.map_err(outcome_of)?;
        let strategy = observe::hooks::create_strategy(&writer.observer, &run.hook, live).await;
        match strategy.map_err(WriteOutcome::Failed)? {
            CreateStrategy::Create => {}
            CreateStrategy::Replace(leftover) => {
                remove_leftover(execution, run, desired, &leftover).await.map_err(WriteOutcome::Failed)?;
            }
            CreateStrategy::Merge(_) => {
                let action =
                    match writer.write(Step::unplanned(desired.clone()), execution.timing(desired)).await {
                        WriteOutcome::Written(action) => Some(action),
                        WriteOutcome::Unchanged => None,
                        outcome => return Err(outcome),
                    };
                return Ok((action, cluster.require(object_ref).await.map_err(outcome_of)?));
            }
        }
        let reply = writer.send(desired, Action::Create, &body, execution.timing(desired), false).await;
        match reply.and_then(|reply| reply.json()) {
            Ok(created) => return Ok((Some(Action::Create), created)),
            // The first reply may have been lost. Any other object of this name is another run's.
            Err(error) if error.is(409) && error.may_have_acted => {
                if let Some(live) = cluster.get(object_ref).await.map_err(outcome_of)?
                    && last_applied::are_equal(&live, &body.object())
                {
                    return Ok((Some(Action::Create), live));
                }
            }
            Err(error) if error.is(409) => {}
            Err(error) => return Err(outcome_of(error)),
        }
    }
    Err(WriteOutcome::Failed(desired.error("other runs keep starting this hook").into()))
}

/// Deletes what another run of the hook has left, once that has ended, and waits until it is gone.
async fn remove_leftover(
    execution: &mut Execution<'_>,
    run: &HookRun,
    desired: &Desired,
    leftover: &Object,
) -> Result<()> {
    execution.writer.refuse_if_newer(desired, leftover)?;
    if let Some(running) = RunningHook::of(&desired.object_ref, leftover) {
        running_hooks::await_one(execution, &running).await?;
    }
    delete(execution, run, desired, leftover).await?;
    let deadline = execution.wait_budget.deadline();
    execution.writer.waiter.await_gone(&desired.object_ref, leftover, deadline).await
}

/// Deletes `live`, which is a run of the hook, unless it may hold data.
async fn delete(execution: &Execution<'_>, run: &HookRun, desired: &Desired, live: &Object) -> Result<()> {
    let observer = &execution.writer.observer;
    let object_ref = &desired.object_ref;
    if !run.hook.may_delete(live, &observer.planner.options)
        || observe::hooks::holds_a_claim(observer, &run.hook, live).await?
    {
        execution.notices.explain(format!("{object_ref}: the hook may hold data, so it stays"));
        return Ok(());
    }
    execution.notices.explain(format!("{object_ref}: deleting a run of this hook"));
    match observer.cluster.delete(object_ref, live, DeleteParams::default()).await {
        Err(error) if !error.is_conflict() && !error.is_cancelled() => Err(desired.rejection(error)),
        _ => Ok(()),
    }
}
