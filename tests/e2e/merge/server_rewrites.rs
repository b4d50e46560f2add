//! The server rewrites what it is sent. That is never a change, and it never hides one.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

fn quantities() -> Value {
    let resources =
        json!({"limits": {"cpu": 2, "memory": "2048Mi"}, "requests": {"cpu": 0.25, "memory": "0.5Gi"}});
    deployment("quantities").with_fields(CONTAINER, json!({"resources": resources}))
}

fn string_data() -> Value {
    secret("string-data").with("/stringData/token", "correct horse")
}

fn empty_values() -> Value {
    deployment("empty-values")
        .with_fields(POD, json!({"tolerations": [], "nodeSelector": {}, "hostNetwork": false}))
        .with_fields(CONTAINER, json!({"command": [], "workingDir": "", "env": env("BLANK=")}))
}

fn nulls() -> Value {
    deployment("nulls")
        .with_fields("/spec", json!({"replicas": null, "strategy": null}))
        .with_fields(CONTAINER, json!({"command": null}))
        .with("/status", json!({}))
}

fn unallocated() -> Value {
    service("unallocated")
        .with_fields("/spec", json!({"type": "NodePort", "clusterIP": ""}))
        .with("/spec/ports/0/nodePort", 0)
}

fn claim_templates() -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "2048Mi"}}});
    let claims = json!([{"metadata": {"name": "disk"}, "spec": spec}]);
    workload("StatefulSet", "claims")
        .with_fields("/spec", json!({"serviceName": "db", "volumeClaimTemplates": claims}))
}

fn subjects() -> Value {
    role_binding("subjects", "viewer", "alice")
}

fn field_references() -> Value {
    let reference = json!({"fieldPath": "metadata.namespace"});
    let volume =
        json!({"name": "facts", "downwardAPI": {"items": [{"path": "namespace", "fieldRef": reference}]}});
    deployment("references")
        .with(ENV, json!([{"name": "NAMESPACE", "valueFrom": {"fieldRef": reference}}]))
        .with_fields(POD, json!({"volumes": [volume]}))
}

fn disruption_budget() -> Value {
    object("policy/v1", "PodDisruptionBudget", "budget")
        .with("/spec", json!({"maxUnavailable": "25%", "selector": {"matchLabels": {"app": "web"}}}))
}

#[rstest]
#[case::quantities(quantities())]
#[case::string_data(string_data())]
#[case::empty_values(empty_values())]
#[case::nulls(nulls())]
#[case::unallocated_addresses(unallocated())]
#[case::defaults_in_claim_templates(claim_templates())]
#[case::defaults_in_subjects(subjects())]
#[case::defaults_in_field_references(field_references())]
#[case::disruption_budget(disruption_budget())]
#[case::labels_generated_for_a_job(job("migrate"))]
fn a_rewritten_object_is_unchanged_even_for_a_user_who_may_only_read(#[case] object: Value) {
    let scenario = Scenario::new();
    scenario.deploy([&object]);
    scenario.grant("reader", &["get", "list"]);
    scenario.as_user("reader").assert_settled([&object]);
}

#[rstest]
#[case::in_a_replaced_list(subjects(), json!({"op": "add", "path": "/subjects/0/name", "value": "mallory"}), "mallory")]
#[case::in_a_quantity(
    quantities(),
    json!({"op": "add", "path": format!("{CONTAINER}/resources/limits/memory"), "value": "2G"}),
    "2G",
)]
#[case::in_text_that_looks_like_a_quantity(
    config_map("sizes").with("/data/heap", "1024Mi"),
    json!({"op": "add", "path": "/data/heap", "value": "1Gi"}),
    "1Gi",
)]
#[case::in_a_false_that_means_something(
    deployment("web").with_fields(POD, json!({"automountServiceAccountToken": false})),
    json!({"op": "remove", "path": format!("{POD}/automountServiceAccountToken")}),
    "automountServiceAccountToken",
)]
#[case::in_a_nested_false(
    deployment("web").with(&format!("{CONTAINER}/securityContext/allowPrivilegeEscalation"), false),
    json!({"op": "remove", "path": format!("{CONTAINER}/securityContext/allowPrivilegeEscalation")}),
    "allowPrivilegeEscalation",
)]
#[case::in_an_empty_struct_that_means_something(
    disruption_budget().with("/spec/selector", json!({})),
    json!({"op": "remove", "path": "/spec/selector"}),
    "selector",
)]
fn a_user_who_may_only_read_sees_drift(#[case] object: Value, #[case] edit: Value, #[case] shown: &str) {
    let scenario = Scenario::new();
    scenario.deploy([&object]);
    scenario.grant("reader", &["get", "list"]);
    scenario.edit(&object, json!([edit]));
    let diff = scenario.as_user("reader").diff([&object]);
    assert!(diff.differs().stdout.contains(shown), "{diff}");
}

#[test]
fn a_namespace_on_a_cluster_wide_object_is_ignored() {
    let scenario = Scenario::new();
    let role = object(RBAC, "ClusterRole", &format!("shop:{}", scenario.namespace));
    scenario.deploy([role.with("/metadata/namespace", "anywhere")]);
    assert_eq!(scenario.field(&role, "/metadata/namespace"), Value::Null);
}

#[test]
fn aggregated_rules_belong_to_the_controller() {
    let scenario = Scenario::new();
    let role = object(RBAC, "ClusterRole", &scenario.namespace)
        .with("/rules", json!([]))
        .with("/aggregationRule/clusterRoleSelectors", json!([{"matchLabels": {"part-of": "shop"}}]));
    scenario.deploy([&role]);
    scenario.set(
        &role,
        "/rules",
        json!([{"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["list"]}]),
    );
    scenario.assert_settled([&role]);
}

#[test]
fn an_empty_ca_bundle_belongs_to_whoever_fills_it() {
    let scenario = Scenario::new();
    let bundle = "/webhooks/0/clientConfig/caBundle";
    let hook = webhook("Validating", &scenario.namespace).with(bundle, "");
    scenario.deploy([&hook]);
    scenario.set(&hook, bundle, base64("injected"));
    scenario.assert_settled([&hook]);
    scenario.deploy([hook.with("/webhooks/0/timeoutSeconds", 3)]);
    assert_eq!(scenario.field(&hook, bundle), base64("injected"));
}

#[test]
fn what_controllers_add_is_not_a_change() {
    let scenario = Scenario::new();
    let web = deployment("web");
    scenario.deploy([&web]);
    scenario.set(&web, "/metadata/annotations/deployment.kubernetes.io~1revision", "12");
    scenario.set(&web, "/spec/template/metadata/annotations", json!({"example.com/restarted": "today"}));
    scenario.set_status(&web, json!({"replicas": 2, "readyReplicas": 1}));
    scenario.assert_settled([&web]);
}
