//! `--dry-run=server` and `--preflight` have the server check each change.

use rstest::rstest;
use serde_json::json;

use crate::harness::gc::collecting;
use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

#[rstest]
fn every_rejection_is_reported_before_any_write(#[values("--dry-run=server", "--preflight")] flag: &str) {
    let scenario = Scenario::new();
    scenario.update([job("migrate")]).succeeds();
    let objects = [
        config_map("fine"),
        deployment("web").with("/spec/replicas", -1),
        job("migrate").with(IMAGE, "server:2"),
    ];
    scenario.with_flags(&["--dry-run"]).update(&objects[..2]).succeeds();

    let outcome = scenario.without_writing(|| scenario.with_flags(&[flag]).update(&objects));

    outcome.fails_with(&["web: spec.replicas", "migrate: spec.template"]);
}

#[test]
fn preflight_sends_each_change_as_a_dry_run_and_then_for_real() {
    let scenario = collecting(&Scenario::new());
    scenario.update([config_map("changed"), config_map("dropped")]).succeeds();
    let next = [config_map("changed").with("/data/colour", "blue"), config_map("new")];

    let (outcome, mut requests) =
        scenario.requests_during(|| scenario.with_flags(&["--preflight"]).update(&next));

    outcome.succeeds();
    requests.retain(|request| request.resource == "configmaps" && !request.is_for_app_state());
    requests.retain(|request| ["create", "update", "delete"].contains(&&*request.verb));
    let real: Vec<_> = requests.iter().map(|request| request.is_write()).collect();
    assert_eq!(real, [false, false, false, true, true, true]);
    scenario.assert_settled(&next);
}

#[test]
fn a_deletion_that_would_be_refused_stops_the_writes_too() {
    let scenario = collecting(&Scenario::new());
    scenario.update([config_map("old")]).succeeds();
    scenario.grant("nobody", &["get", "list", "create"]);
    let limited = scenario.as_user("nobody").with_flags(&["--preflight"]);

    scenario.without_writing(|| limited.update([config_map("new")])).fails_with(&["old", "cannot delete"]);
}

#[test]
fn what_needs_an_object_from_the_same_run_is_skipped_aloud() {
    let scenario = Scenario::new();
    let (new, kind) = (format!("{}-new", scenario.namespace), crd(&scenario.namespace, "Crate", json!({})));
    let objects = [
        namespace(&new),
        config_map("inside").with("/metadata/namespace", &*new),
        instance(&kind, "custom", json!({})),
        kind,
        object("scheduling.k8s.io/v1", "PriorityClass", &new).with("/value", 1),
        pod("urgent", "web").with("/spec/priorityClassName", &*new),
    ];

    let outcome = scenario.without_writing(|| scenario.with_flags(&["--dry-run=server"]).update(&objects));
    assert_eq!(outcome.warns_of(&["skipped", "inside", "custom", "urgent"]).changes().len(), 6);

    scenario.with_flags(&["--preflight"]).update(&objects).warns_of(&["skipped"]);
    assert!(objects.iter().all(|object| scenario.exists(object)));
}

#[test]
fn a_namespace_that_nothing_creates_is_an_error_even_if_an_object_shares_its_name() {
    let scenario = Scenario::new().with_flags(&["--dry-run=server"]);
    let name = format!("{}-absent", scenario.namespace);

    scenario
        .update([config_map(&name).with("/metadata/namespace", &*name)])
        .fails_with(&["namespaces", "not found"]);
}
