//! The output of `list` and `status`. It holds no value of any object.

use std::sync::Arc;

use serde_json::{Value, json};

use super::json::{diagnostics, identity, scrub, within};
use super::table;
use crate::base::diagnostic::{Diagnostic, Errors, clip, list_some};
use crate::base::notice::EnvironmentId;
use crate::object::secret;
use crate::observe::inventory::{App, AppName, Inventory};
use crate::plan::{Health, ObjectStatus};
use crate::readiness::Readiness;

const VERSION: u32 = 1;

fn named(app_name: &AppName) -> [&str; 2] {
    match app_name {
        AppName::Tag(tag) => [tag, "tag"],
        AppName::TankaLabel(label) => [label, "tanka"],
    }
}

pub fn list(inventory: &Inventory) -> String {
    let row = |(app_name, App { object_refs, namespaces, last_write, origin, .. }): (&AppName, &App)| {
        let [name, kind] = named(app_name).map(String::from);
        let commit = origin.as_ref().and_then(|origin| {
            let short = String::from_iter(origin.commit.as_ref()?.chars().take(12));
            Some(if origin.dirty { short + "-dirty" } else { short })
        });
        let namespaces =
            Some(list_some(&Vec::from_iter(namespaces.iter().cloned()), 3)).filter(|text| !text.is_empty());
        let [namespaces, origin, commit, time] = [
            namespaces,
            origin.as_ref().map(|origin| origin.repo_path.to_string()),
            commit,
            last_write.clone(),
        ]
        .map(|cell| cell.unwrap_or("-".into()));
        [name, kind, object_refs.len().to_string(), namespaces, origin, commit, time]
    };
    let heading = ["NAME", "BY", "OBJECTS", "NAMESPACES", "ORIGIN", "COMMIT", "LAST WRITE"].map(String::from);
    table::text([heading].into_iter().chain(inventory.apps.iter().map(row)))
}

/// A row has room for one origin, which would hide a copied tag.
pub fn mixed_origins(inventory: &Inventory) -> impl Iterator<Item = String> {
    inventory.apps.iter().filter_map(|(app_name, app)| {
        let others = Vec::from_iter(app.other_repo_paths().into_iter().map(ToString::to_string));
        let [name, _] = named(app_name);
        (!others.is_empty()).then(|| format!("`{name}` is also on objects from {}", list_some(&others, 3)))
    })
}

pub fn list_as_json(Inventory { apps, unseen }: &Inventory) -> Value {
    let entry = |(app_name, App { object_refs, namespaces, last_write, origin, .. }): (&AppName, &App)| {
        let [name, kind] = named(app_name);
        let origin = origin.as_ref().map(|origin| {
            json!({"repository": origin.repo_path.repository, "paths": origin.repo_path.paths, "commit": origin.commit, "dirty": origin.dirty})
        });
        json!({"name": name, "by": kind, "objects": object_refs.len(), "namespaces": namespaces, "origin": origin, "lastWrite": last_write})
    };
    json!({"version": VERSION, "deployments": Value::from_iter(apps.iter().map(entry)), "unseen": unseen})
}

/// The JSON report of a `list` or `status` that has failed before it had a result.
pub fn errors_as_json(errors: Option<&Errors>, warnings: &[Diagnostic]) -> String {
    let Some(errors) = errors else { return String::new() };
    format!("{:#}\n", with_messages(json!({"version": VERSION}), errors, warnings))
}

/// A JSON report of `list` or `status`, with `errors` and `warnings` if there are any.
pub fn with_messages(mut report: Value, errors: &Errors, warnings: &[Diagnostic]) -> Value {
    for (name, messages) in [("errors", &errors.0[..]), ("warnings", warnings)] {
        if !messages.is_empty() {
            report[name] = diagnostics(messages);
            scrub(&mut report[name]);
        }
    }
    report
}

/// With its environment, if the run has many.
pub type Placed = (Option<Arc<EnvironmentId>>, ObjectStatus);

fn state_of(status: &ObjectStatus) -> (&'static str, Option<String>) {
    match &status.health {
        Health::Seen(Readiness::Ready) => ("ready", None),
        Health::Seen(Readiness::Pending(why)) => ("pending", Some(secret::scrub_message(why))),
        Health::Seen(Readiness::Failed(why)) => ("failed", Some(secret::scrub_message(why))),
        Health::Missing => ("missing", None),
        Health::Unseen(why) => ("unseen", Some(secret::scrub_message(why))),
    }
}

pub fn status(statuses: &[Placed]) -> String {
    let row = |(environment, status): &Placed| {
        let (state, why) = state_of(status);
        let drift = status.drift.iter().flatten().map(|(managers, fields)| {
            let by =
                if managers.is_empty() { String::new() } else { format!(" by {}", managers.join(" and ")) };
            format!(
                "drift{by}: {}",
                list_some(&Vec::from_iter(fields.iter().map(|[_, label]| label.clone())), 3)
            )
        });
        let lacks_last_applied = status.drift.is_none() && matches!(status.health, Health::Seen(_));
        let notes = why
            .map(|why| clip(&why, 200))
            .into_iter()
            .chain(drift)
            .chain(lacks_last_applied.then(|| "no record".into()));
        let suffix = environment.as_ref().map(|environment| format!(" [{environment}]")).unwrap_or_default();
        [state.into(), format!("{}{suffix}", status.object_ref), Vec::from_iter(notes).join("; ")]
    };
    table::text(statuses.iter().map(row))
}

pub fn status_as_json(statuses: &[Placed], unseen: Option<&str>) -> Value {
    let entry = |(environment, status): &Placed| {
        let (mut entry, (state, why)) =
            (within(identity(&status.object_ref), environment.as_deref()), state_of(status));
        let drift = status.drift.as_ref().map(|drift| {
            let fields = drift.iter().flat_map(|(managers, fields)| {
                fields.iter().map(move |[path, _]| json!({"path": path, "managers": managers}))
            });
            Value::from_iter(fields)
        });
        (entry["state"], entry["reason"], entry["drift"]) = (json!(state), json!(why), json!(drift));
        entry
    };
    let mut report = json!({"version": VERSION, "objects": Value::from_iter(statuses.iter().map(entry)), "unseen": unseen});
    scrub(&mut report);
    report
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
