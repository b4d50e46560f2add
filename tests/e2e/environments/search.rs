//! Which files a search of a folder takes for environments, and what it says of the rest.

use rstest::rstest;
use serde_json::json;

use crate::harness::Sandbox;
use crate::harness::environments::{environment, inline};
use crate::harness::objects::*;
use crate::harness::programs::{offline, words};

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    environment(&sandbox, "prod", config_map("prod"), json!({}));
    sandbox
}

#[rstest]
#[case("eu.jsonnet", "std.prune({ kubemeld:: { context: 'eu' }, app: {} })".into(), "top level")]
#[case("eu.jsonnet", "{ kubmeld:: { context: 'eu' } }".into(), "`kubmeld::`")]
#[case("eu.jsonnet", "{ kubemeld: { context: 'eu' } }".into(), "`kubemeld:`")]
#[case("eu/main.jsonnet", "{ KubeMeld:: { labels: { a: 'b' } } }".into(), "`KubeMeld::`")]
#[case("eu.jsonnet", inline("eu", json!({"spec": {"namspace": "a"}}), "{}"), "namspace")]
#[case("eu.jsonnet", "{ app: { kubemeld:: { context: 'eu' } } }".into(), "top level")]
#[case("eu/spec.json", json!({"spec": {"apiServer": "eu.test"}}).to_string(), "no main.jsonnet")]
fn what_was_meant_as_an_environment_is_not_passed_over(
    #[case] file: &str,
    #[case] content: String,
    #[case] reason: &str,
) {
    let sandbox = project();
    sandbox.file(&format!("environments/{file}"), content);
    sandbox.file("environments/api/spec.json", json!({"openapi": "3.0.0"}).to_string());
    sandbox.file("environments/helper.jsonnet", "{ note: 'kubemeld tanka.dev/' }");
    let outcome = offline(&sandbox, "show --each environments");
    assert_eq!(outcome.fails_with(&[file, reason]).stderr.matches("error:").count(), 1, "{outcome}");
}

#[test]
fn a_search_takes_every_file_of_environments_and_no_part_of_one() {
    let sandbox = project();
    sandbox.file("environments/eu.jsonnet", inline("eu", json!({}), config_map("eu")));
    sandbox.file("environments/solo/spec.json", "{}");
    sandbox.file("environments/solo/app.jsonnet", config_map("solo").to_string());
    sandbox.file("environments/us/base.jsonnet", inline("template", json!({}), config_map("us")));
    sandbox.file("environments/us/main.jsonnet", "(import 'base.jsonnet') { metadata+: { name: 'us' } }");
    sandbox.file("environments/all.jsonnet", "[import 'us/main.jsonnet']");
    assert_eq!(sandbox.show(&["--each", "environments"]).names(), ["prod", "solo", "eu", "us"]);
}

#[test]
fn a_librarys_example_is_no_environment() {
    let sandbox = project();
    sandbox.file("vendor/example/spec.json", "{}");
    sandbox.file("vendor/example/main.jsonnet", config_map("example").to_string());
    assert_eq!(offline(&sandbox, "env list -o name").succeeds().stdout, "environments/prod\n");
    assert_eq!(sandbox.show(&["--each", "."]).names(), ["prod"]);
    assert_eq!(sandbox.show(&["--each", "vendor"]).names(), ["example"]);
}

#[test]
fn a_folder_cannot_be_both_an_environment_and_a_kustomization() {
    let sandbox = project();
    sandbox.file("inline/main.jsonnet", inline("eu", json!({}), config_map("prod")));
    sandbox.file("ours/main.jsonnet", format!("{{ kubemeld:: {{}}, map: {} }}", config_map("prod")));
    for folder in ["environments/prod", "inline", "ours"] {
        sandbox.file(&format!("{folder}/kustomization.yaml"), "resources: []");
        for command in ["show", "show --each"] {
            offline(&sandbox, &format!("{command} {folder}"))
                .fails_with(&["both an environment and a kustomization"]);
        }
        assert_eq!(sandbox.show(&[&format!("{folder}/main.jsonnet")]).names(), ["prod"]);
    }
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
fn a_function_of_many_inline_environments_is_called_once_a_thread() {
    let sandbox = project();
    let all =
        Vec::from_iter((0..40).map(|n| inline(&format!("e{n}"), json!({}), config_map(&format!("m{n}")))));
    sandbox.file("regions/main.jsonnet", format!("function() std.trace('called', [{}])", all.join(", ")));
    let outcome = offline(&sandbox, "show --each regions");
    assert!(outcome.succeeds().stderr.matches("called").count() <= 4, "{outcome}");
    assert_eq!(outcome.stdout.matches("kind: ConfigMap").count(), 40);
}

#[rstest]
fn a_search_passes_over_libraries_and_the_helpers_of_an_inline_environment(
    #[values("env list -o name", "show --each .", "export out . -r")] command: &str,
) {
    let sandbox = Sandbox::new();
    sandbox
        .write("jsonnetfile.json", "{}")
        .write("vendor/kit/test/main.jsonnet", "import 'missing.libsonnet'");
    sandbox.file("environments/a/config.libsonnet", config_map("a").to_string());
    sandbox.write("environments/a/parts/used.jsonnet", "import 'config.libsonnet'");
    sandbox.write("environments/a/parts/draft.jsonnet", "{ unfinished");
    sandbox.file("environments/a/main.jsonnet", inline("a", json!({}), "import 'parts/used.jsonnet'"));
    assert_eq!(offline(&sandbox, command).succeeds().stderr, "");
}

#[rstest]
fn a_named_inline_environment_needs_no_other_to_be_valid(
    #[values(
        "{ spec: { namespace: std.extVar('branch') } }",
        "{ metadata: { name: 'prod-' + std.extVar('branch') } }",
        "{ spec: { namspace: 'a' } }"
    )]
    flaw: &str,
    #[values("show environments/all", "show --each environments", "export out environments/all")]
    command: &str,
) {
    let sandbox = Sandbox::new();
    let [prod, review] = ["prod", "review"].map(|name| inline(name, json!({}), config_map(name)));
    sandbox.write("jsonnetfile.json", "{}");
    sandbox.file("environments/all/main.jsonnet", format!("{{ a: {review} + {flaw}, b: {prod} }}"));
    offline(&sandbox, &format!("{command} --name prod")).succeeds();
    let cause = if flaw.contains("branch") { "branch" } else { "namspace" };
    offline(&sandbox, &format!("{command} --name review")).fails_with(&[cause]);
}
