// A stack shaped like an operator's release: CRDs and their instances, a namespace, RBAC and workloads.
// Key order puts dependents first, and many values are ones that the server rewrites.
function(name)
  local group = name + '.example.com';
  local rbac = 'rbac.authorization.k8s.io';
  local global(apiVersion, kind, id) = { apiVersion: apiVersion, kind: kind, metadata: { name: id } };
  local inside(apiVersion, kind, id) = global(apiVersion, kind, id) { metadata+: { namespace: name } };

  local crd(kind, scope, properties) =
    local plural = std.asciiLower(kind) + 's';
    global('apiextensions.k8s.io/v1', 'CustomResourceDefinition', plural + '.' + group) {
      spec: {
        group: group,
        scope: scope,
        names: { kind: kind, plural: plural },
        versions: [{
          name: 'v1',
          served: true,
          storage: true,
          subresources: { status: {} },
          schema: { openAPIV3Schema: {
            type: 'object',
            properties: { spec: { type: 'object', properties: properties } },
          } },
        }],
      },
    };

  local component(id, kind) =
    local labels = { app: id };
    local account = [{ kind: 'ServiceAccount', name: id, namespace: name }];
    local clusterRole = name + ':' + id;
    {
      app: inside('apps/v1', kind, id) {
        spec: {
          [if kind == 'StatefulSet' then 'serviceName']: id,
          selector: { matchLabels: labels },
          template: {
            metadata: { labels: labels },
            spec: {
              serviceAccountName: id,
              hostNetwork: false,
              tolerations: [{ operator: 'Exists' }],
              containers: [{
                name: id,
                image: id + ':1',
                env: [],
                ports: [{ name: 'metrics', containerPort: 9100 }],
                readinessProbe: { httpGet: { port: 'metrics' } },
                resources: { requests: { cpu: 0.1, memory: '1024Mi' } },
                volumeMounts: [{ name: 'scratch', mountPath: '/tmp', readOnly: false }],
              }],
              volumes: [{ name: 'scratch', emptyDir: {} }, { name: 'keys', secret: { secretName: id } }],
            },
          },
        },
      },
      binding: global(rbac + '/v1', 'ClusterRoleBinding', clusterRole) {
        roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: clusterRole },
        subjects: account,
      },
      check: inside(group + '/v1', 'Check', id) { spec: { targets: [{ port: 'metrics' }, { port: 9100 }] } },
      clusterRole: global(rbac + '/v1', 'ClusterRole', clusterRole) {
        rules: [{ apiGroups: [group], resources: ['checks'], verbs: ['list', 'watch'] }],
      },
      dashboard: inside('v1', 'ConfigMap', id) {
        data: { 'dashboard.json': std.manifestJsonEx({ panels: std.range(1, 200) }, '  ') },
      },
      keys: inside('v1', 'Secret', id) { stringData: { key: 'for ' + id } },
      localBinding: inside(rbac + '/v1', 'RoleBinding', id) {
        roleRef: { apiGroup: rbac, kind: 'Role', name: id },
        subjects: account,
      },
      localRole: inside(rbac + '/v1', 'Role', id) {
        rules: [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get'] }],
      },
      policy: inside('networking.k8s.io/v1', 'NetworkPolicy', id) {
        spec: { podSelector: { matchLabels: labels }, ingress: [{ ports: [{ port: 9100 }] }], egress: [{}] },
      },
      rule: inside(group + '/v1', 'Rule', id) { spec: { expression: 'up == 0', muted: false, labels: {} } },
      service: inside('v1', 'Service', id) { spec: { selector: labels, ports: [{ port: 9100 }] } },
      serviceAccount: inside('v1', 'ServiceAccount', id) { automountServiceAccountToken: false },
    };

  {
    components: [
      component('%s-%d' % [std.asciiLower(kind), n], kind)
      for kind in ['Deployment', 'StatefulSet', 'DaemonSet']
      for n in std.range(1, 3)
    ],
    fleet: global(group + '/v1', 'Fleet', 'main') { spec: {} },
    kinds: [
      crd('Check', 'Namespaced', {
        targets: {
          type: 'array',
          items: {
            type: 'object',
            properties: {
              port: { 'x-kubernetes-int-or-string': true },
              scheme: { type: 'string', default: 'http' },
            },
          },
        },
      }),
      crd('Rule', 'Namespaced', {
        expression: { type: 'string' },
        muted: { type: 'boolean' },
        labels: { type: 'object', additionalProperties: { type: 'string' } },
      }),
      crd('Fleet', 'Cluster', { shards: { type: 'integer', minimum: 0, default: 1 } }),
    ],
    namespace: global('v1', 'Namespace', name),
  }
