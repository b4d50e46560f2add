// The smallest valid objects. Each function adds its argument to the part that it is named for.
{
  object(apiVersion, kind, more={}):: { apiVersion: apiVersion, kind: kind, metadata: { name: 'app' } } + more,
  named(name, object):: object { metadata+: { name: name } },
  long(length):: std.repeat('a', length),

  main:: { name: 'main', image: 'example.test/app:1' },
  selector:: { matchLabels: { app: 'app' } },
  template(spec={}):: { metadata: { labels: { app: 'app' } }, spec: { containers: [$.main] } + spec },
  workload(kind, spec={}):: $.object('apps/v1', kind, { spec: { selector: $.selector, template: $.template() } + spec }),
  deployment(spec={}):: $.workload('Deployment', spec),
  pod(spec):: $.deployment({ template: $.template(spec) }),
  container(fields, pod={}):: $.pod({ containers: [$.main + fields] } + pod),
  variable(fields):: $.container({ env: [{ name: 'A' } + fields] }),
  probe(fields):: $.container({ livenessProbe: fields }),
  resources(requests, limits=null):: $.container({ resources: { requests: requests, limits: limits } }),
  volume(source):: $.pod({ volumes: [{ name: 'data' } + source] }),
  mount(fields, container={}):: $.container(
    { volumeMounts: [{ name: 'data', mountPath: '/data' } + fields] } + container, { volumes: [{ name: 'data' }] }
  ),
  jobSpec:: { template: $.template({ restartPolicy: 'Never' }) },
  job(spec={}):: $.object('batch/v1', 'Job', { spec: $.jobSpec + spec }),
  cronJob(spec={}):: $.object('batch/v1', 'CronJob', { spec: { schedule: '0 3 * * *', jobTemplate: { spec: $.jobSpec } } + spec }),

  configMap(more={}):: $.object('v1', 'ConfigMap', more),
  meta(fields):: $.configMap({ metadata+: fields }),
  secret(type, more={}):: $.object('v1', 'Secret', { type: type } + more),
  service(spec={}):: $.object('v1', 'Service', { spec: { ports: [{ port: 80 }] } + spec }),
  backend:: { service: { name: 'app', port: { number: 80 } } },
  ingress(spec={}):: $.object('networking.k8s.io/v1', 'Ingress', { spec: { defaultBackend: $.backend } + spec }),
  path(fields):: $.ingress({ rules: [{ http: { paths: [{ path: '/', pathType: 'Prefix', backend: $.backend } + fields] } }] }),
  policy(spec={}):: $.object('networking.k8s.io/v1', 'NetworkPolicy', { spec: { podSelector: {} } + spec }),
  autoscaler(spec={}):: $.object('autoscaling/v2', 'HorizontalPodAutoscaler', {
    spec: { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'app' }, maxReplicas: 3 } + spec,
  }),
  metric(fields):: $.autoscaler({ metrics: [fields] }),
  budget(spec):: $.object('policy/v1', 'PodDisruptionBudget', { spec: { selector: $.selector } + spec }),
  claimSpec:: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
  claim(spec={}):: $.object('v1', 'PersistentVolumeClaim', { spec: $.claimSpec + spec }),
  persistentVolume(spec={}):: $.object('v1', 'PersistentVolume', {
    spec: { accessModes: ['ReadWriteOnce'], capacity: { storage: '1Gi' }, hostPath: { path: '/data' } } + spec,
  }),
  rbac(kind, more):: $.object('rbac.authorization.k8s.io/v1', kind, more),
  binding(kind, more={}):: $.rbac(kind, { roleRef: { kind: 'ClusterRole', name: 'view' } } + more),
  limits(limits):: $.object('v1', 'LimitRange', { spec: { limits: limits } }),

  hook:: {
    name: 'hook.example.test',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { service: { namespace: 'absent', name: 'absent' } },
    rules: [{ apiGroups: ['none.example.test'], apiVersions: ['v1'], operations: ['CREATE'], resources: ['things'] }],
  },
  webhooks(hooks):: $.object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', { webhooks: hooks }),
  webhook(fields):: $.webhooks([$.hook + fields]),
  version(schema):: { name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: schema } },
  crd(spec={}, group='rules.example.test'):: $.object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', {
    metadata: { name: 'things.' + group },
    spec: { group: group, scope: 'Namespaced', names: { kind: 'Thing', plural: 'things' }, versions: [$.version({ type: 'object' })] } + spec,
  }),
}
