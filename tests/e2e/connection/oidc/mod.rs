//! `auth-provider: oidc`. The ID tokens are a service account's, which are JWTs that the real server takes.

mod provider;
mod refreshing;
mod saving;

use std::process::Command;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use provider::Provider;
use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::tools::tool;
use crate::harness::{Edit, Outcome, Scenario};

const SETTINGS: &str = "/users/0/user/auth-provider/config";

/// A scenario whose current user has an expired ID token, and the refresh token `refresh-0`.
struct Login {
    scenario: Scenario,
    provider: Provider,
    id_token: String,
}

fn expired_token() -> String {
    format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 1000000000}"#))
}

impl Login {
    fn new() -> Self {
        let (scenario, account) = (Scenario::new(), object("v1", "ServiceAccount", "ann"));
        scenario.create(&account);
        scenario
            .grant(&format!("system:serviceaccount:{}:ann", scenario.namespace), &["get", "list", "create"]);
        let issued = scenario.send("POST", &account, "/token", Some(&json!({"spec": {}})));
        let id_token = issued.text("/status/token").to_owned();
        let login = Self { scenario, provider: Provider::start(&id_token), id_token };
        login.configure(json!({}));
        login
    }

    fn kubeconfig(&self) -> Value {
        let config = json!({
            "idp-issuer-url": format!("https://{}/realm", self.provider.address),
            "idp-certificate-authority": self.provider.certificates.certificate("authority"),
            "client-id": "app",
            "client-secret": "s3 cr:t",
            "id-token": expired_token(),
            "refresh-token": "refresh-0",
        });
        self.scenario
            .kubeconfig()
            .with("/users/0/user", json!({"auth-provider": {"name": "oidc", "config": config}}))
    }

    /// Writes the kubeconfig with these settings changed.
    fn configure(&self, changes: Value) {
        self.scenario
            .sandbox
            .file("kubeconfig", self.kubeconfig().with_fields(SETTINGS, changes).to_string());
    }

    fn update(&self) -> Outcome {
        self.scenario.update((0..8).map(|n| config_map(&format!("map-{n}"))))
    }

    fn kubectl(&self) -> Outcome {
        let mut command = Command::new(tool("kubectl"));
        command.args(["get", "configmaps", "--kubeconfig", "kubeconfig"]).env_clear();
        command.env("HOME", self.scenario.sandbox.path("home")).current_dir(self.scenario.sandbox.path(""));
        command.output().unwrap().into()
    }

    fn saved(&self, name: &str) -> String {
        let kubeconfig: Value = self.scenario.sandbox.read("kubeconfig").parse().unwrap();
        kubeconfig.text(&format!("{SETTINGS}/{name}")).into()
    }

    fn refreshes(&self) -> usize {
        self.provider.state().refreshes
    }
}
