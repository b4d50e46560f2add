//! Asks an identity provider for new tokens. Of its replies, no more than an error's code is ever shown.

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

/// Discovery, and the two ways of naming the client.
pub const MAX_REQUESTS: u32 = 3;
const MAX_REPLY_BYTES: usize = 1 << 20;
/// RFC 6749's, the most telling first.
const ERROR_CODES: [&str; 6] = [
    "invalid_grant",
    "invalid_scope",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_client",
    "invalid_request",
];

pub struct Provider {
    client: Client,
    endpoint: Url,
    client_id: String,
    secret: String,
}

impl Provider {
    /// `folder` is the kubeconfig's.
    pub async fn discover(
        settings: &ProviderSettings,
        folder: &Path,
        timeout: Duration,
    ) -> Result<Self, String> {
        let required = |name| settings.get(name).ok_or_else(|| format!("its auth-provider has no {name}"));
        let (issuer, client_id) = (required("idp-issuer-url")?, required("client-id")?.into());
        let url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let url = private_url(&url, "idp-issuer-url")?;
        proxy::from_environment(&url.as_str().parse().map_err(|_| "idp-issuer-url is no URL")?)?;
        let proxies = Proxy::custom(|url| {
            proxy::from_environment(&url.as_str().parse().ok()?).ok()?.map(|proxy| proxy.to_string())
        });
        let client = web::client(trust(settings, folder)?)?.proxy(proxies).timeout(timeout);
        let client = client.build().map_err(web::describe)?;
        let (status, metadata) = exchange(client.get(url.clone()), &url).await?;
        let Some(endpoint) = metadata["token_endpoint"].as_str().filter(|_| status.is_success()) else {
            return Err(format!(
                "{} answered {status} with no token_endpoint; check idp-issuer-url",
                name(&url)
            ));
        };
        let secret = settings.get("client-secret").unwrap_or_default().into();
        Ok(Self { client, endpoint: private_url(endpoint, "the token_endpoint")?, client_id, secret })
    }

    /// The tokens that were issued, by their names in a kubeconfig. Either may be missing.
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
        let (mut codes, mut last_status) = (Vec::new(), StatusCode::OK);
        for request in [by_header, post().form(&form)] {
            let (status, reply) = exchange(request, &self.endpoint).await?;
            if status.is_success() && text(&reply["error"]).is_empty() {
                let tokens = [(ID_TOKEN, "id_token"), (REFRESH_TOKEN, "refresh_token")].into_iter();
                let tokens = tokens.map(|(ours, theirs)| (ours.to_owned(), text(&reply[theirs]).to_owned()));
                return Ok(ProviderSettings(tokens.filter(|(_, token)| !token.is_empty()).collect()));
            }
            codes.push(text(&reply["error"]).to_owned());
            last_status = status;
        }
        let provider = name(&self.endpoint);
        Err(match ERROR_CODES.into_iter().find(|known| codes.iter().any(|code| code == known)) {
            Some(code @ "invalid_client") => {
                format!("{provider} refused the client ({code}); check client-id and client-secret")
            }
            Some(code) => format!("{provider} refused the refresh token ({code}); log in again"),
            None => format!("{provider} issued no tokens, and answered {last_status}"),
        })
    }
}

fn name(url: &Url) -> String {
    format!("the provider {}", url.origin().ascii_serialization())
}

fn private_url(text: &str, what: &str) -> Result<Url, String> {
    Url::parse(text)
        .ok()
        .filter(web::is_safe_for_credentials)
        .ok_or_else(|| format!("{what} must be an https URL"))
}

/// The body is JSON, or from some older providers a form.
async fn exchange(request: RequestBuilder, url: &Url) -> Result<(StatusCode, Value), String> {
    let broken = |cause| format!("cannot reach {}: {cause}", name(url));
    let reply = web::send(request, Downgrade::Refuse).await.map_err(|error| broken(error.to_string()))?;
    let status = reply.status();
    let body = web::body(reply, MAX_REPLY_BYTES).await.map_err(broken)?;
    Ok((status, serde_json::from_slice(&body).unwrap_or_else(|_| form_urlencoded::parse(&body).collect())))
}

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
