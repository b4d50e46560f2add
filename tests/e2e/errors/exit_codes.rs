//! Exit 0 means that all was seen and done.

use std::sync::atomic::{AtomicBool, Ordering};

use rstest::rstest;
use serde_json::Value;

use crate::harness::faults::{Effect, Proxy};
use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

#[rstest]
fn a_built_in_kind_that_cannot_be_listed_fails_the_run(#[values(400, 404, 410, 503)] code: u16) {
    let s = Scenario::new();
    let tag = ["--gc-tag", &s.namespace];
    s.with_flags(&tag).update([config_map("a"), secret("a")]).succeeds();
    let proxy = Proxy::start(
        move |call| if call.uri.contains("/secrets?") { Effect::Fail(code) } else { Effect::Pass },
    );
    let failing = proxy.before(&s);
    let file = s.sandbox.config([config_map("b")]);

    for command in [&["update", file][..], &["diff", file], &["delete"], &["status"]] {
        s.without_writing(|| failing.with_flags(&tag).run(command)).fails_with(&["cannot list secrets"]);
    }
    let report: Value =
        failing.run(&["list", "-o", "json"]).fails_with(&["cannot list secrets"]).stdout.parse().unwrap();
    assert!(
        report.text("/errors/0/message").starts_with("cannot list secrets")
            && report["deployments"].is_null()
    );
}

#[test]
fn a_list_that_has_expired_starts_again() {
    let s = Scenario::new();
    let tagged = s.with_flags(&["--gc-tag", &s.namespace]);
    tagged.update([config_map("a"), secret("a")]).succeeds();
    let has_expired = AtomicBool::new(false);
    let proxy = Proxy::start(move |call| {
        let expires = call.uri.contains("/secrets?") && !has_expired.swap(true, Ordering::SeqCst);
        if expires { Effect::Fail(410) } else { Effect::Pass }
    });

    let deleted = proxy.before(&tagged).run(&["delete"]);

    assert_eq!(deleted.succeeds().changes().len(), 2);
    assert!(!deleted.stderr.contains("secrets (") && !s.exists(&secret("a")), "{deleted}");
}

#[test]
fn status_is_not_healthy_with_a_kind_that_it_may_not_list() {
    let s = Scenario::new();
    let tagged = s.with_flags(&["--gc-tag", &s.namespace]);
    tagged.update([config_map("a"), secret("a")]).succeeds();
    let proxy =
        Proxy::start(|call| if call.uri.contains("/secrets?") { Effect::Fail(403) } else { Effect::Pass });

    let report: Value =
        proxy.before(&tagged).run(&["status", "-o", "json"]).differs().stdout.parse().unwrap();

    assert_eq!(report["objects"].column("state"), serde_json::json!(["ready", "ready"]));
    assert!(report.text("/warnings/0/message").contains("secrets (forbidden)"), "{report}");
}

#[rstest]
#[case("apps/v1", "Deploymnet", "did you mean `Deployment`?")]
#[case("app/v1", "Deployment", "did you mean apiVersion `apps/v1`?")]
#[case("networking.k8s.oi/v1", "Ingress", "did you mean apiVersion `networking.k8s.io/v1`?")]
#[case("policy/v1beta1", "PodDisruptionBudget", "was removed in Kubernetes 1.25")]
fn validate_fails_on_a_built_in_kind_that_the_server_lacks(
    #[case] api_version: &str,
    #[case] kind: &str,
    #[case] advice: &str,
) {
    let s = Scenario::new();
    s.run(&["validate", s.sandbox.config([object(api_version, kind, "a")])])
        .fails_with(&["unknown kind", advice]);
}
