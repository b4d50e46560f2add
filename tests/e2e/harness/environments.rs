//! Writes environments into a sandbox, and contexts for them into its kubeconfig.

use serde_json::{Value, json};

use super::{ControlPlane, Edit, Proxy, Sandbox, Scenario};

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

/// Writes the entry point `fleet/NAME.jsonnet`. `settings` are added to its field `kubemeld`.
pub fn entry_point(sandbox: &Sandbox, name: &str, settings: Value, objects: &[Value]) {
    let code =
        format!("{{ kubemeld:: {}, objects: {} }}", settings.with("/name", name), Value::from(objects));
    sandbox.file(&format!("fleet/{name}.jsonnet"), code);
}

/// Adds a cluster and a context of this name to the scenario's kubeconfig, for the user `admin`.
pub fn add_context(s: &Scenario, name: &str, cluster: Value) {
    let mut kubeconfig: Value = s.sandbox.read("kubeconfig").parse().unwrap();
    let context =
        json!({"name": name, "context": {"cluster": name, "user": "admin", "namespace": s.namespace}});
    kubeconfig["clusters"].as_array_mut().unwrap().push(json!({"name": name, "cluster": cluster}));
    kubeconfig["contexts"].as_array_mut().unwrap().push(context);
    s.sandbox.file("kubeconfig", kubeconfig.to_string());
}

/// Adds a context that reaches `plane` under the address `server`, through a proxy on loopback.
pub fn add_context_at(s: &Scenario, name: &str, server: &str, plane: &ControlPlane) -> Proxy {
    let proxy = Proxy::to(plane.address);
    let authority = plane.folder().join("apiserver.crt");
    let cluster = json!({
        "server": server,
        "proxy-url": proxy.url(),
        "tls-server-name": "127.0.0.1",
        "certificate-authority": authority,
    });
    add_context(s, name, cluster);
    proxy
}
