// One service's workload, which mixins adjust through `_config`.
local k = import 'kube.libsonnet';
local container = k.container, deployment = k.deployment, pod = deployment.spec.template;

{
  _config:: {
    name: error 'a service needs a name',
    namespace: error 'a service needs a namespace',
    replicas: 2,
    port: 8080,
    memoryMiB: 256,
    routes: [],
    labels: { app: $._config.name, team: $._config.namespace },
    flags: { 'config.file': '/etc/app/config.yaml', 'http.port': $._config.port },
    settings: {
      server: { port: $._config.port, timeout: '30s' },
      routes: [
        { path: '/api/%s' % route, limits: { burst: 10 * std.length(route), methods: ['GET', 'POST'] } }
        for route in $._config.routes
      ],
    },
    assert self.replicas > 0 : '%(name)s has no replicas' % self,
  },
  local config = self._config,

  container::
    container.new(config.name, 'example.test/%(namespace)s/%(name)s:1.0' % config)
    + container.withArgs(['--%s=%s' % [flag.key, flag.value] for flag in std.objectKeysValues(config.flags)])
    + container.withPorts([{ name: 'http', containerPort: config.port }])
    + container.withEnvMap({ GOMEMLIMIT: '%dMiB' % (config.memoryMiB * 0.9), SERVICE: config.name })
    + container.withVolumeMountsMixin([{ name: 'config', mountPath: '/etc/app' }])
    + container.resources.withRequests({ cpu: '100m', memory: '%dMi' % config.memoryMiB })
    + container.readinessProbe.withPath('/ready')
    + container.readinessProbe.withPort('http'),

  configMap: k.configMap.new(config.name) + k.configMap.withData({ 'config.yaml': std.manifestYamlDoc(config.settings) }),

  deployment:
    deployment.new(config.name)
    + deployment.spec.withReplicas(config.replicas)
    + deployment.spec.selector.withMatchLabels(config.labels)
    + pod.metadata.withLabels(config.labels)
    + pod.metadata.withAnnotationsMixin({ 'config-hash': std.md5(std.toString($.configMap.data)) })
    + pod.spec.withContainers([$.container])
    + pod.spec.withVolumesMixin([{ name: 'config', configMap: { name: config.name } }]),

  service:
    k.service.new(config.name)
    + k.service.spec.withSelector(config.labels)
    + k.service.spec.withPorts([
      { name: '%s-%s' % [each.name, port.name], port: port.containerPort }
      for each in $.deployment.spec.template.spec.containers
      for port in std.get(each, 'ports', [])
    ]),
}
