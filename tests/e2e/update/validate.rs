//! `update` validates the whole config before the first write.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

fn misspelt_field() -> Value {
    deployment("misspelt").with_fields(CONTAINER, json!({"imagePullPolicey": "Always"}))
}

fn wrong_type() -> Value {
    deployment("mistyped").with("/spec/minReadySeconds", "ten")
}

fn misspelt_kind() -> Value {
    workload("StatefullSet", "database")
}

fn nameless() -> Value {
    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {}})
}

fn unserved() -> Value {
    object("absent.example.com/v1", "Dashboard", "sales")
}

#[rstest]
#[case::misspelt_field(misspelt_field(), &["misspelt", "imagePullPolicey", "did you mean", "imagePullPolicy"])]
#[case::wrong_type(wrong_type(), &["mistyped", "spec.minReadySeconds", "integer"])]
#[case::misspelt_kind(misspelt_kind(), &["StatefullSet"])]
#[case::unserved_group(unserved(), &["Dashboard", "absent.example.com"])]
#[case::no_name(nameless(), &["name"])]
fn a_mistake_stops_the_run_before_any_write(#[case] mistake: Value, #[case] words: &[&str]) {
    let scenario = Scenario::new();
    let config = [config_map("fine"), mistake];
    let update = scenario.without_writing(|| scenario.update(&config));
    update.fails_with(words).fails_with(&["app.jsonnet", "$[1]"]).is_shorter_than(800);
    scenario.diff(&config).fails_with(words);
}

#[test]
fn all_mistakes_are_reported_together() {
    let scenario = Scenario::new();
    let config = [misspelt_field().with("/spec/pasued", true), wrong_type(), misspelt_kind(), nameless()];
    let outcome = scenario.without_writing(|| scenario.update(&config));
    outcome.fails_with(&[
        "imagePullPolicey",
        "pasued",
        "did you mean",
        "minReadySeconds",
        "StatefullSet",
        "$[3]",
    ]);
}

#[test]
fn ignore_unknown_skips_unknown_kinds_with_a_warning() {
    let scenario = Scenario::new().with_flags(&["--ignore-unknown"]);
    let config = [unserved(), config_map("settings")];
    let outcome = scenario.update(&config);
    assert_eq!(
        outcome.warns_of(&["Dashboard"]).changes(),
        [format!("Creating configmaps {}.settings", scenario.namespace)]
    );
    scenario.diff(&config).warns_of(&["Dashboard"]);
}

#[test]
fn ignore_unknown_still_checks_known_kinds() {
    let scenario = Scenario::new().with_flags(&["--ignore-unknown"]);
    scenario
        .without_writing(|| scenario.update([unserved(), misspelt_field()]))
        .fails_with(&["imagePullPolicey"]);
}

#[test]
fn validate_false_lets_the_server_drop_an_unknown_field() {
    let scenario = Scenario::new().with_flags(&["--validate=false"]);
    let (outcome, writes) = scenario.writes_during(|| scenario.update([misspelt_field()]));
    outcome.warns_of(&["imagePullPolicey"]);
    assert!(scenario.exists(&misspelt_field()));
    assert!(!writes[0].uri.contains("fieldValidation=Strict"), "{writes:#?}");
}

#[test]
fn writes_ask_the_server_to_validate_strictly() {
    let scenario = Scenario::new();
    for colour in ["created", "updated"] {
        let map = config_map("settings").with("/data/colour", colour);
        let (_, writes) = scenario.writes_during(|| scenario.deploy([map]));
        assert!(writes[0].uri.contains("fieldValidation=Strict"), "{writes:#?}");
    }
}
