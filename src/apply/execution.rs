//! The state that the tasks of one plan share while it is applied.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use super::activity::Activity;
use super::baseline::Baseline;
use super::progress::Progress;
use super::waiter::{ESTABLISH_TIMEOUT, Waiter};
use super::webhooks::Blocked;
use super::writer::{Timing, Writer};
use super::{ApplyOptions, CrdWrites, Event, Shared};
use crate::base::interrupt::Interrupt;
use crate::base::notice::Notices;
use crate::base::poll::WaitBudget;
use crate::cluster::Cluster;
use crate::object::{Object, ObjectRef};
use crate::observe::Observer;
use crate::plan::{Deletion, Desired, Plan, ReplanLimits, Step, Waiting};

/// One plan, while it is being applied.
pub struct Execution<'a> {
    pub writer: Arc<Writer>,
    pub options: ApplyOptions,
    pub interrupt: Arc<Interrupt>,
    pub notices: Notices,
    pub crd_writes: CrdWrites,
    pub progress: Progress<'a>,
    pub wait_budget: WaitBudget,
    pub baseline: Baseline,
    pub activity: Activity,
    /// The config's Secrets, hooks and unselected ones included, if the config has hooks.
    hook_secrets: Arc<[Object]>,
    /// The configured objects, by the positions of their steps.
    pub desired: Vec<Arc<Desired>>,
    /// The plan's steps. One that has begun is `None`, so that a step which is brought forward is not written twice.
    pub steps: Vec<Option<Step>>,
    /// The plan's deletions. One that has begun is `None`.
    pub deletions: Vec<Option<Deletion>>,
    /// The objects that a previous run has deleted, and that were not gone when this one was planned.
    pub terminating: Vec<Arc<Deletion>>,
    /// The deleted custom resources that may not be gone yet.
    pub deleted_custom_resources: Vec<Arc<Deletion>>,
    /// The objects for which another was deleted, to make way.
    pub successors: HashSet<ObjectRef>,
    /// The writes that a webhook has blocked, and that are to be tried again.
    pub blocked: Vec<Blocked>,
}

impl<'a> Execution<'a> {
    /// Takes the steps and the deletions out of `plan`.
    pub fn new(plan: &mut Plan, observer: Observer, shared: &Shared, emit: &'a dyn Fn(Event)) -> Self {
        let notices = observer.planner.notices.clone();
        let interrupt = shared.interrupt.clone();
        let progress = Progress::new(plan, interrupt.clone(), notices.clone(), emit);
        let baseline = Baseline::of(plan, observer.cluster.server_time());
        let waiter = Waiter {
            cluster: observer.cluster.clone(),
            interrupt: interrupt.clone(),
            notices: notices.clone(),
            planner: observer.planner.clone(),
        };
        let mut writer = Writer::new(
            observer,
            waiter,
            ReplanLimits::of(plan, shared.deletions.clone()),
            shared.options.rollback,
        );
        let collected_last = plan.deletions.iter().filter(|old| old.is_garbage() && old.successor.is_none());
        writer.garbage = collected_last.map(|old| old.object_ref.clone()).collect();
        let terminating = Vec::from_iter(plan.terminating.drain(..).map(Arc::new));
        let mut deleted_custom_resources = terminating.clone();
        deleted_custom_resources.retain(|deletion| deletion.may_need_an_operator());
        Self {
            writer: writer.into(),
            options: shared.options,
            interrupt,
            notices,
            crd_writes: shared.crd_writes.clone(),
            progress,
            wait_budget: WaitBudget(shared.options.timeout),
            baseline,
            activity: shared.activity.join(),
            hook_secrets: plan.schedule.secrets(),
            desired: plan.steps.iter().map(|step| step.desired.clone()).collect(),
            steps: plan.steps.drain(..).map(Some).collect(),
            deletions: plan.deletions.drain(..).map(Some).collect(),
            terminating,
            deleted_custom_resources,
            successors: HashSet::new(),
            blocked: Vec::new(),
        }
    }

    pub fn cluster(&self) -> &Arc<Cluster> {
        &self.writer.observer.cluster
    }

    /// Gives the config's Secrets, whose values are masked in a pod's log.
    pub fn secrets(&self) -> Vec<Object> {
        let configured =
            self.desired.iter().map(|desired| desired.object()).filter(|object| object.is_secret());
        configured.chain(self.hook_secrets.iter()).cloned().collect()
    }

    /// Takes the steps at these positions, but for those that have begun.
    pub fn take_steps(&mut self, positions: &[usize]) -> Vec<Step> {
        positions.iter().filter_map(|position| self.steps[*position].take()).collect()
    }

    /// Takes the deletions at these positions, but for those that have begun.
    pub fn take_deletions(&mut self, positions: &[usize]) -> Vec<Arc<Deletion>> {
        positions.iter().filter_map(|position| self.deletions[*position].take()).map(Arc::new).collect()
    }

    /// Whether a task that waits on this condition does so in this run.
    pub fn waits(&self, waiting: Waiting) -> bool {
        waiting == Waiting::Always || self.options.wait
    }

    /// The deadlines of a write of `desired` that starts now.
    pub fn timing(&self, desired: &Desired) -> Timing {
        Timing {
            lag_ends: self.crd_writes.lag_ends(&desired.object_ref.resource),
            established_by: Instant::now() + ESTABLISH_TIMEOUT,
            deadline: self.wait_budget.deadline(),
        }
    }
}
