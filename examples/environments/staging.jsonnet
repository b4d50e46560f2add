// Staging runs whichever version CI has just built.
//
//   kubemeld update examples/environments/staging.jsonnet --tla-str version=1.5.0-rc2

local shop = import 'shop.libsonnet';

function(version='1.5.0-rc1') shop {
  config+: {
    environment: 'staging',
    version: version,
    settings+: { logLevel: 'debug' },
  },
}
