//! Says why an object is not ready, from the states of its new pods and from Warning events.

use std::collections::HashSet;

use serde_json::Value;

use super::conditions::{describe, explanation, find_condition};
use super::pods::{self, container_statuses};
use crate::format::field_path::FieldPath;
use crate::format::json::{entries, text};
use crate::object::{Object, uses};

/// The reasons for which every container waits a while.
const ROUTINE_WAITS: [&str; 2] = ["ContainerCreating", "PodInitializing"];
/// The start of the event for each failed probe, and the probe's field.
const PROBES: [(&str, &str); 3] =
    [("Readiness", "readinessProbe"), ("Liveness", "livenessProbe"), ("Startup", "startupProbe")];

/// The pods and events of one object that is not ready, as far as the user may read them.
#[derive(Default)]
pub struct PodsAndEvents {
    /// The pods of the object's present revision, or the Pod itself. None is being deleted.
    pub pods: Vec<Object>,
    /// Whether it is certain that those are its new pods, and that it has no others.
    pub has_all_new_pods: bool,
    /// The pods of a StatefulSet that have an older revision, and hold it up because they are not ready.
    pub unready_old_pods: Vec<Object>,
    /// The Warning events of the object, its new ReplicaSet, its unready pods and their claims, the latest first.
    pub events: Vec<Object>,
    /// Whether the pods may have a secret value that cannot be read, and so cannot be masked.
    pub has_unknown_secrets: bool,
}

/// One reason why an object is not ready.
#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    /// What stays the same while the cause lasts, in whichever pod and whatever its message.
    pub key: String,
    /// The pod, or the subject of the event, such as `pod web-0`.
    subject: String,
    pub message: String,
    /// Whether the cause is a failed pull. The registry's answer is in its first message only.
    pub is_pull_failure: bool,
    /// Whether every rollout passes through this state.
    pub is_routine: bool,
    /// The name of a container, and the field in it that is most likely at fault. An empty name means any container.
    fault: Option<(String, &'static [&'static str])>,
}

impl Cause {
    fn new(key: String, subject: String, message: String) -> Self {
        Self { key, subject, message, is_pull_failure: false, is_routine: false, fault: None }
    }

    pub fn text(&self) -> String {
        format!("{}: {}", self.subject, self.message)
    }

    /// Gives the field of `config` that is most likely at fault, if the config has that.
    pub fn field_in(&self, config: &Object) -> Option<FieldPath> {
        let (name, keys) = self.fault.as_ref()?;
        let (spec_path, spec) = uses::pod_spec(config)?;
        for list in ["containers", "initContainers"] {
            for (position, container) in entries(&spec[list]).iter().enumerate() {
                let path =
                    keys.iter().fold(spec_path.child(list).child(position), |path, key| path.child(*key));
                if (name.is_empty() || container["name"] == **name) && path.lookup(config).is_some() {
                    return Some(path);
                }
            }
        }
        None
    }
}

/// Lists why an object is not ready, each cause once and the most telling first.
pub fn causes(found: &PodsAndEvents) -> Vec<Cause> {
    let mut causes = Vec::new();
    for pod in found.pods.iter().filter(|pod| !pods::is_pod_ready(pod)) {
        let is_killed = |status: &Value| killing_probe(pod, status, &found.events);
        causes.extend(
            container_statuses(pod).filter_map(|status| of_container(pod, status, is_killed(status))),
        );
        if let Some(unscheduled) = find_condition(pod, "PodScheduled", "False") {
            causes.push(Cause::new(
                "unscheduled".into(),
                format!("pod {}", pod.name()),
                describe(unscheduled),
            ));
        }
    }
    causes.extend(found.unready_old_pods.iter().map(of_unready_old_pod));
    causes.extend(found.events.iter().filter_map(|event| of_event(event, found)));
    let mut keys = HashSet::new();
    causes.retain(|cause| keys.insert(cause.key.clone()));
    causes.sort_by_key(|cause| cause.is_routine);
    causes
}

