//! `explain` shows the line that set a field, and quotes no secret value.

use crate::harness::Sandbox;
use crate::harness::secrets::PASSWORD;
use crate::harness::source_lines::write_app;

#[test]
fn explain_gives_the_line_and_its_causes() {
    let sandbox = Sandbox::new();
    let file = write_app(&sandbox, "base {\n size:: 3 }");
    let explain = |object, field| sandbox.run(&["explain", file, object, field]);
    let expected = "lib/base.libsonnet:7\n  7 | port: $.size * 40,\n  from app.jsonnet:3\n";
    assert_eq!(explain("service/web", "spec.ports[0].port").succeeds().stdout, expected);
    explain("service/web", "spec.type").fails_with(&["does not set"]);
    explain("service/wbe", "spec").fails_with(&["did you mean", "Service/web"]);
    explain("web", "spec").exits(2);
}

#[test]
fn explain_quotes_no_secret() {
    let sandbox = Sandbox::new();
    let code = format!(
        "local meta(kind) = {{ apiVersion: 'v1', kind: kind, metadata: {{ name: 'a' }} }};
         [meta('Secret') {{ stringData: {{ key: '{PASSWORD}' }} }},
          meta('ConfigMap') {{ data: {{ key: std.md5('{PASSWORD}') }} }}]"
    );
    let file = sandbox.file("app.jsonnet", code);
    for (object, place) in [("secret/a", "app.jsonnet:2\n"), ("configmap/a", "app.jsonnet:3\n")] {
        assert_eq!(sandbox.run(&["explain", file, object, "data.key"]).succeeds().text(), place);
    }
}
