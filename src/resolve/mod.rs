//! Gives each rendered object its resource, schema and namespace, and validates the whole config.
//!
//! The kinds come from a [`KindSource`]: [`ServerKinds`] asks a live server, and [`KnownKinds`] needs none.

mod checks;
mod deprecations;
mod encrypted;
mod hooks;
mod kinds;
mod known;
mod lookup;
mod server;
mod snapshot;
#[cfg(test)]
mod tests;
mod unknown_kind;
pub mod validate;

use std::sync::Arc;

use checks::CheckedObjects;
pub use kinds::{Gvk, KindSource};
pub use known::{BUILT_IN_VERSIONS, KnownKinds};
use lookup::{FoundKind, KindLookups};
pub use server::ServerKinds;

use crate::base::diagnostic::{Errors, Result};
use crate::object::{self, Object, ObjectKey, Rendered, Selection, secret, uses};
use crate::plan::hooks::Hook;
use crate::plan::{self, Desired, Destination, PlanOptions, Planner, Purpose, Resolved};

/// Resolves a whole config, or fails with every error that the config has. Nothing is written to the cluster.
pub async fn resolve(
    objects: Vec<Rendered>,
    source: &impl KindSource,
    planner: &Planner,
) -> Result<Resolved> {
    let Planner { options, destination, peers, notices, .. } = planner;
    if !object::is_path_segment(&destination.namespace) {
        return Err(Errors::new(format!("`{}` is not a namespace's name", destination.namespace)));
    }
    remember_secrets(&objects);

    let mut selection = selection_with_aliases(options, source).await?;
    let (mut selected, mut unselected) = selection.split(objects);
    let has_selected_objects = !selected.is_empty();
    let mut errors = hooks::check_annotations(&selected, options);
    let mut hooks = hooks::set_aside(&mut selected, &mut unselected, options, notices);

    let with_hints = checks::explains_unknown_kinds(options);
    let mut kinds = KindLookups::of(&selected, &peers.crds, source, with_hints).await?;
    let checked = checks::check_each(selected, &mut kinds, source, planner, &mut errors).await;
    if options.purpose == Purpose::Validate {
        validate_further(&checked, &kinds, source, planner, &mut errors).await?;
    }

    // Two objects that differed only in whether they named the default namespace are seen to be one only at this point.
    let to_plan = match object::fold_duplicates(checked.to_plan) {
        Ok(objects) => objects,
        Err(duplicates) => {
            errors.add(duplicates);
            Vec::new()
        }
    };
    let mut desired = Vec::with_capacity(to_plan.len());
    let mut selected_hooks = Vec::new();
    for rendered in to_plan {
        let kind = kinds.found_or_guessed(&rendered.object);
        match hooks::spec(&rendered, options) {
            Some(spec) => selected_hooks.push(Hook::new(rendered, spec, &kind, planner)),
            None => desired.push(Desired::new(rendered, &kind, options.mode, destination.tag.as_deref())),
        }
    }
    errors.add(hooks::mark_stand_ins(&mut selected_hooks, &desired));
    hooks.selected = selected_hooks.into_iter().map(Arc::new).collect();
    // In any other run, planning checks the paths in an object's annotations, with the live object at hand.
    if options.purpose == Purpose::Validate {
        for desired in &desired {
            if let Err(path_errors) = desired.check_paths(None) {
                errors.add(path_errors);
            }
        }
    }
    errors.into_result(Resolved {
        desired: in_write_order(desired),
        hooks,
        unselected: keys_of(&unselected),
        unselected_workloads: workloads_among(unselected, destination),
        unknown: checked.unknown_kind_keys,
        selection,
        uses_default_namespace: checked.uses_default_namespace,
        has_selected_objects,
        ..Resolved::default()
    })
}

/// Keeps those of `objects` that run pods, and gives each its namespace.
fn workloads_among(objects: Vec<Rendered>, destination: &Destination) -> Arc<[Object]> {
    let mut workloads = Vec::from_iter(objects.into_iter().map(|rendered| rendered.object));
    workloads.retain(|object| uses::pod_spec(object).is_some());
    for workload in workloads.iter_mut().filter(|workload| workload.namespace().is_empty()) {
        workload.set_namespace(&destination.namespace);
    }
    workloads.into()
}

