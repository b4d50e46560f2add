// Builders in the manner of generated Kubernetes libraries, where each setter is a mixin of nested `+:` fields.
local nested(path, leaf) = std.foldr(function(key, inner) { [key]+: inner }, path, leaf);
local capital(word) = std.asciiUpper(word[0]) + word[1:];

local setters(path, fields) =
  { ['with' + capital(field)]: function(value) nested(path, { [field]: value }) for field in fields }
  + { ['with%sMixin' % capital(field)]: function(value) nested(path, { [field]+: value }) for field in fields };

local kind(apiVersion, name) = {
  metadata: setters(['metadata'], ['name', 'namespace', 'labels', 'annotations']),
  new(objectName):: { apiVersion: apiVersion, kind: name } + self.metadata.withName(objectName),
};

{
  container: setters([], ['name', 'image', 'args', 'env', 'ports', 'volumeMounts']) {
    new(name, image):: self.withName(name) + self.withImage(image),
    withEnvMap(env):: self.withEnvMixin([{ name: key, value: std.toString(env[key]) } for key in std.objectFields(env)]),
    resources: setters(['resources'], ['requests', 'limits']),
    readinessProbe: setters(['readinessProbe', 'httpGet'], ['path', 'port']),
    securityContext: setters(['securityContext'], ['runAsUser', 'readOnlyRootFilesystem', 'capabilities']),
  },
  configMap: kind('v1', 'ConfigMap') + setters([], ['data']),
  service: kind('v1', 'Service') { spec: setters(['spec'], ['selector', 'ports']) },
  rules: kind('monitoring.coreos.com/v1', 'PrometheusRule') { spec: setters(['spec'], ['groups']) },
  deployment: kind('apps/v1', 'Deployment') {
    spec: setters(['spec'], ['replicas', 'minReadySeconds']) {
      selector: setters(['spec', 'selector'], ['matchLabels']),
      template: {
        metadata: setters(['spec', 'template', 'metadata'], ['labels', 'annotations']),
        spec: setters(['spec', 'template', 'spec'], ['containers', 'volumes', 'affinity', 'tolerations']),
      },
    },
    mapContainers(change):: { spec+: { template+: { spec+: { containers: std.map(change, super.containers) } } } },
  },
}
