//! Gives each rendered object its kind and namespace, and validates the whole config.

mod hooks;
mod kinds;
mod known;
mod server;
mod snapshot;
#[cfg(test)]
mod tests;
pub mod validate;

use std::sync::Arc;

pub use kinds::{Gvk, KindSource};
use kinds::{Lookup, gvk};
pub use known::{BUILT_IN_VERSIONS, KnownKinds};
pub use server::ServerKinds;

use crate::base::diagnostic::{Errors, Result};

use crate::format::field_path::FieldPath;
use crate::object::{self, ApiResource, ObjectKey, Rendered, secret};
use crate::plan::hooks::{Hook, HookSpec, Phase};
use crate::plan::{self, Desired, Destination, Planner, Purpose, Resolved, ResolvedKind};
use crate::schema::{self, Findings, Schema};

/// Every fault is reported, and nothing is written.
pub async fn resolve(
    objects: Vec<Rendered>,
    source: &impl KindSource,
    planner: &Planner,
) -> Result<Resolved> {
    let Planner { options, destination, peers, notices, .. } = planner;
    if !object::is_path_segment(&destination.namespace) {
        return Err(Errors::new(format!("`{}` is not a namespace's name", destination.namespace)));
    }
    for rendered in &objects {
        secret::remember(&rendered.object);
    }
    let mut selection = options.selection.clone();
    if !selection.is_everything() {
        selection.aliases = source.aliases().await?;
    }

    let (mut objects, mut unselected) = selection.split(objects);
    let has_selected_objects = !objects.is_empty();
    let mut failure = hooks::check(&objects, options);
    let mut hooks = hooks::set_aside(&mut objects, &mut unselected, options, notices);
    let unselected = unselected.iter().map(|rendered| ObjectKey::of(&rendered.object)).collect();
    let (mut unknown, mut without_schema) = (Vec::new(), Vec::new());
    let is_validation = options.purpose == Purpose::Validate;
    let with_hints = is_validation || !options.ignore_unknown;
    let mut kinds = kinds::look_up(&objects, &peers.crds, source, with_hints).await?;
    let mut placed = Vec::with_capacity(objects.len());
    let mut uses_default_namespace = false;
    let is_ready_to_write = |rendered: &&Rendered| {
        hooks::spec(rendered, options).is_none()
            && matches!(kinds.get(&gvk(&rendered.object)), Some(Lookup::Known { .. }))
    };
    let first_wave = objects.iter().filter(is_ready_to_write).map(plan::wave_of).min();

    for mut rendered in objects {
        let spec = hooks::spec(&rendered, options);
        let faults = Desired::check_metadata(&rendered, spec.is_some()).err().unwrap_or_default();
        if options.purpose != Purpose::Delete || spec.as_ref().is_some_and(HookSpec::runs_on_deletion) {
            failure.0.extend(validate::ciphertext(&rendered));
        }

        let is_late = first_wave.is_some_and(|first| match spec {
            Some(spec) => spec.events.iter().all(|event| event.0 == Phase::Post),
            None => plan::wave_of(&rendered) > first,
        });
        let Some(lookup) = kinds.get_mut(&gvk(&rendered.object)) else { continue };
        match lookup {
            Lookup::Known { kind, settled } => {
                uses_default_namespace |= kind.resource.namespaced && rendered.object.namespace().is_empty();
                place(&mut rendered, kind.resource.namespaced, destination);
                let mut findings = Findings::default();
                if options.validate {
                    findings = validate(&rendered, kind, settled, source).await;
                }
                findings.errors.retain(|error| {
                    faults.0.iter().all(|fault| {
                        fault.field_ref.as_ref().map(|field_ref| &field_ref.field)
                            != error.field_ref.as_ref().map(|field_ref| &field_ref.field)
                    })
                });
                failure.0.extend(validate::report_findings(findings, &rendered, notices));
                placed.push(rendered);
            }
            Lookup::Unknown { absence: Some(absence), hint, .. } => {
                failure.0.extend(validate::absent_kind_error(
                    &rendered,
                    absence,
                    hint.clone(),
                    options,
                    notices,
                ));
                unknown.push(ObjectKey::of(&rendered.object));
                without_schema.push(rendered);
            }
            Lookup::Unknown { mistake: Some(cause), hint, .. }
                if is_validation || !options.ignore_unknown =>
            {
                failure.add(rendered.error(FieldPath::default(), cause).maybe_hint(hint.clone()));
            }
            Lookup::Unknown { .. } if options.ignore_unknown => {
                let (key, version) = (ObjectKey::of(&rendered.object), rendered.object.api_version());
                notices.warn(format!("{key} is skipped: the server has no such kind in {version}"));
                unknown.push(key);
            }
            Lookup::Unknown { may_come: true, .. } if is_late && options.purpose.resolves_as_a_deploy() => {
                unknown.push(ObjectKey::of(&rendered.object));
                place(&mut rendered, true, destination);
                placed.push(rendered);
            }
            Lookup::Unknown { hint, .. } => {
                let cause =
                    format!("unknown kind: the server has no such kind in {}", rendered.object.api_version());
                failure.add(rendered.error(FieldPath::default(), &cause).maybe_hint(hint.clone()));
            }
        }
        failure.add(faults);
    }
    if is_validation {
        let all = Vec::from_iter(placed.iter().chain(&without_schema));
        validate::warn_of_deprecations(&all, &peers.crds, source, notices).await;
        let mut errors = validate::check_server_rules(&all, &kinds, source, notices).await?;
        validate::remove_repeats(&mut errors, &failure);
        failure.0.extend(errors);
    }
    // Two objects that differed only in naming the default namespace are now seen to be one.
    let placed =
        object::fold_duplicates(placed).map_err(|duplicates| failure.add(duplicates)).unwrap_or_default();
    let mut desired = Vec::with_capacity(placed.len());
    for rendered in placed {
        let kind = match &kinds[&gvk(&rendered.object)] {
            Lookup::Known { kind, .. } => kind,
            Lookup::Unknown { .. } => &guessed_kind(&rendered),
        };
        match hooks::spec(&rendered, options) {
            Some(spec) => hooks.selected.push(Hook::new(rendered, spec, kind, planner).into()),
            None => desired.push(Desired::new(rendered, kind, options.mode, destination.tag.as_deref())),
        }
    }
    if is_validation {
        // Planning checks the paths of any other run, with the live objects at hand.
        for desired in &desired {
            failure.add(desired.check_paths(None).err().unwrap_or_default());
        }
    }
    plan::sort(&mut desired);
    let desired = desired.into_iter().map(Arc::new).collect();
    failure.unless_failed(Resolved {
        desired,
        hooks,
        unselected,
        unknown,
        selection,
        uses_default_namespace,
        has_selected_objects,
        ..Resolved::default()
    })
}

