//! Which hooks a change calls for, and which of them an unfinished run still owes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::spec::{HookEvent, HookSpec, Operation, Phase};
use crate::object::{Object, Stage};
use crate::plan::{Action, Deletion, Desired, Resolved, Step};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PendingHooks {
    #[serde(rename = "occasion")]
    pub operation: Operation,
    /// The first phase that has not succeeded.
    pub phase: Phase,
    /// The releases that an upgrade installs: one config may gain another chart.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub new_releases: BTreeSet<String>,
}

/// The label by which charts name their release, now and formerly.
fn release_of(object: &Object) -> Option<&str> {
    let labels = &object["metadata"]["labels"];
    labels["app.kubernetes.io/instance"].as_str().or(labels["release"].as_str())
}

/// Whether an object tells if the app is there. Namespaces and CRDs are often there before it, and after.
fn tells(resolved: &Resolved) -> impl Fn(&Desired) -> bool {
    let has_others = resolved.desired.iter().any(|desired| desired.stage > Stage::Namespaces);
    move |desired| desired.stage > Stage::Namespaces || !has_others
}

impl PendingHooks {
    /// `None` if the plan has no change.
    pub(super) fn of_deploy(resolved: &Resolved, steps: &[Step], deletions: &[Deletion]) -> Option<Self> {
        if steps.iter().all(|step| step.change.action().is_none())
            && deletions.iter().all(Deletion::is_under_way)
        {
            return None;
        }
        // What a target leaves out may well exist.
        if !resolved.unselected.is_empty() || steps.is_empty() {
            return Some(Self::default());
        }
        let (tells, mut releases) = (tells(resolved), BTreeMap::new());
        for Step { desired, change, .. } in steps.iter().filter(|step| tells(&step.desired)) {
            *releases.entry(release_of(desired.object())).or_insert(true) &=
                change.action() == Some(Action::Create);
        }
        // What replaces collected objects and has no install hook is their next version, as in a blue-green deploy.
        if !deletions.iter().all(Deletion::is_under_way) {
            let installers =
                resolved.hooks.selected.iter().filter(|hook| hook.spec.runs_on(Operation::Install));
            let installed: BTreeSet<_> = installers.map(|hook| release_of(hook.desired.object())).collect();
            for (release, is_new) in &mut releases {
                *is_new &= installed.contains(release) || installed.contains(&None);
            }
        }
        if releases.values().all(|is_new| *is_new) {
            return Some(Self { operation: Operation::Install, ..Self::default() });
        }
        let new = releases.into_iter().filter_map(|(release, is_new)| release.filter(|_| is_new));
        Some(Self { new_releases: new.map(String::from).collect(), ..Self::default() })
    }

    /// `None` if the app is gone already.
    pub(super) fn of_deletion(resolved: &Resolved, deletions: &[Deletion]) -> Option<Self> {
        let tells = tells(resolved);
        let telling: BTreeSet<_> = resolved
            .desired
            .iter()
            .filter(|desired| tells(desired))
            .map(|desired| &desired.object_ref)
            .collect();
        let is_there =
            |deletion: &Deletion| telling.contains(&deletion.object_ref) && !deletion.live.is_being_deleted();
        deletions.iter().any(is_there).then(|| Self { operation: Operation::Delete, ..Self::default() })
    }

    /// An install lasts until it has succeeded: an upgrade hook may need what it has not made yet.
    pub(super) fn joined(fresh: Option<&Self>, earlier: Option<&Self>) -> Option<Self> {
        let mut pending = earlier.or(fresh)?.clone();
        if let Some(fresh) = fresh {
            pending.new_releases.extend(fresh.new_releases.iter().cloned());
            if fresh.operation == Operation::Install {
                pending.operation = Operation::Install;
            }
        }
        Some(pending)
    }

    pub(super) fn installs(&self) -> bool {
        self.operation == Operation::Install || !self.new_releases.is_empty()
    }

    fn operation_of(&self, hook: &Object) -> Operation {
        let is_new = release_of(hook).is_some_and(|release| self.new_releases.contains(release));
        if is_new { Operation::Install } else { self.operation }
    }

    /// The moment in `phase` at which a hook is to run, if any. `fresh` is the part that this run's plan adds.
    pub(super) fn event_to_run(
        &self,
        fresh: Option<&Self>,
        phase: Phase,
        hook: &Object,
        spec: &HookSpec,
    ) -> Option<HookEvent> {
        let operation = self.operation_of(hook);
        // They have succeeded once. A further change needs its migration, but no second install or farewell.
        let is_due_again = |fresh: &Self| match operation {
            Operation::Install => {
                fresh.operation_of(hook) == operation || spec.has(phase, Operation::Upgrade)
            }
            Operation::Upgrade => true,
            Operation::Delete => false,
        };
        let is_due = phase == Phase::Post || self.phase == Phase::Pre || fresh.is_some_and(is_due_again);
        (is_due && spec.has(phase, operation)).then_some(HookEvent(phase, operation))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn pending_hooks(text: &str) -> Option<PendingHooks> {
        let (phase, operation) = text.split_once('-')?;
        let (operation, releases) =
            operation.split_once('+').map_or((operation, vec![]), |(a, b)| (a, vec![b]));
        serde_json::from_value(json!({"phase": phase, "occasion": operation, "newReleases": releases})).ok()
    }

    #[rstest]
    #[case::no_change("", "", "pre-upgrade,post-upgrade", "")]
    #[case::install("pre-install", "", "pre-install,post-upgrade", "pre-install")]
    #[case::upgrade("pre-upgrade", "", "pre-install,post-upgrade", "post-upgrade")]
    #[case::its_chart_is_added("pre-upgrade+shop", "", "pre-install,post-upgrade", "pre-install")]
    #[case::another_is_added("pre-upgrade+bank", "", "pre-install,post-upgrade", "post-upgrade")]
    #[case::reverted("", "pre-upgrade", "pre-upgrade,post-upgrade", "pre-upgrade post-upgrade")]
    #[case::post_failed("", "post-install", "pre-install,post-install", "post-install")]
    #[case::half_installed("pre-upgrade", "post-install", "pre-upgrade,post-install", "post-install")]
    #[case::no_second_install("pre-upgrade", "post-install", "pre-install", "")]
    #[case::migration("pre-upgrade", "post-install", "pre-install,pre-upgrade", "pre-install")]
    #[case::rolled_back("pre-install", "post-install", "pre-install", "pre-install")]
    #[case::half_deleted("pre-delete", "post-delete", "pre-delete,post-delete", "post-delete")]
    fn a_hook_runs_when_due(
        #[case] fresh: &str,
        #[case] earlier: &str,
        #[case] events: &str,
        #[case] wanted: &str,
    ) {
        let metadata = json!({"labels": {"release": "shop"}, "annotations": {"helm.sh/hook": events}});
        let (hook, fresh) = (Object(json!({"metadata": metadata})), pending_hooks(fresh));
        let (pending, spec) = (
            PendingHooks::joined(fresh.as_ref(), pending_hooks(earlier).as_ref()),
            HookSpec::of(&hook).unwrap(),
        );
        let moments = [Phase::Pre, Phase::Post]
            .map(|phase| pending.as_ref()?.event_to_run(fresh.as_ref(), phase, &hook, &spec));
        assert_eq!(Vec::from_iter(moments.iter().flatten().map(HookEvent::to_string)).join(" "), wanted);
    }
}
