//! The order of work: wave by wave, stage by stage, and deletions last.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;

use super::delete::delete;
use super::rollback::roll_back;
use super::wait::{ESTABLISH_TIMEOUT, Waiter};
use super::write::{DEFINITION_LAG, Timing, Writer};
use super::{Event, Outcome, Pace};
use crate::base::diagnostic::{Diagnostic, Failure, Result, list_some};
use crate::base::interrupt::Interrupt;
use crate::base::notice::Notices;
use crate::base::parallel::{self, InOrder};
use crate::format::json::entries;
use crate::object::{Stage, Target};
use crate::observe::Observer;
use crate::plan::{Action, Change, Deletion, Desired, Failures, Guard, Plan, Step};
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

struct Execution<'a> {
    writer: Arc<Writer>,
    interrupt: Arc<Interrupt>,
    notices: Notices,
    emit: &'a dyn Fn(Event),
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

/// `observer` plans an object again after a conflict.
pub async fn apply(
    plan: Plan,
    observer: Observer,
    pace: Pace,
    interrupt: Arc<Interrupt>,
    emit: &dyn Fn(Event),
) -> Result<()> {
    interrupt.begin_writing();
    let notices = observer.planner.notices.clone();
    let waiter =
        Waiter { cluster: observer.cluster.clone(), interrupt: interrupt.clone(), notices: notices.clone() };
    let writer =
        Writer { observer, waiter, guard: Guard::of(&plan), journal: pace.rollback.then(Default::default) };
    let order: Vec<_> = plan.actions().map(|(_, target)| target.clone()).collect();
    let mut execution = Execution {
        writer: writer.into(),
        interrupt: interrupt.clone(),
        notices,
        emit,
        pace,
        patience: pace.timeout,
        failures: Failures::default(),
        blocked: Vec::new(),
        redefined: HashMap::new(),
        left: order.iter().cloned().collect(),
    };
    let mut waves = BTreeMap::<_, Vec<_>>::new();
    for step in plan.steps {
        waves.entry(step.desired.wave).or_default().push(step);
    }
    while let Some((_, steps)) = waves.pop_first() {
        // A wave holds up only what is still to be changed.
        let is_needed = waves.values().flatten().any(|step| step.change.action().is_some());
        execution.write_wave(steps, pace.wait || is_needed).await;
    }
    if !execution.failures.is_empty() && pace.rollback && !interrupt.is_requested() {
        execution.failures.add(roll_back(&execution.writer, emit).await);
    }
    execution.delete(plan.deletions).await;
    if interrupt.is_requested() {
        let left: Vec<_> =
            order.iter().filter(|target| execution.left.contains(target)).map(Target::to_string).collect();
        let error = match left.len() {
            0 => Diagnostic::new("interrupted, with every change made"),
            count => {
                Diagnostic::new(format!("interrupted, with {count} changes left: {}", list_some(&left, 20)))
            }
        };
        execution.failures.add(error.hint("run the same command again to finish").into());
    }
    execution.failures.unless_failed(())
}

impl Execution<'_> {
    fn may_go_on(&self) -> bool {
        self.failures.is_empty() && !self.interrupt.is_requested()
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
            self.failures
                .add(self.writer.waiter.await_ready(objects, deadline).await.err().unwrap_or_default());
            self.patience = deadline.saturating_duration_since(Instant::now());
        }
    }

    async fn write_stages(&mut self, stages: Stages) {
        self.notices.start_phase("Writing", stages.values().map(Vec::len).sum());
        for steps in stages.into_values() {
            if self.may_go_on() {
                self.write_stage(steps).await;
            }
        }
    }

    /// Writes the steps side by side, and reports them in their order.
    async fn write_stage(&mut self, steps: Vec<Step>) {
        let (writer, mut in_order) = (self.writer.clone(), InOrder::default());
        let (followers, leaders): (Vec<_>, Vec<_>) =
            steps.into_iter().enumerate().partition(|(_, step)| step.desired.object().follows_its_stage());
        for batch in [leaders, followers] {
            let batch: Vec<_> = batch
                .into_iter()
                .map(|(position, step)| (position, self.timing(&step.desired), step))
                .collect();
            let mut outcomes = parallel::each(self.concurrency(), batch, |(position, timing, step)| {
                let (writer, desired) = (writer.clone(), step.desired.clone());
                async move { (position, (desired, writer.write(step, timing).await)) }
            });
            while let Some((position, finished)) = outcomes.next().await {
                for (desired, outcome) in in_order.add(position, finished) {
                    self.record_write(desired, outcome);
                }
            }
        }
    }

    fn concurrency(&self) -> usize {
        self.writer.observer.cluster.concurrency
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
                self.notices.explain(format!(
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
            Outcome::Written(action) => (self.emit)(Event::Done(action, target)),
            Outcome::Unchanged => (self.emit)(Event::Needless(target)),
            Outcome::Failed(failure) | Outcome::Blocked(_, failure) => {
                (self.emit)(Event::Failed(target));
                return self.failures.add(failure);
            }
            Outcome::Unreplaced(failure) => {
                (self.emit)(Event::Done(Action::Delete, target));
                return self.record(target, Outcome::Failed(failure));
            }
            Outcome::NotStarted => return,
        }
        self.left.remove(target);
        self.notices.advance(1);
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
            && self.interrupt.within(deadline, tokio::time::sleep(pause)).await.is_some()
        {
            pause = (pause * 2).clamp(Duration::from_millis(250), Duration::from_secs(2));
            let mut stages = Stages::new();
            for Blocked { desired, .. } in std::mem::take(&mut self.blocked) {
                match self.writer.plan_again(&desired).await {
                    Ok(change) => stages.entry(desired.stage).or_default().push(Step {
                        desired,
                        change,
                        is_provisional: false,
                    }),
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
        let (writer, pace, deadline) = (self.writer.clone(), self.pace, Instant::now() + self.patience);
        self.notices.start_phase("Deleting", deletions.len());
        let deletions: Vec<_> = deletions.into_iter().map(Arc::new).collect();
        for stage in deletions.chunk_by(|a, b| a.rank == b.rank) {
            if !self.may_go_on() {
                return;
            }
            let (mut in_order, mut going) = (InOrder::default(), Vec::new());
            let numbered = stage.iter().cloned().enumerate();
            let mut outcomes = parallel::each(self.concurrency(), numbered, |(position, deletion)| {
                let (cluster, notices) = (writer.waiter.cluster.clone(), writer.waiter.notices.clone());
                async move { (position, delete(&cluster, &deletion, pace.grace_period, &notices).await) }
            });
            while let Some((position, outcome)) = outcomes.next().await {
                for (deletion, outcome) in in_order.add(position, (&stage[position], outcome)) {
                    // Collection does not wait: what it deletes may be held by pods that are still ending.
                    if pace.wait
                        && deletion.action() == Action::Delete
                        && matches!(outcome, Outcome::Written(_) | Outcome::Unchanged)
                    {
                        going.push(deletion.clone());
                    }
                    self.record(&deletion.target, outcome);
                }
            }
            let mut waits = parallel::each(self.concurrency(), going, |deletion| {
                let writer = writer.clone();
                async move { writer.waiter.await_gone(&deletion.target, &deletion.live, deadline).await }
            });
            while let Some(result) = waits.next().await {
                self.failures.or_default(result);
            }
        }
    }
}