/// Does the checks that `validate` makes at this point: it warns of deprecated API versions, and adds to `errors` each
/// broken rule of the server's. A field that has an error already gets no second one.
async fn validate_further(
    checked: &CheckedObjects,
    kinds: &KindLookups,
    source: &impl KindSource,
    planner: &Planner,
    errors: &mut Errors,
) -> Result<()> {
    let objects = Vec::from_iter(checked.to_plan.iter().chain(&checked.without_schema));
    deprecations::warn_of_each(&objects, &planner.peers.crds, source, &planner.notices).await;
    let mut rule_errors = validate::check_server_rules(&objects, kinds, source, &planner.notices).await?;
    validate::remove_repeats(&mut rule_errors, errors);
    errors.0.extend(rule_errors);
    Ok(())
}

/// Resolves a config in order to compare it with another revision.
/// No object is validated, and hooks count as ordinary objects. One of an unknown kind is both desired and unknown.
pub async fn as_written(objects: Vec<Rendered>, source: &KnownKinds, planner: &Planner) -> Result<Resolved> {
    let Planner { options, destination, peers, .. } = planner;
    remember_secrets(&objects);
    let kinds = KindLookups::of(&objects, &peers.crds, source, false).await?;
    let mut selection = selection_with_aliases(options, source).await?;
    let (mut selected, unselected) = selection.split(objects);
    let mut unknown = Vec::new();
    for rendered in &mut selected {
        match kinds.found(&rendered.object) {
            Some(kind) => prepare_for_writing(rendered, kind.resource.namespaced, destination),
            None => unknown.push(ObjectKey::of(&rendered.object)),
        }
    }
    let mut desired = Vec::new();
    for rendered in object::fold_duplicates(selected)? {
        let kind = kinds.found_or_guessed(&rendered.object);
        desired.push(Desired::new(rendered, &kind, options.mode, destination.tag.as_deref()));
    }
    Ok(Resolved {
        desired: in_write_order(desired),
        unselected: keys_of(&unselected),
        unselected_workloads: workloads_among(unselected, destination),
        unknown,
        selection,
        ..Resolved::default()
    })
}

/// Resolves once more an object whose kind the run has been waiting for.
/// Gives `None` while the cluster still lacks the kind.
pub async fn resolve_awaited(
    awaited: &Desired,
    source: &impl KindSource,
    planner: &Planner,
) -> Result<Option<Desired>> {
    let mut rendered = awaited.config.clone();
    let Some(kind) = source.kind(rendered.object.api_version(), rendered.object.kind()).await? else {
        return Ok(None);
    };
    let mut found = FoundKind::from_source(kind);
    prepare_for_writing(&mut rendered, found.kind.resource.namespaced, &planner.destination);
    if planner.options.validate {
        let findings = found.validate(&rendered, source).await;
        Errors(findings.errors).into_result(())?;
    }
    let desired = Desired::new(rendered, &found.kind, awaited.mode, None);
    Ok(Some(Desired { wave: awaited.wave, ..desired }))
}

/// Has the secret values of `objects` masked in every later message.
fn remember_secrets(objects: &[Rendered]) {
    for rendered in objects {
        secret::remember(&rendered.object);
    }
}

/// Gives the selection of `--target`, with the plurals and short names that `source` has for its kinds.
async fn selection_with_aliases(options: &PlanOptions, source: &impl KindSource) -> Result<Selection> {
    let mut selection = options.selection.clone();
    if !selection.is_everything() {
        selection.aliases = source.aliases().await?;
    }
    Ok(selection)
}

/// Gives an object the namespace that it is written to, if any, and removes the fields that only the server writes.
fn prepare_for_writing(rendered: &mut Rendered, is_namespaced: bool, destination: &Destination) {
    let object = &mut rendered.object;
    if !is_namespaced {
        object.set_namespace("");
    } else if object.namespace().is_empty() {
        object.set_namespace(&destination.namespace);
    }
    object.remove_server_fields();
}

fn in_write_order(mut desired: Vec<Desired>) -> Vec<Arc<Desired>> {
    plan::sort(&mut desired);
    desired.into_iter().map(Arc::new).collect()
}

fn keys_of(objects: &[Rendered]) -> Vec<ObjectKey> {
    objects.iter().map(|rendered| ObjectKey::of(&rendered.object)).collect()
}
