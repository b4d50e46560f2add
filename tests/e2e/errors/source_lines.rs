//! An error about a field shows the source line that set the field.

use rstest::rstest;

use crate::harness::objects::deployment;
use crate::harness::secrets::{PASSWORD, assert_no_password};
use crate::harness::source_lines::write_app;
use crate::harness::{Edit, Scenario};

#[rstest]
#[case::schema(
    "base { service+: { spec+: {\n sessionAffinity: 5 } } }",
    "app.jsonnet:3\n  3 | sessionAffinity: 5"
)]
#[case::unknown("base { service+: { spec+: {\n typo: 5 } } }", "app.jsonnet:3\n  3 | typo: 5")]
#[case::server("base { size:: 9999 }", "lib/base.libsonnet:7\n  7 | port: $.size * 40")]
#[case::last_mixin(
    "base { service+: { spec+: { type: 'A' } } }\n + { service+: { spec+: { type: 'A' } } }",
    "app.jsonnet:3"
)]
#[case::computed("base { service+: { spec+: {\n ['ty' + 'pe']: 5 } } }", "app.jsonnet:3")]
#[case::comprehension("base { service+: { spec+: {\n [k]: 5 for k in ['type'] } } }", "app.jsonnet:3")]
#[case::pruned("std.prune(base { service+: { spec+: {\n type: 5 } } })", "app.jsonnet:3")]
#[case::patched("std.mergePatch(base, { service: { spec: {\n type: 5 } } })", "app.jsonnet:3")]
#[case::odd_syntax(
    "base { service+: { spec+: {\n type: local a = |||\n  },\n |||, b = @'}'''; assert a != b; [5][0:1][0] /* } */ } } }",
    "app.jsonnet:3"
)]
#[case::in_element(
    "base { service+: { spec+: { ports: [{ name: 'a', port: 80 }, {\n name: 'b',\n port: 'x' }] } } }",
    "app.jsonnet:4"
)]
#[case::in_mapped_element(
    "base { service+: { spec+: { ports: [p { name: 'a',\n protocol: 5 } for p in super.ports] } } }",
    "app.jsonnet:3"
)]
#[case::element("base { service+: { spec+: { externalIPs: ['192.0.2.1',\n 5] } } }", "app.jsonnet:3")]
#[case::parsed("base { service+: {\n spec+: std.parseYaml('type: 5') } }", "app.jsonnet:3")]
fn an_error_shows_the_line_that_set_the_field(#[case] code: &str, #[case] place: &str) {
    let s = Scenario::new();
    s.run(&["update", write_app(&s.sandbox, code)]).fails_with(&["$.service", &format!("at {place}")]);
}

#[test]
fn an_error_in_yaml_shows_its_line() {
    let s = Scenario::new();
    let head = "apiVersion: v1\nkind: Service\nmetadata:";
    let text = format!(
        "{head} {{name: a}}\nspec: {{ports: [{{port: 80}}]}}\n---\n{head} {{name: b}}\nspec:\n  ports:\n  - port: 70000\n"
    );
    s.run(&["update", s.sandbox.file("app.yaml", text)])
        .fails_with(&["document 2", "at app.yaml:11\n  11 | port: 70000"]);
}

#[rstest]
#[case::schema(
    "app.jsonnet",
    "{ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'a' },\n data: { key: 'PASSWORD!' } }"
)]
#[case::server(
    "app.jsonnet",
    "{ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'a' },\n stringData: { 'bad key': 'PASSWORD' } }"
)]
#[case::yaml("app.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: a},\n stringdata: PASSWORD}")]
#[case::shared_line(
    "app.jsonnet",
    "{\n all: std.parseYaml('[{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {k: PASSWORD}}, {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, bad: 1}]') }"
)]
fn an_error_gives_a_secrets_line_but_not_its_text(#[case] file: &str, #[case] code: &str) {
    let s = Scenario::new();
    let failed = s.run(&["update", "-o", "json", s.sandbox.file(file, code.replace("PASSWORD", PASSWORD))]);
    assert_no_password(&failed.fails_with(&[&format!("at {file}:2")]).text());
}

const RUNAWAY: &str = "local up(o) = up(o + o) tailstrict; up({ a: 1 })";

#[test]
fn a_runaway_evaluation_still_ends_with_the_report() {
    let s = Scenario::new();
    let run = s.kubemeld(&["diff", "-o", "json", s.sandbox.file("app.jsonnet", RUNAWAY)]);
    let outcome = run.env("KUBEMELD_MAX_MEMORY_MIB", "80").run();
    let report: serde_json::Value = outcome.fails_with(&["limit of 80 MiB"]).stdout.parse().unwrap();
    assert_eq!(report["success"], false);
}

#[test]
fn a_runaway_search_for_a_line_leaves_the_real_error_and_the_report() {
    let s = Scenario::new();
    s.sandbox.file("runaway.txt", RUNAWAY);
    let file = s.sandbox.config([deployment("web").with("/spec/replicas", "many")]);
    // The filter runs between the two evaluations.
    let run = s.kubemeld(&["diff", "-o", "json", file, "--filter", &format!("cp runaway.txt {file}; cat")]);
    let outcome = run.env("KUBEMELD_MAX_MEMORY_MIB", "120").run();
    let report: serde_json::Value = outcome.fails_with(&["spec.replicas"]).stdout.parse().unwrap();
    assert!(
        report.text("/errors/0/message").contains("spec.replicas") && !outcome.stderr.contains("memory"),
        "{outcome}"
    );
}
