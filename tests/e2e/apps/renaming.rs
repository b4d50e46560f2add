//! A renamed environment keeps its objects, its inventory and its history.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::apps::*;
use crate::harness::environments::{entry_point, environment, here, inline};
use crate::harness::objects::*;
use crate::harness::programs::run;
use crate::harness::*;

/// Writes a static environment that labels its objects, and gives its folder. No other scenario has its label.
fn labelled(s: &Scenario, name: &str, objects: &[Value]) -> String {
    let name = format!("{}-{name}", s.namespace);
    environment(&s.sandbox, &name, Value::from(objects), here(s).with("/spec/injectLabels", true));
    format!("environments/{name}")
}

/// Deploys `old` with an object that stays and one that is dropped, and renames it to `new`. It gives the new folder.
fn renamed(s: &Scenario) -> String {
    let old = labelled(s, "old", &[config_map("stays"), service("dropped")]);
    commit_at(s, 0);
    run(s, &format!("update {old} --prune")).succeeds();
    git(s, &format!("rm -rq {old}"));
    labelled(s, "new", &[config_map("stays")])
}

fn assert_has_become(s: &Scenario, new: &str, runs: usize) {
    assert!(s.exists(&config_map("stays")) && !s.exists(&service("dropped")));
    assert_eq!((inventories(&s.namespace).len(), leases(&s.namespace).len()), (1, 1));
    assert_eq!(history(s, &["--name", new]).as_array().unwrap().len(), runs);
    run(s, "diff --each environments --prune").is_silent();
    run(s, "status --each environments").succeeds();
}

#[rstest]
fn what_the_same_change_has_dropped_is_collected(
    #[values(true, false)] is_committed: bool,
    #[values("alone", "each", "saved")] way: &str,
) {
    let s = Scenario::new();
    let new = renamed(&s);
    if is_committed {
        commit_at(&s, 1);
    }
    let uid = s.field(&config_map("stays"), UID);
    let diff = run(&s, "diff --each environments --prune --save-plan app.plan -o summary");
    assert_eq!((diff.differs().stdout.lines().count(), diff.stderr.as_str()), (2, ""), "{diff}");
    let line = match way {
        "alone" => format!("update {new} --prune"),
        "each" => "update --each environments --prune --retire".into(),
        _ => "update --plan app.plan".into(),
    };
    assert_eq!(run(&s, &line).succeeds().stderr.lines().count(), 2);
    assert_eq!(s.field(&config_map("stays"), UID), uid);
    assert_has_become(&s, &new, 2);
}

#[test]
fn a_later_prune_still_collects_it_and_no_message_advises_deleting_the_old_name() {
    let s = Scenario::new();
    let new = renamed(&s);
    commit_at(&s, 1);
    assert_eq!(run(&s, "diff --each environments --changed-since HEAD~1").differs().stderr, "");
    run(&s, &format!("update {new}")).succeeds();
    run(&s, "diff --each environments").is_silent();
    run(&s, &format!("update {new} --prune")).succeeds();
    assert_has_become(&s, &new, 3);
}

#[test]
fn a_file_that_is_renamed_with_its_tag_is_the_same_app() {
    let s = Scenario::new();
    let settings = |name| json!({"gcTag": format!("{}-{name}", s.namespace)});
    entry_point(&s.sandbox, "old", settings("old"), &[config_map("stays"), service("dropped")]);
    commit_at(&s, 0);
    run(&s, "update --each fleet").succeeds();
    git(&s, "rm -q fleet/old.jsonnet");
    entry_point(&s.sandbox, "new", settings("new"), &[config_map("stays")]);
    commit_at(&s, 1);
    run(&s, "update --each fleet").succeeds();
    assert!(!s.exists(&service("dropped")));
    assert_eq!(history(&s, &["--gc-tag", &format!("{}-new", s.namespace)]).as_array().unwrap().len(), 2);
}

#[test]
fn a_new_name_alone_reaches_the_inventory_though_no_object_changes() {
    let s = Scenario::new();
    let name = |suffix| format!("{}-{suffix}", s.namespace);
    entry_point(&s.sandbox, &name("old"), json!({"gcTag": s.namespace}), &[config_map("a")]);
    commit_at(&s, 0);
    run(&s, "update --each fleet").succeeds();
    git(&s, "rm -rq fleet");
    entry_point(&s.sandbox, &name("new"), json!({"gcTag": s.namespace}), &[config_map("a")]);
    commit_at(&s, 1);
    run(&s, "diff --each fleet").is_silent();
    run(&s, "update --each fleet --retire").is_silent();
    run(&s, &format!("status --name {}", name("new"))).succeeds();
    run(&s, &format!("delete --name {}", name("old"))).fails_with(&["no environment named"]);
}

