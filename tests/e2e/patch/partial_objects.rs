//! `patch` merges a partial object by the schema, and leaves the last-applied annotation as it is.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::last_applied::LAST_APPLIED;
use crate::harness::objects::*;
use crate::harness::{Edit, Outcome, Scenario};

fn patch(scenario: &Scenario, target: &str, fragment: &str) -> Outcome {
    scenario.kubemeld(&["patch", target, "-f", "-"]).stdin(fragment).run()
}

#[rstest]
#[case("deployment/web", "delta.yaml", "---\n")]
#[case("deploy/web", "delta.json", "")]
#[case("deployments.apps/web", "delta.jsonnet", "local unused = 1; ")]
fn patch_merges_by_the_schema_and_leaves_the_last_applied_annotation(
    #[case] target: &str,
    #[case] file: &str,
    #[case] preamble: &str,
) {
    let fragment = json!({}).with(CONTAINERS, json!([{"name": "server", "env": env("B=b")}]));
    let (scenario, web) = (Scenario::new(), deployment("web").with(ENV, env("A=1")));
    scenario.update([&web]).succeeds();
    let annotation = scenario.field(&web, LAST_APPLIED);
    let args = ["patch", target, "-f", scenario.sandbox.file(file, format!("{preamble}{fragment}"))];

    assert_eq!(
        scenario.run(&args).succeeds().changes(),
        [format!("Updating deployments {}.web", scenario.namespace)]
    );

    scenario.without_writing(|| scenario.run(&args)).is_silent();
    assert_eq!(
        [LAST_APPLIED, IMAGE].map(|field| scenario.field(&web, field)),
        [annotation, "server:1".into()]
    );
    scenario.deploy([web.with(ENV, env("A=2"))]);
    let mut variables = scenario.field(&web, ENV);
    variables.as_array_mut().unwrap().sort_by_key(Value::to_string);
    assert_eq!(variables, env("A=2 B=b"));
}

#[test]
fn patch_clears_with_null_and_the_next_update_reverts_it() {
    let (scenario, settings) = (Scenario::new(), config_map("settings").with("/data/size", "big"));
    scenario.update([&settings]).succeeds();
    let fragment = "data: {colour: null}";

    scenario
        .without_writing(|| patch(&scenario.with_flags(&["--dry-run=server"]), "cm/settings", fragment))
        .succeeds();
    patch(&scenario, "cm/settings", fragment).succeeds();
    assert_eq!(scenario.field(&settings, "/data"), json!({"size": "big"}));

    scenario.deploy([&settings]);
    assert_eq!(scenario.field(&settings, "/data"), settings["data"]);
}

#[rstest]
#[case::missing("deploy/absent", "spec: {replicas: 2}", "not found")]
#[case::unknown_kind("deploymnt/web", "spec: {replicas: 2}", "did you mean")]
#[case::unknown_field("deploy/web", "spec: {replcas: 2}", "did you mean `replicas`")]
#[case::other_name(
    "deploy/web",
    "metadata: {name: api}",
    "standard input: metadata.name: the command line names `web`"
)]
#[case::other_kind("deploy/web", "kind: Job", "the command line names `Deployment`")]
#[case::not_an_object("deploy/web", "[1]", "one object")]
#[case::two_documents("deploy/web", "a: 1\n---\nb: 2", "one object")]
#[case::bad_metadata("deploy/web", "metadata: web", "expected an object")]
#[case::status("deploy/web", "status: {replicas: 2}", "cannot be patched")]
fn a_bad_patch_writes_nothing(#[case] target: &str, #[case] fragment: &str, #[case] error: &str) {
    let scenario = Scenario::new();
    scenario.create(&deployment("web"));
    scenario.without_writing(|| patch(&scenario, target, fragment)).fails_with(&[error]);
}

#[test]
fn patch_never_recreates() {
    let (scenario, sealed) =
        (Scenario::new(), config_map("sealed").with("/immutable", true).with(RECREATE, "true"));
    scenario.update([&sealed]).succeeds();

    patch(&scenario, "configmap/sealed", "data: {colour: blue}").fails_with(&["immutable"]);

    assert_eq!(scenario.field(&sealed, "/data/colour"), "red");
}

#[rstest]
#[case("spec: {strategy: {type: RollingUpdate}}", json!({"maxSurge": 5, "maxUnavailable": 0}))]
#[case("spec: {strategy: {rollingUpdate: {maxSurge: 2}}}", json!({"maxSurge": 2, "maxUnavailable": 0}))]
#[case("spec: {strategy: {type: Recreate}}", json!(null))]
fn a_patch_removes_siblings_only_when_it_changes_their_type(#[case] fragment: &str, #[case] wanted: Value) {
    let (scenario, field) = (Scenario::new(), "/spec/strategy/rollingUpdate");
    let web = deployment("web").with(field, json!({"maxSurge": 5, "maxUnavailable": 0}));
    scenario.update([&web]).succeeds();

    scenario.kubemeld(&["patch", "deploy/web", "-f", "-"]).stdin(fragment).run().succeeds();

    assert_eq!(scenario.field(&web, field), wanted);
}
