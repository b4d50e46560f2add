//! Bounds the memory that large bodies hold together. A small one never waits for them.

use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::HttpError;

pub const SMALL_BYTES: usize = 256 << 10;
const BUDGET_BYTES: usize = 64 << 20;

pub struct BodyBudget(Arc<Semaphore>);

/// A body, which gives its room back when it is dropped.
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
    pub async fn take(
        &self,
        bytes: usize,
        max_wait: Duration,
    ) -> Result<Option<OwnedSemaphorePermit>, HttpError> {
        if bytes <= SMALL_BYTES {
            return Ok(None);
        }
        match tokio::time::timeout(
            max_wait,
            self.0.clone().acquire_many_owned(bytes.min(BUDGET_BYTES) as u32),
        )
        .await
        {
            Ok(Ok(budget)) => Ok(Some(budget)),
            _ => Err((StatusCode::SERVICE_UNAVAILABLE, "too many large bodies are under way".into())),
        }
    }
}

impl AsRef<[u8]> for BudgetedBody {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
