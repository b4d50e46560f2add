//! Objects that another app, a Helm release or an earlier tool has deployed.

use rstest::rstest;
use serde_json::json;

use super::*;
use crate::harness::faults::{Effect, Proxy};
use crate::harness::programs::program;
use crate::harness::tools::tool;

const TAG: &str = "/metadata/labels/kubecfg.ksonnet.io~1garbage-collect-tag";

#[test]
fn another_tags_object_is_written_only_with_consent() {
    let s = Scenario::new();
    write(&s, "shop.json", &[config_map("a")]);
    run(&s, "update shop.json --gc-tag NS-shop").succeeds();
    write(&s, "billing.json", &[config_map("a").with("/data/colour", "blue"), config_map("b")]);

    for tag in [" --gc-tag NS", ""] {
        assert_refused(&s, &format!("billing.json{tag}"), &["-shop", "shop.json", "--take-tag"]);
    }
    s.without_writing(|| run(&s, "replace billing.json")).fails_with(&["--take-tag"]);

    run(&s, "diff billing.json --gc-tag NS --take-tag --save-plan a.plan").differs();
    run(&s, "update --plan a.plan").succeeds();
    assert_eq!(s.field(&config_map("a"), TAG), s.namespace);
}

#[test]
fn an_object_that_another_app_creates_first_is_not_overwritten() {
    let s = Scenario::new();
    write(&s, "theirs.json", &[config_map("a").with("/data/colour", "blue")]);
    let other = s.clone();
    let proxy = Proxy::start(move |call| {
        if call.method == "POST" {
            run(&other, "update theirs.json --gc-tag NS-theirs").succeeds();
        }
        Effect::Pass
    });

    proxy
        .before(&s)
        .with_flags(&["--gc-tag", &s.namespace])
        .update([config_map("a")])
        .fails_with(&["--take-tag"]);

    assert_eq!(s.field(&config_map("a"), "/data/colour"), "blue");
}

#[rstest]
#[case::update("update", config_map("a").with("/data/colour", "blue"))]
#[case::replace("replace", config_map("a").with("/data/colour", "blue"))]
#[case::recreate("update --force", job("a").with(IMAGE, "server:2"))]
#[case::secret("update", secret("a").with("/stringData/word", "new"))]
fn a_forgotten_tag_stays_until_it_is_taken(#[case] command: &str, #[case] changed: Value) {
    let s = Scenario::new();
    let objects = [config_map("a"), job("a"), secret("a").with("/stringData/word", "old")];
    s.with_flags(&["--gc-tag", &s.namespace]).deploy(&objects);
    s.assert_settled(&objects);

    s.sandbox.config([&changed]);
    assert!(!run(&s, &format!("{command} app.jsonnet")).succeeds().changes().is_empty());
    assert_eq!(s.field(&changed, TAG), s.namespace);
    run(&s, "diff app.jsonnet --gc-tag NS --skip-gc").is_silent();

    run(&s, "update app.jsonnet --take-tag").succeeds();
    assert_eq!(s.field(&changed, TAG), Value::Null);
}

#[test]
fn a_helm_release_is_written_or_deleted_only_once_it_is_adopted() {
    let s = Scenario::new();
    s.sandbox.file("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    s.sandbox.file("shop/templates/a.yaml", config_map("a").to_string());
    program(&s.sandbox, tool("helm"), "install shop shop --kubeconfig kubeconfig").succeeds();
    s.sandbox.config([config_map("a")]);

    for flag in ["", " --take-tag"] {
        s.without_writing(|| run(&s, &format!("update app.jsonnet{flag}")))
            .fails_with(&["`shop`", "--adopt helm"]);
    }
    s.without_writing(|| run(&s, "delete app.jsonnet")).fails_with(&["--adopt helm"]);

    run(&s, "update app.jsonnet --adopt helm").succeeds();
    s.deploy([config_map("a").with("/data/colour", "blue")]);
}

#[rstest]
#[case::a_deployer("apply --server-side --field-manager argocd-controller", "argocd-controller")]
#[case::any_other_writer("create", "kubectl-create")]
fn the_last_tools_container_does_not_go_on_beside_ours(#[case] verb: &str, #[case] manager: &str) {
    let s = Scenario::new();
    s.sandbox.file("old.json", deployment("web").with(&format!("{CONTAINER}/name"), "old").to_string());
    program(&s.sandbox, tool("kubectl"), &format!("{verb} -f old.json --kubeconfig kubeconfig")).succeeds();
    s.sandbox.config([deployment("web")]);

    assert_refused(&s, "app.jsonnet", &["`old`", &format!("--adopt {manager}")]);

    run(&s, &format!("update app.jsonnet --adopt {manager}")).succeeds();
    assert_eq!(s.field(&deployment("web"), CONTAINERS).column("name"), json!(["server"]));
}

#[test]
fn garbage_collection_spares_what_another_run_has_written_since() {
    let s = Scenario::new();
    let old = [config_map("old"), secret("old").with("/stringData/word", "one")];
    s.with_flags(&["--gc-tag", &s.namespace]).deploy(old.iter().chain([&config_map("kept")]));
    write(&s, "newer.json", &[old[0].with("/data/colour", "blue"), old[1].with("/stringData/word", "two")]);
    let other = s.clone();
    let no_leases =
        Proxy::start(|call| if call.uri.contains("/leases") { Effect::Fail(403) } else { Effect::Pass });
    let first_deletion = std::sync::Once::new();
    let proxy = Proxy::start(move |call| {
        if call.method == "DELETE" {
            let other = no_leases.before(&other);
            first_deletion
                .call_once(|| _ = run(&other, "update newer.json --gc-tag NS --skip-gc").succeeds());
        }
        Effect::Pass
    });

    let update = proxy.before(&s).with_flags(&["--gc-tag", &s.namespace]).update([config_map("kept")]);

    update.warns_of(&["not collected", "another run has written it"]);
    assert!(old.iter().all(|object| s.exists(object)));
}

#[rstest]
#[case::restored("PUT", "Restoring")]
#[case::deleted("DELETE", "Deleting")]
fn a_rollback_write_whose_reply_is_lost_is_reported(#[case] method: &'static str, #[case] verb: &str) {
    let s = Scenario::new();
    s.deploy([config_map("old")]);
    let has_failed = std::sync::atomic::AtomicBool::new(false);
    let proxy = Proxy::start(move |call| {
        use std::sync::atomic::Ordering::SeqCst;
        if call.is_write() && call.uri.contains("deployments") {
            has_failed.store(true, SeqCst);
        }
        if call.method == method && has_failed.swap(false, SeqCst) {
            Effect::ResetAfter
        } else {
            Effect::Pass
        }
    });
    let objects = [
        config_map("old").with("/data/colour", "blue"),
        config_map("new"),
        deployment("web").with("/spec/replicas", -1),
    ];

    proxy.before(&s).with_flags(&["--rollback"]).update(objects).fails_with(&[&format!("{verb} configmaps")]);

    assert!(!s.exists(&config_map("new")) && s.field(&config_map("old"), "/data/colour") == "red");
}
