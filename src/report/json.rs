//! The JSON report of `diff`, `validate` and the commands that write.
//! It names fields, and holds no value of any object.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::apply::Event;
use crate::base::diagnostic::{Diagnostic, Errors};
use crate::base::notice::EnvironmentId;
use crate::merge::Edit;
use crate::object::ObjectRef;
use crate::object::secret::{self, SENSITIVE};
use crate::plan::revision::Comparison;
use crate::plan::{Action, ImmutableChange, Plan, Step};
use crate::render::Environment;
use crate::run::against::RevisionDiff;
use crate::run::{Planned, Run};

const VERSION: u32 = 1;

/// A report that is filled in as a run goes, so that it can be printed however the run ends.
#[derive(Default)]
pub struct JsonReport {
    /// The section of each environment, by the environment's position in the run.
    sections: Mutex<BTreeMap<usize, EnvironmentReport>>,
    /// Whether the report lists the environments.
    lists_environments: AtomicBool,
    /// The environments that have been removed from the repository, and are still deployed.
    removed: OnceLock<Vec<Arc<EnvironmentId>>>,
    /// The warnings with their source lines, if the command has looked for those.
    located_warnings: OnceLock<Vec<Diagnostic>>,
}

/// One environment's section of the report.
#[derive(Default)]
struct EnvironmentReport {
    environment: Option<Arc<EnvironmentId>>,
    context: Option<String>,
    outcome: &'static str,
    /// The environment's entries in `objects`.
    objects: Vec<Value>,
    /// The index of each object's entry in `objects`.
    positions: HashMap<ObjectRef, usize>,
    /// The environment's entries in `hooks`, in the order of its schedule.
    hooks: Vec<Value>,
}

impl JsonReport {
    /// Adds the plans of `run`.
    /// `pending` is the outcome of a change until something happens to it, and `diff` has none.
    pub fn add_plans(&self, run: &Run<Planned>, lists_environments: bool, pending: Option<&'static str>) {
        self.lists_environments.store(lists_environments, Ordering::Relaxed);
        for (environment, Planned { plan, observer, .. }) in &run.items {
            let mut section = EnvironmentReport {
                environment: environment.id.clone(),
                context: observer.cluster.context.clone(),
                outcome: if plan.has_changes() { pending.unwrap_or("changed") } else { "unchanged" },
                ..EnvironmentReport::default()
            };
            section.add_plan(plan, pending);
            self.sections.lock().insert(environment.position, section);
        }
    }

    /// Adds the differences of `run` from the base revision.
    pub fn add_comparisons(&self, run: &Run<RevisionDiff>, lists_environments: bool) {
        self.lists_environments.store(lists_environments, Ordering::Relaxed);
        for (position, (environment, diff)) in run.items.iter().enumerate() {
            let has_changes = diff.comparisons.iter().any(|comparison| comparison.action.is_some());
            let section = EnvironmentReport {
                environment: environment.id.clone(),
                outcome: if has_changes { "changed" } else { "unchanged" },
                objects: diff.comparisons.iter().map(comparison_entry).collect(),
                ..EnvironmentReport::default()
            };
            self.sections.lock().insert(position, section);
        }
    }

    /// Names the environments that have been removed from the repository, and are still deployed.
    pub fn set_removed(&self, removed: &[Arc<EnvironmentId>]) {
        self.removed.get_or_init(|| removed.into());
    }

    /// Sets the warnings with their source lines, which the report then has in place of the console's.
    pub fn set_located_warnings(&self, warnings: Vec<Diagnostic>) {
        self.located_warnings.get_or_init(|| warnings);
    }

    /// Notes the outcome of an object or a hook of `environment`.
    pub fn event(&self, environment: &Environment, event: &Event) {
        if let Some(section) = self.sections.lock().get_mut(&environment.position) {
            section.add_event(event);
        }
    }

    /// Notes that all the changes of `environment` have been made.
    pub fn applied(&self, environment: &Environment) {
        if let Some(section) = self.sections.lock().get_mut(&environment.position) {
            section.outcome = "applied";
        }
    }

