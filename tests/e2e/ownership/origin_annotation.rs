//! The annotation `kubemeld/origin`, and the guard against a copied tag that rests on it.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::origin::{deployed_shop, head_commit, write_config_maps};
use crate::harness::programs::{commit, program, run_with_tag};
use crate::harness::{Edit, Scenario};

fn origin(s: &Scenario, name: &str) -> Value {
    let note = s.field(&config_map(name), "/metadata/annotations/kubemeld~1origin");
    note.as_str().map_or(Value::Null, |text| text.parse().unwrap())
}

fn time_of_head(s: &Scenario) -> i64 {
    program(&s.sandbox, "git", "log -1 --format=%ct").stdout.trim().parse().unwrap()
}

#[test]
fn a_write_notes_it_and_nothing_else_does() {
    let s = deployed_shop();
    let first = json!({
        "version": 2, "repository": "https://git.example.com/shop.git", "paths": ["shop/main.jsonnet"],
        "namespace": s.namespace, "commit": head_commit(&s), "commitTime": time_of_head(&s), "dirty": false,
    });
    assert_eq!(origin(&s, "a"), first);
    commit(&s.sandbox);
    for user in [s.clone(), s.as_viewer()] {
        s.without_writing(|| run_with_tag(&user, "diff shop/main.jsonnet --gc-tag TAG --skip-gc"))
            .is_silent();
    }
    s.without_writing(|| run_with_tag(&s, "update shop/main.jsonnet --gc-tag TAG")).is_silent();

    s.sandbox.file(
        "shop/main.jsonnet",
        json!([config_map("a").with("/data/colour", "blue"), config_map("b")]).to_string(),
    );
    let diff = run_with_tag(&s, "diff shop/main.jsonnet --gc-tag TAG --save-plan a.plan");
    let second =
        first.with("/commit", head_commit(&s)).with("/commitTime", time_of_head(&s)).with("/dirty", true);
    std::fs::remove_dir_all(s.sandbox.path(".git")).unwrap();
    run_with_tag(&s, "update --plan a.plan").succeeds();

    assert!(!diff.differs().stdout.contains("origin"), "{diff}");
    assert_eq!([origin(&s, "a"), origin(&s, "b")], [second, first]);
}

#[test]
fn a_write_without_one_removes_the_old() {
    let s = deployed_shop();
    s.set(&config_map("a"), "/data/colour", "green");
    run_with_tag(&s, "update shop/main.jsonnet --gc-tag TAG --origin=false").succeeds();
    assert_eq!(origin(&s, "a"), Value::Null);
}

#[test]
fn outside_git_it_has_the_whole_path() {
    let s = Scenario::new();
    s.update([config_map("a")]).succeeds();
    let noted = origin(&s, "a");
    assert_eq!(noted["paths"], json!([s.sandbox.path("app.jsonnet").canonicalize().unwrap()]));
    assert_eq!([&noted["repository"], &noted["commit"]], [&Value::Null; 2]);
}

#[rstest]
#[case::entry_point("billing/main.jsonnet", "https://git.example.com/shop")]
#[case::repository("shop/main.jsonnet", "git@git.example.com:billing.git")]
fn a_copied_tag_collects_nothing_without_consent(#[case] file: &str, #[case] remote: &str) {
    let s = deployed_shop();
    write_config_maps(&s, file, &["c"]);
    program(&s.sandbox, "git", &format!("remote set-url origin {remote}")).succeeds();
    let refusal = ["shop/main.jsonnet in https://git.example.com/shop.git", "--take-tag"];
    for command in ["diff", "update", "update --origin=false"] {
        s.without_writing(|| run_with_tag(&s, &format!("{command} {file} --gc-tag TAG")))
            .fails_with(&refusal);
    }
    // Objects of its own do not make the others its own.
    run_with_tag(&s, &format!("update {file} --gc-tag TAG --skip-gc")).succeeds();
    run_with_tag(&s, &format!("update {file} --gc-tag TAG")).fails_with(&refusal);
    run_with_tag(&s, &format!("update {file} --gc-tag TAG --take-tag")).succeeds();
    assert!(!s.exists(&config_map("a")));
}

#[test]
fn neither_a_target_nor_a_shared_namespace_is_consent() {
    let (s, file) = (deployed_shop(), "billing/main.jsonnet");
    let common = namespace(&format!("{}-common", s.namespace));
    s.sandbox.file("shop/main.jsonnet", json!([config_map("a"), config_map("b"), common]).to_string());
    run_with_tag(&s, "update shop/main.jsonnet --gc-tag TAG").succeeds();
    s.sandbox.file(file, json!([config_map("c"), common]).to_string());
    for flags in ["", " -t cm/a"] {
        s.without_writing(|| run_with_tag(&s, &format!("update {file} --gc-tag TAG{flags}")))
            .fails_with(&["--take-tag"]);
    }
}

#[test]
fn a_source_in_a_new_folder_is_a_change_and_a_broken_checkout_a_warning() {
    let s = deployed_shop();
    s.sandbox.file("lib/more.libsonnet", config_map("c").to_string());
    s.delete(&config_map("a"));
    run_with_tag(&s, "update shop/main.jsonnet --gc-tag TAG").succeeds();
    assert_eq!(origin(&s, "a")["dirty"], true);

    s.sandbox.file(".git/index", "damaged");
    s.delete(&config_map("a"));
    run_with_tag(&s, "update shop/main.jsonnet --gc-tag TAG").warns_of(&["git cannot read the checkout"]);
    assert_eq!(origin(&s, "a")["repository"], "https://git.example.com/shop.git");
}
