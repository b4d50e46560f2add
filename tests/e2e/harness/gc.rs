//! Tags for garbage collection, on runs and on objects.

use serde_json::Value;

use super::{Edit, Scenario};

pub const TAG_LABEL: &str = "/metadata/labels/kubecfg.ksonnet.io~1garbage-collect-tag";
pub const TAG_ANNOTATION: &str = "/metadata/annotations/kubecfg.ksonnet.io~1garbage-collect-tag";
pub const STRATEGY: &str = "/metadata/annotations/kubecfg.ksonnet.io~1garbage-collect-strategy";

/// The same scenario, collecting by a tag that no other has.
pub fn collecting(scenario: &Scenario) -> Scenario {
    scenario.with_flags(&["--gc-tag", &scenario.namespace])
}

/// Garbage collection looks in every namespace, so each scenario's tag is its own.
pub fn tagged_scenario() -> Scenario {
    let s = Scenario::new();
    s.with_flags(&["--gc-tag", &s.namespace])
}

pub fn tagged(object: &Value, tag: &str) -> Value {
    object.with(TAG_LABEL, tag).with(TAG_ANNOTATION, tag)
}

/// Whether the object is gone, or only waits for the controllers that this control plane lacks.
pub fn is_deleted(scenario: &Scenario, object: &Value) -> bool {
    let live = scenario.live(object);
    live.is_null() || live["metadata"]["deletionTimestamp"].is_string()
}
