//! The output of `list` and `status`. It holds no value of any object.

use std::sync::Arc;

use serde_json::{Value, json};

use super::json::{diagnostics, object_entry, scrub, with_environment};
use super::table;
use crate::base::diagnostic::{Diagnostic, Errors, clip, list_some};
use crate::base::notice::EnvironmentId;
use crate::object::origin::Origin;
use crate::object::secret;
use crate::observe::inventory::{App, AppName, Inventory};
use crate::plan::{Health, ObjectStatus};
use crate::readiness::Readiness;

const VERSION: u32 = 1;

/// The value of an app's tag or Tanka label.
fn name_of(app_name: &AppName) -> &str {
    match app_name {
        AppName::Tag(name) | AppName::TankaLabel(name) => name,
    }
}

/// The word for what names an app, as the column `BY` has it.
fn named_by(app_name: &AppName) -> &'static str {
    match app_name {
        AppName::Tag(_) => "tag",
        AppName::TankaLabel(_) => "tanka",
    }
}

/// The table that `list` prints, with a row for each app.
pub fn list(inventory: &Inventory) -> String {
    let heading = ["NAME", "BY", "OBJECTS", "NAMESPACES", "ORIGIN", "COMMIT", "LAST WRITE"].map(String::from);
    let mut rows = vec![heading];
    for (app_name, app) in &inventory.apps {
        rows.push(app_row(app_name, app));
    }
    table::text(rows)
}

fn app_row(app_name: &AppName, app: &App) -> [String; 7] {
    let dash = || String::from("-");
    let namespaces = list_some(&Vec::from_iter(app.namespaces.iter().cloned()), 3);
    let origin = app.origin.as_ref();
    [
        name_of(app_name).into(),
        named_by(app_name).into(),
        app.object_refs.len().to_string(),
        if namespaces.is_empty() { dash() } else { namespaces },
        origin.map_or_else(dash, |origin| origin.repo_path.to_string()),
        origin.and_then(short_commit).unwrap_or_else(dash),
        app.last_write.clone().unwrap_or_else(dash),
    ]
}

/// The start of the origin's commit, with `-dirty` if the checkout had changes.
fn short_commit(origin: &Origin) -> Option<String> {
    let mut commit = String::from_iter(origin.commit.as_ref()?.chars().take(12));
    if origin.dirty {
        commit += "-dirty";
    }
    Some(commit)
}

/// A warning for each app whose objects have several origins. Its row shows only one, which would hide a copied tag.
pub fn mixed_origins(inventory: &Inventory) -> impl Iterator<Item = String> {
    inventory.apps.iter().filter_map(|(app_name, app)| {
        let others = Vec::from_iter(app.other_repo_paths().into_iter().map(ToString::to_string));
        if others.is_empty() {
            return None;
        }
        Some(format!("`{}` is also on objects from {}", name_of(app_name), list_some(&others, 3)))
    })
}

/// The report of `list -o json`, without its errors and warnings.
pub fn list_as_json(inventory: &Inventory) -> Value {
    let apps = Value::from_iter(inventory.apps.iter().map(|(app_name, app)| app_entry(app_name, app)));
    json!({"version": VERSION, "deployments": apps, "unseen": inventory.unseen})
}

fn app_entry(app_name: &AppName, app: &App) -> Value {
    json!({
        "name": name_of(app_name),
        "by": named_by(app_name),
        "objects": app.object_refs.len(),
        "namespaces": app.namespaces,
        "origin": app.origin.as_ref().map(origin_entry),
        "lastWrite": app.last_write,
    })
}

fn origin_entry(origin: &Origin) -> Value {
    json!({
        "repository": origin.repo_path.repository,
        "paths": origin.repo_path.paths,
        "commit": origin.commit,
        "dirty": origin.dirty,
    })
}

/// The JSON report of a `list` or `status` that has failed before it had a result.
pub fn errors_as_json(errors: Option<&Errors>, warnings: &[Diagnostic]) -> String {
    let Some(errors) = errors else { return String::new() };
    format!("{:#}\n", with_messages(json!({"version": VERSION}), errors, warnings))
}

/// Adds `errors` and `warnings` to a JSON report of `list` or `status`, if there are any.
pub fn with_messages(mut report: Value, errors: &Errors, warnings: &[Diagnostic]) -> Value {
    for (name, messages) in [("errors", &errors.0[..]), ("warnings", warnings)] {
        if !messages.is_empty() {
            report[name] = diagnostics(messages);
            scrub(&mut report[name]);
        }
    }
    report
}

/// An object's status, with its environment if the run has many.
pub type EnvironmentStatus = (Option<Arc<EnvironmentId>>, ObjectStatus);

