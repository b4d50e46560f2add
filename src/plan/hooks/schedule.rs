//! The hooks that one run runs, in their order.

use std::sync::Arc;

use super::spec::Operation;
use super::{Hook, HookEvent, HookSpec, HookState, HookStates, Hooks, PendingHooks, Phase};
use crate::base::diagnostic::list_some;
use crate::object::{Object, ObjectKey, ObjectRef};
use crate::plan::{Action, Change, Deletion, Planner, Purpose, Resolved, Step};

/// One run of one hook.
pub struct HookRun {
    pub hook: Arc<Hook>,
    pub event: HookEvent,
    /// Its creation, or its update where it cannot be deleted first.
    pub step: Step,
    /// What an earlier run has left, and this one deletes first.
    pub leftover: Option<Object>,
}

#[derive(Default)]
pub struct Schedule {
    /// Those before the change, and then those after it.
    pub hook_runs: Vec<HookRun>,
    pub hook_state: Option<HookState>,
    /// What it was made from, for a saved plan.
    pub(in crate::plan) hooks: Hooks,
    pub(in crate::plan) unselected: Vec<ObjectKey>,
}

impl Schedule {
    /// With their positions.
    pub fn of_phase(&self, phase: Phase) -> impl Iterator<Item = (usize, &HookRun)> {
        self.hook_runs.iter().enumerate().filter(move |(_, hook_run)| hook_run.event.0 == phase)
    }

    pub fn secrets(&self) -> Arc<[Object]> {
        self.hooks.secrets.clone()
    }

    pub fn has(&self, phase: Phase) -> bool {
        self.of_phase(phase).next().is_some()
    }
}

impl Planner {
    /// What a plan's changes call for. A run that `--target` cuts short is neither an install nor a farewell.
    pub fn pending_hooks(
        &self,
        resolved: &Resolved,
        steps: &[Step],
        deletions: &[Deletion],
    ) -> Option<PendingHooks> {
        let warn_of = |what: &str, is_passed_over: &dyn Fn(&HookSpec) -> bool| {
            let hooks = resolved.hooks.selected.iter().filter(|hook| is_passed_over(&hook.spec));
            let names = Vec::from_iter(hooks.map(|hook| hook.desired.object_ref.to_string()));
            if !names.is_empty() {
                self.notices.warn(format!(
                    "--target leaves out part of the config, so these {what} hooks don't run: {}",
                    list_some(&names, 5)
                ));
            }
        };
        if resolved.hooks.is_empty() {
            return None;
        }
        if self.options.purpose == Purpose::Delete {
            let is_foundation =
                |left: &ObjectKey| ["CustomResourceDefinition", "Namespace"].contains(&left.kind.as_str());
            if resolved.unselected.iter().all(is_foundation) {
                return PendingHooks::of_deletion(resolved, deletions);
            }
            warn_of("delete", &HookSpec::runs_on_deletion);
            return None;
        }
        let only_creates =
            !steps.is_empty() && steps.iter().all(|step| step.change.action() == Some(Action::Create));
        if only_creates && !resolved.unselected.is_empty() {
            warn_of("install", &|spec| spec.runs_on(Operation::Install) && !spec.runs_on(Operation::Upgrade));
        }
        PendingHooks::of_deploy(resolved, steps, deletions)
    }

    /// `fresh` is what the plan calls for, and `found` are the config's markers. Also gives the deletions of
    /// those that have outlived their purpose. No call knows of a leftover yet.
    pub fn schedule(
        &self,
        resolved: &Resolved,
        fresh: Option<PendingHooks>,
        hook_states: &HookStates,
        mut found: Vec<Object>,
    ) -> (Schedule, Vec<Deletion>) {
        let (hooks, is_deletion) = (&resolved.hooks, self.options.purpose == Purpose::Delete);
        let earlier = found
            .last()
            .map(HookStates::pending_hooks)
            .filter(|pending| (pending.operation == Operation::Delete) == is_deletion);
        let mut schedule =
            Schedule { hooks: hooks.clone(), unselected: resolved.unselected.clone(), ..Schedule::default() };
        if let Some(mut pending) = PendingHooks::joined(fresh.as_ref(), earlier.as_ref()) {
            schedule.hook_runs = self.hook_runs(hooks, &pending, fresh.as_ref());
            // The repair of a post hook may have been to make it a pre hook.
            if schedule.hook_runs.is_empty() && pending.operation == Operation::Upgrade && !pending.installs()
            {
                pending.phase = Phase::Pre;
                schedule.hook_runs = self.hook_runs(hooks, &pending, fresh.as_ref());
            }
            if !hooks.left_out.is_empty() {
                let names = Vec::from_iter(hooks.left_out.iter().map(ObjectKey::to_string));
                self.notices.warn(format!(
                    "--target leaves out these hooks, so they don't run: {}",
                    list_some(&names, 5)
                ));
            } else if fresh.is_some() || !schedule.hook_runs.is_empty() {
                schedule.hook_state = Some(self.hook_state(&schedule, pending, hook_states, found.pop()));
            }
        } else if resolved.desired.is_empty() && !hooks.selected.is_empty() && !is_deletion {
            self.notices.warn("there is nothing but hooks, and they run only when another object changes");
        }
        let spent = found
            .into_iter()
            .map(|live| Deletion::of_leftover(ObjectRef::new(&hook_states.object_ref.resource, &live), live));
        (schedule, spent.collect())
    }

    fn hook_runs(&self, hooks: &Hooks, pending: &PendingHooks, fresh: Option<&PendingHooks>) -> Vec<HookRun> {
        let mut sorted = hooks.selected.clone();
        sorted.sort_by_cached_key(|hook| {
            let ObjectRef { resource, name, .. } = &hook.desired.object_ref;
            (
                hook.spec.weight,
                name.clone(),
                hook.desired.stage,
                hook.desired.object().follows_its_stage(),
                resource.kind.clone(),
            )
        });
        let hook_run = |phase, hook: &Arc<Hook>| {
            let event = pending.event_to_run(fresh, phase, hook.desired.object(), &hook.spec)?;
            let change = Change::Create(hook.body(&hook.desired, self));
            let step = Step { desired: hook.desired.clone(), change, is_provisional: false };
            Some(HookRun { hook: hook.clone(), event, step, leftover: None })
        };
        [Phase::Pre, Phase::Post]
            .iter()
            .flat_map(|phase| sorted.iter().filter_map(|hook| hook_run(*phase, hook)))
            .collect()
    }

    fn hook_state(
        &self,
        schedule: &Schedule,
        pending: PendingHooks,
        hook_states: &HookStates,
        live: Option<Object>,
    ) -> HookState {
        let object_ref = live.as_ref().map_or_else(
            || hook_states.object_ref.clone(),
            |live| ObjectRef::new(&hook_states.object_ref.resource, live),
        );
        let (has_pre, is_deletion) = (schedule.has(Phase::Pre), pending.operation == Operation::Delete);
        // Cut short, an install would look like an upgrade, and a deletion like one that has not begun.
        let would_be_mistaken = if is_deletion {
            has_pre
        } else {
            pending.installs() && schedule.hooks.selected.iter().any(|hook| hook.spec.runs_on_deploy())
        };
        let [before, after] =
            [Phase::Pre, Phase::Post].map(|phase| PendingHooks { phase, ..pending.clone() });
        HookState {
            during_pre: (has_pre && !is_deletion).then(|| hook_states.body(&object_ref, before, self)),
            after_pre: (schedule.has(Phase::Post) || would_be_mistaken)
                .then(|| hook_states.body(&object_ref, after, self)),
            object_ref,
            live,
        }
    }
}
