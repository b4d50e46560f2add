//! Bounds the memory that large bodies hold together. A small body never waits for them.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::HttpError;

/// A body of at most this size is not counted in the budget.
pub const SMALL_BYTES: usize = 256 << 10;
const BUDGET_BYTES: usize = 64 << 20;

/// The bytes that large bodies may hold at once, with one permit for each byte.
pub struct BodyBudget(Arc<Semaphore>);

/// A body that gives its share of the budget back when it is dropped.
#[derive(Default)]
pub struct BudgetedBody {
    pub bytes: Vec<u8>,
    pub budget: Option<OwnedSemaphorePermit>,
}

impl Default for BodyBudget {
    fn default() -> Self {
        Self(Semaphore::new(BUDGET_BYTES).into())
    }
}

impl BodyBudget {
    /// Reserves `bytes` for a large body, and waits up to `max_wait` for them. A small body gets `None` at once.
    pub async fn take(
        &self,
        bytes: usize,
        max_wait: Duration,
    ) -> Result<Option<OwnedSemaphorePermit>, HttpError> {
        if bytes <= SMALL_BYTES {
            return Ok(None);
        }
        let reservation = self.0.clone().acquire_many_owned(bytes.min(BUDGET_BYTES) as u32);
        match tokio::time::timeout(max_wait, reservation).await {
            Ok(Ok(permit)) => Ok(Some(permit)),
            _ => Err(HttpError::new(StatusCode::SERVICE_UNAVAILABLE, "too many large bodies are under way")),
        }
    }
}

impl AsRef<[u8]> for BudgetedBody {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
