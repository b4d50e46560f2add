//! The order of a plan's work. `--dry-run` prints the changes in this list, and `apply` walks it.
//!
//! Within one `Write`, bindings and token Secrets are sent last. A change that repairs a blocking webhook may be made early.

use super::hooks::{HookEvent, Phase, is_hook};
use super::{Action, Change, Deletion, Plan, Purpose, Step};
use crate::object::{ObjectRef, WriteStage};

/// One piece of a plan's work. Its numbers are positions in the plan's steps, deletions or hook runs.
#[derive(Clone, Debug, PartialEq)]
pub enum Task {
    /// Waits until the hooks that another run has started have ended.
    AwaitRunningHooks,
    /// Writes the hook state, which says that the hooks from `phase` on have yet to run.
    SavePendingHooks {
        phase: Phase,
        /// Whether it is an error if the hook state's namespace does not exist, since no later task creates that.
        needs_namespace: bool,
    },
    /// Deletes the hook state, since no hook is pending.
    ClearPendingHooks,
    /// Runs these hooks one at a time, and then deletes those that ask to be deleted after success.
    RunHooks(Vec<usize>),
    /// Waits until the server has the kinds of these steps, which an earlier wave's controller defines.
    AwaitKinds(Vec<usize>),
    /// Deletes the garbage whose place the step needs, such as a Service that holds its node port.
    MakeWay { step: usize, deletions: Vec<usize> },
    /// Writes the steps of one stage side by side.
    Write(Vec<usize>),
    /// Deletes the pods that hold up the StatefulSet of the step.
    ReplaceStuckPods { step: usize, deletions: Vec<usize> },
    /// Writes again what a webhook has blocked, since the writes so far may have brought that webhook up.
    RetryBlocked(Waiting),
    /// Waits until the objects of these steps are ready.
    AwaitReady(Vec<usize>, Waiting),
    /// Waits until the deleted custom resources are gone, since a workload that goes next may be their operator.
    AwaitCustomResourcesGone,
    /// Makes these deletions side by side.
    Delete(Vec<usize>),
    /// With `--wait`, waits until the objects that a previous run has deleted are gone.
    AwaitTerminating,
    /// From here on, a failure is not rolled back.
    EndRollbackScope,
}

/// The condition under which a task waits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Waiting {
    /// The task waits in any run, since a later wave has a change to make.
    Always,
    /// The task waits only with `--wait`.
    OnRequest,
}

/// A change to one object, as `--dry-run` prints it.
pub struct PlannedChange<'a> {
    pub action: Action,
    pub object_ref: &'a ObjectRef,
    /// The event at which the object runs, if it is a hook.
    pub hook_event: Option<HookEvent>,
}

impl<'a> PlannedChange<'a> {
    /// Describes the change of `step`. It gives `None` if the object is unchanged.
    fn of_step(step: &'a Step, hook_event: Option<HookEvent>) -> Option<Self> {
        let action = step.change.action()?;
        Some(Self { action, object_ref: &step.desired.object_ref, hook_event })
    }

    fn of_deletion(deletion: &'a Deletion) -> Self {
        Self { action: deletion.action(), object_ref: &deletion.object_ref, hook_event: None }
    }
}

impl Task {
    /// Lists the changes that this task of `plan` makes, in the order in which they are printed.
    pub(super) fn changes<'a>(&self, plan: &'a Plan) -> Vec<PlannedChange<'a>> {
        let mut changes = Vec::new();
        match self {
            Self::Write(steps) => {
                for &position in steps {
                    changes.extend(PlannedChange::of_step(&plan.steps[position], None));
                }
            }
            Self::RunHooks(runs) => {
                for &position in runs {
                    let run = &plan.schedule.hook_runs[position];
                    changes.extend(PlannedChange::of_step(&run.step, Some(run.event)));
                }
            }
            Self::Delete(deletions)
            | Self::MakeWay { deletions, .. }
            | Self::ReplaceStuckPods { deletions, .. } => {
                for &position in deletions {
                    changes.push(PlannedChange::of_deletion(&plan.deletions[position]));
                }
            }
            _ => {}
        }
        changes
    }
}