/// Resolves a config for comparing it with another revision: no object is validated, and hooks count among the rest.
pub async fn as_written(objects: Vec<Rendered>, source: &KnownKinds, planner: &Planner) -> Result<Resolved> {
    for rendered in &objects {
        secret::remember(&rendered.object);
    }
    let kinds = kinds::look_up(&objects, &planner.peers.crds, source, false).await?;
    let mut selection = planner.options.selection.clone();
    if !selection.is_everything() {
        selection.aliases = source.aliases().await?;
    }
    let (mut objects, unselected) = selection.split(objects);
    for rendered in &mut objects {
        if let Lookup::Known { kind, .. } = &kinds[&gvk(&rendered.object)] {
            place(rendered, kind.resource.namespaced, &planner.destination);
        }
    }
    let mut desired = Vec::new();
    for rendered in object::fold_duplicates(objects)? {
        let kind = match &kinds[&gvk(&rendered.object)] {
            Lookup::Known { kind, .. } => kind,
            Lookup::Unknown { .. } => &guessed_kind(&rendered),
        };
        desired.push(Desired::new(rendered, kind, planner.options.mode, planner.destination.tag.as_deref()));
    }
    plan::sort(&mut desired);
    Ok(Resolved {
        desired: desired.into_iter().map(Arc::new).collect(),
        unselected: unselected.iter().map(|rendered| ObjectKey::of(&rendered.object)).collect(),
        selection,
        ..Resolved::default()
    })
}

fn guessed_kind(Rendered { object, .. }: &Rendered) -> ResolvedKind {
    let resource = ApiResource::guessed(object.api_version(), object.kind()).into();
    ResolvedKind { resource, schema: Schema::unknown().into(), is_awaited: true }
}

/// For an object whose kind was awaited. `None` while the cluster still lacks it.
pub async fn again(
    awaited: &Desired,
    source: &impl KindSource,
    planner: &Planner,
) -> Result<Option<Desired>> {
    let mut rendered = awaited.config.clone();
    let Some(mut kind) = source.kind(rendered.object.api_version(), rendered.object.kind()).await? else {
        return Ok(None);
    };
    place(&mut rendered, kind.resource.namespaced, &planner.destination);
    if planner.options.validate {
        Errors(validate(&rendered, &mut kind, &mut false, source).await.errors).unless_failed(())?;
    }
    Ok(Some(Desired { wave: awaited.wave, ..Desired::new(rendered, &kind, awaited.mode, None) }))
}

fn place(rendered: &mut Rendered, is_namespaced: bool, destination: &Destination) {
    let namespace = match rendered.object.namespace() {
        _ if !is_namespaced => String::new(),
        "" => destination.namespace.clone(),
        named => named.into(),
    };
    rendered.object.set_namespace(&namespace);
    rendered.object.remove_server_fields();
}

async fn validate(
    rendered: &Rendered,
    kind: &mut ResolvedKind,
    settled: &mut bool,
    source: &impl KindSource,
) -> Findings {
    let mut findings = schema::validate(rendered, &kind.schema);
    if !findings.errors.is_empty()
        && !std::mem::replace(settled, true)
        && let Some(fresher) = source.fresher_schema(&kind.resource).await
    {
        kind.schema = fresher.into();
        findings = schema::validate(rendered, &kind.schema);
    }
    findings
}
