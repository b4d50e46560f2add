//! Each form of output, held against a file in `snapshots`. `docs/contributing/testing.md` says how to update those.

use regex::Regex;
use serde_json::{Value, json};

use super::project::*;
use crate::harness::objects::*;
use crate::harness::{Edit, eventually};

/// Runs the commands in order, and gives each with its stdout, its stderr and its exit code.
fn transcript(project: &Project, lines: &[&str]) -> String {
    let mut text = String::new();
    for line in lines {
        let outcome = project.run(line);
        text += &format!("$ kubemeld {line}\n");
        if !outcome.stdout.is_empty() {
            text += &format!("[stdout]\n{}", outcome.stdout);
        }
        if !outcome.stderr.is_empty() {
            text += &format!("[stderr]\n{}", outcome.stderr);
        }
        text += &format!("[exit {}]\n\n", outcome.code);
    }
    text
}

fn assert_snapshot(name: &str, transcript: &str) {
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, transcript);
    });
}

/// The transcript of a `diff` command in each of its forms.
fn diff_in_every_form(project: &Project, line: &str) -> String {
    let lines = ["text", "summary", "markdown", "json"].map(|form| format!("{line} -o {form}"));
    let text = transcript(project, &lines.each_ref().map(String::as_str));
    // Where a hunk starts in a live object depends on the fields that the server's version adds.
    let hunk_header = Regex::new(r"@@ -[1-9]\d*(,\d+)? \+[1-9]\d*(,\d+)? @@").unwrap();
    hunk_header.replace_all(&text, "@@ -N$1 +N$2 @@").into_owned()
}

fn web(image: &str) -> Value {
    deployment("web").with(IMAGE, image)
}

fn login(word: &str) -> Value {
    secret("login").with("/stringData/word", word)
}

/// A config that was committed and deployed, and then changed in each way. One of its objects has drifted.
fn changed_config() -> Project {
    let project = Project::new();
    project.write_config(&[config_map("drifted"), config_map("dropped"), login("hunter-1"), web("server:1")]);
    project.commit();
    project.run("update app.jsonnet --gc-tag shop-NNNN").succeeds();
    project.scenario.set(&config_map("drifted"), "/data/colour", "green");
    project.write_config(&[config_map("drifted"), config_map("new"), login("hunter-2"), web("server:2")]);
    project
}

/// Three environments that were committed and deployed. Then `eu` and `us` changed alike, and `us` got a new object.
fn changed_fleet() -> Project {
    let project = Project::new();
    project.write_environment("eu", 1, &[config_map("settings")]);
    project.write_environment("lab", 2, &[config_map("lab")]);
    project.write_environment("us", 3, &[new_namespace(), in_new_namespace(config_map("settings"))]);
    project.commit();
    project.run("update --each environments").succeeds();
    let settings = coloured("settings", "blue");
    project.write_environment("eu", 1, std::slice::from_ref(&settings));
    project.write_environment("us", 3, &[new_namespace(), in_new_namespace(settings), config_map("new")]);
    project
}

/// A deployed config, whose next version has an object for each place in the order of a run.
fn config_with_every_stage() -> Project {
    let project = Project::new();
    project.write_config(&[
        config_map("changed"),
        config_map("dropped"),
        config_map("same"),
        secret("dropped"),
    ]);
    project.run("update app.jsonnet --gc-tag shop-NNNN").succeeds();
    project.write_config(&[
        config_map_hook("after-delete", "post-delete"),
        config_map_hook("after-upgrade", "post-upgrade"),
        config_map_hook("before-delete", "pre-delete"),
        config_map_hook("before-upgrade", "pre-upgrade"),
        in_wave(1, deployment("late")),
        in_wave(1, config_map("late")),
        parcel(json!({})),
        coloured("changed", "blue"),
        config_map("same"),
        in_new_namespace(config_map("inside")),
        in_wave(-1, config_map("early")),
        parcel_crd(),
        new_namespace(),
    ]);
    project
}

#[test]
fn show() {
    let project = Project::new();
    project.write_config(&[config_map("settings").with("/data/motd", "two\nlines\n"), service("web")]);
    project.write_environment("eu", 1, &[config_map("eu")]);
    project.write_environment("us", 1, &[config_map("us")]);
    let lines = [
        "show app.jsonnet",
        "show app.jsonnet -o json",
        "show --each environments",
        "show --each environments -o json",
    ];
    assert_snapshot("show", &transcript(&project, &lines));
}

#[test]
fn diff() {
    assert_snapshot("diff", &diff_in_every_form(&changed_config(), "diff app.jsonnet --gc-tag shop-NNNN"));
}

#[test]
fn diff_each() {
    assert_snapshot("diff_each", &diff_in_every_form(&changed_fleet(), "diff --each environments"));
}

