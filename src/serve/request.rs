//! Reads a request's body, within its limits.

use std::time::Duration;

use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::time::{Instant, timeout_at};

use super::body_budget::{BodyBudget, BudgetedBody, SMALL_BYTES};
use super::{HttpError, READ_TIMEOUT};

const MAX_BODY_BYTES: usize = 16 << 20;

/// A large body waits for `room`, for up to `patience`.
pub async fn read_body(
    mut body: Incoming,
    budget: &BodyBudget,
    max_wait: Duration,
) -> Result<BudgetedBody, HttpError> {
    let too_large = || {
        (StatusCode::PAYLOAD_TOO_LARGE, format!("the body is over the limit of {} MiB", MAX_BODY_BYTES >> 20))
    };
    let late = |_| (StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time".into());
    let most = body.size_hint().exact().unwrap_or(MAX_BODY_BYTES as u64);
    let most = usize::try_from(most).ok().filter(|most| *most <= MAX_BODY_BYTES).ok_or_else(too_large)?;
    let (mut received, mut deadline) = (BudgetedBody::default(), Instant::now() + READ_TIMEOUT);
    while let Some(frame) = timeout_at(deadline, body.frame()).await.map_err(late)? {
        let frame =
            frame.map_err(|error| (StatusCode::BAD_REQUEST, format!("cannot read the body: {error}")))?;
        let data = frame.into_data().unwrap_or_default();
        let length = received.bytes.len() + data.len();
        if length > MAX_BODY_BYTES {
            return Err(too_large());
        }
        if length > SMALL_BYTES && received.budget.is_none() {
            let asked = Instant::now();
            received.budget = budget.take(most, max_wait).await?;
            received.bytes.reserve_exact(most.saturating_sub(received.bytes.len()));
            deadline += asked.elapsed();
        }
        received.bytes.extend_from_slice(&data);
    }
    let not_json = |cause: String| (StatusCode::BAD_REQUEST, format!("the body is not JSON: {cause}"));
    let text = str::from_utf8(&received.bytes).map_err(|error| not_json(error.to_string()))?;
    serde_json::from_str::<serde::de::IgnoredAny>(text).map_err(|error| not_json(error.to_string()))?;
    Ok(received)
}