    /// The report as it stands. `failure` has the run's errors, if it has failed.
    pub fn text(&self, failure: Option<&Errors>, warnings: &[Diagnostic]) -> String {
        let sections = self.sections.lock();
        let errors: &[Diagnostic] = match failure {
            Some(failure) => &failure.0,
            None => &[],
        };
        let warnings = self.located_warnings.get().map_or(warnings, Vec::as_slice);
        let mut objects = Vec::new();
        let mut hooks = Vec::new();
        for section in sections.values() {
            let environment = section.environment.as_deref();
            objects.extend(section.objects.iter().map(|entry| with_environment(entry.clone(), environment)));
            hooks.extend(section.hooks.iter().map(|entry| with_environment(entry.clone(), environment)));
        }
        let mut report = json!({
            "version": VERSION,
            "success": failure.is_none(),
            "objects": objects,
            "errors": diagnostics(errors),
            "warnings": diagnostics(warnings),
        });
        if !hooks.is_empty() {
            report["hooks"] = hooks.into();
        }
        if self.lists_environments.load(Ordering::Relaxed) {
            report["environments"] = environment_entries(&sections, errors).into();
        }
        if let Some(removed) = self.removed.get().filter(|removed| !removed.is_empty()) {
            report["removed"] = removed_entries(removed);
        }
        if !SENSITIVE.is_empty() {
            scrub(&mut report);
        }
        format!("{report:#}\n")
    }
}

impl EnvironmentReport {
    fn add_plan(&mut self, plan: &Plan, pending: Option<&str>) {
        for step in &plan.steps {
            let object_ref = &step.desired.object_ref;
            let mut entry = step_entry(step, plan.violations_of(object_ref));
            add_outdated_workloads(&mut entry, plan.outdated_by(object_ref));
            match pending {
                Some(pending) if step.change.action().is_some() => entry["outcome"] = pending.into(),
                Some(_) => entry["outcome"] = "unchanged".into(),
                None => entry["unconfirmed"] = step.is_unconfirmed().into(),
            }
            self.add_object(object_ref, entry);
        }
        for deletion in &plan.deletions {
            let object_ref = &deletion.object_ref;
            let violations = plan.violations_of(object_ref);
            let mut entry = change_entry(object_ref, Some(deletion.action()), &[], None, violations);
            entry["restartsPods"] = false.into();
            match pending {
                Some(pending) => entry["outcome"] = pending.into(),
                None => entry["unconfirmed"] = false.into(),
            }
            self.add_object(object_ref, entry);
        }
        for hook_run in &plan.schedule.hook_runs {
            let mut entry = object_entry(&hook_run.step.desired.object_ref);
            entry["event"] = hook_run.event.to_string().into();
            if let Some(pending) = pending {
                entry["outcome"] = pending.into();
            }
            self.hooks.push(entry);
        }
    }

    fn add_object(&mut self, object_ref: &ObjectRef, entry: Value) {
        self.positions.insert(object_ref.clone(), self.objects.len());
        self.objects.push(entry);
    }

    fn add_event(&mut self, event: &Event) {
        match *event {
            Event::Done(_, object_ref) => self.set_outcome(object_ref, "applied"),
            Event::Needless(object_ref) => self.set_outcome(object_ref, "unchanged"),
            Event::Failed(object_ref) => self.set_outcome(object_ref, "failed"),
            Event::Undone(_, object_ref) => self.set_outcome(object_ref, "rolledBack"),
            Event::Relocated(guess, object_ref) => {
                if let Some(position) = self.positions.remove(guess) {
                    self.objects[position]["namespace"] = namespace_of(object_ref);
                    self.positions.insert(object_ref.clone(), position);
                }
            }
            Event::HookStarted(..) => {}
            Event::HookEnded(position, succeeded) => {
                if let Some(entry) = self.hooks.get_mut(position) {
                    entry["outcome"] = if succeeded { "succeeded" } else { "failed" }.into();
                }
            }
        }
    }

    fn set_outcome(&mut self, object_ref: &ObjectRef, outcome: &str) {
        if let Some(&position) = self.positions.get(object_ref) {
            self.objects[position]["outcome"] = outcome.into();
        }
    }
}

