//! Deletes the very objects that were planned, never another that has taken the name, and waits until they are gone.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;

use super::execution::Execution;
use super::progress::WriteOutcome;
use crate::base::diagnostic::{Errors, Result};
use crate::base::notice::{Notice, Notices};
use crate::base::parallel::{self, InOrder};
use crate::base::poll::{Polled, poll_until};
use crate::cluster::{Cluster, Conflict, DeleteParams};
use crate::observe::preflight;
use crate::plan::{Action, Deletion, Purpose, collisions};

/// How long admission may go on knowing of an object that is gone.
const CACHE_TIMEOUT: Duration = Duration::from_secs(10);

/// Makes the deletions side by side. With `--wait`, it then waits until the objects are gone.
pub async fn delete(execution: &mut Execution<'_>, deletions: Vec<Arc<Deletion>>) {
    let purpose = execution.writer.observer.planner.options.purpose;
    let mut awaited = Vec::new();
    for deletion in send_all(execution, &deletions).await {
        // The garbage of an update is not awaited, since pods that are still ending may hold it.
        let is_garbage_of_an_update = deletion.action() == Action::Collect && purpose != Purpose::Delete;
        if execution.options.wait && !is_garbage_of_an_update {
            awaited.push(deletion);
        } else if deletion.may_need_an_operator() {
            execution.deleted_custom_resources.push(deletion);
        }
    }
    let gone = await_gone(execution, awaited).await;
    execution.progress.note(gone);
}

/// Waits until the custom resources that have been deleted so far are gone.
pub async fn await_custom_resources(execution: &mut Execution<'_>) {
    let deleted = std::mem::take(&mut execution.deleted_custom_resources);
    if let Err(errors) = await_gone(execution, deleted).await {
        let hint = "the workloads stay, since one of them may be its operator; --target deletes them anyway";
        execution.progress.fail(errors.with_hint(hint));
    }
}

/// With `--wait`, waits until the objects that a previous run has deleted are gone.
pub async fn await_terminating(execution: &mut Execution<'_>) {
    if execution.options.wait {
        let terminating = std::mem::take(&mut execution.terminating);
        let gone = await_gone(execution, terminating).await;
        execution.progress.note(gone);
    }
}

/// Deletes the garbage whose place one step needs, once a dry run has found no other error in that step.
pub async fn make_way(execution: &mut Execution<'_>, position: usize, deletions: &[usize]) {
    let garbage = execution.take_deletions(deletions);
    let Some(step) = &execution.steps[position] else { return };
    let Some(first) = garbage.first() else { return };
    let desired = step.desired.clone();
    let displaced = Vec::from_iter(garbage.iter().map(Arc::as_ref));
    if let Err(error) = preflight::dry_run_step(&execution.writer.observer, step, &displaced).await
        && !error.is(409)
    {
        let hint = format!("{} was to make way for it, and is left as it is", first.object_ref);
        let errors = desired.rejection(error).with_hint(&hint);
        return execution.progress.report_outcome(&desired.object_ref, WriteOutcome::Failed(errors));
    }
    let deleted = send_all(execution, &garbage).await;
    execution.successors.insert(desired.object_ref.clone());
    let gone = await_gone(execution, deleted).await;
    execution.progress.note(gone);

    // Admission goes by a cache, which takes a moment to forget the old object.
    let Some(step) = execution.steps[position].as_ref().filter(|_| execution.progress.may_go_on()) else {
        return;
    };
    let look = async || match preflight::dry_run_step(&execution.writer.observer, step, &[]).await {
        Err(error) if garbage.iter().any(|old| collisions::is_with(&error, &old.object_ref)) => {
            Polled::Pending(())
        }
        _ => Polled::Done(()),
    };
    poll_until(&execution.interrupt, Instant::now() + CACHE_TIMEOUT, look).await;
}