/// Puts the work of `plan` in order. Its steps and its deletions must each be sorted already.
pub(super) fn in_order(plan: &Plan) -> Vec<Task> {
    let all_steps = Vec::from_iter(0..plan.steps.len());
    let mut before_hooks = all_steps.clone();
    before_hooks.retain(|position| precedes_hooks(plan, &plan.steps[*position]));

    let mut list = TaskList { plan, tasks: Vec::new() };
    if !plan.running_hooks.is_empty() {
        list.tasks.push(Task::AwaitRunningHooks);
    }
    list.save_pending_hooks(Phase::Pre);
    if !before_hooks.is_empty() {
        list.write(&before_hooks);
        // Those writes may have created the namespace that the hook state lies in.
        list.save_pending_hooks(Phase::Pre);
    }
    list.run_hooks(Phase::Pre);
    list.save_pending_hooks(Phase::Post);
    for wave in all_steps.chunk_by(|a, b| plan.steps[*a].desired.wave == plan.steps[*b].desired.wave) {
        list.write_wave(wave);
    }
    list.delete(|deletion| !follows_hooks(plan, deletion));
    if plan.options.purpose == Purpose::Delete && !plan.terminating.is_empty() {
        list.tasks.push(Task::AwaitTerminating);
    }
    list.run_hooks(Phase::Post);
    list.tasks.push(Task::EndRollbackScope);
    if plan.schedule.hook_state.is_some() {
        list.tasks.push(Task::ClearPendingHooks);
    }
    list.delete(|deletion| follows_hooks(plan, deletion));
    list.tasks
}

/// Whether a step comes before the pre hooks, which may need the namespace or the kind that it creates.
fn precedes_hooks(plan: &Plan, step: &Step) -> bool {
    plan.schedule.has(Phase::Pre)
        && matches!(step.change, Change::Create(_))
        && step.desired.stage <= WriteStage::Namespaces
        && plan.steps.first().is_some_and(|first| first.desired.wave == step.desired.wave)
}

/// Whether a deletion waits for the last hook. Garbage collection does, and so does what a `post-delete` hook may need.
fn follows_hooks(plan: &Plan, deletion: &Deletion) -> bool {
    if plan.options.purpose != Purpose::Delete {
        return true;
    }
    let may_be_needed = deletion.stage() <= WriteStage::Namespaces || is_hook(&deletion.live);
    plan.schedule.has(Phase::Post) && may_be_needed
}

/// The tasks of a plan, while they are being put in order.
struct TaskList<'a> {
    plan: &'a Plan,
    tasks: Vec<Task>,
}

