//! The order in which objects are written.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Object, is_kubernetes_own};

const ADMISSION: &str = "admissionregistration.k8s.io";

/// The built-in kinds that are cluster-wide, other than those that [`built_in_is_namespaced`] knows by their
/// group or name.
const CLUSTER_WIDE_KINDS: [&str; 16] = [
    "APIService",
    "CSIDriver",
    "CSINode",
    "CertificateSigningRequest",
    "ComponentStatus",
    "DeviceTaintRule",
    "FlowSchema",
    "IPAddress",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PodSecurityPolicy",
    "PriorityLevelConfiguration",
    "ResourceSlice",
    "ServiceCIDR",
    "VolumeAttachment",
];

/// The built-in kinds that have a pod spec.
const WORKLOAD_KINDS: [&str; 9] = [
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

/// The objects of one wave that are written side by side. Each stage finishes before the next starts.
///
/// Saved plans store the serde names of these variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WriteStage {
    /// This stage has the CustomResourceDefinitions.
    #[serde(rename = "definitions")]
    Crds,
    Namespaces,
    ClusterWide,
    Namespaced,
    /// This stage has the namespaced objects with a pod spec, whether built-in or custom.
    Workloads,
    /// This stage has the APIServices and admission policies, which could block the writes of the stages before it.
    Extensions,
    Webhooks,
}

impl WriteStage {
    /// Gives the stage in which `object` is written. `namespaced` says whether its kind is namespaced.
    pub fn of(object: &Object, namespaced: bool) -> Self {
        if object.is_crd() {
            return Self::Crds;
        }
        match (object.group(), object.kind()) {
            ("", "Namespace") => Self::Namespaces,
            (ADMISSION, "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration") => Self::Webhooks,
            (ADMISSION, _) | ("apiregistration.k8s.io", "APIService") => Self::Extensions,
            _ if !namespaced => Self::ClusterWide,
            ("" | "apps" | "batch", kind) if WORKLOAD_KINDS.contains(&kind) => Self::Workloads,
            _ if contains_pod_spec(&object["spec"]) => Self::Workloads,
            _ => Self::Namespaced,
        }
    }
}

/// Says whether the kind of `object` is namespaced, or gives `None` if the kind is not built in.
/// This serves when there is no cluster to ask.
pub fn built_in_is_namespaced(object: &Object) -> Option<bool> {
    let group = object.group();
    if ["internal.apiserver.k8s.io", "storagemigration.k8s.io"].contains(&group) {
        return Some(false);
    }
    if !is_kubernetes_own(group) {
        return None;
    }
    let kind = object.kind();
    let is_cluster_wide = ["apiextensions.k8s.io", ADMISSION].contains(&group)
        || kind.starts_with("Cluster")
        || kind.ends_with("Class")
        || (kind.ends_with("Review") && !kind.starts_with("Local"))
        || CLUSTER_WIDE_KINDS.contains(&kind);
    Some(!is_cluster_wide)
}

/// Whether `value` has a list named `containers`, at any depth.
fn contains_pod_spec(value: &Value) -> bool {
    match value {
        Value::Object(map) => value["containers"].is_array() || map.values().any(contains_pod_spec),
        Value::Array(items) => items.iter().any(contains_pod_spec),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("apiextensions.k8s.io/v1", "CustomResourceDefinition", false, WriteStage::Crds)]
    #[case("v1", "Namespace", false, WriteStage::Namespaces)]
    #[case("example.test/v1", "Namespace", false, WriteStage::ClusterWide)]
    #[case("v1", "Service", true, WriteStage::Namespaced)]
    #[case("batch/v1", "CronJob", true, WriteStage::Workloads)]
    #[case("apiregistration.k8s.io/v1", "APIService", false, WriteStage::Extensions)]
    #[case(
        "admissionregistration.k8s.io/v1",
        "ValidatingAdmissionPolicyBinding",
        false,
        WriteStage::Extensions
    )]
    #[case("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", false, WriteStage::Webhooks)]
    fn kinds_have_their_stage(
        #[case] version: &str,
        #[case] kind: &str,
        #[case] namespaced: bool,
        #[case] stage: WriteStage,
    ) {
        assert_eq!(WriteStage::of(&Object(json!({"apiVersion": version, "kind": kind})), namespaced), stage);
    }

    #[test]
    fn a_custom_resource_with_a_pod_template_is_a_workload() {
        let spec = json!({"template": {"spec": {"containers": []}}});
        let rollout = Object(json!({"apiVersion": "example.test/v1", "kind": "Rollout", "spec": spec}));
        assert_eq!(WriteStage::of(&rollout, true), WriteStage::Workloads);
    }
}
