// One app for the whole fleet. Each environment's spec.json gives it a cluster, a namespace and a ring.
local env = (import 'tk').env;
local labels = { app: 'greeter' };
local metadata = { name: 'greeter', labels: labels };

function(greeting) {
  namespace: { apiVersion: 'v1', kind: 'Namespace', metadata: { name: env.spec.namespace } },

  settings: { apiVersion: 'v1', kind: 'ConfigMap', metadata: metadata, data: { GREETING: greeting } },

  deployment: {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: metadata,
    spec: {
      selector: { matchLabels: labels },
      template: {
        metadata: { labels: labels },
        spec: {
          containers: [{
            name: 'greeter',
            image: 'example.com/greeter:1.0.0',
            envFrom: [{ configMapRef: { name: $.settings.metadata.name } }],
          }],
        },
      },
    },
  },
}
