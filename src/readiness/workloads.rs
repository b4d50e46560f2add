//! Readiness of the kinds that run pods.

use super::Readiness;
use super::conditions::{describe, failures, find_condition};
use crate::object::Object;

pub fn deployment(object: &Object) -> Readiness {
    // A paused rollout has gone as far as its config wants it to go.
    if object["spec"]["paused"] == true {
        return Readiness::Ready;
    }
    if let Some(failure) = failures(object).first() {
        return Readiness::Failed(describe(failure));
    }
    let replicas = wanted_replicas(object);
    let unfinished_rollout =
        too_few_pods(object, "updatedReplicas", replicas, "updated").or_else(|| too_many_pods(object));
    let reason =
        unfinished_rollout.or_else(|| too_few_pods(object, "availableReplicas", replicas, "available"));
    ready_unless(object, reason)
}

/// Gives the readiness of a ReplicaSet or a ReplicationController.
pub fn replica_set(object: &Object) -> Readiness {
    let unavailable = too_few_pods(object, "availableReplicas", wanted_replicas(object), "available");
    let reason = unavailable.or_else(|| too_many_pods(object));
    ready_unless(object, reason)
}

pub fn stateful_set(object: &Object) -> Readiness {
    let replicas = wanted_replicas(object);
    let strategy = &object["spec"]["updateStrategy"];
    let partition = strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
    let to_update = if strategy["type"] == "OnDelete" { 0 } else { replicas.saturating_sub(partition) };
    // Pods are counted since equal revisions prove nothing: they are equal as soon as a rollout is reverted.
    let not_updated = too_few_pods(object, "updatedReplicas", to_update, "updated");
    let not_ready = match object["spec"]["minReadySeconds"].as_i64() {
        Some(1..) => too_few_pods(object, "availableReplicas", replicas, "available"),
        _ => too_few_pods(object, "readyReplicas", replicas, "ready"),
    };
    let reason = not_updated.or(not_ready).or_else(|| too_many_pods(object));
    ready_unless(object, reason)
}

pub fn daemon_set(object: &Object) -> Readiness {
    let wanted = status_count(object, "desiredNumberScheduled");
    let to_update = if object["spec"]["updateStrategy"]["type"] == "OnDelete" { 0 } else { wanted };
    let not_updated = too_few_pods(object, "updatedNumberScheduled", to_update, "updated");
    let reason = not_updated.or_else(|| too_few_pods(object, "numberAvailable", wanted, "available"));
    ready_unless(object, reason)
}

/// Gives the readiness of a Job. A Job is ready once it is complete, and also while it is suspended.
pub fn job(object: &Object) -> Readiness {
    if let Some(result) = job_result(object) {
        return result;
    }
    if object["spec"]["suspend"] == true {
        return Readiness::Ready;
    }
    let active = status_count(object, "active");
    let failed = status_count(object, "failed");
    Readiness::Pending(format!("it has not finished ({active} pods active, {failed} failed)"))
}

/// Says how a Job has ended, or gives `None` if it has not ended.
pub fn job_result(job: &Object) -> Option<Readiness> {
    let failed = find_condition(job, "Failed", "True").or(find_condition(job, "FailureTarget", "True"));
    if let Some(failed) = failed {
        Some(Readiness::Failed(describe(failed)))
    } else if find_condition(job, "Complete", "True").is_some() {
        Some(Readiness::Ready)
    } else {
        None
    }
}

/// Gives the number in this field of `status`. The server leaves out a zero.
fn status_count(object: &Object, field: &str) -> i64 {
    object["status"][field].as_i64().unwrap_or(0)
}

fn wanted_replicas(object: &Object) -> i64 {
    object["spec"]["replicas"].as_i64().unwrap_or(1)
}

/// Gives a reason to wait if this `field` of the status counts fewer pods than `wanted`.
/// `state` says what those pods are.
fn too_few_pods(object: &Object, field: &str, wanted: i64, state: &str) -> Option<String> {
    let found = status_count(object, field);
    if found < wanted { Some(format!("{found} of {wanted} pods are {state}")) } else { None }
}

/// Gives a reason to wait if the workload has more pods than its spec wants.
fn too_many_pods(object: &Object) -> Option<String> {
    let extra = status_count(object, "replicas").saturating_sub(wanted_replicas(object));
    if extra > 0 { Some(format!("{extra} old pods are still running")) } else { None }
}

/// Gives `Ready` unless there is a `reason` to wait. The workload's `ReplicaFailure` condition is added to that reason.
fn ready_unless(object: &Object, reason: Option<String>) -> Readiness {
    let Some(reason) = reason else { return Readiness::Ready };
    match find_condition(object, "ReplicaFailure", "True") {
        Some(replica_failure) => Readiness::Pending(format!("{reason}; {}", describe(replica_failure))),
        None => Readiness::Pending(reason),
    }
}
