//! Writes the objects of one stage side by side, and reports them in their order.

use std::sync::Arc;

use futures::StreamExt;

use super::execution::Execution;
use super::progress::WriteOutcome;
use super::webhooks::Blocked;
use super::writer::Timing;
use crate::base::parallel::{self, InOrder};
use crate::plan::{Desired, Step};

/// Writes the steps of one stage. An object that the server checks against another of the stage, as it does a
/// RoleBinding, is sent after the rest.
pub async fn write(execution: &mut Execution<'_>, steps: Vec<Step>) {
    execution.notices.start_progress("Writing", steps.len());
    let mut independent = Vec::new();
    let mut dependent = Vec::new();
    for (position, step) in steps.into_iter().enumerate() {
        if step.desired.object().is_written_last_in_stage() {
            dependent.push((position, step));
        } else {
            independent.push((position, step));
        }
    }
    let mut in_order = InOrder::default();
    for round in [independent, dependent] {
        let mut writes = Vec::new();
        for (position, step) in round {
            let timing = execution.timing(&step.desired);
            writes.push((position, step, timing));
        }
        // The future of a write is large, so it is made only when that write starts.
        let writer = execution.writer.clone();
        let write = move |(position, step, timing): (usize, Step, Timing)| {
            let writer = writer.clone();
            let desired = step.desired.clone();
            async move { (position, desired, writer.write(step, timing).await) }
        };
        let mut outcomes = parallel::each(execution.cluster().concurrency, writes, write);
        while let Some((position, desired, outcome)) = outcomes.next().await {
            for (desired, outcome) in in_order.add(position, (desired, outcome)) {
                report_or_defer(execution, desired, outcome);
            }
        }
    }
}

/// Reports the outcome of one write. A write that a webhook has blocked is kept for another try instead.
fn report_or_defer(execution: &mut Execution<'_>, desired: Arc<Desired>, outcome: WriteOutcome) {
    execution.crd_writes.note(desired.object());
    match outcome {
        WriteOutcome::Blocked(unavailable_webhook, errors) => {
            execution.notices.explain(format!("{}: {unavailable_webhook}; trying later", desired.object_ref));
            execution.blocked.push(Blocked { desired, unavailable_webhook, errors });
        }
        outcome => execution.progress.report_outcome(&desired.object_ref, outcome),
    }
}
