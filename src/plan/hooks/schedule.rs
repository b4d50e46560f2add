//! Chooses the hooks that one run runs, and puts them in order.

use std::sync::Arc;

use super::spec::Operation;
use super::{Hook, HookEvent, HookState, HookStates, Hooks, PendingHooks, Phase, RunningHook};
use crate::base::diagnostic::list_some;
use crate::object::{Object, ObjectKey, ObjectRef};
use crate::plan::{Change, Deletion, Planner, Purpose, Resolved, Step, body, decision};

/// The order in which Helm runs hooks of one weight and name. Other kinds follow, by their names.
const KIND_ORDER: &str = "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy \
    PodDisruptionBudget ServiceAccount Secret ConfigMap StorageClass PersistentVolume PersistentVolumeClaim \
    CustomResourceDefinition ClusterRole ClusterRoleBinding Role RoleBinding Service DaemonSet Pod ReplicationController \
    ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob IngressClass Ingress APIService \
    MutatingWebhookConfiguration ValidatingWebhookConfiguration";

/// One run of one hook.
pub struct HookRun {
    pub hook: Arc<Hook>,
    pub event: HookEvent,
    /// The creation of the hook's object, or its update where the live object cannot be deleted first.
    pub step: Step,
    /// The object that a previous run of the hook has left, and that this run deletes first.
    pub leftover: Option<Object>,
    /// For a hook with a generated name, the Jobs or Pods that other runs have made of it.
    pub other_instances: Vec<Object>,
    /// Whether the `leftover` counts as this very run of the hook, so that it is awaited and not made again.
    pub is_resumed: bool,
    /// Whether the live object is updated, and not deleted first. That is so for an edited hook of the install alone.
    pub keeps_live: bool,
}

/// The hooks that one plan runs.
#[derive(Default)]
pub struct Schedule {
    /// The runs before the change, and then those after it.
    pub hook_runs: Vec<HookRun>,
    /// What the run writes to the ConfigMap that names the pending hooks, if it uses one.
    pub hook_state: Option<HookState>,
    /// The Jobs and Pods that an unfinished run has started under names which the config no longer has.
    pub former_jobs: Vec<(ObjectRef, Object)>,
    /// The config's hooks, which a saved plan stores.
    pub(in crate::plan) hooks: Hooks,
    /// The objects that no `--target` selects, which a saved plan stores with the hooks.
    pub(in crate::plan) unselected: Vec<ObjectKey>,
}

impl Schedule {
    /// Schedules the hooks that the plan has `called_for`, and those that the last of `live_states` names as pending.
    ///
    /// A hook that has `changed` runs in any case.
    /// It also gives the deletions of the hook states that the run does not use. No run has its `leftover` yet.
    pub fn new(
        planner: &Planner,
        resolved: &Resolved,
        called_for: Option<PendingHooks>,
        changed: &[Arc<Hook>],
        hook_states: &HookStates,
        mut live_states: Vec<Object>,
    ) -> (Self, Vec<Deletion>) {
        let hooks = &resolved.hooks;
        let is_deletion = planner.options.purpose == Purpose::Delete;
        let mut left_pending = live_states.last().map(HookStates::pending_hooks);
        // A deploy does not finish the hooks of a deletion, nor a deletion those of a deploy.
        left_pending.take_if(|pending| (pending.operation == Operation::Delete) != is_deletion);

        let mut schedule =
            Self { hooks: hooks.clone(), unselected: resolved.unselected.clone(), ..Self::default() };
        if let Some(mut pending) = PendingHooks::joined(called_for.as_ref(), left_pending.as_ref()) {
            schedule.hook_runs = runs_in_order(planner, hooks, &pending, called_for.as_ref(), changed);
            // The user may have repaired a failed post hook by making it a pre hook.
            if schedule.hook_runs.is_empty() && pending.operation == Operation::Upgrade && !pending.installs()
            {
                pending.phase = Phase::Pre;
                schedule.hook_runs = runs_in_order(planner, hooks, &pending, called_for.as_ref(), changed);
            }
            if !hooks.left_out.is_empty() {
                warn_of_left_out_hooks(planner, hooks);
            } else if called_for.is_some() || !schedule.hook_runs.is_empty() {
                let hook_state = schedule.plan_hook_state(planner, &pending, hook_states, live_states.pop());
                schedule.hook_state = Some(hook_state);
            }
        }

        let mut unused_states = Vec::new();
        for live in live_states {
            unused_states.push(Deletion::of_leftover(hook_states.object_ref_of(&live), live));
        }
        (schedule, unused_states)
    }

    /// Resumes `phase` at the hook that is still running, if an unfinished run of the same config has started one.
    ///
    /// That hook and all before it must be just as the config has them, since a Secret's values are no part of
    /// what the hook state knows of its config.
    pub fn resume(&mut self, phase: Phase) {
        let mut up_to_the_running_one = Vec::new();
        for run in self.hook_runs.iter_mut().filter(|run| run.event.phase() == phase) {
            let desired = &run.hook.desired;
            let Some(leftover) = &run.leftover else { return };
            if !decision::is_as_last_applied(desired, leftover) {
                return;
            }
            let is_running = RunningHook::of(&desired.object_ref, leftover).is_some();
            up_to_the_running_one.push(run);
            if is_running {
                for run in up_to_the_running_one {
                    run.is_resumed = true;
                }
                return;
            }
        }
    }

