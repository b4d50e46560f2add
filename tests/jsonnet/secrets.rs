//! No message prints a value while a Secret's is being computed.

use rstest::rstest;

use crate::harness::Project;

/// `pw` is defined far from any Secret, so only the evaluation can tell that it ends up in one.
fn messages(config: &str) -> String {
    Project::new()
        .file("pw.libsonnet", "'hunter2'")
        .file("make.libsonnet", "function(kind, value) { apiVersion: 'v1', kind: kind, metadata: { name: 'a' }, data: { k: value } }")
        .file("kind.libsonnet", "'Secret'")
        .file("main.jsonnet", &format!("local pw = import 'pw.libsonnet', make = import 'make.libsonnet', kind = import 'kind.libsonnet';\n{config}"))
        .messages("main.jsonnet")
}

#[rstest]
fn hides_what_it_would_show_elsewhere(
    #[values(
        "std.assertEqual(pw, '')",
        "{}[pw]",
        "{ [pw]: 1 }['hunter' + 3]",
        "std.trace(pw, '')",
        "error 'bad: ' + pw",
        "assert false : pw; ''",
        "{ [k]: 1 for k in [pw, pw] }",
        "('%(' + pw + ')s') % {}"
    )]
    value: &str,
    #[values(
        "make(kind, value)",
        "std.prune([make(kind, value)])",
        "std.md5(std.toString(make(kind, value)))",
        "std.md5(std.toString(make(kind, value).data))",
        "std.toString(make(kind, value).data.k)"
    )]
    usage: &str,
) {
    let said = messages(&format!("local value = {value};\n{usage}"));
    assert!(said.contains("hidden, since a Secret") && !said.contains("hunter"), "{said}");
    let elsewhere = messages(&format!("local value = {value}, kind = 'ConfigMap';\n{usage}"));
    assert!(elsewhere.contains("hunter2"), "{elsewhere}");
}

#[rstest]
#[case("{ apiVersion: 'v1', kind: 'Secret', data: { a: std.base64('hunter2', 1) } }")]
#[case("{ kind: 'Secret', data: { a: 'hunter2' 1 } }")]
#[case("{ kind: 'Secret', data: { a: hunter2 } }")]
#[case("std.md5(std.toString({ data: { a: std.base64('hunter2', 1) }, kind: 'Secret' }))")]
#[case("local kube = { Secret(n): {} }; (kube.Secret('a') { data: std.char('hunter2') }).data")]
#[case("std.assertEqual([make(kind, pw)], [])")]
#[case("std.parseInt(pw)")]
#[case("std.parseYaml('a: [' + pw)")]
#[case("std.native('validateJSONSchema')(pw, { maxLength: 1 })")]
fn never_quotes_a_secret(#[case] code: &str) {
    let error = messages(code);
    assert!(error.contains("main.jsonnet:2:") && !error.contains("hunter2"), "{error}");
}
