// kubemeld's built-in library: `import 'kubecfg.libsonnet'`.
// It has the names, arguments and results of kubecfg's, so existing configs need no change.

// Follows a dotted path. Gives [] if a step is missing, else a list of the one value, unevaluated.
local lookUp(obj, path, inc_hidden) =
  local step(found, name) = [o[name] for o in found if std.objectHasEx(o, name, inc_hidden)];
  std.foldl(step, std.split(path, '.'), [obj]);

// A mixin that files `o` under its name.
local byName(o, name=o.metadata.name) = {
  assert !(name in super) : 'two %s objects are named %s' % [o.kind, name],
  [name]: o,
};

// `result`, with the hidden field in which `o` names its cluster, if that has been lost.
local withSettingsOf(o, result) =
  local has(v) = std.isObject(v) && std.objectHasAll(v, 'kubemeld');
  if std.isObject(result) && has(o) && !std.objectHas(o, 'kubemeld') && !has(result)
  then result { kubemeld:: o.kubemeld }
  else result;

local typeOf(o) = o.apiVersion + '.' + o.kind;

{
  // The value of one JSON document.
  parseJson:: std.native('parseJson'),

  // An array with the value of each YAML document, even if there is only one.
  parseYaml:: std.native('parseYaml'),

  // Indented JSON, with a final newline.
  manifestJson(value, indent=4):: std.native('manifestJson')(value, indent),

  // One YAML document, quoted only where it must be.
  manifestYaml:: std.native('manifestYaml'),

  // A regular expression that matches exactly the given text.
  escapeStringRegex:: std.native('escapeStringRegex'),

  // regexMatch(regex, string): whether the expression, in Go's syntax, matches anywhere.
  regexMatch:: std.native('regexMatch'),

  // regexSubst(regex, src, repl): replaces every match. `$1` and `${name}` stand for groups.
  regexSubst:: std.native('regexSubst'),

  // An image's full name, with its registry and its tag, or under --resolve-images registry its digest.
  resolveImage:: std.native('resolveImage'),

  // Renders the bytes of a chart's .tgz, as `importbin` gives them, with the `helm` program.
  // The result has an array of objects for each template, keyed like 'CHART/templates/service.yaml'.
  // `capabilities` may have KubeVersion.Version and APIVersions. `includeCrds=false` leaves out the files in crds/.
  parseHelmChart(chartData, releaseName, namespace, values, capabilities={}, includeCrds=true)::
    std.native('parseHelmChart')(chartData, releaseName, namespace, values, capabilities, includeCrds),

  // validateJSONSchema(obj, schema): true, or an error that lists the faults.
  validateJSONSchema:: std.native('validateJSONSchema'),

  // Plain data as a mixin: adding it merges objects at every depth, and replaces everything else.
  toOverlay(v)::
    local mixin(name) =
      if std.isObject(v[name]) then { [name]+: $.toOverlay(v[name]) } else { [name]: v[name] };
    // Adding by halves keeps the cost low for an object with thousands of fields.
    local sum(names) =
      local half = std.floor(std.length(names) / 2);
      if names == [] then {}
      else if half == 0 then mixin(names[0])
      else sum(names[:half]) + sum(names[half:]);
    if std.isObject(v) then sum(std.objectFields(v)) else v,

  isK8sObject(o):: std.isObject(o) && std.all([std.objectHas(o, name) for name in ['apiVersion', 'kind']]),

  // What a node in a tree of Kubernetes objects is.
  local role(o) =
    if $.isK8sObject(o) then (if [o.apiVersion, o.kind] == ['v1', 'List'] then 'list' else 'resource')
    else if std.member(['object', 'array', 'null'], std.type(o)) then std.type(o)
    else error 'expected Kubernetes objects, or objects and arrays that hold them, but found a ' + std.type(o),

  // The same tree, with `func` applied to each Kubernetes object in it. `kubemeld::` fields stay.
  deepMap(func, o)::
    local descend(child) = $.deepMap(func, child);
    {
      resource: withSettingsOf(o, func(o)),
      list: o + { items: [withSettingsOf(item, func(item)) for item in super.items] },
      object: withSettingsOf(o, std.mapWithKey(function(_, child) descend(child), o)),
      array: std.map(descend, o),
      'null': null,
    }[role(o)],

  // Calls func(result so far, object) for each Kubernetes object in the tree, in key order.
  fold(func, o, init)::
    local over(children) = std.foldl(function(result, child) $.fold(func, child, result), children, init);
    {
      resource: func(init, o),
      list: over([o.items]),
      object: over(std.objectValues(o)),
      array: over(o),
      'null': init,
    }[role(o)],

  // The value at a path such as 'spec.template.metadata', or `default`.
  getPath(obj, path, default=null, inc_hidden=true):: (lookUp(obj, path, inc_hidden) + [default])[0],

  objectHasPath(obj, path, inc_hidden=false):: std.length(lookUp(obj, path, inc_hidden)) > 0,

  // As objectHasPath, and hidden fields count.
  objectHasPathAll(obj, path):: std.length(lookUp(obj, path, true)) > 0,

  // Functions for `fold` that index objects. Two objects in one place are an error.
  layouts:: {
    // result['apps/v1.Deployment'][name]
    gvkName(accum, o):: accum + { [typeOf(o)]+: byName(o) },

    // result['apps/v1.Deployment'][namespace][name], with '_' for no namespace
    gvkNsName(accum, o)::
      accum + { [typeOf(o)]+: { [std.get(o.metadata, 'namespace', '_')]+: byName(o) } },
  },
}
