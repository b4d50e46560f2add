//! Checks each selected object on its own: its metadata, its kind and its schema.

use super::kinds::KindSource;
use super::lookup::{FoundKind, KindLookups, Lookup};
use super::unknown_kind::{UnknownKind, no_such_kind};
use super::{encrypted, hooks, prepare_for_writing, validate};
use crate::base::diagnostic::{Diagnostic, Errors};
use crate::format::field_path::FieldPath;
use crate::object::{ObjectKey, Rendered};
use crate::plan::hooks::{HookSpec, Phase};
use crate::plan::{self, Desired, PlanOptions, Planner, Purpose};

/// The selected objects of a config, sorted by what is known of their kinds.
#[derive(Default)]
pub struct CheckedObjects {
    /// The objects whose kind is known, or may appear during the run. Each has its namespace.
    pub to_plan: Vec<Rendered>,
    /// The objects whose kind is unknown in a run with no server. Only the rules that need no schema can check them.
    pub without_schema: Vec<Rendered>,
    /// The keys of the objects whose kind is unknown, if the run skips them, waits for the kind, or has no server.
    pub unknown_kind_keys: Vec<ObjectKey>,
    /// Whether a namespaced object names no namespace, and so has taken the run's.
    pub uses_default_namespace: bool,
}

/// Whether the run says what may be wrong with an unknown kind. `validate` does so even with `--ignore-unknown`.
pub fn explains_unknown_kinds(options: &PlanOptions) -> bool {
    options.purpose == Purpose::Validate || !options.ignore_unknown
}

/// Checks each of `objects`, gives it its namespace, and adds what is wrong with it to `errors`.
pub async fn check_each(
    objects: Vec<Rendered>,
    kinds: &mut KindLookups,
    source: &impl KindSource,
    planner: &Planner,
    errors: &mut Errors,
) -> CheckedObjects {
    let mut checker = Checker {
        planner,
        first_wave: first_wave(&objects, kinds, &planner.options),
        checked: CheckedObjects { to_plan: Vec::with_capacity(objects.len()), ..CheckedObjects::default() },
        errors,
    };
    for rendered in objects {
        if let Some(lookup) = kinds.get_mut(&rendered.object) {
            checker.check(rendered, lookup, source).await;
        }
    }
    checker.checked
}

/// Gives the first wave in which the run can write something: an object that is not a hook, and whose kind is known.
fn first_wave(objects: &[Rendered], kinds: &KindLookups, options: &PlanOptions) -> Option<i64> {
    let can_be_written = |rendered: &Rendered| {
        hooks::spec(rendered, options).is_none() && kinds.found(&rendered.object).is_some()
    };
    objects.iter().filter(|rendered| can_be_written(rendered)).map(plan::wave_of).min()
}

/// The state of [`check_each`].
struct Checker<'a> {
    planner: &'a Planner,
    first_wave: Option<i64>,
    checked: CheckedObjects,
    errors: &'a mut Errors,
}

impl Checker<'_> {
    async fn check(&mut self, rendered: Rendered, lookup: &mut Lookup, source: &impl KindSource) {
        let options = &self.planner.options;
        let hook_spec = hooks::spec(&rendered, options);
        let metadata_errors =
            Desired::check_metadata(&rendered, hook_spec.is_some()).err().unwrap_or_default();

        let may_be_written =
            options.purpose != Purpose::Delete || hook_spec.as_ref().is_some_and(HookSpec::runs_on_deletion);
        if may_be_written {
            self.errors.0.extend(encrypted::ciphertext_error(&rendered));
        }
        match lookup {
            Lookup::Found(found) => self.check_with_schema(rendered, found, &metadata_errors, source).await,
            Lookup::Unknown(unknown) => self.check_unknown_kind(rendered, unknown, hook_spec.as_ref()),
        }
        self.errors.add(metadata_errors);
    }

    /// Checks an object whose kind was found.
    /// A field that has one of the `metadata_errors` gets no error from the schema.
    async fn check_with_schema(
        &mut self,
        mut rendered: Rendered,
        found: &mut FoundKind,
        metadata_errors: &Errors,
        source: &impl KindSource,
    ) {
        let Planner { options, destination, notices, .. } = self.planner;
        let is_namespaced = found.kind.resource.namespaced;
        if is_namespaced && rendered.object.namespace().is_empty() {
            self.checked.uses_default_namespace = true;
        }
        prepare_for_writing(&mut rendered, is_namespaced, destination);
        if options.validate {
            let mut findings = found.validate(&rendered, source).await;
            findings
                .errors
                .retain(|error| !metadata_errors.0.iter().any(|other| field_of(other) == field_of(error)));
            self.errors.0.extend(validate::report_findings(findings, &rendered, notices));
        }
        self.checked.to_plan.push(rendered);
    }

    /// Decides for an object of an unknown kind whether it is an error, is skipped, or waits for its kind.
    fn check_unknown_kind(
        &mut self,
        mut rendered: Rendered,
        unknown: &UnknownKind,
        hook_spec: Option<&HookSpec>,
    ) {
        let Planner { options, destination, notices, .. } = self.planner;
        let key = ObjectKey::of(&rendered.object);
        if let Some(absence) = &unknown.absence {
            let error =
                validate::absent_kind_error(&rendered, absence, unknown.hint.clone(), options, notices);
            self.errors.0.extend(error);
            self.checked.unknown_kind_keys.push(key);
            self.checked.without_schema.push(rendered);
        } else if let Some(cause) = &unknown.built_in_error
            && explains_unknown_kinds(options)
        {
            self.errors.add(unknown.error(&rendered, cause));
        } else if options.ignore_unknown {
            let api_version = rendered.object.api_version();
            notices.warn(format!("{key} is skipped: the server has no such kind in {api_version}"));
            self.checked.unknown_kind_keys.push(key);
        } else if unknown.may_appear_later
            && options.purpose.resolves_as_a_deploy()
            && self.comes_after_first_wave(&rendered, hook_spec)
        {
            // Until the kind appears, it is taken to be namespaced.
            prepare_for_writing(&mut rendered, true, destination);
            self.checked.unknown_kind_keys.push(key);
            self.checked.to_plan.push(rendered);
        } else {
            let cause = no_such_kind(rendered.object.api_version());
            self.errors.add(unknown.error(&rendered, &cause));
        }
    }

    /// Whether an object is written only after the first wave, which may bring the controller that defines its kind.
    fn comes_after_first_wave(&self, rendered: &Rendered, hook_spec: Option<&HookSpec>) -> bool {
        let Some(first_wave) = self.first_wave else { return false };
        match hook_spec {
            Some(spec) => spec.events.iter().all(|event| event.0 == Phase::Post),
            None => plan::wave_of(rendered) > first_wave,
        }
    }
}

fn field_of(error: &Diagnostic) -> Option<&FieldPath> {
    error.field_ref.as_ref().map(|field_ref| &field_ref.field)
}
