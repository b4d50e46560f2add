// For each rule, objects that Kubernetes 1.34 refuses by it, and objects near those that it accepts.
local o = import 'objects.libsonnet';
local custom = (import 'custom.libsonnet')(std.extVar('group'));
local thing = custom.thing;
local c(refused, accepted) = { refused: refused, accepted: accepted };
local each(make, values) = std.map(make, values);
local both(make, refused, accepted) = c(each(make, refused), each(make, accepted));

local names(object) = function(name) o.named(name, object);
local owner = { apiVersion: 'v1', kind: 'ConfigMap', name: 'a', uid: '1' };
local term(fields) = o.policy({ podSelector: { matchExpressions: [{ key: 'a', operator: 'In', values: ['b'] } + fields] } });
local tcp = { tcpSocket: { port: 80 } };
local ports(all) = o.container({ ports: [{ containerPort: 80 } + one for one in all] });
local fieldRef(path) = { fieldRef: { fieldPath: path } };
local security(fields) = o.container({ securityContext: fields });
local required(terms) = o.pod({ affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: terms } } } });
local spread = { maxSkew: 1, topologyKey: 'zone', whenUnsatisfiable: 'DoNotSchedule' };
local utilization = { type: 'Utilization', averageUtilization: 80 };
local cpu(target) = o.metric({ type: 'Resource', resource: { name: 'cpu', target: target } });
local scaling(fields) = o.autoscaler({ behavior: { scaleDown: fields } });
local servicePorts(all) = o.service({ ports: all });
local peer(fields) = o.policy({ ingress: [{ from: [fields] }] });
local reading = { apiGroups: [''], resources: ['pods'], verbs: ['get'] };
local keyed(keys) = {
  type: 'array',
  items: { type: 'object', required: ['a'], properties: { a: { type: 'string' } } },
  'x-kubernetes-list-type': 'map',
  'x-kubernetes-list-map-keys': keys,
};
local schemaOf(property) = o.crd({ versions: [o.version({ type: 'object', properties: { spec: property } })] });

