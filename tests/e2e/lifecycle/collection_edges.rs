//! Collection beside targets, skipped objects, empty inputs and other teams' kinds.

use rstest::rstest;
use serde_json::{Value, json};

use super::support::*;
use crate::harness::objects::*;
use crate::harness::record::as_written_by_kubecfg;
use crate::harness::{Edit, Scenario};

#[rstest]
fn a_target_does_not_take_a_holder_from_under_an_unselected_object(
    #[values("crd/.*", "ns/.*")] target: &str,
) {
    let scenario = collecting(&Scenario::new()).with_flags(&["--allow-data-loss"]);
    let kind = definition(&scenario.namespace, "Shelf", json!({}));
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
fn an_input_with_no_object_is_warned_of(#[case] name: &str, #[case] text: &str) {
    let scenario = Scenario::new();
    let (full, empty) = (scenario.sandbox.config([config_map("a")]), scenario.sandbox.file(name, text));

    collecting(&scenario).run(&["update", full, empty]).warns_of(&[name, "no object"]);

    collecting(&scenario).run(&["update", full, full]).is_silent();
    for flag in ["--allow-empty", "--skip-gc"] {
        collecting(&scenario).run(&["update", full, empty, flag]).is_silent();
    }
}

#[test]
fn a_custom_kind_named_event_is_collected() {
    let scenario = collecting(&Scenario::new());
    let kind = definition(&scenario.namespace, "Event", json!({}));
    let event = instance(&kind, "launch", json!({}));
    scenario.update([&kind, &event]).succeeds();

    scenario.deploy([&kind]);

    assert!(!scenario.exists(&event));
}

#[test]
fn what_kubecfg_wrote_into_the_default_namespace_is_collected_though_the_config_has_left_it() {
    let (scenario, elsewhere) = (collecting(&Scenario::new()), Scenario::new());
    scenario.create(&as_written_by_kubecfg(&tagged(&config_map("old"), &scenario.namespace)));

    scenario.deploy([config_map("new").with("/metadata/namespace", &*elsewhere.namespace)]);

    assert!(!scenario.exists(&config_map("old")));
}

#[rstest]
fn another_teams_kind_that_cannot_be_listed_costs_only_a_warning(
    #[values(Fate::Hang, Fate::Fail(401), Fate::Throttle)] fate: Fate,
) {
    let scenario = collecting(&Scenario::new());
    let theirs = definition(&scenario.namespace, "Gadget", json!({}));
    Scenario::new().update([&theirs]).succeeds();
    scenario.update([config_map("dropped")]).succeeds();
    let path = format!("{}.example.com/v1/gadgets", scenario.namespace);
    let proxy = Proxy::start(move |call| if call.uri.contains(&path) { fate } else { Fate::Pass });

    proxy.before(&scenario).update([config_map("new")]).warns_of(&["could not check", "gadgets"]);

    assert!(scenario.exists(&config_map("new")) && !scenario.exists(&config_map("dropped")));
}

#[test]
fn an_object_is_collected_though_the_run_ends_the_version_that_it_was_found_in() {
    let scenario = collecting(&Scenario::new());
    let old = definition(&scenario.namespace, "Shelf", json!({}));
    let (v1, shelf) = (&old["spec"]["versions"][0], instance(&old, "top", json!({})));
    let both = old.with("/spec/versions", json!([v1, v1.with("/name", "v2").with("/storage", false)]));
    scenario.update([&both, &shelf]).succeeds();

    assert_eq!(scenario.update([&old]).succeeds().changes().len(), 2);

    assert!(!scenario.exists(&shelf));
}
