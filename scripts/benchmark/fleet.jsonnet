// The benchmark's config: `shops` web shops of five objects each, twenty to a namespace.
// `release` sets the image of every tenth Deployment.
function(shops, release)
  local region(n) = 'region-%d' % std.floor(n / 20);

  local shop(n) =
    local name = 'shop-%d' % n;
    local labels = { app: name, tier: 'storefront' };
    local resource(apiVersion, kind, body={}) =
      { apiVersion: apiVersion, kind: kind, metadata: { name: name, namespace: region(n), labels: labels } } + body;
    local catalogue = std.manifestJsonEx({ ['item-%d' % i]: { price: n + i, stock: i % 5 } for i in std.range(1, 12) }, '  ');
    local container = {
      name: 'web',
      image: 'example.test/shop:%d' % (if n % 10 == 0 then release else 1),
      env: [{ name: 'OPTION_%d' % i, value: '%d' % (n * i) } for i in std.range(1, 8)],
      ports: [{ name: 'web', containerPort: 3000 }],
      livenessProbe: { httpGet: { path: '/health', port: 'web' } },
      resources: { requests: { cpu: '50m', memory: '128Mi' } },
      volumeMounts: [{ name: 'catalogue', mountPath: '/catalogue' }],
    };
    [
      resource('v1', 'ServiceAccount'),
      resource('v1', 'ConfigMap', { data: { 'catalogue.json': catalogue } }),
      resource('v1', 'Secret', { data: { key: std.base64(name) } }),
      resource('v1', 'Service', { spec: { clusterIP: 'None', selector: labels, ports: [{ port: 80, targetPort: 'web' }] } }),
      resource('apps/v1', 'Deployment', { spec: {
        selector: { matchLabels: labels },
        template: {
          metadata: { labels: labels, annotations: { catalogue: std.md5(catalogue) } },
          spec: { serviceAccountName: name, containers: [container], volumes: [{ name: 'catalogue', configMap: { name: name } }] },
        },
      } }),
    ];

  [{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: region(n) } } for n in std.range(0, shops - 1)[::20]]
  + std.flatMap(shop, std.range(0, shops - 1))
