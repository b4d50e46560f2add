//! Readiness of a Pod, and what keeps a Pod from being ready.

use serde_json::Value;

use super::Readiness;
use super::conditions::{describe, explanation, find_condition};
use crate::format::json::{entries, text};
use crate::object::Object;

/// The reasons for a waiting container that no retry can cure.
const PERMANENT_WAITING_REASONS: [&str; 2] = ["InvalidImageName", "ErrImageNeverPull"];
/// The reasons for a waiting container whose image or config cannot be had for now.
const START_FAILURES: [&str; 3] = ["ErrImagePull", PULL_BACK_OFF, CONFIG_ERROR];
pub(super) const PULL_BACK_OFF: &str = "ImagePullBackOff";
pub(super) const CONFIG_ERROR: &str = "CreateContainerConfigError";
pub(super) const CRASH_LOOP: &str = "CrashLoopBackOff";

/// Gives the status of each init container of `pod`, and then of each ordinary container.
pub(super) fn container_statuses(pod: &Object) -> impl Iterator<Item = &Value> {
    let init_containers = entries(&pod["status"]["initContainerStatuses"]);
    let containers = entries(&pod["status"]["containerStatuses"]);
    init_containers.iter().chain(containers)
}

pub fn pod(pod: &Object) -> Readiness {
    let problem_or = |fallback: &str| pod_problem(pod).unwrap_or_else(|| fallback.into());
    match text(&pod["status"]["phase"]) {
        "Succeeded" => Readiness::Ready,
        // The pod's own reason, such as an eviction, explains more than the exit code that it causes.
        "Failed" if pod["status"]["reason"].is_string() => Readiness::Failed(explanation(&pod["status"])),
        "Failed" => Readiness::Failed(problem_or("it gave no reason")),
        _ if is_pod_ready(pod) => Readiness::Ready,
        _ if container_statuses(pod).any(can_never_start) => {
            Readiness::Failed(problem_or("its image cannot be pulled"))
        }
        _ => Readiness::Pending(problem_or("its containers are not all ready")),
    }
}

pub(super) fn can_never_start(container_status: &Value) -> bool {
    PERMANENT_WAITING_REASONS.contains(&waiting_reason(container_status))
}

/// Whether no container of `pod` has ever run, because an image or a ConfigMap or Secret of it cannot be had.
pub fn has_failed_to_start(pod: &Object) -> bool {
    let has_run = |status: &Value| status["state"]["waiting"].is_null() || status["restartCount"] != 0;
    !container_statuses(pod).any(has_run) && container_statuses(pod).any(lacks_image_or_config)
}

/// Whether a container lacks its image, or a ConfigMap or Secret for its variables.
pub(super) fn lacks_image_or_config(container_status: &Value) -> bool {
    can_never_start(container_status) || START_FAILURES.contains(&waiting_reason(container_status))
}

pub(super) fn waiting_reason(container_status: &Value) -> &str {
    text(&container_status["state"]["waiting"]["reason"])
}

/// Gives the state in which a container has ended, if it has failed or been restarted and is not ready again.
pub(super) fn last_crash(container_status: &Value) -> Option<&Value> {
    if let Some(terminated) = container_status["state"].get("terminated") {
        return if terminated["exitCode"] == 0 { None } else { Some(terminated) };
    }
    if container_status["ready"] == true { None } else { container_status["lastState"].get("terminated") }
}

pub fn is_pod_ready(pod: &Object) -> bool {
    find_condition(pod, "Ready", "True").is_some()
}

/// Whether `pod` lacks an image or its config, keeps crashing, or fits on no node.
pub fn is_pod_failing(pod: &Object) -> bool {
    container_statuses(pod)
        .any(|status| lacks_image_or_config(status) || waiting_reason(status) == CRASH_LOOP)
        || find_condition(pod, "PodScheduled", "False").is_some()
}

/// Says why `pod` is not running, if its status has a reason.
pub(super) fn pod_problem(pod: &Object) -> Option<String> {
    if let Some(problem) = container_statuses(pod).find_map(container_problem) {
        return Some(problem);
    }
    find_condition(pod, "PodScheduled", "False").map(describe)
}

/// Says that a container has failed or is waiting, and why.
pub(super) fn container_problem(container_status: &Value) -> Option<String> {
    let name = text(&container_status["name"]);
    // The termination message is not shown. It is the program's own output, which may hold anything.
    let ending = last_crash(container_status)
        .map(|ended| format!("exited with {} ({})", ended["exitCode"], text(&ended["reason"])));
    let waiting = container_status["state"].get("waiting").map(explanation);
    match (waiting, ending) {
        (Some(why), Some(ending)) => Some(format!("container {name} {ending}, and is waiting ({why})")),
        (Some(why), None) => Some(format!("container {name} is waiting ({why})")),
        (None, Some(ending)) => Some(format!("container {name} {ending}")),
        (None, None) => None,
    }
}

/// Gives the label selector for the pods of `workload`, or `""` if it has none.
pub fn pod_selector(workload: &Object) -> String {
    let selector = &workload["spec"]["selector"];
    let labels = if workload.is("", "ReplicationController") { selector } else { &selector["matchLabels"] };
    let mut requirements = Vec::new();
    for (key, value) in labels.as_object().into_iter().flatten() {
        requirements.push(format!("{key}={}", text(value)));
    }
    for expression in entries(&selector["matchExpressions"]) {
        requirements.push(requirement_of(expression));
    }
    requirements.join(",")
}

/// Writes one of a selector's `matchExpressions` in the syntax of a label selector.
fn requirement_of(expression: &Value) -> String {
    let key = text(&expression["key"]);
    let values = Vec::from_iter(entries(&expression["values"]).iter().map(text)).join(",");
    match text(&expression["operator"]) {
        "Exists" => key.into(),
        "DoesNotExist" => format!("!{key}"),
        operator => format!("{key} {} ({values})", operator.to_lowercase()),
    }
}

/// Gives the name of the container whose log best shows why `pod` has not succeeded,
/// and whether that log is the one of the container's previous run.
pub fn failing_container(pod: &Object) -> Option<(&str, bool)> {
    let has_failed = |state: &Value| state["terminated"]["exitCode"].as_i64().is_some_and(|code| code != 0);
    if let Some(failed) = container_statuses(pod).find(|status| has_failed(&status["state"])) {
        return Some((text(&failed["name"]), false));
    }
    if let Some(restarted) =
        container_statuses(pod).find(|status| status["ready"] != true && has_failed(&status["lastState"]))
    {
        return Some((text(&restarted["name"]), true));
    }
    let running = container_statuses(pod).filter(|status| status["state"]["running"].is_object());
    let running = running.min_by_key(|status| status["ready"] == true)?;
    Some((text(&running["name"]), false))
}
