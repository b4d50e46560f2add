//! When Kubernetes deprecates and removes its API versions. The dates are those in k8s.io/api.

const RBAC: &str = "ClusterRole ClusterRoleBinding Role RoleBinding";
const WORKLOADS: &str = "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet";
const FLOW: &str = "FlowSchema PriorityLevelConfiguration";
const DEVICES: &str = "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice";
const POLICIES: &str = "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding";
const POD_SECURITY: &str = "Pod Security admission, by the namespace's pod-security.kubernetes.io labels";
const NEVER: u32 = u32::MAX;

/// Each row has an API version, its kinds, the minor versions that deprecate and remove them, and their
/// successor if that is not the group's `v1`.
const DEPRECATIONS: &[(&str, &str, u32, u32, &str)] = &[
    ("admissionregistration.k8s.io/v1alpha1", POLICIES, 29, 32, ""),
    (
        "admissionregistration.k8s.io/v1beta1",
        "MutatingWebhookConfiguration ValidatingWebhookConfiguration",
        16,
        22,
        "",
    ),
    ("admissionregistration.k8s.io/v1beta1", POLICIES, 31, 34, ""),
    ("apiextensions.k8s.io/v1beta1", "CustomResourceDefinition", 16, 22, ""),
    ("apiregistration.k8s.io/v1beta1", "APIService", 19, 22, ""),
    ("apps/v1beta1", WORKLOADS, 8, 16, ""),
    ("apps/v1beta2", WORKLOADS, 9, 16, ""),
    ("autoscaling/v2beta1", "HorizontalPodAutoscaler", 22, 25, "autoscaling/v2"),
    ("autoscaling/v2beta2", "HorizontalPodAutoscaler", 23, 26, "autoscaling/v2"),
    ("batch/v1beta1", "CronJob", 21, 25, ""),
    ("certificates.k8s.io/v1beta1", "CertificateSigningRequest", 19, 22, ""),
    ("coordination.k8s.io/v1beta1", "Lease", 19, 22, ""),
    ("discovery.k8s.io/v1beta1", "EndpointSlice", 21, 25, ""),
    ("events.k8s.io/v1beta1", "Event", 22, 25, ""),
    ("extensions/v1beta1", "DaemonSet Deployment ReplicaSet", 8, 16, "apps/v1"),
    ("extensions/v1beta1", "Ingress", 14, 22, "networking.k8s.io/v1"),
    ("extensions/v1beta1", "NetworkPolicy", 9, 16, "networking.k8s.io/v1"),
    ("extensions/v1beta1", "PodSecurityPolicy", 11, 16, POD_SECURITY),
    ("flowcontrol.apiserver.k8s.io/v1beta1", FLOW, 23, 26, ""),
    ("flowcontrol.apiserver.k8s.io/v1beta2", FLOW, 26, 29, ""),
    ("flowcontrol.apiserver.k8s.io/v1beta3", FLOW, 29, 32, ""),
    ("networking.k8s.io/v1beta1", "IPAddress ServiceCIDR", 34, 37, ""),
    ("networking.k8s.io/v1beta1", "Ingress IngressClass", 19, 22, ""),
    ("node.k8s.io/v1beta1", "RuntimeClass", 22, 25, ""),
    ("policy/v1beta1", "PodDisruptionBudget", 21, 25, ""),
    ("policy/v1beta1", "PodSecurityPolicy", 21, 25, POD_SECURITY),
    ("rbac.authorization.k8s.io/v1beta1", RBAC, 17, 22, ""),
    ("resource.k8s.io/v1beta1", DEVICES, 35, 38, ""),
    ("resource.k8s.io/v1beta2", DEVICES, 36, 39, ""),
    ("scheduling.k8s.io/v1beta1", "PriorityClass", 14, 22, ""),
    ("storage.k8s.io/v1beta1", "CSIDriver StorageClass VolumeAttachment", 19, 22, ""),
    ("storage.k8s.io/v1beta1", "CSINode", 17, 22, ""),
    ("storage.k8s.io/v1beta1", "CSIStorageCapacity", 24, 27, ""),
    ("storage.k8s.io/v1beta1", "VolumeAttributesClass", 34, 37, ""),
    ("v1", "Endpoints", 33, NEVER, "discovery.k8s.io/v1 EndpointSlice"),
];

/// Reads the minor version: 34 from `1.34`, `v1.34.3` or `v1.34.3-eks-1`.
pub fn minor_of(version: &str) -> Option<u32> {
    let rest = version.strip_prefix('v').unwrap_or(version).strip_prefix("1.")?;
    rest.split(['.', '+', '-']).next()?.parse().ok()
}

/// Gives the minor versions that deprecate and remove a kind at this API version, and its successor.
fn find_deprecation(api_version: &str, kind: &str) -> Option<(u32, u32, String)> {
    let (.., deprecated, removed, successor) = DEPRECATIONS
        .iter()
        .find(|row| row.0 == api_version && row.1.split(' ').any(|known| known == kind))?;
    let usual = || format!("{}/v1", api_version.split('/').next().unwrap_or_default());
    Some((*deprecated, *removed, if successor.is_empty() { usual() } else { (*successor).into() }))
}

/// Whether some version of Kubernetes deprecates this API version of the kind.
pub fn is_ever_deprecated(api_version: &str, kind: &str) -> bool {
    find_deprecation(api_version, kind).is_some()
}

/// Gives the error for a kind whose API version has been removed by Kubernetes 1.`minor`.
pub fn removal(api_version: &str, kind: &str, minor: u32) -> Option<String> {
    let (_, removed, successor) =
        find_deprecation(api_version, kind).filter(|(_, removed, _)| *removed <= minor)?;
    Some(format!("{api_version} {kind} was removed in Kubernetes 1.{removed}; use {successor}"))
}

/// Gives the warning for a kind whose API version is deprecated in Kubernetes 1.`minor`.
pub fn deprecation(api_version: &str, kind: &str, minor: u32) -> Option<String> {
    let (deprecated, removed, successor) =
        find_deprecation(api_version, kind).filter(|(deprecated, ..)| *deprecated <= minor)?;
    let removal = if removed == NEVER { String::new() } else { format!(", and goes in 1.{removed}") };
    Some(format!(
        "{api_version} {kind} is deprecated since Kubernetes 1.{deprecated}{removal}; use {successor}"
    ))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("1.34", Some(34))]
    #[case("v1.33.4-eks-1", Some(33))]
    #[case("1.29+", Some(29))]
    #[case("2.1", None)]
    #[case("1.x", None)]
    fn versions_are_read_as_they_are_written(#[case] version: &str, #[case] minor: Option<u32>) {
        assert_eq!(minor_of(version), minor);
    }

    #[rstest]
    #[case(22, [false, false])]
    #[case(23, [true, false])]
    #[case(26, [true, true])]
    fn a_version_is_deprecated_and_then_removed(#[case] minor: u32, #[case] expected: [bool; 2]) {
        let said =
            [deprecation, removal].map(|ask| ask("autoscaling/v2beta2", "HorizontalPodAutoscaler", minor));
        assert_eq!(said.map(|text| text.is_some_and(|text| text.ends_with("use autoscaling/v2"))), expected);
    }
}
