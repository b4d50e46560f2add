//! Waits for the hooks that another run has started, so that none is deleted halfway.

use super::execution::Execution;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::notice::Notice;
use crate::observe::pods_and_events::PodsAndEventsReader;
use crate::plan::hooks::RunningHook;
use crate::readiness::{self, Readiness};

/// Waits until each of `hooks` has ended, however it ends.
pub async fn await_all(execution: &mut Execution<'_>, hooks: &[RunningHook]) {
    for hook in hooks {
        if execution.progress.may_go_on() {
            let ended = await_one(execution, hook).await;
            execution.progress.note(ended);
        }
    }
}

/// Waits until `hook` has ended, and fails if it is still running when the time is up.
///
/// A hook whose pods have all failed to start has done nothing yet, and is not awaited. The run may bring its repair.
pub async fn await_one(execution: &mut Execution<'_>, hook: &RunningHook) -> Result<()> {
    let RunningHook { desired, live } = hook;
    let object_ref = &desired.object_ref;
    let waiter = execution.writer.waiter.clone();
    let found = PodsAndEventsReader::new(waiter.cluster.clone()).read(object_ref, live, None).await;
    let pods = &found.pods;
    if !pods.is_empty() && pods.iter().all(readiness::has_failed_to_start) {
        return Ok(());
    }
    execution.notices.send(Notice::Awaiting(vec![object_ref.to_string()]));
    execution.notices.log(format!("Waiting for {object_ref}, a hook that another run has started"));
    let deadline = execution.wait_budget.deadline();
    let ending = waiter.await_end(desired, live, deadline).await?;
    execution.wait_budget.charge(deadline);
    if !matches!(ending, Readiness::Pending(_)) {
        return Ok(());
    }
    let mut error = Diagnostic::new(format!("{object_ref}: this hook of another run is still running"));
    let hint = "run again once it has ended, or delete it if it is stuck";
    error.details.extend(readiness::causes(&found).into_iter().take(3).map(|cause| cause.text()));
    Err(error.hint(hint).into())
}
