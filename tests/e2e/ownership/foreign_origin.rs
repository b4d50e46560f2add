//! Garbage collection refuses what has our tag and comes from another origin or namespace.

use rstest::rstest;
use serde_json::json;

use super::*;
use crate::harness::ControlPlane;
use crate::harness::environments::environment;
use crate::harness::programs::{commit, program};
use crate::harness::tools::tool;

fn git(s: &Scenario, line: &str) {
    program(&s.sandbox, "git", line).succeeds();
}

fn start_repository(s: &Scenario) {
    s.sandbox.file(".gitignore", "/home");
    commit(&s.sandbox);
}

#[rstest]
fn a_copied_tag_collects_nothing_though_an_object_is_shared(#[values(false, true)] is_in_git: bool) {
    let s = Scenario::new();
    write(&s, "shop/main.jsonnet", &[config_map("shop"), config_map("common")]);
    write(&s, "billing/main.jsonnet", &[config_map("billing"), config_map("common")]);
    if is_in_git {
        start_repository(&s);
    }
    run(&s, "update shop/main.jsonnet --gc-tag NS").succeeds();

    assert_refused(&s, "billing/main.jsonnet --gc-tag NS", &["shop/main.jsonnet", "--take-tag"]);
    let piped =
        s.kubemeld(&["update", "-", "--gc-tag", &s.namespace]).stdin(config_map("common").to_string());
    piped.run().fails_with(&["--take-tag"]);
    write(&s, "billing/main.jsonnet", &[]);
    assert_refused(&s, "billing/main.jsonnet --gc-tag NS --allow-empty", &["--take-tag"]);
}

#[rstest]
#[case::by_the_flag("app.jsonnet -n NS-second", None)]
#[case::with_no_origin("app.jsonnet -n NS-second --origin=false", None)]
#[case::by_each_object("app.jsonnet", Some("/metadata/namespace"))]
fn a_second_namespace_does_not_empty_the_first(#[case] arguments: &str, #[case] pointer: Option<&str>) {
    let s = Scenario::new();
    let second = second_namespace(&s);
    s.sandbox.config([config_map("a")]);
    run(&s, &format!("update app.jsonnet --gc-tag NS --origin={}", !arguments.contains("--origin")))
        .succeeds();
    if let Some(pointer) = pointer {
        s.sandbox.config([config_map("a").with(pointer, second)]);
    }

    assert_refused(&s, &format!("{arguments} --gc-tag NS"), &[&s.namespace, "--take-tag"]);

    run(&s, &format!("update {arguments} --gc-tag NS --take-tag")).succeeds();
    assert!(!s.exists(&config_map("a")));
}

#[test]
fn copies_in_two_namespaces_stay_apart_once_both_exist() {
    let s = Scenario::new();
    second_namespace(&s);
    s.sandbox.config([config_map("a")]);
    run(&s, "update app.jsonnet --gc-tag NS").succeeds();
    run(&s, "update app.jsonnet --gc-tag NS -n NS-second --gc-all-namespaces=false").succeeds();

    assert_refused(&s, "app.jsonnet --gc-tag NS -n NS-second", &["--take-tag"]);
}

#[rstest]
#[case::in_a_full_clone(false)]
#[case::in_a_shallow_one(true)]
fn a_renamed_entry_point_needs_no_flag(#[case] is_shallow: bool) {
    let s = Scenario::new();
    write(&s, "old.jsonnet", &[config_map("kept"), config_map("dropped")]);
    start_repository(&s);
    git(&s, "remote add origin https://git.example.com/shop.git");
    run(&s, "update old.jsonnet --gc-tag NS").succeeds();
    git(&s, "mv old.jsonnet new.jsonnet");
    write(&s, "new.jsonnet", &[config_map("kept")]);
    // A commit's time is in seconds.
    std::thread::sleep(std::time::Duration::from_secs(1));
    commit(&s.sandbox);
    if is_shallow {
        s.sandbox.file(".git/shallow", &program(&s.sandbox, "git", "rev-parse HEAD").stdout);
    }

    run(&s, "update new.jsonnet --gc-tag NS").succeeds();

    assert!(!s.exists(&config_map("dropped")));
}

#[test]
fn a_renamed_app_has_not_let_go_for_another() {
    let s = Scenario::new();
    write(&s, "billing.jsonnet", &[config_map("settings")]);
    start_repository(&s);
    run(&s, "update billing.jsonnet --gc-tag NS-billing").succeeds();
    for line in ["mv billing.jsonnet interim.jsonnet", "mv interim.jsonnet payments.jsonnet"] {
        git(&s, line);
        commit(&s.sandbox);
    }
    write(&s, "shop.jsonnet", &[config_map("settings").with("/data/colour", "blue")]);
    commit(&s.sandbox);

    assert_refused(&s, "shop.jsonnet --gc-tag NS", &["billing", "--take-tag"]);

    git(&s, "rm payments.jsonnet");
    commit(&s.sandbox);
    run(&s, "update shop.jsonnet --gc-tag NS").succeeds();
}

