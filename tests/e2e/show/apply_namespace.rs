//! `show --apply-namespace` gives each object the namespace that `update` would.

use serde_json::{Value, json};

use crate::harness::environments::environment;
use crate::harness::objects::*;
use crate::harness::programs::{offline, run, words};
use crate::harness::{Edit, Sandbox, Scenario};

#[test]
fn the_namespace_is_filled_in_where_update_would() {
    let s = Scenario::new();
    let kind = crd(&s.namespace, "Region", json!({})).with("/spec/scope", "Cluster");
    s.deploy([&kind]);
    let own = config_map("b").with("/metadata/namespace", "own");
    let objects = json!([config_map("a"), own, namespace("c"), instance(&kind, "d", json!({}))]);
    s.sandbox.file("app.jsonnet", objects.to_string());
    s.sandbox.file("named.jsonnet", format!("{{ kubemeld:: {{ namespace: 'shop' }}, all: {objects} }}"));
    let namespaces = |arguments: &str| {
        let shown = s.kubemeld(&words("show -o json --apply-namespace")).args(words(arguments)).objects();
        Value::from_iter(shown.iter().map(|object| object["metadata"]["namespace"].clone()))
    };
    assert_eq!(namespaces("app.jsonnet"), json!([s.namespace, "own", null, null]));
    assert_eq!(namespaces("app.jsonnet -n shop"), json!(["shop", "own", null, null]));
    assert_eq!(namespaces("named.jsonnet"), json!(["shop", "own", null, null]));
    assert_eq!(namespaces("--each named.jsonnet"), json!(["shop", "own", null, null]));
    run(&s, "show --apply-namespace named.jsonnet -n other").fails_with(&["contradicts"]);
    offline(&s.sandbox, "show --apply-namespace app.jsonnet -n shop").warns_of(&["Region", "assuming so"]);
}

#[test]
fn no_cluster_wide_kind_gets_one_even_where_tanka_would_give_it() {
    let sandbox = Sandbox::new();
    let objects = json!([
        object("resource.k8s.io/v1", "DeviceClass", "a"),
        object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "b"),
        object("resource.k8s.io/v1", "ResourceClaim", "c"),
    ]);
    sandbox.file("app.jsonnet", objects.to_string());
    environment(&sandbox, "prod", &objects, json!({"spec": {"namespace": "shop"}}));
    for input in ["app.jsonnet", "environments/prod"] {
        let shown = offline(&sandbox, &format!("show --apply-namespace -n shop {input}"));
        assert_eq!(shown.succeeds().text().matches("namespace").count(), 1, "{shown}");
    }
}
