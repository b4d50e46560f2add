//! Which zero values the server drops from built-in kinds. The schema does not say: it follows from whether
//! the field is a pointer in the Go types of kubernetes/api.

use serde_json::Value;

type FieldsByType = &'static [(&'static str, &'static [&'static str])];

/// Whether the server treats `value` in this field of a built-in type as if it were absent.
pub fn is_dropped(type_name: &str, field: &str, value: &Value) -> bool {
    let listed = |table: FieldsByType| {
        table.binary_search_by_key(&type_name, |row| row.0).is_ok_and(|row| table[row].1.contains(&field))
    };
    match value {
        Value::String(text) => text.is_empty() && !listed(KEEPS_EMPTY_STRING),
        _ => (*value == false || *value == 0) && listed(DROPS_FALSE_AND_ZERO),
    }
}

/// The fields from which the server drops `false` and `0`. Every other field keeps them.
#[rustfmt::skip]
const DROPS_FALSE_AND_ZERO: FieldsByType = &[
    ("apiextensions.CustomResourceColumnDefinition", &["priority"]),
    ("apiextensions.CustomResourceDefinitionSpec", &["preserveUnknownFields"]),
    ("apiextensions.CustomResourceDefinitionVersion", &["deprecated"]),
    ("apiextensions.JSONSchemaProps", &["exclusiveMaximum", "exclusiveMinimum", "nullable", "uniqueItems", "x-kubernetes-embedded-resource", "x-kubernetes-int-or-string"]),
    ("apiregistration.APIServiceSpec", &["insecureSkipTLSVerify"]),
    ("apps.DaemonSetSpec", &["minReadySeconds"]),
    ("apps.DeploymentSpec", &["minReadySeconds", "paused"]),
    ("apps.ReplicaSetSpec", &["minReadySeconds"]),
    ("apps.StatefulSetSpec", &["minReadySeconds"]),
    ("autoscaling.ScaleSpec", &["replicas"]),
    ("core.AWSElasticBlockStoreVolumeSource", &["partition", "readOnly"]),
    ("core.AzureFilePersistentVolumeSource", &["readOnly"]),
    ("core.AzureFileVolumeSource", &["readOnly"]),
    ("core.CSIPersistentVolumeSource", &["readOnly"]),
    ("core.CephFSPersistentVolumeSource", &["readOnly"]),
    ("core.CephFSVolumeSource", &["readOnly"]),
    ("core.CinderPersistentVolumeSource", &["readOnly"]),
    ("core.CinderVolumeSource", &["readOnly"]),
    ("core.Container", &["stdin", "stdinOnce", "tty"]),
    ("core.ContainerImage", &["sizeBytes"]),
    ("core.ContainerPort", &["hostPort"]),
    ("core.ContainerStateTerminated", &["signal"]),
    ("core.EphemeralContainer", &["stdin", "stdinOnce", "tty"]),
    ("core.Event", &["count"]),
    ("core.EventSeries", &["count"]),
    ("core.FCVolumeSource", &["readOnly"]),
    ("core.FlexPersistentVolumeSource", &["readOnly"]),
    ("core.FlexVolumeSource", &["readOnly"]),
    ("core.GCEPersistentDiskVolumeSource", &["partition", "readOnly"]),
    ("core.GlusterfsPersistentVolumeSource", &["readOnly"]),
    ("core.GlusterfsVolumeSource", &["readOnly"]),
    ("core.ISCSIPersistentVolumeSource", &["readOnly", "chapAuthDiscovery", "chapAuthSession"]),
    ("core.ISCSIVolumeSource", &["readOnly", "chapAuthDiscovery", "chapAuthSession"]),
    ("core.NFSVolumeSource", &["readOnly"]),
    ("core.NodeSpec", &["unschedulable"]),
    ("core.PersistentVolumeClaimVolumeSource", &["readOnly"]),
    ("core.PodSpec", &["hostNetwork", "hostPID", "hostIPC"]),
    ("core.PortworxVolumeSource", &["readOnly"]),
    ("core.Probe", &["initialDelaySeconds", "timeoutSeconds", "periodSeconds", "successThreshold", "failureThreshold"]),
    ("core.QuobyteVolumeSource", &["readOnly"]),
    ("core.RBDPersistentVolumeSource", &["readOnly"]),
    ("core.RBDVolumeSource", &["readOnly"]),
    ("core.ReplicationControllerSpec", &["minReadySeconds"]),
    ("core.ScaleIOPersistentVolumeSource", &["sslEnabled", "readOnly"]),
    ("core.ScaleIOVolumeSource", &["sslEnabled", "readOnly"]),
    ("core.ServicePort", &["nodePort", "targetPort"]),
    ("core.ServiceSpec", &["healthCheckNodePort", "publishNotReadyAddresses"]),
    ("core.StorageOSPersistentVolumeSource", &["readOnly"]),
    ("core.StorageOSVolumeSource", &["readOnly"]),
    ("core.VolumeMount", &["readOnly"]),
    ("events.Event", &["deprecatedCount"]),
    ("flowcontrol.ResourcePolicyRule", &["clusterScope"]),
    ("networking.ServiceBackendPort", &["number"]),
    ("resource.DeviceSubRequest", &["count"]),
    ("resource.ExactDeviceRequest", &["count"]),
    ("scheduling.PriorityClass", &["globalDefault"]),
];

