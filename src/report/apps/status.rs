//! The output of `status`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::VERSION;
use crate::base::diagnostic::{clip, list_some};
use crate::base::notice::EnvironmentId;
use crate::object::secret;
use crate::plan::{Fields, Health, ObjectStatus};
use crate::readiness::Readiness;
use crate::report::json::{object_entry, removed_entries, scrub, with_environment};
use crate::report::table;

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

fn causes_of(status: &ObjectStatus) -> impl Iterator<Item = String> {
    status.causes.iter().map(|cause| secret::scrub_message(cause))
}

/// The table that `status` prints, with a row for each object, and for each environment that is `removed` and still deployed.
pub fn text(statuses: &[EnvironmentStatus], removed: &[Arc<EnvironmentId>]) -> String {
    let objects = statuses.iter().map(|(environment, status)| status_row(environment.as_deref(), status));
    let removed = removed
        .iter()
        .map(|environment| ["removed".into(), environment.to_string(), "it is still deployed".into()]);
    table::text(objects.chain(removed))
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
    notes.extend(causes_of(status).take(3));
    notes.extend(status.drift.iter().flat_map(|drift| field_notes("drift", drift, 3)));
    notes.extend(field_notes("added", &status.additions, 10));
    let lacks_last_applied = status.drift.is_none() && matches!(status.health, Health::Seen(_));
    if lacks_last_applied {
        notes.push("no record".into());
    }
    [state_of(&status.health).into(), object, notes.join("; ")]
}

/// A note such as `drift by kubectl: spec.replicas` for each group of field managers, which names up to `limit` fields.
fn field_notes(word: &str, fields: &Fields, limit: usize) -> Vec<String> {
    let mut notes = Vec::new();
    for (managers, fields) in fields {
        let by = if managers.is_empty() { String::new() } else { format!(" by {}", managers.join(" and ")) };
        let labels = Vec::from_iter(fields.iter().map(|[_, label]| label.clone()));
        notes.push(format!("{word}{by}: {}", list_some(&labels, limit)));
    }
    notes
}

/// The report of `status -o json`, without its errors and warnings. `unseen` describes what could not be searched.
pub fn as_json(
    statuses: &[EnvironmentStatus],
    removed: &[Arc<EnvironmentId>],
    unseen: Option<&str>,
) -> Value {
    let objects = statuses.iter().map(|(environment, status)| status_entry(environment.as_deref(), status));
    let mut report = json!({"version": VERSION, "objects": Value::from_iter(objects), "unseen": unseen});
    if !removed.is_empty() {
        report["removed"] = removed_entries(removed);
    }
    scrub(&mut report);
    report
}

fn status_entry(environment: Option<&EnvironmentId>, status: &ObjectStatus) -> Value {
    let mut entry = with_environment(object_entry(&status.object_ref), environment);
    entry["state"] = json!(state_of(&status.health));
    entry["reason"] = json!(reason_of(&status.health));
    if !status.causes.is_empty() {
        entry["causes"] = causes_of(status).collect();
    }
    entry["drift"] = drift_entries(status);
    let mut added = Vec::new();
    for (managers, fields) in &status.additions {
        added.extend(
            fields.iter().map(|[path, name]| json!({"path": path, "name": name, "managers": managers})),
        );
    }
    if !added.is_empty() {
        entry["added"] = added.into();
    }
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
    fn the_status_matches_the_stored_sample() {
        let drift = [(vec!["kubectl".into()], vec![["spec.replicas"; 2].map(String::from)])];
        let state = Health::Seen(Readiness::Pending("1 of 2 replicas are available".into()));
        let drifted = ObjectStatus {
            health: state,
            drift: Some(drift.into()),
            ..ObjectStatus::missing(object_ref("web"))
        };
        let report =
            as_json(&[(None, drifted), (None, ObjectStatus::missing(object_ref("worker")))], &[], None);
        assert_eq!(format!("{report:#}\n"), include_str!("../../../testdata/status-v1.json"));
    }
}
