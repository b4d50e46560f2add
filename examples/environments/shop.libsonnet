// One app, for every environment. An environment sets `config`, and may extend any object with `+:`.
{
  config:: {
    environment: error 'config.environment must be set',
    version: error 'config.version must be set',
    host: '%s.shop.example.com' % self.environment,
    replicas: 1,
    resources: { requests: { cpu: '100m', memory: '128Mi' } },
    // Becomes the file settings.json in the container.
    settings: { logLevel: 'info', port: 8080 },
  },

  local name = 'shop',
  local config = self.config,
  local labels = { 'app.kubernetes.io/name': name },

  metadata:: { name: name, namespace: $.namespace.metadata.name, labels: labels },

  namespace: {
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name: '%s-%s' % [name, config.environment] },
  },

  configMap: {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: $.metadata,
    data: { 'settings.json': std.manifestJsonEx(config.settings, '  ') + '\n' },
  },

  container:: {
    name: name,
    image: 'example.com/shop:%s' % config.version,
    ports: [{ name: 'http', containerPort: config.settings.port }],
    readinessProbe: { httpGet: { path: '/healthz', port: 'http' } },
    resources: config.resources,
    securityContext: { allowPrivilegeEscalation: false, runAsNonRoot: true },
    volumeMounts: [{ name: 'settings', mountPath: '/etc/shop', readOnly: true }],
  },

  deployment: {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: $.metadata,
    spec: {
      replicas: config.replicas,
      selector: { matchLabels: labels },
      template: {
        metadata: {
          labels: labels,
          // New settings change the pod template, which restarts the pods.
          annotations: { 'example.com/settings-hash': std.md5(std.toString($.configMap.data)) },
        },
        spec: {
          containers: [$.container],
          volumes: [{ name: 'settings', configMap: { name: $.configMap.metadata.name } }],
        },
      },
    },
  },

  service: {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: $.metadata,
    spec: { selector: labels, ports: [{ name: 'http', port: 80, targetPort: 'http' }] },
  },

  ingress: {
    local backend = { service: { name: $.service.metadata.name, port: { name: 'http' } } },

    apiVersion: 'networking.k8s.io/v1',
    kind: 'Ingress',
    metadata: $.metadata,
    spec: {
      rules: [{ host: config.host, http: { paths: [{ path: '/', pathType: 'Prefix', backend: backend }] } }],
    },
  },
}
