//! An admission webhook on loopback, which the real server calls.

use serde_json::{Value, json};

use super::objects::{base64, webhook};
use super::{ControlPlane, Edit, Scenario, callee};

impl Scenario {
    /// Has the server ask `respond` about these operations in the scenario's namespace. It takes a moment to apply.
    pub fn add_webhook(
        &self,
        flavour: &str,
        operations: &[&str],
        respond: impl Fn(&Value) -> Value + Copy + Send + 'static,
    ) {
        let address = callee(move |_, body| {
            let review: Value = body.parse().unwrap();
            let response = respond(&review["request"]).with("/uid", review["request"]["uid"].clone());
            review.with("/request", Value::Null).with("/response", response).to_string()
        });
        let authority = std::fs::read(ControlPlane::shared().folder().join("apiserver.crt")).unwrap();
        let settings = json!({
            "clientConfig": {"url": format!("https://{address}/"), "caBundle": base64(authority)},
            "objectSelector": {},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.namespace}},
            "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "scope": "Namespaced", "operations": operations}],
        });
        self.create(&webhook(flavour, &self.namespace).with_fields("/webhooks/0", settings));
    }
}
