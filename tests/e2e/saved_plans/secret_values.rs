//! A saved plan holds only the secret values that it will write.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::jobs::{DELETE_POLICY, EVENTS};
use crate::harness::last_applied::LAST_APPLIED;
use crate::harness::objects::*;
use crate::harness::sops::{run, shows_no_value, spread};
use crate::harness::{Edit, Outcome, Scenario};

fn holding(name: &str, values: Value) -> Value {
    secret(name).with("/stringData", values)
}

fn save(s: &Scenario, objects: &[Value]) {
    s.with_flags(&["--save-plan", "app.plan"]).diff(objects).differs();
}

fn apply(s: &Scenario) -> Outcome {
    s.run(&["update", "--plan", "app.plan", "--wait"])
}

/// Every value that must stay out of a plan starts with `hunter`.
#[track_caller]
fn assert_plan_has_no_value(s: &Scenario) {
    shows_no_value(&Outcome { code: 0, stdout: s.sandbox.read("app.plan"), stderr: String::new() });
}

#[test]
fn it_holds_the_new_values_and_no_other() {
    let s = Scenario::new();
    let s = s.with_flags(&["--gc-tag", &s.namespace]);
    let same = holding("same", json!({"a": "hunter-same"}));
    let once = holding("once", json!({"a": "hunter-made"}))
        .with("/metadata/annotations/kubemeld~1create-only", "data.a");
    let changed =
        holding("changed", json!({"kept": "hunter-kept", "new": "hunter-old", "dropped": "hunter-dropped"}));
    let gone = holding("gone", json!({"a": "hunter-gone"}));
    s.update([&same, &once, &changed, &gone]).succeeds();
    let objects = [
        same.clone(),
        once.with("/stringData/a", "hunter-unused").with("/stringData/b", "added"),
        holding("changed", json!({"kept": "hunter-kept", "new": "fresh"})),
        holding("idle", json!({"a": "hunter-idle"}))
            .with(EVENTS, "pre-install")
            .with(DELETE_POLICY, "hook-succeeded"),
        holding("due", json!({"a": "needed"})).with(EVENTS, "pre-upgrade"),
    ];

    save(&s, &objects);

    assert_plan_has_no_value(&s);
    let deletion = s.sandbox.read("app.plan").parse::<Value>().unwrap()["deletions"][0].clone();
    assert_eq!(
        json!([deletion["name"], deletion["record"], deletion["recordDigest"]]),
        json!(["gone", null, null])
    );
    for object in [&same, &changed, &gone] {
        s.set(object, "/metadata/annotations/team", "blue");
    }
    apply(&s).succeeds();
    s.without_writing(|| apply(&s)).is_silent();
    assert_eq!(s.field(&changed, "/data"), json!({"kept": base64("hunter-kept"), "new": base64("fresh")}));
    assert_eq!(s.field(&once, "/data"), json!({"a": base64("hunter-made"), "b": base64("added")}));
    assert_eq!(s.field(&secret("due"), "/data/a"), base64("needed"));
    assert!(!s.exists(&gone) && !s.exists(&secret("idle")));
    assert_eq!(s.diff(&objects).succeeds().stdout, "");
}

fn rotated(name: &str) -> Value {
    holding(name, json!({"a": "hunter-rotated", "b": "1"}))
}

#[rstest]
#[case::by_hand(|s: &Scenario| s.set(&secret("same"), "/data/a", base64("hunter-rotated")), "same")]
#[case::removed(|s: &Scenario| s.set(&secret("same"), "/data", json!({})), "same")]
#[case::deleted(|s: &Scenario| s.delete(&secret("same")), "same")]
#[case::by_a_deploy(|s: &Scenario| _ = s.update([rotated("same")]).succeeds(), "same")]
#[case::beside_the_change(|s: &Scenario| _ = s.update([rotated("changed")]).succeeds(), "changed")]
#[case::to_be_deleted(|s: &Scenario| _ = s.update([rotated("gone")]).succeeds(), "gone")]
fn a_rotation_makes_it_stale(#[case] meanwhile: fn(&Scenario), #[case] name: &str) {
    let s = Scenario::new();
    let tagged = s.with_flags(&["--gc-tag", &s.namespace]);
    let first = |name| holding(name, json!({"a": "hunter-first", "b": "1"}));
    tagged.update(["same", "changed", "gone"].map(first)).succeeds();
    save(&tagged, &[first("same"), first("changed").with("/stringData/b", "2")]);

    meanwhile(&tagged.with_flags(&["--skip-gc"]));

    let refused = s.without_writing(|| apply(&s));
    shows_no_value(refused.fails_with(&[&format!(".{name}: the plan is stale")]));
}

#[test]
fn a_decrypted_value_that_stays_is_left_out_and_stays_masked() {
    let s = Scenario::new();
    let web = deployment("web");
    spread(&s.sandbox, "hunter-one");
    run(&s, "update app.jsonnet").succeeds();
    s.set(&web, CONTAINER, json!({"name": "sidecar", "image": "sidecar:1"}));
    s.sandbox.file("app.jsonnet", s.sandbox.read("app.jsonnet").replace("server:1", "server:2"));

    run(&s, "diff app.jsonnet --save-plan app.plan").differs();

    assert_plan_has_no_value(&s);
    s.set_status(&web, json!({"replicas": 1}));
    let apply = || s.run(&["update", "--plan", "app.plan"]);
    assert_eq!(apply().succeeds().changes(), [format!("Updating deployments {}.web", s.namespace)]);
    s.without_writing(apply).is_silent();
    run(&s, "diff app.jsonnet").is_silent();
    shows_no_value(s.diff([web]).differs());
}

#[test]
fn a_deletion_has_no_last_applied_annotation_with_a_decrypted_value() {
    let s = Scenario::new();
    let s = s.with_flags(&["--gc-tag", &s.namespace]);
    spread(&s.sandbox, "hunter-one");
    run(&s, "update app.jsonnet").succeeds();
    let annotation = s.field(&config_map("settings"), LAST_APPLIED);

    save(&s, &[config_map("other")]);

    let plan = s.sandbox.read("app.plan");
    assert!(!plan.contains(annotation.as_str().unwrap()) && !plan.contains("recordDigest"), "{plan}");
    assert_eq!(apply(&s).succeeds().changes().len(), 3);
}
