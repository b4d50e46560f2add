//! The merge's rules as a table, and its laws as properties.

use std::sync::Arc;

use proptest::prelude::*;
use rstest::rstest;
use serde_json::{Value, json};

use super::{Merged, Options, Sides, merge};
use crate::object::Object;
use crate::schema::{Document, Schema};

/// Gives the schema of a built-in kind with one field of each shape.
fn schema() -> Arc<Schema> {
    let reference = |name: &str| json!({"$ref": format!("#/components/schemas/io.k8s.{name}")});
    let string = json!({"type": "string"});
    let integer = json!({"type": "integer"});
    let port = reference("api.core.v1.EndpointPort");
    let document = json!({"components": {"schemas": {
        "io.k8s.apimachinery.pkg.api.resource.Quantity": {},
        "io.k8s.api.core.v1.EndpointPort": {"type": "object", "properties": {
            "port": integer, "protocol": {"type": "string", "default": "TCP"}, "name": string, "nodePort": integer,
        }},
        "io.k8s.api.core.v1.PodSpec": {
            "type": "object",
            "x-kubernetes-group-version-kind": [{"group": "", "version": "v1", "kind": "PodSpec"}],
            "properties": {
                "metadata": {}, "text": string, "hostPID": {"type": "boolean"}, "privileged": {"type": "boolean"},
                "serviceAccount": string, "serviceAccountName": string,
                "cpu": reference("apimachinery.pkg.api.resource.Quantity"),
                "map": {"type": "object", "additionalProperties": string},
                "struct": port,
                "strategy": {"type": "object", "x-kubernetes-patch-strategy": "retainKeys", "properties": {"type": string, "rolling": integer}},
                "keyed": {"type": "array", "items": port, "x-kubernetes-list-map-keys": ["port", "protocol"]},
                "set": {"type": "array", "items": string, "x-kubernetes-list-type": "set"},
                "atomic": {"type": "array", "items": port},
            },
        },
    }}});
    serde_json::from_str::<Document>(&document.to_string()).unwrap().schema("v1", "PodSpec").unwrap()
}

fn run(last_applied: &Value, config: &Value, live: &Value) -> Merged {
    merge(&schema(), Options::default(), Sides { last_applied, config, live })
}

fn merged(last_applied: &Value, config: &Value, live: &Value) -> Value {
    run(last_applied, config, live).object.map_or_else(|| live.clone(), |object| object.0)
}

fn yaml(text: &str) -> Value {
    crate::format::yaml::read(text).unwrap().remove(0)
}

