//! Removes what a run of a hook has left: before the next run, by the hook's delete policy, or for an object of its name.

use std::sync::Arc;

use super::execution::Execution;
use super::{object_undo, running_hooks};
use crate::base::diagnostic::Result;
use crate::cluster::DeleteParams;
use crate::object::Object;
use crate::observe;
use crate::plan::hooks::{HookRun, RunningHook};
use crate::plan::{Desired, Written};

/// A hook's object, as this run has written it.
pub struct Started {
    pub desired: Arc<Desired>,
    pub live: Object,
    /// The updates by which the hook was merged into a live object. It is `None` if the hook was created.
    pub merges: Option<Vec<Written>>,
}

/// Cleans up after a hook that has ended. `is_to_be_deleted` is what its delete policy says of that end.
///
/// A hook that stands in for an ordinary object is undone whatever its policy, so that the object's own step holds.
pub async fn after_run(
    execution: &mut Execution<'_>,
    run: &HookRun,
    started: &Started,
    is_to_be_deleted: bool,
) -> Result<()> {
    let Started { desired, live, merges } = started;
    if !run.hook.is_stand_in {
        if is_to_be_deleted {
            delete(execution, run, desired, live).await?;
        }
        return Ok(());
    }
    let Some(merges) = merges else { return delete_and_await(execution, run, desired, live).await };
    execution.notices.explain(format!("{}: undoing the hook that has stood in for it", desired.object_ref));
    let undone = object_undo::undo_all(&execution.writer.observer, merges).await;
    undone.report(&desired.object_ref, &|_| ()).into_result(())
}

/// Deletes what another run of the hook has left, once that has ended, and waits until it is gone.
pub async fn remove_leftover(
    execution: &mut Execution<'_>,
    run: &HookRun,
    desired: &Desired,
    leftover: &Object,
) -> Result<()> {
    execution.writer.refuse_if_newer(desired, leftover)?;
    if let Some(running) = RunningHook::of(&desired.object_ref, leftover) {
        running_hooks::await_one(execution, &running).await?;
    }
    delete_and_await(execution, run, desired, leftover).await
}

async fn delete_and_await(
    execution: &mut Execution<'_>,
    run: &HookRun,
    desired: &Desired,
    live: &Object,
) -> Result<()> {
    if !delete(execution, run, desired, live).await? {
        return Ok(());
    }
    let deadline = execution.wait_budget.deadline();
    execution.writer.waiter.await_gone(&desired.object_ref, live, deadline).await
}

/// Deletes `live`, which is a run of the hook, and returns true. It returns false if the object stays, since it may hold data.
async fn delete(execution: &Execution<'_>, run: &HookRun, desired: &Desired, live: &Object) -> Result<bool> {
    let observer = &execution.writer.observer;
    let object_ref = &desired.object_ref;
    if !run.hook.may_delete(live, &observer.planner.options)
        || observe::hooks::holds_a_claim(observer, &run.hook, live).await?
    {
        execution.notices.explain(format!("{object_ref}: the hook may hold data, so it stays"));
        return Ok(false);
    }
    execution.notices.explain(format!("{object_ref}: deleting a run of this hook"));
    match observer.cluster.delete(object_ref, live, DeleteParams::default()).await {
        Err(error) if !error.is_conflict() && !error.is_cancelled() => Err(desired.rejection(error)),
        _ => Ok(true),
    }
}
