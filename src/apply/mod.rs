//! Walks the tasks of a plan. It decides nothing: after a conflict it asks the planner again. It only emits events.

mod crd_writes;
mod deletions;
mod execution;
mod hook_log;
mod hook_state;
mod hooks;
mod kinds;
mod object_undo;
mod object_write;
mod progress;
mod readiness;
mod rollback;
mod stages;
mod waiter;
mod webhooks;
mod writer;

use std::sync::Arc;
use std::time::Duration;

pub use crd_writes::CrdWrites;
use execution::Execution;
use hook_state::HookStateStore;

use crate::base::diagnostic::Result;
use crate::base::interrupt::Interrupt;
use crate::object::ObjectRef;
use crate::observe::Observer;
use crate::plan::hooks::{HookEvent, Schedule};
use crate::plan::{Action, Plan, RunDeletions, Task};

/// The flags that say how a plan is carried out.
#[derive(Clone, Copy)]
pub struct ApplyOptions {
    /// Whether to wait for the last wave too, and for deleted objects to be gone.
    pub wait: bool,
    /// How long all waiting may take.
    pub timeout: Duration,
    /// The seconds that the pods of a deleted object get to end, in place of their own setting.
    pub grace_period: Option<u64>,
    /// Whether a failed write or wait undoes the run.
    pub rollback: bool,
}

/// What all the plans of one run share while they are applied.
pub struct Shared {
    pub options: ApplyOptions,
    pub interrupt: Arc<Interrupt>,
    pub crd_writes: CrdWrites,
    pub deletions: RunDeletions,
}

/// Something that has happened to an object of the plan.
pub enum Event<'a> {
    /// A change was made. These come in sorted order within each stage.
    Done(Action, &'a ObjectRef),
    /// A planned change turned out to have been made already.
    Needless(&'a ObjectRef),
    /// A change could not be made.
    Failed(&'a ObjectRef),
    /// A change was rolled back, by this action.
    Undone(Action, &'a ObjectRef),
    /// The server has an awaited kind now. The first reference was a guess, and the second is where the object lies.
    Relocated(&'a ObjectRef, &'a ObjectRef),
    /// A hook's object has been written, by this action.
    HookStarted(HookEvent, Action, &'a ObjectRef),
    /// The hook at this position in the schedule has ended, and has succeeded if the flag is true.
    HookEnded(usize, bool),
}

/// Carries out `plan`, and stops after the first task that fails. `observer` plans an object again after a conflict.
pub async fn apply(mut plan: Plan, observer: Observer, shared: &Shared, emit: &dyn Fn(Event)) -> Result<()> {
    shared.interrupt.begin_writing();
    let mut execution = Execution::new(&mut plan, observer, shared, emit);
    let mut hook_state = HookStateStore::new(plan.schedule.hook_state.take());
    let mut may_roll_back = shared.options.rollback;
    for task in &plan.tasks {
        if !execution.progress.may_go_on() {
            break;
        }
        if *task == Task::EndRollbackScope {
            may_roll_back = false;
        }
        run_task(task, &plan.schedule, &mut execution, &mut hook_state).await;
    }
    webhooks::fail_blocked(&mut execution);
    if may_roll_back && execution.progress.has_failed() && !shared.interrupt.is_requested() {
        let errors = rollback::roll_back(&execution.writer, &execution.successors, emit).await;
        execution.progress.fail(errors);
    }
    execution.progress.finish()
}

async fn run_task(
    task: &Task,
    schedule: &Schedule,
    execution: &mut Execution<'_>,
    hook_state: &mut HookStateStore,
) {
    match task {
        Task::SavePendingHooks { phase, needs_namespace } => {
            let saved = hook_state.save(&execution.writer.observer, *phase, *needs_namespace).await;
            execution.progress.note(saved);
        }
        Task::ClearPendingHooks => {
            let cleared = hook_state.clear(execution.cluster()).await;
            execution.progress.note(cleared);
        }
        Task::RunHooks(runs) => hooks::run_all(execution, schedule, runs).await,
        Task::AwaitKinds(steps) => kinds::await_all(execution, steps).await,
        Task::FreeAddresses { step, deletions } => {
            deletions::free_addresses(execution, *step, deletions).await
        }
        Task::Write(steps) => {
            let steps = execution.take_steps(steps);
            stages::write(execution, steps).await
        }
        Task::RetryBlocked(waiting) => webhooks::retry_blocked(execution, *waiting).await,
        Task::AwaitReady(steps, waiting) => readiness::await_steps(execution, steps, *waiting).await,
        Task::AwaitCustomResourcesGone => deletions::await_custom_resources(execution).await,
        Task::Delete(deletions) => {
            let deletions = execution.take_deletions(deletions);
            deletions::delete(execution, deletions).await
        }
        Task::AwaitTerminating => deletions::await_terminating(execution).await,
        Task::EndRollbackScope => {}
    }
}
