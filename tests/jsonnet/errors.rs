//! What an error shows.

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
error: port.libsonnet:2:24: bad port 0
  2 | if n > 0 then n else error 'bad port %d' % n
    |                      ^
  from main.jsonnet:3:9 (call of `port`)
  while rendering main.jsonnet, $.web[0]
";
    assert_eq!(project.refusal("main.jsonnet"), wanted);
}

#[test]
fn trims_a_long_trace() {
    let error = error_in("local a(n) = if n == 0 then error 'end' else b(n),\nb(n) = a(n - 1);\na(200)");
    assert!(error.contains("more frames") && error.lines().count() < 15, "{error}");
}

/// `¦` marks the place to blame. The library is sound, and is where each value is first needed.
#[rstest]
#[case("config.¦nmae", "did you mean `name`?")]
#[case("config.inner.¦nope.deeper", "no such field: `nope`")]
#[case("config¦['nmae']", "did you mean `name`?")]
#[case("(config { a: super.¦nmae }).a", "did you mean `name`?")]
#[case("std.¦lenght([])", "did you mean `length`?")]
#[case("¦confg", "did you mean `config`?")]
#[case("config.name.¦first", "of a string")]
#[case("[1, 2]¦[2]", "outside an array of length 2")]
#[case("[1, 2, 3][1:2]¦[1]", "outside an array of length 1")]
#[case("[1]¦['a']", "cannot index an array with a string")]
#[case("config¦[1:]", "can be sliced")]
#[case("1 + 2 ¦+ config + 3", "`+` cannot take a number and an object")]
#[case("'é' ¦- 1", "`-` cannot take")]
#[case("¦-config", "`-` cannot take an object")]
#[case("1 ¦/ 0", "division by zero")]
#[case("true && ¦1", "must be a boolean")]
#[case("if config.¦name then 1", "must be a boolean")]
#[case("[x for x in ¦config]", "`for` needs an array")]
#[case("[x for x in [¦error 'the cause']]", "the cause")]
#[case("{ [¦1]: 2 }", "must be a string or null")]
#[case("{ ¦[k]: 1 for k in ['a', 'a'] }", "duplicate field name")]
#[case("config { ¦inner+: [] }", "`+` cannot take an object and an array")]
#[case("{ ¦assert false : 'why' }", "why")]
#[case("config.¦name()", "must be a function")]
#[case("lib.¦wrap(1, 2)", "too many")]
#[case("std.¦length(1)", "expected string or array or object or function, got number")]
#[case("std.map(std.¦parseInt, ['a'])", "base 10")]
#[case("std.¦removeAt([1, 2], -1)", "negative")]
#[case("'%d and %d' ¦% [1]", "not enough values")]
#[case("¦import 'absent.libsonnet'", "cannot import `absent.libsonnet`")]
#[case("(import 'kubecfg.libsonnet').¦manifestJson(std.id)", "a function cannot")]
#[case("{ list: [1, { ¦f(): 1 }] }", "a function cannot")]
#[case("[1 % 2 for x in¦]", "syntax error")]
fn blames_the_expression_that_failed(#[case] code: &str, #[case] cause: &str) {
    let main = "local lib = import 'lib.libsonnet', config = { name: 'a', inner: {} };\nlib.wrap(\nCODE\n)";
    let error = Project::new()
        .file("lib.libsonnet", "{ wrap(value):: { value: value } }")
        .file("main.jsonnet", &main.replace("CODE", &code.replace('¦', "")))
        .refusal("main.jsonnet");
    let column = code.chars().position(|c| c == '¦').unwrap() + 1;
    assert!(
        error.starts_with(&format!("error: main.jsonnet:3:{column}: ")) && error.contains(cause),
        "{error}"
    );
}

#[test]
fn a_compile_error_in_an_import_is_blamed_there() {
    let project =
        Project::new().file("a.libsonnet", "{\r\n  a: 1 2 }").file("main.jsonnet", "\nimport 'a.libsonnet'");
    let error = project.refusal("main.jsonnet");
    assert!(error.starts_with("error: a.libsonnet:2:8: syntax error"), "{error}");
    assert!(error.contains("from main.jsonnet:2:1 (import)"), "{error}");
}
