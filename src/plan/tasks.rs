//! The order of a plan's work. `--dry-run` prints the changes in this list, and `apply` walks it.

use super::hooks::{HookEvent, Phase, is_hook};
use super::{Action, Change, Deletion, Plan, Purpose, Step};
use crate::object::{ObjectRef, Stage};

/// One piece of a plan's work. Its numbers are positions in the plan's steps, deletions or hook runs.
#[derive(Clone, Debug, PartialEq)]
pub enum Task {
    /// Notes in the cluster that the hooks from `phase` on have yet to run.
    SavePendingHooks {
        phase: Phase,
        /// Whether it is an error if the note's namespace does not exist, since no later task creates that.
        needs_namespace: bool,
    },
    /// Removes that note, since no hook is pending.
    ClearPendingHooks,
    /// Runs these hooks one at a time, and then deletes those that ask to go after success.
    RunHooks(Vec<usize>),
    /// Waits until the server has the kinds of these steps, which an earlier wave's controller defines.
    AwaitKinds(Vec<usize>),
    /// Deletes the Services that hold an address or a node port which the step needs.
    FreeAddresses { step: usize, deletions: Vec<usize> },
    /// Writes the steps of one stage side by side.
    Write(Vec<usize>),
    /// Writes again what a webhook has blocked, since the writes so far may have brought that webhook up.
    RetryBlocked(Waiting),
    /// Waits until the objects of these steps are ready.
    AwaitReady(Vec<usize>, Waiting),
    /// Waits until the deleted custom resources are gone, since a workload that goes next may be their operator.
    AwaitCustomResourcesGone,
    /// Makes these deletions side by side.
    Delete(Vec<usize>),
    /// With `--wait`, waits until the objects that an earlier run has deleted are gone.
    AwaitTerminating,
    /// From here on, a failure is not rolled back.
    Commit,
}

/// When a task waits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Waiting {
    /// A later wave has a change to make.
    Always,
    /// Only `--wait` asks for it.
    OnRequest,
}

/// A change to one object, as `--dry-run` prints it.
pub struct PlannedChange<'a> {
    pub action: Action,
    pub object_ref: &'a ObjectRef,
    /// The event at which the object runs, if it is a hook.
    pub hook_event: Option<HookEvent>,
}

