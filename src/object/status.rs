//! Why a request failed, as the server's Status says, in a form short enough to show.

use std::collections::HashSet;
use std::fmt;

use serde_json::Value;

use super::ObjectRef;
use crate::base::diagnostic::{Diagnostic, Errors, clip};
use crate::format::json::{entries, text};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ApiError {
    /// The HTTP status, or `None` if the server gave no usable answer.
    pub code: Option<u16>,
    pub message: String,
    /// The fields that the server objects to, each with its objection.
    pub causes: Vec<(String, String)>,
    /// Whether an attempt may have taken effect unseen. One that got 429 has not.
    pub may_have_acted: bool,
    /// Whether the request was never sent, because the run was interrupted.
    pub cancelled: bool,
}

/// A webhook that does not answer.
#[derive(Clone, Debug, PartialEq)]
pub enum WebhookUnavailable {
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
    pub fn unanswered(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    /// For a write that was never sent, because the run was interrupted.
    pub fn cancelled() -> Self {
        Self { cancelled: true, ..Self::unanswered("interrupted") }
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled
    }

    pub fn from_reply(code: u16, body: &[u8]) -> Self {
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let reason =
            http::StatusCode::from_u16(code).map_or_else(|_| code.to_string(), |code| code.to_string());
        let message = match status["message"].as_str() {
            _ if code == 401 => format!("the server refused the credentials ({reason})"),
            Some(message) => message.into(),
            None => format!("the server answered {reason}"),
        };
        // The server repeats each cause that both its create and its update rules find.
        let mut seen = HashSet::new();
        let causes = entries(&status["details"]["causes"])
            .iter()
            .map(|cause| (text(&cause["field"]), text(&cause["message"])))
            .filter(|cause| code == 422 && seen.insert(*cause))
            .map(|(field, message)| (field.into(), without_long_value(message)));
        Self { code: Some(code), message, causes: causes.collect(), ..Self::default() }
    }

    pub fn is(&self, code: u16) -> bool {
        self.code == Some(code)
    }

    /// Whether another writer has changed or deleted the object first.
    pub fn is_conflict(&self) -> bool {
        self.is(409) || self.is(404)
    }

    pub fn is_missing_kind(&self) -> bool {
        self.is(404) && self.missing_name().is_none()
    }

    /// As an error about an object that is not in the config.
    pub fn about(self, object_ref: &ObjectRef) -> Errors {
        if self.is_cluster_wide_error() { self.into() } else { Errors::new(format!("{object_ref}: {self}")) }
    }

    /// Whether every other request would fail alike, so that the error is about no one object.
    pub fn is_cluster_wide_error(&self) -> bool {
        matches!(self.code, None | Some(401))
    }

    /// Whether a 5xx has a cause that another attempt within seconds will not cure.
    pub fn is_permanent(&self) -> bool {
        const PHRASES: [&str; 4] =
            ["conversion webhook", "denied the request", "request is too large", "larger than max"];
        self.unreachable_webhook().is_some()
            || self.is(501)
            || PHRASES.iter().any(|phrase| self.message.contains(phrase))
    }

    /// What an admission webhook or policy gave as its reason, if one of them refused.
    pub fn admission_denial(&self) -> Option<&str> {
        [" denied the request: ", " denied request: "]
            .iter()
            .find_map(|lead| Some(self.message.split_once(lead)?.1))
    }

    /// Whether the user lacks the right to this verb, so that the object was never looked at.
    pub fn is_unauthorised(&self) -> bool {
        self.is(403) && self.admission_denial().is_none() && self.message.contains("\" cannot ")
    }

    pub fn is_over_quota(&self) -> bool {
        self.is(403) && self.admission_denial().is_none() && self.message.contains("exceeded quota: ")
    }

    /// The name in a message such as `namespaces "shop" not found`.
    pub fn missing_name(&self) -> Option<&str> {
        self.message.rsplit_once("\" not found")?.0.rsplit('"').next()
    }

    pub fn missing_namespace(&self) -> Option<&str> {
        self.missing_name().filter(|_| self.message.starts_with("namespaces \""))
    }

    /// The name of a missing object that the refused one refers to, other than its namespace.
    pub fn missing_reference(&self) -> Option<&str> {
        match self.message.split_once("no PriorityClass with name ") {
            Some((_, rest)) => rest.split(' ').next(),
            None => self.missing_name().filter(|_| self.missing_namespace().is_none()),
        }
    }

    /// The admission webhook that the server could not reach, if that is the cause.
    fn unreachable_webhook(&self) -> Option<&str> {
        self.message.split_once("failed calling webhook \"")?.1.split('"').next()
    }

    /// The cause, if it is one that a workload which comes up may take away.
    pub fn unavailable_webhook(&self) -> Option<WebhookUnavailable> {
        let is_conversion =
            self.message.contains("conversion webhook for ") && self.message.contains(" failed: ");
        let admission = self.unreachable_webhook().map(|name| WebhookUnavailable::Admission(name.into()));
        admission.or(is_conversion.then_some(WebhookUnavailable::Conversion))
    }
}

/// The server quotes a rejected value in full, which for a pod template runs to pages.
fn without_long_value(message: &str) -> String {
    let Some(rest) = message.strip_prefix("Invalid value: ") else { return message.into() };
    let end = if rest.starts_with('"') {
        rest.find("\": ")
    } else {
        ["}: ", "]: ", "): "].iter().filter_map(|closing| rest.rfind(closing)).max()
    };
    match end {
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
        let hint = error.is(401).then(|| "check the token or certificate, or log in again".into());
        Diagnostic::new(error.to_string()).maybe_hint(hint).into()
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
