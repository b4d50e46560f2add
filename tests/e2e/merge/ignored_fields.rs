//! The annotations `kubemeld/ignore-drift` and `kubemeld/create-only` leave fields to other writers.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::last_applied::{LAST_APPLIED, last_applied_of};
use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

const IGNORE_DRIFT: &str = "/metadata/annotations/kubemeld~1ignore-drift";
const CREATE_ONLY: &str = "/metadata/annotations/kubemeld~1create-only";

#[rstest]
fn an_ignored_field_is_left_to_others_until_its_config_changes(
    #[values("[*].image", "[0].image", "[server].image", "[name=server]", "")] path: &str,
) {
    let scenario = Scenario::new();
    let web =
        deployment("web").with(IGNORE_DRIFT, format!("spec.paused, spec.template.spec.containers{path}"));
    scenario.deploy([&web]);
    scenario.set(&web, IMAGE, "theirs");
    scenario.assert_settled([&web]);

    let web = web.with(ENV, env("A=1"));
    scenario.deploy([&web]);
    assert_eq!(scenario.field(&web, IMAGE), "theirs");

    scenario.deploy([web.with(IMAGE, "server:2")]);
    assert_eq!(scenario.field(&web, IMAGE), "server:2");
}

#[test]
fn other_fields_still_drift() {
    let scenario = Scenario::new();
    let map = config_map("x").with("/data/tls.crt", "none").with(IGNORE_DRIFT, "data.tls.crt");
    scenario.deploy([&map]);
    scenario.set(&map, "/data", json!({"colour": "green", "tls.crt": "issued"}));
    scenario.deploy([&map]);
    assert_eq!(scenario.field(&map, "/data"), json!({"colour": "red", "tls.crt": "issued"}));
}

#[test]
fn a_secret_follows_its_config_though_its_last_applied_annotation_holds_no_value() {
    let scenario = Scenario::new();
    let login = |word: &str| secret("x").with("/stringData/word", word).with(IGNORE_DRIFT, "stringData.word");
    scenario.deploy([login("first")]);
    scenario.set(&login(""), "/data/word", base64("rotated"));
    scenario.assert_settled([login("first")]);

    scenario.deploy([login("second")]);

    let live = scenario.live(&login(""));
    assert_eq!(live["data"]["word"], base64("second"));
    assert!(!last_applied_of(&live).to_string().contains(&base64("second")));
}

#[test]
fn the_stored_sample_of_an_annotation_with_digests_still_distinguishes_a_change_from_drift() {
    let scenario = Scenario::new();
    let login = |word: &str| {
        let login = secret("x").with("/metadata/namespace", "digests");
        login.with("/stringData/word", word).with(IGNORE_DRIFT, "stringData.word")
    };
    scenario.create(&namespace("digests"));
    let annotation = include_str!("../../../testdata/record-v1-digests.txt").trim();
    scenario.create(&login("rotated").with(LAST_APPLIED, annotation));

    scenario.assert_settled([login("first")]);
    scenario.diff([login("second")]).differs();
}

#[test]
fn a_create_only_field_is_set_once() {
    let scenario = Scenario::new();
    let login = |data| secret("x").with("/stringData", data).with(CREATE_ONLY, "data.word,data.salt");
    scenario.deploy([login(json!({"word": "first", "salt": "1", "user": "a"}))]);
    let rotation = [login(json!({"word": "second", "salt": "2", "user": "a"}))];
    scenario
        .without_writing(|| scenario.update(&rotation))
        .warns_of(&["not applied to data.word, data.salt"]);
    scenario.edit(&secret("x"), json!({"data": {"salt": null}}));

    scenario
        .update([login(json!({"word": "third", "salt": "3", "user": "b"}))])
        .warns_of(&["not applied to data.word;"]);

    let expected = json!({"word": base64("first"), "salt": base64("3"), "user": base64("b")});
    assert_eq!(scenario.field(&secret("x"), "/data"), expected);
}

#[rstest]
fn a_star_is_the_whole_object(#[values(IGNORE_DRIFT, CREATE_ONLY)] annotation: &str) {
    let (scenario, map) =
        (Scenario::new(), config_map("x").with("/metadata/labels/a", "1").with(annotation, "*"));
    scenario.deploy([&map]);
    scenario.edit(&map, json!({"data": {"colour": "green"}, "metadata": {"labels": {"a": null}}}));
    scenario.assert_settled([&map]);

    scenario.update([map.with("/data/colour", "blue")]).succeeds();

    assert_eq!(
        scenario.field(&map, "/data/colour"),
        if annotation == CREATE_ONLY { "green" } else { "blue" }
    );
}

