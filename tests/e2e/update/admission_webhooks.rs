//! Admission webhooks are registered last, and are given time to come back.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::gc::collecting;
use crate::harness::jobs::EVENTS;
use crate::harness::objects::*;
use crate::harness::statuses::rolled_out;
use crate::harness::{Edit, Running, Scenario, eventually};

/// Registers a webhook that cannot be reached, and gives it with an object that it keeps out.
fn blockade(scenario: &Scenario) -> (Value, Value) {
    let hook = webhook("Validating", &scenario.namespace);
    let guarded = config_map("guarded").with("/metadata/labels/guarded-by", &*scenario.namespace);
    scenario.update([&hook]).succeeds();
    eventually("the webhook to apply", || (!scenario.would_admit(&guarded)).then_some(()));
    (hook, guarded)
}

#[test]
fn with_wait_a_webhook_is_registered_only_once_the_workloads_are_ready() {
    let scenario = Scenario::new();
    let objects = [deployment("guard"), webhook("Mutating", &scenario.namespace)];
    scenario.with_flags(&["--wait", "--timeout", "100ms"]).update(&objects).fails_with(&["timed out"]);
    let run = Running::start(&scenario, &["update", scenario.sandbox.config(&objects), "--wait", "-vv"]);
    run.await_watch("deployments");
    assert!(!scenario.exists(&objects[1]));

    scenario.set_status(&objects[0], rolled_out(1));

    run.finish().succeeds();
    assert!(scenario.exists(&objects[1]));
}

#[test]
fn a_blocked_object_is_tried_again_after_the_workloads() {
    let scenario = Scenario::new();
    let (hook, guarded) = blockade(&scenario);
    let config = scenario.sandbox.config([&guarded, &deployment("guard")]);
    let run = Running::start(&scenario, &["update", config, "--wait"]);
    run.await_text("Creating deployments");
    assert!(!scenario.exists(&guarded));

    // As if the new workload had brought the webhook back.
    scenario.delete(&hook);
    scenario.set_status(&deployment("guard"), rolled_out(1));

    run.finish().succeeds();
    assert!(scenario.exists(&guarded));
}

#[test]
fn a_repair_to_the_webhooks_own_configuration_goes_first() {
    let scenario = Scenario::new();
    let (hook, guarded) = blockade(&scenario);

    scenario.update([&guarded, &hook.with("/webhooks/0/rules", json!([]))]).succeeds();

    assert!(scenario.exists(&guarded));
}

#[test]
fn a_webhook_that_stays_down_is_an_error_and_nothing_is_collected() {
    let scenario = Scenario::new();
    let (_, guarded) = blockade(&scenario);
    let scenario = collecting(&scenario);
    scenario.update([config_map("old")]).succeeds();

    let outcome =
        scenario.with_flags(&["--wait", "--timeout", "1s"]).update([&guarded, &deployment("guard")]);

    outcome.fails_with(&["guarded", "guard.example.com", "Creating deployments"]);
    assert!(scenario.exists(&config_map("old")));
}

#[rstest]
fn a_dead_webhook_that_is_collected_goes_first(#[values(false, true)] blocks_a_hook: bool) {
    let scenario = collecting(&Scenario::new());
    let (hook, mut guarded) = blockade(&scenario);
    if blocks_a_hook {
        guarded = guarded.with(EVENTS, "pre-install");
    }

    let update = scenario.update([&guarded, &secret("other")]);

    assert!(update.succeeds().stderr.find("Garbage collecting") < update.stderr.find("guarded"), "{update}");
    assert_eq!([scenario.exists(&hook), scenario.exists(&guarded)], [false, true]);
}
