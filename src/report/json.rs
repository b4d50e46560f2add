//! The JSON report of `diff`, `validate` and the commands that write. It names fields, and holds no value of any object.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use crate::apply::Event;
use crate::base::diagnostic::{Diagnostic, Errors};
use crate::base::notice::EnvironmentId;

use crate::merge::Edit;
use crate::object::ObjectRef;
use crate::object::secret::{self, DECRYPTED};
use crate::plan::{Action, ImmutableChange, Plan, Step};
use crate::render::Environment;
use crate::run::against::RevisionDiff;
use crate::run::{Planned, Run};

const VERSION: u32 = 1;

/// Filled in as a run goes, so that it can be printed however the run ends.
#[derive(Default)]
pub struct JsonReport {
    /// The part of each environment, by its position.
    sections: Mutex<BTreeMap<usize, EnvironmentReport>>,
    /// Whether the report lists the environments.
    lists_environments: AtomicBool,
    /// The warnings with their source lines, if the command has looked for those.
    located_warnings: OnceLock<Vec<Diagnostic>>,
}

#[derive(Default)]
struct EnvironmentReport {
    environment: Option<Arc<EnvironmentId>>,
    context: Option<String>,
    outcome: &'static str,
    entries: Vec<Value>,
    positions: HashMap<ObjectRef, usize>,
    hooks: Vec<Value>,
}

impl JsonReport {
    fn sections(&self) -> MutexGuard<'_, BTreeMap<usize, EnvironmentReport>> {
        self.sections.lock()
    }

    /// Adds the plans of `run`. `pending` is the outcome of a change until something happens to it, and `diff` has none.
    pub fn add_plans(&self, run: &Run<Planned>, lists_environments: bool, pending: Option<&'static str>) {
        self.lists_environments.store(lists_environments, Ordering::Relaxed);
        for (environment, Planned { plan, observer }) in &run.items {
            let mut section = EnvironmentReport {
                environment: environment.id.clone(),
                context: observer.cluster.context.clone(),
                outcome: if plan.has_changes() { pending.unwrap_or("changed") } else { "unchanged" },
                ..EnvironmentReport::default()
            };
            section.plan(plan, pending);
            self.sections().insert(environment.position, section);
        }
    }

    /// Adds the differences of `run` from a revision.
    pub fn add_comparisons(&self, run: &Run<RevisionDiff>, lists_environments: bool) {
        self.lists_environments.store(lists_environments, Ordering::Relaxed);
        for (position, (environment, diff)) in run.items.iter().enumerate() {
            let mut section = EnvironmentReport {
                environment: environment.id.clone(),
                outcome: "unchanged",
                ..EnvironmentReport::default()
            };
            for one in &diff.comparisons {
                let mut entry = change(
                    &one.object_ref,
                    one.action,
                    &one.edits,
                    one.immutable_change.as_ref(),
                    &one.violations,
                );
                entry["restartsPods"] = one.restarts_pods.into();
                entry["unconfirmed"] = false.into();
                section.entries.push(entry);
                if one.action.is_some() {
                    section.outcome = "changed";
                }
            }
            self.sections().insert(position, section);
        }
    }

    pub fn set_located_warnings(&self, warnings: Vec<Diagnostic>) {
        self.located_warnings.get_or_init(|| warnings);
    }

    pub fn event(&self, environment: &Environment, event: &Event) {
        if let Some(section) = self.sections().get_mut(&environment.position) {
            section.event(event);
        }
    }

    /// Notes that all the changes of `environment` have been made.
    pub fn applied(&self, environment: &Environment) {
        if let Some(section) = self.sections().get_mut(&environment.position) {
            section.outcome = "applied";
        }
    }

    pub fn text(&self, failure: Option<&Errors>, warnings: &[Diagnostic]) -> String {
        let (sections, errors) = (self.sections(), || failure.iter().flat_map(|failure| &failure.0));
        let all = |part: fn(&EnvironmentReport) -> &Vec<Value>| -> Vec<Value> {
            let placed = |section| {
                part(section).iter().map(move |entry| within(entry.clone(), section.environment.as_deref()))
            };
            sections.values().flat_map(placed).collect()
        };
        let mut report = json!({
            "version": VERSION,
            "success": failure.is_none(),
            "objects": all(|section| &section.entries),
            "errors": diagnostics(errors()),
            "warnings": diagnostics(self.located_warnings.get().map_or(warnings, Vec::as_slice)),
        });
        let hooks = all(|section| &section.hooks);
        if !hooks.is_empty() {
            report["hooks"] = hooks.into();
        }
        if self.lists_environments.load(Ordering::Relaxed) {
            let mut failed = Vec::from_iter(errors().filter_map(|error| error.environment.as_ref()));
            report["environments"] = environments(&sections, &mut failed);
        }
        if !DECRYPTED.is_empty() {
            scrub(&mut report);
        }
        format!("{report:#}\n")
    }
}

