//! What an error shows, and what it must not.

use rstest::rstest;

use crate::harness::Project;

fn error_in(code: &str) -> String {
    Project::new().file("main.jsonnet", code).refusal("main.jsonnet")
}

#[test]
fn shows_the_line_its_callers_and_the_path() {
    let project = Project::new()
        .file("port.libsonnet", "function(n)\n  if n > 0 then n else error 'bad port %d' % n")
        .file("main.jsonnet", "local port = import 'port.libsonnet';\n{\n  web: [port(n) for n in [0]],\n}");
    let wanted = "\
error: port.libsonnet:2: bad port 0
  2 | if n > 0 then n else error 'bad port %d' % n
    |                      ^
  from main.jsonnet:3 (function <anonymous> call)
  while rendering main.jsonnet, $.web[0]
";
    assert_eq!(project.refusal("main.jsonnet"), wanted);
}

#[test]
fn trims_a_long_trace() {
    let error = error_in("local a(n) = if n == 0 then error 'end' else b(n),\nb(n) = a(n - 1);\na(200)");
    assert!(error.contains("more frames") && error.lines().count() < 15, "{error}");
}

#[rstest]
#[case("[x for x in [error 'the cause']]", "main.jsonnet:1: the cause")]
#[case("\n'%d and %d' % [1]", "main.jsonnet:2: not enough values")]
#[case("\n(import 'kubecfg.libsonnet').manifestJson(std.id)", "main.jsonnet:2: a function cannot")]
#[case("\n\n[1 % 2 for x in]", "main.jsonnet:3: syntax error")]
fn points_at_the_users_own_code(#[case] code: &str, #[case] start: &str) {
    let error = error_in(code);
    assert!(error.contains(start) && !error.contains("__"), "{error}");
}

#[rstest]
#[case("{ apiVersion: 'v1', kind: 'Secret', data: { a: std.base64('hunter2', 1) } }")]
#[case("{ kind: 'Secret', data: { a: 'hunter2' 1 } }")]
#[case("std.md5(std.toString({ data: { a: std.base64('hunter2', 1) }, kind: 'Secret' }))")]
#[case("local kube = { Secret(n): {} }; (kube.Secret('a') { data: std.char('hunter2') }).data")]
#[case("local text = 'hunter2';\nstd.parseInt(text)")]
#[case("local text = 'a: [hunter2';\nstd.parseYaml(text)")]
#[case("local text = 'hunter2';\nstd.native('validateJSONSchema')(text, { maxLength: 1 })")]
fn never_quotes_a_secret(#[case] code: &str) {
    let error = error_in(code);
    assert!(error.contains("main.jsonnet:") && !error.contains("hunter2"), "{error}");
}
