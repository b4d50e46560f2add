//! The one policy for trying a request again.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

const MAX_ATTEMPTS: u32 = 12;
/// No attempt starts later than this after the first.
const MAX_ELAPSED: Duration = Duration::from_secs(60);
/// Timeouts in a row, with no answer to any other request, after which the server counts as gone.
const MAX_SILENT_TIMEOUTS: u32 = 5;
/// Failed connections to a server that has never answered. More would only delay the error.
const MAX_FIRST_CONNECTIONS: u32 = 3;
/// Attempts at an API that may well be down for good, and that a run can do without.
const MAX_UNAVAILABLE: u32 = 5;

/// A run gives up on a server that has served nothing while it refused this many attempts, or while this
/// many requests ran out of theirs.
const MAX_BUSY_IN_A_ROW: u32 = 100;
const MAX_EXHAUSTED_IN_A_ROW: u32 = 8;
/// The least that a dispensable request may take in all. It is a quarter of the timeout if that is more.
const DISPENSABLE_TIME: Duration = Duration::from_secs(8);

/// How much a run needs the answer to a request.
#[derive(Clone, Copy, PartialEq)]
pub enum Priority {
    Essential,
    /// A 503 probably means a broken APIService, which the caller can do without.
    Wanted,
    /// It only saves time, or goes to an API that is not Kubernetes' own and that the config does not use.
    /// It gets seconds, and its failure says nothing about the server.
    Dispensable,
}

impl Priority {
    /// How long all attempts together may take, given the timeout of one.
    pub fn time(self, timeout: Duration) -> Duration {
        if self == Self::Dispensable { DISPENSABLE_TIME.max(timeout / 4) } else { Duration::MAX }
    }
}

/// What the server has refused as busy, over all requests, since it last served one.
#[derive(Default)]
pub struct CircuitBreaker {
    busy_replies: AtomicU32,
    exhausted: AtomicU32,
}

impl CircuitBreaker {
    pub fn reset(&self) {
        self.busy_replies.store(0, Ordering::Relaxed);
        self.exhausted.store(0, Ordering::Relaxed);
    }

    pub fn add_busy_reply(&self) {
        self.busy_replies.fetch_add(1, Ordering::Relaxed);
    }

    /// Notes a request that has run out of attempts. True if the whole run should give up.
    pub fn add_exhausted(&self) -> bool {
        self.exhausted.fetch_add(1, Ordering::Relaxed) + 1 >= MAX_EXHAUSTED_IN_A_ROW
            || self.busy_replies.load(Ordering::Relaxed) >= MAX_BUSY_IN_A_ROW
    }
}

/// A failure that may pass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retryable {
    /// 429 or 5xx, with the wait that the server asked for.
    Busy(Option<Duration>),
    /// The connection broke, or could not be made to a server that has answered before.
    ConnectionLost,
    NeverReached,
    /// 503 from such an API.
    Unavailable,
    /// `silent` if no other request was answered meanwhile.
    TimedOut {
        silent: bool,
    },
}

#[derive(Default)]
pub struct Attempts {
    failed: u32,
    unavailable: u32,
    silent_timeouts: u32,
}

impl Attempts {
    /// How long to wait before the next attempt, or `None` to give up.
    pub fn after(&mut self, retryable: Retryable, elapsed: Duration) -> Option<Duration> {
        self.failed += 1;
        self.silent_timeouts =
            if retryable == (Retryable::TimedOut { silent: true }) { self.silent_timeouts + 1 } else { 0 };
        self.unavailable += u32::from(retryable == Retryable::Unavailable);
        let allowed = match retryable {
            Retryable::NeverReached => MAX_FIRST_CONNECTIONS,
            Retryable::Unavailable if self.unavailable >= MAX_UNAVAILABLE => 0,
            _ => MAX_ATTEMPTS,
        };
        let retry_after = if let Retryable::Busy(Some(retry_after)) = retryable {
            retry_after.min(MAX_ELAPSED)
        } else {
            Duration::ZERO
        };
        let wait = retry_after + backoff(self.failed);
        (self.failed < allowed && self.silent_timeouts < MAX_SILENT_TIMEOUTS && elapsed + wait < MAX_ELAPSED)
            .then_some(wait)
    }
}

/// A jittered wait that doubles from about 20 ms up to 2 s.
pub fn backoff(failed: u32) -> Duration {
    let ceiling = (10_u64 << failed.min(10)).min(2000);
    Duration::from_millis(fastrand::u64(ceiling / 2..=ceiling))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(Retryable::ConnectionLost, 12)]
    #[case(Retryable::Busy(None), 12)]
    #[case(Retryable::NeverReached, 3)]
    #[case(Retryable::Unavailable, 5)]
    #[case(Retryable::TimedOut { silent: true }, 5)]
    #[case(Retryable::TimedOut { silent: false }, 12)]
    fn attempts_are_bounded(#[case] retryable: Retryable, #[case] wanted: usize) {
        let mut attempts = Attempts::default();
        assert_eq!(1 + std::iter::from_fn(|| attempts.after(retryable, Duration::ZERO)).count(), wanted);
    }

    #[test]
    fn other_failures_do_not_make_an_api_unavailable() {
        let mut attempts = Attempts::default();
        for retryable in [[Retryable::ConnectionLost; 4], [Retryable::Unavailable; 4]].concat() {
            assert!(attempts.after(retryable, Duration::ZERO).is_some());
        }
    }

    #[test]
    fn retry_after_is_honoured_within_the_deadline() {
        let busy = |seconds| {
            Attempts::default().after(Retryable::Busy(Some(Duration::from_secs(seconds))), Duration::ZERO)
        };
        assert!(busy(3) > Some(Duration::from_secs(3)));
        assert_eq!(busy(u64::MAX), None);
    }
}
