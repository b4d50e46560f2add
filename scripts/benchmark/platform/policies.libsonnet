// Mixins that a platform team lays over every service.
local k = import 'kube.libsonnet';
local container = k.container, deployment = k.deployment, pod = deployment.spec.template;

{
  proxied: {
    _config+:: { flags+: { 'http.host': 'localhost' }, settings+: { server+: { proxy+: { trusted: true } } } },
    deployment+: pod.spec.withContainersMixin([
      container.new('proxy', 'example.test/proxy:2.1') + container.withPorts([{ name: 'tls', containerPort: 8443 }]),
    ]),
  },
  traced: {
    local config = self._config,
    _config+:: { settings+: { server+: { proxy+: { headers+: ['traceparent'] } }, tracing: { ratio: 0.25 } } },
    container+:: container.withEnvMap({ TRACE_TAGS: 'service=%(name)s,team=%(namespace)s' % config }),
  },
  spread: {
    local config = self._config,
    _config+:: { replicas: std.max(super.replicas, 3) },
    deployment+: deployment.spec.withMinReadySeconds(10) + pod.spec.withAffinityMixin({
      podAntiAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: [
          { labelSelector: { matchLabels: config.labels }, topologyKey: 'kubernetes.io/hostname' },
        ],
      },
    }),
  },
  hardened: {
    deployment+: deployment.mapContainers(function(each)
      each
      + container.securityContext.withRunAsUser(65534)
      + container.securityContext.withReadOnlyRootFilesystem(true)
      + container.securityContext.withCapabilitiesMixin({ drop: ['ALL'] })),
  },
  placed(service):: service {
    [name]+: { metadata+: { namespace: service._config.namespace, labels+: service._config.labels } }
    for name in std.objectFields(service)
  },
}
