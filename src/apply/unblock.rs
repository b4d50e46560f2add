//! Gets past a webhook that does not answer, where this run repairs or removes it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Outcome;
use super::order::{Execution, Stages};
use crate::base::diagnostic::Failure;
use crate::object::{Obstacle, Stage};
use crate::plan::{Change, Desired, Step};

/// How long a webhook is given to come up once the workloads are written, unless the run waits anyway.
pub const WEBHOOK_PATIENCE: Duration = Duration::from_secs(10);

pub struct Blocked {
    pub desired: Arc<Desired>,
    pub obstacle: Obstacle,
    pub failure: Failure,
}

/// The pause after this one, between attempts.
pub fn longer(pause: Duration) -> Duration {
    (pause * 2).clamp(Duration::from_millis(250), Duration::from_secs(2))
}

impl Execution<'_> {
    /// Tries the blocked objects again, since this run may have repaired their webhook.
    /// `webhooks` are the configurations that this wave has yet to write.
    pub async fn unblock(&mut self, webhooks: &mut Vec<Step>, wait: bool) {
        let deadline = if wait { self.deadline() } else { Instant::now() + WEBHOOK_PATIENCE };
        let mut pause = Duration::ZERO;
        while !self.blocked.is_empty() && self.may_go_on() {
            let obstacles: Vec<_> = self.blocked.iter().map(|blocked| blocked.obstacle.clone()).collect();
            self.clear(&obstacles, webhooks).await;
            if !self.may_go_on() || self.interrupt.within(deadline, tokio::time::sleep(pause)).await.is_none()
            {
                break;
            }
            pause = longer(pause);
            let mut stages = Stages::new();
            for Blocked { desired, .. } in std::mem::take(&mut self.blocked) {
                let step = Step { desired, change: Change::Unread, is_provisional: true };
                stages.entry(step.desired.stage).or_default().push(step);
            }
            self.write_stages(stages).await;
        }
        if wait {
            self.have_waited(deadline);
        }
        for blocked in std::mem::take(&mut self.blocked) {
            self.record(&blocked.desired.target, Outcome::Failed(blocked.failure));
        }
    }

    /// Brings forward whatever the plan does to the configurations of these admission webhooks.
    pub async fn clear(&mut self, obstacles: &[Obstacle], webhooks: &mut Vec<Step>) {
        let names = || {
            obstacles.iter().filter_map(|obstacle| match obstacle {
                Obstacle::Admission(name) => Some(name),
                Obstacle::Conversion => None,
            })
        };
        let is_repair = |step: &mut Step| {
            step.desired.stage == Stage::Webhooks
                && step
                    .change
                    .update()
                    .is_some_and(|update| names().any(|name| update.live.has_webhook(name)))
        };
        let unwritten = [webhooks].into_iter().chain(self.waves.values_mut());
        let repairs = unwritten.flat_map(|steps| steps.extract_if(.., is_repair)).collect();
        self.write_stages([(Stage::Webhooks, repairs)].into()).await;
        let dropped = self
            .deletions
            .extract_if(.., |deletion| names().any(|name| deletion.has_webhook(name)))
            .collect();
        self.delete(dropped).await;
    }
}