#[rstest]
#[case::the_config_wins("{text: a}", "{text: a}", "{text: edited}", "{text: a}")]
#[case::a_dropped_field_goes("{text: a}", "{}", "{text: a, cpu: '1'}", "{cpu: '1'}")]
#[case::without_a_last_applied_config_nothing_goes("~", "{}", "{text: a}", "{text: a}")]
#[case::null_clears("{}", "{text: ~}", "{text: a}", "{}")]
#[case::a_dropped_null_clears_nothing("{text: ~}", "{}", "{text: a}", "{text: a}")]
#[case::a_dropped_map_spares_others("{map: {a: x}}", "{}", "{map: {a: x, b: x}}", "{map: {b: x}}")]
#[case::an_emptied_map_spares_others("{map: {a: x}}", "{map: {}}", "{map: {a: x, b: x}}", "{map: {b: x}}")]
#[case::a_map_goes_with_its_last_entry("{map: {a: x}}", "{}", "{map: {a: x}}", "{}")]
#[case::a_dropped_struct_goes_whole("{struct: {port: 1}}", "{}", "{struct: {port: 1, protocol: TCP}}", "{}")]
#[case::quantities_compare_by_value("{cpu: 0.5}", "{cpu: 0.5}", "{cpu: 500m}", "{cpu: 500m}")]
#[case::other_text_does_not("{text: '0.5'}", "{text: '0.5'}", "{text: 500m}", "{text: '0.5'}")]
#[case::dropped_zeros_are_absent("{}", "{hostPID: false, text: '', set: []}", "{}", "{}")]
#[case::kept_zeros_are_not("{}", "{privileged: false, struct: {}}", "{}", "{privileged: false, struct: {}}")]
#[case::a_printed_null_stays(
    "{atomic: [{port: 1}]}",
    "{atomic: [{port: 2}]}",
    "{atomic: [{port: 1, name: ~}]}",
    "{atomic: [{port: 2, name: ~}]}"
)]
#[case::a_mirror_field_follows(
    "{serviceAccountName: a}",
    "{}",
    "{serviceAccountName: a, serviceAccount: a}",
    "{}"
)]
#[case::siblings_go(
    "{}",
    "{strategy: {type: B}}",
    "{strategy: {type: A, rolling: 1}}",
    "{strategy: {type: B}}"
)]
#[case::sets_merge_by_value("{set: [a, b]}", "{set: [c, a]}", "{set: [a, z, b]}", "{set: [a, c, z]}")]
#[case::keys_have_defaults(
    "{keyed: [{port: 53}]}",
    "{keyed: [{port: 53, protocol: UDP}, {port: 53}]}",
    "{keyed: [{port: 53, protocol: TCP, nodePort: 9}]}",
    "{keyed: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP, nodePort: 9}]}"
)]
#[case::others_entries_keep_their_position(
    "{keyed: [{port: 1}]}",
    "{keyed: [{port: 2}]}",
    "{keyed: [{port: 8}, {port: 1}, {port: 9}]}",
    "{keyed: [{port: 8}, {port: 2}, {port: 9}]}"
)]
#[case::repeated_keys_stand_as_written(
    "{keyed: [{port: 1, name: a}, {port: 1, name: b}]}",
    "{keyed: [{port: 1, name: b}]}",
    "{keyed: [{port: 1, name: a}, {port: 1, name: b}]}",
    "{keyed: [{port: 1, name: b}]}"
)]
#[case::other_lists_are_replaced(
    "{atomic: [{port: 1}]}",
    "{atomic: [{port: 2}]}",
    "{atomic: [{port: 1}, {port: 9}]}",
    "{atomic: [{port: 2}]}"
)]
fn follows_the_rules(
    #[case] last_applied: &str,
    #[case] config: &str,
    #[case] live: &str,
    #[case] wanted: &str,
) {
    assert_eq!(merged(&yaml(last_applied), &yaml(config), &yaml(live)), yaml(wanted));
}

fn defaulted_list_written_by(manager: &str) -> Value {
    let managed = json!([{"manager": manager, "operation": "Update", "fieldsV1": {"f:atomic": {}}}]);
    json!({"metadata": {"managedFields": managed}, "atomic": [{"port": 1, "protocol": "UDP", "name": "a"}]})
}

#[rstest]
#[case::our_default("kubemeld", "{port: 1, name: a}", "{port: 1, name: a}", false)]
#[case::kubecfgs_default("kubecfg", "{port: 1, name: a}", "{port: 1, name: a}", false)]
#[case::drift("kubectl-edit", "{port: 1, name: a}", "{port: 1, name: a}", true)]
#[case::our_patch_is_drift("kubemeld-patch", "{port: 1, name: a}", "{port: 1, name: a}", true)]
#[case::dropped("kubemeld", "{port: 1, name: a}", "{port: 1}", true)]
#[case::emptied("kubemeld", "{port: 1, name: a}", "{port: 1, name: ''}", true)]
#[case::emptied_after_a_blank_last_applied_config(
    "kubemeld",
    "{port: 1, name: ' '}",
    "{port: 1, name: ''}",
    true
)]
fn an_extra_field_in_a_list_is_a_default_only_if_we_wrote_it(
    #[case] manager: &str,
    #[case] applied: &str,
    #[case] configured: &str,
    #[case] replaced: bool,
) {
    let list = |entry| json!({"atomic": [yaml(entry)]});
    assert_eq!(
        run(&list(applied), &list(configured), &defaulted_list_written_by(manager)).object.is_some(),
        replaced
    );
}

#[test]
fn a_write_takes_over_a_list_that_may_hold_only_defaults() {
    let config = yaml("{atomic: [{port: 1}]}");
    let mut live = Object(defaulted_list_written_by("kubectl"));
    run(&config, &config, &live)
        .to_take_over
        .iter()
        .for_each(|managed_path| managed_path.take_over(&mut live));
    assert_eq!(run(&config, &config, &live).object, None);
}