impl Task {
    /// The changes that this task of `plan` makes, in the order in which they are printed.
    pub(super) fn changes<'a>(&self, plan: &'a Plan) -> Vec<PlannedChange<'a>> {
        let write = |step: &'a Step, hook_event| {
            let action = step.change.action()?;
            Some(PlannedChange { action, object_ref: &step.desired.object_ref, hook_event })
        };
        let delete = |deletion: &'a Deletion| PlannedChange {
            action: deletion.action(),
            object_ref: &deletion.object_ref,
            hook_event: None,
        };
        match self {
            Self::Write(steps) => steps.iter().filter_map(|at| write(&plan.steps[*at], None)).collect(),
            Self::RunHooks(runs) => {
                let runs = runs.iter().map(|at| &plan.schedule.hook_runs[*at]);
                runs.filter_map(|run| write(&run.step, Some(run.event))).collect()
            }
            Self::Delete(deletions) | Self::FreeAddresses { deletions, .. } => {
                deletions.iter().map(|at| delete(&plan.deletions[*at])).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// Puts the work of `plan` in order. Its steps and its deletions must each be sorted already.
pub(super) fn in_order(plan: &Plan) -> Vec<Task> {
    let all_steps = Vec::from_iter(0..plan.steps.len());
    let mut before_hooks = all_steps.clone();
    before_hooks.retain(|at| precedes_hooks(plan, &plan.steps[*at]));

    let mut list = TaskList { plan, tasks: Vec::new() };
    list.save_pending_hooks(Phase::Pre);
    if !before_hooks.is_empty() {
        list.write(&before_hooks);
        // Those writes may have created the namespace that the note lies in.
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
    list.tasks.push(Task::Commit);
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
        && step.desired.stage <= Stage::Namespaces
        && plan.steps.first().is_some_and(|first| first.desired.wave == step.desired.wave)
}

/// Whether a deletion waits for the last hook. Garbage collection does, and so does what a `post-delete` hook may need.
fn follows_hooks(plan: &Plan, deletion: &Deletion) -> bool {
    if plan.options.purpose != Purpose::Delete {
        return true;
    }
    let may_be_needed = deletion.rank.1 <= Stage::Namespaces || is_hook(&deletion.live);
    plan.schedule.has(Phase::Post) && may_be_needed
}

/// The tasks of a plan, while they are being put in order.
struct TaskList<'a> {
    plan: &'a Plan,
    tasks: Vec<Task>,
}

impl TaskList<'_> {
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
            step.desired.stage == Stage::Namespaces && step.desired.object_ref.name == *namespace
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

    /// APIServices, admission policies and webhooks could block the rest of their wave, so they follow its wait.
    fn write_wave(&mut self, wave: &[usize]) {
        let steps = &self.plan.steps;
        let awaited = Vec::from_iter(wave.iter().copied().filter(|at| steps[*at].desired.is_awaited));
        if !awaited.is_empty() {
            self.tasks.push(Task::AwaitKinds(awaited));
        }
        let later_steps = &steps[wave.last().map_or(0, |last| last + 1)..];
        let holds_up_a_change = later_steps.iter().any(|step| step.change.action().is_some());
        let waiting = if holds_up_a_change { Waiting::Always } else { Waiting::OnRequest };

        let first_blocker = wave.partition_point(|at| steps[*at].desired.stage < Stage::Extensions);
        for part in [&wave[..first_blocker], &wave[first_blocker..]] {
            if part.is_empty() {
                continue;
            }
            let mut unwritten = part.to_vec();
            unwritten.retain(|at| !precedes_hooks(self.plan, &steps[*at]));
            let first_content = unwritten.partition_point(|at| steps[*at].desired.stage <= Stage::Namespaces);
            let (foundations, contents) = unwritten.split_at(first_content);
            self.write(foundations);
            if foundations.iter().any(|at| matches!(steps[*at].change, Change::Create(_))) {
                // Those writes may have created the namespace that the note lies in.
                self.save_pending_hooks(Phase::Post);
            }
            self.write(contents);
            self.tasks.push(Task::RetryBlocked(waiting));
            self.tasks.push(Task::AwaitReady(part.to_vec(), waiting));
        }
    }

    /// Adds a task for each stage in which one of these steps has a change.
    fn write(&mut self, positions: &[usize]) {
        let steps = &self.plan.steps;
        let mut changed = positions.to_vec();
        changed.retain(|at| steps[*at].change.action().is_some());
        let displaced = self.deletions(|deletion| deletion.successor.is_some());
        for stage in changed.chunk_by(|a, b| steps[*a].desired.stage == steps[*b].desired.stage) {
            for &step in stage {
                let successor = Some(&steps[step].desired.object_ref);
                let mut deletions = displaced.clone();
                deletions.retain(|at| self.plan.deletions[*at].successor.as_ref() == successor);
                if !deletions.is_empty() {
                    self.tasks.push(Task::FreeAddresses { step, deletions });
                }
            }
            self.tasks.push(Task::Write(stage.to_vec()));
        }
    }

    /// Adds a task for each batch of the deletions that are due. One that frees an address has a task of its own.
    fn delete(&mut self, is_due: impl Fn(&Deletion) -> bool) {
        let deletions = &self.plan.deletions;
        let due = self.deletions(|deletion| deletion.successor.is_none() && is_due(deletion));
        for batch in due.chunk_by(|a, b| deletions[*a].sort_key() == deletions[*b].sort_key()) {
            if batch.iter().any(|at| deletions[*at].may_be_an_operator()) {
                self.tasks.push(Task::AwaitCustomResourcesGone);
            }
            self.tasks.push(Task::Delete(batch.to_vec()));
        }
    }

    /// The positions of the plan's deletions that are wanted.
    fn deletions(&self, is_wanted: impl Fn(&Deletion) -> bool) -> Vec<usize> {
        let deletions = &self.plan.deletions;
        (0..deletions.len()).filter(|at| is_wanted(&deletions[*at])).collect()
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::plan::fixtures::{desired, object, planner};
    use crate::plan::hooks::{Hook, HookSpec, HookStates, PendingHooks};
    use crate::plan::{Desired, Mode, Resolved, sort};

    /// An object written as `KIND`, `KIND@WAVE` or `KIND#HOOK-EVENT`.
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
        let placed =
            desired(object(api_version, kind, &format!("metadata: {{annotations: {{{annotations}}}}}")));
        Desired::new(placed.config.clone(), &placed.kind(), Mode::Merge, None)
    }

    /// The plan that creates the objects of `config`, and deletes those of `gone`.
    fn plan(config: &str, gone: &str) -> Plan {
        let planner = planner(Default::default());
        let mut resolved = Resolved::default();
        let mut objects = Vec::new();
        for desired in config.split_whitespace().map(written) {
            match HookSpec::of(desired.object()) {
                Some(spec) => {
                    let hook = Hook { desired: desired.into(), spec, is_generated: false };
                    resolved.hooks.selected.push(hook.into());
                }
                None => objects.push(desired),
            }
        }
        sort(&mut objects);
        resolved.desired = objects.into_iter().map(Into::into).collect();
        let steps = Vec::from_iter(resolved.desired.iter().map(|desired| Step {
            desired: desired.clone(),
            change: planner.create(desired),
            is_provisional: false,
        }));
        let gone = gone.split_whitespace().map(written);
        let deletions = gone.map(|old| Deletion::of_leftover(old.object_ref, old.config.object)).collect();
        let pending = if resolved.hooks.is_empty() { None } else { Some(PendingHooks::default()) };
        let hook_states = HookStates::of(&resolved, &planner.destination);
        let (schedule, _) = planner.schedule(&resolved, pending, &hook_states, Vec::new());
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
        "write Namespace, write ConfigMap+Service, write Deployment, retry, ready?, Commit"
    )]
    #[case::a_webhook_follows_the_wait(
        "ValidatingWebhookConfiguration Deployment",
        "",
        "write Deployment, retry, ready?, write ValidatingWebhookConfiguration, retry, ready?, Commit"
    )]
    #[case::waves(
        "ConfigMap@1 Deployment",
        "",
        "write Deployment, retry, ready, write ConfigMap, retry, ready?, Commit"
    )]
    #[case::a_pre_hook_follows_its_namespace(
        "Job#pre-upgrade Namespace ConfigMap",
        "",
        "save Pre, write Namespace, save Pre, run Job, clear, write ConfigMap, retry, ready?, Commit, clear"
    )]
    #[case::garbage_follows_a_post_hook(
        "Job#post-upgrade ConfigMap",
        "Secret",
        "save Post, write ConfigMap, retry, ready?, run Job, Commit, clear, delete Secret"
    )]
    #[case::an_operator_outlives_its_resources(
        "",
        "ConfigMap Deployment Widget",
        "Commit, delete Widget, AwaitCustomResourcesGone, delete Deployment, delete ConfigMap"
    )]
    fn tasks_come_in_order(#[case] config: &str, #[case] gone: &str, #[case] expected: &str) {
        let plan = plan(config, gone);
        let described = Vec::from_iter(plan.tasks.iter().map(|task| describe(task, &plan)));
        assert_eq!(described.join(", "), expected);
    }
}
