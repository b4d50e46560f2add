// The Kubernetes guestbook: a web frontend, and Redis with one leader and two followers.
//
//   kubemeld show examples/guestbook.jsonnet
//   kubemeld update examples/guestbook.jsonnet --context staging --gc-tag guestbook

local namespace = 'guestbook';

// A Deployment with a Service in front of it. The hidden (::) fields are its settings.
local Tier(name) = {
  local tier = self,
  local labels = { 'app.kubernetes.io/name': name },
  local metadata = { name: name, namespace: namespace, labels: labels },

  image:: error 'tier %s needs an image' % name,
  port:: error 'tier %s needs a port' % name,
  replicas:: 1,
  args:: [],
  env:: {},

  deployment: {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: metadata,
    spec: {
      replicas: tier.replicas,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels: labels },
        spec: {
          containers: [{
            name: name,
            image: tier.image,
            args: tier.args,
            env: [{ name: key, value: tier.env[key] } for key in std.objectFields(tier.env)],
            ports: [{ containerPort: tier.port }],
            resources: { requests: { cpu: '100m', memory: '100Mi' } },
          }],
        },
      },
    },
  },

  service: {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: metadata,
    spec: { selector: labels, ports: [{ port: tier.port }] },
  },
};

// kubemeld finds objects at any depth and works out their order, so arrange them for the reader.
{
  namespace: { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },

  frontend: Tier('frontend') {
    image: 'example.com/guestbook/frontend:v5',
    port: 80,
    replicas: 3,
    env: {
      REDIS_LEADER: $.redis.leader.service.metadata.name,
      REDIS_FOLLOWER: $.redis.follower.service.metadata.name,
    },
  },

  redis: {
    local Redis(name) = Tier(name) { image: 'redis:7.4', port: 6379 },

    leader: Redis('redis-leader'),
    follower: Redis('redis-follower') {
      replicas: 2,
      args: ['--replicaof', $.redis.leader.service.metadata.name, std.toString($.redis.leader.port)],
    },
  },
}
