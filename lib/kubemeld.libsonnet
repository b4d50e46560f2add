// What kubemeld adds to Jsonnet. It is built in: `import 'kubemeld.libsonnet'`.
{
  // decrypt(text): the value of a YAML or JSON file that SOPS has encrypted, as in
  // `decrypt(importstr 'secrets.yaml')`. A file of several documents gives an array.
  decrypt:: std.extVar('kubemeld/decrypt'),
}