#[test]
fn an_inline_environment_is_renamed_with_take_tag_and_a_sibling_is_not() {
    let s = Scenario::new();
    let write = |environments: &[(&str, &[&str])]| {
        let head = here(&s).with("/spec/injectLabels", true);
        let codes = environments.iter().map(|(name, objects)| {
            let data = Value::from_iter(objects.iter().map(|name| config_map(name)));
            inline(&format!("{}-{name}", s.namespace), head.clone(), data)
        });
        s.sandbox
            .write("jsonnetfile.json", "{}")
            .file("main.jsonnet", format!("[{}]", Vec::from_iter(codes).join(",")));
    };
    write(&[("old", &["stays", "dropped"]), ("sibling", &["moves", "theirs"])]);
    run(&s, "update --each main.jsonnet --prune").succeeds();
    write(&[("new", &["stays", "moves"]), ("sibling", &["theirs"])]);
    run(&s, "update main.jsonnet --name new --prune").fails_with(&["--take-tag"]);
    run(&s, "update main.jsonnet --name new --prune --take-tag").succeeds();
    assert!(!s.exists(&config_map("dropped")) && s.exists(&config_map("theirs")));
    assert_eq!(inventories(&s.namespace).len(), 2);
}

#[rstest]
#[case::an_older_environment_takes_one_object(true)]
#[case::a_new_one_shares_none(false)]
fn a_removal_beside_another_environment_is_no_rename(#[case] is_older: bool) {
    let s = Scenario::new();
    let old = labelled(&s, "old", &[config_map("shared"), service("left")]);
    if is_older {
        labelled(&s, "other", &[config_map("own")]);
    }
    commit_at(&s, 0);
    run(&s, "update --each environments --prune").succeeds();
    git(&s, &format!("rm -rq {old}"));
    labelled(&s, "other", &[config_map("own"), config_map(if is_older { "shared" } else { "another" })]);
    commit_at(&s, 1);
    run(&s, "update --each environments --prune").succeeds();
    assert!(s.exists(&service("left")));
    run(&s, "diff --each environments --prune").warns_of(&[&old, "--retire"]);
}

#[test]
fn a_new_environment_may_take_the_old_name() {
    let s = Scenario::new();
    let new = renamed(&s);
    commit_at(&s, 1);
    run(&s, &format!("update {new}")).succeeds();
    let reused = labelled(&s, "old", &[config_map("reused")]);
    commit_at(&s, 2);
    run(&s, &format!("update {reused}")).succeeds();
    run(&s, &format!("update {new} --prune")).succeeds();
    assert!(s.exists(&config_map("reused")));
    assert_eq!(inventories(&s.namespace).len(), 2);
}

#[test]
fn a_rename_may_add_a_namespace_that_sorts_first() {
    let s = Scenario::new();
    renamed(&s);
    let first = format!("a-{}", s.namespace);
    let far = config_map("far").with("/metadata/namespace", &*first);
    let new = labelled(&s, "new", &[config_map("stays"), namespace(&first), far]);
    commit_at(&s, 1);
    run(&s, &format!("update {new} --prune")).succeeds();
    assert_has_become(&s, &new, 2);
}

#[test]
fn a_shared_namespace_shows_no_rename() {
    let s = Scenario::new();
    let shared = namespace(&format!("{}-shared", s.namespace));
    let old = labelled(&s, "old", &[shared.clone(), service("left")]);
    commit_at(&s, 0);
    run(&s, &format!("update {old} --prune")).succeeds();
    git(&s, &format!("rm -rq {old}"));
    let unrelated = labelled(&s, "unrelated", &[shared, config_map("own")]);
    commit_at(&s, 1);
    assert!(run(&s, "diff --each environments --prune").differs().stdout.contains(&old));
    run(&s, &format!("update {unrelated} --prune")).succeeds();
    assert!(s.exists(&service("left")));
}

#[rstest]
fn a_part_of_a_split_environment_collects_nothing_of_the_other(
    #[values(true, false)] is_committed: bool,
    #[values(true, false)] runs_both: bool,
) {
    let s = Scenario::new();
    let old = labelled(&s, "shop", &[config_map("web"), service("db"), secret("dropped")]);
    commit_at(&s, 0);
    run(&s, &format!("update {old} --prune")).succeeds();
    git(&s, &format!("rm -rq {old}"));
    let web = labelled(&s, "web", &[config_map("web")]);
    labelled(&s, "db", &[service("db")]);
    if is_committed {
        commit_at(&s, 1);
    }
    let uid = s.field(&service("db"), UID);
    run(&s, &format!("update --prune {}", if runs_both { "--each environments" } else { &web })).succeeds();
    assert_eq!(s.field(&service("db"), UID), uid);
    assert_eq!(s.exists(&secret("dropped")), !runs_both);
}
