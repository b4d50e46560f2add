//! Deletes the pods that hold up a StatefulSet, once its controller would make them anew from the present template.

use std::time::{Duration, Instant};

use super::Event;
use super::execution::Execution;
use super::progress::WriteOutcome;
use super::waiter::Waiter;
use super::writer::Writer;
use crate::base::diagnostic::{Errors, Result};
use crate::base::poll::{Polled, poll_until};
use crate::cluster::{Conflict, DeleteParams};
use crate::object::{ApiError, Object, ObjectRef};
use crate::observe;
use crate::plan::{Action, Deletion, stuck_pods};
use crate::readiness;

/// How long the controller gets to see a StatefulSet's new spec.
const OBSERVE_TIMEOUT: Duration = Duration::from_secs(30);

/// Makes the plan's deletions at these positions, which are of the stuck pods of the StatefulSet of `step`.
pub async fn replace(execution: &mut Execution<'_>, step: usize, deletions: &[usize]) {
    let waiter = execution.writer.waiter.clone();
    let deadline = execution.wait_budget.deadline();
    let observed = await_observed(&waiter, &execution.desired[step].object_ref, deadline).await;
    execution.wait_budget.charge(deadline);
    let set = match observed {
        Ok(set) => set,
        Err(errors) => return execution.progress.fail(errors),
    };
    for deletion in execution.take_deletions(deletions) {
        let outcome = match delete_if_stuck(&waiter, &set, &deletion).await {
            Ok(true) => WriteOutcome::Written(Action::Delete),
            Ok(false) => WriteOutcome::Unchanged,
            Err(error) if error.is_cancelled() => WriteOutcome::NotStarted,
            Err(error) => WriteOutcome::Failed(stays_stuck(&deletion, error)),
        };
        execution.progress.report_outcome(&deletion.object_ref, outcome);
    }
}

/// Deletes the pods that are stuck on the revision which a rollback has taken the StatefulSet at `object_ref` back from.
pub async fn replace_after_rollback(
    writer: &Writer,
    object_ref: &ObjectRef,
    emit: &dyn Fn(Event),
) -> Result<()> {
    let Writer { observer, waiter, .. } = writer;
    let live = observer.cluster.require(object_ref).await.map_err(|error| error.about(object_ref))?;
    let pods = observe::stuck_pods::pods_of(observer, object_ref, &live).await?;
    if stuck_pods::find_stuck(&pods, &live, &live, true).is_empty() {
        return Ok(());
    }
    let set = await_observed(waiter, object_ref, Instant::now() + OBSERVE_TIMEOUT).await?;
    for pod in stuck_pods::find_stuck(&pods, &set, &set, false) {
        let deletion = Deletion::of_stuck_pod(pod, object_ref);
        if delete_if_stuck(waiter, &set, &deletion).await.map_err(|error| stays_stuck(&deletion, error))? {
            emit(Event::Undone(Action::Delete, &deletion.object_ref));
        }
    }
    Ok(())
}

/// Gives a StatefulSet once its controller has seen its spec. A pod that went sooner would come back as it was.
async fn await_observed(waiter: &Waiter, object_ref: &ObjectRef, deadline: Instant) -> Result<Object> {
    let look = || async {
        match waiter.cluster.require(object_ref).await {
            Ok(set) if stuck_pods::is_observed(&set) => Polled::Done(Ok(set)),
            Ok(_) => {
                let error =
                    format!("{object_ref}: its controller has not seen this version, so its stuck pod stays");
                Polled::Pending(Err(Errors::new(error).with_hint("run again, which replaces that pod")))
            }
            Err(error) => Polled::Done(Err(error.about(object_ref))),
        }
    };
    poll_until(&waiter.interrupt, deadline.min(Instant::now() + OBSERVE_TIMEOUT), look).await
}

/// Deletes a pod of `set`, unless it has become ready, has gone, or has the revision that it should. It gives whether it has.
async fn delete_if_stuck(waiter: &Waiter, set: &Object, deletion: &Deletion) -> Result<bool, ApiError> {
    let cluster = &waiter.cluster;
    let object_ref = &deletion.object_ref;
    let mut attempt = |conflict: Option<Conflict>| async move {
        let (pod, may_be_ours) = match conflict {
            Some(Conflict { live, may_be_ours }) => (live, may_be_ours),
            None => (cluster.get(object_ref).await?, false),
        };
        let Some(pod) = pod.filter(|pod| !deletion.is_done(Some(pod))) else { return Ok(may_be_ours) };
        if readiness::is_pod_ready(&pod) || set["status"]["updateRevision"] == stuck_pods::revision_of(&pod) {
            return Ok(false);
        }
        cluster.delete(object_ref, &pod, DeleteParams { unchanged: true, ..DeleteParams::default() }).await?;
        Ok(true)
    };
    cluster.retry_on_conflict(object_ref, &mut attempt).await
}

fn stays_stuck(deletion: &Deletion, error: ApiError) -> Errors {
    error
        .about(&deletion.object_ref)
        .with_hint("its StatefulSet takes on no change until this pod is deleted")
}
