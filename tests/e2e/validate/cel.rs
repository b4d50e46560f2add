//! CEL as real CRDs use it, checked by the server and by `validate`.

use serde_json::{Value, json};

use super::{errors_of, install, rejection};
use crate::harness::objects::*;
use crate::harness::{Edit, Scenario, minor_version};

/// A type, a rule, and values of which the server takes some.
fn table() -> Vec<(Value, &'static str, Value)> {
    let (text, integer) = (json!({"type": "string", "maxLength": 50}), json!({"type": "integer"}));
    let list = |items: &Value| json!({"type": "array", "maxItems": 5, "items": items});
    let pair = json!({"type": "object", "properties": {"a": integer, "b": text, "namespace": text}});
    let map = json!({"type": "object", "maxProperties": 5, "additionalProperties": text});
    let sets = json!({"type": "object", "properties": {"a": list(&text).with("/x-kubernetes-list-type", "set"), "b": list(&text).with("/x-kubernetes-list-type", "set")}});
    let texts = |rule, values| (text.clone(), rule, values);
    vec![
        texts("size(self) <= 2 && self.size() > 0", json!(["üö", "abc"])),
        texts(r"self.matches('^\\w+\\d$')", json!(["a1", "ü1"])),
        texts(r#"self.matches(r"""^[a-z]{2}\.$""")"#, json!(["ab.", "abc"])),
        texts("self.lowerAscii() == self && !self.contains('..')", json!(["a.b", "A", "a..b"])),
        texts("self.split('/').size() == 2 && self.indexOf('/') == 1", json!(["ü/b", "ab/c", "a"])),
        texts("self.substring(1, 2) == 'b' && self.charAt(0) == 'ü'", json!(["übc", "abc"])),
        texts("self in ['a', 'b']", json!(["a", "c"])),
        texts("int(self) > 1", json!(["2", "1"])),
        texts("duration(self) < duration('1h')", json!(["59m", "1h1s", "1.5h", "0.5h"])),
        texts("isQuantity(self) && quantity(self).isLessThan(quantity('1Gi'))", json!(["1G", "2Gi", "x"])),
        texts(
            "isURL(self) && url(self).getScheme() == 'https'",
            json!(["https://a.test/b", "http://a.test", "a"]),
        ),
        texts(
            "url(self).getHost() == 'A.test:443' && url(self).getEscapedPath() == ''",
            json!(["https://me@A.test:443?a", "https://A.test:443/"]),
        ),
        texts(
            "isURL(self) && url(self).getHostname() == '::1' && url(self).getPort() != ''",
            json!(["a://[::1]:99999", "a://[::1]", "a://b:c"]),
        ),
        texts("duration(self) > duration('0s')", json!(["1µs", "1d"])),
        (
            text.with("/format", "date-time"),
            "self.getHours() == 10",
            json!(["2030-01-31T12:00:00+02:00", "2030-01-31T10:00:00+02:00"]),
        ),
        (integer.with("/format", "int32"), "self > 0", json!([3_000_000_000_u64])),
        texts("isIP(self) && ip(self).family() == 4", json!(["192.0.2.1", "::1", "a"])),
        texts("isCIDR(self) && cidr(self).prefixLength() >= 24", json!(["192.0.2.0/24", "192.0.0.0/8"])),
        texts("!format.dns1123Label().validate(self).hasValue()", json!(["a", "A"])),
        (integer.clone(), "self % 2 == 0 && double(self) / 4.0 < 1.0 && self > -0.5", json!([2, 3, 4])),
        (
            json!({"x-kubernetes-int-or-string": true}),
            "type(self) == int ? self > 0 : self == 'all'",
            json!([1, 0, "all"]),
        ),
        (
            list(&integer),
            "self.isSorted() && self.sum() < 5 && self.max() > 0",
            json!([[1, 2], [2, 1], [3, 4]]),
        ),
        (list(&text), "self.all(a, self.exists_one(b, a == b))", json!([["a", "b"], ["a", "a"]])),
        (list(&text), "self.filter(a, a.startsWith('x')).map(a, a + '!') != ['x!']", json!([["y"], ["x"]])),
        (list(&pair), "self.exists(one, one.a == 1)", json!([[{}, {"a": 1}], [{"a": 2}]])),
        (
            map.clone(),
            "self.all(key, key.size() < 3) && self['a-'] == 'b'",
            json!([{"a-": "b"}, {"a-": "c"}, {"long": ""}]),
        ),
        (pair.clone(), "has(self.a) != has(self.b)", json!([{"a": 0}, {"b": ""}, {}, {"a": 1, "b": "b"}])),
        (pair.clone(), "size(self.b) > 0 || self.a > 0", json!([{"a": 1}, {"b": "b"}, {"a": 0}])),
        (pair.clone(), "self.?b.orValue('x') == 'x'", json!([{}, {"b": "y"}])),
        (
            pair.clone(),
            "[has(self.a), has(self.__namespace__)].filter(is, is).size() == 1",
            json!([{"namespace": "a"}, {}]),
        ),
        (sets, "self.a == self.b", json!([{"a": ["x", "y"], "b": ["y", "x"]}, {"a": ["x"], "b": []}])),
    ]
}

#[test]
fn each_rule_gives_the_servers_verdict() {
    let (s, table) = (Scenario::new(), table());
    let with_rule =
        |schema: &Value, rule: &str| schema.with("/x-kubernetes-validations", json!([{"rule": rule}]));
    let kind_of = |properties: Value| crd(&s.namespace, "Rule", json!({"properties": properties}));
    // An older server lacks some of the functions.
    let known = table.iter().enumerate().filter(|(_, (schema, rule, _))| {
        rejection(&s, &kind_of(json!({"a": with_rule(schema, rule)}))).is_none()
    });
    let known = Vec::from_iter(known.map(|(index, row)| (format!("field{index}"), row)));
    let kind = kind_of(
        known.iter().map(|(name, (schema, rule, _))| (name.clone(), with_rule(schema, rule))).collect(),
    );
    install(&s, std::slice::from_ref(&kind));
    let cases = Vec::from_iter(known.iter().flat_map(|(name, (_, rule, values))| {
        values
            .as_array()
            .unwrap()
            .iter()
            .map(|value| (*rule, instance(&kind, "a", json!({name.as_str(): value}))))
    }));

    let errors = errors_of(&s, &Vec::from_iter(cases.iter().map(|(_, object)| object.clone())));

    for ((rule, object), errors) in cases.iter().zip(errors) {
        assert_eq!(errors.is_empty(), rejection(&s, object).is_none(), "{rule}: {object}");
    }
    let unknown =
        table.iter().filter(|row| known.iter().all(|(_, known)| known != row)).map(|(_, rule, _)| rule);
    assert!(known.len() == table.len() || minor_version() < 33, "{:?}", Vec::from_iter(unknown));
}

#[test]
fn a_rule_that_takes_too_long_is_given_up_and_named_and_the_others_still_run() {
    let costly = "self.list.all(a, self.list.all(b, self.list.exists(c, self.list.all(d, a + b + c + d >= 0) && c < 0) || true))";
    let rules = json!([{"rule": costly}, {"rule": "self.list.all(a, a < 7)", "message": "too large"}]);
    let list = json!({"type": "array", "items": {"type": "integer"}});
    let kind = crd("costly", "Box", json!({"properties": {"list": list}, "x-kubernetes-validations": rules}));
    let boxes = (0..200)
        .map(|number| instance(&kind, &format!("box-{number}"), json!({"list": Vec::from_iter(0..300)})));
    let sandbox = crate::harness::Sandbox::new();
    let file = sandbox.config(boxes.chain([kind.clone()]));

    let outcome = sandbox.kubemeld(&["validate", file, "--kube-version", "1.34"]).run();

    outcome.fails_with(&["the rule `self.list.all(a, self.list.all(b,", "takes too long", "too large"]);
}
