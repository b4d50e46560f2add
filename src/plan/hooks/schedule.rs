//! The hooks that one run runs, in their order.

use std::sync::Arc;

use super::terms::Occasion;
use super::{Debt, Hook, Hooks, Marker, Markers, Moment, Phase, Terms};
use crate::base::diagnostic::list_some;
use crate::object::{Identity, Object, Target};
use crate::plan::{Action, Change, Deletion, Planner, Purpose, Resolved, Step};

/// One run of one hook.
pub struct Call {
    pub hook: Arc<Hook>,
    pub moment: Moment,
    /// Its creation, or its update where it cannot be deleted first.
    pub step: Step,
    /// What an earlier run has left, and this one deletes first.
    pub leftover: Option<Object>,
}

#[derive(Default)]
pub struct Schedule {
    /// Those before the change, and then those after it.
    pub calls: Vec<Call>,
    pub marker: Option<Marker>,
    /// What it was made from, for a saved plan.
    pub(in crate::plan) hooks: Hooks,
    pub(in crate::plan) unselected: Vec<Identity>,
}

impl Schedule {
    /// With their positions.
    pub fn of_phase(&self, phase: Phase) -> impl Iterator<Item = (usize, &Call)> {
        self.calls.iter().enumerate().filter(move |(_, call)| call.moment.0 == phase)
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
    pub fn debt(&self, resolved: &Resolved, steps: &[Step], deletions: &[Deletion]) -> Option<Debt> {
        let warn_of = |what: &str, is_passed_over: &dyn Fn(&Terms) -> bool| {
            let hooks = resolved.hooks.selected.iter().filter(|hook| is_passed_over(&hook.terms));
            let names = Vec::from_iter(hooks.map(|hook| hook.desired.target.to_string()));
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
                |left: &Identity| ["CustomResourceDefinition", "Namespace"].contains(&left.kind.as_str());
            if resolved.unselected.iter().all(is_foundation) {
                return Debt::of_deletion(resolved, deletions);
            }
            warn_of("delete", &Terms::runs_on_deletion);
            return None;
        }
        let only_creates =
            !steps.is_empty() && steps.iter().all(|step| step.change.action() == Some(Action::Create));
        if only_creates && !resolved.unselected.is_empty() {
            warn_of("install", &|terms| {
                terms.runs_on(Occasion::Install) && !terms.runs_on(Occasion::Upgrade)
            });
        }
        Debt::of_deploy(resolved, steps, deletions)
    }

    /// `fresh` is what the plan calls for, and `found` are the config's markers. Also gives the deletions of
    /// those that have outlived their purpose. No call knows of a leftover yet.
    pub fn schedule(
        &self,
        resolved: &Resolved,
        fresh: Option<Debt>,
        markers: &Markers,
        mut found: Vec<Object>,
    ) -> (Schedule, Vec<Deletion>) {
        let (hooks, is_deletion) = (&resolved.hooks, self.options.purpose == Purpose::Delete);
        let owed =
            found.last().map(Markers::debt).filter(|debt| (debt.occasion == Occasion::Delete) == is_deletion);
        let mut schedule =
            Schedule { hooks: hooks.clone(), unselected: resolved.unselected.clone(), ..Schedule::default() };
        if let Some(mut debt) = Debt::joined(fresh.as_ref(), owed.as_ref()) {
            schedule.calls = self.calls(hooks, &debt, fresh.as_ref());
            // The repair of a post hook may have been to make it a pre hook.
            if schedule.calls.is_empty() && debt.occasion == Occasion::Upgrade && !debt.installs() {
                debt.phase = Phase::Pre;
                schedule.calls = self.calls(hooks, &debt, fresh.as_ref());
            }
            if !hooks.left_out.is_empty() {
                let names = Vec::from_iter(hooks.left_out.iter().map(Identity::to_string));
                self.notices.warn(format!(
                    "--target leaves out these hooks, so they don't run: {}",
                    list_some(&names, 5)
                ));
            } else if fresh.is_some() || !schedule.calls.is_empty() {
                schedule.marker = Some(self.marker(&schedule, debt, markers, found.pop()));
            }
        } else if resolved.desired.is_empty() && !hooks.selected.is_empty() && !is_deletion {
            self.notices.warn("there is nothing but hooks, and they run only when another object changes");
        }
        let spent = found
            .into_iter()
            .map(|live| Deletion::of_leftover(Target::new(&markers.target.resource, &live), live));
        (schedule, spent.collect())
    }

    fn calls(&self, hooks: &Hooks, debt: &Debt, fresh: Option<&Debt>) -> Vec<Call> {
        let mut sorted = hooks.selected.clone();
        sorted.sort_by_cached_key(|hook| {
            let Target { resource, name, .. } = &hook.desired.target;
            (
                hook.terms.weight,
                name.clone(),
                hook.desired.stage,
                hook.desired.object().follows_its_stage(),
                resource.kind.clone(),
            )
        });
        let call = |phase, hook: &Arc<Hook>| {
            let moment = debt.calls(fresh, phase, hook.desired.object(), &hook.terms)?;
            let change = Change::Create(hook.body(&hook.desired, self));
            let step = Step { desired: hook.desired.clone(), change, is_provisional: false };
            Some(Call { hook: hook.clone(), moment, step, leftover: None })
        };
        [Phase::Pre, Phase::Post]
            .iter()
            .flat_map(|phase| sorted.iter().filter_map(|hook| call(*phase, hook)))
            .collect()
    }

    fn marker(&self, schedule: &Schedule, debt: Debt, markers: &Markers, live: Option<Object>) -> Marker {
        let target = live
            .as_ref()
            .map_or_else(|| markers.target.clone(), |live| Target::new(&markers.target.resource, live));
        let (has_pre, is_deletion) = (schedule.has(Phase::Pre), debt.occasion == Occasion::Delete);
        // Cut short, an install would look like an upgrade, and a deletion like one that has not begun.
        let would_be_mistaken = if is_deletion {
            has_pre
        } else {
            debt.installs() && schedule.hooks.selected.iter().any(|hook| hook.terms.runs_on_deploy())
        };
        let [before, after] = [Phase::Pre, Phase::Post].map(|phase| Debt { phase, ..debt.clone() });
        Marker {
            during_pre: (has_pre && !is_deletion).then(|| markers.body(&target, before, self)),
            after_pre: (schedule.has(Phase::Post) || would_be_mistaken)
                .then(|| markers.body(&target, after, self)),
            target,
            live,
        }
    }
}