#[test]
fn a_generated_entry_point_that_a_shallow_clone_lacks_has_not_let_go() {
    let s = Scenario::new();
    s.sandbox.file(".gitignore", "/home\n/build");
    commit(&s.sandbox);
    write(&s, "build/billing.json", &[config_map("billing")]);
    run(&s, "update build/billing.json --gc-tag NS").succeeds();
    std::fs::remove_file(s.sandbox.path("build/billing.json")).unwrap();
    // A commit's time is in seconds.
    std::thread::sleep(std::time::Duration::from_secs(1));
    commit(&s.sandbox);
    s.sandbox.file(".git/shallow", &program(&s.sandbox, "git", "rev-parse HEAD").stdout);
    write(&s, "build/shop.json", &[config_map("shop")]);

    assert_refused(&s, "build/shop.json --gc-tag NS", &["billing.json", "--take-tag"]);
}

#[test]
fn taking_the_tag_once_moves_every_object_to_the_new_origin() {
    let s = Scenario::new();
    write(&s, "shop.jsonnet", &[config_map("a"), config_map("b")]);
    start_repository(&s);
    git(&s, "remote add origin https://git.example.com/old.git");
    run(&s, "update shop.jsonnet --gc-tag NS").succeeds();
    git(&s, "remote set-url origin https://git.example.com/new.git");

    assert_eq!(run(&s, "update shop.jsonnet --gc-tag NS --take-tag").succeeds().changes().len(), 2);
    run(&s, "update shop.jsonnet --gc-tag NS --take-tag").is_silent();

    write(&s, "shop.jsonnet", &[config_map("a")]);
    run(&s, "update shop.jsonnet --gc-tag NS").succeeds();
    assert!(!s.exists(&config_map("b")));
}

#[test]
fn an_entry_point_that_a_later_commit_adds_has_not_let_go() {
    let s = Scenario::new();
    write(&s, "billing.jsonnet", &[config_map("billing")]);
    start_repository(&s);
    write(&s, "shop.jsonnet", &[config_map("shop")]);
    commit(&s.sandbox);
    run(&s, "update shop.jsonnet --gc-tag NS").succeeds();
    git(&s, "checkout -q HEAD~");

    assert_refused(&s, "billing.jsonnet --gc-tag NS", &["shop.jsonnet", "--take-tag"]);
}

#[test]
fn a_folder_that_becomes_a_checkout_keeps_its_objects() {
    let s = Scenario::new();
    let tagged = s.with_flags(&["--gc-tag", &s.namespace]);
    tagged.deploy([config_map("kept"), config_map("dropped")]);
    start_repository(&s);

    assert_eq!(tagged.deploy([config_map("kept")]).len(), 1);
}

#[test]
fn what_tanka_left_is_pruned_only_in_the_configs_namespaces() {
    let s = Scenario::new();
    let spec =
        json!({"apiServer": ControlPlane::shared().url(), "namespace": s.namespace, "injectLabels": true});
    environment(&s.sandbox, &s.namespace, config_map("a"), json!({"spec": spec}));
    run(&s, "update environments/NS").succeeds();
    let labels = s.field(&config_map("a"), "/metadata/labels");
    let near = config_map("near").with("/metadata/labels", labels);
    let far = near.with("/metadata/namespace", second_namespace(&s));
    for object in [&near, &far] {
        s.sandbox.file("left.json", object.to_string());
        program(
            &s.sandbox,
            tool("kubectl"),
            "apply --server-side --field-manager tanka -f left.json --kubeconfig kubeconfig",
        )
        .succeeds();
    }

    run(&s, "update environments/NS --prune").warns_of(&["another repository", "--take-tag"]);
    assert!(!s.exists(&near) && s.exists(&far));

    run(&s, "diff environments/NS --prune --take-tag --save-plan a.plan").differs();
    run(&s, "update --plan a.plan").succeeds();
    assert!(!s.exists(&far));
}

#[rstest]
fn an_exclusion_that_matches_nothing_stops_a_run_that_deletes(
    #[values("update app.jsonnet --gc-tag NS", "delete app.jsonnet", "delete --gc-tag NS")] command: &str,
) {
    let s = Scenario::new();
    s.with_flags(&["--gc-tag", &s.namespace]).deploy([config_map("a"), config_map("b"), config_map("keys")]);
    s.sandbox.config([config_map("a")]);

    s.without_writing(|| run(&s, &format!("{command} -t !cm/key")))
        .fails_with(&["!cm/key", "excludes no object"]);
}
