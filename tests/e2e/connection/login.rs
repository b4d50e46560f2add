//! Finding the server and proving who we are.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::{ClosedPort, ControlPlane, Edit, Outcome, Sandbox, Scenario};

fn update_with(scenario: &Scenario, kubeconfig: Value) -> Outcome {
    scenario.sandbox.file("kubeconfig", kubeconfig.to_string());
    scenario.update([config_map("settings")])
}

#[test]
fn the_flag_outranks_the_variable_which_outranks_the_file_at_home() {
    let scenario = Scenario::new();
    let sandbox = &scenario.sandbox;
    let update = |name| sandbox.kubemeld(&["update", sandbox.config([config_map(name)])]);
    let powerless = scenario.kubeconfig().with("/current-context", "nobody").to_string();

    sandbox.file("home/.kube/config", scenario.kubeconfig().to_string());
    update("home").run().succeeds();
    sandbox.file("home/.kube/config", powerless);
    update("variable").env("KUBECONFIG", "kubeconfig").run().succeeds();
    update("flag")
        .env("KUBECONFIG", "home/.kube/config")
        .args(["--kubeconfig", "kubeconfig"])
        .run()
        .succeeds();
    assert!(["home", "variable", "flag"].iter().all(|name| scenario.exists(&config_map(name))));
}

#[test]
fn having_no_kubeconfig_is_explained() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.run(&["update", sandbox.config([config_map("settings")])]);
    outcome.fails_with(&["kubeconfig"]).is_shorter_than(500);
}

#[test]
fn an_unknown_context_is_named() {
    Scenario::new()
        .as_user("prodution")
        .update([config_map("settings")])
        .fails_with(&["context", "prodution"]);
}

#[test]
fn an_unreachable_server_is_named() {
    let (scenario, port) = (Scenario::new(), ClosedPort::reserve());
    let address = port.address().to_string();
    let kubeconfig = scenario.kubeconfig().with("/clusters/0/cluster/server", format!("https://{address}"));
    update_with(&scenario, kubeconfig).fails_with(&[&address, "refused"]).is_shorter_than(500);
}

#[test]
fn a_server_with_an_untrusted_certificate_is_refused() {
    let scenario = Scenario::new();
    let unrelated = json!(ControlPlane::shared().folder().join("client-ca.crt"));
    let kubeconfig = scenario.kubeconfig().with("/clusters/0/cluster/certificate-authority", unrelated);
    update_with(&scenario, kubeconfig).fails_with(&["certificate"]).is_shorter_than(500);
}

#[test]
fn a_refused_token_is_reported_but_not_printed() {
    let scenario = Scenario::new();
    let outcome =
        update_with(&scenario, scenario.kubeconfig().with("/users/0/user/token", "revoked-last-week"));
    outcome.fails_with(&["credential"]).is_shorter_than(500);
    assert!(!outcome.text().contains("revoked-last-week"), "{outcome}");
}

#[rstest]
#[case::with_extensions(Some("extendedKeyUsage = clientAuth"))]
#[case::without(None)]
fn a_client_certificate_logs_in(#[case] extensions: Option<&str>) {
    let scenario = Scenario::new();
    scenario.issue_certificate("carol", extensions);
    scenario.grant("carol", &["get", "list", "create"]);

    let user = json!({"client-certificate": "carol.crt", "client-key": "carol.key"});
    update_with(&scenario, scenario.kubeconfig().with("/users/0/user", user)).succeeds();
    assert!(scenario.exists(&config_map("settings")));
}

#[rstest]
#[case::no_key(json!({"client-certificate": "carol.crt"}), "needs a client key")]
#[case::missing(json!({"client-certificate": "gone.crt", "client-key": "carol.key"}), "gone.crt")]
#[case::swapped(json!({"client-certificate": "carol.key", "client-key": "carol.crt"}), "no PEM certificate")]
#[case::mismatched(json!({"client-certificate": "carol.crt", "client-key": "client-ca.key"}), "does not match")]
fn an_unusable_client_certificate_is_explained(#[case] user: Value, #[case] cause: &str) {
    let scenario = Scenario::new();
    scenario.issue_certificate("carol", Some("extendedKeyUsage = clientAuth"));
    let outcome = update_with(&scenario, scenario.kubeconfig().with("/users/0/user", user));
    outcome.fails_with(&[cause]).is_shorter_than(300);
}

#[test]
fn a_token_file_outranks_a_token_which_serves_if_the_file_cannot() {
    let scenario = Scenario::new();
    let update = |user| update_with(&scenario, scenario.kubeconfig().with("/users/0/user", user));
    scenario.sandbox.file("token", format!("\u{feff}{}\r\n", scenario.token("admin")));
    update(json!({"token": "stale", "tokenFile": "token"})).succeeds();
    update(json!({"token": scenario.token("admin"), "tokenFile": "absent"})).is_silent();
    update(json!({"tokenFile": "absent"})).fails_with(&["token file", "absent"]);
    update(json!({"tokenFile": scenario.sandbox.file("blank", "\n")})).fails_with(&["blank", "empty"]);
}

#[test]
fn in_a_pod_its_namespace_serves_a_kubeconfig_that_names_none() {
    let (scenario, address) = (Scenario::new(), ControlPlane::shared().address);
    scenario.set_kubeconfig("/contexts/0/context/namespace", "");
    scenario.sandbox.file("account/token", "unused");
    scenario.sandbox.file("account/namespace", &scenario.namespace);
    let update = scenario
        .kubemeld(&["update", scenario.sandbox.config([config_map("settings")])])
        .env("KUBERNETES_SERVICE_HOST", address.ip().to_string())
        .env("KUBERNETES_SERVICE_PORT", address.port().to_string())
        .env("KUBEMELD_SERVICE_ACCOUNT_DIR", "account");
    update.run().succeeds();
    assert!(scenario.exists(&config_map("settings")));
}

#[test]
fn in_a_pod_the_service_account_gives_the_credential_and_the_namespace() {
    let (scenario, plane) = (Scenario::new(), ControlPlane::shared());
    let account = object("v1", "ServiceAccount", "deployer");
    scenario.create(&account);
    scenario
        .grant(&format!("system:serviceaccount:{}:deployer", scenario.namespace), &["get", "list", "create"]);
    let issued = scenario.send("POST", &account, "/token", Some(&json!({"spec": {}})));

    let pod = Sandbox::new();
    pod.file("account/token", issued.text("/status/token"));
    pod.file("account/namespace", &scenario.namespace);
    pod.file("account/ca.crt", std::fs::read(plane.folder().join("apiserver.crt")).unwrap());
    let update = pod
        .kubemeld(&["update", pod.config([config_map("settings")])])
        .env("KUBERNETES_SERVICE_HOST", plane.address.ip().to_string())
        .env("KUBERNETES_SERVICE_PORT", plane.address.port().to_string())
        .env("KUBEMELD_SERVICE_ACCOUNT_DIR", pod.path("account"));
    update.run().succeeds();
    assert!(scenario.exists(&config_map("settings")));
}
