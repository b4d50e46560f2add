//! `traceback` and `eval --trace` list the source lines behind a value.

use crate::harness::Sandbox;
use crate::harness::source_lines::write_app;

#[test]
fn traceback_and_trace_list_the_lines_behind_a_value() {
    let sandbox = Sandbox::new();
    let file = write_app(&sandbox, "base {\n size:: 3 }");
    let folder = sandbox.path("").canonicalize().unwrap();
    let expected = format!("{0}/lib/base.libsonnet:7\n{0}/app.jsonnet:3\n", folder.display());
    let shown = sandbox.run(&["show", file, "--show-provenance"]);
    let line = shown.succeeds().stdout.lines().position(|line| line.contains("port: 120")).unwrap() + 1;
    sandbox.file("out.yaml", &shown.stdout);
    assert_eq!(sandbox.run(&["traceback", &format!("out.yaml:{line}")]).succeeds().stdout, expected);
    let computed = format!("{}/app.jsonnet:3\n", folder.display());
    for (expression, expected) in [("$.service.spec.ports[0].port", expected), ("$.size * 40", computed)] {
        let traced = sandbox.run(&["eval", file, "-e", expression, "--trace"]);
        assert_eq!((traced.succeeds().stdout.trim(), &traced.stderr), ("120", &expected));
    }

    sandbox.run(&["traceback", "out.yaml:999"]).fails_with(&["no field on line 999"]);
    sandbox.run(&["traceback", "out.yaml"]).exits(2);
    sandbox.file("plain.yaml", &sandbox.run(&["show", file]).succeeds().stdout);
    sandbox.run(&["traceback", "plain.yaml:3"]).fails_with(&["--show-provenance"]);
}
