//! Walks the tasks of a plan. It decides nothing: after a conflict it asks the planner again. It only emits events.

mod activity;
mod baseline;
mod crd_writes;
mod deletions;
mod execution;
mod hook_cleanup;
mod hook_state;
mod hooks;
mod inventory;
mod kinds;
mod lock;
mod monitor;
mod object_undo;
mod object_write;
mod overlap;
mod pod_log;
mod progress;
mod readiness;
mod rollback;
mod running_hooks;
mod stages;
mod stuck_pods;
mod waiter;
mod webhooks;
mod writer;

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

pub use activity::RunActivity;
pub use crd_writes::CrdWrites;
use execution::Execution;
use hook_state::HookStateStore;
use inventory::{InventoryStore, Stored};
pub use lock::{Attempt, Lock, describe_holder};

use crate::base::diagnostic::Result;
use crate::base::interrupt::Interrupt;
use crate::object::ObjectRef;
use crate::observe::Observer;
use crate::plan::app::{Outcome, Results, RunInfo};
use crate::plan::hooks::HookEvent;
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
    pub activity: RunActivity,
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

impl Event<'_> {
    /// Adds what has happened to `results`, which the app's inventory and history are brought up to date with.
    fn add_to(&self, results: &mut Results) {
        let Results { counts, written, deleted } = results;
        match *self {
            Self::Done(Action::Collect | Action::Delete, object_ref) => {
                counts.deleted += 1;
                deleted.insert(object_ref.key());
            }
            Self::Done(action, object_ref) => {
                let count = if action == Action::Create { &mut counts.created } else { &mut counts.updated };
                *count += 1;
                written.insert(object_ref.clone());
            }
            Self::Needless(object_ref) => _ = written.insert(object_ref.clone()),
            Self::Undone(Action::Delete, object_ref) => _ = written.remove(object_ref),
            Self::HookStarted(..) => counts.hooks += 1,
            Self::Undone(..) | Self::Failed(_) | Self::Relocated(..) | Self::HookEnded(..) => {}
        }
    }
}

/// Carries out `plan` under `lock`, and gives that back. `observer` plans an object again after a conflict.
///
/// A plan has a lock if its config is an app, and it has a change to make.
pub async fn apply(
    mut plan: Plan,
    observer: &Observer,
    lock: Option<Lock>,
    shared: &Shared,
    emit: &dyn Fn(Event),
) -> Result<()> {
    shared.interrupt.begin_writing();
    let (lock, change) = match (lock, plan.inventory.take()) {
        (Some(lock), Some(change)) => (lock, change),
        (_, change) => {
            let observer = observer.for_writing(Vec::new());
            if let Some(change) = change {
                InventoryStore::new(change, &observer, RunInfo::default()).correct(&observer.app).await;
            }
            let (_, result) = run_tasks(plan, observer, None, shared, emit).await;
            return result;
        }
    };

    let observer = observer.for_writing(lock.fences());
    let mut inventory = InventoryStore::new(change, &observer, lock.run.clone());
    let results = RefCell::new(Results::default());
    let emit = |event: Event| {
        event.add_to(&mut results.borrow_mut());
        emit(event);
    };
    let work = async {
        if let Err(errors) = inventory.begin(|name| plan.creates_namespace(name)).await {
            return (Err(errors), Stored::NotWritten);
        }
        let app = LockedApp { lock: &lock, inventory: &mut inventory };
        let (outcome, result) = run_tasks(plan, observer, Some(app), shared, &emit).await;
        match inventory.finish(outcome, &results.take()).await {
            Ok(stored) => (result, stored),
            Err(errors) => (result.and(Err(errors)), Stored::NotWritten),
        }
    };
    // A run that has lost its lock stops where it is, with no rollback. Its fences hold back the writes that were waiting.
    let (result, stored) = tokio::select! {
        biased;
        errors = lock.await_loss() => return Err(errors),
        ended = work => ended,
    };
    lock.check()?;
    match stored {
        Stored::In(namespace) => lock.leave_in(Some(&namespace)).await,
        Stored::Removed => lock.leave_in(None).await,
        Stored::NotWritten => lock.release().await,
    }
    result
}

