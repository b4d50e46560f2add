//! Asks an identity provider for new tokens. Of its replies, no more than an error's code is ever shown.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::{Client, Proxy, RequestBuilder, StatusCode};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::{ID_TOKEN, ProviderSettings, REFRESH_TOKEN};
use crate::base::tls::{Authorities, Trust};
use crate::base::web::{self, Downgrade};
use crate::cluster::proxy;
use crate::format::json::text;

/// A refresh takes at most this many requests: one for discovery, and one for each way of naming the client.
pub const MAX_REQUESTS: u32 = 3;
const MAX_REPLY_BYTES: usize = 1 << 20;
/// The error codes of RFC 6749, the most informative first.
const ERROR_CODES: [&str; 6] = [
    "invalid_grant",
    "invalid_scope",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_client",
    "invalid_request",
];

/// The token endpoint of an identity provider, and the OAuth2 client that asks it.
pub struct Provider {
    client: Client,
    endpoint: Url,
    client_id: String,
    secret: String,
}

impl Provider {
    /// Asks the issuer for its token endpoint. `folder` is the folder of the kubeconfig.
    pub async fn discover(
        settings: &ProviderSettings,
        folder: &Path,
        timeout: Duration,
    ) -> Result<Self, String> {
        let required = |name| settings.get(name).ok_or_else(|| format!("its auth-provider has no {name}"));
        let issuer = required("idp-issuer-url")?;
        let client_id = required("client-id")?.into();
        let url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let url = secure_url(&url, "idp-issuer-url")?;
        // A malformed proxy address is reported here, since `proxy_for` can only ignore it.
        let uri = url.as_str().parse().map_err(|_| "idp-issuer-url is no URL")?;
        proxy::from_environment(&uri)?;
        let builder = web::client(trust(settings, folder)?)?;
        let client =
            builder.proxy(Proxy::custom(proxy_for)).timeout(timeout).build().map_err(web::describe)?;
        let (status, metadata) = exchange(client.get(url.clone()), &url).await?;
        let endpoint = match metadata["token_endpoint"].as_str() {
            Some(endpoint) if status.is_success() => secure_url(endpoint, "the token_endpoint")?,
            _ => {
                let provider = name(&url);
                return Err(format!(
                    "{provider} answered {status} with no token_endpoint; check idp-issuer-url"
                ));
            }
        };
        let secret = settings.get("client-secret").unwrap_or_default().into();
        Ok(Self { client, endpoint, client_id, secret })
    }

    /// Trades `refresh_token` for a new ID token and refresh token. Either may be missing from the result.
    ///
    /// Providers differ in where they want the client named. As Go does, this tries the header and then the form.
    pub async fn redeem(&self, refresh_token: &str) -> Result<ProviderSettings, String> {
        let mut form = vec![("grant_type", "refresh_token"), ("refresh_token", refresh_token)];
        let escape = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let post = || self.client.post(self.endpoint.clone());
        let by_header = post().form(&form).basic_auth(escape(&self.client_id), Some(escape(&self.secret)));
        form.push(("client_id", &self.client_id));
        if !self.secret.is_empty() {
            form.push(("client_secret", &self.secret));
        }
        let by_form = post().form(&form);
        let mut codes = Vec::new();
        let mut last_status = StatusCode::OK;
        for request in [by_header, by_form] {
            let (status, reply) = exchange(request, &self.endpoint).await?;
            if status.is_success() && text(&reply["error"]).is_empty() {
                return Ok(issued_tokens(&reply));
            }
            codes.push(text(&reply["error"]).to_owned());
            last_status = status;
        }
        let provider = name(&self.endpoint);
        let known_code = ERROR_CODES.into_iter().find(|known| codes.iter().any(|code| code == known));
        Err(match known_code {
            Some(code @ "invalid_client") => {
                format!("{provider} refused the client ({code}); check client-id and client-secret")
            }
            Some(code) => format!("{provider} refused the refresh token ({code}); log in again"),
            None => format!("{provider} issued no tokens, and answered {last_status}"),
        })
    }
}

/// The tokens in a token endpoint's reply, under the names that they have in a kubeconfig.
fn issued_tokens(reply: &Value) -> ProviderSettings {
    let mut tokens = HashMap::new();
    for (setting, field) in [(ID_TOKEN, "id_token"), (REFRESH_TOKEN, "refresh_token")] {
        let token = text(&reply[field]);
        if !token.is_empty() {
            tokens.insert(setting.to_owned(), token.to_owned());
        }
    }
    ProviderSettings(tokens)
}

/// The proxy that the environment names for `url`, by the same rules as for the API server.
fn proxy_for(url: &Url) -> Option<String> {
    let uri = url.as_str().parse().ok()?;
    let proxy = proxy::from_environment(&uri).ok()?;
    proxy.map(|proxy| proxy.to_string())
}

/// The provider at `url`, as errors name it.
fn name(url: &Url) -> String {
    format!("the provider {}", url.origin().ascii_serialization())
}

/// Parses a URL that credentials may be sent to. `what` names it in the error.
fn secure_url(text: &str, what: &str) -> Result<Url, String> {
    match Url::parse(text) {
        Ok(url) if web::is_safe_for_credentials(&url) => Ok(url),
        _ => Err(format!("{what} must be an https URL")),
    }
}

/// Sends `request` and parses the reply's body, which is JSON, or from some older providers a form.
async fn exchange(request: RequestBuilder, url: &Url) -> Result<(StatusCode, Value), String> {
    let cannot_reach = |cause| format!("cannot reach {}: {cause}", name(url));
    let reply =
        web::send(request, Downgrade::Refuse).await.map_err(|error| cannot_reach(error.to_string()))?;
    let status = reply.status();
    let body = web::body(reply, MAX_REPLY_BYTES).await.map_err(cannot_reach)?;
    let fields = serde_json::from_slice(&body).unwrap_or_else(|_| form_urlencoded::parse(&body).collect());
    Ok((status, fields))
}

/// The certificate authorities that the settings name for the provider, or else the system's.
fn trust(settings: &ProviderSettings, folder: &Path) -> Result<Trust, String> {
    const SETTING: &str = "idp-certificate-authority";
    let pem = if let Some(data) = settings.get(&format!("{SETTING}-data")) {
        let data: String = data.split_whitespace().collect();
        BASE64_STANDARD.decode(data).map_err(|_| format!("{SETTING}-data is not base64"))?
    } else if let Some(path) = settings.get(SETTING) {
        // kubectl starts this one path at the working directory, though it starts all others at the kubeconfig.
        let read = std::fs::read(path).or_else(|error| std::fs::read(folder.join(path)).map_err(|_| error));
        read.map_err(|error| format!("cannot read the {SETTING} {path}: {error}"))?
    } else {
        return Ok(Trust::System);
    };
    Authorities::from_pem(&pem)
        .map(Trust::Only)
        .ok_or_else(|| format!("the {SETTING} holds no PEM certificate"))
}
