//! kubectl's connection flags.

use std::net::TcpListener;

use rstest::rstest;
use serde_json::json;

use crate::harness::objects::*;
use crate::harness::{ClosedPort, ControlPlane, Edit, Outcome, Scenario};

fn update(scenario: &Scenario, flags: &[&str]) -> Outcome {
    scenario.with_flags(flags).update([config_map("settings")])
}

fn plane_file(name: &str) -> String {
    ControlPlane::shared().folder().join(name).display().to_string()
}

#[test]
fn flags_alone_are_enough() {
    let scenario = Scenario::new();
    let sandbox = &scenario.sandbox;
    let update = sandbox
        .kubemeld(&["-n", &scenario.namespace, "update", sandbox.config([config_map("settings")])])
        .args(["--server", &ControlPlane::shared().url(), "--token", &scenario.token("admin")])
        .args(["--certificate-authority", &plane_file("apiserver.crt"), "--request-timeout", "0"]);
    update.run().succeeds();
    assert!(scenario.exists(&config_map("settings")));
}

#[test]
fn the_server_or_the_cluster_replaces_the_contexts() {
    let (scenario, port, url) = (Scenario::new(), ClosedPort::reserve(), ControlPlane::shared().url());
    let working = scenario.kubeconfig()["clusters"][0].clone();
    let closed = working.with("/cluster/server", format!("https://{}", port.address()));
    scenario.set_kubeconfig("/clusters", json!([closed, working.with("/name", "spare")]));
    update(&scenario, &[]).fails_with(&["refused"]);
    update(&scenario, &["--cluster", "spare"]).succeeds();
    update(&scenario, &["-s", &url]).is_silent();
    update(&scenario, &["--cluster", "spar", "-s", &url]).fails_with(&["`spar`", "`spare`"]);
    scenario.set_kubeconfig("/clusters", json!([]));
    update(&scenario, &["-s", &url, "--insecure-skip-tls-verify"]).is_silent();
}

#[test]
fn the_user_or_the_token_replaces_the_contexts() {
    let scenario = Scenario::new();
    scenario
        .set_kubeconfig("/users/0/user/tokenFile", scenario.sandbox.file("token", scenario.token("admin")));
    update(&scenario, &["--user", "nobody"]).fails_with(&["forbidden", "nobody"]);
    update(&scenario, &["--token", &scenario.token("reader")]).fails_with(&["forbidden", "reader"]);
    update(&scenario, &["--user", "amdin"]).fails_with(&["amdin", "`admin`"]);
    update(&scenario, &["--user=", "--token=", "--context="]).succeeds();
}

#[test]
fn every_request_impersonates() {
    let scenario = Scenario::new();
    scenario.grant("dana", &["get", "list", "create"]);
    let flags =
        ["--as=dana", "--as-uid=7", "--as-group=ops", "--as-group=web", "--as-user-extra=a.test/why=ci"];
    let (outcome, requests) = scenario.requests_during(|| update(&scenario, &flags));
    outcome.succeeds();
    let groups = ["ops", "web", "system:authenticated"];
    let dana = json!({"username": "dana", "uid": "7", "groups": groups, "extra": {"a.test/why": ["ci"]}});
    assert!(!requests.is_empty() && requests.iter().all(|sent| sent.impersonated == dana), "{requests:#?}");
    update(&scenario, &["--as", "erin"]).fails_with(&["forbidden", "erin"]);
}

#[test]
fn certificate_flags_outrank_the_kubeconfigs_data() {
    let scenario = Scenario::new();
    scenario.issue_certificate("carol", None);
    scenario.grant("carol", &["get", "list", "create"]);
    let stale = base64("stale");
    let kubeconfig = scenario
        .kubeconfig()
        .with("/users/0/user", json!({"client-certificate-data": stale, "client-key-data": stale}))
        .with("/clusters/0/cluster/certificate-authority-data", stale);
    scenario.sandbox.file("kubeconfig", kubeconfig.to_string());
    update(&scenario, &[]).fails_with(&["certificate authority", "PEM"]);
    let trusting = scenario.with_flags(&["--certificate-authority", &plane_file("apiserver.crt")]);
    update(&trusting, &["--client-certificate", "carol.crt", "--client-key", "carol.key"]).succeeds();
}

#[test]
fn the_server_name_is_checked_against_the_certificate() {
    let scenario = Scenario::new();
    update(&scenario, &["--tls-server-name", "other.test"]).fails_with(&["certificate", "other.test"]);
    update(&scenario, &["--tls-server-name", "kubernetes.default.svc"]).succeeds();
}

#[test]
fn verification_can_be_skipped_but_not_while_naming_an_authority() {
    let scenario = Scenario::new();
    scenario.set_kubeconfig("/clusters/0/cluster/certificate-authority", plane_file("client-ca.crt"));
    update(&scenario, &["--insecure-skip-tls-verify=false"]).fails_with(&["certificate"]);
    update(&scenario, &["--insecure-skip-tls-verify"]).succeeds();
    scenario.set_kubeconfig("/clusters/0/cluster/insecure-skip-tls-verify", true);
    update(&scenario, &[]).fails_with(&["contradicts"]);
}

#[rstest]
#[case::group_without_user(&["--as-group", "ops"], "--as")]
#[case::two_logins(&["--username", "dana", "--password", "hunter2"], "contradicts")]
#[case::trust(&["--insecure-skip-tls-verify", "--certificate-authority", "ca.crt"], "contradicts")]
#[case::missing_authority(&["--certificate-authority", "absent.crt"], "absent.crt")]
#[case::server(&["--server", "https://two words"], "two words")]
#[case::token(&["--token", "line\nbreak"], "token")]
fn unusable_flags_are_explained(#[case] flags: &[&str], #[case] cause: &str) {
    update(&Scenario::new(), flags).fails_with(&[cause]).is_shorter_than(300);
}

#[test]
fn a_server_that_never_answers_times_out() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("https://{}", silent.local_addr().unwrap());
    let outcome = update(&Scenario::new(), &["--server", &server, "--request-timeout", "50ms"]);
    outcome.fails_with(&[&server, "timed out", "50ms"]);
}

#[rstest]
fn a_rate_limit_loses_no_request(#[values("50", "0", "-1")] rate: &str) {
    let scenario = Scenario::new().with_flags(&["--qps-limit", rate]);
    assert_eq!(scenario.deploy(["a", "b", "c"].map(config_map)).len(), 3);
}
