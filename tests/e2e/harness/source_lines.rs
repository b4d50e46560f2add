//! A Jsonnet app in two files, whose line numbers tests can rely on.

use super::Sandbox;

const BASE: &str = "{
  size:: 2,
  service: {
    apiVersion: 'v1', kind: 'Service', metadata: { name: 'web' },
    spec: {
      ports: [{
        port: $.size * 40,
      }],
      sessionAffinity: 'None',
    },
  },
}";

/// Writes `app.jsonnet`, in which `code` starts on line 2 and `base` is the library above.
pub fn write_app(sandbox: &Sandbox, code: &str) -> &'static str {
    sandbox.file("lib/base.libsonnet", BASE);
    sandbox.file("app.jsonnet", format!("local base = import 'lib/base.libsonnet'; // é\n{code}"))
}
