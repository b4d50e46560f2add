//! What `update` does and prints when the server rejects an object.

use crate::harness::objects::*;
use crate::harness::{Edit, Scenario, eventually};

#[test]
fn a_stage_finishes_and_names_each_rejected_object_and_later_stages_wait() {
    let scenario = Scenario::new();
    let rejected = |name| config_map(name).with("/data/no spaces allowed", "x");
    let config = [rejected("alpha"), config_map("fine"), rejected("omega"), deployment("web")];
    scenario.update(&config).fails_with(&["alpha", "omega", "no spaces allowed"]);
    assert_eq!(config.map(|object| scenario.exists(&object)), [false, true, false, false]);
}

#[test]
fn a_rejection_names_the_file_the_path_and_the_field() {
    let scenario = Scenario::new();
    let outcome =
        scenario.update([config_map("settings"), service("web").with("/spec/ports/0/port", 70_000)]);
    outcome.fails_with(&["web", "app.jsonnet", "$[1]", "spec.ports[0].port", "65535"]).is_shorter_than(800);
}

#[test]
fn an_immutable_field_is_named_without_quoting_its_value() {
    let scenario = Scenario::new();
    scenario.deploy([job("migrate")]);
    let outcome = scenario.update([job("migrate").with(IMAGE, "server:2")]);
    outcome.fails_with(&["migrate", "spec.template", "immutable"]).is_shorter_than(600);
}

#[test]
fn an_object_that_is_being_deleted_is_an_error() {
    let scenario = Scenario::new();
    let map = config_map("doomed").with("/metadata/finalizers", ["example.com/backup"]);
    scenario.deploy([&map]);
    scenario.delete(&map);
    scenario.update([&map]).fails_with(&["doomed", "delet"]);
}

#[test]
fn a_missing_namespace_is_named() {
    let scenario = Scenario::new();
    let map = config_map("settings").with("/metadata/namespace", "never-created");
    scenario.update([map]).fails_with(&["settings", "namespace", "never-created"]).is_shorter_than(600);
}

#[test]
fn a_forbidden_write_names_the_user_and_the_object() {
    let scenario = Scenario::new();
    scenario.grant("reader", &["get", "list"]);
    let outcome = scenario.as_user("reader").update([config_map("settings")]);
    outcome.fails_with(&["forbidden", "reader", "settings"]).is_shorter_than(600);
}

#[test]
fn an_unreachable_webhook_does_not_hold_back_the_workload_that_may_repair_it() {
    let scenario = Scenario::new();
    let guarded = config_map("settings").with("/metadata/labels/guarded-by", scenario.namespace.as_str());
    scenario.create(&webhook("Validating", &scenario.namespace));
    eventually("the webhook to apply", || (!scenario.would_admit(&guarded)).then_some(()));

    let (outcome, writes) = scenario.writes_during(|| scenario.update([&guarded, &deployment("guard")]));
    outcome.fails_with(&["settings", "guard.example.com"]);
    assert!(scenario.exists(&deployment("guard")));
    assert_eq!(writes.last().unwrap().resource, "configmaps", "{writes:#?}");
}
