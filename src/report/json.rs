//! The JSON report of `diff` and `update`. It names fields, and holds no value of any object.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};

use crate::apply::Event;
use crate::base::diagnostic::{Diagnostic, Failure};
use crate::merge::Edit;
use crate::object::Target;
use crate::plan::{Action, Plan, Step};

const VERSION: u32 = 1;

/// Filled in as a run goes, so that it can be printed however the run ends.
#[derive(Default)]
pub struct JsonReport(Mutex<Objects>);

#[derive(Default)]
struct Objects {
    entries: Vec<Value>,
    positions: HashMap<Target, usize>,
    hooks: Vec<Value>,
}

impl JsonReport {
    fn objects(&self) -> MutexGuard<'_, Objects> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `pending` is the outcome of a change until something happens to it. `diff` has none.
    pub fn plan(&self, plan: &Plan, pending: Option<&str>) {
        let steps = plan.steps.iter().map(|step| (&step.desired.target, step.change.action(), Some(step)));
        let deletions =
            plan.deletions.iter().map(|deletion| (&deletion.target, Some(deletion.action()), None));
        let mut objects = self.objects();
        for (position, (target, action, step)) in steps.chain(deletions).enumerate() {
            let edits = step.map(Step::edits).unwrap_or_default();
            let mut entry = identity(target);
            entry["action"] = action.map_or("unchanged", Action::name).into();
            entry["fields"] = edits.iter().map(field).collect();
            entry["restartsPods"] = step.is_some_and(|step| step.restarts_pods(&edits)).into();
            if let Some(refusal) = step.and_then(Step::refusal) {
                entry["immutable"] = refusal.fields.iter().map(ToString::to_string).collect();
            }
            if let Some(step) = step.filter(|_| action == Some(Action::Recreate)) {
                entry["lost"] = step.losses().iter().map(|edit| edit.path.to_string()).collect();
            }
            match pending {
                Some(pending) => entry["outcome"] = action.map_or("unchanged", |_| pending).into(),
                None => entry["unconfirmed"] = step.is_some_and(Step::is_unconfirmed).into(),
            }
            objects.entries.push(entry);
            objects.positions.insert(target.clone(), position);
        }
        for call in &plan.schedule.calls {
            let mut entry = identity(&call.step.desired.target);
            entry["event"] = call.moment.to_string().into();
            if let Some(pending) = pending {
                entry["outcome"] = pending.into();
            }
            objects.hooks.push(entry);
        }
    }

    pub fn event(&self, event: &Event) {
        let objects = &mut *self.objects();
        let (target, outcome) = match *event {
            Event::HookStarted(..) => return,
            Event::HookEnded(position, succeeded) => {
                if let Some(entry) = objects.hooks.get_mut(position) {
                    entry["outcome"] = if succeeded { "succeeded" } else { "failed" }.into();
                }
                return;
            }
            Event::Placed(guess, target) => {
                if let Some(position) = objects.positions.remove(guess) {
                    objects.entries[position]["namespace"] = identity(target)["namespace"].take();
                    objects.positions.insert(target.clone(), position);
                }
                return;
            }
            Event::Done(_, target) => (target, "applied"),
            Event::Needless(target) => (target, "unchanged"),
            Event::Failed(target) => (target, "failed"),
            Event::Undone(_, target) => (target, "rolledBack"),
        };
        if let Some(position) = objects.positions.get(target) {
            objects.entries[*position]["outcome"] = outcome.into();
        }
    }

    pub fn text(&self, failure: Option<&Failure>) -> String {
        let errors: Value = failure.iter().flat_map(|failure| &failure.0).map(error).collect();
        let Objects { entries, hooks, .. } = &*self.objects();
        let mut report =
            json!({"version": VERSION, "success": failure.is_none(), "objects": entries, "errors": errors});
        if !hooks.is_empty() {
            report["hooks"] = hooks.as_slice().into();
        }
        format!("{report:#}\n")
    }
}

fn identity(target: &Target) -> Value {
    json!({
        "apiVersion": target.resource.api_version,
        "kind": target.resource.kind,
        "namespace": Some(&target.namespace).filter(|name| !name.is_empty()),
        "name": target.name,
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

fn error(error: &Diagnostic) -> Value {
    let site = error.site.as_deref();
    let location = site.and_then(|site| site.location.as_ref());
    json!({
        "message": error.message,
        "details": error.details,
        "hint": error.hint,
        "file": location.map(|location| &location.file).or(site.map(|site| &site.origin.file)),
        "line": location.map(|location| location.line),
    })
}
