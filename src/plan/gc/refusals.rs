//! The reasons to refuse a whole run because of the garbage that it would collect.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::diagnostic::{Diagnostic, Errors, list_some};
use crate::object::ObjectRef;
use crate::object::origin::{Origin, OriginMatch, RepoPath};
use crate::plan::{Deletion, Planner, Purpose, Resolved};

/// Gives an error for each reason why collecting `garbage` could do harm.
///
/// `staying` are the live objects that have the config's tag or Tanka label, and that are still in the config.
pub fn refusals(
    garbage: &[Deletion],
    staying: &[ObjectRef],
    resolved: &Resolved,
    planner: &Planner,
) -> Errors {
    let garbage = Vec::from_iter(garbage.iter().filter(|deletion| !deletion.is_terminating()));
    let mut errors = Errors::default();
    if garbage.is_empty() {
        return errors;
    }
    if !planner.options.take_tag {
        errors.0.extend(foreign_origin_refusals(&garbage, planner));
        errors.0.extend(shared_label_refusal(&garbage, planner));
        // With `--prune -n`, the user has named the namespace to empty.
        if errors.is_empty() && planner.destination.pruned_namespace.is_none() {
            errors.0.extend(namespace_change_refusal(&garbage, staying, resolved));
        }
    }
    let allows_empty = planner.options.gc.as_ref().is_some_and(|gc| gc.allow_empty);
    if !allows_empty && !resolved.omissions.is_empty() {
        errors.add(omitted_input_refusal(&garbage, &resolved.omissions));
    }
    errors
}

/// Gives an error for each other origin from which some of the garbage was deployed.
///
/// A second project with a copied tag, or a second copy of the app, would otherwise collect all of the first.
fn foreign_origin_refusals(garbage: &[&Deletion], planner: &Planner) -> Vec<Diagnostic> {
    let mut by_repo_path = BTreeMap::<RepoPath, Vec<&Deletion>>::new();
    for deletion in garbage {
        let Some(origin) = Origin::of(&deletion.live) else { continue };
        if planner.origins.compare(&origin) == OriginMatch::Other {
            by_repo_path.entry(origin.repo_path).or_default().push(deletion);
        }
    }
    let mut errors = Vec::new();
    for (repo_path, deletions) in by_repo_path {
        let to_namespace = match &repo_path.namespace {
            Some(namespace) => format!(" to the namespace {namespace}"),
            None => String::new(),
        };
        let names = list_names(&deletions);
        let message = format!("this would collect what was deployed from {repo_path}{to_namespace}: {names}");
        let hint = if planner.destination.tag.is_none() && planner.destination.pruned_label.is_some() {
            "another project's environment may have the same name, and so the same Tanka label: rename one of them. --take-tag would delete these objects"
        } else {
            "a tag covers the whole cluster, so give each app and environment its own, or pass --take-tag if this config replaces that one"
        };
        errors.push(Diagnostic::new(message).hint(hint));
    }
    errors
}

/// Gives an error if `delete --name` finds its Tanka label on objects from two repositories.
///
/// The label is a hash of a name and a path, so every project that has `environments/prod` has the same one.
fn shared_label_refusal(garbage: &[&Deletion], planner: &Planner) -> Option<Diagnostic> {
    if planner.options.purpose != Purpose::Delete || planner.destination.pruned_label.is_none() {
        return None;
    }
    let origins = garbage.iter().filter_map(|deletion| Origin::of(&deletion.live));
    let mut repo_paths =
        origins.map(|origin| origin.repo_path).filter(|repo_path| repo_path.repository.is_some());
    let first = repo_paths.next()?;
    let other = repo_paths.find(|other| !other.may_share_repository(&first))?;
    let error = Diagnostic::new(format!("two environments have this name: {first}, and {other}"));
    Some(error.hint("choose one with -n, or pass --take-tag to delete both"))
}

/// Gives an error if the run removes the app from one namespace while it deploys the app to a new one.
///
/// Such a run either moves the app, or deploys a second copy with the tag of the first.
fn namespace_change_refusal(
    garbage: &[&Deletion],
    staying: &[ObjectRef],
    resolved: &Resolved,
) -> Option<Diagnostic> {
    let garbage_namespaces = namespaces_of(garbage.iter().map(|deletion| &deletion.object_ref));
    let staying_namespaces = namespaces_of(staying);
    let mut config_namespaces = namespaces_of(resolved.desired.iter().map(|desired| &desired.object_ref));
    config_namespaces.extend(resolved.unselected.iter().map(|key| key.namespace.as_str()));

    let has_nothing_staying =
        |namespace: &str| !namespace.is_empty() && !staying_namespaces.contains(namespace);
    let old_namespace = *garbage_namespaces
        .difference(&config_namespaces)
        .find(|namespace| has_nothing_staying(namespace))?;
    let new_namespace = *config_namespaces
        .difference(&garbage_namespaces)
        .find(|namespace| has_nothing_staying(namespace))?;

    let mut in_old_namespace = garbage.to_vec();
    in_old_namespace.retain(|deletion| deletion.object_ref.namespace == old_namespace);
    let message = format!(
        "this would deploy the app to the namespace {new_namespace}, and collect it from the namespace {old_namespace}: {}",
        list_names(&in_old_namespace)
    );
    let hint = "give a second copy a tag of its own, or pass --take-tag if the app is to move";
    Some(Diagnostic::new(message).hint(hint))
}

/// Gives the error for a run that collects garbage although an input gave no objects, or was passed over.
fn omitted_input_refusal(garbage: &[&Deletion], omissions: &[String]) -> Diagnostic {
    let message = format!("{}, and this would collect {}", omissions.join("; "), list_names(garbage));
    Diagnostic::new(message).hint("mend that input, or pass --allow-empty if those objects are to go")
}

/// Gives the namespaces of these objects. The namespace of a cluster-wide object is `""`.
fn namespaces_of<'a>(object_refs: impl IntoIterator<Item = &'a ObjectRef>) -> BTreeSet<&'a str> {
    object_refs.into_iter().map(|object_ref| object_ref.namespace.as_str()).collect()
}

/// Names the first few of the deleted objects, for a message.
fn list_names(deletions: &[&Deletion]) -> String {
    let names = Vec::from_iter(deletions.iter().map(|deletion| deletion.object_ref.to_string()));
    list_some(&names, 5)
}
