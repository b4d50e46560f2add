//! Where an autoscaler manages a workload, `replicas` is written only when its config changes.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

fn web(replicas: u32) -> Value {
    deployment("web").with("/spec/replicas", replicas)
}

fn autoscaler() -> Value {
    let workload = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    object("autoscaling/v2", "HorizontalPodAutoscaler", "web")
        .with("/spec", json!({"scaleTargetRef": workload, "maxReplicas": 20}))
}

fn scale_to_nine(s: &Scenario) {
    s.send("PATCH", &web(0), "/scale", Some(&json!({"spec": {"replicas": 9}})));
}

fn replicas(s: &Scenario) -> Value {
    s.field(&web(0), "/spec/replicas")
}

#[rstest]
fn its_count_stays_until_the_config_changes(#[values(false, true)] is_in_config: bool) {
    let s = Scenario::new();
    let config =
        |workload: Value| Vec::from_iter([workload].into_iter().chain(is_in_config.then(autoscaler)));
    if !is_in_config {
        s.create(&autoscaler());
    }
    s.deploy(config(web(2)));
    scale_to_nine(&s);

    s.assert_settled(config(web(2)));
    s.as_viewer().diff(config(web(2))).is_silent();
    assert!(!s.run(&["status", "app.jsonnet"]).stdout.contains("drift"));
    s.deploy(config(web(2).with(IMAGE, "server:2")));
    assert_eq!(replicas(&s), 9);

    s.deploy(config(web(3)));
    assert_eq!(replicas(&s), 3);
}

#[test]
fn with_no_autoscaler_a_scaled_count_is_drift() {
    let s = Scenario::new();
    s.deploy([web(2)]);
    scale_to_nine(&s);

    assert!(s.run(&["status", "app.jsonnet"]).stdout.contains("spec.replicas"));
    s.deploy([web(2)]);

    assert_eq!(replicas(&s), 2);
}

#[test]
fn the_configs_count_returns_when_the_autoscaler_is_collected() {
    let s = Scenario::new();
    let s = s.with_flags(&["--gc-tag", &s.namespace]);
    s.deploy([web(2), autoscaler()]);
    scale_to_nine(&s);

    s.deploy([web(2)]);

    assert_eq!(replicas(&s), 2);
}

#[test]
fn a_recreated_workload_keeps_the_autoscalers_count() {
    let s = Scenario::new();
    s.deploy([web(2), autoscaler()]);
    scale_to_nine(&s);
    let reselected =
        web(2).with("/spec/selector/matchLabels/tier", "a").with("/spec/template/metadata/labels/tier", "a");

    s.with_flags(&["--force"]).update([reselected, autoscaler()]).succeeds();

    assert_eq!(replicas(&s), 9);
}

#[test]
fn a_saved_plan_that_collects_the_autoscaler_puts_the_count_back() {
    let s = Scenario::new();
    let tagged = s.with_flags(&["--gc-tag", &s.namespace]);
    tagged.deploy([web(2), autoscaler()]);
    scale_to_nine(&s);
    tagged.with_flags(&["--save-plan", "a.plan"]).diff([web(2)]).differs();

    s.run(&["update", "--plan", "a.plan"]).succeeds();

    assert_eq!(replicas(&s), 2);
}

#[test]
fn an_autoscaler_that_garbage_collection_spares_keeps_its_count() {
    let s = Scenario::new();
    let s = s.with_flags(&["--gc-tag", &s.namespace]);
    s.deploy([web(2), autoscaler().with("/metadata/annotations/helm.sh~1resource-policy", "keep")]);
    scale_to_nine(&s);

    s.assert_settled([web(2)]);
}
