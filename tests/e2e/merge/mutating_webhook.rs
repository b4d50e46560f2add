//! A mutating webhook that rewrites objects as a test says.

use serde_json::{Value, json};

use crate::harness::objects::{base64, config_map};
use crate::harness::{Scenario, eventually};

/// Gives the JSON patch for an object.
pub type Rewrite = fn(&Value) -> Value;

/// Has the server pass each of these operations in the scenario's namespace through `rewrite`.
pub fn admit(scenario: &Scenario, operations: &[&str], rewrite: Rewrite) {
    scenario.add_webhook("Mutating", operations, move |request| {
        let patch = if request["object"]["spec"].is_null() { json!([]) } else { rewrite(&request["object"]) };
        json!({"allowed": request["name"] != "probe", "patchType": "JSONPatch", "patch": base64(patch.to_string())})
    });
    eventually("the webhook to apply", || (!scenario.would_admit(&config_map("probe"))).then_some(()));
}
