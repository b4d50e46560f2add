//! Garbage collection with targets, skipped objects, empty inputs and other teams' kinds.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::apps::delete_inventories;
use crate::harness::faults::{Effect, Proxy};
use crate::harness::gc::{collecting, tagged};
use crate::harness::last_applied::as_written_by_kubecfg;
use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

#[rstest]
fn a_target_does_not_take_a_holder_from_under_an_unselected_object(
    #[values("crd/.*", "ns/.*")] target: &str,
) {
    let scenario = collecting(&Scenario::new()).with_flags(&["--allow-data-loss"]);
    let kind = crd(&scenario.namespace, "Shelf", json!({}));
    let shelf = instance(&kind, "top", json!({}));
    scenario.update([&namespace(&scenario.namespace), &kind, &shelf]).succeeds();

    let outcome = scenario.without_writing(|| scenario.with_flags(&["--target", target]).update([&shelf]));

    outcome.warns_of(&["still in the config"]);
}

#[rstest]
#[case::in_a_group_that_it_has_left(deployment("web"), "/apiVersion", "extensions/v1beta1")]
#[case::in_a_future_version(deployment("web"), "/apiVersion", "apps/v9")]
#[case::misspelt(deployment("web"), "/kind", "Deploymnet")]
#[case::in_another_case(config_map("web"), "/kind", "configmap")]
#[case::cluster_wide(object(RBAC, "ClusterRole", "skipped").with("/metadata/namespace", "a"), "/apiVersion", "rbac/v1")]
fn a_skipped_object_is_not_collected(#[case] object: Value, #[case] field: &str, #[case] value: &str) {
    let scenario = collecting(&Scenario::new()).with_flags(&["--ignore-unknown"]);
    scenario.update([&config_map("kept"), &object]).succeeds();

    let outcome =
        scenario.without_writing(|| scenario.update([config_map("kept"), object.with(field, value)]));

    outcome.warns_of(&["skipped"]);
}

#[rstest]
#[case("b.json", "")]
#[case("b.yaml", "# nothing\n---\n")]
#[case("b.jsonnet", "{ app: null }")]
fn an_input_with_no_object_collects_only_with_consent(#[case] name: &str, #[case] text: &str) {
    let s = collecting(&Scenario::new());
    let full = s.sandbox.config([config_map("a")]);
    let other = s.sandbox.file(name, config_map("b").to_string());
    s.run(&["update", full, other]).succeeds();
    s.sandbox.file(name, text);

    for command in ["diff", "update"] {
        s.without_writing(|| s.run(&[command, full, other])).fails_with(&[
            name,
            "no object",
            "--allow-empty",
        ]);
    }
    s.run(&["update", full, other, "--skip-gc"]).is_silent();
    s.run(&["update", full, other, "--allow-empty"]).succeeds();

    assert!(!s.exists(&config_map("b")));
    s.run(&["update", full, other]).is_silent();
}

#[test]
fn a_custom_kind_named_event_is_collected() {
    let scenario = collecting(&Scenario::new());
    let kind = crd(&scenario.namespace, "Event", json!({}));
    let event = instance(&kind, "launch", json!({}));
    scenario.update([&kind, &event]).succeeds();

    scenario.deploy([&kind]);

    assert!(!scenario.exists(&event));
}

#[test]
fn what_kubecfg_wrote_into_the_default_namespace_is_collected_though_the_config_has_left_it() {
    let (scenario, elsewhere) = (collecting(&Scenario::new()), Scenario::new());
    scenario.create(&as_written_by_kubecfg(&tagged(&config_map("old"), &scenario.namespace)));

    let moved = [config_map("new").with("/metadata/namespace", &*elsewhere.namespace)];
    scenario.without_writing(|| scenario.update(&moved)).fails_with(&["--take-tag"]);
    scenario.with_flags(&["--take-tag"]).deploy(&moved);

    assert!(!scenario.exists(&config_map("old")));
}

#[rstest]
fn another_teams_kind_that_cannot_be_listed_costs_only_a_warning(
    #[values(Effect::Hang, Effect::Fail(401), Effect::Throttle)] effect: Effect,
) {
    let scenario = collecting(&Scenario::new());
    let theirs = crd(&scenario.namespace, "Gadget", json!({}));
    Scenario::new().update([&theirs]).succeeds();
    scenario.update([config_map("dropped")]).succeeds();
    delete_inventories(&scenario);
    let path = format!("{}.example.com/v1/gadgets", scenario.namespace);
    let proxy = Proxy::start(move |call| if call.uri.contains(&path) { effect } else { Effect::Pass });

    proxy.before(&scenario).update([config_map("new")]).warns_of(&["could not check", "gadgets"]);

    assert!(scenario.exists(&config_map("new")) && !scenario.exists(&config_map("dropped")));
}

#[test]
fn an_object_is_collected_though_the_run_ends_the_version_that_it_was_found_in() {
    let scenario = collecting(&Scenario::new());
    let old = crd(&scenario.namespace, "Shelf", json!({}));
    let (v1, shelf) = (&old["spec"]["versions"][0], instance(&old, "top", json!({})));
    let both = old.with("/spec/versions", json!([v1, v1.with("/name", "v2").with("/storage", false)]));
    scenario.update([&both, &shelf]).succeeds();

    assert_eq!(scenario.update([&old]).succeeds().changes().len(), 2);

    assert!(!scenario.exists(&shelf));
}
