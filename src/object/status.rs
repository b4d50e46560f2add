//! Why a request failed, as the server's Status says, in a form short enough to show.

use std::collections::HashSet;
use std::fmt;

use serde_json::Value;

use super::ObjectRef;
use crate::base::diagnostic::{Diagnostic, Errors, clip};
use crate::format::json::{entries, text};

/// Why a request to the API server failed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ApiError {
    /// The HTTP status, or `None` if the server gave no usable answer.
    pub code: Option<u16>,
    pub message: String,
    /// The path of each field that the server rejects, with the server's message about that field.
    pub causes: Vec<(String, String)>,
    /// Whether an attempt may have taken effect although it seemed to fail. An attempt that got 429 has not.
    pub may_have_acted: bool,
    /// Whether the request was never sent, because the run was interrupted.
    pub cancelled: bool,
}

/// A webhook that does not answer.
#[derive(Clone, Debug, PartialEq)]
pub enum WebhookUnavailable {
    /// The admission webhook of this name does not answer.
    Admission(String),
    Conversion,
}

impl fmt::Display for WebhookUnavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Admission(name) => write!(f, "the webhook {name} is unreachable"),
            Self::Conversion => f.write_str("its conversion webhook does not answer"),
        }
    }
}

impl ApiError {
    /// Makes the error for a request that got no usable answer.
    pub fn unanswered(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    /// Makes the error for a write that was never sent, because the run was interrupted.
    pub fn cancelled() -> Self {
        Self { cancelled: true, ..Self::unanswered("interrupted") }
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled
    }

    /// Makes the error for a reply with this HTTP status. The `body` need not be a Status.
    pub fn from_reply(code: u16, body: &[u8]) -> Self {
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let status_line = match http::StatusCode::from_u16(code) {
            Ok(known) => known.to_string(),
            Err(_) => code.to_string(),
        };
        let message = if code == 401 {
            format!("the server refused the credentials ({status_line})")
        } else if let Some(message) = status["message"].as_str() {
            message.into()
        } else {
            format!("the server answered {status_line}")
        };
        let causes = if code == 422 { distinct_causes(&status) } else { Vec::new() };
        Self { code: Some(code), message, causes, ..Self::default() }
    }

    /// Whether the server answered with this HTTP status.
    pub fn is(&self, code: u16) -> bool {
        self.code == Some(code)
    }

    /// Whether another writer has changed or deleted the object first.
    pub fn is_conflict(&self) -> bool {
        self.is(409) || self.is(404)
    }

    /// Whether the answer is a 404 that names no object, so that the server lacks the resource itself.
    pub fn is_missing_kind(&self) -> bool {
        self.is(404) && self.missing_name().is_none()
    }

    /// Turns this into an error about an object that is not in the config.
    /// A cluster-wide error does not name the object.
    pub fn about(self, object_ref: &ObjectRef) -> Errors {
        if self.is_cluster_wide_error() { self.into() } else { Errors::new(format!("{object_ref}: {self}")) }
    }

    /// Whether every other request would fail alike, so that the error is about no one object.
    pub fn is_cluster_wide_error(&self) -> bool {
        matches!(self.code, None | Some(401))
    }

    /// Whether the object cannot be created since its namespace does not exist.
    pub fn is_missing_namespace(&self) -> bool {
        self.is(404) && self.message.starts_with("namespaces \"")
    }

    /// Whether a 5xx has a cause that another attempt within seconds will not cure.
    pub fn is_permanent(&self) -> bool {
        const PHRASES: [&str; 4] =
            ["conversion webhook", "denied the request", "request is too large", "larger than max"];
        self.unreachable_webhook().is_some()
            || self.is(501)
            || PHRASES.iter().any(|phrase| self.message.contains(phrase))
    }

    /// Gives the reason that an admission webhook or policy stated, if one of them denied the request.
    pub fn admission_denial(&self) -> Option<&str> {
        text_after(&self.message, " denied the request: ")
            .or_else(|| text_after(&self.message, " denied request: "))
    }

    /// Whether the user lacks the right to this verb, so that the object was never looked at.
    pub fn is_unauthorised(&self) -> bool {
        self.is(403) && self.admission_denial().is_none() && self.message.contains("\" cannot ")
    }

    pub fn is_over_quota(&self) -> bool {
        self.is(403) && self.admission_denial().is_none() && self.message.contains("exceeded quota: ")
    }

    /// Gives the name in a message such as `namespaces "shop" not found`.
    pub fn missing_name(&self) -> Option<&str> {
        let (up_to_name, _) = self.message.rsplit_once("\" not found")?;
        up_to_name.rsplit('"').next()
    }

    /// Gives the name of the namespace, if the error is that a namespace does not exist.
    pub fn missing_namespace(&self) -> Option<&str> {
        if self.message.starts_with("namespaces \"") { self.missing_name() } else { None }
    }

    /// Gives the name of a missing object that the rejected object refers to, other than its namespace.
    pub fn missing_reference(&self) -> Option<&str> {
        if let Some(rest) = text_after(&self.message, "no PriorityClass with name ") {
            return rest.split(' ').next();
        }
        if self.missing_namespace().is_some() {
            return None;
        }
        self.missing_name()
    }

    /// Gives the name of the admission webhook that the server could not reach, if that is the cause.
    fn unreachable_webhook(&self) -> Option<&str> {
        let rest = text_after(&self.message, "failed calling webhook \"")?;
        rest.split('"').next()
    }

    /// Gives the webhook that does not answer, if that is the cause. The webhook may answer once its workload is up.
    pub fn unavailable_webhook(&self) -> Option<WebhookUnavailable> {
        if let Some(name) = self.unreachable_webhook() {
            return Some(WebhookUnavailable::Admission(name.into()));
        }
        if self.message.contains("conversion webhook for ") && self.message.contains(" failed: ") {
            return Some(WebhookUnavailable::Conversion);
        }
        None
    }
}

/// Gives what follows the first `phrase` in `message`.
fn text_after<'a>(message: &'a str, phrase: &str) -> Option<&'a str> {
    let (_, rest) = message.split_once(phrase)?;
    Some(rest)
}

