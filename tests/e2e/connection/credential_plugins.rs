//! Exec plugins, which print a token or a client certificate.

use std::fs;
use std::os::unix::fs::symlink;

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::{ControlPlane, Edit, Outcome, Scenario};

const VERSION: &str = "client.authentication.k8s.io/v1";

/// Logs its request to `runs`, and prints `first` once and `later` from then on.
const SCRIPT: &str =
    r#"if [ -e runs ]; then cat later; else cat first; fi; echo "$KUBERNETES_EXEC_INFO" >>runs"#;

fn plugin(script: &str) -> Value {
    json!({"apiVersion": VERSION, "command": "sh", "args": ["-c", script], "interactiveMode": "IfAvailable"})
}

fn install(scenario: &Scenario, plugin: Value, statuses: [&Value; 2]) {
    for (file, status) in ["first", "later"].into_iter().zip(statuses) {
        let reply = json!({"apiVersion": VERSION, "kind": "ExecCredential", "status": status});
        scenario.sandbox.file(file, reply.to_string());
    }
    scenario.set_kubeconfig("/users/0/user", json!({"exec": plugin}));
}

/// Enough objects for requests to overlap.
fn update(scenario: &Scenario) -> Outcome {
    scenario.update((0..8).map(|n| config_map(&format!("map-{n}"))))
}

fn runs(scenario: &Scenario) -> Vec<Value> {
    let log = fs::read_to_string(scenario.sandbox.path("runs")).unwrap_or_default();
    log.lines().map(|line| line.parse().unwrap()).collect()
}

fn admin(scenario: &Scenario) -> Value {
    json!({"token": scenario.token("admin"), "expirationTimestamp": "2999-01-01T00:00:00Z"})
}

#[test]
fn a_plugin_runs_once_with_its_variables_and_the_clusters_details() {
    let scenario = Scenario::new();
    let settings = json!({"env": [{"name": "SCRIPT", "value": SCRIPT}], "provideClusterInfo": true});
    install(&scenario, plugin(r#"eval "$SCRIPT""#).with_fields("", settings), [&admin(&scenario); 2]);
    assert_eq!(update(&scenario).succeeds().changes().len(), 8);
    let [request] = &runs(&scenario)[..] else { panic!("it ran {} times", runs(&scenario).len()) };
    assert_eq!(request["apiVersion"], VERSION);
    assert_eq!(request["spec"]["interactive"], false);
    assert_eq!(request["spec"]["cluster"]["server"], ControlPlane::shared().url());
    assert!(request["spec"]["cluster"]["certificate-authority-data"].is_string());
}

#[rstest]
#[case::block("", "\n  token: TOKEN\n  expirationTimestamp: 2999-01-01T00:00:00Z")]
#[case::marked("# logged in\n---\n", " {token: 'TOKEN'}\n---\n")]
#[case::folded("\u{feff}", "\r\n  token: >-\r\n    TOKEN\r\n")]
fn a_plugin_may_print_yaml(#[case] start: &str, #[case] status: &str) {
    let scenario = Scenario::new();
    scenario.set_kubeconfig("/users/0/user", json!({"exec": plugin("cat reply")}));
    let status = status.replace("TOKEN", &scenario.token("admin"));
    scenario
        .sandbox
        .file("reply", format!("{start}apiVersion: {VERSION}\nkind: ExecCredential\nstatus:{status}"));
    update(&scenario).succeeds();
}

#[test]
fn an_expiry_in_yaml_is_honoured() {
    let scenario = Scenario::new();
    install(&scenario, plugin(SCRIPT), [&admin(&scenario); 2]);
    let token = scenario.token("admin");
    scenario
        .sandbox
        .file("first", format!("status:\n  token: {token}\n  expirationTimestamp: 2001-01-01T00:00:00Z"));
    update(&scenario).succeeds();
    assert_eq!(runs(&scenario).len(), 2);
}

#[test]
fn a_plugins_certificate_logs_in() {
    let scenario = Scenario::new();
    scenario.issue_certificate("carol", None);
    scenario.grant("carol", &["get", "list", "create"]);
    let [certificate, key] = ["carol.crt", "carol.key"].map(|file| scenario.sandbox.read(file));
    install(
        &scenario,
        plugin(SCRIPT),
        [&json!({"clientCertificateData": certificate, "clientKeyData": key}); 2],
    );
    update(&scenario).succeeds();
    assert_eq!(runs(&scenario).len(), 1);
}

#[rstest]
#[case::expired("/expirationTimestamp", "2001-01-01T00:00:00Z")]
#[case::refused("/token", "revoked")]
fn a_plugin_runs_again_when_its_credential_is_spent(#[case] field: &str, #[case] value: &str) {
    let scenario = Scenario::new();
    install(&scenario, plugin(SCRIPT), [&admin(&scenario).with(field, value), &admin(&scenario)]);
    assert_eq!(update(&scenario).succeeds().changes().len(), 8);
    assert_eq!(runs(&scenario).len(), 2);
}

#[test]
fn a_credential_that_stays_refused_ends_the_run() {
    let scenario = Scenario::new();
    install(&scenario, plugin(SCRIPT), [&json!({"token": "revoked"}); 2]);
    assert!(!update(&scenario).fails_with(&["credentials"]).text().contains("revoked"));
}

#[test]
fn a_token_flag_spares_the_plugin() {
    let scenario = Scenario::new();
    install(&scenario, plugin(SCRIPT), [&json!({"token": "revoked"}); 2]);
    update(&scenario.with_flags(&["--token", &scenario.token("admin")])).succeeds();
    assert_eq!(runs(&scenario).len(), 0);
}

#[test]
fn a_relative_command_lies_beside_the_kubeconfig() {
    let scenario = Scenario::new();
    install(&scenario, plugin(SCRIPT).with("/command", "./sh"), [&admin(&scenario); 2]);
    let file = scenario.sandbox.file("tools/config", scenario.sandbox.read("kubeconfig"));
    symlink("/bin/sh", scenario.sandbox.path("tools/sh")).unwrap();
    update(&scenario.with_flags(&["--kubeconfig", file])).succeeds();
}

#[rstest]
#[case::missing(plugin("").with_fields("", json!({"command": "absent", "installHint": "ask ops"})), &["absent", "ask ops"])]
#[case::failing(plugin("echo 'session ended' >&2; exit 3"), &["session ended", "failed"])]
#[case::not_json(plugin("echo hunter2"), &["ExecCredential"])]
#[case::not_yaml(plugin("echo 'status: [hunter2'"), &["ExecCredential"])]
#[case::no_credential(plugin(SCRIPT), &["token or a certificate"])]
#[case::no_terminal(plugin(SCRIPT).with("/interactiveMode", "Always"), &["terminal"])]
fn a_broken_plugin_is_explained_once(#[case] plugin: Value, #[case] words: &[&str]) {
    let scenario = Scenario::new();
    install(&scenario, plugin, [&json!({"token": ""}); 2]);
    let outcome = update(&scenario);
    assert!(!outcome.fails_with(words).text().contains("hunter2"), "{outcome}");
    assert_eq!(outcome.stderr.matches("credential plugin").count(), 1, "{outcome}");
}
