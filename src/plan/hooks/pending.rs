//! Works out which hooks a plan's changes call for, and which an unfinished run has left pending.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Hooks;
use super::spec::{HookEvent, HookSpec, Operation, Phase};
use crate::base::diagnostic::list_some;
use crate::object::{Object, ObjectKey, WriteStage};
use crate::plan::{Action, Deletion, Desired, Planner, Purpose, Resolved, Step};

/// The hooks that a change has called for, and that have not succeeded yet. The hook state stores this value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PendingHooks {
    #[serde(rename = "occasion")]
    pub operation: Operation,
    /// The first phase that has not succeeded.
    pub phase: Phase,
    /// The Helm releases that an upgrade installs, since a config may gain another chart.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub new_releases: BTreeSet<String>,
}

impl PendingHooks {
    /// Gives the hooks that a plan's changes call for, if any.
    ///
    /// A run that `--target` limits to part of the config is neither an install nor a deletion of the app.
    pub fn called_for(
        planner: &Planner,
        resolved: &Resolved,
        steps: &[Step],
        deletions: &[Deletion],
    ) -> Option<Self> {
        if resolved.hooks.is_empty() {
            return None;
        }
        if planner.options.purpose == Purpose::Delete {
            if resolved.unselected.iter().all(is_namespace_or_crd) {
                return Self::of_deletion(resolved, deletions);
            }
            warn_of_skipped_hooks(planner, resolved, "delete", HookSpec::runs_on_deletion);
            return None;
        }
        let only_creates = !steps.is_empty() && steps.iter().all(is_create);
        if only_creates && !resolved.unselected.is_empty() {
            let runs_only_on_install =
                |spec: &HookSpec| spec.runs_on(Operation::Install) && !spec.runs_on(Operation::Upgrade);
            warn_of_skipped_hooks(planner, resolved, "install", runs_only_on_install);
        }
        Self::of_deploy(resolved, steps, deletions)
    }

    /// Gives the hooks that are called for if only hooks have changed.
    pub fn of_upgrade() -> Self {
        Self::of_operation(Operation::Upgrade)
    }

    /// Gives the hooks that a config of nothing but hooks calls for, if none is known to have run.
    pub fn of_first_run(hooks: &Hooks) -> Self {
        let has_install_hook = hooks.selected.iter().any(|hook| hook.spec.runs_on(Operation::Install));
        Self::of_operation(if has_install_hook { Operation::Install } else { Operation::Upgrade })
    }

    pub fn is_upgrade(&self) -> bool {
        self.operation == Operation::Upgrade
    }

    /// Decides between an install and an upgrade. It gives `None` if the plan has no change.
    fn of_deploy(resolved: &Resolved, steps: &[Step], deletions: &[Deletion]) -> Option<Self> {
        let writes = steps.iter().any(|step| step.change.action().is_some());
        let deletes = deletions.iter().any(|deletion| !deletion.is_terminating());
        if !writes && !deletes {
            return None;
        }
        let mut upgrade = Self::of_operation(Operation::Upgrade);
        // What `--target` leaves out may well exist.
        if !resolved.unselected.is_empty() || steps.is_empty() {
            return Some(upgrade);
        }

        // A release is new if all of its objects are created. The objects that name no release count as one.
        let mut is_new_by_release = BTreeMap::new();
        let shows_the_app = shows_that_app_exists(resolved);
        for step in steps {
            if shows_the_app(&step.desired) {
                let is_new = is_new_by_release.entry(release_of(step.desired.object())).or_insert(true);
                *is_new &= is_create(step);
            }
        }
        // What replaces collected objects and has no install hook is their next version, as in a blue-green deploy.
        if deletes {
            let with_install_hooks = releases_with_install_hooks(resolved);
            for (release, is_new) in &mut is_new_by_release {
                *is_new &= with_install_hooks.contains(release) || with_install_hooks.contains(&None);
            }
        }

        if is_new_by_release.values().all(|is_new| *is_new) {
            return Some(Self::of_operation(Operation::Install));
        }
        for (release, is_new) in is_new_by_release {
            if is_new && let Some(release) = release {
                upgrade.new_releases.insert(release.into());
            }
        }
        Some(upgrade)
    }

    /// Calls for the delete hooks, unless the app is gone already.
    fn of_deletion(resolved: &Resolved, deletions: &[Deletion]) -> Option<Self> {
        let shows_the_app = shows_that_app_exists(resolved);
        let mut app_objects = BTreeSet::new();
        for desired in &resolved.desired {
            if shows_the_app(desired) {
                app_objects.insert(&desired.object_ref);
            }
        }
        for deletion in deletions {
            if app_objects.contains(&deletion.object_ref) && !deletion.live.is_being_deleted() {
                return Some(Self::of_operation(Operation::Delete));
            }
        }
        None
    }

    fn of_operation(operation: Operation) -> Self {
        Self { operation, phase: Phase::Pre, new_releases: BTreeSet::new() }
    }

