//! Readiness of a Pod, and what holds one up.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Readiness;
use super::conditions::{condition, describe, explanation};
use crate::format::json::{entries, text};
use crate::object::Object;

/// Waiting reasons that no retry can cure.
const PERMANENT_WAITING_REASONS: [&str; 2] = ["InvalidImageName", "ErrImageNeverPull"];

fn containers(pod: &Object) -> impl Iterator<Item = &Value> {
    ["initContainerStatuses", "containerStatuses"]
        .into_iter()
        .flat_map(|field| entries(&pod["status"][field]))
}

pub fn pod(pod: &Object) -> Readiness {
    let why = |otherwise: &str| problem(pod).unwrap_or_else(|| otherwise.into());
    match text(&pod["status"]["phase"]) {
        "Succeeded" => Readiness::Ready,
        // Such as an eviction, which explains more than the exit code that it causes.
        "Failed" if pod["status"]["reason"].is_string() => Readiness::Failed(explanation(&pod["status"])),
        "Failed" => Readiness::Failed(why("it gave no reason")),
        _ if condition(pod, "Ready", "True").is_some() => Readiness::Ready,
        _ if containers(pod)
            .any(|entry| PERMANENT_WAITING_REASONS.contains(&text(&entry["state"]["waiting"]["reason"]))) =>
        {
            Readiness::Failed(why("its image cannot be pulled"))
        }
        _ => Readiness::Pending(why("its containers are not all ready")),
    }
}

/// Why a pod is not running, if it says.
pub fn problem(pod: &Object) -> Option<String> {
    let of_container = |entry: &Value| {
        let (name, state) = (text(&entry["name"]), &entry["state"]);
        match state["terminated"]["exitCode"].as_i64() {
            // Its message is the program's own output, which may hold anything.
            Some(code @ 1..) => Some(format!(
                "container {name} exited with {code} ({})",
                text(&state["terminated"]["reason"])
            )),
            _ => state
                .get("waiting")
                .map(|waiting| format!("container {name} is waiting ({})", explanation(waiting))),
        }
    };
    containers(pod).find_map(of_container).or_else(|| condition(pod, "PodScheduled", "False").map(describe))
}

/// The label selector for a workload's pods, or empty if it has none.
pub fn selector(workload: &Object) -> String {
    let selector = &workload["spec"]["selector"];
    let labels = if workload.is("", "ReplicationController") { selector } else { &selector["matchLabels"] };
    let labels =
        labels.as_object().into_iter().flatten().map(|(key, value)| format!("{key}={}", text(value)));
    let expressions = entries(&selector["matchExpressions"]).iter().map(|expression| {
        let (key, values) = (text(&expression["key"]), entries(&expression["values"]));
        let values = values.iter().map(text).collect::<Vec<_>>().join(",");
        match text(&expression["operator"]) {
            "Exists" => key.into(),
            "DoesNotExist" => format!("!{key}"),
            operator => format!("{key} {} ({values})", operator.to_lowercase()),
        }
    });
    labels.chain(expressions).collect::<Vec<_>>().join(",")
}

/// The container whose log best tells why a pod has not succeeded, and whether that is its run before this one.
pub fn failing_pod(pod: &Object) -> Option<(&str, bool)> {
    let has_failed = |state: &Value| state["terminated"]["exitCode"].as_i64().is_some_and(|code| code != 0);
    let first = |is: &dyn Fn(&Value) -> bool, previous| {
        Some((text(&containers(pod).find(|entry| is(entry))?["name"]), previous))
    };
    first(&|entry| has_failed(&entry["state"]), false)
        .or_else(|| first(&|entry| has_failed(&entry["lastState"]), true))
        .or_else(|| first(&|entry| entry["state"]["running"].is_object(), false))
}

/// The Secrets that a pod's containers can read.
pub fn secret_names(pod: &Object) -> BTreeSet<&str> {
    fn add<'a>(value: &'a Value, names: &mut BTreeSet<&'a str>) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| add(item, names)),
            Value::Object(fields) => {
                let references =
                    ["secretKeyRef", "secretRef", "secret"].iter().filter_map(|name| fields.get(*name));
                names.extend(
                    references.filter_map(|reference| {
                        reference["name"].as_str().or(reference["secretName"].as_str())
                    }),
                );
                fields.values().for_each(|field| add(field, names));
            }
            _ => {}
        }
    }
    let mut names = BTreeSet::new();
    add(&pod["spec"], &mut names);
    names
}