{
  'name': c(
    each(names(o.configMap()), ['Web_1', '-a', 'a..b', o.long(254)]) + each(function(one) o.named('Web_1', one), self.name.accepted[2:]),
    each(names(o.configMap()), ['1.a-b', o.long(253)]) + [
      o.deployment(), o.workload('DaemonSet'), o.workload('ReplicaSet'), o.workload('StatefulSet'), o.autoscaler(), o.cronJob(), o.job(),
      o.claim(), o.persistentVolume(), o.ingress(), o.policy(), o.secret('Opaque'), o.limits([]), o.webhook({}),
      o.webhook({}) { kind: 'MutatingWebhookConfiguration' }, o.object('v1', 'Pod') { spec: o.template().spec },
      o.object('v1', 'PodTemplate', { template: o.template() }), o.object('v1', 'ReplicationController', { spec: { template: o.template() } }),
      o.object('v1', 'Endpoints'), o.object('v1', 'ResourceQuota'), o.object('v1', 'ServiceAccount'), o.object('coordination.k8s.io/v1', 'Lease'),
      o.object('discovery.k8s.io/v1', 'EndpointSlice', { addressType: 'IPv4', endpoints: [] }),
      o.object('networking.k8s.io/v1', 'IngressClass', { spec: { controller: 'example.test/a' } }),
      o.object('node.k8s.io/v1', 'RuntimeClass', { handler: 'a' }), o.object('scheduling.k8s.io/v1', 'PriorityClass'),
      o.object('storage.k8s.io/v1', 'StorageClass', { provisioner: 'a' }),
    ],
  ),
  'custom-name': c([o.named('Web_1', thing({}))], [o.named('a.b', thing({})), o.named('system:Web_1', o.rbac('Role', {})), o.named('Web_1', o.budget({}))]),
  'namespace-name': both(names(o.object('v1', 'Namespace')), ['a.b', o.long(64)], ['1-a']),
  'pod-security-level': both(function(level) o.object('v1', 'Namespace', { metadata+: { labels: { 'pod-security.kubernetes.io/enforce': level } } }), ['Restricted'], ['baseline']),
  'namespace': c([o.meta({ namespace: 'A_1' })], [o.meta({ namespace: 'default' })]),
  'labels': c(
    each(function(labels) o.meta({ labels: labels }), [{ v: '1.0+build' }, { v: o.long(64) }, { 'a/b/c': '' }, { 'A.test/b': '' }, { '': '' }])
    + [o.deployment({ template+: { metadata+: { labels+: { v: 'a b' } } } })],
    [o.meta({ labels: { 'a.test/B_1': '', v: o.long(63) } }), o.cronJob({ jobTemplate+: { metadata: { labels: { v: 'a b' } } } })],
  ),
  'annotations': both(function(all) o.meta({ annotations: all }), [{ 'a b': '' }, { a: o.long(262144) }], [{ 'A.test/b': 'any thing' }]),
  'finalizers': c(each(function(name) o.meta({ finalizers: [name] }), ['mine', 'a.test/b c']), [o.meta({ finalizers: ['a.test/b', 'orphan'] }), thing({}) { metadata+: { finalizers: ['mine'] } }]),
  'owners': both(function(all) o.meta({ ownerReferences: all }), [[owner { uid: '' }], [owner { controller: true, uid: n } for n in ['1', '2']]], [[owner { controller: true }, owner { uid: '2' }]]),
  'selector-labels': c([o.policy({ podSelector: { matchLabels: { a: 'b c' } } })], [o.policy({ podSelector: { matchLabels: { a: '' } } })]),
  'selector-terms': both(term, [{ key: 'a b' }, { operator: 'in' }, { values: [] }, { operator: 'Exists' }], [{}, { operator: 'Exists', values: [] }]),
  'selector-values': both(term, [{ values: ['b c'] }], [{ values: [''] }]),

  'containers': both(o.pod, [{ containers: [] }, { ephemeralContainers: [o.main { name: 'b' }] }], [{ ephemeralContainers: [] }]),
  'container-name': c([o.container({ name: 'Main' }), o.container({ name: '' }), o.pod({ initContainers: [o.main] })], [o.container({ name: '1' })]),
  'image': c([o.container({ image: '' }), o.object('v1', 'Pod', { spec: { containers: [o.main { image: 'a ' }] } })], [o.container({ image: 'Any Thing ' })]),
  'init-container': both(function(more) o.pod({ initContainers: [o.main { name: 'b', readinessProbe: tcp } + more] }), [{}], [{ restartPolicy: 'Always' }]),
  'container-port': both(ports, [[{ containerPort: 0 }], [{ containerPort: 65536 }], [{ hostPort: -1 }]], [[{ hostPort: 0 }, {}]]),
  'container-port-name': both(ports, [[{ name: n }] for n in ['metrics-exporter', '80', 'a--b', 'HTTP']] + [[{ name: 'a' }, { name: 'a' }]], [[{ name: '8-a' }, { name: '' }]]),
  'host-port': c(
    [ports([{ hostPort: 80 }, { hostPort: 80 }]), o.container({ ports: [{ containerPort: 80, hostPort: 81 }] }, { hostNetwork: true })],
    [ports([{ hostPort: 80 }, { hostPort: 80, protocol: 'UDP' }]), o.container({ ports: [{ containerPort: 80 }] }, { hostNetwork: true })],
  ),
  'mounted-volume': c([o.mount({ name: 'absent' }) { kind: kind } for kind in ['Deployment', 'StatefulSet']], [o.mount({}), o.workload('StatefulSet', {
    template: o.template({ containers: [o.main { volumeMounts: [{ name: 'data', mountPath: '/data' }] }] }),
    volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: o.claimSpec }],
  })]),
  'mount-path': c([o.mount({ mountPath: '' }), o.mount({}, { volumeMounts+: super.volumeMounts })], [o.mount({ mountPath: 'relative' })]),
  'sub-path': both(o.mount, [{ subPath: '/a' }, { subPathExpr: 'a/../b' }, { subPath: 'a', subPathExpr: 'b' }], [{ subPath: '..a/b' }]),
  'mount-propagation': both(function(is) o.mount({ mountPropagation: 'Bidirectional' }, { securityContext: { privileged: is } }), [false], [true]),

  'probe-handler': both(o.probe, [{}, tcp { exec: { command: ['true'] } }], [tcp { exec: null }]),
  'lifecycle-handler': both(function(handler) o.container({ lifecycle: { preStop: handler } }), [{}, tcp { httpGet: { port: 80 } }], [tcp]),
  'sleep': both(function(grace) o.container({ lifecycle: { preStop: { sleep: { seconds: 60 } } } }, { terminationGracePeriodSeconds: grace }), [null, 59], [60]),
  'probe-timing': both(o.probe, [tcp { periodSeconds: -1 }, tcp { terminationGracePeriodSeconds: 0 }], [tcp { periodSeconds: 0 }]),
  'probe-role': c(
    [o.probe(tcp { successThreshold: 2 }), o.container({ readinessProbe: tcp { terminationGracePeriodSeconds: 1 } })],
    [o.probe(tcp { successThreshold: 0 }), o.container({ readinessProbe: tcp { successThreshold: 2 } })],
  ),
  'probe-port': both(function(port) o.probe({ httpGet: { port: port } }), [0, '80', '', null], ['undeclared', 65535]),
  'probe-scheme': both(function(scheme) o.probe({ httpGet: { port: 80, scheme: scheme } }), ['https'], ['HTTPS', '']),
  'probe-grpc-port': both(function(port) o.probe({ grpc: { port: port } }), [0], [1]),
  'probe-command': both(function(command) o.probe({ exec: { command: command } }), [[]], [['']]),
  'probe-header': both(function(name) o.probe({ httpGet: { port: 80, httpHeaders: [{ name: name, value: '' }] } }), ['X_A'], ['X-A']),

  'variable-name': both(function(name) o.variable({ name: name }), ['', 'a=b', 'ü'], ['a.b-c', '1ST', 'a b']),
  'variable-source': both(o.variable, [{ valueFrom: {} }, { value: 'a', valueFrom: fieldRef('metadata.name') }], [{ value: '', valueFrom: fieldRef('metadata.name') }]),
  'variable-key': both(function(ref) o.variable({ valueFrom: { secretKeyRef: ref } }), [{ key: 'a' }, { name: 'A', key: 'a' }, { name: 'a', key: 'a/b' }], [{ name: 'a', key: '.A_b' }]),
  'variable-field': both(
    function(path) o.variable({ valueFrom: fieldRef(path) }),
    ['metadata.labels', 'status.podIp', "metadata.labels['a b']", ''],
    ["metadata.labels['a.test/b']", "metadata.annotations['A.test/b']", 'status.podIPs', 'spec.host', 'metadata.uid'],
  ),
  'file-field': both(
    function(item) o.volume({ downwardAPI: { items: [{ path: 'a' } + item] } }),
    [{}, fieldRef('spec.nodeName'), { resourceFieldRef: { resource: 'limits.cpu' } }],
    [fieldRef('metadata.labels'), { resourceFieldRef: { resource: 'limits.cpu', containerName: 'main' } }],
  ),
  'resource-field': both(function(name) o.variable({ valueFrom: { resourceFieldRef: { resource: name } } }), ['cpu', 'limit.cpu'], ['requests.memory', 'limits.hugepages-2Mi']),
  'variables-source': both(function(source) o.container({ envFrom: [source] }), [{}, { secretRef: { name: 'a' }, configMapRef: { name: 'a' } }, { prefix: '=', secretRef: { name: 'a' } }], [{ prefix: 'A_', secretRef: { name: 'a' } }]),
  'variables-source-name': both(function(name) o.container({ envFrom: [{ configMapRef: { name: name } }] }), ['', 'A'], ['a-']),

  'resource-name': c([o.resources({ cpus: 1 }), o.resources({ storage: '1Gi' })], [o.resources({ 'ephemeral-storage': '1Gi' }, { 'example.test/gpu': 1 })]),
  'resource-amount': c([o.resources({ cpu: '-1' }), o.resources({}, { 'example.test/gpu': '500m' })], [o.resources({ cpu: 0 })]),
  'huge-pages': both(function(requests) o.resources(requests, { 'hugepages-2Mi': '2Mi' }), [{}], [{ cpu: 1 }]),
  'request-above-limit': c([o.resources({ cpu: 2 }, { cpu: 1 }), o.resources({ memory: '1Gi' }, { memory: '1G' })], [o.resources({ cpu: 0.5 }, { cpu: '500m' }), o.resources({ cpu: '1900u' }, { cpu: '1100u' })]),
  'request-without-limit': both(function(limit) o.resources({ 'example.test/gpu': 1 }, limit), [null, { 'example.test/gpu': 2 }], [{ 'example.test/gpu': '1000m' }]),

  'volume-name': c([o.volume({ name: 'a.b' }), o.pod({ volumes: [{ name: 'a' }, { name: 'a' }] })], [o.volume({}), o.workload('StatefulSet', {
    template: o.template({ volumes: [{ name: 'a', configMap: {} }, { name: 'a' }] }),
    volumeClaimTemplates: [{ metadata: { name: 'a' }, spec: o.claimSpec }],
  })]),
  'volume-source': c([o.volume({ emptyDir: {}, secret: { secretName: 'a' } })], [o.volume({ emptyDir: {}, secret: null }), o.volume({ projected: { sources: [{}] } })]),
  'volume-reference': both(o.volume, [{ configMap: {} }, { projected: { sources: [{ secret: {} }] } }], [{ configMap: { name: 'Any_Name' } }]),
  'volume-secret': both(o.volume, [{ secret: {} }], [{ secret: { secretName: 'Any_Name' } }]),
  'volume-template': both(o.volume, [{ ephemeral: {} }], [{ ephemeral: { volumeClaimTemplate: { spec: o.claimSpec } } }]),
  'file-mode': both(function(mode) o.volume({ secret: { secretName: 'a', defaultMode: mode } }), [644, -1], [511, 0]),
  'file-path': both(function(path) o.volume({ secret: { secretName: 'a', items: [{ key: 'a', path: path }] } }), ['', '/a', '..a', 'a/../b'], ['a/..b']),
  'projected-paths': both(function(path) o.volume({ projected: { sources: [{ secret: { name: 'a', items: [{ key: 'a', path: p }] } } for p in ['a', path]] } }), ['a'], ['b']),
  'token-lifetime': both(function(n) o.volume({ projected: { sources: [{ serviceAccountToken: { path: 'a', expirationSeconds: n } }] } }), [599], [600]),
  'host-path': both(function(path) o.volume({ hostPath: { path: path } }), ['/a/../b'], ['relative']),
  'host-path-type': both(function(type) o.volume({ hostPath: { path: '/a', type: type } }), ['directory'], ['', 'Socket']),
  'nfs-path': both(function(path) o.volume({ nfs: { server: 'a', path: path } }), ['a'], ['/a']),
  'empty-dir-size': both(function(size) o.volume({ emptyDir: { sizeLimit: size, medium: 'Any' } }), ['-1Gi'], ['0']),

  'pod-references': both(o.pod, [{ serviceAccountName: 'A' }, { serviceAccount: 'A' }, { priorityClassName: 'a_b' }, { nodeName: 'A' }, { runtimeClassName: '' }], [{ serviceAccountName: 'a', serviceAccount: 'A', priorityClassName: '' }]),
  'pod-host-name': both(o.pod, [{ hostname: 'a.b' }, { subdomain: 'A' }], [{ hostname: 'a' }]),
  'pod-deadline': both(function(n) o.job({ template+: { spec+: { activeDeadlineSeconds: n } } }), [0], [1]),
  'pod-system': both(function(name) o.pod({ os: { name: name } }), ['Linux'], ['linux']),
  'name-servers': both(o.pod, [{ dnsPolicy: 'None' }, { dnsConfig: { nameservers: ['dns.test'] } }, { dnsConfig: { options: [{ value: '1' }] } }], [{ dnsPolicy: 'None', dnsConfig: { nameservers: ['192.000.2.1', '2001:db8::1'] } }]),
  'host-alias': both(function(alias) o.pod({ hostAliases: [alias] }), [{ ip: 'a' }, { ip: '192.0.2.1', hostnames: ['A'] }], [{ ip: '192.0.2.1' }]),
  'readiness-gate': both(function(name) o.pod({ readinessGates: [{ conditionType: name }] }), ['a b'], ['a.test/B']),
  'process-namespace': both(function(is) o.pod({ hostPID: true, shareProcessNamespace: is }), [true], [false]),
  'user-and-group': c([security({ runAsUser: -1 }), o.pod({ securityContext: { supplementalGroups: [2147483648] } })], [security({ runAsUser: 0, runAsNonRoot: true })]),
  'privilege-escalation': both(function(more) security({ allowPrivilegeEscalation: false } + more), [{ privileged: true }, { capabilities: { add: ['CAP_SYS_ADMIN'] } }], [{ capabilities: { add: ['SYS_ADMIN'] } }]),
  'security-profile': both(function(profile) security({ seccompProfile: profile }), [{ type: 'Localhost' }, { type: 'RuntimeDefault', localhostProfile: 'a' }], [{ type: 'Localhost', localhostProfile: 'a' }]),
  'sysctl': both(function(name) o.pod({ securityContext: { sysctls: [{ name: n, value: '' } for n in ['net.a', name]] } }), ['net.a'], ['net.b']),

  'node-selector': both(function(value) o.pod({ nodeSelector: { a: value } }), ['a,b'], ['']),
  'toleration': both(function(one) o.pod({ tolerations: [one] }), [{}, { key: 'a b' }, { operator: 'Exists', value: 'a' }, { key: 'a', value: 'b c' }, { key: 'a', tolerationSeconds: 0 }], [{ operator: 'Exists' }, { key: 'a', effect: 'NoExecute', tolerationSeconds: -1 }]),
  'node-terms': both(required, [[]], [[{}]]),
  'node-term': both(function(one) required([{ matchExpressions: [{ key: 'a' } + one] }]), [{ operator: 'In' }, { operator: 'exists' }, { operator: 'Gt', values: ['1', '2'] }, { key: 'a b', operator: 'Exists' }], [{ operator: 'Gt', values: ['1'] }]),
  'affinity-weight': both(function(n) o.pod({ affinity: { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: n }] } } }), [0, 101], [100]),
  'affinity-term': both(function(one) o.pod({ affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [one] } } }), [{}, { topologyKey: 'a', namespaces: ['A'] }], [{ topologyKey: 'a' }]),
  'spread': both(function(all) o.pod({ topologySpreadConstraints: all }), [[spread { maxSkew: 0 }], [spread, spread]], [[spread, spread { whenUnsatisfiable: 'ScheduleAnyway' }]]),
  'priority': both(function(n) o.object('scheduling.k8s.io/v1', 'PriorityClass', { value: n }), [1000000001], [-1]),
  'runtime-handler': both(function(name) o.object('node.k8s.io/v1', 'RuntimeClass', { handler: name }), ['a.b'], ['a']),

  'spec': c([one { spec: null } for one in [o.deployment(), o.cronJob(), o.autoscaler(), o.claim()]] + [o.deployment({ template+: { spec: null } }), o.cronJob({ jobTemplate: {} })], [o.budget({}) { spec: null }]),
  'template': c([o.deployment({ template: null }), o.job({ template: null })], [o.job()]),
  'job-template': c([o.cronJob({ jobTemplate: null })], [o.cronJob()]),
  'workload-selector': both(
    function(selector) o.deployment({ selector: selector }),
    [null, {}, { matchLabels: { app: 'other' } }, { matchExpressions: [{ key: 'app', operator: 'DoesNotExist' }] }],
    [{ matchExpressions: [{ key: 'tier', operator: 'NotIn', values: ['a'] }] }],
  ),
  'replication-controller': both(
    function(more) o.object('v1', 'ReplicationController', { spec: { template: o.template() } + more }),
    [{ template: null }, { selector: { app: 'other' } }, { replicas: -1 }],
    [{ selector: { app: 'app' } }],
  ),
  'workload-counts': c([o.deployment({ replicas: -1 }), o.workload('DaemonSet', { minReadySeconds: -1 })], [o.deployment({ replicas: 0 })]),
  'workload-history': c([o.deployment({ revisionHistoryLimit: -1 })], [o.workload('StatefulSet', { revisionHistoryLimit: -1 })]),
  'workload-restarts': both(o.pod, [{ restartPolicy: 'Never' }, { activeDeadlineSeconds: 1 }], [{ restartPolicy: '' }]),
  'progress-deadline': both(o.deployment, [{ minReadySeconds: 600 }, { progressDeadlineSeconds: 0 }], [{ minReadySeconds: 599 }]),
  'deployment-strategy': both(
    function(strategy) o.deployment({ strategy: strategy }),
    [{ type: 'Recreate', rollingUpdate: {} }] + [{ rollingUpdate: one } for one in [{ maxSurge: 0, maxUnavailable: '0%' }, { maxSurge: '1' }, { maxUnavailable: '101%' }]],
    [{ rollingUpdate: { maxSurge: '200%', maxUnavailable: 0 } }, { rollingUpdate: { maxSurge: 0 } }],
  ),
  'daemon-set-strategy': both(
    function(strategy) o.workload('DaemonSet', { updateStrategy: strategy }),
    [{ rollingUpdate: { maxSurge: 1 } }, { rollingUpdate: { maxUnavailable: 0 } }],
    [{ rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } }, { type: 'OnDelete', rollingUpdate: { maxSurge: 1 } }],
  ),
  'stateful-set-strategy': both(function(strategy) o.workload('StatefulSet', { updateStrategy: strategy }), [{ type: 'OnDelete', rollingUpdate: {} }, { rollingUpdate: { partition: -1 } }], [{ type: 'OnDelete' }]),
  'claim-retention': both(function(policy) o.workload('StatefulSet', { persistentVolumeClaimRetentionPolicy: { whenScaled: policy } }), ['Keep'], ['Delete']),
  'stateful-set-name': both(names(o.workload('StatefulSet')), ['a.b'], ['1']),
  'stateful-set-service': both(function(name) o.workload('StatefulSet', { serviceName: name }), ['a.b'], ['']),
  'budget': both(o.budget, [{ minAvailable: 1, maxUnavailable: 1 }, { minAvailable: '1' }, { maxUnavailable: '101%' }, { minAvailable: -1 }], [{ maxUnavailable: 0 }, { minAvailable: '100%' }]),

  'job-name': both(names(o.job()), [o.long(64)], [o.long(63)]),
  'cron-job-name': both(names(o.cronJob()), [o.long(53)], [o.long(52)]),
  'job-restarts': both(function(policy) o.job({ template: o.template({ restartPolicy: policy }) }), [null, 'Always'], ['OnFailure']),
  'failure-policy': both(function(policy) o.job({ template: o.template({ restartPolicy: policy }), podFailurePolicy: { rules: [] } }), ['OnFailure'], ['Never']),
  'job-counts': both(o.job, [{ backoffLimit: -1 }], [{ parallelism: 0, activeDeadlineSeconds: 0 }]),
  'indexed-job': c([o.job({ completionMode: 'Indexed', parallelism: 2 })], [o.job({ completionMode: 'Indexed' })]),
  'job-index-limits': both(function(mode) o.job({ backoffLimitPerIndex: 1, completionMode: mode }), ['NonIndexed'], ['Indexed']),
  'job-selector': both(o.job, [{ selector: o.selector }, { manualSelector: true }, { manualSelector: true, selector: { matchLabels: { a: 'b' } } }], [{ manualSelector: true, selector: o.selector }]),
  'cron-job-selector': both(function(spec) o.cronJob({ jobTemplate+: { spec+: spec } }), [{ selector: o.selector }, { manualSelector: true }], [{ manualSelector: false }]),
  'cron-job-counts': both(o.cronJob, [{ failedJobsHistoryLimit: -1 }], [{ startingDeadlineSeconds: 0 }]),
  'schedule': both(
    function(schedule) o.cronJob({ schedule: schedule }),
    ['', '* * *', '0 0 0 * * *', '60 * * * *', '* * * * 7', '* * 0 * *', '*/0 * * * *', '5-1 * * * *', '* * L * *', '@reboot', '@every 1d', '* * * * mon-fri-sat'],
    ['@daily', '@every 1h30m', ' 1,2-5/2  */3 ? JAN-mar Sun ', '5/15 * 31 2 *', '1,,2 * * * *', '*/100 * * * *'],
  ),
  'schedule-zone': both(o.cronJob, [{ schedule: 'CRON_TZ=UTC 0 3 * * *' }], [{ timeZone: 'UTC' }]),
  'time-zone': both(function(zone) o.cronJob({ timeZone: zone }), ['', 'Local', 'Europe/Berlinn', 'PST', 'UTC+2', 'america/new_york'], ['Etc/GMT+1', 'America/Port-au-Prince']),

  'autoscaler-replicas': both(o.autoscaler, [{ minReplicas: 0 }, { minReplicas: 4 }, { maxReplicas: 0 }], [{ minReplicas: 3 }]),
  'autoscaler-target': both(function(more) o.autoscaler({ scaleTargetRef+: more }), [{ name: '' }, { kind: 'a/b' }], [{ name: 'Any_Name' }]),
  'autoscaler-target-group': both(function(more) o.autoscaler({ scaleTargetRef+: more }), [{ apiVersion: 'v1' }, { apiVersion: null }], [{ apiVersion: 'v1', kind: 'ReplicationController' }]),
  'metric-source': c([o.metric({ type: 'Resource' }), o.metric({ type: 'resource', resource: { name: 'cpu', target: utilization } })], [cpu(utilization)]),
  'metric-target': both(cpu, [utilization { type: 'Percent' }, utilization { averageUtilization: 0 }, { type: 'AverageValue', averageValue: 0 }], [utilization { type: 'Value' }]),
  'resource-metric': both(cpu, [{ type: 'Utilization' }, utilization { averageValue: 1 }], [utilization { value: 1 }]),
  'external-metric': both(function(more) o.metric({ type: 'External', external: { metric: { name: 'a', selector: { matchLabels: { a: 'b c' } } }, target: { type: 'Value' } + more } }), [{}, { value: 1, averageValue: 1 }], [{ value: 1 }]),
  'pods-metric': both(function(more) o.metric({ type: 'Pods', pods: { metric: { name: 'a' }, target: { type: 'AverageValue' } + more } }), [{ value: 1 }], [{ averageValue: 1 }]),
  'scaling-rules': both(scaling, [{ stabilizationWindowSeconds: 3601 }, { selectPolicy: 'max' }, { policies: [] }], [{ stabilizationWindowSeconds: 0 }]),
  'scaling-policy': both(function(more) scaling({ policies: [{ type: 'Pods', value: 1, periodSeconds: 1800 } + more] }), [{ type: 'pods' }, { value: 0 }, { periodSeconds: 1801 }], [{}]),

  'service-name': both(names(o.service()), ['1a', 'a.b'], ['a1']),
  'service-selector': both(function(value) o.service({ selector: { a: value } }), ['a b'], ['']),
  'service-ports': c(
    [servicePorts([]), servicePorts([{ name: n, port: 80 } for n in ['a', 'b']])],
    [o.service({ ports: [], clusterIP: 'None' }), servicePorts([{ name: 'a', port: 80 }, { name: 'b', port: 80, protocol: 'UDP' }])],
  ),
  'service-port-name': both(servicePorts, [[{ port: 80 }, { port: 443 }], [{ port: 80, name: 'HTTP' }], [{ name: 'a', port: n } for n in [1, 2]]], [[{ port: 80, name: o.long(63) }]]),
  'service-port': both(function(port) servicePorts([{ port: 80 } + port]), [{ port: 70000 }, { port: null }, { targetPort: '8080' }, { targetPort: -1 }, { appProtocol: 'a b' }], [{ targetPort: 0 }, { targetPort: '' }]),
  'node-port': both(o.service, [{ ports: [{ port: 80, nodePort: 32761 }] }, { type: 'NodePort', ports: [{ name: 'p' + n, port: n, nodePort: 32761 } for n in [1, 2]] }], [{ ports: [{ port: 80, nodePort: 0 }] }]),
  'cluster-ip': both(o.service, [{ clusterIP: 'none' }, { clusterIP: 'None', type: 'LoadBalancer' }, { type: 'ExternalName', externalName: 'a', clusterIP: 'None' }, { externalIPs: ['a'] }], [{ clusterIP: '' }]),
  'external-name': both(function(name) o.service({ type: 'ExternalName', externalName: name, ports: null }), [null, 'A.test', 'https://a.test'], ['a.test.']),
  'load-balancer': both(
    o.service,
    [{ loadBalancerSourceRanges: ['192.0.2.0/24'] }, { loadBalancerClass: 'a' }, { allocateLoadBalancerNodePorts: false }, { type: 'LoadBalancer', loadBalancerSourceRanges: ['192.0.2.1'] }],
    [{ type: 'LoadBalancer', loadBalancerSourceRanges: [' 192.0.2.1/24'] }],
  ),
  'external-traffic': both(function(more) o.service({ externalTrafficPolicy: 'Local' } + more), [{}], [{ type: 'NodePort' }, { externalIPs: ['192.0.2.1'] }]),
  'session-affinity': both(function(kind) o.service({ sessionAffinity: kind, sessionAffinityConfig: { clientIP: { timeoutSeconds: 86401 } } }), ['ClientIP'], ['None']),
  'endpoint-subset': both(function(subset) o.object('v1', 'Endpoints', { subsets: [subset] }), [{ ports: [{ port: 80 }] }], [{ notReadyAddresses: [{ ip: '192.0.2.1' }] }]),
  'slice-address': both(function(type) o.object('discovery.k8s.io/v1', 'EndpointSlice', { addressType: type, endpoints: [{ addresses: ['a.example.test'] }] }), ['IPv4'], ['FQDN']),
  'endpoint-address': both(function(ip) o.object('v1', 'Endpoints', { subsets: [{ addresses: [{ ip: ip }], ports: [{ port: 80 }] }] }), ['a.test'], ['192.0.2.1']),

  'ingress-routes': both(o.ingress, [{ defaultBackend: null }], [{ defaultBackend: null, rules: [{}] }]),
  'ingress-class': both(function(name) o.ingress({ ingressClassName: name }) { metadata+: { annotations: { 'kubernetes.io/ingress.class': 'a' } } }, ['A', 'b'], ['a', null]),
  'ingress-controller': both(function(name) o.object('networking.k8s.io/v1', 'IngressClass', { spec: { controller: name } }), [null, 'nginx'], ['a.test/b/c']),
  'ingress-host': both(function(host) o.ingress({ rules: [{ host: host }] }), ['A.test', '*', 'a.*.test', '192.0.2.1', 'a.test:80'], ['*.a.test', '']),
  'ingress-tls': both(function(tls) o.ingress({ tls: [tls] }), [{ hosts: [''] }, { secretName: 'A' }], [{ hosts: ['*.a.test'] }]),
  'ingress-path': both(o.path, [{ pathType: null }, { path: 'a' }, { path: '' }, { path: '/a//b' }, { path: 'a', pathType: 'ImplementationSpecific' }], [{ path: '/a(/|$)(.*)' }, { path: '', pathType: 'ImplementationSpecific' }]),
  'ingress-backend': both(function(backend) o.path({ backend: backend }), [{}, o.backend { resource: { kind: 'A', name: 'a' } }], [{ resource: { kind: 'A', name: 'a' } }]),
  'ingress-path-backend': both(o.path, [{ backend: null }], [{}]),
  'ingress-service': both(function(more) o.path({ backend+: { service+: more } }), [{ name: 'A' }, { port: {} }, { port+: { name: 'a' } }, { port: { name: '80' } }, { port: { number: 70000 } }], [{ port: { name: 'a', number: 0 } }]),

  'policy-types': both(function(all) o.policy({ policyTypes: all }), [['Ingress', 'Egress', 'Egress']], [['Egress', 'Egress']]),
  'policy-peer': both(peer, [{}, { podSelector: {}, ipBlock: { cidr: '192.0.2.0/24' } }], [{ podSelector: {}, namespaceSelector: {} }]),
  'policy-port': both(function(port) o.policy({ egress: [{ ports: [port] }] }), [{ port: 0 }, { port: '53' }, { port: 2, endPort: 1 }, { port: 'dns', endPort: 53 }, { endPort: 1 }], [{}, { port: 1, endPort: 1 }]),
  'policy-network': both(function(block) peer({ ipBlock: { cidr: '192.0.2.0/24' } + block }), [{ cidr: '192.0.2.1' }, { except: ['192.0.3.0/25'] }, { except: ['192.0.2.0/24'] }, { except: ['::1/128'] }], [{ cidr: '192.0.2.1/24', except: ['192.0.2.128/25'] }]),

  'access-modes': both(function(modes) o.claim({ accessModes: modes }), [[], ['ReadWriteOncePod', 'ReadOnlyMany']], [['ReadWriteOnce', 'ReadOnlyMany']]),
  'claim-size': c(
    [o.claim({ resources: { requests: one } }) for one in [{}, { storage: 0 }]]
    + [o.workload('StatefulSet', { volumeClaimTemplates: [{ metadata: { name: 'a' }, spec: o.claimSpec { resources: {} } }] })],
    [o.claim({ resources: { requests: { storage: 1, other: 1 } } })],
  ),
  'storage-class-name': both(function(name) o.claim({ storageClassName: name }), ['A'], ['']),
  'volume-capacity': both(function(capacity) o.persistentVolume({ capacity: capacity }), [null, { storage: '0' }], [{ storage: 1 }]),
  'persistent-volume-source': both(o.persistentVolume, [{ hostPath: null }, { nfs: { server: 'a', path: '/' } }, { hostPath: null, 'local': { path: '/a' } }], [{ claimRef: { name: 'a' } }]),
  'storage-class': both(function(more) o.object('storage.k8s.io/v1', 'StorageClass', { provisioner: 'A.test/b' } + more), [{ provisioner: 'a b' }, { reclaimPolicy: 'Recycle' }], [{}]),

  'data-key': c(
    [o.configMap({ data: { [key]: '' } }) for key in ['a/b', '..a', '']] + [o.configMap({ data: { a: '' }, binaryData: { a: '' } }), o.secret('Opaque', { stringData: { 'a b': '' } })],
    [o.configMap({ data: { '.A_b-1': '' } }), o.secret('Opaque', { data: { a: '' }, stringData: { a: '' } })],
  ),
  'data-size': both(function(size) o.configMap({ data: { a: o.long(1048576), b: o.long(size) } }), [1], [0]),
  'secret-keys': both(
    function(one) o.secret('kubernetes.io/' + one[0], { stringData: one[1] }),
    [['tls', { 'tls.crt': 'a' }], ['basic-auth', {}], ['ssh-auth', { 'ssh-privatekey': '' }], ['dockerconfigjson', { '.dockerconfigjson': 'a' }], ['dockercfg', {}]],
    [['tls', { 'tls.crt': '', 'tls.key': '' }], ['basic-auth', { password: '' }], ['dockerconfigjson', { '.dockerconfigjson': '{}' }], ['other', {}]],
  ),
  'token-account': both(function(all) o.secret('kubernetes.io/service-account-token', { metadata+: { annotations: all } }), [{}], [{ 'kubernetes.io/service-account.name': 'a' }]),

  'role-rule': c(
    [o.rbac('Role', { rules: [one] }) for one in [reading { verbs: [] }, reading { apiGroups: null }, { nonResourceURLs: ['/a'], verbs: ['get'] }]] + [o.rbac('ClusterRole', { rules: [reading { nonResourceURLs: ['/a'] }] })],
    [o.rbac('ClusterRole', { rules: [reading { verbs: ['any'] }, { nonResourceURLs: ['/a'], verbs: ['get'] }] })],
  ),
  'role-aggregation': both(function(all) o.rbac('ClusterRole', { aggregationRule: { clusterRoleSelectors: all } }), [[]], [[o.selector]]),
  'role-reference': c(
    [o.binding('ClusterRoleBinding', { roleRef+: one }) for one in [{ kind: 'Role' }, { apiGroup: 'rbac' }, { name: '' }]],
    [o.binding('RoleBinding', { roleRef+: { kind: 'Role', apiGroup: '' } })],
  ),
  'subject': c(
    [o.binding('ClusterRoleBinding', { subjects: [{ name: 'a' } + one] }) for one in [{ kind: 'ServiceAccount' }, { kind: 'user' }, { kind: 'User', apiGroup: 'v1' }, { kind: 'ServiceAccount', namespace: 'a', apiGroup: 'rbac.authorization.k8s.io' }]],
    [o.binding('RoleBinding', { subjects: [{ kind: 'ServiceAccount', name: 'a' }, { kind: 'Group', name: 'system:A b' }] })],
  ),

  'quota': both(function(hard) o.object('v1', 'ResourceQuota', { spec: { hard: hard } }), [{ deployments: 1 }, { pods: -1 }], [{ 'count/deployments.apps': 1, 'requests.storage': 1, 'services.nodeports': 0 }]),
  'limit-type': both(o.limits, [[{ type: 'container' }], [{ type: 'Pod' }, { type: 'Pod' }]], [[{ type: 'a.test/B' }]]),
  'limit-order': both(function(one) o.limits([{ type: 'Container' } + one]), [{ min: { cpu: 2 }, max: { cpu: 1 } }, { defaultRequest: { cpu: 2 }, default: { cpu: 1 } }, { type: 'Pod', default: { cpu: 1 } }], [{ min: { cpu: 1 }, max: { cpu: 1 } }]),

  'webhook-name': c([o.webhook({ name: 'hook.test' }), o.webhooks([o.hook, o.hook])], [o.webhook({})]),
  'webhook-terms': both(o.webhook, [{ sideEffects: 'Some' }, { timeoutSeconds: 31 }, { admissionReviewVersions: ['v2'] }], [{ admissionReviewVersions: ['v2', 'v1beta1'] }]),
  'webhook-address': both(function(client) o.webhook({ clientConfig: client }), [{}, { service: { name: 'a' } }, { url: 'http://127.0.0.1:1' }, o.hook.clientConfig { service+: { path: 'a' } }], [{ url: 'https://127.0.0.1:1' }]),
  'webhook-rule': both(function(more) o.webhook({ rules: [o.hook.rules[0] + more] }), [{ operations: ['*', 'CREATE'] }, { apiVersions: [] }, { resources: [''] }, { scope: 'All' }], [{ apiVersions: ['*'] }]),
  'definition-name': c([o.named('a.rules.example.test', o.crd()), o.crd({}, 'nodot'), o.crd({ scope: 'namespaced' }), o.crd({ names+: { shortNames: ['T'] } })], [o.crd({ names+: { shortNames: ['t'] } })]),
  'definition-versions': both(function(more) o.crd({ versions+: [o.version({ type: 'object' }) + more] }), [{ name: 'v2' }, { storage: false }], [{ name: 'v2', storage: false }]),
  'definition-schema': both(schemaOf, [{}, { type: 'array' }, { type: 'int' }, { type: 'integer', default: '1' }, { type: 'string', enum: ['a'], default: 'b' }, { type: 'string', pattern: '^(?!a)' }, keyed(['a']).items { additionalProperties: false }, keyed([]), keyed(['b'])], [keyed(['a']), { type: 'array', items: { type: 'string', mininum: 1 } }, { 'x-kubernetes-preserve-unknown-fields': true }, { type: 'object', additionalProperties: true }]),
  'definition-approval': both(function(all) o.crd({}, 'rules.k8s.io') { metadata+: { annotations: all } }, [{}], [{ 'api-approved.kubernetes.io': 'unapproved' }]),
  'printer-column': both(
    function(more) o.crd({ versions: [o.version({ type: 'object' }) { additionalPrinterColumns: [{ name: 'a', type: 'date', jsonPath: '.a' } + more] }] }),
    [{ jsonPath: 'a' }, { type: 'time' }],
    [{}],
  ),
  'api-service': both(
    function(more) o.named('v1.absent.example.test', o.object('apiregistration.k8s.io/v1', 'APIService', { spec: { group: 'absent.example.test', version: 'v1', groupPriorityMinimum: 1, versionPriority: 1 } + more })),
    [{ version: 'v2' }, { service: { name: 'a' } }, { versionPriority: 0 }],
    [{}],
  ),

  // By the published schema, or by a CRD's.
  'choice': c([o.container({ imagePullPolicy: 'always' }), o.claim({ accessModes: ['RWO'] }), thing({ tier: 'warm' })], [o.container({ imagePullPolicy: '' }), thing({ tier: null })]),
  'required': c(
    [o.volume({ persistentVolumeClaim: {} }), thing({ range: {} }), thing({ range: { low: null } }), thing({ tags: [null] }), thing({ inner: { a: 1 } })],
    [o.container({ resources: null, ports: null }), thing({ note: null, size: null, inner: o.configMap() })],
  ),
  'integer-size': both(function(n) o.deployment({ replicas: n }), [2147483648], [2147483647]),
  'time': both(function(time) o.object('coordination.k8s.io/v1', 'Lease', { spec: { renewTime: time } }), ['today'], ['2030-01-31T12:00:00.000000Z']),
  'bound': both(thing, [{ size: 0 }, { size: 10 }, { even: 3 }, { weights: { a: -1 } }], [{ size: 1, even: -4 }]),
  'length': both(thing, [{ code: 'a1234' }, { tags: [] }, { weights: { a: 1, b: 1, c: 1 } }], [{ note: std.repeat('ü', 60) }]),
  'pattern': both(thing, [{ code: 'a٣' }, { port: '80' }], [{ code: 'a1', port: 80 }]),
  'format': both(thing, [{ since: '2030-01-31' }, { address: '::1' }, { every: 'soon' }], [{ since: '2030-01-31t12:00:00.5+01:00', address: '192.0.2.1', every: '1h' }]),
  'list-key': both(thing, [{ tags: ['a', 'a'] }, { ports: [{ name: 'a' }, { name: 'a', protocol: 'TCP' }] }], [{ ports: [{ name: 'a' }, { name: 'a', protocol: 'UDP' }] }]),
  'alternatives': both(thing, [{ source: {} }, { source: { git: 'a', oci: 'b' } }, { mode: 'off' }], [{ source: { git: 'a' }, mode: 'on' }]),
  'cel': c(
    each(thing, [{ range: { low: 11 } }, { ratio: 2 }, { pair: { a: 1, b: 1 } }, { pair: { a: 1 } }, { target: {} }, { target: { namespace: 'a', 'x-y': 'y' } }, { ports: [{ name: 'A' }] }, { weights: { none: 1 } }, { every: '10ms' }])
    + [o.named('reserved', thing({}))],
    each(thing, [{ range: { low: 10 }, ratio: 1, zone: 'a' }, { target: { namespace: 'a', 'x-y': 'x' }, pair: { a: 1, b: 2 } }]),
  ),
}
