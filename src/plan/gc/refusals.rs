//! The reasons to refuse a whole run for what it would collect.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::diagnostic::{Diagnostic, Errors, list_some};

use crate::object::ObjectRef;
use crate::object::origin::{Origin, OriginMatch};
use crate::plan::{Deletion, Planner, Resolved};

/// `staying` are the live objects that have the config's tag or label and are still in the config.
pub fn refusals(
    garbage: &[Deletion],
    staying: &[ObjectRef],
    resolved: &Resolved,
    planner: &Planner,
) -> Errors {
    let garbage = Vec::from_iter(garbage.iter().filter(|deletion| !deletion.is_under_way()));
    let mut errors = Errors::default();
    if garbage.is_empty() {
        return errors;
    }
    if !planner.options.take_tag {
        errors.0.extend(foreign_origin_refusals(&garbage, planner));
        if errors.is_empty() {
            errors.0.extend(namespace_change_refusal(&garbage, staying, resolved));
        }
    }
    let allows_empty = planner.options.gc.as_ref().is_some_and(|gc| gc.allow_empty);
    if !allows_empty && !resolved.omissions.is_empty() {
        let error = format!("{}, and this would collect {}", resolved.omissions.join("; "), names(&garbage));
        errors.add(
            Diagnostic::new(error).hint("mend that input, or pass --allow-empty if those objects are to go"),
        );
    }
    errors
}

/// A second project with a copied tag, or a second copy of the app, would collect the whole first one.
fn foreign_origin_refusals(garbage: &[&Deletion], planner: &Planner) -> Vec<Diagnostic> {
    let mut by_repo_path = BTreeMap::<_, Vec<_>>::new();
    for deletion in garbage {
        let Some(theirs) = Origin::of(&deletion.live) else { continue };
        if planner.origins.compare(&theirs) == OriginMatch::Other {
            by_repo_path.entry(theirs.repo_path).or_default().push(*deletion);
        }
    }
    let errors = by_repo_path.into_iter().map(|(repo_path, deletions)| {
        let namespace = repo_path.namespace.as_ref().map(|name| format!(" to the namespace {name}")).unwrap_or_default();
        Diagnostic::new(format!("this would collect what was deployed from {repo_path}{namespace}: {}", names(&deletions)))
            .hint("a tag covers the whole cluster, so give each app and environment its own, or pass --take-tag if this config replaces that one")
    });
    errors.collect()
}

/// A run that empties one namespace of the app while it enters another is a move or a second copy.
fn namespace_change_refusal(
    garbage: &[&Deletion],
    staying: &[ObjectRef],
    resolved: &Resolved,
) -> Option<Diagnostic> {
    let with_garbage =
        BTreeSet::from_iter(garbage.iter().map(|deletion| deletion.object_ref.namespace.as_str()));
    let with_live_config =
        BTreeSet::from_iter(staying.iter().map(|object_ref| object_ref.namespace.as_str()));
    let mut configured =
        BTreeSet::from_iter(resolved.desired.iter().map(|desired| desired.object_ref.namespace.as_str()));
    configured.extend(resolved.unselected.iter().map(|key| key.namespace.as_str()));

    let emptied = with_garbage
        .iter()
        .find(|name| !name.is_empty() && !with_live_config.contains(*name) && !configured.contains(*name))?;
    let entered = configured.iter().find(|name| {
        !name.is_empty() && !with_live_config.contains(*name) && !with_garbage.contains(*name)
    })?;
    let lost =
        Vec::from_iter(garbage.iter().copied().filter(|deletion| deletion.object_ref.namespace == *emptied));
    let error = format!(
        "this would deploy the app to the namespace {entered}, and collect it from the namespace {emptied}: {}",
        names(&lost)
    );
    Some(
        Diagnostic::new(error)
            .hint("give a second copy a tag of its own, or pass --take-tag if the app is to move"),
    )
}

fn names(deletions: &[&Deletion]) -> String {
    list_some(&Vec::from_iter(deletions.iter().map(|deletion| deletion.object_ref.to_string())), 5)
}
