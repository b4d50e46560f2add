//! Carries out a plan, stage by stage.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;

use super::rejection::Failures;
use super::write::{DEFINITION_LAG, Outcome};
use super::{Event, Run};
use crate::diagnostic::{Failure, Result};
use crate::json::entries;
use crate::object::Stage;
use crate::plan::{Change, Desired, Plan, Step};
use crate::schema::Definition;

/// How long a webhook is given to come up once the workloads are written.
const WEBHOOK_PATIENCE: Duration = Duration::from_secs(10);

/// An object that an unreachable admission webhook keeps out.
struct Blocked {
    desired: Arc<Desired>,
    webhook: String,
    failure: Failure,
}

struct Execution {
    run: Arc<Run>,
    failures: Failures,
    blocked: Vec<Blocked>,
    /// When this run wrote the CRD of a group and kind.
    redefined: HashMap<(String, String), Instant>,
}

impl Run {
    pub async fn execute(self: &Arc<Self>, plan: Plan) -> Result<()> {
        let mut stages = BTreeMap::<_, Vec<_>>::new();
        for step in plan.steps.into_iter().filter(|step| step.change.action().is_some()) {
            stages.entry(step.desired.stage).or_default().push(step);
        }
        self.emit(Event::Phase("Writing", stages.values().map(Vec::len).sum()));
        let mut execution = Execution {
            run: self.clone(),
            failures: Failures::default(),
            blocked: Vec::new(),
            redefined: HashMap::new(),
        };
        let mut late = stages.split_off(&Stage::Extensions);
        execution.write_stages(stages).await;
        execution.unblock(late.entry(Stage::Webhooks).or_default()).await;
        execution.write_stages(late).await;
        execution.unblock(&mut Vec::new()).await;
        execution.failures.unless_failed(())
    }
}

impl Execution {
    async fn write_stages(&mut self, stages: BTreeMap<Stage, Vec<Step>>) {
        for steps in stages.into_values() {
            if self.failures.is_empty() {
                self.write_stage(steps).await;
            }
        }
    }

    /// Writes the steps side by side, and reports them in their order.
    async fn write_stage(&mut self, steps: Vec<Step>) {
        let run = self.run.clone();
        let (followers, leaders): (Vec<_>, Vec<_>) =
            steps.into_iter().enumerate().partition(|(_, step)| step.desired.object().follows_its_stage());
        let (mut finished, mut next) = (HashMap::new(), 0);
        for batch in [leaders, followers] {
            let batch: Vec<_> = batch
                .into_iter()
                .map(|(position, step)| (position, self.lag_end(&step.desired), step))
                .collect();
            let mut outcomes =
                run.each(batch, |run, (position, lag_ends, Step { desired, change })| async move {
                    (position, run.write(&desired, change, lag_ends).await, desired)
                });
            while let Some((position, outcome, desired)) = outcomes.next().await {
                finished.insert(position, (desired, outcome));
                while let Some((desired, outcome)) = finished.remove(&next) {
                    self.record(desired, outcome);
                    next += 1;
                }
            }
        }
    }

    fn lag_end(&self, desired: &Desired) -> Option<Instant> {
        let resource = &desired.target.resource;
        Some(*self.redefined.get(&(resource.group().into(), resource.kind.clone()))? + DEFINITION_LAG)
    }

    fn record(&mut self, desired: Arc<Desired>, outcome: Outcome) {
        match outcome {
            Outcome::Written(action) => {
                if let Some(definition) = Definition::of(desired.object()) {
                    self.redefined
                        .insert((definition.group().into(), definition.kind().into()), Instant::now());
                }
                self.run.emit(Event::Done(action, &desired.target));
            }
            Outcome::Unchanged => {}
            Outcome::Failed(failure) => self.failures.add(failure),
            Outcome::Blocked(webhook, failure) => {
                self.run.notices.explain(format!(
                    "{}: the webhook {webhook} is unreachable; trying later",
                    desired.target
                ));
                return self.blocked.push(Blocked { desired, webhook, failure });
            }
        }
        self.run.emit(Event::Advanced(1));
    }

    /// Tries the blocked objects again, since this run may have repaired their webhook. If the repair
    /// lies in that webhook's own configuration, which is among `webhooks`, that goes first.
    async fn unblock(&mut self, webhooks: &mut Vec<Step>) {
        let is_repair = |step: &mut Step| match &step.change {
            Change::Update(update) => {
                let hooks = entries(&update.live["webhooks"]);
                self.blocked.iter().any(|blocked| hooks.iter().any(|hook| hook["name"] == *blocked.webhook))
            }
            _ => false,
        };
        let repairs = webhooks.extract_if(.., is_repair).collect();
        self.write_stages([(Stage::Webhooks, repairs)].into()).await;
        let (deadline, mut pause) = (Instant::now() + WEBHOOK_PATIENCE, Duration::ZERO);
        while !self.blocked.is_empty() && self.failures.is_empty() && Instant::now() < deadline {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).clamp(Duration::from_millis(250), Duration::from_secs(2));
            let mut stages = BTreeMap::<_, Vec<_>>::new();
            for Blocked { desired, .. } in std::mem::take(&mut self.blocked) {
                match self.run.plan_again(&desired).await {
                    Ok(change) => stages.entry(desired.stage).or_default().push(Step { desired, change }),
                    Err(failure) => self.failures.add(failure),
                }
            }
            self.write_stages(stages).await;
        }
        for blocked in self.blocked.drain(..) {
            self.failures.add(blocked.failure);
        }
    }
}
