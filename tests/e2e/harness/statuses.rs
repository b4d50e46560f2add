//! The statuses that controllers would write, for [`Scenario::set_status`](super::Scenario::set_status).

use serde_json::{Value, json};

pub fn condition(name: &str, status: &str, reason: &str) -> Value {
    json!({"type": name, "status": status, "reason": reason})
}

/// The status of a Deployment or StatefulSet of one replica that has rolled out.
pub fn rolled_out(generation: i64) -> Value {
    json!({"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1})
}

/// The status of a Deployment whose rollout has failed.
pub fn stuck(generation: i64) -> Value {
    let condition = json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"});
    json!({"observedGeneration": generation, "conditions": [condition]})
}

pub fn job_complete() -> Value {
    let conditions =
        ["SuccessCriteriaMet", "Complete"].map(|name| condition(name, "True", "CompletionsReached"));
    let time = "2020-01-01T00:00:00Z";
    json!({"startTime": time, "completionTime": time, "succeeded": 1, "conditions": conditions})
}

pub fn job_failed() -> Value {
    let conditions = ["FailureTarget", "Failed"].map(|name| condition(name, "True", "BackoffLimitExceeded"));
    json!({"startTime": "2020-01-01T00:00:00Z", "failed": 1, "conditions": conditions})
}
