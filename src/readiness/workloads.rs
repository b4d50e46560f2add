//! Readiness of the kinds that run pods.

use super::Readiness;
use super::conditions::{condition, describe};
use crate::object::Object;

fn count(object: &Object, field: &str) -> i64 {
    object["status"][field].as_i64().unwrap_or(0)
}

fn replicas(object: &Object) -> i64 {
    object["spec"]["replicas"].as_i64().unwrap_or(1)
}

/// Pending unless the status field has reached `wanted`.
fn short_of(object: &Object, field: &str, wanted: i64, state: &str) -> Option<String> {
    let found = count(object, field);
    (found < wanted).then(|| format!("{found} of {wanted} pods are {state}"))
}

fn surplus(object: &Object) -> Option<String> {
    let extra = count(object, "replicas").saturating_sub(replicas(object));
    (extra > 0).then(|| format!("{extra} old pods are still running"))
}

fn verdict(object: &Object, shortfall: Option<String>) -> Readiness {
    match (shortfall, condition(object, "ReplicaFailure", "True")) {
        (None, _) => Readiness::Ready,
        (Some(shortfall), Some(failure)) => Readiness::Pending(format!("{shortfall}; {}", describe(failure))),
        (Some(shortfall), None) => Readiness::Pending(shortfall),
    }
}

pub fn deployment(object: &Object) -> Readiness {
    let overdue = condition(object, "Progressing", "False")
        .filter(|entry| entry["reason"] == "ProgressDeadlineExceeded");
    if let Some(overdue) = overdue {
        return Readiness::Failed(describe(overdue));
    }
    // A paused rollout is as far as its config wants it to go.
    let rolling = object["spec"]["paused"] != true;
    let shortfall = short_of(object, "updatedReplicas", replicas(object), "updated")
        .or_else(|| surplus(object))
        .filter(|_| rolling);
    verdict(
        object,
        shortfall.or_else(|| short_of(object, "availableReplicas", replicas(object), "available")),
    )
}

pub fn replica_set(object: &Object) -> Readiness {
    verdict(
        object,
        short_of(object, "availableReplicas", replicas(object), "available").or_else(|| surplus(object)),
    )
}

pub fn stateful_set(object: &Object) -> Readiness {
    let strategy = &object["spec"]["updateStrategy"];
    // Equal revisions prove nothing: they are equal as soon as a rollout is reverted.
    let to_update = if strategy["type"] == "OnDelete" {
        0
    } else {
        replicas(object).saturating_sub(strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0))
    };
    let shortfall = short_of(object, "updatedReplicas", to_update, "updated");
    let (field, state) = match object["spec"]["minReadySeconds"].as_i64() {
        Some(1..) => ("availableReplicas", "available"),
        _ => ("readyReplicas", "ready"),
    };
    verdict(
        object,
        shortfall.or_else(|| short_of(object, field, replicas(object), state)).or_else(|| surplus(object)),
    )
}

pub fn daemon_set(object: &Object) -> Readiness {
    let wanted = count(object, "desiredNumberScheduled");
    let to_update = if object["spec"]["updateStrategy"]["type"] == "OnDelete" { 0 } else { wanted };
    let shortfall = short_of(object, "updatedNumberScheduled", to_update, "updated");
    verdict(object, shortfall.or_else(|| short_of(object, "numberAvailable", wanted, "available")))
}

/// How a Job ended, if it has.
pub fn job_result(job: &Object) -> Option<Readiness> {
    match condition(job, "Failed", "True").or(condition(job, "FailureTarget", "True")) {
        Some(failure) => Some(Readiness::Failed(describe(failure))),
        None => condition(job, "Complete", "True").map(|_| Readiness::Ready),
    }
}

pub fn job(object: &Object) -> Readiness {
    match job_result(object) {
        Some(result) => result,
        None if object["spec"]["suspend"] == true => Readiness::Ready,
        None => Readiness::Pending(format!(
            "it has not finished ({} pods active, {} failed)",
            count(object, "active"),
            count(object, "failed")
        )),
    }
}
