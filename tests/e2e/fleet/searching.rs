//! What a search takes for an environment, and what it says of the rest.

use rstest::rstest;
use serde_json::json;

use super::*;
use crate::harness::objects::*;

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    environment(&sandbox, "prod", config_map("prod"), json!({}));
    sandbox
}

#[rstest]
#[case("eu.jsonnet", inline("eu", json!({}), "{}"), "inline environments")]
#[case("eu.jsonnet", "{ app: { kubemeld:: { context: 'eu' } } }".into(), "top level")]
#[case("eu/spec.json", json!({"spec": {"apiServer": "eu.test"}}).to_string(), "no main.jsonnet")]
fn what_was_meant_as_an_environment_is_not_passed_over_in_silence(
    #[case] file: &str,
    #[case] content: String,
    #[case] reason: &str,
) {
    let sandbox = project();
    sandbox.file(&format!("environments/{file}"), content);
    sandbox.file("environments/api/spec.json", json!({"openapi": "3.0.0"}).to_string());
    sandbox.file("environments/helper.jsonnet", "{ note: 'kubemeld tanka.dev/' }");
    let outcome = offline(&sandbox, "show --each environments");
    assert_eq!(outcome.warns_of(&[file, reason]).stderr.lines().count(), 1, "{outcome}");
}

#[test]
fn a_librarys_example_is_listed_as_by_tanka_and_never_deployed() {
    let sandbox = project();
    sandbox.file("vendor/example/spec.json", "{}");
    sandbox.file("vendor/example/main.jsonnet", config_map("example").to_string());
    assert_eq!(
        offline(&sandbox, "env list -o name").succeeds().stdout,
        "environments/prod\nvendor/example\n"
    );
    assert_eq!(sandbox.show(&["--each", "."]).names(), ["prod"]);
    assert_eq!(sandbox.show(&["--each", "vendor"]).names(), ["example"]);
}

#[test]
fn a_kustomization_beside_an_environment_hides_it_from_no_search() {
    let sandbox = project();
    sandbox.file("environments/prod/kustomization.yaml", "resources: [own.yaml]");
    sandbox.file("environments/prod/own.yaml", config_map("own").to_string());
    assert_eq!(sandbox.show(&["--each", "environments/prod"]).names(), ["prod"]);
    let alone = sandbox.show(&["environments/prod"]).env("PATH", tool("kustomize").parent().unwrap()).run();
    assert!(alone.warns_of(&["main.jsonnet is ignored"]).stdout.contains("own"), "{alone}");
}

#[rstest]
fn a_config_of_ours_need_not_work_by_tankas_rules(#[values("app", "--each app")] input: &str) {
    let sandbox = project();
    let under_tanka = "if std.startsWith(std.thisFile, '/') then error 'a plain path' else {}";
    sandbox
        .file("app/main.jsonnet", format!("{{ kubemeld:: {{}}, a: {}, b: {under_tanka} }}", config_map("a")));
    assert_eq!(sandbox.show(&words(input)).names(), ["a"]);
}

#[test]
fn a_file_of_inline_environments_is_not_taken_for_objects_in_silence() {
    let sandbox = project();
    sandbox.file("regions/main.jsonnet", inline("eu", json!({}), config_map("eu")));
    offline(&sandbox, "show regions/main.jsonnet").warns_of(&["name its folder"]);
    assert_eq!(sandbox.show(&["--each", "regions/main.jsonnet"]).names(), ["eu"]);
}

#[test]
fn a_function_of_many_inline_environments_is_called_once_a_thread() {
    let sandbox = project();
    let all =
        Vec::from_iter((0..40).map(|n| inline(&format!("e{n}"), json!({}), config_map(&format!("m{n}")))));
    sandbox.file("regions/main.jsonnet", format!("function() std.trace('called', [{}])", all.join(", ")));
    let outcome = offline(&sandbox, "show --each regions");
    assert!(outcome.succeeds().stderr.matches("called").count() <= 4, "{outcome}");
    assert_eq!(outcome.stdout.matches("kind: ConfigMap").count(), 40);
}
