//! No status, error or diff quotes a secret value.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::sops::{DECRYPT, encrypt, run, shows_no_value, spread};
use crate::harness::{Edit, Scenario};

fn login() -> Value {
    secret("login").with("/stringData/password", "hunter-two")
}

#[rstest]
#[case::of_the_config(true)]
#[case::that_the_object_names(false)]
fn a_status_does_not_quote_a_secret(#[case] is_configured: bool) {
    let s = Scenario::new();
    let tagged = s.with_flags(&["--gc-tag", &s.namespace]);
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let kind = crd(&s.namespace, "Database", open.clone())
        .with("/spec/versions/0/subresources/status", json!({}))
        .with("/spec/versions/0/schema/openAPIV3Schema/properties/status", open);
    let spec = if is_configured { json!({}) } else { json!({"passwordSecretRef": {"name": "login"}}) };
    let database = instance(&kind, "main", spec);
    let mut objects = vec![kind, database.clone()];
    if is_configured {
        objects.push(login());
    } else {
        s.create(&login());
    }
    tagged.update(&objects).succeeds();
    let condition =
        json!({"type": "Ready", "status": "False", "message": "cannot reach db://me:hunter-two@db"});
    s.set_status(&database, json!({"conditions": [condition]}));

    let outcomes = [
        tagged.run(&["update", "app.jsonnet", "--wait", "--timeout", "1s", "-o", "json"]),
        s.run(&["status", "app.jsonnet"]),
        s.run(&["status", "app.jsonnet", "-o", "json"]),
        tagged.run(&["status"]),
    ];

    for outcome in outcomes {
        assert!(shows_no_value(&outcome).stdout.contains("db://me:***@db"), "{outcome}");
    }
}

#[test]
fn a_pods_trouble_does_not_quote_a_secret_that_the_pod_reads() {
    let s = Scenario::new();
    s.create(&login());
    let web = deployment("web");
    let pod = object("v1", "Pod", "web-1")
        .with("/metadata/labels/app", "web")
        .with("/spec", web["spec"]["template"]["spec"].clone())
        .with("/spec/containers/0/envFrom", json!([{"secretRef": {"name": "login"}}]));
    s.create(&object("v1", "ServiceAccount", "default"));
    s.create(&pod);
    let waiting = json!({"reason": "RunContainerError", "message": "bad value hunter-two"});
    let container = json!({"name": "server", "image": "server:1", "state": {"waiting": waiting}});
    s.set_status(&pod, json!({"containerStatuses": [container]}));

    shows_no_value(s.with_flags(&["--wait", "--timeout", "1s"]).update([web]).fails_with(&["bad value ***"]));
}

#[test]
fn a_slice_is_masked_then_and_later_and_a_name_within_a_value_is_not() {
    let s = Scenario::new();
    encrypt(&s.sandbox, "values.json", json!({"url": "db://me:hunter@shop-database-main/shop"}), ".");
    let password = format!("std.split(std.split({DECRYPT}(importstr 'values.json').url, '@')[0], ':')[2]");
    let settings = config_map("shop-database-main");
    s.sandbox.file("app.jsonnet", format!("{settings} + {{ data+: {{ word: {password} }} }}"));

    let diff = run(&s, "diff app.jsonnet");
    assert!(shows_no_value(diff.differs()).stdout.contains("name: shop-database-main"), "{diff}");
    let created = format!("Creating configmaps {}.shop-database-main", s.namespace);
    assert_eq!(run(&s, "update app.jsonnet").succeeds().changes(), [created]);
    shows_no_value(s.diff([settings]).differs());
}

#[test]
fn a_stale_plan_shows_no_value_that_only_the_cluster_has() {
    let s = Scenario::new();
    spread(&s.sandbox, "hunter-one");
    run(&s, "update app.jsonnet").succeeds();
    s.with_flags(&["--save-plan", "app.plan"]).diff([config_map("settings")]).differs();
    assert!(!s.sandbox.read("app.plan").contains("hunter"));
    spread(&s.sandbox, "hunter-two");
    run(&s, "update app.jsonnet").succeeds();

    shows_no_value(s.run(&["update", "--plan", "app.plan", "-o", "json"]).fails_with(&["stale"]));
}

#[test]
fn the_value_that_a_patch_has_replaced_stays_masked_in_the_last_applied_annotation() {
    let s = Scenario::new();
    let tagged = s.with_flags(&["--gc-tag", &s.namespace]);
    spread(&s.sandbox, "hunter-one");
    run(&tagged, "update app.jsonnet").succeeds();
    s.sandbox.file("part.json", json!({"data": {"url": "none", "file": null}}).to_string());

    run(&s, "patch configmap/settings -f part.json").succeeds();

    shows_no_value(
        s.with_flags(&["--diff-strategy", "last-applied"]).diff([config_map("settings")]).differs(),
    );
    shows_no_value(tagged.diff([config_map("other")]).differs());
}

#[rstest]
fn a_value_that_moved_into_sops_unchanged_is_masked_when_it_goes(#[values(false, true)] is_planned: bool) {
    let s = Scenario::new();
    let settings = config_map("settings");
    s.update([settings.with("/data/token", "hunter-one")]).succeeds();
    encrypt(&s.sandbox, "values.json", json!({"token": "hunter-one"}), ".");
    s.sandbox.file("app.jsonnet", format!("{settings} + {{ data+: {DECRYPT}(importstr 'values.json') }}"));

    shows_no_value(run(&s, "diff app.jsonnet --save-plan app.plan").differs());
    run(&s, if is_planned { "update --plan app.plan" } else { "update app.jsonnet" }).succeeds();

    run(&s, "update app.jsonnet").is_silent();
    shows_no_value(s.diff([settings]).differs());
}
