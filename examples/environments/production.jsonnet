// Production pins its version, and adds autoscaling and a disruption budget.
//
//   kubemeld diff examples/environments/production.jsonnet
//   kubemeld update examples/environments/production.jsonnet

local shop = import 'shop.libsonnet';

shop {
  config+: {
    environment: 'production',
    version: '1.4.2',
    host: 'shop.example.com',
    // The autoscaler owns the count, and kubemeld leaves it alone.
    replicas: null,
    resources: { requests: { cpu: '500m', memory: '512Mi' }, limits: { memory: '512Mi' } },
  },

  ingress+: {
    spec+: { tls: [{ hosts: [$.config.host], secretName: 'shop-tls' }] },
  },

  autoscaler: {
    apiVersion: 'autoscaling/v2',
    kind: 'HorizontalPodAutoscaler',
    metadata: $.metadata,
    spec: {
      scaleTargetRef: {
        apiVersion: $.deployment.apiVersion,
        kind: $.deployment.kind,
        name: $.deployment.metadata.name,
      },
      minReplicas: 3,
      maxReplicas: 12,
      metrics: [{
        type: 'Resource',
        resource: { name: 'cpu', target: { type: 'Utilization', averageUtilization: 70 } },
      }],
    },
  },

  disruptionBudget: {
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: $.metadata,
    spec: { maxUnavailable: 1, selector: $.deployment.spec.selector },
  },
}
