//! Credentials that the shared control plane accepts, and kubeconfigs that use them.

use std::process::Command;

use serde_json::Value;

use super::{ControlPlane, Edit, Outcome, Scenario};

impl Scenario {
    /// The token of admin, reader or nobody.
    pub fn token(&self, user: &str) -> String {
        format!("{user}-{}", self.uid)
    }

    /// Writes the usual kubeconfig with one change.
    pub fn set_kubeconfig(&self, pointer: &str, value: impl Into<Value>) {
        self.sandbox.file("kubeconfig", self.kubeconfig().with(pointer, value).to_string());
    }

    /// Writes `USER.crt` and `USER.key`. With no `extensions`, OpenSSL before 3.2 makes an X.509 version 1.
    pub fn issue_certificate(&self, user: &str, extensions: Option<&str>) {
        let openssl = |args: &str| {
            let mut command = Command::new("openssl");
            command.args(args.split_whitespace()).current_dir(self.sandbox.path(""));
            Outcome::from(command.output().unwrap()).succeeds();
        };
        for file in ["client-ca.crt", "client-ca.key"] {
            std::fs::copy(ControlPlane::shared().folder().join(file), self.sandbox.path(file)).unwrap();
        }
        let extensions = extensions.map(|text| format!("-extfile {}", self.sandbox.file("usage.cnf", text)));
        openssl(&format!("ecparam -genkey -name prime256v1 -out {user}.key"));
        openssl(&format!("req -new -key {user}.key -subj /CN={user} -out {user}.csr"));
        openssl(&format!(
            "x509 -req -sha256 -in {user}.csr -CA client-ca.crt -CAkey client-ca.key -set_serial 1 \
             -out {user}.crt {}",
            extensions.unwrap_or_default()
        ));
    }
}
