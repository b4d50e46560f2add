//! Sends requests to one registry, with whatever authorization it asks for.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Client, Request, RequestBuilder, Response, StatusCode};
use serde_json::json;
use tokio::sync::Mutex;
use url::Url;

use super::logins::Login;
use super::token::TokenService;
use crate::base::web::{self, Downgrade};
use crate::external::http;
use crate::external::image::ImageName;
use crate::object::secret;

const REFUSED: &str = "the registry refused the credentials (unauthorized); log in with `docker login`";

/// What a token must allow, as a scope of the token protocol.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Access(String);

impl Access {
    pub fn pull(image: &ImageName) -> Self {
        Self(format!("repository:{}:pull", image.repository))
    }

    pub fn push(image: &ImageName) -> Self {
        Self(format!("repository:{}:pull,push", image.repository))
    }
}

/// The address of one registry, the logins to try there, and the tokens that those have been given.
pub struct RegistrySession {
    /// The root of the registry's API: `SCHEME://HOST/v2/`.
    pub base: Url,
    pub client: &'static Client,
    /// Whether `--insecure-registry` allows plain HTTP.
    is_insecure: bool,
    /// Whether `/v2/` asked for no login.
    is_open: bool,
    logins: Vec<Login>,
    state: Mutex<LoginState>,
}

#[derive(Default)]
struct LoginState {
    /// The token service that the registry has named last. Until it names one, a login is sent as it is.
    service: Option<TokenService>,
    tokens: HashMap<TokenKey, String>,
}

/// The login that a bearer token was issued to, and what the token allows.
#[derive(Clone, PartialEq, Eq, Hash)]
struct TokenKey {
    login_index: usize,
    access: Access,
}

impl RegistrySession {
    /// Asks for `/v2/`, to learn whether the registry speaks TLS and how it wants a login.
    pub async fn open(host: &str, is_insecure: bool, mut logins: Vec<Login>) -> Result<Self, String> {
        let host = if host == "docker.io" { "index.docker.io" } else { host };
        let mut base = Url::parse(&format!("https://{host}/v2/")).map_err(|error| error.to_string())?;
        let client = http::client()?;
        let mut ping = web::send(client.get(base.clone()), Downgrade::Follow).await;
        // As in Docker, HTTPS comes first. A certificate that is not trusted still shows that there is TLS.
        let may_be_plain = is_insecure || base.host_str().is_some_and(web::is_loopback);
        if may_be_plain && ping.as_ref().is_err_and(|error| !error.is_certificate_error()) {
            base = Url::parse(&format!("http://{host}/v2/")).map_err(|error| error.to_string())?;
            ping = web::send(client.get(base.clone()), Downgrade::Follow).await;
        }
        let ping = ping?;
        let is_open = ping.status() != StatusCode::UNAUTHORIZED;
        // A registry that asks for no login may still refuse a stale one.
        if is_open && !logins.contains(&Login::default()) {
            logins.push(Login::default());
        }
        let is_its_own = ping.url().authority() == base.authority();
        let service = if is_its_own { TokenService::named_in(ping.headers()) } else { None };
        let state = LoginState { service, ..LoginState::default() };
        Ok(Self { base, client, is_insecure, is_open, logins, state: state.into() })
    }

    /// Sends `request` with each login in order, and gives the first reply that is neither 401 nor 403.
    /// Failing that it gives the first 403, whose body says more than we can.
    pub async fn send(&self, access: Access, request: RequestBuilder) -> Result<Response, String> {
        let request = request.build().map_err(web::describe)?;
        if !self.is_registry(request.url()) {
            return self.execute(request).await;
        }
        let mut forbidden = None;
        for login_index in 0..self.logins.len() {
            let key = TokenKey { login_index, access: access.clone() };
            let Some(mut reply) = self.attempt(&key, &request).await? else { continue };
            // The token has expired or is too narrow, or `/v2/` did not say that one is needed.
            if reply.status() == StatusCode::UNAUTHORIZED
                && self.is_registry(reply.url())
                && let Some(service) = TokenService::named_in(reply.headers())
            {
                let mut state = self.state.lock().await;
                state.service = Some(service);
                state.tokens.remove(&key);
                drop(state);
                let Some(second) = self.attempt(&key, &request).await? else { continue };
                reply = second;
            }
            match reply.status() {
                StatusCode::UNAUTHORIZED => {}
                StatusCode::FORBIDDEN => forbidden = forbidden.or(Some(reply)),
                _ => return Ok(reply),
            }
        }
        forbidden.ok_or_else(|| REFUSED.into())
    }

    /// Masks every password and token in `text`, since a server's message may quote what it was sent.
    pub async fn without_credentials(&self, text: &str) -> String {
        let secrets_of = |login: &Login| {
            let pair = login.user_and_password().map(|(user, password)| format!("{user}:{password}"));
            json!([login.password, login.identity_token, login.registry_token, pair])
        };
        let logins: Vec<_> = self.logins.iter().map(secrets_of).collect();
        let tokens: Vec<_> = self.state.lock().await.tokens.values().cloned().collect();
        secret::Values::within(&json!([logins, tokens])).scrub(text)
    }

    /// Whether `url` is at this registry. Behind a proxy, a registry without TLS may name itself with `https`.
    fn is_registry(&self, url: &Url) -> bool {
        url.authority() == self.base.authority() && [self.base.scheme(), "https"].contains(&url.scheme())
    }

    /// Sends `request` with the login that `key` names. Gives `None` if the token service rejects that login.
    async fn attempt(&self, key: &TokenKey, request: &Request) -> Result<Option<Response>, String> {
        let mut request = request.try_clone().ok_or("the request cannot be repeated")?;
        let login = &self.logins[key.login_index];
        let mut state = self.state.lock().await;
        let authorization = if !login.registry_token.is_empty() {
            Some(format!("Bearer {}", login.registry_token))
        } else if let Some(token) = state.tokens.get(key) {
            Some(format!("Bearer {token}"))
        } else if let Some(service) = &state.service {
            let may_be_plain = self.is_insecure || self.base.scheme() == "http";
            let Some(token) = service.token(login, &key.access.0, may_be_plain).await? else {
                return Ok(None);
            };
            Some(format!("Bearer {}", state.tokens.entry(key.clone()).or_insert(token)))
        } else if self.is_open && login.password.is_empty() && !login.identity_token.is_empty() {
            // An identity token is for the token service, unless the registry itself asks.
            None
        } else {
            let basic = |(user, password)| BASE64_STANDARD.encode(format!("{user}:{password}"));
            login.user_and_password().map(|pair| format!("Basic {}", basic(pair)))
        };
        drop(state);
        if let Some(authorization) = authorization {
            let value = HeaderValue::try_from(authorization)
                .map_err(|_| "the token holds characters that cannot be sent")?;
            request.headers_mut().insert(AUTHORIZATION, value);
        }
        self.execute(request).await.map(Some)
    }

    /// Sends `request` as it is. Blobs are verified by their digests, so they may come from storage that has no TLS.
    async fn execute(&self, request: Request) -> Result<Response, String> {
        let is_blob = request.url().path_segments().and_then(|mut path| path.nth_back(1)) == Some("blobs");
        let downgrade = if is_blob || self.is_insecure { Downgrade::Follow } else { Downgrade::Refuse };
        Ok(web::send(RequestBuilder::from_parts(self.client.clone(), request), downgrade).await?)
    }
}
