//! A mutating webhook on loopback, which the real server calls.

use serde_json::{Value, json};

use crate::harness::objects::{base64, config_map, webhook};
use crate::harness::{ControlPlane, Edit, Scenario, callee, eventually};

/// Gives the JSON patch for an object.
pub type Rewrite = fn(&Value) -> Value;

/// Has the server pass each of these operations in the scenario's namespace through `rewrite`.
pub fn admit(scenario: &Scenario, operations: &[&str], rewrite: Rewrite) {
    let url =
        format!("https://{}/", callee(move |_, body| answer(&body.parse().unwrap(), rewrite).to_string()));
    let authority = std::fs::read(ControlPlane::shared().folder().join("apiserver.crt")).unwrap();
    let settings = json!({
        "clientConfig": {"url": url, "caBundle": base64(authority)},
        "objectSelector": {},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": scenario.namespace}},
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "scope": "Namespaced", "operations": operations}],
    });
    scenario.create(&webhook("Mutating", &scenario.namespace).with_fields("/webhooks/0", settings));
    eventually("the webhook to apply", || (!scenario.would_admit(&config_map("probe"))).then_some(()));
}

fn answer(review: &Value, rewrite: Rewrite) -> Value {
    let request = &review["request"];
    let patch = if request["object"]["spec"].is_null() { json!([]) } else { rewrite(&request["object"]) };
    let response = json!({
        "uid": request["uid"],
        "allowed": request["name"] != "probe",
        "patchType": "JSONPatch",
        "patch": base64(patch.to_string()),
    });
    review.with("/request", Value::Null).with("/response", response)
}
