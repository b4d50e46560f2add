//! `--allow-data-loss` guards the owners of volume claims, and the fields that a CRD drops.

use rstest::rstest;
use serde_json::json;

use super::*;

fn owned_by(s: &Scenario, object: Value, owner: &Value) -> Value {
    let uid = s.field(owner, "/metadata/uid");
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"], "uid": uid});
    let owned = object.with("/metadata/ownerReferences", json!([reference]));
    s.create(&owned);
    owned
}

fn databases(s: &Scenario, fields: Value) -> Value {
    crd(&s.namespace, "Database", json!({"properties": fields}))
}

#[rstest]
fn the_owner_of_a_claim_goes_only_with_consent(
    #[values("update rest.json --gc-tag NS --take-tag", "delete app.jsonnet", "delete --gc-tag NS")] command: &str,
    #[values(false, true)] is_indirect: bool,
) {
    let s = Scenario::new();
    let kind = databases(&s, json!({}));
    s.deploy([&kind]);
    let database = instance(&kind, "db", json!({}));
    s.with_flags(&["--gc-tag", &s.namespace]).deploy([&database]);
    let owner =
        if is_indirect { owned_by(&s, workload("StatefulSet", "db"), &database) } else { database.clone() };
    owned_by(&s, claim("data"), &owner);
    write(&s, "rest.json", &[config_map("rest")]);

    run(&s, command).warns_of(&["databases", "persistentvolumeclaims", "--allow-data-loss"]);
    assert!(s.exists(&database));

    run(&s, &format!("{command} --allow-data-loss")).succeeds();
    assert!(!s.exists(&database));
}

#[test]
fn a_pods_ephemeral_volume_does_not_keep_its_workload() {
    let s = Scenario::new();
    s.deploy([job("once")]);
    let pod = object("v1", "Pod", "once").with("/spec", job("once")["spec"]["template"]["spec"].clone());
    owned_by(&s, claim("scratch"), &owned_by(&s, pod, &job("once")));

    run(&s, "delete app.jsonnet").succeeds();

    assert!(!s.exists(&job("once")));
}

#[test]
fn the_owner_of_a_claim_is_recreated_only_with_consent() {
    let s = Scenario::new();
    s.deploy([job("once")]);
    owned_by(&s, claim("data"), &job("once"));
    let changed = [job("once").with(IMAGE, "server:2")];

    s.without_writing(|| s.with_flags(&["--force"]).update(&changed))
        .fails_with(&["owns", "--allow-data-loss"]);

    s.with_flags(&["--force", "--allow-data-loss"]).update(&changed).succeeds();
}

#[test]
fn a_crd_drops_a_field_in_use_only_with_consent() {
    let s = Scenario::new();
    let text = json!({"type": "string"});
    let newer = databases(&s, json!({"size": text, "zone": text, "unused": text}));
    s.deploy([&newer]);
    let theirs = instance(&newer, "theirs", json!({"size": "1", "zone": "north"}))
        .with("/metadata/namespace", second_namespace(&s));
    s.create(&theirs);

    s.deploy([databases(&s, json!({"size": text, "zone": text}))]);
    s.sandbox.config([databases(&s, json!({"size": text}))]);
    assert_refused(&s, "app.jsonnet", &["spec.zone", "theirs", "--allow-data-loss"]);

    run(&s, "update app.jsonnet --allow-data-loss").succeeds();
}

#[test]
fn a_crd_may_drop_a_field_that_the_run_takes_out_of_its_objects() {
    let s = Scenario::new();
    let text = json!({"type": "string"});
    let newer = databases(&s, json!({"size": text, "zone": text}));
    s.update([&newer, &instance(&newer, "ours", json!({"size": "1", "zone": "north"}))]).succeeds();

    s.update([databases(&s, json!({"size": text})), instance(&newer, "ours", json!({"size": "1"}))])
        .succeeds();
}

#[test]
fn a_rollback_restores_a_renamed_field_with_its_crd() {
    let s = Scenario::new();
    let version = |field: &str| {
        let kind = databases(&s, json!({field: {"type": "string"}}));
        [instance(&kind, "ours", json!({field: "1"})), kind]
    };
    s.update(version("size")).succeeds();
    let [renamed, kind] = version("capacity");

    let failing = s.with_flags(&["--wait", "--timeout", "3s", "--rollback"]);
    let outcome = failing.update([&renamed, &kind, &deployment("never-ready")]);

    assert!(!outcome.exits(1).stderr.contains("could not be rolled back"), "{outcome}");
    assert_eq!(s.field(&renamed, "/spec"), json!({"size": "1"}));
}

#[test]
fn a_hook_that_owns_a_claim_is_merged() {
    let s = Scenario::new();
    let kind = databases(&s, json!({}));
    s.deploy([&kind]);
    let hook = instance(&kind, "db", json!({}))
        .with("/metadata/annotations/helm.sh~1hook", "pre-install,pre-upgrade");
    s.update([&hook, &config_map("a")]).succeeds();
    owned_by(&s, claim("data"), &hook);
    let uid = s.field(&hook, "/metadata/uid");

    s.update([&hook, &config_map("b")]).succeeds();

    assert_eq!(s.field(&hook, "/metadata/uid"), uid);
}

#[test]
fn a_scale_down_that_deletes_claims_needs_consent() {
    let s = Scenario::new();
    let set = |replicas: u32| {
        workload("StatefulSet", "db")
            .with("/spec/replicas", replicas)
            .with("/spec/persistentVolumeClaimRetentionPolicy/whenScaled", "Delete")
            .with("/spec/volumeClaimTemplates", json!([claim("data")]))
    };
    s.deploy([set(2)]);
    s.deploy([set(3)]);
    s.sandbox.config([set(1)]);

    assert_refused(&s, "app.jsonnet", &["from 3 to 1", "--allow-data-loss"]);

    s.sandbox.file("fewer.json", json!({"spec": {"replicas": 2}}).to_string());
    run(&s, "patch sts/db -f fewer.json").fails_with(&["--allow-data-loss"]);
    run(&s, "patch sts/db -f fewer.json --allow-data-loss").succeeds();
    run(&s, "update app.jsonnet --allow-data-loss").succeeds();
    assert_eq!(s.field(&set(1), "/spec/replicas"), 1);
}

#[test]
fn a_secret_that_the_config_still_refers_to_is_collected_only_with_consent() {
    let s = Scenario::new();
    let reference = json!([{"secretRef": {"name": "login", "optional": true}}]);
    let web = deployment("web").with(&format!("{CONTAINER}/envFrom"), reference);
    s.with_flags(&["--gc-tag", &s.namespace]).deploy([&web, &secret("login"), &secret("unused")]);
    s.sandbox.config([&web]);

    run(&s, "update app.jsonnet --gc-tag NS").warns_of(&["login is not collected", "web still refers to it"]);
    assert!(s.exists(&secret("login")) && !s.exists(&secret("unused")));

    run(&s, "update app.jsonnet --gc-tag NS --allow-data-loss").succeeds();
    assert!(!s.exists(&secret("login")));
}
