// A CRD with each kind of constraint, for the group `group`.
local o = import 'objects.libsonnet';
local text = { type: 'string', maxLength: 60 };
local integer = { type: 'integer' };
local struct(properties) = { type: 'object', properties: properties };
local list(items) = { type: 'array', maxItems: 4, items: items };
local rules(all) = { 'x-kubernetes-validations': [if std.isString(one) then { rule: one } else one for one in all] };

local spec = struct({
  size: integer { minimum: 1, maximum: 10, exclusiveMaximum: true },
  even: integer { multipleOf: 2 },
  ratio: { type: 'number' } + rules(['self * 2.0 <= 3.0']),
  tier: text { enum: ['hot', 'cold'], default: 'hot' },
  code: text { pattern: '^[[:alpha:]]\\d+$', minLength: 2, maxLength: 4 },
  note: text { nullable: true },
  port: { 'x-kubernetes-int-or-string': true, anyOf: [integer, { type: 'string' }], pattern: '^[a-z]+$' },
  range: struct({ low: integer, high: integer { default: 10 } }) { required: ['low'] } + rules(['self.low <= self.high']),
  pair: struct({ a: integer, b: integer }) + rules([{ rule: 'self.a < self.b', message: 'a must be below b' }]),
  target: struct({ namespace: text, 'x-y': text }) + rules(['has(self.__namespace__)', "!has(self.x__dash__y) || self.x__dash__y.startsWith('x')"]),
  tags: list(text) { 'x-kubernetes-list-type': 'set', minItems: 1 },
  ports: list(struct({ name: text, protocol: text { default: 'TCP' } }) { required: ['name'] })
         { 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name', 'protocol'] }
         + rules(["self.all(p, p.name.matches('^[a-z]+$'))"]),
  weights: { type: 'object', maxProperties: 2, additionalProperties: integer { minimum: 0 } } + rules(["!('none' in self)"]),
  source: struct({ git: text, oci: text }) { oneOf: [{ required: ['git'] }, { required: ['oci'] }] },
  mode: text { not: { enum: ['off'] } },
  every: text { format: 'duration' } + rules(["self >= duration('1s')"]),
  since: text { format: 'date-time' },
  address: text { format: 'ipv4' },
  zone: text + rules(['self == oldSelf']),
  inner: { type: 'object', 'x-kubernetes-embedded-resource': true, 'x-kubernetes-preserve-unknown-fields': true },
});

function(group) {
  crd: o.crd({ versions: [o.version(struct({ spec: spec }) + rules(["self.metadata.name != 'reserved'"]))] }, group),
  thing(spec):: o.object(group + '/v1', 'Thing', { spec: spec }),
}