#[test]
fn a_recreation_keeps_a_create_only_value() {
    let scenario = Scenario::new().with_flags(&["--force"]);
    let map = config_map("x").with("/immutable", true).with(CREATE_ONLY, "data.seed");
    scenario.deploy([map.with("/data/seed", "1")]);
    scenario.update([map.with("/data", json!({"seed": "2", "colour": "blue"}))]).warns_of(&["data.seed"]);
    assert_eq!(scenario.field(&map, "/data"), json!({"seed": "1", "colour": "blue"}));
}

#[rstest]
fn an_invalid_path_is_named(#[values(IGNORE_DRIFT, CREATE_ONLY)] annotation: &str) {
    let (scenario, web) =
        (Scenario::new(), |path: &str| -> Value { deployment("web").with(annotation, path) });
    scenario
        .without_writing(|| scenario.update([web("spec..replicas")]))
        .fails_with(&["app.jsonnet", "is not a path"]);
    let unknown = ["spec.replica", "names no field"];
    scenario.without_writing(|| scenario.update([web("spec.replica")])).fails_with(&unknown);
    scenario.run(&["validate", "app.jsonnet"]).fails_with(&unknown);
}

fn role(resources: &[&str]) -> Value {
    let rule = |resource: &&str| json!({"apiGroups": [""], "resources": [resource], "verbs": ["get"]});
    object("rbac.authorization.k8s.io/v1", "Role", "x")
        .with("/rules", resources.iter().map(rule).collect::<Value>())
}

#[rstest]
fn one_entrys_live_value_never_goes_into_another(#[values(IGNORE_DRIFT, CREATE_ONLY)] annotation: &str) {
    let (scenario, ignoring) =
        (Scenario::new(), |resources| role(resources).with(annotation, "rules[*].verbs"));
    scenario.deploy([ignoring(&["pods"])]);
    scenario.set(&role(&[]), "/rules/0/verbs", json!(["*"]));
    scenario.assert_settled([ignoring(&["pods"])]);

    scenario.deploy([ignoring(&["secrets", "pods"])]);

    assert_eq!(scenario.field(&role(&[]), "/rules/0/verbs"), json!(["get"]));
}

#[test]
fn an_entry_of_a_list_without_keys_is_followed_by_its_name() {
    let (scenario, options) = (Scenario::new(), "/spec/template/spec/dnsConfig/options");
    let web = |names: &[&str]| {
        let entries: Value = names.iter().map(|name| json!({"name": name, "value": "1"})).collect();
        deployment("web")
            .with(options, entries)
            .with(IGNORE_DRIFT, "spec.template.spec.dnsConfig.options[*].value")
    };
    scenario.deploy([web(&["ndots"])]);
    scenario.set(&web(&[]), &format!("{options}/0/value"), "5");
    scenario.deploy([web(&["timeout", "ndots"])]);
    assert_eq!(scenario.field(&web(&[]), options).column("value"), json!(["1", "5"]));
}

#[test]
fn a_field_that_is_no_longer_ignored_is_put_back() {
    let (scenario, ignoring) =
        (Scenario::new(), |resources| role(resources).with(IGNORE_DRIFT, "rules[*].verbs"));
    scenario.deploy([ignoring(&["pods"])]);
    scenario.set(&role(&[]), "/rules/0/verbs", json!(["*"]));
    scenario.deploy([ignoring(&["pods", "services"])]);

    scenario.deploy([role(&["pods", "services"])]);

    assert_eq!(scenario.field(&role(&[]), "/rules/0/verbs"), json!(["get"]));
}

#[test]
fn a_misspelt_annotation_is_refused() {
    let misspelt = config_map("x").with("/metadata/annotations/kubemeld~1createonly", "data");
    Scenario::new().update([misspelt]).fails_with(&["did you mean `kubemeld/create-only`"]);
}

#[test]
fn an_annotation_on_the_pod_template_alone_is_refused() {
    let s = Scenario::new();
    let misplaced = deployment("web").with("/spec/template/metadata/annotations/kubemeld~1wave", "1");
    s.update([&misplaced]).fails_with(&["no effect on a template"]);
    s.deploy([misplaced.with("/metadata/annotations/kubemeld~1wave", "1")]);
}

#[test]
fn a_saved_plan_applies_though_an_ignored_secret_value_has_drifted() {
    let s = Scenario::new();
    let login = secret("login").with("/stringData/word", "first").with(IGNORE_DRIFT, "stringData.word");
    s.deploy([&login]);
    s.set(&login, "/data/word", base64("rotated"));
    s.with_flags(&["--save-plan", "a.plan"]).diff([&login, &config_map("new")]).differs();

    assert_eq!(s.run(&["update", "--plan", "a.plan"]).succeeds().changes().len(), 1);

    s.assert_settled([&login, &config_map("new")]);
    assert_eq!(s.field(&login, "/data/word"), base64("rotated"));
}
