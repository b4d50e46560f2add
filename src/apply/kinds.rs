//! Waits for a kind that an earlier wave's controller defines.

use std::sync::Arc;

use super::execution::Execution;
use super::progress::WriteOutcome;
use crate::base::diagnostic::Result;
use crate::base::notice::Notice;
use crate::base::poll::{Polled, poll_until};
use crate::plan::Desired;
use crate::resolve::{self, ServerKinds};

/// Waits for the kinds of these steps, and puts each kind in place of the guess that its step was planned with.
pub async fn await_all(execution: &mut Execution<'_>, positions: &[usize]) {
    for &position in positions {
        if !execution.progress.may_go_on() {
            return;
        }
        let guess = execution.desired[position].clone();
        match await_one(execution, guess.clone()).await {
            Ok(Some(desired)) => {
                execution.progress.relocate(&guess.object_ref, &desired.object_ref);
                if let Some(step) = &mut execution.steps[position] {
                    step.desired = desired.clone();
                }
                execution.desired[position] = desired;
            }
            Ok(None) => return,
            Err(errors) => execution.progress.report_outcome(&guess.object_ref, WriteOutcome::Failed(errors)),
        }
    }
}

/// Gives `desired` with its kind known, once the server has that kind.
/// It gives `None` if the run is interrupted first.
pub async fn await_one(execution: &mut Execution<'_>, desired: Arc<Desired>) -> Result<Option<Arc<Desired>>> {
    if !desired.is_kind_pending {
        return Ok(Some(desired));
    }
    let api_version = desired.object().api_version();
    let planner = &execution.writer.observer.planner;
    let kinds = ServerKinds { cluster: execution.cluster().clone(), notices: execution.notices.clone() };
    execution.notices.send(Notice::Awaiting(vec![format!("the kind {}", desired.object().kind())]));
    let check = async || {
        kinds.cluster.forget_served(api_version);
        match resolve::resolve_awaited(&desired, &kinds, planner).await {
            Ok(None) => Polled::Pending(Ok(None)),
            found => Polled::Done(found),
        }
    };
    // An earlier step of the same kind has usually waited for it already.
    let mut found = resolve::resolve_awaited(&desired, &kinds, planner).await?;
    if found.is_none() {
        let deadline = execution.wait_budget.deadline();
        found = poll_until(&execution.interrupt, deadline, check).await?;
        execution.wait_budget.charge(deadline);
    }
    if found.is_some() || execution.interrupt.is_requested() {
        return Ok(found.map(Arc::new));
    }
    let error = desired.error(&format!("timed out: the server still has no such kind in {api_version}"));
    Err(error.hint("nothing that came before it has brought its CRD; check its apiVersion and kind").into())
}
