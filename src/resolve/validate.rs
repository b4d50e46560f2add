//! Holds objects to the server's rules, as far as the source of kinds lets those be known.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::{StreamExt, stream};
use serde_json::Value;

use super::KnownKinds;
use super::kinds::{Absence, Gvk, KindSource, Lookup, gvk};
use crate::base::diagnostic::{Diagnostic, Errors, Result, list_some};
use crate::base::notice::Notices;
use crate::external::sops;
use crate::format::field_path::FieldPath;
use crate::jsonnet::guard;
use crate::object::secret::PLACEHOLDERS;
use crate::object::{Object, Rendered};
use crate::plan::{Desired, PlanOptions};
use crate::schema::{self, Crd, Findings, Schema, lifecycle};
use crate::validation::{self, Violation};

const DRY_RUNS_AT_ONCE: usize = 8;

/// Each object's faults by the rules of the source's version, which is asked for only if there is any.
pub async fn violations(
    objects: &[(&Object, Option<&Schema>)],
    source: &impl KindSource,
) -> Result<Vec<Vec<Violation>>> {
    let find =
        || Vec::from_iter(objects.iter().map(|(object, schema)| validation::violations(object, *schema)));
    let has_programs = objects.iter().any(|(_, schema)| schema.and_then(Schema::source).is_some());
    let mut all = if has_programs { guard::sheltered("the rules of a CRD", find)? } else { find() };
    let is_universal = |violation: &Violation| violation.versions == (0..=u32::MAX);
    if !all.iter().flatten().all(is_universal) {
        let minor = source.minor_version().await;
        let holds = |violation: &Violation| {
            minor.map_or(is_universal(violation), |minor| violation.versions.contains(&minor))
        };
        all.iter_mut().for_each(|violations| violations.retain(holds));
    }
    Ok(all)
}

pub(super) async fn check_server_rules(
    objects: &[&Rendered],
    kinds: &HashMap<Gvk, Lookup>,
    source: &impl KindSource,
    notices: &Notices,
) -> Result<Vec<Diagnostic>> {
    let kind_of = |rendered: &Rendered| match kinds.get(&gvk(&rendered.object))? {
        Lookup::Known { kind, .. } => Some(kind),
        Lookup::Unknown { .. } => None,
    };
    let judged =
        Vec::from_iter(objects.iter().map(|one| (&one.object, kind_of(one).map(|kind| &*kind.schema))));
    let faulty = objects
        .iter()
        .zip(violations(&judged, source).await?)
        .filter(|(_, violations)| !violations.is_empty());
    // The server would judge it by the CRD that it has now.
    let crds = Vec::from_iter(objects.iter().filter_map(|rendered| Crd::of(&rendered.object)));
    let is_redefined = |object: &Object| crds.iter().any(|known| object.is(known.group(), known.kind()));
    let errors = stream::iter(faulty).map(async |(rendered, mut violations)| {
        let object = &rendered.object;
        if let Some(kind) = kind_of(rendered) {
            if !is_redefined(object) && source.accepts(object, kind).await {
                return Vec::new();
            }
            // An update may leave out what is stored, and keep a fault that is.
            if let Some(live) = source.live(object, kind).await {
                violations.retain(|violation| {
                    violation
                        .field
                        .lookup(object)
                        .is_some_and(|value| !value.is_null() && violation.field.lookup(&live) != Some(value))
                });
            }
        }
        certain(&violations, rendered, notices)
    });
    Ok(errors.buffered(DRY_RUNS_AT_ONCE).concat().await)
}

/// For each of `desired`, why a server of these kinds would refuse it.
pub async fn violations_of(
    desired: &[&Desired],
    source: &KnownKinds,
    options: &PlanOptions,
    notices: &Notices,
) -> Result<Vec<Vec<Diagnostic>>> {
    let judged =
        Vec::from_iter(desired.iter().map(|one| (one.object(), (!one.is_awaited).then_some(&*one.schema))));
    let each = desired.iter().zip(violations(&judged, source).await?).map(|(desired, violations)| {
        let (config, name) = (&desired.config, gvk(desired.object()));
        let mut errors = Errors::default();
        match source.absence(&name, false).filter(|_| desired.is_awaited) {
            Some(Absence::NoSchema) => {
                notices.explain(format!("{}: its kind has no schema here", desired.object_ref))
            }
            Some(absence) => errors.0.extend(absent_kind_error(config, &absence, None, options, notices)),
            None if options.validate => {
                errors.0 = report_findings(schema::validate(config, &desired.schema), config, notices)
            }
            None => {}
        }
        errors.0.extend(ciphertext(config));
        let mut more = certain(&violations, config, notices);
        remove_repeats(&mut more, &errors);
        [errors.0, more].concat()
    });
    Ok(each.collect())
}

/// An error if the object has a value that is still encrypted, which would take the place of the working one.
pub(super) fn ciphertext(rendered: &Rendered) -> Option<Diagnostic> {
    let mut fields = sops::encrypted_fields(&rendered.object);
    fields.sort_by_key(|field| *field == FieldPath::keys(&["sops"]));
    let (first, others) = fields.split_first()?;
    let mut error =
        rendered.error(first.clone(), "it is still encrypted by SOPS, and its ciphertext would be written");
    if !others.is_empty() {
        let names = Vec::from_iter(others.iter().map(ToString::to_string));
        error = error.detail(format!("also encrypted: {}", list_some(&names, 5)));
    }
    Some(error.hint("read its file with `decrypt(importstr 'FILE')` from kubemeld.libsonnet, or name the file as an input"))
}

