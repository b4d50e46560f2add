//! Garbage collection spares what an environment outside the run now has.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::environments::{add_context_at, entry_point, here, inline};
use crate::harness::objects::*;
use crate::harness::programs::run;
use crate::harness::{ControlPlane, Edit, Scenario};

fn tagged(s: &Scenario, name: &str, settings: Value, objects: &[Value]) {
    entry_point(&s.sandbox, name, settings.with("/gcTag", format!("{}-{name}", s.namespace)), objects);
}

/// The environment `a` has been deployed with the ConfigMaps `mover` and `old`, and has dropped both.
fn after_dropping() -> Scenario {
    let s = Scenario::new();
    tagged(&s, "a", json!({}), &[config_map("a"), config_map("mover"), config_map("old")]);
    run(&s, "update --each fleet").succeeds();
    tagged(&s, "a", json!({}), &[config_map("a")]);
    s
}

#[rstest]
#[case::the_same_context(json!({}), true)]
#[case::another_user(json!({"context": "reader"}), true)]
#[case::another_address(json!({"context": "alias"}), true)]
#[case::another_cluster(json!({"context": "second"}), false)]
#[case::another_namespace(json!({"namespace": "elsewhere"}), false)]
#[case::an_unknown_context(json!({"context": "missing"}), false)]

fn an_object_that_it_now_has_in_this_cluster_is_spared(#[case] settings: Value, #[case] is_spared: bool) {
    let s = after_dropping();
    add_context_at(&s, "alias", "https://alias.test", ControlPlane::shared());
    add_context_at(&s, "second", "https://second.test", ControlPlane::second());
    tagged(&s, "b", settings, &[config_map("mover")]);

    let diff = run(&s, "diff --each fleet --name a -o summary");
    assert_eq!(diff.differs().stdout.contains("mover"), !is_spared, "{diff}");
    let update = run(&s, "update --each fleet --name a");
    assert_eq!(
        update.succeeds().stderr.contains("b, which is not in this run, now has it"),
        is_spared,
        "{update}"
    );
    assert_eq!([s.exists(&config_map("mover")), s.exists(&config_map("old"))], [is_spared, false]);
}

#[test]
fn one_whose_context_is_missing_is_known_by_its_server() {
    let s = after_dropping();
    let settings =
        json!({"context": "missing", "server": ControlPlane::shared().url(), "namespace": s.namespace});
    tagged(&s, "b", settings, &[config_map("mover")]);
    run(&s, "update --each fleet --name a").warns_of(&["mover is not collected", "now has it"]);
}

#[test]
fn a_run_of_both_then_finishes_the_move() {
    let s = after_dropping();
    tagged(&s, "b", json!({}), &[config_map("mover")]);
    run(&s, "update --each fleet --name a").succeeds();
    let uid = s.field(&config_map("mover"), "/metadata/uid");

    run(&s, "update --each fleet").succeeds();
    assert_eq!(s.field(&config_map("mover"), "/metadata/uid"), uid);
    run(&s, "update --each fleet --name a").is_silent();
}

#[test]
fn one_that_cannot_be_rendered_is_passed_over() {
    let s = after_dropping();
    s.sandbox.file("fleet/b.jsonnet", "{ kubemeld:: { name: 'b' }, objects: error 'broken' }");
    tagged(&s, "c", json!({}), &[config_map("mover")]);

    let update = run(&s, "update --each fleet --name a -v");
    assert!(update.succeeds().stderr.contains("b is passed over"), "{update}");
    assert_eq!([s.exists(&config_map("mover")), s.exists(&config_map("old"))], [true, false]);
}

#[test]
fn with_nothing_to_collect_no_other_cluster_is_asked_and_nothing_else_is_rendered() {
    let s = after_dropping();
    run(&s, "update --each fleet").succeeds();
    let proxy = add_context_at(&s, "second", "https://second.test", ControlPlane::second());
    entry_point(&s.sandbox, "b", json!({"context": "second", "gcTag": format!("{}-a", s.namespace)}), &[]);
    tagged(&s, "c", json!({}), &[config_map("c")]);

    s.run(&["update", "--each", "fleet", "--name", "a", "--filter", "echo >> renderings; cat"]).is_silent();
    assert_eq!(proxy.greetings(), "");
    assert_eq!(s.sandbox.read("renderings"), "\n");
}

