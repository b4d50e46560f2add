//! What people type out of habit from kubectl, Helm and Tanka.

use rstest::rstest;
use serde_json::Value;

use crate::harness::objects::*;
use crate::harness::programs::{offline, program, run};
use crate::harness::{Edit, Sandbox, Scenario};

#[rstest]
#[case::apply("apply -f app.jsonnet", 2, "kubemeld update FILE")]
#[case::rollback("rollback web 1", 2, "--allow-older")]
#[case::install("install web chart", 2, "helmTemplate")]
#[case::set("update app.jsonnet --set a=b", 2, "--ext-str")]
#[case::set_with_a_sign("update app.jsonnet --set=a=b", 2, "--ext-str")]
#[case::dry_run("update app.jsonnet --dry-run server", 2, "--dry-run=server")]
#[case::an_object("delete deployment/web", 1, "--target deployment/web")]
#[case::an_object_in_two_words("delete deployment web", 1, "--target deployment/NAME")]
#[case::a_release("history shop", 1, "--gc-tag")]
#[case::a_kustomization("diff -k chart", 2, "folder as the input")]
#[case::a_saved_plan("update app.plan", 1, "--plan FILE")]
#[case::a_project("update project", 1, "--each")]
#[case::a_chart("update chart", 1, "helmTemplate")]
#[case::a_chart_archive("update chart.tgz", 1, "helmTemplate")]
#[case::a_chart_below("update -R charts", 1, "helmTemplate")]
#[case::a_path_for_bytes(
    "update -e std.native('parseHelmChart')('chart.tgz','web','shop',{},{})",
    1,
    "importbin"
)]
fn a_habit_gets_a_pointer_and_writes_nothing(#[case] line: &str, #[case] code: i32, #[case] pointer: &str) {
    let s = Scenario::new();
    s.sandbox.config([config_map("web")]);
    s.sandbox.write("chart/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n").write("chart.tgz", "");
    s.sandbox.file("charts/web/Chart.yaml", s.sandbox.read("chart/Chart.yaml"));
    s.sandbox.write("app.plan", "").write("project/jsonnetfile.json", "{}");
    let outcome = s.without_writing(|| run(&s, line));
    assert!(outcome.exits(code).stderr.contains(pointer), "{outcome}");
}

#[rstest]
#[case::a_subcommand("env create web")]
#[case::one_that_would_delete("vendor prune")]
#[case::a_missing_folder("show environments/prod")]
fn no_pointer_is_given_for_what_only_looks_like_a_habit(#[case] line: &str) {
    let outcome = offline(&Sandbox::new(), line);
    assert!(outcome.code != 0 && !outcome.stderr.contains("hint"), "{outcome}");
}

#[test]
fn the_short_help_is_the_same_after_other_flags() {
    let help = |line| offline(&Sandbox::new(), line).succeeds().stdout.clone();
    assert_eq!(help("update app.jsonnet --wait=true --gc-tag=a -h"), help("update -h"));
}

#[rstest]
#[case::none(0)]
#[case::one(1)]
#[case::several(3)]
fn a_json_list_is_one_document_that_reads_back(#[case] count: usize) {
    let sandbox = Sandbox::new();
    let objects = Vec::from_iter((0..count).map(|number| config_map(&format!("c{number}"))));
    sandbox.config(&objects);
    let shown = offline(&sandbox, "show app.jsonnet -o json-list");
    let list: Value = shown.succeeds().stdout.parse().unwrap();
    assert_eq!((list.text("/kind"), list["items"].as_array()), ("List", Some(&objects)));
    assert_eq!(sandbox.show(&[sandbox.file("list.json", &shown.stdout)]).objects(), objects);
}

#[rstest]
#[case::unread("function(env='dev') env", "-V env=prod", None)]
#[case::unread_code("function(env='dev') env", "--ext-code env='prod'", None)]
#[case::given_both_ways("function(env='dev') env", "-V env=other -A env=prod", Some("prod"))]
#[case::read_as_the_default("function(env=std.extVar('env')) env", "-V env=prod", Some("prod"))]
#[case::read_by_an_import("function(env='dev') import 'env.libsonnet'", "-V env=prod", Some("prod"))]
#[case::a_comment("// std.extVar('env')\nfunction(env='dev') env", "-V env=prod", None)]
#[case::another_is_read("function(env='dev') std.extVar('a')", "-V env=prod -V a=b", None)]
#[case::a_computed_name("function(env='dev') std.extVar('e' + 'nv')", "-V env=prod", Some("prod"))]
#[case::an_alias("local get = std.extVar; function(env='dev') get('env')", "-V env=prod", Some("prod"))]
#[case::another_name("function(env='dev') env", "-V stage=prod", Some("dev"))]
fn an_argument_that_is_given_as_an_unread_variable_is_an_error(
    #[case] code: &str,
    #[case] flags: &str,
    #[case] value: Option<&str>,
) {
    let sandbox = Sandbox::new();
    sandbox.write("main.jsonnet", code).write("env.libsonnet", "std.extVar('env')");
    let outcome = offline(&sandbox, &format!("eval main.jsonnet {flags}"));
    match value {
        Some(value) => assert_eq!(outcome.succeeds().stdout.trim(), value),
        None => _ = outcome.fails_with(&["`env`", "--tla-str"]),
    }
}

#[test]
fn a_named_pipe_among_manifests_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.file("manifests/web.json", config_map("web").to_string());
    program(&sandbox, "mkfifo", "manifests/pipe.yaml").succeeds();
    offline(&sandbox, "show manifests").fails_with(&["pipe.yaml", "pipe"]);
}
