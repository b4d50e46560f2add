//! Getting new tokens from the provider.

use base64::prelude::{BASE64_STANDARD, Engine};
use rstest::rstest;
use serde_json::{Value, json};

use super::provider::Client;
use super::{Login, expired_token};
use crate::harness::objects::*;
use crate::harness::{Edit, Proxy};

#[rstest]
#[case::secret_in_the_header(Client::Header, json!({}))]
#[case::secret_in_the_form(Client::Form, json!({}))]
#[case::empty_secret(Client::Public, json!({"client-secret": ""}))]
#[case::no_secret(Client::Public, json!({"client-secret": null}))]
#[case::no_id_token(Client::Header, json!({"id-token": null}))]
fn kubemeld_and_kubectl_each_go_on_from_the_others_tokens(#[case] client: Client, #[case] changes: Value) {
    let login = Login::new();
    let expire = || {
        let kubeconfig = login.scenario.sandbox.read("kubeconfig");
        login.scenario.sandbox.file("kubeconfig", kubeconfig.replace(&login.id_token, &expired_token()));
    };
    login.provider.state().client = client;
    login.configure(changes);

    assert_eq!(login.update().succeeds().stderr.lines().count(), 8);
    login.update().is_silent();
    login.kubectl().succeeds();
    assert_eq!(login.refreshes(), 1);

    expire();
    login.kubectl().succeeds();
    expire();
    login.update().is_silent();
    assert_eq!(login.refreshes(), 3);
    assert!(login.scenario.sandbox.read("kubeconfig").contains("refresh-token: refresh-3\n"));
}

#[test]
fn a_valid_token_needs_no_provider_and_no_write() {
    let login = Login::new();
    login.configure(json!({"id-token": login.id_token, "idp-issuer-url": null, "refresh-token": null}));
    login.scenario.sandbox.file("kubeconfig.lock", "");
    login.update().succeeds();
}

#[test]
fn a_token_beside_the_provider_outranks_it_as_in_kubectl() {
    let login = Login::new();
    let kubeconfig = login.kubeconfig().with("/users/0/user/token", login.scenario.token("admin"));
    login.scenario.sandbox.file("kubeconfig", kubeconfig.to_string());
    login.update().succeeds();
    login.kubectl().succeeds();
    assert_eq!(login.refreshes(), 0);
}

#[test]
fn a_token_that_ends_during_the_run_is_refreshed_again() {
    let login = Login::new();
    login.provider.state().id_tokens.insert(0, expired_token().into());
    assert_eq!(login.update().succeeds().changes().len(), 8);
    assert_eq!([login.saved("refresh-token"), login.saved("id-token")], ["refresh-2", &login.id_token]);
}

#[test]
fn the_providers_authority_may_be_data_or_a_path_and_needs_no_system_bundle() {
    let login = Login::new();
    let (sandbox, certificates) = (&login.scenario.sandbox, &login.provider.certificates);
    let pem = |name| std::fs::read(certificates.certificate(name)).unwrap();
    login.provider.state().keeps_refresh_token = true;
    sandbox.file("here.crt", pem("authority"));
    sandbox.file("kube/beside.crt", pem("authority"));
    let run = |data: Value, path: Value, bundle: &str| {
        login.configure(json!({"idp-certificate-authority-data": data, "idp-certificate-authority": path}));
        let file = sandbox.file("kube/config", sandbox.read("kubeconfig"));
        let diff =
            login.scenario.kubemeld(&["diff", sandbox.config([config_map("a")]), "--kubeconfig", file]);
        diff.env("SSL_CERT_FILE", bundle).env("SSL_CERT_DIR", "absent").run()
    };
    run(BASE64_STANDARD.encode(pem("authority")).into(), "outranked".into(), "absent").differs();
    run(BASE64_STANDARD.encode(pem("server")).into(), Value::Null, "absent").differs();
    run(Value::Null, "here.crt".into(), "absent").differs();
    run(Value::Null, "beside.crt".into(), "absent").differs();
    run(Value::Null, Value::Null, "here.crt").differs();
    run(Value::Null, Value::Null, "absent").fails_with(&["provider", "SSL_CERT_FILE"]);
    certificates.issue("stranger", "stranger", &[crate::harness::AUTHORITY]);
    run(Value::Null, json!(certificates.certificate("stranger")), "here.crt").fails_with(&["certificate"]);
    assert_eq!(login.refreshes(), 5);
    assert_eq!(login.saved("refresh-token"), "refresh-0");
}

#[test]
fn the_provider_is_reached_through_the_environments_proxy() {
    let login = Login::new();
    let proxy = Proxy::to(login.provider.address);
    login.configure(json!({"idp-issuer-url": "https://server.test/realm/"}));
    let diff = login.scenario.kubemeld(&["diff", login.scenario.sandbox.config([config_map("a")])]);
    diff.env("HTTPS_PROXY", proxy.url()).run().differs();
    assert!(proxy.greetings().starts_with("CONNECT server.test:443 "), "{}", proxy.greetings());
}

#[rstest]
#[case(json!({"refresh-token": "hunter2"}), &["invalid_grant", "log in again"])]
#[case(json!({"client-secret": "hunter2"}), &["invalid_client", "client-secret"])]
#[case(json!({"refresh-token": "", "id-token": "hunter2"}), &["no refresh-token"])]
#[case(json!({"client-id": ""}), &["no client-id"])]
#[case(json!({"idp-issuer-url": "ftp://127.0.0.1"}), &["idp-issuer-url", "https"])]
#[case(json!({"idp-certificate-authority": "gone.crt"}), &["gone.crt"])]
#[case(json!({"idp-certificate-authority-data": "hunter2!"}), &["not base64"])]
#[case(json!({"idp-certificate-authority": "kubeconfig"}), &["no PEM certificate"])]
fn a_failed_refresh_is_explained_once_and_changes_nothing(#[case] changes: Value, #[case] words: &[&str]) {
    let login = Login::new();
    login.configure(changes);
    let before = login.scenario.sandbox.read("kubeconfig");
    let outcome = login.scenario.with_flags(&["-vv"]).update([config_map("a"), config_map("b")]);
    assert!(!outcome.fails_with(words).text().contains("hunter2"), "{outcome}");
    assert_eq!(outcome.stderr.matches("OIDC login of `admin`").count(), 1, "{outcome}");
    assert_eq!(login.scenario.sandbox.read("kubeconfig"), before);
}
