//! The order in which objects are written.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Object, is_built_in};

const ADMISSION: &str = "admissionregistration.k8s.io";

/// Each stage finishes before the next starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    Definitions,
    Namespaces,
    ClusterWide,
    Namespaced,
    Workloads,
    /// APIServices and admission policies, which could block what comes before them.
    Extensions,
    Webhooks,
}

impl Stage {
    pub fn of(object: &Object, namespaced: bool) -> Self {
        match (object.group(), object.kind()) {
            _ if object.is_crd() => Self::Definitions,
            ("", "Namespace") => Self::Namespaces,
            (ADMISSION, "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration") => Self::Webhooks,
            (ADMISSION, _) | ("apiregistration.k8s.io", "APIService") => Self::Extensions,
            _ if !namespaced => Self::ClusterWide,
            ("" | "apps" | "batch", kind) if is_workload(kind) => Self::Workloads,
            _ if holds_pod_spec(&object["spec"]) => Self::Workloads,
            _ => Self::Namespaced,
        }
    }
}

/// The scope of a kind that Kubernetes itself defines, for ordering objects with no cluster to ask.
pub fn built_in_is_namespaced(object: &Object) -> Option<bool> {
    const CLUSTER_WIDE: [&str; 12] = [
        "CSIDriver",
        "CSINode",
        "CertificateSigningRequest",
        "FlowSchema",
        "IPAddress",
        "Namespace",
        "Node",
        "PersistentVolume",
        "PriorityLevelConfiguration",
        "ServiceCIDR",
        "VolumeAttachment",
        "APIService",
    ];
    if ["apiextensions.k8s.io", "admissionregistration.k8s.io"].contains(&object.group()) {
        return Some(false);
    }
    let (group, kind) = (object.group(), object.kind());
    is_built_in(group)
        .then(|| !(kind.starts_with("Cluster") || kind.ends_with("Class") || CLUSTER_WIDE.contains(&kind)))
}

fn is_workload(kind: &str) -> bool {
    const KINDS: [&str; 9] = [
        "CronJob",
        "DaemonSet",
        "Deployment",
        "Job",
        "Pod",
        "PodTemplate",
        "ReplicaSet",
        "ReplicationController",
        "StatefulSet",
    ];
    KINDS.contains(&kind)
}

fn holds_pod_spec(value: &Value) -> bool {
    match value {
        Value::Object(map) => value["containers"].is_array() || map.values().any(holds_pod_spec),
        Value::Array(items) => items.iter().any(holds_pod_spec),
        _ => false,
    }
}

impl Object {
    /// Whether the server demands that another object of the same stage exist first:
    /// a binding's role, or a token's service account.
    pub fn follows_its_stage(&self) -> bool {
        self.group() == "rbac.authorization.k8s.io" && self.kind().ends_with("Binding")
            || self.is_secret() && self["type"] == "kubernetes.io/service-account-token"
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("apiextensions.k8s.io/v1", "CustomResourceDefinition", false, Stage::Definitions)]
    #[case("v1", "Namespace", false, Stage::Namespaces)]
    #[case("example.test/v1", "Namespace", false, Stage::ClusterWide)]
    #[case("v1", "Service", true, Stage::Namespaced)]
    #[case("batch/v1", "CronJob", true, Stage::Workloads)]
    #[case("apiregistration.k8s.io/v1", "APIService", false, Stage::Extensions)]
    #[case("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", false, Stage::Extensions)]
    #[case("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", false, Stage::Webhooks)]
    fn kinds_have_their_stage(
        #[case] version: &str,
        #[case] kind: &str,
        #[case] namespaced: bool,
        #[case] stage: Stage,
    ) {
        assert_eq!(Stage::of(&Object(json!({"apiVersion": version, "kind": kind})), namespaced), stage);
    }

    #[test]
    fn a_custom_resource_with_a_pod_template_is_a_workload() {
        let spec = json!({"template": {"spec": {"containers": []}}});
        let rollout = Object(json!({"apiVersion": "example.test/v1", "kind": "Rollout", "spec": spec}));
        assert_eq!(Stage::of(&rollout, true), Stage::Workloads);
    }
}