/// The word for an object's health in a report.
fn state_of(health: &Health) -> &'static str {
    match health {
        Health::Seen(Readiness::Ready) => "ready",
        Health::Seen(Readiness::Pending(_)) => "pending",
        Health::Seen(Readiness::Failed(_)) => "failed",
        Health::Missing => "missing",
        Health::Unreadable(_) => "unseen",
    }
}

/// Why an object is pending, has failed or could not be read, with secret values masked.
fn reason_of(health: &Health) -> Option<String> {
    match health {
        Health::Seen(Readiness::Pending(reason) | Readiness::Failed(reason)) | Health::Unreadable(reason) => {
            Some(secret::scrub_message(reason))
        }
        Health::Seen(Readiness::Ready) | Health::Missing => None,
    }
}

/// The table that `status` prints, with a row for each object.
pub fn status(statuses: &[EnvironmentStatus]) -> String {
    table::text(statuses.iter().map(|(environment, status)| status_row(environment.as_deref(), status)))
}

fn status_row(environment: Option<&EnvironmentId>, status: &ObjectStatus) -> [String; 3] {
    let object = match environment {
        Some(environment) => format!("{} [{environment}]", status.object_ref),
        None => status.object_ref.to_string(),
    };
    let mut notes = Vec::new();
    if let Some(reason) = reason_of(&status.health) {
        notes.push(clip(&reason, 200));
    }
    for (managers, fields) in status.drift.iter().flatten() {
        let by = if managers.is_empty() { String::new() } else { format!(" by {}", managers.join(" and ")) };
        let labels = Vec::from_iter(fields.iter().map(|[_, label]| label.clone()));
        notes.push(format!("drift{by}: {}", list_some(&labels, 3)));
    }
    let lacks_last_applied = status.drift.is_none() && matches!(status.health, Health::Seen(_));
    if lacks_last_applied {
        notes.push("no record".into());
    }
    [state_of(&status.health).into(), object, notes.join("; ")]
}

/// The report of `status -o json`, without its errors and warnings. `unseen` describes what could not be searched.
pub fn status_as_json(statuses: &[EnvironmentStatus], unseen: Option<&str>) -> Value {
    let objects = statuses.iter().map(|(environment, status)| status_entry(environment.as_deref(), status));
    let mut report = json!({"version": VERSION, "objects": Value::from_iter(objects), "unseen": unseen});
    scrub(&mut report);
    report
}

fn status_entry(environment: Option<&EnvironmentId>, status: &ObjectStatus) -> Value {
    let mut entry = with_environment(object_entry(&status.object_ref), environment);
    entry["state"] = json!(state_of(&status.health));
    entry["reason"] = json!(reason_of(&status.health));
    entry["drift"] = drift_entries(status);
    entry
}

/// An entry for each drifted field of an object, or null if the object has no last-applied annotation.
fn drift_entries(status: &ObjectStatus) -> Value {
    let Some(drift) = &status.drift else { return Value::Null };
    let mut entries = Vec::new();
    for (managers, fields) in drift {
        for [path, _] in fields {
            entries.push(json!({"path": path, "managers": managers}));
        }
    }
    entries.into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::{ApiResource, ObjectRef};

    fn object_ref(name: &str) -> ObjectRef {
        let resource = ApiResource::guessed("apps/v1", "Deployment").into();
        ObjectRef { resource, namespace: "shop".into(), name: name.into() }
    }

    #[test]
    fn the_list_matches_the_stored_sample() {
        let app = App {
            object_refs: vec![object_ref("web"), object_ref("worker")],
            namespaces: ["shop".into()].into(),
            last_write: Some("2026-01-02T03:04:05Z".into()),
            origin: serde_json::from_str(include_str!("../../testdata/origin-v1.json")).ok(),
            ..App::default()
        };
        let inventory = Inventory { apps: [(AppName::Tag("shop".into()), app)].into(), unseen: None };
        assert_eq!(format!("{:#}\n", list_as_json(&inventory)), include_str!("../../testdata/list-v1.json"));
    }

    #[test]
    fn the_status_matches_the_stored_sample() {
        let drift = [(vec!["kubectl".into()], vec![["spec.replicas"; 2].map(String::from)])];
        let state = Health::Seen(Readiness::Pending("1 of 2 replicas are available".into()));
        let drifted =
            ObjectStatus { object_ref: object_ref("web"), health: state, drift: Some(drift.into()) };
        let report =
            status_as_json(&[(None, drifted), (None, ObjectStatus::missing(object_ref("worker")))], None);
        assert_eq!(format!("{report:#}\n"), include_str!("../../testdata/status-v1.json"));
    }
}
