//! Hooks of different events may share a name, and so may a hook and an ordinary object.

use rstest::rstest;
use serde_json::Value;

use crate::harness::gc::collecting;
use crate::harness::jobs::{DELETE_POLICY, EVENTS, Jobs, WEIGHT, hook};
use crate::harness::objects::*;
use crate::harness::programs::{commit, run};
use crate::harness::statuses::job_complete;
use crate::harness::{Edit, Scenario};

fn settings(colour: &str) -> Value {
    config_map("settings").with("/data/colour", colour)
}

fn settings_hook(colour: &str, events: &str) -> Value {
    settings(colour).with(EVENTS, events).with(WEIGHT, "-1")
}

/// Notes the colour that each run meets.
fn jobs() -> Jobs {
    Jobs::noting(&Scenario::new(), |s| {
        format!(":{}", s.field(&settings(""), "/data/colour").as_str().unwrap_or("-"))
    })
}

#[rstest]
fn each_event_has_its_own_hook_of_the_name(#[values(false, true)] is_tagged: bool) {
    let jobs = jobs();
    let s = if is_tagged { collecting(&jobs.scenario) } else { jobs.scenario.clone() };
    let config = |version: &str| {
        let hooks = ["pre-install", "pre-upgrade", "pre-delete"].map(|event| settings_hook(event, event));
        let others = [
            hook("work", "pre-install,pre-upgrade,pre-delete"),
            config_map("app").with("/data/version", version),
        ];
        Vec::from_iter(hooks.into_iter().chain(others))
    };

    for version in ["1", "2"] {
        s.update(config(version)).succeeds();
        s.assert_settled(config(version));
    }
    run(&jobs.scenario, "delete app.jsonnet").succeeds();

    assert_eq!(jobs.runs(), "work:pre-install work:pre-upgrade work:pre-delete");
}

#[rstest]
fn a_hook_stands_in_for_the_object_of_its_name_only_during_its_event(
    #[values("pre", "post")] phase: &str,
    #[values("hook-succeeded", "before-hook-creation")] policy: &str,
) {
    let jobs = jobs();
    let s = collecting(&jobs.scenario);
    let events = format!("{phase}-install,{phase}-upgrade");
    let config = |colour: &str, version: &str| {
        let stand_in = settings_hook("grey", &events).with(DELETE_POLICY, policy);
        [stand_in, hook("work", &events), settings(colour), config_map("app").with("/data/version", version)]
    };
    s.update(config("red", "1")).succeeds();
    let uid = s.field(&settings(""), "/metadata/uid");

    for (colour, version) in [("red", "2"), ("blue", "2")] {
        s.with_flags(&["--save-plan", "app.plan"]).diff(config(colour, version)).differs();
        run(&jobs.scenario, "update --plan app.plan").succeeds();
        s.assert_settled(config(colour, version));
        assert_eq!(s.field(&settings(""), "/data/colour"), colour);
    }

    assert_eq!(jobs.runs(), "work:grey work:grey work:grey");
    assert_eq!(s.field(&settings(""), "/metadata/uid"), uid);
    assert_eq!(s.field(&settings(""), EVENTS), Value::Null);
    run(&jobs.scenario, "delete app.jsonnet").succeeds();
    assert!(!s.exists(&settings("")));
}

#[test]
fn the_object_is_as_before_after_a_later_hook_has_failed() {
    let jobs = jobs();
    let s = &jobs.scenario;
    s.deploy([settings("red")]);
    jobs.fail_once("work");

    s.update([settings_hook("grey", "pre-upgrade"), hook("work", "pre-upgrade"), settings("blue")])
        .fails_with(&["work"]);

    assert_eq!(s.field(&settings(""), "/data/colour"), "red");
}

#[test]
fn a_job_may_run_before_the_job_of_its_name_and_not_after_it() {
    let jobs = Jobs::start(&Scenario::new());
    let s = &jobs.scenario;
    let config = |events, colour| [hook("work", events), job("work"), settings(colour)];
    for colour in ["red", "blue"] {
        s.update(config("pre-install,pre-upgrade", colour)).succeeds();
        s.assert_settled(config("pre-install,pre-upgrade", colour));
        s.set_status(&job("work"), job_complete());
    }
    assert_eq!(jobs.runs(), "work work");

    s.without_writing(|| s.update(config("post-upgrade", "green"))).fails_with(&["work", "another name"]);
}

#[test]
fn hooks_of_one_event_may_not_share_a_name() {
    let s = Scenario::new();
    let objects = [settings_hook("red", "pre-install"), settings_hook("blue", "pre-upgrade, pre-install")];
    s.update(objects).fails_with(&["defined twice"]);
}

#[test]
fn a_comparison_with_a_revision_tells_them_apart() {
    let s = Scenario::new();
    let config =
        |colour| [settings_hook("grey", "pre-install"), settings("red"), settings_hook(colour, "pre-delete")];
    s.sandbox.config(config("white"));
    commit(&s.sandbox);
    s.sandbox.config(config("black"));

    let diff = run(&s, "diff app.jsonnet --against HEAD");

    assert_eq!(diff.differs().diff_lines('-'), ["colour: white"]);
    assert_eq!(diff.diff_lines('+'), ["colour: black"]);
}