#[test]
fn diff_against() {
    let line = "diff app.jsonnet --against HEAD -n shop-NNNN --gc-tag shop-NNNN";
    assert_snapshot("diff_against", &diff_in_every_form(&changed_config(), line));
}

#[test]
fn diff_each_against() {
    let line = "diff --each environments --against HEAD";
    assert_snapshot("diff_each_against", &diff_in_every_form(&changed_fleet(), line));
}

#[test]
fn update() {
    let lines = [
        "update app.jsonnet --gc-tag shop-NNNN --dry-run",
        "update app.jsonnet --gc-tag shop-NNNN --dry-run=server",
        "update app.jsonnet --gc-tag shop-NNNN",
        "update app.jsonnet --gc-tag shop-NNNN",
    ];
    assert_snapshot("update", &transcript(&config_with_every_stage(), &lines));
}

#[test]
fn update_json() {
    let project = Project::new();
    project.write_config(&[config_map("changed"), config_map("same")]);
    project.run("update app.jsonnet").succeeds();
    project.write_config(&[
        coloured("changed", "blue"),
        config_map("new"),
        config_map("same"),
        config_map_hook("migrate", "pre-upgrade"),
    ]);
    let lines = ["update app.jsonnet -o json --dry-run", "update app.jsonnet -o json"];
    assert_snapshot("update_json", &transcript(&project, &lines));
}

#[test]
fn update_each() {
    let lines = [
        "update --each environments --order-by ring --dry-run",
        "update --each environments --order-by ring -o json",
    ];
    assert_snapshot("update_each", &transcript(&changed_fleet(), &lines));
}

#[test]
fn failed_rollout() {
    let project = Project::new();
    project.write_environment("same", 1, &[config_map("same")]);
    project.run("update --each environments").succeeds();
    project.write_environment("canary", 2, &[config_map("canary")]);
    let in_missing_namespace = in_wave(1, in_new_namespace(config_map("refused")));
    project.write_environment("eu", 3, &[config_map("eu"), in_missing_namespace]);
    project.write_environment("us", 4, &[config_map("us")]);
    let lines = ["update --each environments --order-by ring --rollback"];
    assert_snapshot("failed_rollout", &transcript(&project, &lines));
}

#[test]
fn delete() {
    let project = config_with_every_stage();
    project.run("update app.jsonnet --gc-tag shop-NNNN").succeeds();
    eventually("discovery to list the new kind", || {
        project.run("status --gc-tag shop-NNNN").stdout.contains("parcels shop-NNNN.a").then_some(())
    });
    let lines = [
        "delete app.jsonnet --dry-run",
        "delete --gc-tag shop-NNNN --dry-run",
        "delete app.jsonnet --allow-data-loss --dry-run",
        "delete app.jsonnet --allow-data-loss",
    ];
    assert_snapshot("delete", &transcript(&project, &lines));
}

#[test]
fn validate() {
    let project = Project::new();
    project.write_config(&[
        config_map("settings").with("/dta", 1),
        deployment("web").with("/spec/replicas", -1),
        of_unknown_kind(),
    ]);
    let lines = [
        "validate app.jsonnet",
        "validate app.jsonnet --kube-version 1.34",
        "validate app.jsonnet --kube-version 1.34 -o json",
        "validate app.jsonnet --kube-version 1.34 -o github",
    ];
    assert_snapshot("validate", &transcript(&project, &lines));
}

#[test]
fn status() {
    let lines = ["status app.jsonnet", "status app.jsonnet -o json", "status --gc-tag shop-NNNN"];
    assert_snapshot("status", &transcript(&changed_config(), &lines));
}

#[test]
fn list() {
    let project = Project::new();
    project.write_config(&[config_map("settings"), deployment("web")]);
    project.write_environment("eu", 1, &[config_map("eu")]);
    project.commit();
    project.git("remote add origin https://git.example.com/shop.git");
    project.run("update app.jsonnet --gc-tag shop-NNNN").succeeds();
    project.run("update environments/eu --gc-tag shop-NNNN-eu").succeeds();
    let commit = project.git("rev-parse HEAD");

    let text = transcript(&project, &["list -n shop-NNNN", "list -n shop-NNNN -o json"]);

    assert_snapshot("list", &text.replace(&commit, "WHOLE-COMMIT").replace(&commit[..12], "SHORT-COMMIT"));
}

#[test]
fn env_list() {
    let project = Project::new();
    project.write_environment("eu", 1, &[config_map("eu")]);
    project.write_environment("us", 2, &[config_map("us")]);
    let lines = ["env list", "env list -o name", "env list -l ring=1 -o json"];
    assert_snapshot("env_list", &transcript(&project, &lines));
}
