//! Checks objects against the server's rules, as far as the source of kinds lets those rules be known.

use std::collections::HashSet;

use futures::{StreamExt, stream};

use super::kinds::{Absence, KindSource, gvk_of};
use super::lookup::KindLookups;
use super::{KnownKinds, encrypted};
use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::base::notice::Notices;
use crate::format::field_path::FieldPath;
use crate::jsonnet::guard;
use crate::object::{Object, Rendered};
use crate::plan::{Desired, PlanOptions};
use crate::schema::{self, Crd, Findings, Schema};
use crate::validation::{self, Violation};

const DRY_RUNS_AT_ONCE: usize = 8;

/// Gives the violations of each object, by the rules of the source's version of Kubernetes.
/// The source is asked for its version only if a violation depends on it.
pub async fn violations(
    objects: &[(&Object, Option<&Schema>)],
    source: &impl KindSource,
) -> Result<Vec<Vec<Violation>>> {
    let find_all =
        || Vec::from_iter(objects.iter().map(|(object, schema)| validation::violations(object, *schema)));
    // The CEL rules of a CRD run in an interpreter, which needs a large stack and may panic.
    let may_have_cel_rules = objects.iter().any(|(_, schema)| schema.and_then(Schema::source).is_some());
    let mut by_object =
        if may_have_cel_rules { guard::on_large_stack("the rules of a CRD", find_all)? } else { find_all() };

    if by_object.iter().flatten().all(holds_in_every_version) {
        return Ok(by_object);
    }
    let minor_version = source.minor_version().await;
    for violations in &mut by_object {
        violations.retain(|violation| match minor_version {
            Some(minor) => violation.versions.contains(&minor),
            None => holds_in_every_version(violation),
        });
    }
    Ok(by_object)
}

fn holds_in_every_version(violation: &Violation) -> bool {
    violation.versions == (0..=u32::MAX)
}

/// Gives an error for each rule of the server's that one of `objects` breaks.
/// If the source is a live server, an object that seems to break a rule is also tried there, by a server dry run.
pub(super) async fn check_server_rules(
    objects: &[&Rendered],
    kinds: &KindLookups,
    source: &impl KindSource,
    notices: &Notices,
) -> Result<Vec<Diagnostic>> {
    let mut with_schemas = Vec::with_capacity(objects.len());
    for rendered in objects {
        let schema = kinds.found(&rendered.object).map(|kind| &*kind.schema);
        with_schemas.push((&rendered.object, schema));
    }
    let by_object = violations(&with_schemas, source).await?;

    let crds = Vec::from_iter(objects.iter().filter_map(|rendered| Crd::of(&rendered.object)));
    let violating = objects.iter().zip(by_object).filter(|(_, violations)| !violations.is_empty());
    let checks = stream::iter(violating).map(async |(rendered, violations)| {
        let confirmed = confirm_with_server(&rendered.object, violations, kinds, &crds, source).await;
        report_violations(&confirmed, rendered, notices)
    });
    Ok(checks.buffered(DRY_RUNS_AT_ONCE).concat().await)
}

