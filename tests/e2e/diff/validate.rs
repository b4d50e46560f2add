//! `diff` marks a change that breaks a validation rule, and `update` leaves those rules to the server.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

fn misspelt() -> Value {
    deployment("web").with("/spec/template/spec/containers/0/imagePullPolicy", "always")
}

#[rstest]
fn a_change_that_will_be_refused_is_marked(
    #[values(false, true)] exists: bool,
    #[values(false, true)] is_viewer: bool,
) {
    let s = Scenario::new();
    if exists {
        s.deploy([deployment("web")]);
    }
    let (user, file) = (
        if is_viewer { s.as_viewer() } else { s.clone() },
        s.sandbox.config([misspelt(), config_map("good")]),
    );
    let said = "will be refused: spec.template.spec.containers[0].imagePullPolicy: it must be one of Always";

    for form in ["text", "summary", "markdown"] {
        let outcome = s.without_writing(|| user.run(&["diff", file, "-o", form]));
        assert!(outcome.differs().stdout.replace('`', "").contains(said), "{outcome}");
    }
    let report: Value = user.run(&["diff", file, "-o", "json"]).differs().stdout.parse().unwrap();
    assert_eq!(
        json!([report["objects"][0]["refused"], report["objects"][1]["refused"].as_array().map(Vec::len)]),
        json!([null, 1])
    );
    user.run(&["diff", file, "--preflight"]).fails_with(&["imagePullPolicy", "app.jsonnet:"]);
}

#[test]
fn the_rules_cover_what_lies_in_a_new_namespace_but_never_stop_an_update() {
    let s = Scenario::new();
    let name = format!("{}-new", s.namespace);
    let file = s.sandbox.config([namespace(&name), config_map("Web_1").with("/metadata/namespace", &*name)]);
    s.run(&["diff", file, "--preflight"]).fails_with(&["metadata.name"]);
    s.run(&["update", file, "--dry-run=server"]).warns_of(&["skipped"]);
}

#[test]
fn a_violation_that_the_server_lets_stand_is_not_marked() {
    let s = Scenario::new();
    let fields = |least: u32| json!({"properties": {"size": {"type": "integer", "minimum": least}, "note": {"type": "string"}}});
    let kind = crd(&s.namespace, "Seed", fields(0));
    s.deploy([&kind, &instance(&kind, "a", json!({"size": 1}))]);
    let stricter = crd(&s.namespace, "Seed", fields(5));
    s.deploy([&stricter]);
    let diff = s.as_viewer().diff([&stricter, &instance(&kind, "a", json!({"size": 1, "note": "new"}))]);
    assert!(!diff.differs().stdout.contains("refused"), "{diff}");
}

#[test]
fn the_server_outranks_a_rule() {
    let s = Scenario::new();
    let ingress = object("networking.k8s.io/v1", "Ingress", "web")
        .with("/spec", json!({"ingressClassName": "a", "rules": [{}]}));
    s.deploy([&ingress]);
    // Only a new Ingress must agree with its annotation.
    let annotated = ingress.with("/metadata/annotations/kubernetes.io~1ingress.class", "b");
    let diff = s.with_flags(&["--preflight"]).diff([&annotated]);
    assert!(!diff.differs().stdout.contains("refused"), "{diff}");
    s.deploy([&annotated]);
}
