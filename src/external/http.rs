//! Downloads one URL, through the proxies that the environment names.

use std::sync::OnceLock;

use reqwest::redirect::Policy;
use reqwest::{Client, StatusCode};
use url::Url;

use super::{MAX_DOWNLOAD_BYTES, too_large};
use crate::base::diagnostic::root_cause;

pub const USER_AGENT: &str = concat!("kubemeld/", env!("CARGO_PKG_VERSION"));
const MAX_REDIRECTS: usize = 10;

pub fn client() -> Result<&'static Client, String> {
    static CLIENT: OnceLock<Result<Client, String>> = OnceLock::new();
    let redirects = || {
        Policy::custom(|attempt| match attempt.previous() {
            previous if previous.len() > MAX_REDIRECTS => attempt.error("too many redirects"),
            [.., last] if last.scheme() == "https" && attempt.url().scheme() != "https" => {
                attempt.error("it redirects from HTTPS to plain HTTP")
            }
            _ => attempt.follow(),
        })
    };
    let build = || Client::builder().user_agent(USER_AGENT).redirect(redirects()).build().map_err(describe);
    CLIENT.get_or_init(build).as_ref().map_err(String::clone)
}

/// The URL may hold a password, so it is left out.
fn describe(error: reqwest::Error) -> String {
    root_cause(&error.without_url())
}

/// `None` if the server has no such file.
pub async fn download(url: &Url) -> Result<Option<Vec<u8>>, String> {
    let mut reply = client()?.get(url.clone()).send().await.map_err(describe)?;
    match reply.status() {
        StatusCode::OK if reply.content_length() > Some(MAX_DOWNLOAD_BYTES as u64) => return Err(too_large()),
        StatusCode::OK => {}
        StatusCode::NOT_FOUND => return Ok(None),
        status => return Err(format!("the server answered {status}")),
    }
    let mut content = Vec::new();
    while let Some(chunk) = reply.chunk().await.map_err(describe)? {
        content.extend_from_slice(&chunk);
        if content.len() > MAX_DOWNLOAD_BYTES {
            return Err(too_large());
        }
    }
    Ok(Some(content))
}