#[test]
fn a_namespace_that_it_uses_is_spared() {
    let s = Scenario::new();
    let name = format!("{}-shared", s.namespace);
    tagged(&s, "a", json!({}), &[config_map("a"), namespace(&name)]);
    run(&s, "update --each fleet").succeeds();
    tagged(&s, "a", json!({}), &[config_map("a")]);
    tagged(&s, "b", json!({"namespace": name}), &[config_map("b")]);

    run(&s, "update --each fleet --name a --allow-data-loss")
        .warns_of(&["is not collected", "would go with it"]);
    assert_eq!(s.field(&namespace(&name), "/metadata/deletionTimestamp"), Value::Null);
}

#[test]
fn the_other_inline_environments_of_a_file_count_without_each() {
    let s = Scenario::new();
    let head = here(&s).with("/spec/injectLabels", true);
    let write = |a: &[Value], b: &[Value]| {
        let [a, b] = [("a", a), ("b", b)].map(|(name, objects)| {
            inline(&format!("{}-{name}", s.namespace), head.clone(), Value::from(objects))
        });
        s.sandbox.write("jsonnetfile.json", "{}").file("main.jsonnet", format!("[{a}, {b}]"));
    };
    let update = format!("update main.jsonnet --name {}-a --prune", s.namespace);
    write(&[config_map("a"), config_map("mover"), config_map("old")], &[]);
    run(&s, &update).succeeds();

    write(&[config_map("a")], &[config_map("mover")]);
    run(&s, &update).warns_of(&["mover is not collected", "now has it"]);
    assert_eq!([s.exists(&config_map("mover")), s.exists(&config_map("old"))], [true, false]);
}

#[test]
fn a_token_from_the_command_line_reaches_no_other_server() {
    let s = after_dropping();
    for name in ["first", "second"] {
        add_context_at(&s, name, "https://alias.test", ControlPlane::shared());
    }
    let mut kubeconfig: Value = s.sandbox.read("kubeconfig").parse().unwrap();
    kubeconfig["contexts"].as_array_mut().unwrap().last_mut().unwrap()["context"]["user"] = "nobody".into();
    s.sandbox.file("kubeconfig", kubeconfig.to_string());
    tagged(&s, "b", json!({"context": "first"}), &[config_map("old")]);
    tagged(&s, "c", json!({"context": "second"}), &[config_map("mover")]);

    // Only with the token could the run learn that `c` goes to this very cluster.
    run(&s, &format!("update --each fleet --name a --token {}", s.token("admin"))).succeeds();
    assert_eq!([s.exists(&config_map("old")), s.exists(&config_map("mover"))], [true, false]);
}

#[rstest]
fn an_autoscaler_that_moves_goes_on_setting_the_replicas(#[values("", " --name a")] flags: &str) {
    let s = Scenario::new();
    let web = deployment("web").with("/spec/replicas", 2);
    let workload = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let autoscaler = object("autoscaling/v2", "HorizontalPodAutoscaler", "web")
        .with("/spec", json!({"scaleTargetRef": workload, "maxReplicas": 20}));
    tagged(&s, "a", json!({}), &[web.clone(), autoscaler.clone()]);
    run(&s, "update --each fleet").succeeds();
    s.send("PATCH", &web, "/scale", Some(&json!({"spec": {"replicas": 9}})));

    tagged(&s, "a", json!({}), std::slice::from_ref(&web));
    tagged(&s, "b", json!({}), std::slice::from_ref(&autoscaler));
    run(&s, &format!("update --each fleet{flags}")).succeeds();
    assert!(s.exists(&autoscaler));
    assert_eq!(s.field(&web, "/spec/replicas"), 9);
}
