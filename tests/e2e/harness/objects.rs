//! The smallest objects that the server accepts.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::Edit;

/// Pointers into any workload.
pub const POD: &str = "/spec/template/spec";
pub const CONTAINERS: &str = "/spec/template/spec/containers";
pub const CONTAINER: &str = "/spec/template/spec/containers/0";
pub const IMAGE: &str = "/spec/template/spec/containers/0/image";
pub const ENV: &str = "/spec/template/spec/containers/0/env";

/// Pointers into any object.
pub const RECREATE: &str = "/metadata/annotations/kubemeld~1recreate";
pub const WAVE: &str = "/metadata/annotations/kubemeld~1wave";
pub const UID: &str = "/metadata/uid";

pub const RBAC: &str = "rbac.authorization.k8s.io/v1";

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

/// `base` with more fields at `pointer`, written as JSON.
pub fn extended(base: Value, pointer: &str, fields: &str) -> Value {
    base.with_fields(pointer, format!("{{{fields}}}").parse().unwrap())
}

pub fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

pub fn namespace(name: &str) -> Value {
    object("v1", "Namespace", name)
}

pub fn config_map(name: &str) -> Value {
    object("v1", "ConfigMap", name).with("/data/colour", "red")
}

pub fn secret(name: &str) -> Value {
    object("v1", "Secret", name)
}

pub fn service(name: &str) -> Value {
    object("v1", "Service", name).with("/spec", json!({"selector": {"app": name}, "ports": [{"port": 80}]}))
}

fn pod_template(name: &str) -> Value {
    let container = json!({"name": "server", "image": "server:1"});
    json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}})
}

/// A Deployment, StatefulSet or DaemonSet with one container, `server`.
pub fn workload(kind: &str, name: &str) -> Value {
    let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": pod_template(name)});
    object("apps/v1", kind, name).with("/spec", spec)
}

pub fn deployment(name: &str) -> Value {
    workload("Deployment", name)
}

pub fn job(name: &str) -> Value {
    let template = pod_template(name).with("/spec/restartPolicy", "Never");
    object("batch/v1", "Job", name).with("/spec/template", template)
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

/// A container's `env`, from `"NAME=value NAME=value"`.
pub fn env(assignments: &str) -> Value {
    let pairs = assignments.split(' ').map(|assignment| assignment.split_once('=').unwrap());
    pairs.map(|(name, value)| json!({"name": name, "value": value})).collect()
}

pub fn role(name: &str, resources: &[&str], verbs: &[&str]) -> Value {
    object(RBAC, "Role", name)
        .with("/rules", json!([{"apiGroups": ["*"], "resources": resources, "verbs": verbs}]))
}

pub fn role_binding(name: &str, role: &str, user: &str) -> Value {
    object(RBAC, "RoleBinding", name)
        .with("/roleRef", json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": role}))
        .with("/subjects", json!([{"kind": "User", "name": user}]))
}

/// Defines a kind as [`crd`] does, whose schema declares `status.conditions`.
pub fn crd_with_conditions(owner: &str, kind: &str) -> Value {
    let conditions =
        json!({"type": "array", "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let status = json!({"type": "object", "properties": {"conditions": conditions}});
    crd(owner, kind, json!({}))
        .with("/spec/versions/0/schema/openAPIV3Schema/properties/status", status)
        .with("/spec/versions/0/subresources/status", json!({}))
}

/// Defines `kind` in the group `OWNER.example.com`, with `spec` as the schema of its spec.
pub fn crd(owner: &str, kind: &str, spec: Value) -> Value {
    let (group, plural) = (format!("{owner}.example.com"), kind.to_lowercase() + "s");
    let schema = json!({"type": "object", "properties": {"spec": spec.with("/type", "object")}});
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    let names = json!({"kind": kind, "plural": plural});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.{group}"))
        .with("/spec", json!({"group": group, "scope": "Namespaced", "names": names, "versions": [version]}))
}

pub fn instance(crd: &Value, name: &str, spec: Value) -> Value {
    let api_version = format!("{}/v1", crd.text("/spec/group"));
    object(&api_version, crd.text("/spec/names/kind"), name).with("/spec", spec)
}

/// A `Validating` or `Mutating` webhook, for ConfigMaps labelled `guarded-by: NAMESPACE` and nothing else.
/// Its Service does not exist, so it is never dialled and cannot be reached.
pub fn webhook(flavour: &str, namespace: &str) -> Value {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]});
    let hook = json!({
        "name": "guard.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": namespace, "name": "guard"}},
        "objectSelector": {"matchLabels": {"guarded-by": namespace}},
        "rules": [rule],
    });
    object("admissionregistration.k8s.io/v1", &format!("{flavour}WebhookConfiguration"), namespace)
        .with("/webhooks", json!([hook]))
}
