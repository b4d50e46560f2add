//! What `diff` prints as text, and what each `--diff-strategy` compares.

use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

#[test]
fn only_the_change_is_shown() {
    let scenario = Scenario::new();
    let web = deployment("web");
    scenario.deploy([&web, &config_map("untouched")]);
    scenario.set_status(&web, json!({"replicas": 1}));
    let diff = scenario.diff([web.with(IMAGE, "server:2"), config_map("untouched")]);
    assert_eq!(diff.differs().diff_lines('-'), ["- image: server:1"]);
    assert_eq!(diff.diff_lines('+'), ["- image: server:2"]);
    assert!(diff.stdout.contains("web"), "{diff}");
    for noise in ["untouched", "managedFields", "status", "last-applied", "\x1b"] {
        assert!(!diff.stdout.contains(noise), "{noise:?} is in {diff}");
    }
}

#[test]
fn an_embedded_file_is_compared_line_by_line() {
    let scenario = Scenario::new();
    let hosts: String = (0..300).map(|n| format!("host-{n} enabled\n")).collect();
    let map = |hosts: &str| config_map("hosts").with("/data/hosts.txt", hosts);
    scenario.deploy([map(&hosts)]);
    let diff = scenario.diff([map(&hosts.replace("host-150 enabled", "host-150 drained"))]);
    assert_eq!(diff.differs().diff_lines('-'), ["host-150 enabled"]);
    assert_eq!(diff.diff_lines('+'), ["host-150 drained"]);
    assert!(diff.stdout.lines().count() < 20, "{diff}");
}

#[test]
fn objects_are_shown_before_their_crd_and_namespace_exist() {
    let scenario = Scenario::new();
    let own_namespace = format!("{}-new", scenario.namespace);
    let queues = crd(&scenario.namespace, "Queue", json!({"properties": {"depth": {"type": "integer"}}}));
    let queue =
        instance(&queues, "orders", json!({"depth": 12})).with("/metadata/namespace", own_namespace.as_str());
    let map = config_map("settings").with("/metadata/namespace", own_namespace.as_str());
    let diff = scenario.without_writing(|| scenario.diff([queue, map, namespace(&own_namespace), queues]));
    let added = diff.differs().diff_lines('+');
    for line in ["kind: CustomResourceDefinition", "kind: Namespace", "depth: 12", "colour: red"] {
        assert!(added.contains(&line), "{line:?} is not added in {diff}");
    }
}

#[test]
fn a_user_who_may_not_read_gets_an_error_and_not_a_diff() {
    let scenario = Scenario::new();
    scenario.as_user("nobody").diff([config_map("settings")]).fails_with(&["forbidden"]);
}

/// The strategies that find a change, each of which must show `word`.
#[track_caller]
fn strategies_that_show(scenario: &Scenario, object: &Value, word: &str) -> Vec<&'static str> {
    let mut found = Vec::new();
    for strategy in ["merge", "all", "subset", "last-applied"] {
        let diff =
            scenario.without_writing(|| scenario.with_flags(&["--diff-strategy", strategy]).diff([object]));
        if diff.code != 0 {
            assert!(diff.differs().stdout.contains(word), "{strategy} does not show {word:?}: {diff}");
            found.push(strategy);
        }
    }
    found
}

#[test]
fn every_strategy_shows_a_new_object_and_a_new_value() {
    let scenario = Scenario::new();
    let (map, every) = (config_map("settings"), ["merge", "all", "subset", "last-applied"]);
    assert_eq!(strategies_that_show(&scenario, &map, "settings"), every);
    scenario.deploy([&map]);
    assert_eq!(strategies_that_show(&scenario, &map.with("/data/colour", "blue"), "blue"), every);
}

#[test]
fn only_all_shows_another_writers_field() {
    let scenario = Scenario::new();
    let map = config_map("settings");
    scenario.deploy([&map]);
    scenario.set(&map, "/data/owner", "them");
    assert_eq!(strategies_that_show(&scenario, &map, "owner"), ["all"]);
}

#[test]
fn last_applied_overlooks_an_edit_by_hand() {
    let scenario = Scenario::new();
    let map = config_map("settings");
    scenario.deploy([&map]);
    scenario.set(&map, "/data/colour", "grey");
    assert_eq!(strategies_that_show(&scenario, &map, "grey"), ["merge", "all", "subset"]);
}

#[test]
fn subset_overlooks_a_dropped_field() {
    let scenario = Scenario::new();
    let map = config_map("settings");
    scenario.deploy([map.with("/data/retired", "yes")]);
    assert_eq!(strategies_that_show(&scenario, &map, "retired"), ["merge", "all", "last-applied"]);
}