/// Gives the field and the message of each cause in `status`, once.
/// The server repeats a cause that both its rules for creating and its rules for updating find.
fn distinct_causes(status: &Value) -> Vec<(String, String)> {
    let mut seen = HashSet::new();
    let mut causes = Vec::new();
    for cause in entries(&status["details"]["causes"]) {
        let field = text(&cause["field"]);
        let message = text(&cause["message"]);
        if seen.insert((field, message)) {
            causes.push((field.into(), without_long_value(message)));
        }
    }
    causes
}

/// Takes a long rejected value out of the message of a cause.
/// The server quotes the value in full, and a pod template runs to pages.
fn without_long_value(message: &str) -> String {
    let Some(rest) = message.strip_prefix("Invalid value: ") else { return message.into() };
    let end_of_value = if rest.starts_with('"') {
        rest.find("\": ")
    } else {
        ["}: ", "]: ", "): "].iter().filter_map(|closing| rest.rfind(closing)).max()
    };
    match end_of_value {
        // The closing character, the colon and the space take three bytes.
        Some(end) if end > 80 => rest[end + 3..].into(),
        _ => message.into(),
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&clip(&self.message, 500))
    }
}

impl From<ApiError> for Errors {
    fn from(error: ApiError) -> Self {
        let mut diagnostic = Diagnostic::new(error.to_string());
        if error.is(401) {
            diagnostic = diagnostic.hint("check the token or certificate, or log in again");
        }
        diagnostic.into()
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("Invalid value: \"a b\": not a key".into(), "Invalid value: \"a b\": not a key")]
    #[case(format!("Invalid value: {{\"a\": [\"{}\"]}}: field is immutable", "x".repeat(99)), "field is immutable")]
    #[case(format!("Invalid value: \"{}\": too long", "x".repeat(99)), "too long")]
    #[case("Required value".into(), "Required value")]
    fn long_values_are_left_out(#[case] message: String, #[case] shown: &str) {
        assert_eq!(without_long_value(&message), shown);
    }
}
