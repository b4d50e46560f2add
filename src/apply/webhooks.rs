//! Gets past a webhook that does not answer, where this run repairs or removes it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::execution::Execution;
use super::progress::WriteOutcome;
use super::{deletions, stages};
use crate::base::diagnostic::Errors;
use crate::base::poll::{Polled, poll_until_mut};
use crate::object::{WebhookUnavailable, WriteStage};
use crate::plan::{Deletion, Desired, Step, Waiting};

/// How long a webhook is given to come up once the workloads are written, unless the run waits anyway.
pub const WEBHOOK_TIMEOUT: Duration = Duration::from_secs(10);

/// A write that failed because a webhook did not answer.
pub struct Blocked {
    pub desired: Arc<Desired>,
    pub unavailable_webhook: WebhookUnavailable,
    pub errors: Errors,
}

/// Writes the blocked objects again, until none is blocked or the time is up. Those that are still blocked then fail.
pub async fn retry_blocked(execution: &mut Execution<'_>, waiting: Waiting) {
    if execution.blocked.is_empty() {
        return;
    }
    let waits = execution.waits(waiting);
    let deadline = if waits { execution.wait_budget.deadline() } else { Instant::now() + WEBHOOK_TIMEOUT };
    let interrupt = execution.interrupt.clone();
    let retry = async || {
        let unavailable_webhooks =
            Vec::from_iter(execution.blocked.iter().map(|blocked| blocked.unavailable_webhook.clone()));
        bring_repairs_forward(execution, &unavailable_webhooks).await;
        write_blocked(execution).await;
        if execution.blocked.is_empty() || !execution.progress.may_go_on() {
            Polled::Done(())
        } else {
            Polled::Pending(())
        }
    };
    poll_until_mut(&interrupt, deadline, retry).await;
    if waits {
        execution.wait_budget.charge(deadline);
    }
    fail_blocked(execution);
}

/// Reports each write that is still blocked as failed.
pub fn fail_blocked(execution: &mut Execution<'_>) {
    for blocked in std::mem::take(&mut execution.blocked) {
        execution.progress.report_outcome(&blocked.desired.object_ref, WriteOutcome::Failed(blocked.errors));
    }
}

/// Plans each blocked object again and writes it, stage by stage.
async fn write_blocked(execution: &mut Execution<'_>) {
    let mut waiting = std::mem::take(&mut execution.blocked);
    while let Some(stage) = waiting.iter().map(|blocked| blocked.desired.stage).min() {
        if !execution.progress.may_go_on() {
            return execution.blocked.append(&mut waiting);
        }
        let of_stage = waiting.extract_if(.., |blocked| blocked.desired.stage == stage);
        let steps = of_stage.map(|blocked| Step::unplanned(blocked.desired));
        stages::write(execution, steps.collect()).await;
    }
}

/// Makes at once whatever change the plan has for the configurations of these admission webhooks.
pub async fn bring_repairs_forward(
    execution: &mut Execution<'_>,
    unavailable_webhooks: &[WebhookUnavailable],
) {
    let mut names = Vec::new();
    for unavailable_webhook in unavailable_webhooks {
        if let WebhookUnavailable::Admission(name) = unavailable_webhook {
            names.push(name);
        }
    }
    let is_repair = |step: &mut Step| {
        let Some(update) = step.change.update() else { return false };
        step.desired.stage == WriteStage::Webhooks && names.iter().any(|name| update.live.has_webhook(name))
    };
    let repairs = Vec::from_iter(execution.steps.iter_mut().filter_map(|step| step.take_if(is_repair)));
    if !repairs.is_empty() {
        stages::write(execution, repairs).await;
    }

    let is_removal = |deletion: &mut Deletion| names.iter().any(|name| deletion.has_webhook(name));
    let removals = execution.deletions.iter_mut().filter_map(|deletion| deletion.take_if(is_removal));
    let removals = removals.map(Arc::new).collect();
    deletions::delete(execution, removals).await;
}
