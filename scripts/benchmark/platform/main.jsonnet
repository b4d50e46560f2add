// The render benchmark's config: six teams' services, each built from a stack of mixins.
local monitoring = import 'monitoring.libsonnet';
local policies = import 'policies.libsonnet';
local base = import 'service.libsonnet';

local routes = ['login', 'search', 'basket', 'orders', 'invoices', 'stock', 'reviews'];

local service(team, n) = policies.placed(
  base { _config+:: { name: 'service-%02d' % n, namespace: team, memoryMiB: 128 * (1 + n % 4), routes: routes[n % 4:] } }
  + (if n % 2 == 0 then policies.proxied else {})
  + (if n % 3 == 0 then policies.spread else {})
  + policies.traced
  + policies.hardened
  + monitoring
);

{
  [team]: [service(team, n) for n in std.range(1, 3)]
  for team in ['accounts', 'catalogue', 'checkout', 'delivery', 'growth', 'support']
}
