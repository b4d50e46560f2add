//! What the server puts into a field of a built-in type that is left out. Its schema has few of these.

use serde_json::{Value, json};

use crate::format::json::{entries, text};

/// The defaults that are always the same: the type, the field, and the value in JSON. The fields of a `{}`
/// get their own defaults.
const CONSTANT: &[(&str, &str, &str)] = &[
    ("admissionregistration.MatchResources", "matchPolicy", r#""Equivalent""#),
    ("admissionregistration.MatchResources", "namespaceSelector", "{}"),
    ("admissionregistration.MatchResources", "objectSelector", "{}"),
    ("admissionregistration.MutatingWebhook", "failurePolicy", r#""Fail""#),
    ("admissionregistration.MutatingWebhook", "matchPolicy", r#""Equivalent""#),
    ("admissionregistration.MutatingWebhook", "namespaceSelector", "{}"),
    ("admissionregistration.MutatingWebhook", "objectSelector", "{}"),
    ("admissionregistration.MutatingWebhook", "reinvocationPolicy", r#""Never""#),
    ("admissionregistration.MutatingWebhook", "timeoutSeconds", "10"),
    ("admissionregistration.NamedRuleWithOperations", "scope", r#""*""#),
    ("admissionregistration.RuleWithOperations", "scope", r#""*""#),
    ("admissionregistration.ServiceReference", "port", "443"),
    ("admissionregistration.ValidatingAdmissionPolicySpec", "failurePolicy", r#""Fail""#),
    ("admissionregistration.ValidatingWebhook", "failurePolicy", r#""Fail""#),
    ("admissionregistration.ValidatingWebhook", "matchPolicy", r#""Equivalent""#),
    ("admissionregistration.ValidatingWebhook", "namespaceSelector", "{}"),
    ("admissionregistration.ValidatingWebhook", "objectSelector", "{}"),
    ("admissionregistration.ValidatingWebhook", "timeoutSeconds", "10"),
    ("apiextensions.CustomResourceDefinitionSpec", "conversion", r#"{"strategy": "None"}"#),
    ("apiextensions.ServiceReference", "port", "443"),
    ("apiregistration.ServiceReference", "port", "443"),
    ("apps.DaemonSetSpec", "revisionHistoryLimit", "10"),
    ("apps.DaemonSetSpec", "updateStrategy", "{}"),
    ("apps.DaemonSetUpdateStrategy", "type", r#""RollingUpdate""#),
    ("apps.DeploymentSpec", "progressDeadlineSeconds", "600"),
    ("apps.DeploymentSpec", "revisionHistoryLimit", "10"),
    ("apps.DeploymentSpec", "strategy", "{}"),
    ("apps.DeploymentStrategy", "type", r#""RollingUpdate""#),
    ("apps.RollingUpdateDaemonSet", "maxSurge", "0"),
    ("apps.RollingUpdateDaemonSet", "maxUnavailable", "1"),
    ("apps.RollingUpdateDeployment", "maxSurge", r#""25%""#),
    ("apps.RollingUpdateDeployment", "maxUnavailable", r#""25%""#),
    ("apps.RollingUpdateStatefulSetStrategy", "partition", "0"),
    ("apps.StatefulSetPersistentVolumeClaimRetentionPolicy", "whenDeleted", r#""Retain""#),
    ("apps.StatefulSetPersistentVolumeClaimRetentionPolicy", "whenScaled", r#""Retain""#),
    ("apps.StatefulSetSpec", "persistentVolumeClaimRetentionPolicy", "{}"),
    ("apps.StatefulSetSpec", "podManagementPolicy", r#""OrderedReady""#),
    ("apps.StatefulSetSpec", "revisionHistoryLimit", "10"),
    ("apps.StatefulSetSpec", "updateStrategy", r#"{"rollingUpdate": {}}"#),
    ("apps.StatefulSetUpdateStrategy", "type", r#""RollingUpdate""#),
    ("autoscaling.HorizontalPodAutoscalerSpec", "minReplicas", "1"),
    ("batch.CronJobSpec", "concurrencyPolicy", r#""Allow""#),
    ("batch.CronJobSpec", "failedJobsHistoryLimit", "1"),
    ("batch.CronJobSpec", "successfulJobsHistoryLimit", "3"),
    ("batch.CronJobSpec", "suspend", "false"),
    ("core.ClientIPConfig", "timeoutSeconds", "10800"),
    ("core.ConfigMapVolumeSource", "defaultMode", "420"),
    ("core.Container", "terminationMessagePath", r#""/dev/termination-log""#),
    ("core.Container", "terminationMessagePolicy", r#""File""#),
    ("core.DownwardAPIVolumeSource", "defaultMode", "420"),
    ("core.GRPCAction", "service", r#""""#),
    ("core.HTTPGetAction", "path", r#""/""#),
    ("core.HTTPGetAction", "scheme", r#""HTTP""#),
    ("core.HostPathVolumeSource", "type", r#""""#),
    ("core.ObjectFieldSelector", "apiVersion", r#""v1""#),
    ("core.PersistentVolumeClaim", "apiVersion", r#""v1""#),
    ("core.PersistentVolumeClaim", "kind", r#""PersistentVolumeClaim""#),
    ("core.PersistentVolumeClaimSpec", "volumeMode", r#""Filesystem""#),
    ("core.PersistentVolumeClaimStatus", "phase", r#""Pending""#),
    ("core.PersistentVolumeSpec", "persistentVolumeReclaimPolicy", r#""Retain""#),
    ("core.PersistentVolumeSpec", "volumeMode", r#""Filesystem""#),
    ("core.PodSpec", "dnsPolicy", r#""ClusterFirst""#),
    ("core.PodSpec", "restartPolicy", r#""Always""#),
    ("core.PodSpec", "schedulerName", r#""default-scheduler""#),
    ("core.PodSpec", "securityContext", "{}"),
    ("core.PodSpec", "terminationGracePeriodSeconds", "30"),
    ("core.Probe", "failureThreshold", "3"),
    ("core.Probe", "periodSeconds", "10"),
    ("core.Probe", "successThreshold", "1"),
    ("core.Probe", "timeoutSeconds", "1"),
    ("core.ProjectedVolumeSource", "defaultMode", "420"),
    ("core.ResourceFieldSelector", "divisor", r#""0""#),
    ("core.Secret", "type", r#""Opaque""#),
    ("core.SecretVolumeSource", "defaultMode", "420"),
    ("core.ServiceAccountTokenProjection", "expirationSeconds", "3600"),
    ("core.ServiceSpec", "sessionAffinity", r#""None""#),
    ("core.ServiceSpec", "type", r#""ClusterIP""#),
    ("networking.NetworkPolicyPort", "protocol", r#""TCP""#),
    ("rbac.RoleRef", "apiGroup", r#""rbac.authorization.k8s.io""#),
    ("resource.ExactDeviceRequest", "allocationMode", r#""ExactCount""#),
    ("scheduling.PriorityClass", "preemptionPolicy", r#""PreemptLowerPriority""#),
    ("storage.CSIDriverSpec", "attachRequired", "true"),
    ("storage.CSIDriverSpec", "volumeLifecycleModes", r#"["Persistent"]"#),
    ("storage.StorageClass", "reclaimPolicy", r#""Delete""#),
    ("storage.StorageClass", "volumeBindingMode", r#""Immediate""#),
];

/// The defaults that follow from other fields of their struct: the type, the field, and its source fields.
/// The server works one out only where it is absent.
pub const DERIVED: &[(&str, &str, &[&str])] = &[
    ("apps.StatefulSetUpdateStrategy", "rollingUpdate", &["type"]),
    ("batch.JobSpec", "backoffLimit", &["backoffLimitPerIndex"]),
    ("batch.JobSpec", "completions", &["parallelism"]),
    ("batch.JobSpec", "podReplacementPolicy", &["podFailurePolicy"]),
    ("core.Container", "imagePullPolicy", &["image"]),
    ("core.ImageVolumeSource", "pullPolicy", &["reference"]),
    ("core.ReplicationControllerSpec", "selector", &["template"]),
    ("core.ServiceSpec", "allocateLoadBalancerNodePorts", &["type"]),
    ("core.ServiceSpec", "externalTrafficPolicy", &["type"]),
    ("core.ServiceSpec", "internalTrafficPolicy", &["type"]),
    ("core.ServiceSpec", "sessionAffinityConfig", &["sessionAffinity"]),
    ("networking.NetworkPolicySpec", "policyTypes", &["egress"]),
];

/// Gives the default of `field` in `siblings`, which is of the type `type_name`, in an object of the type
/// `root`.
pub fn of(root: &str, type_name: &str, field: &str, siblings: &Value) -> Option<Value> {
    match (type_name, field) {
        ("apps.DaemonSetUpdateStrategy" | "apps.DeploymentStrategy", "rollingUpdate") => {
            ["", "RollingUpdate"].contains(&text(&siblings["type"])).then(|| json!({}))
        }
        ("apps.StatefulSetUpdateStrategy", "rollingUpdate") => siblings["type"].is_null().then(|| json!({})),
        // A CronJob's template gets none.
        ("batch.JobSpec", _) if root == "batch.Job" => of_job(field, siblings),
        ("core.ServiceSpec", _) if field != "type" && field != "sessionAffinity" => {
            of_service(field, siblings)
        }
        ("apiextensions.CustomResourceDefinitionNames", "listKind") => {
            Some(format!("{}List", text(&siblings["kind"])).into())
        }
        ("apiextensions.CustomResourceDefinitionNames", "singular") => {
            Some(text(&siblings["kind"]).to_lowercase().into())
        }
        ("core.ImageVolumeSource", "pullPolicy") => Some(pull_policy(text(&siblings["reference"])).into()),
        ("core.PodSpec", "enableServiceLinks") if root == "core.Pod" => Some(true.into()),
        ("core.ReplicationControllerSpec", "selector") => {
            siblings["template"]["metadata"].get("labels").cloned()
        }
        ("core.ResourceRequirements", "requests") if root == "core.Pod" => siblings.get("limits").cloned(),
        ("core.ServicePort", "targetPort") => siblings.get("port").cloned(),
        ("core.Volume", "emptyDir") => {
            siblings.as_object()?.keys().all(|key| key == "name" || key == field).then(|| json!({}))
        }
        ("networking.NetworkPolicySpec", "policyTypes") => Some(if entries(&siblings["egress"]).is_empty() {
            json!(["Ingress"])
        } else {
            json!(["Ingress", "Egress"])
        }),
        ("rbac.Subject", "apiGroup") => {
            (siblings["kind"] != "ServiceAccount").then(|| "rbac.authorization.k8s.io".into())
        }
        ("resource.ExactDeviceRequest", "count") => (siblings["allocationMode"] != "All").then(|| 1.into()),
        ("core.Container", "imagePullPolicy") => Some(pull_policy(text(&siblings["image"])).into()),
        ("core.PodSpec", "serviceAccount") => siblings.get("serviceAccountName").cloned(),
        ("core.PodSpec", "serviceAccountName") => siblings.get("serviceAccount").cloned(),
        _ => {
            let (.., value) = CONSTANT.iter().find(|row| (row.0, row.1) == (type_name, field))?;
            value.parse().ok()
        }
    }
}

fn of_job(field: &str, spec: &Value) -> Option<Value> {
    Some(match field {
        "backoffLimit" => if spec["backoffLimitPerIndex"].is_null() { 6 } else { i32::MAX }.into(),
        "completionMode" => "NonIndexed".into(),
        "completions" if spec["parallelism"].is_null() => 1.into(),
        "manualSelector" | "suspend" => false.into(),
        "parallelism" => 1.into(),
        "podReplacementPolicy" => {
            if spec["podFailurePolicy"].is_null() { "TerminatingOrFailed" } else { "Failed" }.into()
        }
        _ => return None,
    })
}

fn of_service(field: &str, spec: &Value) -> Option<Value> {
    Some(match (field, text(&spec["type"])) {
        ("allocateLoadBalancerNodePorts", "LoadBalancer") => true.into(),
        ("externalTrafficPolicy", "LoadBalancer" | "NodePort") => "Cluster".into(),
        ("internalTrafficPolicy", variant) if variant != "ExternalName" => "Cluster".into(),
        ("sessionAffinityConfig", _) if spec["sessionAffinity"] == "ClientIP" => json!({"clientIP": {}}),
        _ => return None,
    })
}

/// Gives the default pull policy, which follows from the image's tag.
fn pull_policy(image: &str) -> &'static str {
    let (name, has_digest) = image.split_once('@').map_or((image, false), |(name, _)| (name, true));
    match name.rsplit('/').next().and_then(|last| last.split_once(':')) {
        Some((_, "latest")) => "Always",
        None if !has_digest => "Always",
        _ => "IfNotPresent",
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("web", "Always")]
    #[case("registry.test:5000/web", "Always")]
    #[case("web:latest@sha256:00", "Always")]
    #[case("web:1", "IfNotPresent")]
    #[case("web@sha256:00", "IfNotPresent")]
    fn the_pull_policy_follows_the_tag(#[case] image: &str, #[case] policy: &str) {
        assert_eq!(super::pull_policy(image), policy);
    }
}