/// The fields in which the server keeps `""`. It is dropped from every other field.
#[rustfmt::skip]
const KEEPS_EMPTY_STRING: FieldsByType = &[
    ("admissionregistration.MatchResources", &["matchPolicy"]),
    ("admissionregistration.MutatingAdmissionPolicySpec", &["failurePolicy"]),
    ("admissionregistration.MutatingWebhook", &["failurePolicy", "matchPolicy", "reinvocationPolicy"]),
    ("admissionregistration.NamedRuleWithOperations", &["scope"]),
    ("admissionregistration.ParamRef", &["parameterNotFoundAction"]),
    ("admissionregistration.RuleWithOperations", &["scope"]),
    ("admissionregistration.ServiceReference", &["path"]),
    ("admissionregistration.ValidatingAdmissionPolicySpec", &["failurePolicy"]),
    ("admissionregistration.ValidatingWebhook", &["failurePolicy", "matchPolicy"]),
    ("admissionregistration.WebhookClientConfig", &["url"]),
    ("autoscaling.HPAScalingRules", &["selectPolicy"]),
    ("batch.CronJobSpec", &["timeZone"]),
    ("batch.JobSpec", &["completionMode", "podReplacementPolicy", "managedBy"]),
    ("batch.PodFailurePolicyOnExitCodesRequirement", &["containerName"]),
    ("batch.SuccessPolicyRule", &["succeededIndexes"]),
    ("coordination.LeaseSpec", &["holderIdentity", "strategy", "preferredHolder"]),
    ("core.AppArmorProfile", &["localhostProfile"]),
    ("core.AzureDiskVolumeSource", &["cachingMode", "fsType", "kind"]),
    ("core.CSIVolumeSource", &["fsType"]),
    ("core.ClusterTrustBundleProjection", &["name", "signerName"]),
    ("core.Container", &["restartPolicy"]),
    ("core.EndpointAddress", &["nodeName"]),
    ("core.EndpointPort", &["appProtocol"]),
    ("core.EphemeralContainer", &["restartPolicy"]),
    ("core.GRPCAction", &["mode"]),
    ("core.GlusterfsPersistentVolumeSource", &["endpointsNamespace"]),
    ("core.HTTPGetAction", &["protocol"]),
    ("core.HostPathVolumeSource", &["type"]),
    ("core.ISCSIPersistentVolumeSource", &["initiatorName"]),
    ("core.ISCSIVolumeSource", &["initiatorName"]),
    ("core.Lifecycle", &["stopSignal"]),
    ("core.LoadBalancerIngress", &["ipMode"]),
    ("core.LocalVolumeSource", &["fsType"]),
    ("core.PersistentVolumeClaimSpec", &["storageClassName", "volumeMode", "volumeAttributesClassName"]),
    ("core.PersistentVolumeSpec", &["volumeMode", "volumeAttributesClassName"]),
    ("core.PodDNSConfigOption", &["value"]),
    ("core.PodResourceClaim", &["resourceClaimName", "resourceClaimTemplateName"]),
    ("core.PodSchedulingGroup", &["podGroupName"]),
    ("core.PodSecurityContext", &["supplementalGroupsPolicy", "fsGroupChangePolicy", "seLinuxChangePolicy"]),
    ("core.PodSpec", &["runtimeClassName", "preemptionPolicy", "hostnameOverride"]),
    ("core.ResourceHealth", &["message"]),
    ("core.SeccompProfile", &["localhostProfile"]),
    ("core.SecurityContext", &["procMount"]),
    ("core.ServicePort", &["appProtocol"]),
    ("core.ServiceSpec", &["ipFamilyPolicy", "loadBalancerClass", "internalTrafficPolicy", "trafficDistribution"]),
    ("core.TopologySpreadConstraint", &["nodeAffinityPolicy", "nodeTaintsPolicy"]),
    ("core.TypedObjectReference", &["namespace"]),
    ("core.VolumeMount", &["recursiveReadOnly", "mountPropagation"]),
    ("core.WindowsSecurityContextOptions", &["gmsaCredentialSpecName", "gmsaCredentialSpec", "runAsUserName"]),
    ("discovery.Endpoint", &["hostname", "nodeName", "zone"]),
    ("discovery.EndpointPort", &["name", "appProtocol"]),
    ("networking.IngressClassParametersReference", &["apiGroup", "namespace"]),
    ("networking.IngressSpec", &["ingressClassName"]),
    ("policy.PodDisruptionBudgetSpec", &["unhealthyPodEvictionPolicy"]),
    ("resource.Device", &["nodeName"]),
    ("resource.DeviceAttribute", &["string", "version"]),
    ("resource.DeviceClassSpec", &["extendedResourceName"]),
    ("resource.DeviceConstraint", &["matchAttribute", "distinctAttribute"]),
    ("resource.DeviceTaintSelector", &["driver", "pool", "device"]),
    ("resource.NodeAllocatableMapping", &["capacityKey"]),
    ("resource.ResourceSliceSpec", &["nodeName", "partitionTypeAttribute"]),
    ("storage.CSIDriverSpec", &["fsGroupPolicy"]),
    ("storage.StorageClass", &["volumeBindingMode"]),
    ("storage.VolumeAttachmentSource", &["persistentVolumeName"]),
];

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("core.PodSpec", "hostPID", json!(false), true)]
    #[case("core.SecurityContext", "allowPrivilegeEscalation", json!(false), false)]
    #[case("apps.DeploymentSpec", "replicas", json!(0), false)]
    #[case("core.EnvVar", "value", json!(""), true)]
    #[case("core.PersistentVolumeClaimSpec", "storageClassName", json!(""), false)]
    fn distinguishes_dropped_from_kept(
        #[case] type_name: &str,
        #[case] field: &str,
        #[case] value: Value,
        #[case] dropped: bool,
    ) {
        assert_eq!(is_dropped(type_name, field, &value), dropped);
    }

    #[rstest]
    fn tables_are_sorted_for_searching(
        #[values(DROPS_FALSE_AND_ZERO, KEEPS_EMPTY_STRING)] table: FieldsByType,
    ) {
        assert!(table.is_sorted_by_key(|row| row.0));
    }
}