impl TaskList<'_> {
    /// Adds the task that brings the hook state up to date for `phase`, if the plan has a hook state.
    fn save_pending_hooks(&mut self, phase: Phase) {
        let Some(state) = &self.plan.schedule.hook_state else { return };
        if state.body(phase).is_none() {
            if phase == Phase::Post {
                self.tasks.push(Task::ClearPendingHooks);
            }
            return;
        }
        let namespace = &state.object_ref.namespace;
        let is_the_namespace = |step: &Step| {
            step.desired.stage == WriteStage::Namespaces && step.desired.object_ref.name == *namespace
        };
        // Without the namespace a post hook would fail after the change, and nothing could note that it is pending.
        let needs_namespace = phase == Phase::Post
            && self.plan.schedule.has(Phase::Post)
            && self.plan.options.purpose != Purpose::Delete
            && !self.plan.steps.iter().any(is_the_namespace);
        self.tasks.push(Task::SavePendingHooks { phase, needs_namespace });
    }

    fn run_hooks(&mut self, phase: Phase) {
        let runs = Vec::from_iter(self.plan.schedule.of_phase(phase).map(|(position, _)| position));
        if !runs.is_empty() {
            self.tasks.push(Task::RunHooks(runs));
        }
    }

    /// Adds the tasks of one wave, whose steps are at these positions.
    fn write_wave(&mut self, wave: &[usize]) {
        let steps = &self.plan.steps;
        let mut awaited = wave.to_vec();
        awaited.retain(|position| steps[*position].desired.is_kind_pending);
        if !awaited.is_empty() {
            self.tasks.push(Task::AwaitKinds(awaited));
        }

        let next_wave_start = wave.last().map_or(0, |last| last + 1);
        let holds_up_a_change = steps[next_wave_start..].iter().any(|step| step.change.action().is_some());
        let waiting = if holds_up_a_change { Waiting::Always } else { Waiting::OnRequest };

        // APIServices, admission policies and webhooks could block the rest of their wave, so they follow its wait.
        let first_blocker =
            wave.partition_point(|position| steps[*position].desired.stage < WriteStage::Extensions);
        let (ordinary, blockers) = wave.split_at(first_blocker);
        self.write_and_await(ordinary, waiting);
        self.write_and_await(blockers, waiting);
    }

    /// Adds the tasks that write these steps of one wave, and the task that waits until they are ready.
    fn write_and_await(&mut self, positions: &[usize], waiting: Waiting) {
        if positions.is_empty() {
            return;
        }
        let steps = &self.plan.steps;
        let mut unwritten = positions.to_vec();
        unwritten.retain(|position| !precedes_hooks(self.plan, &steps[*position]));
        let first_other =
            unwritten.partition_point(|position| steps[*position].desired.stage <= WriteStage::Namespaces);
        let (crds_and_namespaces, others) = unwritten.split_at(first_other);

        self.write(crds_and_namespaces);
        if crds_and_namespaces.iter().any(|position| matches!(steps[*position].change, Change::Create(_))) {
            // Those writes may have created the namespace that the hook state lies in.
            self.save_pending_hooks(Phase::Post);
        }
        self.write(others);
        self.tasks.push(Task::RetryBlocked(waiting));
        self.replace_stuck_pods(positions);
        self.tasks.push(Task::AwaitReady(positions.to_vec(), waiting));
    }

    /// Adds a task for each of these steps that is a StatefulSet with stuck pods.
    fn replace_stuck_pods(&mut self, positions: &[usize]) {
        let stuck = self.find_deletions(|deletion| deletion.stuck_in.is_some());
        for &step in positions {
            let set = &self.plan.steps[step].desired.object_ref;
            let mut deletions = stuck.clone();
            deletions.retain(|position| self.plan.deletions[*position].stuck_in.as_ref() == Some(set));
            if !deletions.is_empty() {
                self.tasks.push(Task::ReplaceStuckPods { step, deletions });
            }
        }
    }

    /// Adds a task for each stage in which one of these steps has a change.
    fn write(&mut self, positions: &[usize]) {
        let steps = &self.plan.steps;
        let mut changed = positions.to_vec();
        changed.retain(|position| steps[*position].change.action().is_some());
        let displaced = self.find_deletions(|deletion| deletion.successor.is_some());
        for stage in changed.chunk_by(|a, b| steps[*a].desired.stage == steps[*b].desired.stage) {
            for &step in stage {
                self.make_way(step, &displaced);
            }
            self.tasks.push(Task::Write(stage.to_vec()));
        }
    }

    /// Adds a task that deletes those of the `displaced` objects whose successor is `step`, if there are any.
    fn make_way(&mut self, step: usize, displaced: &[usize]) {
        let successor = &self.plan.steps[step].desired.object_ref;
        let mut deletions = displaced.to_vec();
        deletions.retain(|position| self.plan.deletions[*position].successor.as_ref() == Some(successor));
        if !deletions.is_empty() {
            self.tasks.push(Task::MakeWay { step, deletions });
        }
    }

    /// Adds the tasks for the deletions that are due: one task for those that can be made side by side.
    /// A deletion that belongs to a step has a task of its own.
    fn delete(&mut self, is_due: impl Fn(&Deletion) -> bool) {
        let deletions = &self.plan.deletions;
        let due = self.find_deletions(|deletion| {
            deletion.successor.is_none() && deletion.stuck_in.is_none() && is_due(deletion)
        });
        for together in due.chunk_by(|a, b| deletions[*a].sort_key() == deletions[*b].sort_key()) {
            if together.iter().any(|position| deletions[*position].may_be_an_operator()) {
                self.tasks.push(Task::AwaitCustomResourcesGone);
            }
            self.tasks.push(Task::Delete(together.to_vec()));
        }
    }

    /// Gives the positions of the plan's deletions that `is_wanted` picks.
    fn find_deletions(&self, is_wanted: impl Fn(&Deletion) -> bool) -> Vec<usize> {
        let deletions = &self.plan.deletions;
        (0..deletions.len()).filter(|position| is_wanted(&deletions[*position])).collect()
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::plan::fixtures::{desired, object, planner};
    use crate::plan::hooks::{Hook, HookSpec, HookStates, PendingHooks, Schedule};
    use crate::plan::{Desired, Mode, Resolved, body, sort};

    /// Makes an object from a text such as `KIND`, `KIND@WAVE` or `KIND#HOOK-EVENT`.
    fn written(text: &str) -> Desired {
        let (kind, annotations) = match (text.split_once('@'), text.split_once('#')) {
            (Some((kind, wave)), _) => (kind, format!("kubemeld/wave: '{wave}'")),
            (_, Some((kind, event))) => (kind, format!("helm.sh/hook: {event}")),
            _ => (text, String::new()),
        };
        let api_version = match kind {
            "Deployment" => "apps/v1",
            "Job" => "batch/v1",
            "Widget" => "example.com/v1",
            "ValidatingWebhookConfiguration" => "admissionregistration.k8s.io/v1",
            _ => "v1",
        };
        let fields = format!("metadata: {{annotations: {{{annotations}}}}}");
        let shared = desired(object(api_version, kind, &fields));
        Desired::new(shared.config.clone(), &shared.kind(), Mode::Merge, None)
    }

    /// Makes the plan that creates the objects of `config`, and deletes those of `gone`.
    fn plan(config: &str, gone: &str) -> Plan {
        let planner = planner(Default::default());
        let mut resolved = Resolved::default();
        let mut objects = Vec::new();
        for desired in config.split_whitespace().map(written) {
            match HookSpec::of(desired.object()) {
                Some(spec) => {
                    let hook =
                        Hook { desired: desired.into(), spec, is_generated: false, is_stand_in: false };
                    resolved.hooks.selected.push(hook.into());
                }
                None => objects.push(desired),
            }
        }
        sort(&mut objects);
        resolved.desired = objects.into_iter().map(Into::into).collect();
        let steps = Vec::from_iter(resolved.desired.iter().map(|desired| Step {
            desired: desired.clone(),
            change: Change::Create(body::for_create(&planner, desired)),
            is_provisional: false,
        }));
        let gone = gone.split_whitespace().map(written);
        let deletions = gone.map(|old| Deletion::of_leftover(old.object_ref, old.config.object)).collect();
        let pending = if resolved.hooks.is_empty() { None } else { Some(PendingHooks::default()) };
        let hook_states = HookStates::of(&resolved, &planner.destination);
        let (schedule, _) = Schedule::new(&planner, &resolved, pending, &[], &hook_states, Vec::new());
        Plan::new(planner.options.clone(), steps, deletions, schedule)
    }

    fn describe(task: &Task, plan: &Plan) -> String {
        let kinds =
            Vec::from_iter(task.changes(plan).iter().map(|change| change.object_ref.resource.kind.clone()));
        match task {
            Task::Write(_) => format!("write {}", kinds.join("+")),
            Task::Delete(_) => format!("delete {}", kinds.join("+")),
            Task::RunHooks(_) => format!("run {}", kinds.join("+")),
            Task::SavePendingHooks { phase, .. } => format!("save {phase:?}"),
            Task::ClearPendingHooks => "clear".into(),
            Task::RetryBlocked(_) => "retry".into(),
            Task::AwaitReady(_, Waiting::Always) => "ready".into(),
            Task::AwaitReady(_, Waiting::OnRequest) => "ready?".into(),
            other => format!("{other:?}"),
        }
    }

    #[rstest]
    #[case::stages(
        "Deployment Service ConfigMap Namespace",
        "",
        "write Namespace, write ConfigMap+Service, write Deployment, retry, ready?, EndRollbackScope"
    )]
    #[case::a_webhook_follows_the_wait(
        "ValidatingWebhookConfiguration Deployment",
        "",
        "write Deployment, retry, ready?, write ValidatingWebhookConfiguration, retry, ready?, EndRollbackScope"
    )]
    #[case::waves(
        "ConfigMap@1 Deployment",
        "",
        "write Deployment, retry, ready, write ConfigMap, retry, ready?, EndRollbackScope"
    )]
    #[case::a_pre_hook_follows_its_namespace(
        "Job#pre-upgrade Namespace ConfigMap",
        "",
        "save Pre, write Namespace, save Pre, run Job, clear, write ConfigMap, retry, ready?, EndRollbackScope, clear"
    )]
    #[case::garbage_follows_a_post_hook(
        "Job#post-upgrade ConfigMap",
        "Secret",
        "save Post, write ConfigMap, retry, ready?, run Job, EndRollbackScope, clear, delete Secret"
    )]
    #[case::an_operator_outlives_its_resources(
        "",
        "ConfigMap Deployment Widget",
        "EndRollbackScope, delete Widget, AwaitCustomResourcesGone, delete Deployment, delete ConfigMap"
    )]
    fn tasks_come_in_order(#[case] config: &str, #[case] gone: &str, #[case] expected: &str) {
        let plan = plan(config, gone);
        let described = Vec::from_iter(plan.tasks.iter().map(|task| describe(task, &plan)));
        assert_eq!(described.join(", "), expected);
    }
}
