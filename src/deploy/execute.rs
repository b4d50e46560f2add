//! Carries out a plan: wave by wave, stage by stage, and deletions last.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;

use super::rejection::Failures;
use super::write::{DEFINITION_LAG, ESTABLISH_TIMEOUT, Outcome, Timing};
use super::{Event, Pace, Run};
use crate::base::diagnostic::{Diagnostic, Failure, Result, list_some};
use crate::format::json::entries;
use crate::object::{Stage, Target};
use crate::plan::{Change, Deletion, Desired, Plan, Step};
use crate::schema::Definition;

/// How long a webhook is given to come up once the workloads are written, unless the run waits anyway.
const WEBHOOK_PATIENCE: Duration = Duration::from_secs(10);

type Stages = BTreeMap<Stage, Vec<Step>>;

/// An object that an unreachable admission webhook keeps out.
struct Blocked {
    desired: Arc<Desired>,
    webhook: String,
    failure: Failure,
}

struct Execution {
    run: Arc<Run>,
    pace: Pace,
    /// What is left of the time for waiting.
    patience: Duration,
    failures: Failures,
    blocked: Vec<Blocked>,
    /// When this run wrote the CRD of a group and kind.
    redefined: HashMap<(String, String), Instant>,
    /// The changes that have not been made yet.
    left: HashSet<Target>,
}

impl Run {
    pub async fn execute(self: &Arc<Self>, plan: Plan, pace: Pace) -> Result<()> {
        self.interrupt.begin_writing();
        if pace.rollback {
            self.journal.get_or_init(Default::default);
        }
        let order: Vec<_> = plan.actions().map(|(_, target)| target.clone()).collect();
        let mut execution = Execution {
            run: self.clone(),
            pace,
            patience: pace.timeout,
            failures: Failures::default(),
            blocked: Vec::new(),
            redefined: HashMap::new(),
            left: order.iter().cloned().collect(),
        };
        let mut waves = BTreeMap::<_, Vec<_>>::new();
        plan.steps.into_iter().for_each(|step| waves.entry(step.desired.wave).or_default().push(step));
        while let Some((_, steps)) = waves.pop_first() {
            // A wave holds up only what is still to be changed.
            let is_needed = waves.values().flatten().any(|step| step.change.action().is_some());
            execution.write_wave(steps, pace.wait || is_needed).await;
        }
        if !execution.failures.is_empty() && pace.rollback && !self.interrupt.is_requested() {
            execution.failures.add(self.roll_back().await);
        }
        execution.delete(plan.deletions).await;
        if self.interrupt.is_requested() {
            let left: Vec<_> = order
                .iter()
                .filter(|target| execution.left.contains(target))
                .map(Target::to_string)
                .collect();
            let error = match left.len() {
                0 => Diagnostic::new("interrupted, with every change made"),
                count => Diagnostic::new(format!(
                    "interrupted, with {count} changes left: {}",
                    list_some(&left, 20)
                )),
            };
            execution.failures.add(error.hint("run the same command again to finish").into());
        }
        execution.failures.unless_failed(())
    }
}

impl Execution {
    fn may_go_on(&self) -> bool {
        self.failures.is_empty() && !self.run.interrupt.is_requested()
    }

    async fn write_wave(&mut self, steps: Vec<Step>, wait: bool) {
        let (early, late): (Vec<_>, Vec<_>) = steps
            .iter()
            .map(|step| step.desired.clone())
            .partition(|desired| desired.stage < Stage::Extensions);
        let mut stages = Stages::new();
        for step in steps.into_iter().filter(|step| step.change.action().is_some()) {
            stages.entry(step.desired.stage).or_default().push(step);
        }
        let mut late_stages = stages.split_off(&Stage::Extensions);
        self.write_stages(stages).await;
        self.unblock(late_stages.entry(Stage::Webhooks).or_default(), wait).await;
        self.await_ready(&early, wait).await;
        self.write_stages(late_stages).await;
        self.unblock(&mut Vec::new(), wait).await;
        self.await_ready(&late, wait).await;
    }

    async fn await_ready(&mut self, objects: &[Arc<Desired>], wait: bool) {
        if wait && self.may_go_on() {
            let deadline = Instant::now() + self.patience;
            self.failures.add(self.run.await_ready(objects, deadline).await.err().unwrap_or_default());
            self.patience = deadline.saturating_duration_since(Instant::now());
        }
    }

    async fn write_stages(&mut self, stages: Stages) {
        self.run.emit(Event::Phase("Writing", stages.values().map(Vec::len).sum()));
        for steps in stages.into_values() {
            if self.may_go_on() {
                self.write_stage(steps).await;
            }
        }
    }

    /// Writes the steps side by side, and reports them in their order.
    async fn write_stage(&mut self, steps: Vec<Step>) {
        let (run, mut in_order) = (self.run.clone(), InOrder::default());
        let (followers, leaders): (Vec<_>, Vec<_>) =
            steps.into_iter().enumerate().partition(|(_, step)| step.desired.object().follows_its_stage());
        for batch in [leaders, followers] {
            let batch: Vec<_> = batch
                .into_iter()
                .map(|(position, step)| (position, self.timing(&step.desired), step))
                .collect();
            let mut outcomes =
                run.each(batch, |run, (position, timing, Step { desired, change })| async move {
                    let outcome = if run.interrupt.is_requested() {
                        Outcome::NotStarted
                    } else {
                        run.write(&desired, change, timing).await
                    };
                    (position, (desired, outcome))
                });
            while let Some((position, finished)) = outcomes.next().await {
                in_order
                    .add(position, finished)
                    .for_each(|(desired, outcome)| self.record_write(desired, outcome));
            }
        }
    }

