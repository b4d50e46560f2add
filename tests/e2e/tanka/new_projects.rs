//! Projects that `kubemeld init` has made, in one cluster.

use crate::harness::objects::*;
use crate::harness::programs::{commit, program, run};
use crate::harness::{Outcome, Scenario};

/// Starts a project whose `environments/default` has a ConfigMap of each name, and deploys that.
fn start(s: &Scenario, names: &[&str]) -> Outcome {
    s.sandbox.file(".gitignore", "/home\n/vendor\n");
    run(s, &format!("init --k8s=false --context-name admin --namespace {}", s.namespace)).succeeds();
    deploy(s, "environments/default", names)
}

fn deploy(s: &Scenario, folder: &str, names: &[&str]) -> Outcome {
    let objects = serde_json::Value::from_iter(names.iter().map(|name| config_map(name)));
    s.sandbox.file(&format!("{folder}/main.jsonnet"), objects.to_string());
    commit(&s.sandbox);
    run(s, &format!("update {folder} --prune"))
}

#[test]
fn two_new_projects_are_two_apps_though_their_environments_have_one_name() {
    let [shop, blog] = [Scenario::new(), Scenario::new()];
    for s in [&shop, &blog] {
        assert_eq!(start(s, &["web"]).succeeds().changes().len(), 1);
    }
    run(&shop, "update environments/default --prune").is_silent();
    run(&blog, &format!("delete --name environments/default -n {}", blog.namespace)).succeeds();
    assert!(shop.exists(&config_map("web")) && !blog.exists(&config_map("web")));
}

#[test]
fn a_new_environment_can_be_renamed_and_retired() {
    let s = Scenario::new();
    start(&s, &["web", "old"]).succeeds();
    program(&s.sandbox, "git", "mv environments/default environments/renamed").succeeds();
    deploy(&s, "environments/renamed", &["web"]).succeeds();
    assert!(s.exists(&config_map("web")) && !s.exists(&config_map("old")));

    run(&s, &format!("env add environments/next --context-name admin --namespace {}", s.namespace))
        .succeeds();
    program(&s.sandbox, "git", "rm -r environments/renamed").succeeds();
    deploy(&s, "environments/next", &["next"]).succeeds();
    run(&s, "update --each environments --prune --retire").succeeds();
    assert!(s.exists(&config_map("next")) && !s.exists(&config_map("web")));
}