    /// Makes a creation of each of `steps` whose Job or Pod is deleted, so that a hook of its name can run.
    pub fn recreate_replaced_jobs(&self, planner: &Planner, steps: &mut [Step]) {
        for run in self.hook_runs.iter().filter(|run| run.hook.is_stand_in && run.leftover.is_some()) {
            let key = run.hook.desired.object_ref.key();
            for step in steps.iter_mut().filter(|step| step.desired.object_ref.key() == key) {
                step.change = Change::Create(body::for_create(planner, &step.desired));
            }
        }
    }

    /// Gives the runs of one phase, each with its position in `hook_runs`.
    pub fn of_phase(&self, phase: Phase) -> impl Iterator<Item = (usize, &HookRun)> {
        self.hook_runs.iter().enumerate().filter(move |(_, run)| run.event.phase() == phase)
    }

    /// Whether `hook` is among those that run.
    pub fn runs(&self, hook: &Arc<Hook>) -> bool {
        self.hook_runs.iter().any(|run| Arc::ptr_eq(&run.hook, hook))
    }

    /// Whether any hook runs in `phase`.
    pub fn has(&self, phase: Phase) -> bool {
        self.of_phase(phase).next().is_some()
    }

    /// Gives the config's Secrets, whose values are masked in a hook's log.
    pub fn secrets(&self) -> Arc<[Object]> {
        self.hooks.secrets.clone()
    }

    /// Decides what the hook state says in each phase. `live` is the hook state that a previous run has left.
    fn plan_hook_state(
        &self,
        planner: &Planner,
        pending: &PendingHooks,
        hook_states: &HookStates,
        live: Option<Object>,
    ) -> HookState {
        let object_ref = match &live {
            Some(live) => hook_states.object_ref_of(live),
            None => hook_states.object_ref.clone(),
        };
        let is_deletion = pending.operation == Operation::Delete;
        // If the run is cut short, an install would look like an upgrade, and a deletion like one that has not begun.
        let would_be_mistaken = if is_deletion {
            self.has(Phase::Pre)
        } else {
            pending.installs() && self.hooks.selected.iter().any(|hook| hook.spec.runs_on_deploy())
        };

        let body = |phase| hook_states.body(&object_ref, PendingHooks { phase, ..pending.clone() }, planner);
        let mut during_pre = None;
        if self.has(Phase::Pre) && !is_deletion {
            during_pre = Some(body(Phase::Pre));
        }
        let mut after_pre = None;
        if self.has(Phase::Post) || would_be_mistaken {
            after_pre = Some(body(Phase::Post));
        }
        HookState { object_ref, live, during_pre, after_pre }
    }
}

/// Makes a run for each hook that is due: first the pre hooks and then the post hooks, each by weight and name.
fn runs_in_order(
    planner: &Planner,
    hooks: &Hooks,
    pending: &PendingHooks,
    called_for: Option<&PendingHooks>,
    changed: &[Arc<Hook>],
) -> Vec<HookRun> {
    let mut sorted = hooks.selected.clone();
    sorted.sort_by_cached_key(|hook| {
        let desired = &hook.desired;
        let kind = &desired.object_ref.resource.kind;
        let rank = KIND_ORDER.split_whitespace().position(|listed| listed == kind).unwrap_or(usize::MAX);
        (hook.spec.weight, desired.object_ref.name.clone(), rank, kind.clone())
    });
    let mut runs = Vec::new();
    for phase in [Phase::Pre, Phase::Post] {
        for hook in &sorted {
            let due = pending.event_to_run(called_for, phase, hook.desired.object(), &hook.spec);
            let is_install_hook_to_update = !hook.spec.runs_on(Operation::Upgrade)
                && hook.spec.has(phase, Operation::Install)
                && changed.iter().any(|other| Arc::ptr_eq(other, hook));
            if due.is_none() && !is_install_hook_to_update {
                continue;
            }
            let change = Change::Create(hook.body(&hook.desired, planner));
            let step = Step { desired: hook.desired.clone(), change, is_provisional: false };
            runs.push(HookRun {
                hook: hook.clone(),
                event: due.unwrap_or(HookEvent(phase, Operation::Install)),
                keeps_live: due.is_none(),
                step,
                leftover: None,
                other_instances: Vec::new(),
                is_resumed: false,
            });
        }
    }
    runs
}

fn warn_of_left_out_hooks(planner: &Planner, hooks: &Hooks) {
    let names = Vec::from_iter(hooks.left_out.iter().map(ObjectKey::to_string));
    let names = list_some(&names, 5);
    planner.notices.warn(format!("--target leaves out these hooks, so they don't run: {names}"));
}
