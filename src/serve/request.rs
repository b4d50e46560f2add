//! Reads a request's body, within its limits.

use std::time::Duration;

use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::time::{Instant, timeout_at};

use super::body_budget::{BodyBudget, BudgetedBody, SMALL_BYTES};
use super::{HttpError, READ_TIMEOUT};

const MAX_BODY_BYTES: usize = 16 << 20;

/// Reads a body, which must be JSON. A large one waits up to `max_wait` for room in `budget`.
pub async fn read_body(
    mut body: Incoming,
    budget: &BodyBudget,
    max_wait: Duration,
) -> Result<BudgetedBody, HttpError> {
    let max_length = match body.size_hint().exact() {
        Some(length) if length > MAX_BODY_BYTES as u64 => return Err(too_large()),
        Some(length) => length as usize,
        None => MAX_BODY_BYTES,
    };
    let late = |_| HttpError::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time");
    let unreadable =
        |error| HttpError::new(StatusCode::BAD_REQUEST, format!("cannot read the body: {error}"));
    let mut received = BudgetedBody::default();
    let mut deadline = Instant::now() + READ_TIMEOUT;
    while let Some(frame) = timeout_at(deadline, body.frame()).await.map_err(late)? {
        let data = frame.map_err(unreadable)?.into_data().unwrap_or_default();
        let length = received.bytes.len() + data.len();
        if length > MAX_BODY_BYTES {
            return Err(too_large());
        }
        if length > SMALL_BYTES && received.budget.is_none() {
            let wait_start = Instant::now();
            received.budget = budget.take(max_length, max_wait).await?;
            received.bytes.reserve_exact(max_length.saturating_sub(received.bytes.len()));
            // The wait for the budget does not count against the client.
            deadline += wait_start.elapsed();
        }
        received.bytes.extend_from_slice(&data);
    }
    require_json(&received.bytes)?;
    Ok(received)
}

fn too_large() -> HttpError {
    let message = format!("the body is over the limit of {} MiB", MAX_BODY_BYTES >> 20);
    HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, message)
}

fn require_json(bytes: &[u8]) -> Result<(), HttpError> {
    let not_json =
        |cause: String| HttpError::new(StatusCode::BAD_REQUEST, format!("the body is not JSON: {cause}"));
    let text = str::from_utf8(bytes).map_err(|error| not_json(error.to_string()))?;
    serde_json::from_str::<serde::de::IgnoredAny>(text).map_err(|error| not_json(error.to_string()))?;
    Ok(())
}
