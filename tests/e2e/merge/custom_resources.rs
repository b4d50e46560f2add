//! Custom resources, whose schema comes from a CRD in the cluster or in the config.

use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

fn free_form() -> Value {
    json!({"x-kubernetes-preserve-unknown-fields": true})
}

#[test]
fn lists_merge_as_the_crd_says() {
    let scenario = Scenario::new();
    let peer = json!({
        "type": "object",
        "required": ["host"],
        "properties": {"host": {"type": "string"}, "weight": {"type": "integer"}},
    });
    let properties = json!({
        "peers": {
            "type": "array",
            "items": peer,
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["host"],
        },
        "zones": {"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"},
        "steps": {"type": "array", "items": {"type": "string"}},
    });
    let pools = crd(&scenario.namespace, "Pool", json!({"properties": properties}));
    let pool = |spec| instance(&pools, "main", spec);
    scenario.deploy([&pools]);

    let first = pool(
        json!({"peers": [{"host": "a", "weight": 1}, {"host": "b"}], "zones": ["n", "s"], "steps": ["x"]}),
    );
    scenario.deploy([&first]);
    scenario.set(&first, "/spec/peers/-", json!({"host": "theirs"}));
    scenario.set(&first, "/spec/zones/-", "theirs");
    scenario.set(&first, "/spec/steps/-", "theirs");

    scenario.deploy([pool(json!({"peers": [{"host": "a", "weight": 5}], "zones": ["n"], "steps": ["x"]}))]);
    let peers = json!([{"host": "a", "weight": 5}, {"host": "theirs"}]);
    let merged = json!({"peers": peers, "zones": ["n", "theirs"], "steps": ["x"]});
    assert_eq!(scenario.field(&first, "/spec"), merged);
}

#[test]
fn without_a_schema_maps_merge_and_empty_values_and_big_integers_survive() {
    let scenario = Scenario::new();
    let notes = crd(&scenario.namespace, "Note", free_form());
    let note = instance(&notes, "main", json!({"style": {"font": "serif", "size": 9}, "pages": [1, 2, 3]}));
    scenario.deploy([&notes, &note]);
    // A double cannot hold this.
    scenario.set(&note, "/spec/serial", i64::MAX - 2);

    let spec = json!({"style": {"font": "serif", "marks": [], "bold": false}, "pages": [3]});
    scenario.deploy([note.with("/spec", spec.clone())]);
    assert_eq!(scenario.field(&note, "/spec"), spec.with("/serial", i64::MAX - 2));
}

#[test]
fn a_field_added_to_a_crd_can_be_used_in_the_same_run() {
    let scenario = Scenario::new();
    let (mut schema, mut spec) = (json!({}), json!({}));
    // The server applies the old schema for a moment, so only some rounds meet it.
    for field in ["first", "second", "third", "fourth", "fifth"] {
        schema = schema.with(&format!("/properties/{field}/type"), "string");
        spec[field] = json!("set");
        let queues = crd(&scenario.namespace, "Queue", schema.clone());
        let queue = instance(&queues, "main", spec.clone());
        scenario.deploy([&queue, &queues]);
        assert_eq!(scenario.field(&queue, "/spec"), spec);
    }
}

#[test]
fn a_crd_in_the_config_gives_its_kind_a_scope() {
    let scenario = Scenario::new();
    let regions = crd(&scenario.namespace, "Region", free_form()).with("/spec/scope", "Cluster");
    let region = instance(&regions, "north", json!({"active": true}));
    scenario.deploy([&region, &regions]);
    assert_eq!(scenario.field(&region, "/metadata/namespace"), Value::Null);
}

#[test]
fn a_crd_in_the_config_validates_its_instances_before_it_exists() {
    let scenario = Scenario::new();
    let schema = json!({"properties": {"capacity": {"type": "integer"}}});
    let queues = crd(&scenario.namespace, "Queue", schema);
    let queue = instance(&queues, "orders", json!({"capasity": 5}));
    let outcome = scenario.without_writing(|| scenario.update([&queues, &queue]));
    outcome.fails_with(&["orders", "capasity", "did you mean", "capacity"]);
}

#[test]
fn dropping_a_stored_version_is_marked_in_the_diff_and_refused_before_any_write() {
    let s = Scenario::new();
    let old = crd(&s.namespace, "Shelf", json!({}));
    s.update([&old]).succeeds();
    let new = old.with("/spec/versions/0/name", "v2");
    let config = [&new, &crd(&s.namespace, "Other", json!({}))];

    let diff = s.as_viewer().diff(config);
    assert!(
        diff.fails_with(&["storedVersions"]).stdout.contains("# will be refused: spec.versions"),
        "{diff}"
    );
    s.without_writing(|| s.update(config)).fails_with(&["drops the version v1", "served: false"]);

    let retired = old["spec"]["versions"][0].with("/served", false).with("/storage", false);
    s.update([new.with("/spec/versions", json!([new["spec"]["versions"][0], retired]))]).succeeds();
}
