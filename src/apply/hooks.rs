//! Runs hooks, one at a time.

use std::sync::Arc;
use std::time::Instant;

use super::execution::Execution;
use super::hook_cleanup::{self, Started};
use super::monitor::Monitor;
use super::progress::WriteOutcome;
use super::webhooks::{self, WEBHOOK_TIMEOUT};
use super::{Event, kinds};
use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::base::notice::Notice;
use crate::base::poll::{Polled, poll_until_mut};
use crate::observe;
use crate::observe::pods_and_events::PodsAndEventsReader;
use crate::plan::hooks::{CreateStrategy, Hook, HookEvent, HookRun, Phase, Schedule};
use crate::plan::{Action, Desired, Step, last_applied};
use crate::readiness::Readiness;

/// How often a hook is begun again because another run has taken its name first.
const MAX_COLLISIONS: usize = 5;

/// Runs the hooks at these positions of the schedule, and then cleans up after those that have succeeded.
pub async fn run_all(execution: &mut Execution<'_>, schedule: &Schedule, positions: &[usize]) {
    let mut succeeded = Vec::new();
    let mut is_one_running = false;
    for &position in positions {
        if !execution.progress.may_go_on() {
            break;
        }
        let run = &schedule.hook_runs[position];
        match run_one(execution, run).await {
            Ok(Some(started)) => {
                (execution.progress.emit)(Event::HookEnded(position, true));
                succeeded.push((run, started));
            }
            Ok(None) => {}
            Err(Stopped { errors, is_running }) => {
                (execution.progress.emit)(Event::HookEnded(position, false));
                execution.progress.fail(errors);
                is_one_running = is_running;
            }
        }
    }
    // This comes only at the end, and not under a pod that still runs, so that a Job's ServiceAccount outlives the Job.
    if is_one_running || execution.interrupt.is_requested() {
        return;
    }
    for (run, started) in succeeded.iter().rev() {
        let cleaned =
            hook_cleanup::after_run(execution, run, started, run.hook.spec.is_deleted_after_success).await;
        execution.progress.note(cleaned);
    }
}

/// Why a hook stops the run.
struct Stopped {
    errors: Errors,
    /// Whether a pod of the hook is still at work.
    is_running: bool,
}

impl From<Errors> for Stopped {
    fn from(errors: Errors) -> Self {
        Self { errors, is_running: false }
    }
}

/// Starts a hook and waits for its end. It gives `None` if the run was interrupted before it started.
async fn run_one(execution: &mut Execution<'_>, run: &HookRun) -> Result<Option<Started>, Stopped> {
    let Some(started) = start(execution, run).await? else { return Ok(None) };
    let deadline = execution.wait_budget.deadline();
    let ending = await_end(execution, &started, run.event, deadline).await;
    // Where the hook cannot be followed, it may well go on.
    let failure = ending.map_err(|errors| Stopped { errors, is_running: true })?;
    execution.wait_budget.charge(deadline);
    let Some(Failure { error, has_failed }) = failure else { return Ok(Some(started)) };

    let mut errors = Errors::from(error);
    // A Job or a Pod that has only timed out stays.
    if !has_failed && Hook::is_job_or_pod(&started.live) {
        return Err(Stopped { errors, is_running: has_a_running_pod(execution, &started).await });
    }
    if let Err(left) =
        hook_cleanup::after_run(execution, run, &started, run.hook.spec.is_deleted_after_failure).await
    {
        errors.add(left);
    }
    Err(errors.into())
}

/// Whether a hook's Job or Pod has a pod that has started and not ended. If the pods cannot be read, the Job's count decides.
async fn has_a_running_pod(execution: &Execution<'_>, started: &Started) -> bool {
    let object_ref = &started.desired.object_ref;
    let live = match execution.cluster().get(object_ref).await {
        Ok(Some(live)) => live,
        Ok(None) => return false,
        Err(_) => return true,
    };
    let pods = PodsAndEventsReader::new(execution.cluster().clone()).read(object_ref, &live, None).await.pods;
    if pods.is_empty() {
        return live["status"]["active"].as_u64().is_some_and(|count| count > 0);
    }
    pods.iter().any(|pod| pod["status"]["phase"] == "Running")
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
    let Started { desired, live, .. } = started;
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
        return Ok(Some(Started { desired: run.hook.desired.clone(), live: live.clone(), merges: None }));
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
        Ok((action, started)) => {
            execution.crd_writes.note(desired.object());
            if let Some(action) = action {
                (execution.progress.emit)(Event::HookStarted(run.event, action, &desired.object_ref));
            }
            Ok(Some(started))
        }
        Err(WriteOutcome::Failed(errors) | WriteOutcome::Unreplaced(errors)) => Err(errors),
        Err(_) => Ok(None),
    }
}

/// Writes the hook's object. It also gives what was done, if anything.
async fn write(
    execution: &mut Execution<'_>,
    run: &HookRun,
    desired: &Arc<Desired>,
) -> Result<(Option<Action>, Started), WriteOutcome> {
    let writer = execution.writer.for_hooks();
    let cluster = execution.cluster().clone();
    let object_ref = &desired.object_ref;
    let outcome_of = |error| WriteOutcome::of(desired, error);
    let started = |live, merges| Started { desired: desired.clone(), live, merges };
    let body = run.hook.body(desired, &writer.observer.planner);
    for _ in 0..MAX_COLLISIONS {
        let live = cluster.get(object_ref).await.map_err(outcome_of)?;
        let strategy = observe::hooks::create_strategy(&writer.observer, run, live).await;
        match strategy.map_err(WriteOutcome::Failed)? {
            CreateStrategy::Create => {}
            CreateStrategy::Replace(leftover) => {
                hook_cleanup::remove_leftover(execution, run, desired, &leftover)
                    .await
                    .map_err(WriteOutcome::Failed)?;
            }
            CreateStrategy::Merge(_) => {
                let action =
                    match writer.write(Step::unplanned(desired.clone()), execution.timing(desired)).await {
                        WriteOutcome::Written(action) => Some(action),
                        WriteOutcome::Unchanged => None,
                        outcome => return Err(outcome),
                    };
                let live = cluster.require(object_ref).await.map_err(outcome_of)?;
                return Ok((action, started(live, Some(writer.take_journal()))));
            }
        }
        let reply = writer.send(desired, Action::Create, &body, execution.timing(desired), false).await;
        match reply.and_then(|reply| reply.json()) {
            Ok(created) => return Ok((Some(Action::Create), started(created, None))),
            // The first reply may have been lost. Any other object of this name is another run's.
            Err(error) if error.is(409) && error.may_have_acted => {
                if let Some(live) = cluster.get(object_ref).await.map_err(outcome_of)?
                    && last_applied::are_equal(&live, &body.object())
                {
                    return Ok((Some(Action::Create), started(live, None)));
                }
            }
            Err(error) if error.is(409) => {}
            Err(error) => return Err(outcome_of(error)),
        }
    }
    Err(WriteOutcome::Failed(desired.error("other runs keep starting this hook").into()))
}