/// Generates objects whose map keys, list keys and set values are drawn from `names`.
fn objects(names: std::ops::Range<u8>) -> impl Strategy<Value = Value> {
    let some = || {
        Just(names.clone().collect::<Vec<_>>())
            .prop_shuffle()
            .prop_flat_map(|all| prop::sample::subsequence(all, 0..=3))
    };
    let parts = (some(), some(), some(), some(), prop::option::of("[ab]"), prop::option::of("[ab]"));
    parts.prop_map(|(map, keyed, set, atomic, text, name)| {
        let ports = |ports: Vec<u8>| ports.iter().map(|port| without_empties(json!({"port": port, "name": name}))).collect::<Value>();
        without_empties(json!({
            "text": text,
            "map": map.iter().map(|key| (key.to_string(), json!(name.as_deref().unwrap_or("c")))).collect::<Value>(),
            "keyed": ports(keyed),
            "set": set.iter().map(u8::to_string).collect::<Value>(),
            "atomic": ports(atomic),
        }))
    })
}

fn without_empties(mut value: Value) -> Value {
    value.as_object_mut().unwrap().retain(|_, value| ![json!(null), json!([]), json!({})].contains(value));
    value
}

/// Lists every value in an object as text, with keyed entries named by their key.
fn facts(object: &Value) -> Vec<String> {
    let list = |name: &str| crate::format::json::entries(&object[name]);
    let whole =
        ["text", "atomic"].into_iter().filter_map(|name| Some(format!("{name}={}", object.get(name)?)));
    let map =
        object["map"].as_object().into_iter().flatten().map(|(key, value)| format!("map.{key}={value}"));
    let keyed = list("keyed").iter().flat_map(|entry| {
        entry
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, value)| format!("keyed.{}.{name}={value}", entry["port"]))
    });
    whole.chain(map).chain(keyed).chain(list("set").iter().map(|value| format!("set.{value}="))).collect()
}

fn subject(fact: &str) -> &str {
    fact.split('=').next().unwrap()
}

proptest! {
    #![proptest_config(crate::base::seeded::cases(400))]

    #[test]
    fn merging_twice_equals_merging_once(last_applied in objects(0..5), config in objects(0..5), live in objects(0..7)) {
        let once = merged(&last_applied, &config, &live);
        prop_assert_eq!(run(&config, &config, &once).object, None);
        prop_assert_eq!(run(&last_applied, &config, &once).object, None);
    }

    #[test]
    fn every_configured_value_is_in_the_result(last_applied in objects(0..5), config in objects(0..5), live in objects(0..7)) {
        let result = facts(&merged(&last_applied, &config, &live));
        prop_assert!(facts(&config).iter().all(|fact| result.contains(fact)), "{result:?}");
    }

    #[test]
    fn foreign_fields_survive(last_applied in objects(0..5), config in objects(0..5), mut foreign in objects(5..9)) {
        foreign.as_object_mut().unwrap().retain(|name, _| name != "text" && name != "atomic");
        let live = merged(&Value::Null, &foreign, &last_applied);
        let result = facts(&merged(&last_applied, &config, &live));
        prop_assert!(facts(&foreign).iter().all(|fact| result.contains(fact)), "{result:?}");
    }

    #[test]
    fn what_was_dropped_is_gone(last_applied in objects(0..5), config in objects(0..5), live in objects(0..7)) {
let configured = facts(&config);
let result = facts(&merged(&last_applied, &config, &live));
        for fact in facts(&last_applied) {
            let has = |facts: &[String]| facts.iter().any(|other| subject(other) == subject(&fact));
            prop_assert!(has(&configured) || !has(&result), "{fact} is still in {result:?}");
        }
    }
}

#[test]
fn a_printed_null_survives_recreation() {
    let stored = yaml("{struct: {port: 1, name: ~}}");
    assert_eq!(super::survivors(&schema(), &yaml("{struct: {port: 1}}"), &stored, &Value::Null).0, stored);
}
