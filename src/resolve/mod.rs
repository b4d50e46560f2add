//! Gives each rendered object its kind and namespace, and validates the whole config.

mod kinds;
mod server;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use kinds::{KindSource, Lookup, type_name};
pub use server::ServerKinds;

use crate::base::diagnostic::{Failure, Result};
use crate::base::notice::Notices;
use crate::format::field_path::FieldPath;
use crate::object::{self, Identity, Rendered};
use crate::plan::{self, Desired, Kind, Policy, Resolved};
use crate::schema;

/// Every fault is reported, and nothing is written.
pub async fn resolve(
    objects: Vec<Rendered>,
    source: &impl KindSource,
    policy: &Policy,
    notices: &Notices,
) -> Result<Resolved> {
    if !object::is_path_segment(&policy.namespace) {
        return Err(Failure::new(format!("`{}` is not a namespace's name", policy.namespace)));
    }
    let mut selection = policy.selection.clone();
    if !selection.is_everything() {
        selection.spellings = source.spellings().await?;
    }
    // A target may name only an object that has left the config.
    let may_be_empty = policy.collection.is_some() && policy.tag.is_some();
    let (objects, unselected) = selection.split(objects, may_be_empty, notices)?;
    let unselected = unselected.iter().map(|rendered| Identity::of(&rendered.object)).collect();
    let mut unknown = Vec::new();
    let mut kinds = kinds::look_up(&objects, source, !policy.ignore_unknown).await?;
    let (mut placed, mut failure) = (Vec::with_capacity(objects.len()), Failure::default());

    for mut rendered in objects {
        let faults = Desired::check_metadata(&rendered).err().unwrap_or_default();
        let Some(lookup) = kinds.get_mut(&type_name(&rendered.object)) else { continue };
        match lookup {
            Lookup::Known { kind, settled } => {
                let namespace = match rendered.object.namespace() {
                    _ if !kind.resource.namespaced => String::new(),
                    "" => policy.namespace.clone(),
                    named => named.into(),
                };
                rendered.object.set_namespace(&namespace);
                rendered.object.remove_server_fields();
                let mut errors = Failure::default();
                if policy.validate {
                    errors = validate(&rendered, kind, settled, source).await;
                }
                errors.0.retain(|error| faults.0.iter().all(|fault| fault.site != error.site));
                failure.add(errors);
                placed.push(rendered);
            }
            Lookup::Unknown { .. } if policy.ignore_unknown => {
                let (identity, version) = (Identity::of(&rendered.object), rendered.object.api_version());
                notices.warn(format!("{identity} is skipped: the server has no such kind in {version}"));
                unknown.push(identity);
            }
            Lookup::Unknown { hint } => {
                let cause =
                    format!("unknown kind: the server has no such kind in {}", rendered.object.api_version());
                failure.add(rendered.error(FieldPath::default(), &cause).maybe_hint(hint.clone()));
            }
        }
        failure.add(faults);
    }
    // Two objects that differed only in naming the default namespace are now seen to be one.
    let placed =
        object::fold_duplicates(placed).map_err(|duplicates| failure.add(duplicates)).unwrap_or_default();
    let desired = placed.into_iter().filter_map(|rendered| match &kinds[&type_name(&rendered.object)] {
        Lookup::Known { kind, .. } => Some(Desired::new(rendered, kind, policy.mode, policy.tag.as_deref())),
        Lookup::Unknown { .. } => None,
    });
    let mut desired: Vec<_> = desired.collect();
    plan::sort(&mut desired);
    let desired = desired.into_iter().map(Arc::new).collect();
    failure.unless_failed(Resolved { desired, unselected, unknown, selection })
}

async fn validate(
    rendered: &Rendered,
    kind: &mut Kind,
    settled: &mut bool,
    source: &impl KindSource,
) -> Failure {
    let mut errors = schema::validate(rendered, &kind.schema);
    if !errors.is_empty()
        && !std::mem::replace(settled, true)
        && let Some(fresher) = source.fresher_schema(&kind.resource).await
    {
        kind.schema = fresher.into();
        errors = schema::validate(rendered, &kind.schema);
    }
    Failure(errors)
}
