//! `delete FILE` deletes a config's objects in reverse order.

use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::{Edit, Outcome, Running, Scenario};

fn delete(scenario: &Scenario, objects: &[Value], flags: &[&str]) -> Outcome {
    scenario.with_flags(flags).run(&["delete", scenario.sandbox.config(objects)])
}

#[test]
fn it_goes_in_reverse_and_can_be_repeated() {
    let scenario = Scenario::new();
    let role = object(RBAC, "ClusterRole", &scenario.namespace);
    let objects = [role, config_map("settings"), deployment("web"), secret("late").with(WAVE, "1")];
    objects.iter().for_each(|object| scenario.create(object));
    scenario.create(&config_map("bystander"));

    let (outcome, writes) = scenario.writes_during(|| delete(&scenario, &objects, &[]));

    assert_eq!(outcome.succeeds().changes()[1], format!("Deleting deployments {}.web", scenario.namespace));
    let order: Vec<_> = writes.iter().map(|write| &write.resource).collect();
    assert_eq!(order, ["secrets", "deployments", "configmaps", "clusterroles"]);
    assert!(
        !objects.iter().any(|object| scenario.exists(object)) && scenario.exists(&config_map("bystander"))
    );
    delete(&scenario, &objects, &[]).is_silent();
}

#[test]
fn a_kind_that_is_gone_is_no_error() {
    let scenario = Scenario::new();
    let kind = crd(&scenario.namespace, "Relic", json!({}));
    let objects = [instance(&kind, "vase", json!({})), kind];

    delete(&scenario, &objects, &[]).is_silent();
    delete(&scenario, &objects[..1], &[]).is_silent();
}

#[test]
fn an_api_version_that_is_gone_still_finds_the_object() {
    let scenario = Scenario::new();
    scenario.create(&deployment("web"));

    delete(&scenario, &[deployment("web").with("/apiVersion", "apps/v1beta1")], &[]).succeeds();

    assert!(!scenario.exists(&deployment("web")));
}

#[test]
fn a_dry_run_only_says_what_would_go() {
    let scenario = Scenario::new();
    scenario.create(&config_map("here"));
    for flag in ["--dry-run", "--dry-run=server"] {
        let outcome = delete(&scenario, &[config_map("here"), config_map("absent")], &[flag]);
        assert_eq!(
            outcome.succeeds().changes(),
            [format!("Deleting configmaps {}.here (dry-run)", scenario.namespace)]
        );
        assert!(scenario.exists(&config_map("here")));
    }
}

#[test]
fn a_job_takes_its_pods_with_it() {
    let scenario = Scenario::new();
    scenario.create(&job("migrate"));

    delete(&scenario, &[job("migrate")], &[]).succeeds();

    // Orphaning them, as the server does by default, would leave the Job held by a finalizer.
    assert!(!scenario.exists(&job("migrate")));
}

#[test]
fn the_grace_period_is_passed_on_and_can_be_cut_short() {
    let scenario = Scenario::new();
    let running = [pod("web", "web").with("/spec/nodeName", "node")];
    scenario.create(&running[0]);

    delete(&scenario, &running, &["--grace-period", "600"]).succeeds();
    assert_eq!(scenario.field(&running[0], "/metadata/deletionGracePeriodSeconds"), 600);

    delete(&scenario, &running, &["--grace-period", "0"]).succeeds();
    assert!(!scenario.exists(&running[0]));
}

#[test]
fn wait_holds_back_the_next_stage_and_names_the_finalizer() {
    let scenario = Scenario::new();
    let objects =
        [deployment("web").with("/metadata/finalizers", json!(["example.com/hold"])), config_map("settings")];
    scenario.update(&objects).succeeds();

    delete(&scenario, &objects, &["--wait", "--timeout", "1s"]).fails_with(&["web", "example.com/hold"]);
    assert!(scenario.exists(&objects[1]));

    let run = Running::start(&scenario, &["delete", scenario.sandbox.config(&objects), "--wait"]);
    run.await_text("Deleting deployments");
    scenario.set(&objects[0], "/metadata/finalizers", json!([]));
    run.finish().succeeds();
    assert!(!objects.iter().any(|object| scenario.exists(object)));
}

#[test]
fn a_rejection_names_the_object_and_stops_later_stages() {
    let scenario = Scenario::new();
    let objects = [deployment("web"), config_map("settings")];
    scenario.update(&objects).succeeds();
    scenario.grant("reader", &["get"]);

    let (outcome, writes) = scenario.writes_during(|| delete(&scenario.as_user("reader"), &objects, &[]));

    outcome.fails_with(&["web", "forbidden"]);
    assert_eq!(writes.len(), 1);
}