    fn timing(&self, desired: &Desired) -> Timing {
        let resource = &desired.target.resource;
        let redefined = self.redefined.get(&(resource.group().into(), resource.kind.clone()));
        Timing {
            lag_ends: redefined.map(|at| *at + DEFINITION_LAG),
            established_by: Instant::now() + ESTABLISH_TIMEOUT,
            deadline: Instant::now() + self.patience,
        }
    }

    fn record_write(&mut self, desired: Arc<Desired>, outcome: Outcome) {
        if let Some(definition) = Definition::of(desired.object()) {
            self.redefined.insert((definition.group().into(), definition.kind().into()), Instant::now());
        }
        match outcome {
            Outcome::Blocked(webhook, failure) => {
                self.run.notices.explain(format!(
                    "{}: the webhook {webhook} is unreachable; trying later",
                    desired.target
                ));
                self.blocked.push(Blocked { desired, webhook, failure });
            }
            outcome => self.record(&desired.target, outcome),
        }
    }

    fn record(&mut self, target: &Target, outcome: Outcome) {
        match outcome {
            Outcome::Written(action) => self.run.emit(Event::Done(action, target)),
            Outcome::Unchanged => self.run.emit(Event::Needless(target)),
            Outcome::Failed(failure) | Outcome::Blocked(_, failure) => {
                self.run.emit(Event::Failed(target));
                return self.failures.add(failure);
            }
            Outcome::NotStarted => return,
        }
        self.left.remove(target);
        self.run.emit(Event::Advanced(1));
    }

    /// Tries the blocked objects again, since this run may have repaired their webhook. If the repair
    /// lies in that webhook's own configuration, which is among `webhooks`, that goes first.
    async fn unblock(&mut self, webhooks: &mut Vec<Step>, wait: bool) {
        let is_repair = |step: &mut Step| match &step.change {
            Change::Update(update) => {
                let hooks = entries(&update.live["webhooks"]);
                self.blocked.iter().any(|blocked| hooks.iter().any(|hook| hook["name"] == *blocked.webhook))
            }
            _ => false,
        };
        let repairs = webhooks.extract_if(.., is_repair).collect();
        self.write_stages([(Stage::Webhooks, repairs)].into()).await;
        let (deadline, mut pause) =
            (Instant::now() + if wait { self.patience } else { WEBHOOK_PATIENCE }, Duration::ZERO);
        while !self.blocked.is_empty()
            && self.may_go_on()
            && self.run.interrupt.within(deadline, tokio::time::sleep(pause)).await.is_some()
        {
            pause = (pause * 2).clamp(Duration::from_millis(250), Duration::from_secs(2));
            let mut stages = Stages::new();
            for Blocked { desired, .. } in std::mem::take(&mut self.blocked) {
                match self.run.plan_again(&desired).await {
                    Ok(change) => stages.entry(desired.stage).or_default().push(Step { desired, change }),
                    Err(failure) => self.failures.add(failure),
                }
            }
            self.write_stages(stages).await;
        }
        if wait {
            self.patience = deadline.saturating_duration_since(Instant::now());
        }
        for blocked in std::mem::take(&mut self.blocked) {
            self.record(&blocked.desired.target, Outcome::Failed(blocked.failure));
        }
    }

    async fn delete(&mut self, deletions: Vec<Deletion>) {
        let (run, pace, deadline) = (self.run.clone(), self.pace, Instant::now() + self.patience);
        run.emit(Event::Phase("Deleting", deletions.len()));
        let deletions: Vec<_> = deletions.into_iter().map(Arc::new).collect();
        for stage in deletions.chunk_by(|a, b| a.rank == b.rank) {
            if !self.may_go_on() {
                return;
            }
            let (mut in_order, mut going) = (InOrder::default(), Vec::new());
            let mut outcomes =
                run.each(stage.iter().cloned().enumerate(), |run, (position, deletion)| async move {
                    (
                        position,
                        if run.interrupt.is_requested() {
                            Outcome::NotStarted
                        } else {
                            run.delete(&deletion, pace).await
                        },
                    )
                });
            while let Some((position, outcome)) = outcomes.next().await {
                for (deletion, outcome) in in_order.add(position, (&stage[position], outcome)) {
                    // Collection does not wait: what it deletes may be held by pods that are still ending.
                    if pace.wait
                        && deletion.rules.is_none()
                        && matches!(outcome, Outcome::Written(_) | Outcome::Unchanged)
                    {
                        going.push(deletion.clone());
                    }
                    self.record(&deletion.target, outcome);
                }
            }
            let mut waits = run.each(going, |run, deletion| async move {
                run.await_gone(&deletion.target, &deletion.live, deadline).await
            });
            while let Some(result) = waits.next().await {
                self.failures.add(result.err().unwrap_or_default());
            }
        }
    }
}

/// Takes numbered results as they finish, and gives them back in their order.
struct InOrder<T> {
    early: HashMap<usize, T>,
    next: usize,
}

impl<T> Default for InOrder<T> {
    fn default() -> Self {
        Self { early: HashMap::new(), next: 0 }
    }
}

impl<T> InOrder<T> {
    fn add(&mut self, position: usize, result: T) -> impl Iterator<Item = T> {
        self.early.insert(position, result);
        std::iter::from_fn(|| self.early.remove(&self.next).inspect(|_| self.next += 1))
    }
}
