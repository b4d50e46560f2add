//! `diff --save-plan` saves a plan, and `update --plan` applies it unless it is stale.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::gc::tagged_scenario;
use crate::harness::last_applied::LAST_APPLIED;
use crate::harness::objects::*;
use crate::harness::reports::reported;
use crate::harness::secrets::{PASSWORD, assert_no_password, login};
use crate::harness::statuses::rolled_out;
use crate::harness::{Edit, Outcome, Scenario, project_file};

fn save(s: &Scenario, objects: &[Value]) {
    s.without_writing(|| s.run(&["diff", s.sandbox.config(objects), "--save-plan", "app.plan"])).differs();
    fs::remove_file(s.sandbox.path("app.jsonnet")).unwrap();
}

fn apply(s: &Scenario) -> Outcome {
    s.run(&["update", "--plan", "app.plan"])
}

fn edit_plan(s: &Scenario, pointer: &str, value: impl Into<Value>) {
    let plan: Value = s.sandbox.read("app.plan").parse().unwrap();
    s.sandbox.file("app.plan", plan.with(pointer, value).to_string());
}

fn next_release() -> [Value; 4] {
    [config_map("same"), config_map("new"), login("-2"), deployment("web").with(IMAGE, "server:2")]
}

/// A plan that leaves `same`, creates `new`, updates `login` and `web`, and deletes `old`.
fn planned() -> Scenario {
    let s = tagged_scenario();
    s.update([config_map("same"), config_map("old"), login("-1"), deployment("web")]).succeeds();
    save(&s, &next_release());
    s
}

