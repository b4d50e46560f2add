//! The first write to an object that another tool deployed, and `--adopt`.

use std::process::Command;

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::tools::tool;
use crate::harness::{Edit, Outcome, Scenario};

fn run(scenario: &Scenario, program: &str, args: &str) -> Outcome {
    let mut command = Command::new(tool(program));
    command.args(args.split(' ')).current_dir(scenario.sandbox.path("")).env_clear();
    command.env("HOME", scenario.sandbox.path("home")).env("KUBECONFIG", scenario.sandbox.path("kubeconfig"));
    command.output().unwrap().into()
}

fn web() -> Value {
    deployment("web").with(ENV, env("KEEP=1"))
}

fn privileged() -> Value {
    web().with(ENV, env("DEBUG=1 KEEP=1")).with(&format!("{CONTAINER}/securityContext/privileged"), true)
}

fn apply_as(scenario: &Scenario, manager: &str, object: &Value) {
    let file = scenario.sandbox.file("old.json", object.to_string());
    run(scenario, "kubectl", &format!("apply --server-side --field-manager {manager} -f {file}")).succeeds();
}

#[rstest]
fn what_a_deployer_left_is_named_and_can_be_adopted(
    #[values("kubectl", "tanka", "argocd-controller", "kustomize-controller", "helm-controller")]
    manager: &str,
) {
    let (scenario, web) = (Scenario::new(), web());
    apply_as(&scenario, manager, &privileged());
    scenario.set(&web, &format!("{ENV}/-"), json!({"name": "INJECTED", "value": "1"}));

    scenario.update([&web]).warns_of(&["DEBUG", "securityContext", &format!("--adopt {manager}")]);
    scenario.assert_settled([&web]);

    let adopting = scenario.with_flags(&["--adopt", manager]);
    assert!(adopting.as_viewer().diff([&web]).differs().diff_lines('-').contains(&"privileged: true"));
    adopting.update([&web]).succeeds();
    assert_eq!(scenario.field(&web, ENV).column("name"), json!(["KEEP", "INJECTED"]));
    assert_eq!(scenario.field(&web, CONTAINER)["securityContext"], Value::Null);
    scenario.assert_settled([&web]);
}

#[test]
fn a_third_writers_field_in_an_adopted_struct_stays() {
    let (scenario, context) = (Scenario::new(), format!("{CONTAINER}/securityContext"));
    apply_as(&scenario, "tanka", &privileged());
    scenario.set(&web(), &format!("{context}/runAsNonRoot"), true);
    let adopting = scenario.with_flags(&["--adopt", "tanka"]);
    adopting.update([web()]).succeeds();
    assert_eq!(scenario.field(&web(), &context), json!({"runAsNonRoot": true}));
    adopting.as_viewer().diff([web()]).is_silent();
}

#[rstest]
#[case(job("work"))]
#[case(object("autoscaling/v2", "HorizontalPodAutoscaler", "web").with("/spec", json!({
    "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
    "maxReplicas": 3,
    "behavior": {"scaleDown": {"stabilizationWindowSeconds": 9}},
})))]
fn the_servers_defaults_are_adopted_once(#[case] object: Value) {
    let scenario = Scenario::new().with_flags(&["--adopt", "helm"]);
    let file = scenario.sandbox.file("old.json", object.to_string());
    run(&scenario, "kubectl", &format!("create --field-manager helm -f {file}")).succeeds();
    scenario.update([&object]).succeeds();
    let diff = scenario.as_viewer().diff([&object]);
    assert_eq!(diff.succeeds().stdout, "");
}

#[test]
fn a_saved_plan_carries_the_adoption() {
    let (scenario, web) = (Scenario::new(), web());
    apply_as(&scenario, "tanka", &privileged());
    scenario.with_flags(&["--adopt", "tanka", "--save-plan", "plan.json"]).diff([&web]).differs();
    scenario.run(&["update", "--plan", "plan.json", "--adopt", "helm"]).fails_with(&["--adopt"]);
    scenario.run(&["update", "--plan", "plan.json"]).succeeds();
    assert_eq!(scenario.field(&web, ENV), env("KEEP=1"));
}

#[test]
fn a_manager_that_no_object_has_is_warned_of() {
    let scenario = Scenario::new();
    apply_as(&scenario, "tanka", &web());
    scenario.with_flags(&["--adopt", "tanak"]).update([web()]).warns_of(&["--adopt tanak", "no object"]);
}

/// The steps of "From Helm" in `docs/guides/migrating.md`.
#[test]
fn a_release_is_taken_over_and_retired() {
    let scenario = Scenario::new();
    scenario.sandbox.file("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    scenario.sandbox.file("shop/templates/web.yaml", privileged().to_string());
    scenario.sandbox.file("shop/templates/service.yaml", service("web").to_string());
    run(&scenario, "helm", "install shop ./shop").succeeds();
    let identity = || {
        ["/metadata/uid", "/spec"]
            .map(|part| [scenario.field(&web(), part), scenario.field(&service("web"), part)])
    };
    let before = identity();
    let config = scenario
        .sandbox
        .file("main.jsonnet", "std.native('helmTemplate')('shop', './shop', { calledFrom: std.thisFile })");

    let kubemeld = |args: &[&str]| scenario.kubemeld(args).env("PATH", tool("helm").parent().unwrap()).run();

    kubemeld(&["update", config]).fails_with(&["Helm release `shop`", "--adopt helm"]);
    let first = kubemeld(&["update", config, "--adopt", "helm"]);
    assert!(first.succeeds().changes().len() == 2 && !first.stderr.contains("warning"), "{first}");
    assert_eq!(identity(), before);

    scenario.sandbox.file("shop/templates/web.yaml", web().to_string());
    kubemeld(&["update", config]).succeeds();
    run(&scenario, "kubectl", "delete secret -l owner=helm,name=shop").succeeds();

    assert_eq!(run(&scenario, "helm", "list -q").succeeds().stdout, "");
    assert_eq!(scenario.field(&web(), ENV), env("KEEP=1"));
    assert_eq!(scenario.field(&web(), "/metadata/annotations")["meta.helm.sh/release-name"], Value::Null);
    assert_eq!(identity()[0], before[0]);
    kubemeld(&["diff", config]).is_silent();
}

#[test]
fn a_container_that_only_the_release_had_goes_with_adoption() {
    let scenario = Scenario::new();
    scenario.sandbox.file("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    scenario
        .sandbox
        .file("shop/templates/web.yaml", web().with(&format!("{CONTAINER}/name"), "old").to_string());
    run(&scenario, "helm", "install shop ./shop").succeeds();

    scenario.diff([web()]).fails_with(&["--adopt helm"]);
    scenario.with_flags(&["--adopt", "helm"]).update([web()]).succeeds();

    assert_eq!(scenario.field(&web(), CONTAINERS).column("name"), json!(["server"]));
}

#[test]
fn a_secrets_key_that_was_applied_as_text_is_named_and_can_be_adopted() {
    let (scenario, login) = (Scenario::new(), secret("login").with("/stringData/user", "a"));
    apply_as(&scenario, "kubectl", &login.with("/stringData/old", "b"));
    scenario.update([&login]).warns_of(&["data.old"]);
    scenario.with_flags(&["--adopt", "kubectl"]).update([&login]).succeeds();
    assert_eq!(scenario.field(&login, "/data"), json!({"user": base64("a")}));
}
