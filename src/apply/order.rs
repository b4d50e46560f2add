//! The order of work: wave by wave and stage by stage, between the hooks, and deletions last.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;

use super::marker::Ledger;
use super::rollback::roll_back;
use super::unblock::Blocked;
use super::wait::{ESTABLISH_TIMEOUT, Waiter};
use super::write::{DEFINITION_LAG, Timing, Writer};
use super::{Event, Outcome, Pace};
use crate::base::diagnostic::{Diagnostic, Result, list_some};
use crate::base::interrupt::Interrupt;
use crate::base::notice::Notices;
use crate::base::parallel::{self, InOrder};
use crate::cluster::Cluster;
use crate::object::{Object, Stage, Target};
use crate::observe::Observer;
use crate::plan::hooks::Phase;
use crate::plan::{Action, Deletion, Desired, Failures, Guard, Plan, Step};
use crate::schema::Definition;

pub(super) type Stages = BTreeMap<Stage, Vec<Step>>;

pub(super) struct Execution<'a> {
    pub writer: Arc<Writer>,
    pub interrupt: Arc<Interrupt>,
    pub notices: Notices,
    pub emit: &'a dyn Fn(Event),
    pub pace: Pace,
    /// What is left of the time for waiting.
    pub patience: Duration,
    pub failures: Failures,
    /// The waves that have not begun.
    pub waves: BTreeMap<i64, Vec<Step>>,
    /// The deletions that have not begun. One that is in the way goes early.
    pub deletions: Vec<Deletion>,
    /// The deleted custom resources that may not be gone yet.
    pub leaving: Vec<Arc<Deletion>>,
    /// The Services whose predecessors have made way.
    pub successors: HashSet<Target>,
    pub blocked: Vec<Blocked>,
    /// The config's own, which a hook's log must not give away.
    pub secrets: Arc<[Object]>,
    /// When this run wrote the CRD of a group and kind.
    redefined: HashMap<(String, String), Instant>,
    /// The changes that have not been made yet, with their positions.
    pub left: HashMap<Target, usize>,
}

/// `observer` plans an object again after a conflict.
pub async fn apply(
    mut plan: Plan,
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
    let changes = plan.agenda().into_iter().filter(|item| item.moment.is_none());
    let left = changes.enumerate().map(|(position, item)| (item.target.clone(), position)).collect();
    let (last, deletions): (Vec<_>, Vec<_>) =
        std::mem::take(&mut plan.deletions).into_iter().partition(|deletion| plan.follows_hooks(deletion));
    let is_early: Vec<_> = plan.steps.iter().map(|step| plan.precedes_hooks(step)).collect();
    let (mut foundations, mut waves) = (Stages::new(), BTreeMap::<_, Vec<_>>::new());
    for (step, is_early) in plan.steps.into_iter().zip(is_early) {
        if is_early {
            foundations.entry(step.desired.stage).or_default()
        } else {
            waves.entry(step.desired.wave).or_default()
        }
        .push(step);
    }
    let under_way = Vec::from_iter(plan.leaving.into_iter().map(Arc::new));
    let mut execution = Execution {
        writer: writer.into(),
        interrupt,
        notices,
        emit,
        pace,
        patience: pace.timeout,
        failures: Failures::default(),
        waves,
        deletions: last,
        leaving: under_way.iter().filter(|deletion| deletion.may_need_an_operator()).cloned().collect(),
        successors: HashSet::new(),
        blocked: Vec::new(),
        secrets: plan.schedule.secrets(),
        redefined: HashMap::new(),
        left,
    };
    let mut marker = plan.schedule.marker.take().map(Ledger::new);
    execution.owe(&mut marker, Phase::Pre).await;
    execution.write_stages(foundations).await;
    execution.owe(&mut marker, Phase::Pre).await;
    execution.run_hooks(&plan.schedule, Phase::Pre).await;
    execution.owe(&mut marker, Phase::Post).await;
    if plan.schedule.has(Phase::Post) {
        execution.require_a_home(&marker);
    }
    while let Some((_, steps)) = execution.waves.pop_first() {
        // A wave holds up only what is still to be changed.
        let is_needed = execution.waves.values().flatten().any(|step| step.change.action().is_some());
        execution.write_wave(steps, pace.wait || is_needed, &mut marker).await;
    }
    execution.delete(deletions).await;
    execution.await_earlier(under_way).await;
    execution.run_hooks(&plan.schedule, Phase::Post).await;
    if !execution.failures.is_empty() && pace.rollback && !execution.interrupt.is_requested() {
        execution.failures.add(roll_back(&execution.writer, &execution.successors, emit).await);
    }
    execution.settle(&mut marker).await;
    let last = std::mem::take(&mut execution.deletions);
    execution.delete(last).await;
    execution.finish()
}

