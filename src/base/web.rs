//! What requests to servers other than the cluster have in common.

use std::fmt;
use std::net::IpAddr;

use reqwest::header::{AUTHORIZATION, CONTENT_LENGTH, LOCATION};
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Method, RequestBuilder, Response};
use url::Url;

use super::diagnostic::root_cause;
use super::tls::{self, Trust};

const MAX_REDIRECTS: usize = 10;

/// Starts building a client that follows no redirects. Send its requests with [`send`], which does.
pub fn client(trust: Trust) -> Result<ClientBuilder, String> {
    let tls = trust.client_config().map_err(|error| error.to_string())?;
    Ok(Client::builder()
        .user_agent(concat!("kubemeld/", env!("CARGO_PKG_VERSION")))
        .tls_backend_preconfigured(tls)
        .redirect(Policy::none()))
}

/// What to do at a redirect from HTTPS to plain HTTP.
#[derive(Clone, Copy, PartialEq)]
pub enum Downgrade {
    Refuse,
    Follow,
}

/// Why [`send`] got no reply.
#[derive(Debug)]
pub enum SendError {
    /// The client's error, without the URL, which may hold a password.
    Client(reqwest::Error),
    NotRepeatable,
    RedirectToPlainHttp,
    RedirectOfLogin,
    TooManyRedirects,
}

impl SendError {
    /// Whether the server speaks TLS, with a certificate that we do not trust.
    pub fn is_certificate_error(&self) -> bool {
        matches!(self, Self::Client(error) if tls::is_certificate_error(error))
    }
}

impl From<reqwest::Error> for SendError {
    fn from(error: reqwest::Error) -> Self {
        Self::Client(error.without_url())
    }
}

impl fmt::Display for SendError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Client(error) => f.write_str(&root_cause(error)),
            Self::NotRepeatable => f.write_str("the request cannot be repeated"),
            Self::RedirectToPlainHttp => f.write_str("it redirects from HTTPS to plain HTTP"),
            Self::RedirectOfLogin => f.write_str("it redirects a login to another host"),
            Self::TooManyRedirects => f.write_str("too many redirects"),
        }
    }
}

/// Callers that only show the error take it as text.
impl From<SendError> for String {
    fn from(error: SendError) -> Self {
        error.to_string()
    }
}

/// Sends `request` and follows redirects.
///
/// The `Authorization` header is dropped for good at the first redirect to another origin. reqwest's own
/// handling of redirects would bring it back at the next one.
pub async fn send(request: RequestBuilder, downgrade: Downgrade) -> Result<Response, SendError> {
    let (client, request) = request.build_split();
    let mut request = request?;
    for _ in 0..=MAX_REDIRECTS {
        let attempt = request.try_clone().ok_or(SendError::NotRepeatable)?;
        let reply = client.execute(attempt).await?;
        let location = reply.headers().get(LOCATION).map(|value| String::from_utf8_lossy(value.as_bytes()));
        let Some(next) = location.and_then(|location| request.url().join(&location).ok()) else {
            return Ok(reply);
        };
        match (reply.status().as_u16(), request.method()) {
            (301 | 302, &Method::POST) | (303, &Method::POST | &Method::PUT) => {
                *request.method_mut() = Method::GET;
                *request.body_mut() = None;
                request.headers_mut().remove(CONTENT_LENGTH);
            }
            (301..=303 | 307 | 308, _) => {}
            _ => return Ok(reply),
        }
        if downgrade == Downgrade::Refuse && request.url().scheme() == "https" && next.scheme() != "https" {
            return Err(SendError::RedirectToPlainHttp);
        }
        if next.origin() != request.url().origin() {
            if request.method() == Method::POST && request.body().is_some() {
                return Err(SendError::RedirectOfLogin);
            }
            request.headers_mut().remove(AUTHORIZATION);
        }
        *request.url_mut() = next;
    }
    Err(SendError::TooManyRedirects)
}

/// The cause of a failed request. The URL is left out, since it may hold a password.
pub fn describe(error: reqwest::Error) -> String {
    root_cause(&error.without_url())
}

/// Reads the body of `reply`, and fails if it has more than `max_bytes`.
pub async fn body(mut reply: Response, max_bytes: usize) -> Result<Vec<u8>, String> {
    let too_large = || format!("it is over the size limit of {} MiB", max_bytes >> 20);
    if reply.content_length() > Some(max_bytes as u64) {
        return Err(too_large());
    }
    let mut content = Vec::new();
    while let Some(chunk) = reply.chunk().await.map_err(describe)? {
        content.extend_from_slice(&chunk);
        if content.len() > max_bytes {
            return Err(too_large());
        }
    }
    Ok(content)
}

pub fn is_loopback(host: &str) -> bool {
    if host.eq_ignore_ascii_case("localhost") {
        return true;
    }
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    address.is_ok_and(|address| address.is_loopback())
}

/// Whether a credential that is sent to `url` stays off the network, or is encrypted on it.
pub fn is_safe_for_credentials(url: &Url) -> bool {
    match url.scheme() {
        "https" => true,
        "http" => url.host_str().is_some_and(is_loopback),
        _ => false,
    }
}
