//! Keeps a run from undoing what a newer commit of its repository has deployed.

use std::collections::BTreeMap;

use super::Observer;
use crate::base::diagnostic::{Diagnostic, Errors, list_some};
use crate::external::commit_order;
use crate::object::origin::{CommitOrder, Origin};
use crate::object::{Object, ObjectRef};
use crate::plan::Plan;
use crate::plan::app::Inventory;

/// Something that a run would change or delete, and the origin that it was deployed from.
pub struct Affected {
    /// What messages call it.
    name: String,
    origin: Origin,
}

impl Affected {
    /// Gives `None` if `live` notes no origin.
    pub fn of(object_ref: &ObjectRef, live: &Object) -> Option<Self> {
        Some(Self { name: object_ref.to_string(), origin: Origin::of(live)? })
    }

    /// Lists the live objects that `plan` changes or deletes, and their app.
    ///
    /// Only the app's inventory shows that a newer commit has deleted an object, or has found it as it should be.
    pub(super) fn by(plan: &Plan, observer: &Observer) -> Vec<Self> {
        let mut affected = Vec::new();
        if let Some(Inventory { app, origin: Some(origin), .. }) = &observer.app.inventory
            && plan.has_changes()
            && let Some(ours) = observer.origin_reader.read_own(&observer.planner.origins)
            && is_or_becomes(ours, origin)
        {
            affected.push(Self { name: format!("the inventory of {app}"), origin: origin.clone() });
        }
        for (step, live) in plan.overwrites() {
            affected.extend(Self::of(&step.desired.object_ref, live));
        }
        for deletion in &plan.deletions {
            affected.extend(Self::of(&deletion.object_ref, &deletion.live));
        }
        affected
    }
}

/// Whether the config of `ours` is that of `theirs`, or may have been renamed to it since. Other configs may share its tag.
fn is_or_becomes(ours: &Origin, theirs: &Origin) -> bool {
    let is_in_the_checkout = |path: &String| ours.root.as_ref().is_some_and(|root| root.join(path).exists());
    ours.repo_path.may_be(&theirs.repo_path)
        || (ours.repo_path.agrees_on_namespace(&theirs.repo_path)
            && !theirs.repo_path.paths.iter().any(is_in_the_checkout))
}

/// Gives a refusal for each newer commit that has deployed any of `affected`, and warns of each on another branch.
pub fn refusals(observer: &Observer, affected: Vec<Affected>) -> Errors {
    let planner = &observer.planner;
    let mut errors = Errors::default();
    if affected.is_empty() || planner.options.allow_older {
        return errors;
    }
    let Some(ours) = observer.origin_reader.read_own(&planner.origins) else { return errors };
    let mut newer = BTreeMap::<_, Vec<_>>::new();
    let mut diverged = BTreeMap::<_, Vec<_>>::new();
    for Affected { name, origin } in affected {
        let names_by_commit = match commit_order::compare(ours, &origin) {
            CommitOrder::NotNewer => continue,
            CommitOrder::Newer => &mut newer,
            CommitOrder::Diverged => &mut diverged,
        };
        let names = names_by_commit.entry(origin.short_commit().unwrap_or_default()).or_default();
        // A hook may run both before and after the change.
        if names.last() != Some(&name) {
            names.push(name);
        }
    }

    let our_commit = ours.short_commit().unwrap_or_default();
    for (commit, names) in diverged {
        planner.notices.warn(format!(
            "this changes what the commit {commit} has deployed, which is on another branch than {our_commit}: {}",
            list_some(&names, 5)
        ));
    }
    for (commit, names) in newer {
        let error = Diagnostic::new(format!(
            "this run is of the commit {our_commit}, and would undo what the newer commit {commit} has deployed: {}",
            list_some(&names, 5)
        ));
        errors.add(error.hint("run the newest commit, or pass --allow-older to go back to this one"));
    }
    errors
}