fn certain(violations: &[Violation], rendered: &Rendered, notices: &Notices) -> Vec<Diagnostic> {
    let about = |is_certain| {
        violations
            .iter()
            .filter(|violation| violation.is_certain == is_certain)
            .map(|violation| violation.about(rendered))
            .collect()
    };
    report_findings(Findings { errors: about(true), warnings: about(false) }, rendered, notices)
}

pub fn one_for_each_field(mut errors: Vec<Diagnostic>) -> Vec<Diagnostic> {
    remove_repeats(&mut errors, &Errors::default());
    errors
}

/// Keeps one error for each field, except where a CRD has several things to say, and none where the schema has spoken.
pub(super) fn remove_repeats(errors: &mut Vec<Diagnostic>, earlier: &Errors) {
    let place = |error: &Diagnostic| {
        error.field_ref.as_ref().map(|field_ref| format!("{} {}", field_ref.source_ref, field_ref.field))
    };
    let (by_schema, mut seen) = (HashSet::<_>::from_iter(earlier.0.iter().map(place)), HashSet::new());
    errors.retain(|error| {
        let is_general = error
            .field_ref
            .as_ref()
            .is_some_and(|field_ref| field_ref.field.is_empty() || field_ref.rule == Some("cel"));
        let key = (place(error), is_general.then(|| error.message.clone()));
        (is_general || !by_schema.contains(&key.0)) && seen.insert(key)
    });
}

/// Warns of the doubts. A fault in or beside a placeholder may be no fault of the encrypted value, and is left out.
pub(super) fn report_findings(
    Findings { mut errors, warnings }: Findings,
    rendered: &Rendered,
    notices: &Notices,
) -> Vec<Diagnostic> {
    warnings.into_iter().for_each(|warning| notices.warn_at(warning));
    errors.retain(|error| {
        let Some(field_ref) = error
            .field_ref
            .as_ref()
            .filter(|field_ref| !field_ref.is_about_shape && !PLACEHOLDERS.is_empty())
        else {
            return true;
        };
        let parent = FieldPath(field_ref.field.0[..field_ref.field.0.len().saturating_sub(1)].to_vec());
        let siblings = parent
            .lookup(&rendered.object)
            .and_then(Value::as_object)
            .into_iter()
            .flat_map(|map| map.values());
        let mut near = siblings
            .filter(|value| !value.is_object() && !value.is_array())
            .chain(field_ref.field.lookup(&rendered.object));
        let is_unknown = near.any(|value| PLACEHOLDERS.are_in(value));
        if is_unknown {
            notices.explain(
                rendered.error(field_ref.field.clone(), "not checked, since it is encrypted").message,
            );
        }
        !is_unknown
    });
    errors
}

/// The error, unless it is only worth a warning.
pub(super) fn absent_kind_error(
    rendered: &Rendered,
    absence: &Absence,
    hint: Option<String>,
    options: &PlanOptions,
    notices: &Notices,
) -> Option<Diagnostic> {
    let object = &rendered.object;
    if ["apiVersion", "kind"].iter().any(|field| PLACEHOLDERS.are_in(&object[field])) {
        notices.warn(format!("{} is not checked, since even its kind is encrypted", rendered.source_ref));
        return None;
    }
    let error =
        |field, cause: &str| rendered.error(FieldPath::keys(&[field]), cause).maybe_hint(hint.clone());
    match absence {
        Absence::Certain(cause) => Some(error("kind", cause)),
        Absence::Removed(cause) => Some(error("apiVersion", cause)),
        Absence::NoSchema => {
            let error = error(
                "kind",
                &format!("it is not checked, since there is no schema for it in {}", object.api_version()),
            );
            if options.ignore_unknown {
                notices.warn_at(error);
                return None;
            }
            Some(error)
        }
    }
}

pub(super) async fn warn_of_deprecations(
    objects: &[&Rendered],
    earlier: &[Arc<Object>],
    source: &impl KindSource,
    notices: &Notices,
) {
    let all = objects.iter().map(|rendered| &rendered.object).chain(earlier.iter().map(Arc::as_ref));
    let (crds, mut said) = (Vec::from_iter(all.filter_map(Crd::of)), HashMap::new());
    for rendered in objects {
        let (object, name) = (&rendered.object, gvk(&rendered.object));
        if !said.contains_key(&name) {
            let deprecation = match crds.iter().find(|known| object.is(known.group(), known.kind())) {
                Some(crd) => crd.deprecation(&name.0),
                None if lifecycle::is_ending(&name.0, &name.1) => {
                    let minor = source
                        .minor_version()
                        .await
                        .filter(|minor| lifecycle::removal(&name.0, &name.1, *minor).is_none());
                    minor.and_then(|minor| lifecycle::deprecation(&name.0, &name.1, minor))
                }
                None => source.deprecation(&name),
            };
            said.insert(name.clone(), deprecation);
        }
        if let Some(deprecation) = &said[&name] {
            notices.warn_at(rendered.error(FieldPath::keys(&["apiVersion"]), deprecation));
        }
    }
}
