//! Turns token files, exec plugins and OIDC logins into a plain token or certificate.
//!
//! Left to itself, kube runs a plugin three times for each client, and sends a token file's newline.

use std::io::IsTerminal;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use rustls::{Error::InconsistentKeys, InconsistentKeys::KeyMismatch};
use serde_json::{Value, json};

use super::oidc::OidcLogin;
use crate::format::json::text;
use crate::format::yaml;

/// How long a token file is trusted not to have been rotated.
const TOKEN_FILE_LIFE: Duration = Duration::from_secs(60);

/// Whether asking again might give other credentials.
pub fn can_renew(user: &AuthInfo) -> bool {
    user.exec.is_some() || user.token_file.is_some()
}

/// The fields of `user` as a kubeconfig has them, its secret ones included.
fn fields_of(user: &AuthInfo) -> Result<Value, String> {
    serde_json::to_value(user).map_err(|error| format!("cannot read the user's credentials: {error}"))
}

/// `user` with its credentials spelt out, and when they expire.
pub async fn obtain(
    user: &AuthInfo,
    oidc: Option<Arc<OidcLogin>>,
) -> Result<(AuthInfo, Option<SystemTime>), String> {
    let mut user = user.clone();
    let mut token = fields_of(&user)?["token"].as_str().map(String::from);
    let mut expiry = None;
    token.take_if(|token| token.trim().is_empty());
    if let Some(path) = user.token_file.take() {
        // The file outranks a token beside it, which serves only if the file cannot.
        match crate::base::text::read_file(path.as_ref()) {
            Ok(text) if !text.trim().is_empty() => token = Some(text),
            _ if token.is_some() => {}
            Ok(_) => return Err(format!("the token file {path} is empty")),
            Err(error) => return Err(format!("cannot read the token file {path}: {error}")),
        }
        expiry = Some(SystemTime::now() + TOKEN_FILE_LIFE);
    }
    // As in kubectl, a token or a password beside the provider outranks it.
    if let Some(login) = oidc.filter(|_| token.is_none() && user.username.is_none()) {
        let (id_token, end) = login.id_token().await?;
        (token, expiry) = (Some(id_token), end);
    }
    let has_certificate = user.client_certificate.is_some() || user.client_certificate_data.is_some();
    let has_login = token.is_some() || has_certificate || user.username.is_some();
    if let Some(plugin) = user.exec.take().filter(|_| !has_login) {
        let status = run(&plugin).await?;
        let field = |name| Some(text(&status[name])).filter(|value| !value.is_empty());
        token = field("token").map(String::from);
        user.client_certificate_data = field("clientCertificateData").map(|pem| BASE64_STANDARD.encode(pem));
        user.client_key_data = field("clientKeyData").map(|pem| BASE64_STANDARD.encode(pem).into());
        expiry = text(&status["expirationTimestamp"]).parse::<jiff::Timestamp>().ok().map(SystemTime::from);
    }
    let token = token.as_deref().map(str::trim);
    if token.is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ')) {
        return Err("the token holds characters that cannot be sent".into());
    }
    user.token = token.map(Into::into);
    Ok((user, expiry))
}

/// The client certificate with its key, if `user` has one.
///
/// kube refuses X.509 version 1, which the server takes and `openssl x509 -req` long wrote by default.
pub fn identity(user: &AuthInfo) -> Result<Option<CertifiedKey>, String> {
    let fields = fields_of(user)?;
    let load = |name: &str| match (fields[format!("{name}-data")].as_str(), fields[name].as_str()) {
        (Some(data), _) => {
            BASE64_STANDARD.decode(data).map(Some).map_err(|_| format!("{name}-data is not base64"))
        }
        (_, Some(path)) => {
            std::fs::read(path).map(Some).map_err(|error| format!("cannot read the {name} {path}: {error}"))
        }
        _ => Ok(None),
    };
    let Some(certificates) = load("client-certificate")? else { return Ok(None) };
    let key = load("client-key")?.ok_or("the client certificate needs a client key")?;
    let chain: Vec<_> = CertificateDer::pem_slice_iter(&certificates).flatten().collect();
    if chain.is_empty() {
        return Err("the client certificate holds no PEM certificate".into());
    }
    let key =
        PrivateKeyDer::from_pem_slice(&key).map_err(|_| "the client key holds no unencrypted PEM key")?;
    let key = rustls::crypto::ring::sign::any_supported_type(&key)
        .map_err(|_| "the client key must be RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519")?;
    let identity = CertifiedKey::new(chain, key);
    if identity.keys_match() == Err(InconsistentKeys(KeyMismatch)) {
        return Err("the client key does not match the client certificate".into());
    }
    Ok(Some(identity))
}

/// The `status` of the ExecCredential that the plugin prints.
async fn run(plugin: &ExecConfig) -> Result<Value, String> {
    let program = plugin.command.as_deref().unwrap_or_default();
    let interactive =
        plugin.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
    if plugin.interactive_mode == Some(ExecInteractiveMode::Always) && !interactive {
        return Err(format!("the credential plugin `{program}` needs a terminal"));
    }
    let mut spec = json!({"interactive": interactive});
    if let Some(cluster) = &plugin.cluster {
        spec["cluster"] = json!(cluster);
    }
    let request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let started = tokio::process::Command::new(program)
        .args(plugin.args.iter().flatten())
        .envs(plugin.env.iter().flatten().filter_map(|entry| Some((entry.get("name")?, entry.get("value")?))))
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .spawn();
    let cannot_run = |error| {
        let hint = plugin.install_hint.as_deref().unwrap_or_default();
        format!("cannot run the credential plugin `{program}`: {error}\n{hint}").trim_end().to_owned()
    };
    let output = started.map_err(cannot_run)?.wait_with_output().await.map_err(cannot_run)?;
    if !output.status.success() {
        return Err(format!("the credential plugin `{program}` failed ({})", output.status));
    }
    let mut reply = first_document(&output.stdout).unwrap_or_default();
    let has = |field| !text(&reply["status"][field]).is_empty();
    if !has("token") && !has("clientCertificateData") {
        return Err(format!(
            "the credential plugin `{program}` printed no ExecCredential with a token or a certificate"
        ));
    }
    Ok(reply["status"].take())
}

/// JSON or YAML. A parser's error is dropped, since it may quote the credential.
fn first_document(output: &[u8]) -> Option<Value> {
    let output = crate::base::text::decode(output).ok()?;
    let as_yaml = || yaml::read(&output).ok()?.into_iter().find(|document| !document.is_null());
    serde_json::from_str(&output).ok().or_else(as_yaml)
}