    /// Joins the hooks that this run's plan has `called_for` with those that a previous run has `left_pending`.
    ///
    /// An install stays an install until it has succeeded, since an upgrade hook may need what it has not made yet.
    pub(super) fn joined(called_for: Option<&Self>, left_pending: Option<&Self>) -> Option<Self> {
        let mut pending = left_pending.or(called_for)?.clone();
        if let Some(called_for) = called_for {
            pending.new_releases.extend(called_for.new_releases.iter().cloned());
            if called_for.operation == Operation::Install {
                pending.operation = Operation::Install;
            }
        }
        Some(pending)
    }

    /// The event whose hooks are to run next.
    pub fn event(&self) -> HookEvent {
        HookEvent(self.phase, self.operation)
    }

    /// Whether the whole config, or any release in it, is being installed.
    pub(super) fn installs(&self) -> bool {
        self.operation == Operation::Install || !self.new_releases.is_empty()
    }

    /// The operation that applies to one hook. For a hook of a new release, an upgrade is an install.
    fn operation_of(&self, hook: &Object) -> Operation {
        let is_new = release_of(hook).is_some_and(|release| self.new_releases.contains(release));
        if is_new { Operation::Install } else { self.operation }
    }

    /// Gives the event at which a hook is to run in `phase`, if it is to run.
    /// `called_for` is the part of the pending hooks that this run's plan adds.
    pub(super) fn event_to_run(
        &self,
        called_for: Option<&Self>,
        phase: Phase,
        hook: &Object,
        spec: &HookSpec,
    ) -> Option<HookEvent> {
        let operation = self.operation_of(hook);
        if !spec.has(phase, operation) {
            return None;
        }
        let event = HookEvent(phase, operation);
        let has_succeeded = phase == Phase::Pre && self.phase == Phase::Post;
        if !has_succeeded {
            return Some(event);
        }
        // A further change needs its migration to run again, but no second install or deletion.
        let called_for = called_for?;
        let runs_again = match operation {
            Operation::Install => {
                called_for.operation_of(hook) == Operation::Install || spec.has(phase, Operation::Upgrade)
            }
            Operation::Upgrade => true,
            Operation::Delete => false,
        };
        if runs_again { Some(event) } else { None }
    }
}

/// The Helm release that an object belongs to, by the label that charts use or by the one that old charts use.
fn release_of(object: &Object) -> Option<&str> {
    let labels = &object["metadata"]["labels"];
    labels["app.kubernetes.io/instance"].as_str().or(labels["release"].as_str())
}

/// Gives the releases that have an install hook. `None` among them stands for a hook that names no release.
fn releases_with_install_hooks(resolved: &Resolved) -> BTreeSet<Option<&str>> {
    let mut releases = BTreeSet::new();
    for hook in &resolved.hooks.selected {
        if hook.spec.runs_on(Operation::Install) {
            releases.insert(release_of(hook.desired.object()));
        }
    }
    releases
}

/// Makes the test for whether an object's existence shows that the app exists. Namespaces and CRDs are often there
/// before the app and after it, so they count only in a config that has nothing else.
fn shows_that_app_exists(resolved: &Resolved) -> impl Fn(&Desired) -> bool {
    let has_other_objects = resolved.desired.iter().any(|desired| desired.stage > WriteStage::Namespaces);
    move |desired| desired.stage > WriteStage::Namespaces || !has_other_objects
}

fn is_create(step: &Step) -> bool {
    step.change.action() == Some(Action::Create)
}

fn is_namespace_or_crd(key: &ObjectKey) -> bool {
    key.kind == "Namespace" || key.kind == "CustomResourceDefinition"
}

/// Warns that the hooks of an install or a deletion, which `is_skipped` picks, do not run because of `--target`.
fn warn_of_skipped_hooks(
    planner: &Planner,
    resolved: &Resolved,
    operation: &str,
    is_skipped: impl Fn(&HookSpec) -> bool,
) {
    let mut names = Vec::new();
    for hook in &resolved.hooks.selected {
        if is_skipped(&hook.spec) {
            names.push(hook.desired.object_ref.to_string());
        }
    }
    if !names.is_empty() {
        planner.notices.warn(format!(
            "--target leaves out part of the config, so these {operation} hooks don't run: {}",
            list_some(&names, 5)
        ));
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    /// Parses a text such as `pre-upgrade`, or `pre-upgrade+shop` for an upgrade that installs the release `shop`.
    fn pending_hooks(text: &str) -> Option<PendingHooks> {
        let (phase, rest) = text.split_once('-')?;
        let mut parts = rest.split('+');
        let operation = parts.next()?;
        let releases = Vec::from_iter(parts);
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
        #[case] called_for: &str,
        #[case] left_pending: &str,
        #[case] events: &str,
        #[case] wanted: &str,
    ) {
        let metadata = json!({"labels": {"release": "shop"}, "annotations": {"helm.sh/hook": events}});
        let hook = Object(json!({"metadata": metadata}));
        let spec = HookSpec::of(&hook).unwrap();
        let called_for = pending_hooks(called_for);
        let pending = PendingHooks::joined(called_for.as_ref(), pending_hooks(left_pending).as_ref());

        let mut due = Vec::new();
        for phase in [Phase::Pre, Phase::Post] {
            if let Some(pending) = &pending
                && let Some(event) = pending.event_to_run(called_for.as_ref(), phase, &hook, &spec)
            {
                due.push(event.to_string());
            }
        }
        assert_eq!(due.join(" "), wanted);
    }
}
