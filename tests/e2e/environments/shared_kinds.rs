//! An environment may use a kind that another of the run defines.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::environments::{add_context_at, entry_point};
use crate::harness::objects::*;
use crate::harness::programs::run;
use crate::harness::{ControlPlane, Edit, Scenario};

/// The environment `z` defines a kind with these fields, and `a` has an instance that sets them all.
fn write_both(s: &Scenario, fields: &[&str], settings_of_z: Value) -> Value {
    let properties = Value::from_iter(fields.iter().map(|name| (*name, json!({"type": "integer"}))));
    let crd = crd(&s.namespace, "Crate", json!({"properties": properties}));
    let object = instance(&crd, "one", Value::from_iter(fields.iter().map(|name| (*name, 1))));
    entry_point(&s.sandbox, "z", settings_of_z, &[crd]);
    entry_point(&s.sandbox, "a", json!({"labels": {"ring": "1"}}), std::slice::from_ref(&object));
    object
}

#[rstest]
fn the_crd_is_written_first_and_so_is_its_new_field(#[values("", " --preflight")] flags: &str) {
    let s = Scenario::new();
    for fields in [&["size"][..], &["size", "weight"]] {
        let object = write_both(&s, fields, json!({}));
        run(&s, "validate --each fleet --ignore-unknown=false").is_silent();
        run(&s, "diff --each fleet").differs();
        let update = run(&s, &format!("update --each fleet{flags}"));
        let first_words = Vec::from_iter(update.succeeds().changes().iter().map(|line| &line[..2]));
        assert_eq!(first_words, ["[z", "[a"], "{update}");
        assert_eq!(s.field(&object, "/spec"), object["spec"]);
        run(&s, "update --each fleet").is_silent();
    }
    run(&s, "delete --each fleet --allow-data-loss").succeeds();
}

#[test]
fn a_saved_plan_creates_both() {
    let s = Scenario::new();
    let object = write_both(&s, &["size"], json!({}));
    run(&s, "diff --each fleet --save-plan all.plan").differs();
    run(&s, "update --plan all.plan").succeeds();
    assert!(s.exists(&object));
}

#[rstest]
#[case::in_a_later_ring(json!({"labels": {"ring": "2"}}), " --order-by ring")]
#[case::in_another_cluster(json!({"context": "second"}), "")]
#[case::left_out_by_a_target(json!({}), " --target crate/one")]
fn a_crd_that_does_not_come_first_is_no_help(#[case] settings_of_z: Value, #[case] flags: &str) {
    let s = Scenario::new();
    add_context_at(&s, "second", "https://second.test", ControlPlane::second());
    write_both(&s, &["size"], settings_of_z);
    s.without_writing(|| run(&s, &format!("update --each fleet{flags}")))
        .fails_with(&["[a at", "unknown kind"]);
}

#[test]
fn an_object_that_moves_to_a_version_which_another_environment_adds_is_updated() {
    let s = Scenario::new();
    let mut kind = crd(&s.namespace, "Crate", json!({"properties": {"size": {"type": "integer"}}}));
    let old = instance(&kind, "one", json!({"size": 1}));
    entry_point(&s.sandbox, "z", json!({}), std::slice::from_ref(&kind));
    entry_point(&s.sandbox, "a", json!({}), std::slice::from_ref(&old));
    run(&s, "update --each fleet").succeeds();

    let second_version = kind["spec"]["versions"][0].clone().with("/name", "v2").with("/storage", false);
    kind["spec"]["versions"].as_array_mut().unwrap().push(second_version);
    let new = old.with("/apiVersion", format!("{}/v2", kind.text("/spec/group"))).with("/spec/size", 2);
    entry_point(&s.sandbox, "z", json!({}), &[kind]);
    entry_point(&s.sandbox, "a", json!({}), std::slice::from_ref(&new));
    let diff = run(&s, "diff --each fleet -o summary --save-plan all.plan");
    assert!(!diff.differs().stdout.contains("create"), "{diff}");
    run(&s, "update --plan all.plan").succeeds();
    assert_eq!(s.field(&new, "/spec/size"), 2);
}
