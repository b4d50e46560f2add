//! A cluster is known by the UID of `kube-system`, whatever its addresses.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::environments::{add_context_at, entry_point, environment};
use crate::harness::objects::*;
use crate::harness::programs::{kubectl, run};
use crate::harness::{ControlPlane, Edit, Scenario};

const GATE: &str = "https://gate.test";

/// The contexts `eu` and `us` have one address, and lead to the usual cluster and to the second.
fn behind_one_address() -> Scenario {
    let s = Scenario::new();
    add_context_at(&s, "eu", GATE, ControlPlane::shared());
    add_context_at(&s, "us", GATE, ControlPlane::second());
    kubectl(&s, &format!("--context us create namespace {}", s.namespace)).succeeds();
    s
}

fn use_context(s: &Scenario, name: &str) {
    let kubeconfig: Value = s.sandbox.read("kubeconfig").parse().unwrap();
    s.sandbox.file("kubeconfig", kubeconfig.with("/current-context", name).to_string());
}

fn colours(s: &Scenario) -> [String; 2] {
    ["eu", "us"].map(|context| {
        kubectl(s, &format!("--context {context} get cm app -o jsonpath={{.data.colour}}")).stdout
    })
}

fn coloured(colour: &str) -> Value {
    config_map("app").with("/data/colour", colour)
}

#[test]
fn a_tag_is_guarded_under_another_address() {
    let s = Scenario::new();
    add_context_at(&s, "alias", "https://alias.test", ControlPlane::shared());
    entry_point(&s.sandbox, "a", json!({"context": "admin", "gcTag": s.namespace}), &[config_map("a")]);
    entry_point(&s.sandbox, "b", json!({"context": "alias", "gcTag": s.namespace}), &[config_map("b")]);
    run(&s, "update fleet/b.jsonnet --origin=false").succeeds();

    s.without_writing(|| run(&s, "update --each fleet --name a --origin=false"))
        .fails_with(&["b, which is not in this run, also has the tag"]);
    run(&s, "update --each fleet").fails_with(&["also claims the tag"]);
}

#[test]
fn a_namespace_comes_first_under_another_address() {
    let s = Scenario::new();
    let name = format!("{}-shared", s.namespace);
    add_context_at(&s, "alias", "https://alias.test", ControlPlane::shared());
    entry_point(&s.sandbox, "a", json!({"context": "admin", "namespace": name}), &[config_map("a")]);
    entry_point(&s.sandbox, "z", json!({"context": "alias"}), &[namespace(&name)]);

    for line in ["update --each fleet --dry-run", "update --each fleet --preflight"] {
        let update = run(&s, line);
        let first_words = Vec::from_iter(update.succeeds().changes().iter().map(|line| &line[..2]));
        assert_eq!(first_words, ["[z", "[a"], "{update}");
    }
}

#[test]
fn two_clusters_at_one_address_may_have_the_same_objects_and_tag() {
    let s = behind_one_address();
    for (name, colour) in [("eu", "red"), ("us", "blue")] {
        let settings = json!({"context": name, "gcTag": s.namespace});
        entry_point(&s.sandbox, name, settings, &[coloured(colour), config_map("old")]);
    }
    run(&s, "update --each fleet").succeeds();
    assert_eq!(colours(&s), ["red", "blue"]);

    // That `us` has the tag and the object does not keep it in `eu`.
    entry_point(&s.sandbox, "eu", json!({"context": "eu", "gcTag": s.namespace}), &[coloured("red")]);
    run(&s, "update --each fleet --name eu").succeeds();
    assert!(!s.exists(&config_map("old")));
    kubectl(&s, "--context us get cm old").succeeds();
}

#[test]
fn one_saved_plan_reaches_both_clusters_at_one_address() {
    let s = behind_one_address();
    entry_point(&s.sandbox, "eu", json!({"context": "eu"}), &[coloured("red")]);
    entry_point(&s.sandbox, "us", json!({"context": "us"}), &[coloured("blue")]);
    run(&s, "diff --each fleet --save-plan all.plan").differs();
    use_context(&s, "us");
    run(&s, "update --plan all.plan").succeeds();
    assert_eq!(colours(&s), ["red", "blue"]);
}

/// Writes a config that names its cluster in one of three ways, and gives its path.
fn config_for_the_gate(s: &Scenario, setting: &str) -> &'static str {
    let spec = match setting {
        "apiServer" => json!({"apiServer": GATE}),
        "contextNames" => json!({"contextNames": ["eu|us"]}),
        _ => {
            entry_point(&s.sandbox, "prod", json!({"server": GATE}), &[coloured("gold")]);
            return "fleet/prod.jsonnet";
        }
    };
    environment(
        &s.sandbox,
        "prod",
        coloured("gold"),
        json!({"spec": spec.with("/namespace", &*s.namespace)}),
    );
    "environments/prod"
}

#[rstest]
fn an_address_that_fits_two_clusters_needs_a_context(
    #[values("apiServer", "contextNames", "server")] setting: &str,
) {
    let s = behind_one_address();
    let update = format!("update {}", config_for_the_gate(&s, setting));
    run(&s, &update).fails_with(&["fits several clusters", "eu, us", "--context"]);
    assert_eq!(colours(&s), ["", ""]);

    use_context(&s, "us");
    run(&s, &update).succeeds();
    assert_eq!(colours(&s), ["", "gold"]);
    run(&s, &format!("{update} --context eu")).succeeds();
    assert_eq!(colours(&s), ["gold", "gold"]);
}

#[rstest]
fn two_entries_for_one_cluster_need_no_context(
    #[values("apiServer", "contextNames", "server")] setting: &str,
) {
    let s = Scenario::new();
    for name in ["eu", "us"] {
        add_context_at(&s, name, GATE, ControlPlane::shared());
    }
    run(&s, &format!("update {}", config_for_the_gate(&s, setting))).succeeds();
    assert_eq!(s.field(&config_map("app"), "/data/colour"), "gold");
}

#[rstest]
fn a_saved_plan_with_no_uid_stays_in_its_context(#[values(false, true)] names_the_server: bool) {
    let s = behind_one_address();
    let settings = if names_the_server { json!({"server": GATE}) } else { json!({}) };
    entry_point(&s.sandbox, "prod", settings, &[coloured("gold")]);
    use_context(&s, "us");
    run(&s, "diff fleet/prod.jsonnet --save-plan prod.plan").differs();
    // That is the plan of a user who may not read `kube-system`.
    let plan: Value = s.sandbox.read("prod.plan").parse().unwrap();
    s.sandbox.file("prod.plan", plan.with("/cluster/uid", Value::Null).to_string());

    use_context(&s, "eu");
    if !names_the_server {
        run(&s, "update --plan prod.plan").fails_with(&["made in the context us", "--context"]);
        use_context(&s, "us");
    }
    run(&s, "update --plan prod.plan").succeeds();
    assert_eq!(colours(&s), ["", "gold"]);
}
