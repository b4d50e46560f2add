// A cache from a Helm chart, whose password comes from a file that SOPS has encrypted. In this folder:
//
//   sops --encrypt --age "$(age-keygen -y "$SOPS_AGE_KEY_FILE")" secrets.example.yaml > secrets.yaml
//   kubemeld update main.jsonnet
//
// docs/guides/secrets.md says how to make the key.

local secrets = (import 'kubemeld.libsonnet').decrypt(importstr 'secrets.yaml');

{
  kubemeld:: { context: 'kubemeld-demo', namespace: 'cache', gcTag: 'cache' },

  namespace: { apiVersion: 'v1', kind: 'Namespace', metadata: { name: $.kubemeld.namespace } },

  cache: std.native('helmTemplate')('cache', './charts/cache', {
    calledFrom: std.thisFile,
    values: { password: secrets.password },
  }) + {
    // The chart has no value for this annotation, which restarts the pod when the password changes.
    deployment_cache+: { metadata+: { annotations+: { 'kubemeld/restart-on-change': 'true' } } },
  },
}
