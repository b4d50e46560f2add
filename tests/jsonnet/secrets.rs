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
        "std.extVar(pw)",
        "('%(' + pw + ')s') % {}"
    )]
    value: &str,
    #[values(
        "make(kind, value)",
        "std.prune([make(kind, value)])",
        "std.md5(std.toString(make(kind, value)))",
        "std.md5(std.toString(make(kind, value).data))",
        "std.toString(make(kind, value).data.k)",
        "std.objectValues(make(kind, value).data)",
        "std.mapWithKey(function(k, v) v, make(kind, value).data)",
        "std.mergePatch(make(kind, value).data, {})",
        "std.objectRemoveKey(make(kind, value).data + { x: 1 }, 'x')",
        "'%(k)s' % make(kind, value).data",
        "make(kind, 1) { other: value } == make(kind, 1) { other: 1 }"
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
#[case("make(kind, pw) { assert false : self.data.k }.metadata.name")]
#[case("std.parseInt(pw)")]
#[case("std.parseYaml('a: [' + pw)")]
#[case("std.native('validateJSONSchema')(pw, { maxLength: 1 })")]
fn never_quotes_a_secret(#[case] code: &str) {
    let error = messages(code);
    assert!(error.contains("main.jsonnet:2:") && !error.contains("hunter2"), "{error}");
}

#[rstest]
#[case("{ kind: 'Secret', assert std.trace(pw, true), a: 1 }.a")]
#[case("{ kind: 'Secret', encode(x):: std.trace(x, x) }.encode(pw)")]
fn a_secrets_assertions_and_methods_trace_nothing(#[case] code: &str) {
    let said = messages(code);
    assert!(said.contains("TRACE: (hidden") && !said.contains("hunter2"), "{said}");
}

#[rstest]
#[case("values.json", r#"{ "db": "hunter2\q" }"#)]
#[case("values.libsonnet", "{ db: 'hunter2' 1 }")]
#[case("password.txt", "hunter2")]
fn a_file_that_a_secret_imports_is_not_quoted(#[case] name: &str, #[case] text: &str) {
    let secret = format!("{{ apiVersion: 'v1', kind: 'Secret', stringData: import '{name}' }}");
    let error = Project::new().file(name, text).file("main.jsonnet", &secret).refusal("main.jsonnet");
    assert!(error.contains(&format!("{name}:1:")) && !error.contains("hunter2"), "{error}");
}

#[rstest]
#[case("[make('ConfigMap', std.md5(value)), make(kind, std.base64(value))]")]
#[case("{ a: make('ConfigMap', std.md5(value)), b: make(kind, '') { stringData: { k: value } } }")]
fn a_trace_does_not_show_a_value_that_a_secret_gets_later(#[case] config: &str) {
    let said = messages(&format!("local value = std.trace('got ' + pw, pw);\n{config}"));
    assert!(said.contains("TRACE: got ***") && !said.contains("hunter2"), "{said}");
}

#[rstest]
#[case("error 'bad: ' + pw", "std.md5(value)", "value", "hidden, since a Secret")]
#[case("std.char('hunter2')", "std.md5(value)", "value", "main.jsonnet:2:")]
#[case("pw", "error 'too short: ' + value", "std.base64(value)", "too short: ***")]
#[case("std.trace(pw, pw)", "std.md5(value) + error 'other'", "std.base64(value)", "TRACE: ***")]
fn an_error_does_not_show_a_value_that_a_secret_gets_later(
    #[case] value: &str,
    #[case] first: &str,
    #[case] secret: &str,
    #[case] shown: &str,
) {
    let said =
        messages(&format!("local value = {value};\n[make('ConfigMap', {first}), make(kind, {secret})]"));
    assert!(said.contains(shown) && !said.contains("hunter2"), "{said}");
}