/// Masks the decrypted values in a report.
/// The fields that scripts match on hold only our own words, and stay as they are.
pub(super) fn scrub(value: &mut Value) {
    const OURS: [&str; 8] = ["action", "apiVersion", "cause", "event", "kind", "outcome", "rule", "state"];
    match value {
        Value::String(text) => *text = SENSITIVE.scrub(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(scrub),
        Value::Object(fields) => {
            for (name, field) in fields {
                if !OURS.contains(&name.as_str()) {
                    scrub(field);
                }
            }
        }
        _ => {}
    }
}

/// Adds the fields `environment` and `server` to `entry`, if there is an environment.
pub(super) fn with_environment(mut entry: Value, environment: Option<&EnvironmentId>) -> Value {
    if let Some(environment) = environment {
        entry["environment"] = json!(environment.name);
        entry["server"] = json!(environment.server);
    }
    entry
}

/// The entries of `environments`: those that have a section, and then those that failed before they got one.
fn environment_entries(sections: &BTreeMap<usize, EnvironmentReport>, errors: &[Diagnostic]) -> Vec<Value> {
    let mut failed = Vec::from_iter(errors.iter().filter_map(|error| error.environment.as_ref()));
    let mut entries = Vec::new();
    for section in sections.values() {
        let Some(environment) = &section.environment else { continue };
        let outcome = if failed.contains(&environment) { "failed" } else { section.outcome };
        entries.push(environment_entry(environment, section.context.as_deref(), outcome));
        failed.retain(|other| *other != environment);
    }
    failed.dedup();
    for environment in failed {
        entries.push(environment_entry(environment, None, "failed"));
    }
    entries
}

fn environment_entry(environment: &EnvironmentId, context: Option<&str>, outcome: &str) -> Value {
    json!({"name": environment.name, "server": environment.server, "context": context, "outcome": outcome})
}

/// The entries of `removed`.
pub(super) fn removed_entries(removed: &[Arc<EnvironmentId>]) -> Value {
    removed
        .iter()
        .map(|environment| json!({"name": environment.name, "server": environment.server}))
        .collect()
}

/// The entry in `objects` for a step, without its outcome.
fn step_entry(step: &Step, violations: &[Diagnostic]) -> Value {
    let action = step.change.action();
    let edits = step.edits();
    let mut entry =
        change_entry(&step.desired.object_ref, action, &edits, step.immutable_change(), violations);
    entry["restartsPods"] = step.restarts_pods(&edits).into();
    if action == Some(Action::Recreate) {
        entry["lost"] = step.losses().iter().map(|edit| edit.path.to_string()).collect();
    }
    entry
}

/// The entry in `objects` for an object that is compared with the base revision.
fn comparison_entry(comparison: &Comparison) -> Value {
    let mut entry = change_entry(
        &comparison.object_ref,
        comparison.action,
        &comparison.edits,
        comparison.immutable_change.as_ref(),
        &comparison.violations,
    );
    entry["restartsPods"] = comparison.restarts_pods.into();
    entry["unconfirmed"] = false.into();
    add_outdated_workloads(&mut entry, &comparison.outdated_workloads);
    entry
}

fn add_outdated_workloads(entry: &mut Value, workloads: &[String]) {
    if !workloads.is_empty() {
        entry["outdatedWorkloads"] = workloads.into();
    }
}

/// The fields that every entry in `objects` starts with. `action` is `None` for an unchanged object.
fn change_entry(
    object_ref: &ObjectRef,
    action: Option<Action>,
    edits: &[Edit],
    immutable_change: Option<&ImmutableChange>,
    violations: &[Diagnostic],
) -> Value {
    let mut entry = object_entry(object_ref);
    entry["action"] = action.map_or("unchanged", Action::name).into();
    entry["fields"] = edits.iter().map(field_entry).collect();
    if let Some(immutable_change) = immutable_change {
        entry["immutable"] = immutable_change.fields.iter().map(ToString::to_string).collect();
    }
    if !violations.is_empty() {
        entry["refused"] = violations.iter().map(Diagnostic::bare_message).collect();
    }
    entry
}

/// An entry with the fields that name an object.
pub(super) fn object_entry(object_ref: &ObjectRef) -> Value {
    json!({
        "apiVersion": object_ref.resource.api_version,
        "kind": object_ref.resource.kind,
        "namespace": namespace_of(object_ref),
        "name": object_ref.name,
    })
}

/// The object's namespace, or null if it is cluster-scoped.
fn namespace_of(object_ref: &ObjectRef) -> Value {
    if object_ref.namespace.is_empty() { Value::Null } else { object_ref.namespace.as_str().into() }
}

/// The entry in `fields` for one edit.
fn field_entry(edit: &Edit) -> Value {
    let cause = match (edit.configured, &edit.drift) {
        (true, None) => "config",
        (true, Some(_)) => "both",
        (false, _) => "drift",
    };
    let managers = edit.drift.as_deref().unwrap_or_default();
    json!({"path": edit.path.to_string(), "cause": cause, "managers": managers})
}

/// The entries of `errors` or `warnings`.
pub(super) fn diagnostics(diagnostics: &[Diagnostic]) -> Value {
    diagnostics.iter().map(diagnostic_entry).collect()
}

fn diagnostic_entry(diagnostic: &Diagnostic) -> Value {
    let (file, line) = diagnostic.file_and_line();
    let message = secret::scrub_message(&diagnostic.message);
    let details = Vec::from_iter(diagnostic.details.iter().map(|line| secret::scrub_message(line)));
    let hint = diagnostic.hint.as_deref().map(secret::scrub_message);
    let mut entry = json!({"message": message, "details": details, "hint": hint, "file": file, "line": line});
    if let Some(rule) = diagnostic.field_ref.as_ref().and_then(|field_ref| field_ref.rule) {
        entry["rule"] = rule.into();
    }
    with_environment(entry, diagnostic.environment.as_deref())
}
