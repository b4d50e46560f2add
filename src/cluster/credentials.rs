//! Turns token files and exec plugins into a plain token or certificate.
//!
//! Left to itself, kube runs a plugin three times for each client, and sends a token file's newline.

use std::io::IsTerminal;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};

use crate::json::text;

/// How long a token file is trusted not to have been rotated.
const TOKEN_FILE_LIFE: Duration = Duration::from_secs(60);

/// Whether asking again might give other credentials.
pub fn can_renew(user: &AuthInfo) -> bool {
    user.exec.is_some() || user.token_file.is_some()
}

/// `user` with its credentials spelt out, and when they expire.
pub async fn obtain(user: &AuthInfo) -> Result<(AuthInfo, Option<SystemTime>), String> {
    let mut user = user.clone();
    let mut token =
        serde_json::to_value(&user).ok().and_then(|fields| fields["token"].as_str().map(String::from));
    let mut expiry = None;
    if let Some(path) = user.token_file.take() {
        token = Some(
            std::fs::read_to_string(&path)
                .map_err(|error| format!("cannot read the token file {path}: {error}"))?,
        );
        expiry = Some(SystemTime::now() + TOKEN_FILE_LIFE);
    }
    token.take_if(|token| token.trim().is_empty());
    let has_certificate = user.client_certificate.is_some() || user.client_certificate_data.is_some();
    if let Some(plugin) = user.exec.take().filter(|_| token.is_none() && !has_certificate) {
        let status = run(&plugin).await?;
        token = status["token"].as_str().map(String::from);
        if let (Some(certificate), Some(key)) =
            (status["clientCertificateData"].as_str(), status["clientKeyData"].as_str())
        {
            user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
            user.client_key_data = Some(BASE64_STANDARD.encode(key).into());
        }
        expiry = text(&status["expirationTimestamp"]).parse::<jiff::Timestamp>().ok().map(SystemTime::from);
    }
    let token = token.as_deref().map(str::trim);
    if token.is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ')) {
        return Err("the token holds characters that cannot be sent".into());
    }
    user.token = token.map(Into::into);
    Ok((user, expiry))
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
    match serde_json::from_slice::<Value>(&output.stdout) {
        Ok(reply) if reply["status"].is_object() => Ok(reply["status"].clone()),
        _ => Err(format!("the credential plugin `{program}` printed no ExecCredential")),
    }
}
