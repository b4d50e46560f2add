//! Reading and merging kubeconfig files.

use std::fs;

use rstest::rstest;
use serde_json::json;

use crate::harness::objects::*;
use crate::harness::{ControlPlane, Edit, Sandbox, Scenario};

fn authority() -> Vec<u8> {
    fs::read(ControlPlane::shared().folder().join("apiserver.crt")).unwrap()
}

#[test]
fn a_list_is_merged_with_the_first_definition_winning_and_paths_beside_their_file() {
    let scenario = Scenario::new();
    let (sandbox, whole) = (&scenario.sandbox, scenario.kubeconfig());
    let users = json!({"current-context": "", "users": [{"name": "admin", "user": {"tokenFile": "token"}}]});
    sandbox.file("users/config", users.to_string());
    sandbox.file("users/token", scenario.token("admin"));
    sandbox.file(
        "clusters/config",
        whole.with("/clusters/0/cluster/certificate-authority", "ca.crt").to_string(),
    );
    sandbox.file("clusters/ca.crt", authority());
    let outranked = whole.with("/current-context", "nobody").with("/users/0/user/token", "stale");
    sandbox.file("last", outranked.to_string());
    sandbox.file("empty", "");

    let update = sandbox.kubemeld(&["update", sandbox.config([config_map("settings")])]);
    update.env("KUBECONFIG", "absent::empty:users/config:clusters/config:last").run().succeeds();
    assert!(scenario.exists(&config_map("settings")));
}

#[test]
fn empty_settings_and_wrapped_base64_are_read_as_kubectl_reads_them() {
    let scenario = Scenario::new();
    let mut wrapped = base64(authority());
    wrapped.insert(76, '\n');
    let cluster =
        json!({"certificate-authority": "", "certificate-authority-data": wrapped, "proxy-url": ""});
    let user = json!({"as": "", "username": "", "password": "", "tokenFile": "", "client-key-data": "", "exec": null});
    let kubeconfig = scenario
        .kubeconfig()
        .with_fields("/clusters/0/cluster", cluster)
        .with_fields("/users/0/user", user)
        .with("/contexts/1/context", json!({"namespace": "only"}));
    scenario.sandbox.file("kubeconfig", format!("\u{feff}{kubeconfig:#}").replace('\n', "\r\n"));
    scenario.deploy([config_map("settings")]);
}

#[rstest]
#[case::broken("users: [{token: hunter2", &["config", "line"])]
#[case::something_else("kind: Secret\ndata: hunter2", &["config", "something else"])]
#[case::no_server("clusters: [{name: c}]\nusers: [{name: u}]", &["`c`", "no server"])]
#[case::missing_user("clusters: [{name: c}]", &["no user `u`"])]
#[case::wrong_type("clusters: [{name: c}]\nusers: [{name: u, user: {as-groups: hunter2}}]", &["`u`", "sequence"])]
fn a_bad_file_is_explained_without_quoting_it(#[case] content: &str, #[case] words: &[&str]) {
    let sandbox = Sandbox::new();
    let context = "current-context: x\ncontexts: [{name: x, context: {cluster: c, user: u}}]\n";
    let file = sandbox.file("config", format!("{context}{content}"));
    let outcome = sandbox.run(&["diff", sandbox.config([config_map("a")]), "--kubeconfig", file]);
    assert!(!outcome.fails_with(words).is_shorter_than(300).stderr.contains("hunter2"), "{outcome}");
}

#[test]
fn a_file_that_the_flag_names_must_exist() {
    let scenario = Scenario::new().with_flags(&["--kubeconfig", "absent"]);
    scenario.diff([config_map("a")]).fails_with(&["kubeconfig", "absent"]);
}
