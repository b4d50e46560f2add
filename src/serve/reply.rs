//! Hangs up on a client that does not take its reply.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{Notify, oneshot};

use super::body_budget::BudgetedBody;

const WRITE_TIMEOUT: Duration = Duration::from_secs(10);

/// A reply that is still being sent. hyper drops it once its last byte is written, which stops the timer.
struct Unsent {
    body: BudgetedBody,
    _on_drop: oneshot::Sender<()>,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        self.body.as_ref()
    }
}

/// Gives `body` as bytes to send, and notifies `hang_up` unless they are sent in time.
///
/// The time is for the whole reply, so that reading a little now and then does not help.
pub fn timed(body: BudgetedBody, hang_up: Arc<Notify>) -> Bytes {
    let (_on_drop, sent) = oneshot::channel();
    tokio::spawn(async move {
        if tokio::time::timeout(WRITE_TIMEOUT, sent).await.is_err() {
            hang_up.notify_one();
        }
    });
    Bytes::from_owner(Unsent { body, _on_drop })
}
