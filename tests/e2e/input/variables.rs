//! External variables, top-level arguments and library paths.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::Sandbox;

fn probe(expression: &str) -> String {
    format!("{{ apiVersion: 'v1', kind: 'Probe', metadata: {{ name: 'probe' }}, value: {expression} }}")
}

#[rstest]
#[case::string("str", "x=a=b", json!("a=b"))]
#[case::string_from_the_environment("str", "x", json!("2 + 2"))]
#[case::string_from_a_file("str-file", "x=sum.txt", json!("1 + 2"))]
#[case::code("code", "x={ n: 1 + 1 }", json!({"n": 2}))]
#[case::code_from_the_environment("code", "x", json!(4))]
#[case::code_from_a_file("code-file", "x=sum.txt", json!(3))]
fn a_value_reaches_the_config(
    #[values("ext", "tla")] channel: &str,
    #[case] form: &str,
    #[case] argument: &str,
    #[case] expected: Value,
) {
    let sandbox = Sandbox::new();
    sandbox.file("sum.txt", "1 + 2");
    let source = match channel {
        "ext" => probe("std.extVar('x')"),
        _ => format!("function(x) {}", probe("x")),
    };
    let args = [sandbox.file("app/main.jsonnet", source), &format!("--{channel}-{form}"), argument];
    assert_eq!(sandbox.show(&args).env("x", "2 + 2").objects()[0]["value"], expected);
}

#[test]
fn short_flags_pass_strings() {
    let sandbox = Sandbox::new();
    let file =
        sandbox.file("app.jsonnet", format!("function(b, c='3') {}", probe("[std.extVar('a'), b, c]")));
    assert_eq!(sandbox.show(&[file, "-V", "a=1", "-A", "b=2"]).objects()[0]["value"], json!(["1", "2", "3"]));
}

#[test]
fn a_variable_that_the_environment_lacks_is_named() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("app.jsonnet", probe("std.extVar('REGION')"));
    sandbox.run(&["show", file, "-V", "REGION"]).fails_with(&["REGION"]);
}

#[test]
fn imports_are_tried_beside_the_file_then_in_the_environments_path_then_in_each_flag() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("app/main.jsonnet", probe("import 'origin.libsonnet'"));
    for folder in ["second-flag", "first-flag", "environment", "app"] {
        sandbox.file(&format!("{folder}/origin.libsonnet"), format!("'{folder}'"));
        let show = sandbox.show(&[file, "-J", "first-flag", "-J", "second-flag"]);
        assert_eq!(show.env("KUBECFG_JPATH", "absent:environment").objects()[0]["value"], folder);
    }
}

#[test]
fn a_bundlers_lib_and_vendor_are_tried_after_the_flags() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("repo/environments/live/main.jsonnet", probe("import 'origin.libsonnet'"));
    let supply = |folder| {
        sandbox.file(&format!("{folder}/origin.libsonnet"), format!("'{folder}'"));
    };
    supply("repo/vendor");
    sandbox.run(&["show", file]).fails_with(&["origin.libsonnet"]);
    sandbox.file("repo/jsonnetfile.json", "{}");
    for folder in ["repo/vendor", "repo/lib", "flag"] {
        supply(folder);
        assert_eq!(sandbox.show(&[file, "-J", "flag"]).objects()[0]["value"], folder);
    }
}
