//! `kubecfg.libsonnet` and the native functions behind it.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::evaluate;

const TREE: &str = "
    local object(kind, name, more={}) = { apiVersion: 'v1', kind: kind, metadata: { name: name } + more };
    local list = { apiVersion: 'v1', kind: 'List', items: [object('B', 'y', { namespace: 'n' })] };
    local tree = { b: [null, list], a: object('A', 'x'), hidden:: object('A', 'z') };
    local name(o) = o.metadata.name;
";

#[rstest]
#[case("k.parseJson('{\"a\": [1]}')", json!({"a": [1]}))]
#[case("[k.parseYaml('mode: 0755'), k.parseYaml('')]", json!([[{"mode": 493}], []]))]
#[case("k.manifestJson({ z: '&', y: [0.5], x: {}, h:: 1 }, 1)", json!("{\n \"x\": {},\n \"y\": [\n  0.5\n ],\n \"z\": \"\\u0026\"\n}\n"))]
#[case("k.manifestJson([1e6])", json!("[\n    1000000\n]\n"))]
#[case("k.manifestYaml({ b: ['no', 1e6], a: 'p\\nq\\n' })", json!("a: |\n  p\n  q\nb:\n- \"no\"\n- 1000000\n"))]
#[case("k.escapeStringRegex('1+1-#&')", json!("1\\+1-#&"))]
#[case("[k.regexMatch('^\\\\d+$', text) for text in ['12', '١٢']]", json!([true, false]))]
#[case("k.regexSubst('(\\\\w+)@', 'me@host', '${1}_at_')", json!("me_at_host"))]
#[case("k.resolveImage('redis')", json!("docker.io/library/redis:latest"))]
#[case("k.validateJSONSchema({ n: 1 }, { properties: { n: { type: 'integer' } } })", json!(true))]
#[case("{ a: { b: 1, l: [1] }, c: self.a.b } + k.toOverlay({ a: { b: 2, l: [2] }, d: {} })", json!({"a": {"b": 2, "l": [2]}, "c": 2, "d": {}}))]
#[case("std.map(k.isK8sObject, [tree, tree.a, 1])", json!([false, true, false]))]
#[case("k.deepMap(name, tree)", json!({"a": "x", "b": [null, {"apiVersion": "v1", "kind": "List", "items": ["y"]}]}))]
#[case("k.fold(function(names, o) names + name(o), tree, '>')", json!(">xy"))]
#[case("[k.getPath(tree, 'hidden.kind'), k.getPath(tree, 'hidden.kind', 0, false), k.getPath(tree, 'a.no.such')]", json!(["A", 0, null]))]
#[case("[k.objectHasPath(tree, 'a.kind'), k.objectHasPath(tree, 'hidden.kind'), k.objectHasPathAll(tree, 'hidden.kind')]", json!([true, false, true]))]
#[case("k.objectHasPath({ a: { b: error 'unused' } }, 'a.b')", json!(true))]
#[case("k.deepMap(name, k.fold(k.layouts.gvkName, tree, {}))", json!({"v1.A": {"x": "x"}, "v1.B": {"y": "y"}}))]
#[case("k.deepMap(name, k.fold(k.layouts.gvkNsName, tree, {}))", json!({"v1.A": {"_": {"x": "x"}}, "v1.B": {"n": {"y": "y"}}}))]
#[case("std.native('unknown')", json!(null))]
fn gives(#[case] expression: &str, #[case] value: Value) {
    assert_eq!(evaluate(&format!("{TREE}{expression}")), Ok(value));
}

#[rstest]
#[case("k.parseJson('{')", "cannot parse JSON")]
#[case("k.parseYaml('a: [')", "cannot parse YAML: line")]
#[case("k.regexMatch('(', '')", "invalid regular expression: unclosed group")]
#[case("k.resolveImage('Redis')", "`Redis` is not an image name")]
#[case(
    "k.validateJSONSchema({ n: 'x' }, { properties: { n: { type: 'integer' } } })",
    "#/n: value is not of type"
)]
#[case("k.validateJSONSchema(1, { type: 3 })", "the JSON schema is invalid")]
#[case("k.deepMap(name, { a: 1 })", "but found a number")]
#[case("k.fold(k.layouts.gvkName, [tree, tree], {})", "objects are named x")]
fn refuses(#[case] expression: &str, #[case] cause: &str) {
    let error = evaluate(&format!("{TREE}{expression}")).unwrap_err();
    assert!(error.contains(cause), "{error}");
}