impl Execution<'_> {
    fn finish(mut self) -> Result<()> {
        if self.interrupt.is_requested() {
            let left: BTreeMap<_, _> =
                self.left.iter().map(|(target, position)| (position, target.to_string())).collect();
            let error = match left.len() {
                0 => Diagnostic::new("interrupted, with every change made"),
                count => {
                    let names = list_some(&Vec::from_iter(left.into_values()), 20);
                    Diagnostic::new(format!("interrupted, with {count} changes left: {names}"))
                }
            };
            self.failures.add(error.hint("run the same command again to finish").into());
        }
        self.failures.unless_failed(())
    }

    pub fn cluster(&self) -> &Arc<Cluster> {
        &self.writer.observer.cluster
    }

    pub fn deadline(&self) -> Instant {
        Instant::now() + self.patience
    }

    /// Takes the time since [`Self::deadline`] off what is left for waiting.
    pub fn have_waited(&mut self, deadline: Instant) {
        self.patience = deadline.saturating_duration_since(Instant::now());
    }

    pub fn may_go_on(&self) -> bool {
        self.failures.is_empty() && !self.interrupt.is_requested()
    }

    async fn write_wave(&mut self, steps: Vec<Step>, wait: bool, marker: &mut Option<Ledger>) {
        let steps = self.await_kinds(steps).await;
        let (early, late): (Vec<_>, Vec<_>) = steps
            .iter()
            .map(|step| step.desired.clone())
            .partition(|desired| desired.stage < Stage::Extensions);
        let mut stages = Stages::new();
        for step in steps.into_iter().filter(|step| step.change.action().is_some()) {
            stages.entry(step.desired.stage).or_default().push(step);
        }
        let mut late_stages = stages.split_off(&Stage::Extensions);
        if marker.as_ref().is_some_and(Ledger::lacks_its_namespace) {
            let contents = stages.split_off(&Stage::ClusterWide);
            self.write_stages(std::mem::replace(&mut stages, contents)).await;
            self.owe(marker, Phase::Post).await;
        }
        self.write_stages(stages).await;
        self.unblock(late_stages.entry(Stage::Webhooks).or_default(), wait).await;
        self.await_ready(&early, wait).await;
        self.write_stages(late_stages).await;
        self.unblock(&mut Vec::new(), wait).await;
        self.await_ready(&late, wait).await;
    }

    async fn await_ready(&mut self, objects: &[Arc<Desired>], wait: bool) {
        if wait && self.may_go_on() {
            let deadline = self.deadline();
            self.failures
                .add(self.writer.waiter.await_ready(objects, deadline).await.err().unwrap_or_default());
            self.have_waited(deadline);
        }
    }

    pub async fn write_stages(&mut self, stages: Stages) {
        self.notices.start_phase("Writing", stages.values().map(Vec::len).sum());
        for steps in stages.into_values() {
            self.make_way_for(&steps).await;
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
            let mut outcomes =
                parallel::each(self.cluster().concurrency, batch, |(position, timing, step)| {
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

    pub fn timing(&self, desired: &Desired) -> Timing {
        let resource = &desired.target.resource;
        let redefined = self.redefined.get(&(resource.group().into(), resource.kind.clone()));
        Timing {
            lag_ends: redefined.map(|at| *at + DEFINITION_LAG),
            established_by: Instant::now() + ESTABLISH_TIMEOUT,
            deadline: self.deadline(),
        }
    }

    /// Notes a write, since the server takes a moment to act on one to a CRD.
    pub fn note_write(&mut self, desired: &Desired) {
        if let Some(definition) = Definition::of(desired.object()) {
            self.redefined.insert((definition.group().into(), definition.kind().into()), Instant::now());
        }
    }

    fn record_write(&mut self, desired: Arc<Desired>, outcome: Outcome) {
        self.note_write(&desired);
        match outcome {
            Outcome::Blocked(obstacle, failure) => {
                self.notices.explain(format!("{}: {obstacle}; trying later", desired.target));
                self.blocked.push(Blocked { desired, obstacle, failure });
            }
            outcome => self.record(&desired.target, outcome),
        }
    }

    pub fn record(&mut self, target: &Target, outcome: Outcome) {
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
}
