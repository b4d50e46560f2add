//! A reply of the API server, and what its headers say.

use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, header};
use serde::Deserialize;

use crate::object::ApiError;

/// A successful reply of the API server.
pub struct Reply {
    pub body: Bytes,
    /// The texts of the reply's `Warning` headers.
    pub warnings: Vec<String>,
    /// The time of the reply, by the server's clock.
    pub date: Option<jiff::Timestamp>,
}

impl Reply {
    pub(super) fn new(headers: &HeaderMap, body: Bytes) -> Self {
        Self { body, warnings: warnings(headers), date: date(headers) }
    }

    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, ApiError> {
        // The parser's own message may quote the reply.
        serde_json::from_slice(&self.body).map_err(|error| {
            ApiError::unanswered(format!(
                "the server's reply is not the JSON expected (at column {})",
                error.column()
            ))
        })
    }
}

/// The wait that a `Retry-After` header asks for in seconds.
pub(super) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(header::RETRY_AFTER)?.to_str().ok()?;
    text.parse().ok().map(Duration::from_secs)
}

/// The time in a `Date` header.
fn date(headers: &HeaderMap) -> Option<jiff::Timestamp> {
    jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(headers.get(header::DATE)?).ok()
}

/// The texts of all the `Warning` headers.
fn warnings(headers: &HeaderMap) -> Vec<String> {
    headers.get_all(header::WARNING).iter().filter_map(warning_text).collect()
}

/// The quoted text of a header such as `Warning: 299 - "text"`.
fn warning_text(value: &http::HeaderValue) -> Option<String> {
    let header = String::from_utf8_lossy(value.as_bytes());
    let quoted = &header[header.find('"')?..];
    serde_json::Deserializer::from_str(quoted).into_iter().next()?.ok()
}
