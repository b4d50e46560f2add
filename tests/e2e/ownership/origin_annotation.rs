//! The annotation `kubemeld/origin`, the guard that rests on it, and `list`.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::environments::environment;
use crate::harness::objects::*;
use crate::harness::programs::{commit, program, run_with_tag};
use crate::harness::reports::report;
use crate::harness::{ControlPlane, Edit, Scenario};

fn origin(s: &Scenario, name: &str) -> Value {
    let note = s.field(&config_map(name), "/metadata/annotations/kubemeld~1origin");
    note.as_str().map_or(Value::Null, |text| text.parse().unwrap())
}

fn write(s: &Scenario, file: &str, names: &[&str]) {
    s.sandbox.file(file, Value::from_iter(names.iter().map(|name| config_map(name))).to_string());
}

/// With `shop/main.jsonnet` committed and deployed.
fn shop() -> Scenario {
    let s = Scenario::new();
    s.sandbox.file(".gitignore", "/home");
    write(&s, "shop/main.jsonnet", &["a", "b"]);
    commit(&s.sandbox);
    program(&s.sandbox, "git", "remote add origin https://me:hunter@git.example.com/shop.git").succeeds();
    s.sandbox.file("report.md", "");
    run_with_tag(&s, "update shop/main.jsonnet --gc-tag TAG").succeeds();
    s
}

fn head(s: &Scenario) -> String {
    program(&s.sandbox, "git", "rev-parse HEAD").stdout.trim().into()
}

fn time_of_head(s: &Scenario) -> i64 {
    program(&s.sandbox, "git", "log -1 --format=%ct").stdout.trim().parse().unwrap()
}

#[test]
fn a_write_notes_it_and_nothing_else_does() {
    let s = shop();
    let first = json!({
        "version": 2, "repository": "https://git.example.com/shop.git", "paths": ["shop/main.jsonnet"],
        "namespace": s.namespace, "commit": head(&s), "commitTime": time_of_head(&s), "dirty": false,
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
    let second = first.with("/commit", head(&s)).with("/commitTime", time_of_head(&s)).with("/dirty", true);
    std::fs::remove_dir_all(s.sandbox.path(".git")).unwrap();
    run_with_tag(&s, "update --plan a.plan").succeeds();

    assert!(!diff.differs().stdout.contains("origin"), "{diff}");
    assert_eq!([origin(&s, "a"), origin(&s, "b")], [second, first]);
}

#[test]
fn a_write_without_one_removes_the_old() {
    let s = shop();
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
    let s = shop();
    write(&s, file, &["c"]);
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
fn list_names_each_tag_and_environment_for_a_user_who_may_only_read() {
    let s = shop();
    let spec = json!({"apiServer": ControlPlane::shared().url(), "namespace": s.namespace, "injectLabels": true, "tankaEnvLabelFromFields": [".spec.namespace"]});
    environment(
        &s.sandbox,
        "prod",
        secret("login").with("/stringData/word", "hunter"),
        json!({"spec": spec}),
    );
    run_with_tag(&s, "update environments/prod").succeeds();
    s.create(
        &config_map("inherited").with("/metadata/labels", s.field(&config_map("a"), "/metadata/labels")),
    );
    s.grant("reader", &["get", "list"]);

    let (table, json) =
        (run_with_tag(&s, "list -n TAG --context reader"), run_with_tag(&s, "list -o json --context reader"));

    let row = Vec::from_iter(table.succeeds().stdout.lines().nth(1).unwrap().split_whitespace());
    assert_eq!(
        row[..8],
        [
            &s.namespace,
            "tag",
            "2",
            &s.namespace,
            "shop/main.jsonnet",
            "in",
            "https://git.example.com/shop.git",
            &head(&s)[..12]
        ]
    );
    let found = report(json.warns_of(&["could not look into", "forbidden"]));
    assert_eq!(found["deployments"].column("by"), json!(["tag", "tanka"]));
    assert_eq!(found["deployments"][1]["origin"]["paths"], json!(["environments/prod/main.jsonnet"]));
    assert!(
        found["unseen"].is_string()
            && found["deployments"][0]["lastWrite"].is_string()
            && !json.text().contains("hunter")
    );
}

#[test]
fn neither_a_target_nor_a_shared_namespace_is_consent() {
    let (s, file) = (shop(), "billing/main.jsonnet");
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
fn list_warns_of_a_tag_that_two_projects_use_and_not_of_a_move() {
    let s = shop();
    s.sandbox.config([config_map("a").with("/data/colour", "blue"), config_map("b")]);
    // The server notes times in seconds.
    std::thread::sleep(std::time::Duration::from_secs(1));
    run_with_tag(&s, "update app.jsonnet --gc-tag TAG").succeeds();
    assert!(!run_with_tag(&s, "list -n TAG").succeeds().text().contains("is also on"));
    write(&s, "billing/main.jsonnet", &["c"]);
    run_with_tag(&s, "update billing/main.jsonnet --gc-tag TAG --skip-gc").succeeds();
    run_with_tag(&s, "list -n TAG").warns_of(&["is also on objects from"]);
}

#[test]
fn a_source_in_a_new_folder_is_a_change_and_a_broken_checkout_a_warning() {
    let s = shop();
    s.sandbox.file("lib/more.libsonnet", config_map("c").to_string());
    s.delete(&config_map("a"));
    run_with_tag(&s, "update shop/main.jsonnet --gc-tag TAG").succeeds();
    assert_eq!(origin(&s, "a")["dirty"], true);

    s.sandbox.file(".git/index", "damaged");
    s.delete(&config_map("a"));
    run_with_tag(&s, "update shop/main.jsonnet --gc-tag TAG").warns_of(&["git cannot read the checkout"]);
    assert_eq!(origin(&s, "a")["repository"], "https://git.example.com/shop.git");
}
