//! More of the smallest objects, the annotations that steer their life, and statuses for them.

use serde_json::{Value, json};

use crate::harness::objects::{deployment, object};
use crate::harness::{Edit, Scenario};

pub const TAG_LABEL: &str = "/metadata/labels/kubecfg.ksonnet.io~1garbage-collect-tag";
pub const TAG_ANNOTATION: &str = "/metadata/annotations/kubecfg.ksonnet.io~1garbage-collect-tag";
pub const STRATEGY: &str = "/metadata/annotations/kubecfg.ksonnet.io~1garbage-collect-strategy";
pub const RECREATE: &str = "/metadata/annotations/kubemeld~1recreate";
pub const WAVE: &str = "/metadata/annotations/kubemeld~1wave";
pub const UID: &str = "/metadata/uid";

/// The same scenario, collecting by a tag that no other has.
pub fn collecting(scenario: &Scenario) -> Scenario {
    scenario.with_flags(&["--gc-tag", &scenario.namespace])
}

pub fn tagged(object: &Value, tag: &str) -> Value {
    object.with(TAG_LABEL, tag).with(TAG_ANNOTATION, tag)
}

pub fn claim(name: &str) -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    object("v1", "PersistentVolumeClaim", name).with("/spec", spec)
}

/// A pod that the workload called `app` selects.
pub fn pod(name: &str, app: &str) -> Value {
    let spec = deployment(app)["spec"]["template"]["spec"].clone();
    object("v1", "Pod", name).with("/metadata/labels/app", app).with("/spec", spec)
}

/// Whether the object is gone, or only waits for the controllers that this control plane lacks.
pub fn is_deleted(scenario: &Scenario, object: &Value) -> bool {
    let live = scenario.live(object);
    live.is_null() || live["metadata"]["deletionTimestamp"].is_string()
}

pub fn condition(name: &str, status: &str, reason: &str) -> Value {
    json!({"type": name, "status": status, "reason": reason})
}

/// The status of a new Deployment or StatefulSet whose one pod is up.
pub fn rolled_out() -> Value {
    let fields = ["observedGeneration", "replicas", "updatedReplicas", "readyReplicas", "availableReplicas"];
    fields.into_iter().map(|field| (field, 1)).collect()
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
