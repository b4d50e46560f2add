//! The annotation `kubemeld/ready-when`, kinds that need no status, and waits for very many objects.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::statuses::{condition, job_failed, rolled_out};
use crate::harness::{Edit, Running, Scenario};

const READY_WHEN: &str = "/metadata/annotations/kubemeld~1ready-when";

fn waiting(timeout: &str) -> Scenario {
    Scenario::new().with_flags(&["--wait", "--timeout", timeout])
}

#[test]
fn a_field_makes_any_kind_wait() {
    let (scenario, gate) = (Scenario::new(), config_map("gate").with(READY_WHEN, "data.phase=done"));
    scenario
        .with_flags(&["--wait", "--timeout", "100ms"])
        .update([&gate])
        .fails_with(&["data.phase is not set"]);
    let run = Running::start(&scenario, &["update", scenario.sandbox.config([&gate]), "--wait", "-vv"]);
    run.await_watch("configmaps");
    scenario.set(&gate, "/data/phase", "done");
    run.finish().succeeds();
}

#[rstest]
#[case::existing("exists", json!({}), 0, "")]
#[case::met("condition=Available", json!({"observedGeneration": 1, "conditions": [condition("Available", "True", "")]}), 0, "")]
#[case::unmet("condition=Available", rolled_out(1), 1, "no condition Available")]
#[case::hopeless(
    "condition=Available",
    json!({"observedGeneration": 1, "conditions": [condition("Progressing", "False", "ProgressDeadlineExceeded")]}),
    1,
    "it failed"
)]
fn it_replaces_the_kinds_rule(
    #[case] rule: &str,
    #[case] status: Value,
    #[case] code: i32,
    #[case] said: &str,
) {
    let (scenario, web) = (waiting("100ms"), deployment("web").with(READY_WHEN, rule));
    scenario.create(&web);
    scenario.update([&web]).exits(i32::from(rule != "exists"));
    let seen = scenario.field(&web, "/metadata/generation");
    scenario.set_status(&web, status.with("/observedGeneration", seen));
    assert!(scenario.update([&web]).exits(code).stderr.contains(said));
}

#[test]
fn a_condition_from_before_the_change_does_not_count() {
    let (scenario, web) = (waiting("100ms"), deployment("web").with(READY_WHEN, "condition=Available"));
    scenario.create(&web);
    scenario.set_status(
        &web,
        json!({"observedGeneration": 1, "conditions": [condition("Available", "True", "")]}),
    );
    scenario.update([web.with(IMAGE, "server:2")]).fails_with(&["has not seen"]);
}

#[test]
fn a_malformed_rule_stops_the_run_before_any_write() {
    let scenario = Scenario::new();
    let outcome = scenario.without_writing(|| scenario.update([config_map("x").with(READY_WHEN, "ready")]));
    outcome.fails_with(&["app.jsonnet", "condition=TYPE"]);
}

#[test]
fn istios_kinds_need_no_status() {
    let scenario = waiting("30s");
    let group = format!("{}.istio.io", scenario.namespace);
    let status = json!({"type": "object", "properties": {"conditions": {"type": "array", "items": {"type": "object"}}}});
    let routes = crd("", "Route", json!({}))
        .with("/metadata/name", format!("routes.{group}"))
        .with("/spec/group", group)
        .with("/spec/versions/0/schema/openAPIV3Schema/properties/status", status);
    scenario.update([&routes, &instance(&routes, "x", json!({}))]).succeeds();
}

#[test]
fn a_failure_is_seen_behind_a_hundred_lists_that_stay_pending() {
    let scenario = Scenario::new();
    let name = |index| format!("{}-{index:03}", scenario.namespace);
    let jobs: Vec<_> = (0..105).map(|index| job("x").with("/metadata/namespace", name(index))).collect();
    let config = scenario.sandbox.config((0..105).map(|index| namespace(&name(index))).chain(jobs.clone()));
    let run = Running::start(&scenario, &["update", config, "--wait", "--timeout", "0", "-vv"]);
    run.await_watch("jobs");
    scenario.set_status(&jobs[104], job_failed());
    run.finish().fails_with(&[&name(104), "BackoffLimitExceeded"]);
}
