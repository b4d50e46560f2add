//! What several of these topics deploy and read.

use serde_json::{Value, json};

use crate::harness::objects::{base64, secret};
use crate::harness::{Edit, Outcome, Scenario};

/// Every Secret value in these tests starts with this. Its length keeps its base64 a prefix too.
pub const PASSWORD: &str = "swordfish";

pub fn login(suffix: &str) -> Value {
    secret("login").with("/stringData/password", format!("{PASSWORD}{suffix}"))
}

#[track_caller]
pub fn assert_no_password(text: &str) {
    assert!(!text.contains(PASSWORD) && !text.contains(&base64(PASSWORD)), "a Secret's value is in:\n{text}");
}

/// Collection looks in every namespace, so each scenario's tag is its own.
pub fn tagged() -> Scenario {
    let s = Scenario::new();
    s.with_flags(&["--gc-tag", &s.namespace])
}

/// Each object's name and `field`, from a JSON report.
#[track_caller]
pub fn reported(outcome: &Outcome, field: &str) -> Value {
    let report: Value = outcome.stdout.parse().unwrap();
    assert_eq!(report["success"], outcome.code != 1);
    report["objects"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| (entry.text("/name"), entry[field].clone()))
        .collect()
}

/// The status of a Deployment of one replica that has rolled out.
pub fn rolled_out(generation: i64) -> Value {
    json!({"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1})
}

/// The status of a Deployment whose rollout has failed.
pub fn stuck(generation: i64) -> Value {
    let condition = json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"});
    json!({"observedGeneration": generation, "conditions": [condition]})
}
