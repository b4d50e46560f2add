//! Writes Tanka environments into a sandbox.

use serde_json::{Value, json};

use super::{ControlPlane, Edit, Sandbox, Scenario};

/// Writes the static environment `environments/NAME`. `head` is added to its spec.json.
pub fn environment(sandbox: &Sandbox, name: &str, source: impl ToString, head: Value) {
    sandbox.file("jsonnetfile.json", "{}");
    sandbox.file(&format!("environments/{name}/spec.json"), head.to_string());
    sandbox.file(&format!("environments/{name}/main.jsonnet"), source.to_string());
}

/// The spec.json of an environment in the scenario's cluster and namespace.
pub fn here(s: &Scenario) -> Value {
    json!({"spec": {"apiServer": ControlPlane::shared().url(), "namespace": s.namespace}})
}

/// The same spec.json as [`here`] gives, with the label `ring`.
pub fn ringed(s: &Scenario, ring: &str) -> Value {
    here(s).with("/metadata/labels/ring", ring)
}

/// The code of an inline environment.
pub fn inline(name: &str, head: Value, data: impl std::fmt::Display) -> String {
    let head = head
        .with("/apiVersion", "tanka.dev/v1alpha1")
        .with("/kind", "Environment")
        .with("/metadata/name", name);
    format!("{head} + {{ data: {data} }}")
}