#[test]
fn a_plan_is_private_and_applies_once_without_its_source() {
    let s = planned();
    assert_eq!(s.sandbox.path("app.plan").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let dry = s.without_writing(|| s.run(&["update", "--plan", "app.plan", "--dry-run"]));
    let applied = apply(&s);
    assert_eq!(applied.succeeds().changes().len(), 4);
    assert_eq!(dry.succeeds().stderr.replace(" (dry-run)", ""), applied.stderr);
    s.without_writing(|| apply(&s)).is_silent();
    s.assert_settled(next_release());
}

#[test]
fn a_half_applied_plan_is_finished() {
    let s = planned();
    s.with_flags(&["--skip-gc"]).update(&next_release()[..3]).succeeds();
    let finished = s.run(&["update", "--plan", "app.plan", "-o", "json"]);
    let outcomes = json!({"same": "unchanged", "new": "unchanged", "login": "unchanged", "web": "applied", "old": "applied"});
    assert_eq!(reported(finished.succeeds(), "outcome"), outcomes);
}

#[test]
fn unrelated_edits_are_kept_and_nothing_more_is_collected() {
    let (s, web) = (planned(), deployment("web"));
    s.set_status(&web, rolled_out(1));
    s.set(&web, "/spec/replicas", 7);
    s.set(&web, "/metadata/labels/team", "blue");
    s.set(&web, CONTAINER, json!({"name": "sidecar", "image": "sidecar:1"}));
    s.with_flags(&["--skip-gc"]).update([config_map("later")]).succeeds();
    apply(&s).succeeds();
    assert_eq!(s.field(&web, CONTAINERS).column("image"), json!(["sidecar:1", "server:2"]));
    let kept =
        ["/spec/replicas", "/metadata/labels/team", "/status/replicas"].map(|field| s.field(&web, field));
    assert_eq!(json!(kept), json!([7, "blue", 1]));
    assert!(s.exists(&config_map("later")) && !s.exists(&config_map("old")));
}

#[rstest]
#[case::a_reviewed_field(|s: &Scenario| s.set(&deployment("web"), IMAGE, "hotfix:1"), r#"reviewed "server:1" -> "server:2"; now "hotfix:1" -> "server:2""#)]
#[case::an_unchanged_object(|s: &Scenario| s.set(&config_map("same"), "/data/colour", "pink"), "reviewed: leave unchanged; now: update")]
#[case::a_secret(|s: &Scenario| s.set(&login(""), "/data/password", base64(PASSWORD)), "secret values may have changed: it has been written again by other-writer")]
#[case::a_taken_name(|s: &Scenario| s.create(&config_map("new")), "reviewed: create; now: update")]
#[case::a_deleted_object(|s: &Scenario| s.delete(&login("")), "reviewed: update; now: create")]
#[case::a_replaced_deletion(|s: &Scenario| { s.delete(&config_map("old")); s.create(&config_map("old")) }, "another object has taken its name")]
#[case::an_untagged_deletion(|s: &Scenario| s.set(&config_map("old"), "/metadata/labels", json!({"kubecfg.ksonnet.io/garbage-collect-tag": "theirs"})), "our tag")]
#[case::a_redeployed_deletion(|s: &Scenario| { s.with_flags(&["--skip-gc"]).update([config_map("old").with("/data/size", "2")]).succeeds(); }, "deployed again")]
fn a_stale_plan_is_refused_before_any_write(#[case] meanwhile: fn(&Scenario), #[case] moved: &str) {
    let s = planned();
    meanwhile(&s);
    let refused = s.without_writing(|| s.run(&["update", "--plan", "app.plan", "-o", "json"]));
    assert_no_password(&refused.fails_with(&["stale", moved]).text());
    let file = &refused.stdout.parse::<Value>().unwrap()["errors"][0]["file"];
    assert!(file == "app.jsonnet" || file.is_null(), "{refused}");
}

#[test]
fn the_cluster_is_told_by_uid_or_else_by_address() {
    let s = Scenario::new();
    save(&s, &[config_map("web")]);
    let saved = s.sandbox.read("app.plan");
    edit_plan(&s, "/cluster/uid", "another");
    s.without_writing(|| apply(&s)).fails_with(&["different cluster"]);
    edit_plan(&s, "/cluster", json!({"server": "https://other.example.test", "uid": null}));
    s.without_writing(|| apply(&s)).fails_with(&["different cluster", "other.example.test"]);
    s.sandbox.file("app.plan", saved);
    edit_plan(&s, "/cluster/server", "https://other.example.test");
    assert_eq!(apply(&s).succeeds().changes().len(), 1);
}

#[test]
fn a_plan_can_define_a_kind_and_recreate() {
    let s = Scenario::new();
    s.update([job("migrate")]).succeeds();
    let kind = crd(&s.namespace, "Widget", json!({"properties": {"size": {"type": "integer"}}}));
    let objects = [instance(&kind, "one", json!({"size": 1})), kind, job("migrate").with(IMAGE, "server:2")];
    save(&s.with_flags(&["--force"]), &objects);
    apply(&s).succeeds();
    s.without_writing(|| apply(&s)).is_silent();
    s.assert_settled(objects);
}

#[test]
fn flags_cannot_make_it_another_plan() {
    let s = Scenario::new();
    save(&s, &[config_map("web")]);
    for flag in ["--force", "--validate=false", "--gc-tag=other", "--namespace=other"] {
        apply(&s.with_flags(&[flag])).fails_with(&["contradicts the plan"]);
    }
    for flag in ["app.jsonnet", "--target=configmap/web", "--skip-gc"] {
        apply(&s.with_flags(&[flag])).exits(2);
    }
    assert_eq!(apply(&s.with_flags(&["-n", &s.namespace])).succeeds().changes().len(), 1);
}

#[test]
fn a_damaged_plan_is_refused_without_being_quoted() {
    let s = planned();
    let whole = s.sandbox.read("app.plan");
    let damage = [
        ("/version", json!(99), "version 99"),
        ("/format", json!("other"), "not a saved plan"),
        ("/policy", json!(PASSWORD), "damaged"),
        ("/objects/0/config", json!(PASSWORD), "damaged"),
        ("/objects/0/config/metadata/name", json!("a/b"), "damaged"),
        ("/deletions/0/name", json!(""), "damaged"),
    ];
    for (pointer, value, error) in damage {
        s.sandbox.file("app.plan", &whole);
        edit_plan(&s, pointer, value);
        assert_no_password(&s.without_writing(|| apply(&s)).fails_with(&[error]).text());
    }
    s.sandbox.file("app.plan", &whole[..whole.len() / 2]);
    apply(&s).fails_with(&["damaged"]);
    s.run(&["update", "--plan", "missing.plan"]).fails_with(&["cannot read missing.plan"]);
}

#[test]
fn saving_replaces_a_plan_but_no_other_file() {
    let s = Scenario::new();
    save(&s, &[config_map("first")]);
    fs::set_permissions(s.sandbox.path("app.plan"), fs::Permissions::from_mode(0o644)).unwrap();
    save(&s, &[config_map("second")]);
    assert!(s.sandbox.read("app.plan").contains("second"));
    assert_eq!(s.sandbox.path("app.plan").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let other = r#"{"name": "kubemeld-plan"}"#;
    for file in [s.sandbox.file("other.jsonnet", other), "home", "no/such/folder"] {
        s.with_flags(&["--save-plan", file]).diff([config_map("web")]).fails_with(&["cannot write", file]);
    }
    assert_eq!(s.sandbox.read("other.jsonnet"), other);
}

#[test]
fn the_stored_sample_still_applies() {
    let s = Scenario::new();
    let text = fs::read_to_string(project_file("testdata/plan-v1.json")).unwrap();
    let sample: Value = text.parse().unwrap();
    let [new, settings, secret, web] = [0, 1, 2, 3].map(|index| sample["objects"][index]["config"].clone());
    // Its deletion's last-applied annotation names the namespace `default`, so this test alone works there.
    let old = new.with("/metadata/name", "old");
    s.update([&settings, &secret, &web.with(IMAGE, "example.test/web:1")]).succeeds();
    s.create(&old.with(LAST_APPLIED, sample["deletions"][0]["record"].clone()));
    s.set(&web, "/spec/replicas", 5);
    s.sandbox.file("app.plan", text);
    edit_plan(&s, "/cluster/uid", s.field(&namespace("kube-system"), "/metadata/uid"));
    edit_plan(&s, "/deletions/0/uid", s.field(&old, "/metadata/uid"));
    let changes = [
        "Creating configmaps default.new",
        "Updating deployments default.web",
        "Garbage collecting configmaps default.old",
    ];
    assert_eq!(apply(&s).succeeds().changes(), changes);
    s.assert_settled([new, settings, secret, web]);
}

#[test]
fn a_second_plan_is_wrong_usage() {
    let s = planned();
    s.without_writing(|| s.run(&["update", "--plan", "other.plan", "--plan", "app.plan"])).exits(2);
}

#[test]
fn an_object_that_moves_to_a_new_version_is_an_update_and_its_plan_applies() {
    let s = Scenario::new();
    let old = crd(&s.namespace, "Pool", json!({"x-kubernetes-preserve-unknown-fields": true}));
    let pool = instance(&old, "main", json!({"size": 1, "dropped": 1}));
    s.update([&old, &pool]).succeeds();
    let v1 = &old["spec"]["versions"][0];
    let new = old.with("/spec/versions", json!([v1, v1.with("/name", "v2").with("/storage", false)]));
    let moved = pool
        .with("/apiVersion", pool.text("/apiVersion").replace("v1", "v2"))
        .with("/spec", json!({"size": 2}));

    let diff = s.with_flags(&["-o", "json", "--save-plan=app.plan"]).diff([&new, &moved]);

    assert_eq!(reported(&diff, "action")["main"], "update");
    apply(&s).succeeds();
    assert_eq!(s.field(&moved, "/spec"), json!({"size": 2}));
    s.assert_settled([new, moved]);
}

#[test]
fn the_sample_of_version_4_is_what_is_written_and_applies() {
    let s = Scenario::new();
    let deploying = s.with_flags(&["--gc-tag", "plan-v4", "-n", "plan-v4"]);
    s.create(&namespace("plan-v4"));
    let login = |password| secret("login").with("/stringData", json!({"user": "shop", "password": password}));
    deploying.update([login("first"), config_map("old")]).succeeds();
    save(&deploying, &[login("second")]);
    let written: Value = s.sandbox.read("app.plan").parse().unwrap();
    let mut sample: Value =
        fs::read_to_string(project_file("testdata/plan-v4.json")).unwrap().parse().unwrap();
    for of_this_run in
        ["/cluster", "/objects/0/leftOut/version", "/deletions/0/uid", "/deletions/0/recordDigest"]
    {
        sample = sample.with(of_this_run, written.pointer(of_this_run).unwrap().clone());
    }
    assert_eq!(sample["objects"], written["objects"]);
    assert_eq!(written["version"], 4);

    s.sandbox.file("app.plan", sample.to_string());

    let changes = ["Updating secrets plan-v4.login", "Garbage collecting configmaps plan-v4.old"];
    assert_eq!(apply(&s).succeeds().changes(), changes);
    deploying.assert_settled([login("second")]);
}
