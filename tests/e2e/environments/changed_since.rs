//! `--changed-since`, with the real git.

use std::fs;

use rstest::rstest;
use serde_json::json;

use crate::harness::Sandbox;
use crate::harness::environments::{environment, inline};
use crate::harness::objects::*;
use crate::harness::programs::{commit, offline, program, words};

fn inlines(names: &[&str]) -> String {
    format!(
        "[{}]",
        Vec::from_iter(names.iter().map(|name| inline(name, json!({}), config_map(name)))).join(", ")
    )
}

fn checkout() -> Sandbox {
    let sandbox = Sandbox::new();
    let using = |name, code| format!("{} + {{ data: {{ key: {code} }} }}", config_map(name));
    environment(&sandbox, "lib", using("lib", "import 'shared.libsonnet'"), json!({}));
    environment(&sandbox, "vendored", using("vendored", "import 'k.libsonnet'"), json!({}));
    environment(
        &sandbox,
        "chart",
        "std.native('helmTemplate')('a', '../../charts/web', { calledFrom: std.thisFile })",
        json!({}),
    );
    sandbox.file("charts/web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
    sandbox.file("charts/web/templates/a.yaml", config_map("chart").to_string());
    sandbox.file("environments/inline/main.jsonnet", "import 'regions.libsonnet'");
    sandbox.file("lib/regions.libsonnet", inlines(&["eu", "us"]));
    sandbox.file(
        "environments/plain.jsonnet",
        format!("{{ kubemeld:: {{ name: 'plain' }}, map: {} }}", config_map("plain")),
    );
    for file in ["lib/shared.libsonnet", "vendor/shared.libsonnet", "vendor/k.libsonnet"] {
        sandbox.file(file, "'1'");
    }
    sandbox.file("jsonnetfile.lock.json", "{ }");
    sandbox.file(".gitignore", "/vendor\n/home\n");
    commit(&sandbox);
    sandbox
}

fn show(sandbox: &Sandbox, arguments: &str) -> crate::harness::Invocation {
    sandbox
        .show(&["--each", "--changed-since"])
        .args(words(arguments))
        .env("PATH", crate::harness::tools::path_with("helm"))
}

#[rstest]
#[case("lib/shared.libsonnet", "'2'", &["lib"])]
#[case("environments/vendored/k.libsonnet", "'shadows'", &["vendored"])]
#[case("environments/lib/spec.json", "{ }", &["lib"])]
#[case("environments/lib/README.md", "", &[])]
#[case("charts/web/values.yaml", "a: 1", &["chart"])]
#[case("jsonnetfile.lock.json", "{}", &["vendored"])]
#[case("environments/inline/main.jsonnet", "(import 'regions.libsonnet')", &["eu", "us"])]
fn only_the_affected_run_whether_or_not_the_change_is_committed(
    #[case] file: &str,
    #[case] content: &str,
    #[case] affected: &[&str],
) {
    let sandbox = checkout();
    sandbox.file(file, content);
    assert_eq!(show(&sandbox, "HEAD environments").names(), affected);
    commit(&sandbox);
    assert_eq!(show(&sandbox, "HEAD~1 environments").names(), affected);
    show(&sandbox, "HEAD environments").run().is_silent();
}

#[test]
fn a_deleted_import_affects_what_now_finds_another() {
    let sandbox = checkout();
    fs::remove_file(sandbox.path("lib/shared.libsonnet")).unwrap();
    assert_eq!(show(&sandbox, "HEAD environments").names(), ["lib"]);
}

#[rstest]
#[case("environments/lib", &["environments/lib"])]
#[case("environments/inline", &["eu", "us"])]
#[case("environments/plain.jsonnet", &["plain"])]
fn a_removed_environment_is_warned_of(
    #[case] path: &str,
    #[case] names: &[&str],
    #[values("environments", "environments/chart environments/vendored")] inputs: &str,
) {
    let sandbox = checkout();
    program(&sandbox, "git", &format!("rm -rq {path}")).succeeds();
    let outcome = show(&sandbox, &format!("HEAD {inputs}")).run();
    let removed: Vec<_> =
        outcome.succeeds().stderr.lines().map(|line| line.split(' ').nth(3).unwrap()).collect();
    assert_eq!(removed, names, "{outcome}");
    outcome.warns_of(&["has been removed", "objects remain"]);
}

#[test]
fn so_is_an_inline_one_that_a_library_no_longer_lists() {
    let sandbox = checkout();
    sandbox.file("lib/regions.libsonnet", inlines(&["eu", "asia"]));
    let outcome = show(&sandbox, "HEAD environments").run();
    assert_eq!(outcome.warns_of(&["the environment us has been removed"]).stderr.lines().count(), 1);
}

#[rstest]
fn so_is_the_last_one_of_a_folder(#[values("environments/lib", "manifests")] folder: &str) {
    let sandbox = checkout();
    sandbox.file("manifests/a.yaml", config_map("a").to_string());
    commit(&sandbox);
    program(&sandbox, "git", &format!("rm -rq {folder}")).succeeds();
    show(&sandbox, &format!("HEAD {folder}")).run().warns_of(&[folder, "has been removed"]);
    show(&sandbox, "HEAD typo").run().fails_with(&["typo"]);
}

#[test]
fn one_that_has_moved_is_warned_of() {
    let sandbox = checkout();
    for server in ["old.test", "new.test"] {
        commit(&sandbox);
        sandbox.file("environments/lib/spec.json", json!({"spec": {"apiServer": server}}).to_string());
    }
    show(&sandbox, "HEAD environments").run().warns_of(&["environments/lib has moved", "https://old.test"]);
}

#[test]
fn a_selection_must_match_though_nothing_has_changed() {
    let sandbox = checkout();
    show(&sandbox, "HEAD environments -l tier=typo").run().fails_with(&["none of the 6 environments"]);
    show(&sandbox, "HEAD environments --name plain").run().is_silent();
    fs::remove_file(sandbox.path("environments/plain.jsonnet")).unwrap();
    show(&sandbox, "HEAD environments --name plain").run().warns_of(&["plain has been removed"]);
}

#[test]
fn a_broken_environment_that_is_not_affected_stops_nothing() {
    let sandbox = checkout();
    sandbox.file("environments/broken/main.jsonnet", "error 'broken'");
    commit(&sandbox);
    sandbox.file("lib/shared.libsonnet", "'2'");
    assert_eq!(show(&sandbox, "HEAD environments").names(), ["lib"]);
}

#[rstest]
fn a_revision_is_only_ever_a_revision(
    #[values("absent", "--output=stolen", "HEAD..HEAD", "^HEAD", "")] revision: &str,
) {
    let sandbox = checkout();
    offline(&sandbox, &format!("show --each environments --changed-since={revision}"))
        .fails_with(&["--changed-since"]);
    assert!(!sandbox.path("stolen").exists());
}

#[test]
fn a_renamed_environment_is_not_advised_to_be_deleted() {
    let sandbox = checkout();
    program(&sandbox, "git", "mv environments/lib environments/renamed").succeeds();
    let outcome = show(&sandbox, "HEAD environments").run();
    outcome.warns_of(&["environments/lib has been removed", "renamed to environments/renamed"]);
    assert!(!outcome.stderr.contains("`delete`"), "{outcome}");
}

#[rstest]
#[case("--filter cat", &["chart", "lib", "reader", "vendored", "eu", "plain", "us"])]
#[case("--overlay-code {}", &["chart", "lib", "reader", "vendored", "eu", "plain", "us"])]
#[case("--overlay-code-file home/value.json", &["chart", "lib", "reader", "vendored", "eu", "plain", "us"])]
#[case("--overlay-code-file tracked.json", &[])]
#[case("--ext-code-file other=tracked.json", &[])]
#[case("-V other=1", &[])]
#[case("-V release=1", &["reader"])]
#[case("-A replicas=1", &["reader"])]
fn a_flag_whose_value_git_cannot_see_affects_what_may_use_it(#[case] flags: &str, #[case] affected: &[&str]) {
    let sandbox = checkout();
    let reader =
        format!("function(replicas=1) {} + {{ unused:: std.extVar('release') }}", config_map("reader"));
    environment(&sandbox, "reader", reader, json!({}));
    sandbox.file("tracked.json", "{}");
    sandbox.file("home/value.json", "{}");
    commit(&sandbox);
    assert_eq!(show(&sandbox, &format!("HEAD environments {flags}")).names(), affected);
}

#[rstest]
#[case::library("lib/shared.libsonnet", "lib")]
#[case::chart("charts/web/templates/a.yaml", "chart")]
#[case::listing("jsonnetfile.lock.json", "vendored")]
fn a_file_that_git_ignores_affects_its_users(#[case] file: &str, #[case] affected: &str) {
    let sandbox = checkout();
    program(&sandbox, "git", &format!("rm -q --cached {file}")).succeeds();
    sandbox.file(".gitignore", format!("/vendor\n/home\n/{file}\n"));
    commit(&sandbox);
    assert_eq!(show(&sandbox, "HEAD environments").names(), [affected]);
}

#[test]
fn a_library_outside_the_checkout_affects_its_users() {
    let sandbox = checkout();
    let outside = Sandbox::new();
    outside.file("far.libsonnet", config_map("far").to_string());
    environment(&sandbox, "far", "import 'far.libsonnet'", json!({}));
    commit(&sandbox);
    assert_eq!(show(&sandbox, "HEAD environments -J").args([outside.path("")]).names(), ["far"]);
}

#[test]
fn a_change_in_a_submodule_affects_its_users() {
    let sandbox = checkout();
    let library = Sandbox::new();
    library.file("map.libsonnet", config_map("old").to_string());
    commit(&library);
    let add =
        format!("-c protocol.file.allow=always submodule add -q {} lib/module", library.path("").display());
    program(&sandbox, "git", &add).succeeds();
    environment(&sandbox, "module", "import 'module/map.libsonnet'", json!({}));
    commit(&sandbox);
    show(&sandbox, "HEAD environments").run().is_silent();
    sandbox.file("lib/module/map.libsonnet", config_map("new").to_string());
    assert_eq!(show(&sandbox, "HEAD environments").names(), ["new"]);
}
