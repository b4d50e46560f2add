//! What one environment deletes does not take another's objects by surprise.

use serde_json::{Value, json};

use crate::harness::environments::entry_point;
use crate::harness::objects::*;
use crate::harness::programs::run;
use crate::harness::{Edit, Scenario};

#[test]
fn an_operator_outlives_the_custom_resources_of_another_environment() {
    let s = Scenario::new();
    let kind = crd(&s.namespace, "Crate", json!({}));
    let held = instance(&kind, "one", json!({})).with("/metadata/finalizers", json!(["example.com/hold"]));
    entry_point(&s.sandbox, "a", json!({}), &[kind, deployment("operator")]);
    entry_point(&s.sandbox, "b", json!({}), std::slice::from_ref(&held));
    run(&s, "update --each fleet").succeeds();

    for _ in 0..2 {
        run(&s, "delete --each fleet --timeout 1s").fails_with(&["example.com/hold", "not started: a at"]);
        assert!(s.exists(&deployment("operator")));
    }
    s.set(&held, "/metadata/finalizers", json!([]));
    run(&s, "delete --each fleet").succeeds();
    assert!(!s.exists(&deployment("operator")));
}

#[test]
fn a_collected_namespace_goes_after_what_another_environment_collects_in_it() {
    let s = Scenario::new();
    let name = format!("{}-shared", s.namespace);
    let write = |environment: &str, objects: &[Value]| {
        entry_point(&s.sandbox, environment, json!({"gcTag": format!("{name}-{environment}")}), objects);
    };
    write("a", &[config_map("a"), namespace(&name)]);
    write("b", &[config_map("b"), config_map("inside").with("/metadata/namespace", &*name)]);
    run(&s, "update --each fleet").succeeds();

    write("a", &[config_map("a")]);
    write("b", &[config_map("b")]);
    let update = run(&s, "update --each fleet --allow-data-loss");
    let environments = Vec::from_iter(update.succeeds().changes().iter().map(|line| &line[..2]));
    assert_eq!(environments, ["[b", "[a"], "{update}");
}

#[test]
fn a_namespace_stays_while_it_holds_what_a_target_leaves_out_of_another_environment() {
    let s = Scenario::new();
    let name = format!("{}-shared", s.namespace);
    entry_point(&s.sandbox, "a", json!({}), &[namespace(&name)]);
    entry_point(&s.sandbox, "b", json!({"namespace": name}), &[claim("data"), config_map("b")]);
    run(&s, "update --each fleet").succeeds();

    run(&s, "delete --each fleet --allow-data-loss --target !persistentvolumeclaim/data")
        .warns_of(&["data, which --target leaves out"]);
    assert_eq!(s.field(&namespace(&name), "/metadata/deletionTimestamp"), Value::Null);
}
