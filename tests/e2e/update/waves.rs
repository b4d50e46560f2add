//! The annotation `kubemeld/wave` orders the writes of a run.

use serde_json::Value;

use crate::harness::objects::*;
use crate::harness::statuses::{job_complete, job_failed};
use crate::harness::{Edit, Running, Scenario};

fn migration_and_app() -> [Value; 3] {
    [job("migrate").with(WAVE, "-1").with(RECREATE, "true"), config_map("settings"), deployment("web")]
}

#[test]
fn a_wave_is_ready_before_the_next_starts_and_the_last_is_not_awaited() {
    let (scenario, objects) = (Scenario::new(), migration_and_app());
    let run = Running::start(&scenario, &["update", scenario.sandbox.config(&objects), "-vv"]);
    run.await_watch("jobs");
    assert_eq!(objects.each_ref().map(|object| scenario.exists(object)), [true, false, false]);

    scenario.set_status(&objects[0], job_complete());

    run.finish().succeeds();
    scenario.assert_settled(&objects);
}

#[test]
fn a_failed_wave_holds_back_the_rest_until_it_is_mended() {
    let (scenario, mut objects) = (Scenario::new(), migration_and_app());
    scenario.with_flags(&["--timeout", "100ms"]).update(&objects).fails_with(&["migrate", "timed out"]);
    scenario.set_status(&objects[0], job_failed());
    scenario.without_writing(|| scenario.update(&objects)).fails_with(&["BackoffLimitExceeded"]);

    objects[0] = objects[0].with(IMAGE, "server:2");
    let run = Running::start(&scenario, &["update", scenario.sandbox.config(&objects), "-vv"]);
    run.await_watch("jobs");
    scenario.set_status(&objects[0], job_complete());

    run.finish().succeeds();
    assert!(scenario.exists(&objects[2]));
}

#[test]
fn waves_go_by_number_and_a_namespace_joins_the_first() {
    let scenario = Scenario::new();
    let new = format!("{}-new", scenario.namespace);
    let part = |name, wave| config_map(name).with(WAVE, wave).with("/metadata/namespace", &*new);

    let lines = scenario.deploy([part("a", "10"), part("b", "9"), part("c", "-1"), namespace(&new)]);

    let names: Vec<_> = lines.iter().filter_map(|line| line.rsplit([' ', '.']).next()).collect();
    assert_eq!(names, [&new, "c", "b", "a"]);
}

#[test]
fn a_wave_that_is_no_number_is_refused() {
    let scenario = Scenario::new();
    let objects = [config_map("fine"), config_map("odd").with(WAVE, "first")];
    scenario.without_writing(|| scenario.update(objects)).fails_with(&["odd", "whole number"]);
}
