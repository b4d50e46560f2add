//! Environments are listed by name, in every cluster of a fleet, and can be named in place of their files.

use rstest::rstest;
use serde_json::json;

use crate::harness::apps::{commit_at, git, inventories};
use crate::harness::environments::{add_context, entry_point, environment, here};
use crate::harness::objects::*;
use crate::harness::programs::run;
use crate::harness::reports::report;
use crate::harness::*;

fn deployed_environment(s: &Scenario, name: &str) -> String {
    environment(&s.sandbox, name, config_map("a"), here(s).with("/spec/injectLabels", true));
    let folder = format!("environments/{name}");
    run(s, &format!("update {folder}")).succeeds();
    folder
}

#[rstest]
fn a_tanka_environment_is_listed_checked_and_deleted_by_its_name(#[values(true, false)] has_inventory: bool) {
    let s = Scenario::new();
    let name = deployed_environment(&s, &s.namespace);
    if !has_inventory {
        s.delete(&inventories(&s.namespace)[0]);
    }
    let list = format!("list -n {}", s.namespace);
    assert!(run(&s, &list).succeeds().stdout.lines().nth(1).unwrap().starts_with(&format!("{name}   tanka")));
    assert_eq!(
        report(&run(&s, &format!("{list} -o json")))["deployments"].column("environment"),
        json!([name])
    );
    assert_eq!(run(&s, &format!("status --name {name}")).succeeds().stdout.lines().count(), 1);
    run(&s, &format!("delete --name {name}")).succeeds();
    assert!(!s.exists(&config_map("a")) && inventories(&s.namespace).is_empty());
    run(&s, &format!("status --name {name}")).fails_with(&["no environment named"]);
}

#[test]
fn a_name_that_two_repositories_share_is_not_deleted_in_both() {
    let scenarios = [Scenario::new(), Scenario::new()];
    let mut name = String::new();
    for s in &scenarios {
        commit_at(s, 0);
        git(s, &format!("remote add origin https://git.example.com/{}.git", s.namespace));
        name = deployed_environment(s, &scenarios[0].namespace);
    }
    let [s, other] = &scenarios;
    run(s, &format!("delete --name {name}")).fails_with(&["two environments have this name", "-n"]);
    run(s, &format!("delete --name {name} -n {}", s.namespace)).succeeds();
    assert!(!s.exists(&config_map("a")) && other.exists(&config_map("a")));
}

#[test]
fn two_tags_with_one_environment_name_need_a_namespace() {
    let scenarios = [Scenario::new(), Scenario::new()];
    let name = &scenarios[0].namespace;
    for s in &scenarios {
        entry_point(&s.sandbox, name, json!({"gcTag": s.namespace}), &[config_map(&s.namespace)]);
        run(s, "update --each fleet").succeeds();
    }
    let [s, other] = &scenarios;
    run(s, &format!("status --name {name}")).fails_with(&["several apps", &other.namespace]);
    assert!(
        run(s, &format!("status --name {name} -n {}", other.namespace))
            .succeeds()
            .stdout
            .contains(&other.namespace)
    );
}

#[test]
fn each_lists_every_cluster_of_a_fleet_once() {
    let s = Scenario::new();
    let plane = ControlPlane::second();
    let cluster =
        json!({"server": plane.url(), "certificate-authority": plane.folder().join("apiserver.crt")});
    add_context(&s, "second", cluster);
    let tag = |name: &str| format!("{}-{name}", s.namespace);
    entry_point(&s.sandbox, "a", json!({"gcTag": tag("a")}), &[config_map("a")]);
    entry_point(&s.sandbox, "b", json!({"gcTag": tag("b")}), &[config_map("b")]);
    let far = json!({"gcTag": tag("c"), "context": "second", "namespace": "default"});
    entry_point(&s.sandbox, "c", far, &[config_map(&s.namespace)]);
    run(&s, "update --each fleet").succeeds();

    let mut apps = report(&run(&s, "list --each fleet -o json"))["deployments"].take();
    apps.as_array_mut().unwrap().retain(|app| app.text("/name").starts_with(&tag("")));
    assert_eq!(apps.column("environment"), json!(["a", "b", "c"]));
    let first = ControlPlane::shared().url();
    assert_eq!(apps.column("server"), json!([first, first, plane.url()]));
    assert!(run(&s, "list --each fleet").succeeds().stdout.lines().next().unwrap().ends_with("SERVER"));
    run(&s, "list fleet").exits(2);
    run(&s, "list --each").exits(2);
}
