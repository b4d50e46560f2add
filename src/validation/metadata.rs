//! Names, labels, annotations and selectors.

use super::field::Field;
use super::syntax::*;
use super::{ANY_OBJECT, Rule, rule};

const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// The kinds whose names must be DNS subdomains. Other built-in kinds take almost any name, or have a rule of
/// their own.
const NAMED_AS_SUBDOMAINS: &[&str] = &[
    "admissionregistration.MutatingWebhookConfiguration",
    "admissionregistration.ValidatingAdmissionPolicy",
    "admissionregistration.ValidatingAdmissionPolicyBinding",
    "admissionregistration.ValidatingWebhookConfiguration",
    "apps.DaemonSet",
    "apps.Deployment",
    "apps.ReplicaSet",
    "apps.StatefulSet",
    "autoscaling.HorizontalPodAutoscaler",
    "batch.CronJob",
    "batch.Job",
    "coordination.Lease",
    "core.ConfigMap",
    "core.Endpoints",
    "core.LimitRange",
    "core.PersistentVolume",
    "core.PersistentVolumeClaim",
    "core.Pod",
    "core.PodTemplate",
    "core.ReplicationController",
    "core.ResourceQuota",
    "core.Secret",
    "core.ServiceAccount",
    "discovery.EndpointSlice",
    "networking.Ingress",
    "networking.IngressClass",
    "networking.NetworkPolicy",
    "node.RuntimeClass",
    "scheduling.PriorityClass",
    "storage.StorageClass",
];

/// Gives `metadata.name` if `at` is the object itself, and not a template in it.
pub fn own_name<'a>(at: &Field<'a>) -> Option<Field<'a>> {
    std::ptr::eq(at.value, &at.inspection.object.0).then(|| at.at("metadata.name"))
}

pub fn labels(at: &Field) {
    at.keys_are(QUALIFIED_NAME);
    // The server overwrites this one.
    let is_given = |key| key == "kubernetes.io/metadata.name" && at.inspection.object.is("", "Namespace");
    at.entries().filter(|(key, _)| !is_given(*key)).for_each(|(_, value)| value.is(LABEL_VALUE));
}

fn annotations(at: &Field) {
    at.keys_are(ANNOTATION_KEY);
    let bytes: usize = at.entries().map(|(key, value)| key.len() + value.text().len()).sum();
    at.reject_if(bytes > MAX_ANNOTATION_BYTES, "together they may have at most 256 KiB");
}

/// Whether a label selector, which may be invalid, certainly does not match these labels.
pub fn misses(selector: &Field, labels: &Field) -> bool {
    let value_of = |key: &str| labels.value.get(key).map(crate::format::json::text);
    let fails = |term: Field| {
        let value = value_of(term.at("key").text());
        let is_listed = term.at("values").items().any(|listed| Some(listed.text()) == value);
        match term.at("operator").text() {
            "In" => !is_listed,
            "NotIn" => is_listed,
            "Exists" => value.is_none(),
            "DoesNotExist" => value.is_some(),
            _ => false,
        }
    };
    selector.at("matchLabels").entries().any(|(key, wanted)| value_of(key) != Some(wanted.text()))
        || selector.at("matchExpressions").items().any(fails)
}

/// Checks that a selector requirement has `values` just when its operator takes them.
pub fn values_fit_operator(term: &Field) {
    match term.at("operator").text() {
        "In" | "NotIn" => _ = term.at("values").required(),
        "Exists" | "DoesNotExist" => term.at("values").forbidden("with this operator"),
        _ => {}
    }
}

pub const RULES: &[Rule] = &[
    rule("name", NAMED_AS_SUBDOMAINS, |at| {
        if let Some(name) = own_name(at) {
            name.is(SUBDOMAIN);
        }
    }),
    rule("custom-name", &[ANY_OBJECT], |at| {
        if at.inspection.is_custom {
            at.at("metadata.name").is(SUBDOMAIN);
        }
    }),
    rule("namespace-name", &["core.Namespace"], |at| at.at("metadata.name").is(DNS_LABEL)),
    rule("pod-security-level", &["core.Namespace"], |at| {
        for mode in [
            "pod-security.kubernetes.io/audit",
            "pod-security.kubernetes.io/enforce",
            "pod-security.kubernetes.io/warn",
        ] {
            at.at("metadata.labels").key(mode).among(&["baseline", "privileged", "restricted"]);
        }
    }),
    rule("namespace", &[ANY_OBJECT], |at| at.at("metadata.namespace").is(DNS_LABEL)),
    rule("labels", &[ANY_OBJECT, "core.PodTemplateSpec", "core.PersistentVolumeClaimTemplate"], |at| {
        labels(&at.at("metadata.labels"));
    }),
    rule("annotations", &[ANY_OBJECT, "core.PodTemplateSpec"], |at| {
        annotations(&at.at("metadata.annotations"))
    }),
    rule("finalizers", &[ANY_OBJECT], |at| {
        for finalizer in at.at("metadata.finalizers").items() {
            finalizer.must_be(QUALIFIED_NAME);
            let is_known = ["kubernetes", "orphan", "foregroundDeletion"].contains(&finalizer.text());
            let is_strict =
                ["", "apps", "batch"].contains(&at.inspection.object.group()) && at.value["kind"] != "Event";
            finalizer.reject_if(
                is_strict && !is_known && !finalizer.text().contains('/'),
                "it needs a domain and `/` before it",
            );
        }
    }),
    rule("owners", &[ANY_OBJECT], |at| {
        let owners = at.at("metadata.ownerReferences");
        for owner in owners.items() {
            ["apiVersion", "kind", "name", "uid"]
                .into_iter()
                .for_each(|field| _ = owner.at(field).required());
        }
        let controllers = owners.items().filter(|owner| owner.at("controller").is_true());
        let uids = Vec::from_iter(controllers.map(|owner| owner.at("uid").text()));
        owners.reject_if(uids.iter().any(|uid| *uid != uids[0]), "only one may be the controller");
    }),
    rule("selector-labels", &["meta.LabelSelector"], |at| labels(&at.at("matchLabels"))),
    rule("selector-terms", &["meta.LabelSelectorRequirement"], |at| {
        at.at("key").required().is(QUALIFIED_NAME);
        at.at("operator").required().among(&["In", "NotIn", "Exists", "DoesNotExist"]);
        values_fit_operator(at);
    }),
    rule("selector-values", &["meta.LabelSelectorRequirement"], |at| {
        at.at("values").items().for_each(|value| value.is(LABEL_VALUE));
    })
    .since(27),
];
