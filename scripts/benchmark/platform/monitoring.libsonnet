// A mixin that gives a service alerts and a dashboard for each of its routes.
local k = import 'kube.libsonnet';

local panel = {
  new(title):: { title: title, type: 'timeseries', targets: [], datasource: { uid: '$datasource' } },
  defaults(values):: { fieldConfig+: { defaults+: values } },
  custom(values):: self.defaults({ custom+: values }),
  query(expr, legend):: {
    local index = std.length(super.targets),
    targets+: [{ expr: expr, legendFormat: legend, refId: std.char(std.codepoint('A') + index) }],
  },
  styled(title, unit)::
    self.new(title) + self.defaults({ unit: unit }) + self.custom({ fillOpacity: 10 }) + self.custom({ lineWidth: 1 }),
};

local grid(panels) = std.mapWithIndex(
  function(n, each) each { id: n + 1, gridPos: { w: 12, h: 8, x: n % 2 * 12, y: std.floor(n / 2) * 8 } },
  panels
);

{
  local config = self._config,
  local selector(route) =
    local labels = config.labels { route: route };
    std.join(', ', ['%s="%s"' % [label, labels[label]] for label in std.objectFields(labels)]),

  local latency(route, percentile) = |||
    histogram_quantile(%(quantile).2f,
      sum by (le) (rate(request_seconds_bucket{%(selector)s}[$__rate_interval]))
    )
  ||| % { quantile: percentile / 100, selector: selector(route) },

  local failures(route, window) = |||
    sum(rate(requests_total{%(selector)s, code=~"5.."}[%(window)s]))
      / sum(rate(requests_total{%(selector)s}[%(window)s]))
  ||| % { selector: selector(route), window: window },

  local panels(route) = [
    panel.styled('Failures of ' + route, 'percentunit') + panel.query(failures(route, '5m'), 'failed'),
    std.foldl(
      function(result, percentile) result + panel.query(latency(route, percentile), 'p%d' % percentile),
      [50, 90, 99],
      panel.styled('Latency of ' + route, 's')
    ),
  ],

  dashboard: k.configMap.new(config.name + '-dashboard') + k.configMap.withData({
    [config.name + '.json']: std.manifestJsonEx({
      title: '%(namespace)s / %(name)s' % config,
      uid: std.md5(self.title)[:12],
      tags: std.set(std.objectValues(config.labels) + config.routes),
      panels: grid(std.flatMap(panels, config.routes)),
    }, '  '),
  }),

  alerts: k.rules.new(config.name) + k.rules.spec.withGroupsMixin([
    {
      name: '%s.%s' % [config.name, route],
      rules: [
        std.prune({
          alert: 'ErrorBudgetBurn',
          expr: '(%s) > %.4f' % [std.rstripChars(failures(route, burn.window), '\n'), burn.factor / 1000],
          labels: config.labels { severity: burn.severity, page: if burn.severity == 'critical' then 'yes' },
          annotations: { summary: '%s burns its budget %.1f times too fast.' % [route, burn.factor] },
        })
        for burn in [{ window: '1h', factor: 14.4, severity: 'critical' }, { window: '1d', factor: 3, severity: 'warning' }]
      ],
    }
    for route in config.routes
  ]),
}
