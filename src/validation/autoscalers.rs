//! HorizontalPodAutoscalers.

use super::field::{Field, POSITIVE};
use super::syntax::PATH_SEGMENT;
use super::{Rule, rule};

const SOURCES: [(&str, &str); 5] = [
    ("ContainerResource", "containerResource"),
    ("External", "external"),
    ("Object", "object"),
    ("Pods", "pods"),
    ("Resource", "resource"),
];

fn target_has_one_of(at: &Field, fields: &[&str]) {
    if at.at("target").is_set() {
        at.at("target").one_of(fields);
    }
}

pub const RULES: &[Rule] = &[
    rule("autoscaler-replicas", &["autoscaling.HorizontalPodAutoscalerSpec"], |at| {
        // With a feature gate, these metrics can scale to zero.
        let may_be_zero =
            at.at("metrics").items().any(|one| ["External", "Object"].contains(&one.at("type").text()));
        at.at("minReplicas").within(i64::from(!may_be_zero)..=i64::MAX);
        let most = at.at("maxReplicas");
        most.present().within(POSITIVE);
        most.reject_if(
            most.int() > Some(0) && most.int() < at.at("minReplicas").int(),
            "it may not be below minReplicas",
        );
        at.at("targetCPUUtilizationPercentage").within(POSITIVE);
    }),
    rule("autoscaler-target", &["autoscaling.CrossVersionObjectReference"], |at| {
        ["kind", "name"].into_iter().for_each(|field| at.at(field).required().is(PATH_SEGMENT));
    }),
    rule("autoscaler-target-group", &["autoscaling.HorizontalPodAutoscalerSpec"], |at| {
        let version = at.at("scaleTargetRef.apiVersion");
        let kind = at.at("scaleTargetRef.kind").text();
        let lacks_group = kind != "ReplicationController" && !version.text().contains('/');
        version.reject_if(lacks_group, "it must name a group, as apps/v1 does");
    })
    .since(34),
    rule("metric-source", &["autoscaling.MetricSpec"], |at| {
        at.at("type").required().among(&SOURCES.map(|(name, _)| name));
        at.at_most_one_of(&SOURCES.map(|(_, field)| field));
        if let Some((_, field)) = SOURCES.into_iter().find(|(name, _)| *name == at.at("type").text()) {
            at.at(field).present();
        }
    }),
    rule("metric-target", &["autoscaling.MetricTarget"], |at| {
        at.at("type").required().among(&["AverageValue", "Utilization", "Value"]);
        at.at("averageUtilization").within(POSITIVE);
        for amount in [at.at("value"), at.at("averageValue")] {
            amount.reject_if(amount.quantity().is_some_and(|amount| amount <= 0), "it must be above 0");
        }
    }),
    rule(
        "resource-metric",
        &["autoscaling.ContainerResourceMetricSource", "autoscaling.ResourceMetricSource"],
        |at| {
            target_has_one_of(at, &["averageUtilization", "averageValue"]);
        },
    ),
    rule("external-metric", &["autoscaling.ExternalMetricSource"], |at| {
        target_has_one_of(at, &["averageValue", "value"])
    }),
    rule("pods-metric", &["autoscaling.PodsMetricSource"], |at| _ = at.at("target.averageValue").present()),
    rule("scaling-rules", &["autoscaling.HPAScalingRules"], |at| {
        at.at("stabilizationWindowSeconds").within(0..=3600);
        at.at("policies")
            .reject_if(at.at("policies").value.as_array().is_some_and(Vec::is_empty), "it may not be empty");
        at.at("selectPolicy").among(&["Disabled", "Max", "Min"]);
    }),
    rule("scaling-policy", &["autoscaling.HPAScalingPolicy"], |at| {
        at.at("type").required().among(&["Percent", "Pods"]);
        at.at("value").present().within(POSITIVE);
        at.at("periodSeconds").present().within(1..=1800);
    }),
];
