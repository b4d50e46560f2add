// What kubemeld adds to Jsonnet. It is built in: `import 'kubemeld.libsonnet'`.
{
  // decrypt(text): the value of a YAML, JSON, dotenv or INI file that SOPS has encrypted, as in
  // `decrypt(importstr 'secrets.yaml')`. A file of several documents gives an array.
  decrypt:: std.extVar('kubemeld/decrypt'),

  // decryptBase64(text): the whole content of an encrypted file in base64, as a Secret's `data` takes it.
  // A binary file, such as a key store, comes out byte for byte.
  decryptBase64:: std.extVar('kubemeld/decryptBase64'),
}