/// Words that scripts match on are our own, and stay.
pub(super) fn scrub(value: &mut Value) {
    const OURS: [&str; 8] = ["action", "apiVersion", "cause", "event", "kind", "outcome", "rule", "state"];
    match value {
        Value::String(text) => *text = DECRYPTED.scrub(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(scrub),
        Value::Object(fields) => {
            fields
                .iter_mut()
                .filter(|(name, _)| !OURS.contains(&name.as_str()))
                .for_each(|(_, field)| scrub(field));
        }
        _ => {}
    }
}

pub(super) fn within(mut entry: Value, environment: Option<&EnvironmentId>) -> Value {
    if let Some(environment) = environment {
        (entry["environment"], entry["server"]) = (json!(environment.name), json!(environment.server));
    }
    entry
}

fn environments(
    sections: &BTreeMap<usize, EnvironmentReport>,
    failed: &mut Vec<&Arc<EnvironmentId>>,
) -> Value {
    let entry = |environment: &EnvironmentId, context: Option<&str>, outcome| json!({"name": environment.name, "server": environment.server, "context": context, "outcome": outcome});
    let mut entries = Vec::new();
    for (section, environment) in
        sections.values().filter_map(|section| Some((section, section.environment.as_ref()?)))
    {
        entries.push(entry(
            environment,
            section.context.as_deref(),
            if failed.contains(&environment) { "failed" } else { section.outcome },
        ));
        failed.retain(|other| *other != environment);
    }
    failed.dedup();
    entries.into_iter().chain(failed.iter().map(|environment| entry(environment, None, "failed"))).collect()
}

impl EnvironmentReport {
    fn plan(&mut self, plan: &Plan, pending: Option<&str>) {
        let steps =
            plan.steps.iter().map(|step| (&step.desired.object_ref, step.change.action(), Some(step)));
        let deletions =
            plan.deletions.iter().map(|deletion| (&deletion.object_ref, Some(deletion.action()), None));
        for (position, (object_ref, action, step)) in steps.chain(deletions).enumerate() {
            let edits = step.map(Step::edits).unwrap_or_default();
            let mut entry = change(
                object_ref,
                action,
                &edits,
                step.and_then(Step::immutable_change),
                plan.violations_of(object_ref),
            );
            entry["restartsPods"] = step.is_some_and(|step| step.restarts_pods(&edits)).into();
            if let Some(step) = step.filter(|_| action == Some(Action::Recreate)) {
                entry["lost"] = step.losses().iter().map(|edit| edit.path.to_string()).collect();
            }
            match pending {
                Some(pending) => entry["outcome"] = action.map_or("unchanged", |_| pending).into(),
                None => entry["unconfirmed"] = step.is_some_and(Step::is_unconfirmed).into(),
            }
            self.entries.push(entry);
            self.positions.insert(object_ref.clone(), position);
        }
        for hook_run in &plan.schedule.hook_runs {
            let mut entry = identity(&hook_run.step.desired.object_ref);
            entry["event"] = hook_run.event.to_string().into();
            if let Some(pending) = pending {
                entry["outcome"] = pending.into();
            }
            self.hooks.push(entry);
        }
    }

    fn event(&mut self, event: &Event) {
        let (object_ref, outcome) = match *event {
            Event::HookStarted(..) => return,
            Event::HookEnded(position, succeeded) => {
                if let Some(entry) = self.hooks.get_mut(position) {
                    entry["outcome"] = if succeeded { "succeeded" } else { "failed" }.into();
                }
                return;
            }
            Event::Placed(guess, object_ref) => {
                if let Some(position) = self.positions.remove(guess) {
                    self.entries[position]["namespace"] = identity(object_ref)["namespace"].take();
                    self.positions.insert(object_ref.clone(), position);
                }
                return;
            }
            Event::Done(_, object_ref) => (object_ref, "applied"),
            Event::Needless(object_ref) => (object_ref, "unchanged"),
            Event::Failed(object_ref) => (object_ref, "failed"),
            Event::Undone(_, object_ref) => (object_ref, "rolledBack"),
        };
        if let Some(position) = self.positions.get(object_ref) {
            self.entries[*position]["outcome"] = outcome.into();
        }
    }
}

fn change(
    object_ref: &ObjectRef,
    action: Option<Action>,
    edits: &[Edit],
    immutable_change: Option<&ImmutableChange>,
    violations: &[Diagnostic],
) -> Value {
    let mut entry = identity(object_ref);
    entry["action"] = action.map_or("unchanged", Action::name).into();
    entry["fields"] = edits.iter().map(field).collect();
    if let Some(immutable_change) = immutable_change {
        entry["immutable"] = immutable_change.fields.iter().map(ToString::to_string).collect();
    }
    if !violations.is_empty() {
        entry["refused"] = violations.iter().map(Diagnostic::bare_message).collect();
    }
    entry
}

pub(super) fn identity(object_ref: &ObjectRef) -> Value {
    json!({
        "apiVersion": object_ref.resource.api_version,
        "kind": object_ref.resource.kind,
        "namespace": Some(&object_ref.namespace).filter(|name| !name.is_empty()),
        "name": object_ref.name,
    })
}

fn field(edit: &Edit) -> Value {
    let cause = match (edit.configured, &edit.drift) {
        (true, None) => "config",
        (true, Some(_)) => "both",
        (false, _) => "drift",
    };
    json!({"path": edit.path.to_string(), "cause": cause, "managers": edit.drift.as_deref().unwrap_or_default()})
}

/// The entries of `errors` or `warnings`.
pub(super) fn diagnostics<'a>(all: impl IntoIterator<Item = &'a Diagnostic>) -> Value {
    all.into_iter().map(|one| within(error(one), one.environment.as_deref())).collect()
}

fn error(error: &Diagnostic) -> Value {
    let (file, line) = error.file_and_line();
    let message = secret::scrub_message(&error.message);
    let details = Vec::from_iter(error.details.iter().map(|line| secret::scrub_message(line)));
    let hint = error.hint.as_deref().map(secret::scrub_message);
    let mut entry = json!({"message": message, "details": details, "hint": hint, "file": file, "line": line});
    if let Some(rule) = error.field_ref.as_ref().and_then(|field_ref| field_ref.rule) {
        entry["rule"] = rule.into();
    }
    entry
}