/// What the plan of an app is carried out with.
struct LockedApp<'a> {
    lock: &'a Lock,
    inventory: &'a mut InventoryStore,
}

/// Walks the tasks of `plan` up to the first that fails, and then rolls back if that is asked for.
async fn run_tasks(
    mut plan: Plan,
    observer: Observer,
    mut app: Option<LockedApp<'_>>,
    shared: &Shared,
    emit: &dyn Fn(Event),
) -> (Outcome, Result<()>) {
    let first_collection = plan.first_collection();
    let mut execution = Execution::new(&mut plan, observer, shared, emit);
    let mut hook_state = HookStateStore::new(plan.schedule.hook_state.take());
    let mut may_roll_back = shared.options.rollback;
    for (position, task) in plan.tasks.iter().enumerate() {
        if let Some(app) = &mut app
            && execution.progress.may_go_on()
        {
            let prepared = app.prepare(task, first_collection == Some(position), &execution).await;
            execution.progress.note(prepared);
        }
        if !execution.progress.may_go_on() {
            break;
        }
        if *task == Task::EndRollbackScope {
            may_roll_back = false;
        }
        run_task(task, &plan, &mut execution, &mut hook_state).await;
    }
    webhooks::fail_blocked(&mut execution);

    let mut outcome = Outcome::Succeeded;
    if shared.interrupt.is_requested() {
        outcome = Outcome::Interrupted;
    } else if execution.progress.has_failed() && may_roll_back {
        if let Some(app) = &app {
            app.lock.confirm().await;
        }
        let errors = rollback::roll_back(&execution.writer, &execution.successors, emit).await;
        outcome = if errors.is_empty() { Outcome::RolledBack } else { Outcome::Failed };
        execution.progress.fail(errors);
    } else if execution.progress.has_failed() {
        outcome = Outcome::Failed;
    }
    (outcome, execution.progress.finish())
}

impl LockedApp<'_> {
    /// Does what must come before `task`. Garbage is collected only if no other run can have deployed the app meanwhile.
    async fn prepare(
        &mut self,
        task: &Task,
        begins_collection: bool,
        execution: &Execution<'_>,
    ) -> Result<()> {
        if matches!(task, Task::Write(_) | Task::RunHooks(_) | Task::AwaitReady(..)) {
            let unstarted = || execution.steps.iter().flatten();
            self.inventory.begin_again(|name| unstarted().any(|step| step.creates_namespace(name))).await?;
        }
        if begins_collection {
            self.lock.confirm().await;
            if !self.lock.is_held() {
                overlap::check(execution, self.inventory).await?;
            }
        }
        Ok(())
    }
}

async fn run_task(task: &Task, plan: &Plan, execution: &mut Execution<'_>, hook_state: &mut HookStateStore) {
    match task {
        Task::AwaitRunningHooks => running_hooks::await_all(execution, &plan.running_hooks).await,
        Task::SavePendingHooks { phase, needs_namespace } => {
            let saved = hook_state.save(&execution.writer.observer, *phase, *needs_namespace).await;
            execution.progress.note(saved);
        }
        Task::ClearPendingHooks => {
            let cleared = hook_state.clear(execution.cluster()).await;
            execution.progress.note(cleared);
        }
        Task::RunHooks(runs) => hooks::run_all(execution, &plan.schedule, runs).await,
        Task::AwaitKinds(steps) => kinds::await_all(execution, steps).await,
        Task::MakeWay { step, deletions } => deletions::make_way(execution, *step, deletions).await,
        Task::Write(steps) => {
            let steps = execution.take_steps(steps);
            stages::write(execution, steps).await
        }
        Task::ReplaceStuckPods { step, deletions } => stuck_pods::replace(execution, *step, deletions).await,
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
