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

/// A user whose credentials are a plain token, password or certificate.
pub struct Credentials {
    pub user: AuthInfo,
    /// When the credentials must be obtained again, if ever.
    pub expiry: Option<SystemTime>,
}

/// Whether asking again might give other credentials.
pub fn can_renew(user: &AuthInfo) -> bool {
    user.exec.is_some() || user.token_file.is_some()
}

/// The fields of `user` as a kubeconfig has them, its secret ones included.
fn fields_of(user: &AuthInfo) -> Result<Value, String> {
    serde_json::to_value(user).map_err(|error| format!("cannot read the user's credentials: {error}"))
}

/// Reads the token file of `user`, refreshes its OIDC login or runs its exec plugin, in kubectl's order of precedence.
pub async fn obtain(user: &AuthInfo, oidc: Option<Arc<OidcLogin>>) -> Result<Credentials, String> {
    let mut user = user.clone();
    let mut token = match fields_of(&user)?["token"].as_str() {
        Some(token) if !token.trim().is_empty() => Some(token.to_owned()),
        _ => None,
    };
    let mut expiry = None;
    if let Some(path) = user.token_file.take() {
        // The file outranks a token beside it, which is used only if the file cannot be.
        match crate::base::text::read_file(path.as_ref()) {
            Ok(text) if !text.trim().is_empty() => token = Some(text),
            _ if token.is_some() => {}
            Ok(_) => return Err(format!("the token file {path} is empty")),
            Err(error) => return Err(format!("cannot read the token file {path}: {error}")),
        }
        expiry = Some(SystemTime::now() + TOKEN_FILE_LIFE);
    }
    // As in kubectl, a token or a password beside the provider outranks it.
    if let Some(login) = oidc
        && token.is_none()
        && user.username.is_none()
    {
        let id_token = login.id_token().await?;
        token = Some(id_token.token);
        expiry = id_token.expiry;
    }
    let has_certificate = user.client_certificate.is_some() || user.client_certificate_data.is_some();
    let has_login = token.is_some() || has_certificate || user.username.is_some();
    // The plugin is taken out even if it is not needed, so that kube does not run it.
    let plugin = user.exec.take();
    if let Some(plugin) = plugin
        && !has_login
    {
        let status = run_plugin(&plugin).await?;
        let field = |name: &str| status[name].as_str().filter(|value| !value.is_empty());
        token = field("token").map(String::from);
        user.client_certificate_data = field("clientCertificateData").map(|pem| BASE64_STANDARD.encode(pem));
        user.client_key_data = field("clientKeyData").map(|pem| BASE64_STANDARD.encode(pem).into());
        expiry = text(&status["expirationTimestamp"]).parse::<jiff::Timestamp>().ok().map(SystemTime::from);
    }
    let token = token.as_deref().map(str::trim);
    if token.is_some_and(|token| !fits_in_a_header(token)) {
        return Err("the token holds characters that cannot be sent".into());
    }
    user.token = token.map(Into::into);
    Ok(Credentials { user, expiry })
}

fn fits_in_a_header(token: &str) -> bool {
    token.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ')
}

/// The client certificate with its key, if `user` has one.
///
/// kube refuses X.509 version 1, which the server takes and `openssl x509 -req` long wrote by default.
pub fn identity(user: &AuthInfo) -> Result<Option<CertifiedKey>, String> {
    let fields = fields_of(user)?;
    let Some(certificates) = load_pem(&fields, "client-certificate")? else { return Ok(None) };
    let key = load_pem(&fields, "client-key")?.ok_or("the client certificate needs a client key")?;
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

/// The content of a user's field `NAME-data`, or else of the file that its field `NAME` names.
fn load_pem(fields: &Value, name: &str) -> Result<Option<Vec<u8>>, String> {
    if let Some(data) = fields[format!("{name}-data")].as_str() {
        let pem = BASE64_STANDARD.decode(data).map_err(|_| format!("{name}-data is not base64"))?;
        return Ok(Some(pem));
    }
    let Some(path) = fields[name].as_str() else { return Ok(None) };
    let pem = std::fs::read(path).map_err(|error| format!("cannot read the {name} {path}: {error}"))?;
    Ok(Some(pem))
}

/// Runs an exec plugin, and gives the `status` of the ExecCredential that it prints.
async fn run_plugin(plugin: &ExecConfig) -> Result<Value, String> {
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
    let mut command = tokio::process::Command::new(program);
    command.args(plugin.args.iter().flatten());
    for variable in plugin.env.iter().flatten() {
        if let Some(name) = variable.get("name")
            && let Some(value) = variable.get("value")
        {
            command.env(name, value);
        }
    }
    command
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped());
    let cannot_run = |error| {
        let hint = plugin.install_hint.as_deref().unwrap_or_default();
        format!("cannot run the credential plugin `{program}`: {error}\n{hint}").trim_end().to_owned()
    };
    let child = command.spawn().map_err(cannot_run)?;
    let output = child.wait_with_output().await.map_err(cannot_run)?;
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

/// Parses a plugin's output as JSON or YAML. A parser's error is dropped, since it may quote the credential.
fn first_document(output: &[u8]) -> Option<Value> {
    let output = crate::base::text::decode(output).ok()?;
    if let Ok(document) = serde_json::from_str(&output) {
        return Some(document);
    }
    let documents = yaml::read(&output).ok()?;
    documents.into_iter().find(|document| !document.is_null())
}
