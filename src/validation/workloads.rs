//! Deployments, StatefulSets, DaemonSets, ReplicaSets and PodDisruptionBudgets.

use super::field::{Field, NOT_NEGATIVE};
use super::metadata::misses;
use super::syntax::*;
use super::{Rule, rule};

const SPECS: &[&str] =
    &["apps.DaemonSetSpec", "apps.DeploymentSpec", "apps.ReplicaSetSpec", "apps.StatefulSetSpec"];

fn count_or_percentage(at: &Field) {
    at.within(NOT_NEGATIVE);
    at.must_be(PERCENTAGE);
}

/// Checks a count of pods, or a percentage of at most 100.
fn share_of_pods(at: &Field) {
    count_or_percentage(at);
    at.reject_if(percent(at.text()) > Some(100.0), "it may be at most 100%");
}

fn is_zero(at: &Field) -> bool {
    at.int() == Some(0) || percent(at.text()) == Some(0.0)
}

/// The types that must have a `spec`.
const WITH_SPECS: &[&str] = &[
    "apps.DaemonSet",
    "apps.Deployment",
    "apps.ReplicaSet",
    "apps.StatefulSet",
    "autoscaling.HorizontalPodAutoscaler",
    "batch.CronJob",
    "batch.Job",
    "batch.JobTemplateSpec",
    "core.PersistentVolumeClaim",
    "core.PersistentVolumeClaimTemplate",
    "core.Pod",
    "core.PodTemplateSpec",
];

pub const RULES: &[Rule] = &[
    rule("spec", WITH_SPECS, |at| _ = at.at("spec").present()),
    rule(
        "template",
        &[
            "apps.DaemonSetSpec",
            "apps.DeploymentSpec",
            "apps.ReplicaSetSpec",
            "apps.StatefulSetSpec",
            "batch.JobSpec",
        ],
        |at| _ = at.at("template").present(),
    ),
    rule("workload-selector", SPECS, |at| {
        let selector = at.at("selector");
        let is_empty = selector.at("matchLabels").is_blank() && selector.at("matchExpressions").is_blank();
        selector.reject_if(is_empty, "it must select by at least one label");
        let is_missed = misses(&selector, &at.at("template.metadata.labels"));
        selector.reject_if(is_missed, "it does not match the labels of the pod template");
    }),
    rule("replication-controller", &["core.ReplicationController"], |at| {
        let selector = at.at("spec.selector");
        let labels = at.at("spec.template.metadata.labels");
        at.at("spec.template").present();
        at.not_negative(&["spec.replicas"]);
        // With no selector, a ReplicationController selects by its template's labels.
        let is_missed = labels.is_blank()
            || selector.entries().any(|(key, wanted)| labels.value.get(key) != Some(wanted.value));
        selector.reject_if(is_missed, "it does not match the labels of the pod template");
    }),
    rule("workload-counts", SPECS, |at| at.not_negative(&["minReadySeconds", "ordinals.start", "replicas"])),
    rule("workload-history", &["apps.DaemonSetSpec", "apps.DeploymentSpec"], |at| {
        at.not_negative(&["revisionHistoryLimit"])
    }),
    rule("workload-restarts", SPECS, |at| {
        at.at("template.spec.restartPolicy").among(&["Always"]);
        at.at("template.spec.activeDeadlineSeconds").absent("in pods that keep running");
    }),
    rule("progress-deadline", &["apps.DeploymentSpec"], |at| {
        let deadline = at.at("progressDeadlineSeconds");
        let ready = at.at("minReadySeconds").int().unwrap_or(0);
        deadline.reject_if(
            deadline.int().unwrap_or(600) <= ready,
            "it must be above minReadySeconds, and is 600 by default",
        );
    }),
    rule("deployment-strategy", &["apps.DeploymentStrategy"], |at| {
        let [surge, unavailable] = [at.at("rollingUpdate.maxSurge"), at.at("rollingUpdate.maxUnavailable")];
        if at.at("type").text() == "Recreate" {
            return at.at("rollingUpdate").absent("with type: Recreate");
        }
        count_or_percentage(&surge);
        share_of_pods(&unavailable);
        unavailable.reject_if(is_zero(&surge) && is_zero(&unavailable), "it may not be 0 if maxSurge is");
    }),
    rule("daemon-set-strategy", &["apps.DaemonSetUpdateStrategy"], |at| {
        let [surge, unavailable] = [at.at("rollingUpdate.maxSurge"), at.at("rollingUpdate.maxUnavailable")];
        if at.at("type").text() != "OnDelete" {
            [&surge, &unavailable].into_iter().for_each(share_of_pods);
            let is_wrong = (is_zero(&surge) || !surge.is_set()) == is_zero(&unavailable);
            at.at("rollingUpdate").reject_if(
                is_wrong,
                "exactly one of maxSurge and maxUnavailable must be 0; by default they are 0 and 1",
            );
        }
    }),
    rule("stateful-set-strategy", &["apps.StatefulSetUpdateStrategy"], |at| match at.at("type").text() {
        "OnDelete" => at.at("rollingUpdate").absent("with type: OnDelete"),
        _ => at.not_negative(&["rollingUpdate.partition"]),
    }),
    rule("claim-retention", &["apps.StatefulSetPersistentVolumeClaimRetentionPolicy"], |at| {
        ["whenDeleted", "whenScaled"].into_iter().for_each(|field| at.at(field).among(&["Delete", "Retain"]));
    })
    .since(27),
    rule("stateful-set-name", &["apps.StatefulSet"], |at| at.at("metadata.name").is(DNS_LABEL)).since(27),
    rule("stateful-set-service", &["apps.StatefulSetSpec"], |at| at.at("serviceName").is(DNS_LABEL))
        .since(33),
    rule("budget", &["policy.PodDisruptionBudgetSpec"], |at| {
        at.at_most_one_of(&["maxUnavailable", "minAvailable"]);
        ["maxUnavailable", "minAvailable"].into_iter().for_each(|field| share_of_pods(&at.at(field)));
    }),
];
