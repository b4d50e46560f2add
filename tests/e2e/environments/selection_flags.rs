//! A flag that narrows a run is honoured or refused.

use rstest::rstest;
use serde_json::json;

use crate::harness::Sandbox;
use crate::harness::environments::{environment, inline};
use crate::harness::objects::*;
use crate::harness::programs::offline;

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    environment(&sandbox, "prod", config_map("app"), json!({}));
    sandbox.file("inline/main.jsonnet", inline("eu-preprod", json!({}), config_map("app")));
    sandbox.file("named.jsonnet", format!("{{ kubemeld:: {{ name: 'shop' }}, app: {} }}", config_map("app")));
    sandbox.file("plain.jsonnet", config_map("app").to_string());
    sandbox
}

#[rstest]
#[case("update --each environments --selector=", "empty")]
#[case("delete --each environments --name=", "empty")]
#[case("diff inline --name=", "empty")]
#[case("env list --selector=", "empty")]
#[case("export out environments -r --selector=", "empty")]
#[case("export out environments -r --name=", "empty")]
#[case("explain inline cm/app data --name=", "empty")]
#[case("traceback shown.yaml:1 --name=", "empty")]
#[case("update --each environments --name a --name b", "more than once")]
#[case("show -e {} -e []", "more than once")]
#[case("show plain.jsonnet --overlay-code {} --overlay-code a={}", "more than once")]
#[case("diff plain.jsonnet --save-plan a --save-plan b", "more than once")]
#[case("patch cm/app -f a.json -f b.json", "more than once")]
fn an_empty_or_dropped_value_is_wrong_usage(#[case] line: &str, #[case] error: &str) {
    let outcome = offline(&project(), line);
    assert!(outcome.exits(2).stderr.contains(error), "{outcome}");
}

#[rstest]
#[case("environments/prod", "prod", "environments")]
#[case("environments/prod/main.jsonnet", "environments/prod", "staging")]
#[case("inline", "preprod", "prod")]
#[case("inline/main.jsonnet", "eu", "us")]
#[case("named.jsonnet", "shop", "sho")]
fn a_name_must_be_the_environments(#[case] input: &str, #[case] right: &str, #[case] wrong: &str) {
    let sandbox = project();
    for command in ["show INPUT", "export out INPUT", "explain INPUT cm/app data"] {
        let line = command.replace("INPUT", input);
        offline(&sandbox, &format!("{line} --name {wrong}")).fails_with(&[wrong, "--name"]);
        assert_eq!(offline(&sandbox, &format!("{line} --name {right}")).succeeds().stderr, "");
    }
}

#[test]
fn a_config_with_no_name_takes_none() {
    offline(&project(), "show plain.jsonnet --name shop").fails_with(&["--name shop", "kubemeld.name"]);
}
