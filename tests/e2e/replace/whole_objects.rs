//! `replace` stores a config as the whole of its objects, and drops what others have added.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::{Edit, Outcome, Scenario};

fn replace(scenario: &Scenario, object: &Value) -> Outcome {
    scenario.run(&["replace", scenario.sandbox.config([object])])
}

#[test]
fn replace_drops_foreign_fields_and_writes_the_last_applied_annotation() {
    let (scenario, settings) = (Scenario::new(), config_map("settings"));
    scenario.create(&settings.with("/data/theirs", "1").with("/metadata/labels/theirs", "1"));
    let uid = scenario.field(&settings, UID);

    replace(&scenario, &settings.with("/data/size", "big")).succeeds();

    assert_eq!(scenario.field(&settings, "/data"), json!({"colour": "red", "size": "big"}));
    assert_eq!([UID, "/metadata/labels"].map(|field| scenario.field(&settings, field)), [uid, Value::Null]);
    scenario.deploy([&settings]);
    assert_eq!(scenario.field(&settings, "/data"), json!({"colour": "red"}));
}

#[rstest]
fn replace_creates_what_is_missing_and_is_then_silent(
    #[values(deployment("web"), service("web"), job("migrate"), claim("data"))] object: Value,
) {
    let scenario = Scenario::new();
    assert!(replace(&scenario, &object).succeeds().stderr.starts_with("Creating"));
    scenario.without_writing(|| replace(&scenario, &object)).is_silent();
}

#[test]
fn replace_takes_force() {
    let (scenario, changed) = (Scenario::new(), job("migrate").with(IMAGE, "server:2"));
    scenario.create(&job("migrate"));

    let refusal = replace(&scenario, &changed);
    assert!(refusal.fails_with(&["--force"]).stderr.matches("Required value").count() <= 1, "{refusal}");
    replace(&scenario.with_flags(&["--force"]), &changed).succeeds();

    assert_eq!(scenario.field(&changed, IMAGE), "server:2");
}