/// `killing_probe` is the field of the probe that keeps restarting the container, if one does.
fn of_container(
    pod: &Object,
    status: &Value,
    killing_probe: Option<&'static [&'static str]>,
) -> Option<Cause> {
    let name = text(&status["name"]);
    let message = pods::container_problem(status)?;
    let reason = pods::waiting_reason(status);
    let (state, field): (String, &[&str]) = match pods::last_crash(status) {
        _ if reason == pods::CONFIG_ERROR => (reason.into(), &[]),
        _ if pods::lacks_image_or_config(status) => ("image".into(), &["image"]),
        Some(crash) if crash["reason"] == "OOMKilled" => {
            ("memory".into(), &["resources", "limits", "memory"])
        }
        Some(crash) => (crash["exitCode"].to_string(), killing_probe.unwrap_or(&["image"])),
        None if reason == pods::CRASH_LOOP => (reason.into(), &["image"]),
        None => (reason.into(), &[]),
    };
    let mut cause = Cause::new(format!("container {name} {state}"), format!("pod {}", pod.name()), message);
    cause.is_pull_failure = state == "image";
    cause.is_routine = ROUTINE_WAITS.contains(&state.as_str());
    if !cause.is_routine {
        cause.fault = Some((name.into(), field));
    }
    Some(cause)
}

fn of_unready_old_pod(pod: &Object) -> Cause {
    let mut message =
        "it has an older revision, and holds the rollout up until it is ready or deleted".to_owned();
    message.extend(pods::pod_problem(pod).map(|problem| format!("; {problem}")));
    Cause::new("old pod".into(), format!("pod {}", pod.name()), message)
}

/// Gives `None` for an event that says no more than its pod's status does.
fn of_event(event: &Object, found: &PodsAndEvents) -> Option<Cause> {
    let subject = &event["involvedObject"];
    let reason = text(&event["reason"]);
    let message = text(&event["message"]);
    let pod = found.pods.iter().find(|pod| subject["uid"] == pod.metadata("uid"));
    let has_been_scheduled = pod.is_some_and(|pod| pod["spec"]["nodeName"].is_string());
    let is_in_status = |status: &Value| {
        message.strip_prefix("Error: ") == Some(text(&status["state"]["waiting"]["message"]))
    };
    let repeats_the_status = ["Error: ErrImagePull", "Error: ImagePullBackOff"].contains(&message)
        || pod.is_some_and(|pod| container_statuses(pod).any(is_in_status));
    if pod.is_some() && (reason == "BackOff" || repeats_the_status)
        || (reason == "FailedScheduling" && has_been_scheduled)
    {
        return None;
    }
    let kind = text(&subject["kind"]).to_lowercase();
    let name = format!("{kind} {}", text(&subject["name"]));
    let mut cause = Cause::new(format!("{kind} {reason}"), name, explanation(event));
    if reason == "FailedScheduling" {
        cause.key = "unscheduled".into();
    }
    if let Some(field) = failed_probe(event) {
        cause.key = field[0].into();
        cause.fault = Some((container_of(event).into(), field));
        // The message has the output of a probe's command, which may hold anything.
        let runs_a_command =
            |pod: &Object| uses::containers(&pod["spec"]).any(|one| one[field[0]]["exec"].is_object());
        if found.has_unknown_secrets && pod.is_some_and(runs_a_command) {
            cause.message = format!("its {} has failed", field[0]);
        }
    }
    Some(cause)
}

/// Gives the field of the probe whose failure `event` tells of, if it tells of one.
fn failed_probe(event: &Object) -> Option<&'static [&'static str]> {
    let message = text(&event["message"]);
    let (_, field) =
        PROBES.iter().find(|(word, _)| event["reason"] == "Unhealthy" && message.starts_with(word))?;
    Some(std::slice::from_ref(field))
}

/// The name of the container that `event` is about, or `""`.
fn container_of(event: &Object) -> &str {
    let path = text(&event["involvedObject"]["fieldPath"]);
    path.split(['{', '}']).nth(1).unwrap_or_default()
}

/// Gives the field of the liveness or startup probe that has most likely ended a container, if one has.
pub(super) fn killing_probe(
    pod: &Object,
    status: &Value,
    events: &[Object],
) -> Option<&'static [&'static str]> {
    let name = text(&status["name"]);
    let crash = pods::last_crash(status);
    if crash.is_some_and(|crash| crash["reason"] == "OOMKilled") {
        return None;
    }
    let is_about_it = |event: &&Object| {
        event["involvedObject"]["uid"] == pod.metadata("uid") && ["", name].contains(&container_of(event))
    };
    let mut failed = events.iter().filter(is_about_it).filter_map(failed_probe);
    if let Some(field) = failed.find(|field| *field != ["readinessProbe"]) {
        return Some(field);
    }
    // Events may be forbidden. A container that the kubelet stops ends by a signal, or in good order.
    let was_stopped = [0, 137, 143].contains(&crash?["exitCode"].as_i64()?);
    let container = uses::containers(&pod["spec"]).find(|container| container["name"] == name)?;
    let (_, field) = PROBES[1..].iter().find(|(_, field)| was_stopped && container[field].is_object())?;
    Some(std::slice::from_ref(field))
}