/// Gives those `violations` of `object` that the server does not contradict. `config_crds` are the CRDs in the config.
async fn confirm_with_server(
    object: &Object,
    mut violations: Vec<Violation>,
    kinds: &KindLookups,
    config_crds: &[Crd<'_>],
    source: &impl KindSource,
) -> Vec<Violation> {
    let Some(kind) = kinds.found(object) else { return violations };
    // A server dry run would go by the live CRD, and not by the CRD in the config.
    let has_crd_in_config = config_crds.iter().any(|crd| object.is(crd.group(), crd.kind()));
    if !has_crd_in_config && source.accepts(object, kind).await {
        return Vec::new();
    }
    // An update may leave out a field that is stored, and may keep an invalid value that is stored.
    if let Some(live) = source.live(object, kind).await {
        violations.retain(|violation| sets_new_value(object, &live, &violation.field));
    }
    violations
}

/// Whether `config` gives `field` a value that `live` does not have there.
fn sets_new_value(config: &Object, live: &Object, field: &FieldPath) -> bool {
    let Some(value) = field.lookup(config) else { return false };
    !value.is_null() && field.lookup(live) != Some(value)
}

/// Gives, for each of `desired`, the errors for which a server with the kinds of `source` would refuse it.
pub async fn violations_of(
    desired: &[&Desired],
    source: &KnownKinds,
    options: &PlanOptions,
    notices: &Notices,
) -> Result<Vec<Vec<Diagnostic>>> {
    let mut with_schemas = Vec::with_capacity(desired.len());
    for desired in desired {
        let schema = if desired.is_kind_pending { None } else { Some(&*desired.schema) };
        with_schemas.push((desired.object(), schema));
    }
    let by_object = violations(&with_schemas, source).await?;

    let mut errors_by_object = Vec::with_capacity(desired.len());
    for (desired, violations) in desired.iter().zip(by_object) {
        let mut errors = Errors(kind_and_schema_errors(desired, source, options, notices));
        errors.0.extend(encrypted::ciphertext_error(&desired.config));
        let mut rule_errors = report_violations(&violations, &desired.config, notices);
        remove_repeats(&mut rule_errors, &errors);
        errors.0.extend(rule_errors);
        errors_by_object.push(errors.0);
    }
    Ok(errors_by_object)
}

/// Gives the error about the kind of `desired` if `source` lacks that kind, and otherwise the errors that its
/// schema finds.
fn kind_and_schema_errors(
    desired: &Desired,
    source: &KnownKinds,
    options: &PlanOptions,
    notices: &Notices,
) -> Vec<Diagnostic> {
    let config = &desired.config;
    let absence =
        if desired.is_kind_pending { source.absence(&gvk_of(desired.object()), false) } else { None };
    match absence {
        Some(Absence::NoSchema) => {
            notices.explain(format!("{}: its kind has no schema here", desired.object_ref));
            Vec::new()
        }
        Some(absence) => Vec::from_iter(absent_kind_error(config, &absence, None, options, notices)),
        None if options.validate => {
            report_findings(schema::validate(config, &desired.schema), config, notices)
        }
        None => Vec::new(),
    }
}

/// Gives the errors for the violations that are certain, and warns of the others.
fn report_violations(violations: &[Violation], rendered: &Rendered, notices: &Notices) -> Vec<Diagnostic> {
    let mut findings = Findings::default();
    for violation in violations {
        if violation.is_certain {
            findings.errors.push(violation.about(rendered));
        } else {
            findings.warnings.push(violation.about(rendered));
        }
    }
    report_findings(findings, rendered, notices)
}

/// Gives the errors among `findings`, and sends the warnings to `notices`.
/// An error that may be due to a placeholder is left out, since the encrypted value may be valid.
pub(super) fn report_findings(findings: Findings, rendered: &Rendered, notices: &Notices) -> Vec<Diagnostic> {
    for warning in findings.warnings {
        notices.warn_at(warning);
    }
    let mut errors = Vec::new();
    for error in findings.errors {
        if let Some(field_ref) = &error.field_ref
            && encrypted::may_be_due_to_placeholder(field_ref, &rendered.object)
        {
            let note = rendered.error(field_ref.field.clone(), "not checked, since it is encrypted");
            notices.explain(note.message);
        } else {
            errors.push(error);
        }
    }
    errors
}

/// Gives the error about an object whose kind is unknown in a run with no server.
/// Gives `None` and warns instead if the kind is encrypted, or if it only lacks a schema and `--ignore-unknown` is set.
pub(super) fn absent_kind_error(
    rendered: &Rendered,
    absence: &Absence,
    hint: Option<String>,
    options: &PlanOptions,
    notices: &Notices,
) -> Option<Diagnostic> {
    if encrypted::has_encrypted_kind(&rendered.object) {
        notices.warn(format!("{} is not checked, since even its kind is encrypted", rendered.source_ref));
        return None;
    }
    let error_at = |field, cause: &str| rendered.error(FieldPath::keys(&[field]), cause).maybe_hint(hint);
    match absence {
        Absence::NotServed(cause) => Some(error_at("kind", cause)),
        Absence::Removed(cause) => Some(error_at("apiVersion", cause)),
        Absence::NoSchema => {
            let api_version = rendered.object.api_version();
            let cause = format!("it is not checked, since there is no schema for it in {api_version}");
            let error = error_at("kind", &cause);
            if options.ignore_unknown {
                notices.warn_at(error);
                return None;
            }
            Some(error)
        }
    }
}

/// Keeps the first of `errors` for each field. A whole object, and a field with CEL rules, keep one for each message.
pub fn one_for_each_field(mut errors: Vec<Diagnostic>) -> Vec<Diagnostic> {
    remove_repeats(&mut errors, &Errors::default());
    errors
}

/// Keeps the first of `errors` for each field, and none for a field that one of the `reported` errors is about.
/// An error about a whole object, or from a CEL rule, is removed only if `errors` has its message for that
/// field already.
pub(super) fn remove_repeats(errors: &mut Vec<Diagnostic>, reported: &Errors) {
    let mut seen_fields = HashSet::<_>::from_iter(reported.0.iter().map(source_and_field));
    let mut seen_messages = HashSet::new();
    errors.retain(|error| {
        let field = source_and_field(error);
        if may_share_its_field(error) {
            seen_messages.insert((field, error.message.clone()))
        } else {
            seen_fields.insert(field)
        }
    });
}

/// Gives a text that identifies the object and the field that `error` is about.
fn source_and_field(error: &Diagnostic) -> Option<String> {
    let field_ref = error.field_ref.as_ref()?;
    Some(format!("{} {}", field_ref.source_ref, field_ref.field))
}

/// Whether `error` is about a whole object or is from a CEL rule, so that other errors at its field may say
/// something else.
fn may_share_its_field(error: &Diagnostic) -> bool {
    let Some(field_ref) = &error.field_ref else { return false };
    field_ref.field.is_empty() || field_ref.rule == Some("cel")
}
