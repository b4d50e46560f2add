//! What mutating webhooks and controllers make of our objects is no change, and hides none.

use rstest::rstest;
use serde_json::{Value, json};

use super::mutating_webhook::admit;
use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

fn use_mirror(object: &Value) -> Value {
    let image = format!("mirror/{}", object.text(IMAGE).trim_start_matches("mirror/"));
    json!([{"op": "add", "path": IMAGE, "value": image}])
}

fn wrap_command(_: &Value) -> Value {
    json!([{"op": "add", "path": format!("{CONTAINER}/command"), "value": ["wrapper", "run"]}])
}

#[rstest]
#[case::a_job(job("x"), use_mirror)]
#[case::a_job_that_may_be_recreated(job("x").with("/metadata/annotations/kubemeld~1recreate", "true"), use_mirror)]
#[case::a_deployment(deployment("x"), use_mirror)]
#[case::a_whole_list(job("x").with_fields(CONTAINER, json!({"command": ["run"]})), wrap_command)]
fn a_rewrite_is_no_change(
    #[case] object: Value,
    #[case] rewrite: fn(&Value) -> Value,
    #[values(&["CREATE"][..], &["CREATE", "UPDATE"][..])] operations: &[&str],
) {
    let scenario = Scenario::new();
    let viewer = scenario.as_viewer();
    admit(&scenario, operations, rewrite);
    scenario.update([&object]).succeeds();
    let patch = &rewrite(&object)[0];
    assert_eq!(scenario.field(&object, patch.text("/path")), patch["value"]);

    scenario.assert_settled([&object]);
    viewer.assert_settled([&object]);
}

#[test]
fn a_rewrite_hides_neither_drift_nor_a_config_change() {
    let (scenario, web) = (Scenario::new(), deployment("web"));
    let viewer = scenario.as_viewer();
    admit(&scenario, &["CREATE", "UPDATE"], use_mirror);
    scenario.update([&web]).succeeds();

    scenario.set(&web, IMAGE, "debug");
    let shown = viewer.diff([&web]);
    assert!(
        shown.differs().stdout.contains("# drift by other-writer")
            && !shown.stdout.contains("# config change"),
        "{shown}"
    );
    scenario.update([&web]).succeeds();
    assert_eq!(scenario.field(&web, IMAGE), "mirror/server:1");

    viewer.diff([web.with(IMAGE, "server:2")]).differs();
    scenario.update([web.with(IMAGE, "server:2")]).succeeds();
    assert_eq!(scenario.field(&web, IMAGE), "mirror/server:2");
}

#[rstest]
#[case::of_a_service(service("x").with("/spec/ports/0/name", "web"), "/spec/ports", "port")]
#[case::the_only_one_without_a_name(service("x"), "/spec/ports", "port")]
#[case::of_a_container(
    deployment("x").with_fields(CONTAINER, json!({"ports": [{"name": "web", "containerPort": 80}]})),
    "/spec/template/spec/containers/0/ports",
    "containerPort"
)]
fn a_renumbered_port_is_put_back(#[case] object: Value, #[case] ports: &str, #[case] number: &str) {
    let scenario = Scenario::new();
    scenario.deploy([&object]);
    scenario.set(&object, &format!("{ports}/0/{number}"), 8080);
    scenario.deploy([&object]);
    assert_eq!(scenario.field(&object, ports).column(number), json!([80]));
}

#[test]
fn pull_secrets_merge_by_name() {
    let scenario = Scenario::new();
    let account =
        |name| object("v1", "ServiceAccount", "x").with("/imagePullSecrets", json!([{"name": name}]));
    scenario.deploy([account("old")]);
    scenario.set(&account("old"), "/imagePullSecrets/-", json!({"name": "platform"}));
    scenario.assert_settled([account("old")]);
    scenario.deploy([account("new")]);
    assert_eq!(
        scenario.field(&account("new"), "/imagePullSecrets").column("name"),
        json!(["new", "platform"])
    );
}

#[rstest]
#[case::data(config_map("x"), "/data")]
#[case::labels(config_map("x"), "/metadata/labels")]
#[case::a_templates_annotations(deployment("x"), "/spec/template/metadata/annotations")]
fn a_null_map_removes_only_our_entries(#[case] object: Value, #[case] map: &str) {
    let scenario = Scenario::new();
    scenario.deploy([object.with(map, json!({"ours": "1"}))]);
    scenario.set(&object, &format!("{map}/theirs"), "1");
    scenario.deploy([object.with(map, Value::Null)]);
    assert_eq!(scenario.field(&object, map), json!({"theirs": "1"}));
}

#[test]
fn an_empty_class_is_left_to_whoever_fills_it() {
    let scenario = Scenario::new();
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim = object("v1", "PersistentVolumeClaim", "x").with("/spec", spec);
    scenario.create(&claim.with("/spec/storageClassName", "standard"));
    scenario.deploy([claim.with("/spec/storageClassName", Value::Null)]);
    assert_eq!(scenario.field(&claim, "/spec/storageClassName"), "standard");
}