/// Sends the deletions side by side, and gives those whose objects are gone or going.
async fn send_all(execution: &mut Execution<'_>, deletions: &[Arc<Deletion>]) -> Vec<Arc<Deletion>> {
    if deletions.is_empty() || !execution.progress.may_go_on() {
        return Vec::new();
    }
    execution.notices.start_progress("Deleting", deletions.len());
    let cluster = execution.cluster().clone();
    let notices = execution.notices.clone();
    let grace_period = execution.options.grace_period;
    let request = move |(position, deletion): (usize, Arc<Deletion>)| {
        let cluster = cluster.clone();
        let notices = notices.clone();
        async move { (position, send(&cluster, &deletion, grace_period, &notices).await) }
    };
    let numbered = deletions.iter().cloned().enumerate();
    let mut outcomes = parallel::each(execution.cluster().concurrency, numbered, request);
    let mut in_order = InOrder::default();
    let mut deleted = Vec::new();
    while let Some((position, outcome)) = outcomes.next().await {
        for (deletion, outcome) in in_order.add(position, (&deletions[position], outcome)) {
            if matches!(outcome, Some(WriteOutcome::Written(_) | WriteOutcome::Unchanged)) {
                deleted.push(deletion.clone());
            }
            execution
                .progress
                .report_outcome(&deletion.object_ref, outcome.unwrap_or(WriteOutcome::Unchanged));
        }
    }
    deleted
}

/// Deletes one object. It gives `None` if the object has changed since it was planned, and is spared after all.
///
/// An object that is being deleted already is deleted again, which may shorten its grace period.
async fn send(
    cluster: &Cluster,
    deletion: &Deletion,
    grace_period: Option<u64>,
    notices: &Notices,
) -> Option<WriteOutcome> {
    let object_ref = &match cluster.in_served_version(&deletion.object_ref).await {
        Ok(object_ref) => object_ref,
        Err(error) => return Some(WriteOutcome::Failed(error.about(&deletion.object_ref))),
    };
    let mut attempt = |conflict: Option<Conflict>| async move {
        let live = match &conflict {
            None => &deletion.live,
            Some(Conflict { live, may_be_ours }) if deletion.is_done(live.as_ref()) => {
                let outcome = if *may_be_ours {
                    WriteOutcome::Written(deletion.action())
                } else {
                    WriteOutcome::Unchanged
                };
                return Ok(Some(outcome));
            }
            Some(Conflict { live: Some(live), .. }) if deletion.still_applies(live, notices) => live,
            Some(_) => return Ok(None),
        };
        let params =
            DeleteParams { unchanged: !live.is_being_deleted(), grace_period, ..DeleteParams::default() };
        cluster.delete(object_ref, live, params).await?;
        Ok(Some(WriteOutcome::Written(deletion.action())))
    };
    match cluster.retry_on_conflict(object_ref, &mut attempt).await {
        Ok(outcome) => outcome,
        Err(error) if error.is_cancelled() => Some(WriteOutcome::NotStarted),
        Err(error) => Some(WriteOutcome::Failed(error.about(object_ref))),
    }
}

/// Waits until the `deleted` objects are gone, for as long as `--timeout` allows.
async fn await_gone(execution: &mut Execution<'_>, deleted: Vec<Arc<Deletion>>) -> Result<()> {
    if deleted.is_empty() {
        return Ok(());
    }
    let deadline = execution.wait_budget.deadline();
    let names = deleted.iter().map(|deletion| deletion.object_ref.to_string()).collect();
    execution.notices.send(Notice::Awaiting(names));
    let waits = parallel::each(execution.cluster().concurrency, deleted, |deletion| {
        let waiter = execution.writer.waiter.clone();
        async move {
            waiter.await_gone(&deletion.object_ref, &deletion.live, deadline).await?;
            waiter.notices.send(Notice::Ready(deletion.object_ref.to_string()));
            Ok(())
        }
    });
    let results: Vec<_> = waits.collect().await;
    execution.wait_budget.charge(deadline);
    Errors::gather(results)?;
    Ok(())
}
