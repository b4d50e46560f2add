//! The one policy for trying a request again.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

const MAX_ATTEMPTS: u32 = 12;
/// No attempt starts later than this after the first.
const MAX_ELAPSED: Duration = Duration::from_secs(60);
/// After this many timeouts in a row, with no answer to any other request, the server counts as unreachable.
const MAX_SILENT_TIMEOUTS: u32 = 5;
/// How often to try connecting to a server that has never answered. More attempts would only delay the error.
const MAX_FIRST_CONNECTIONS: u32 = 3;
/// How often to try an API that may well be down for good, and that a run can do without.
const MAX_UNAVAILABLE: u32 = 5;

/// A run gives up on a server that has served nothing while it answered this many attempts as busy.
const MAX_BUSY_IN_A_ROW: u32 = 100;
/// A run gives up on a server that has served nothing while this many requests ran out of attempts.
const MAX_EXHAUSTED_IN_A_ROW: u32 = 8;
/// All attempts at a best-effort request may take this long, or a quarter of the timeout if that is more.
const BEST_EFFORT_TIME: Duration = Duration::from_secs(8);

/// How much a run needs the answer to a request.
#[derive(Clone, Copy, PartialEq)]
pub enum Priority {
    /// The run cannot go on without the answer.
    Essential,
    /// The caller can do without the answer. A 503 probably means a broken APIService.
    Optional,
    /// The request only saves time, or goes to an API that is not Kubernetes' own and that the config does not use.
    /// It gets a few seconds, and its failure says nothing about the server.
    BestEffort,
}

impl Priority {
    /// How long all attempts together may take, given the timeout of one.
    pub fn time(self, timeout: Duration) -> Duration {
        if self == Self::BestEffort { BEST_EFFORT_TIME.max(timeout / 4) } else { Duration::MAX }
    }
}

/// Counts the server's busy replies, over all requests, since it last served one.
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

    /// Notes a request that has run out of attempts. Gives true if the whole run should give up.
    pub fn add_exhausted(&self) -> bool {
        let exhausted = self.exhausted.fetch_add(1, Ordering::Relaxed) + 1;
        exhausted >= MAX_EXHAUSTED_IN_A_ROW || self.busy_replies.load(Ordering::Relaxed) >= MAX_BUSY_IN_A_ROW
    }
}

/// A failure after which another attempt may succeed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retryable {
    /// The server answered 429 or 5xx, and may have asked for a wait with `Retry-After`.
    Busy(Option<Duration>),
    /// The connection broke, or could not be made to a server that has answered before.
    ConnectionLost,
    /// No connection could be made to a server that has never answered.
    NeverReached,
    /// The server answered 503 with no `Retry-After`, to a request that is not essential.
    Unavailable,
    /// The attempt timed out. It is `silent` if no other request was answered meanwhile.
    TimedOut { silent: bool },
}

/// The failed attempts at one request.
#[derive(Default)]
pub struct Attempts {
    failed: u32,
    unavailable: u32,
    silent_timeouts: u32,
}

impl Attempts {
    /// Notes a failed attempt. Gives how long to wait before the next one, or `None` to give up.
    pub fn after(&mut self, retryable: Retryable, elapsed: Duration) -> Option<Duration> {
        self.failed += 1;
        if retryable == (Retryable::TimedOut { silent: true }) {
            self.silent_timeouts += 1;
        } else {
            self.silent_timeouts = 0;
        }
        if retryable == Retryable::Unavailable {
            self.unavailable += 1;
        }
        let allowed = match retryable {
            Retryable::NeverReached => MAX_FIRST_CONNECTIONS,
            Retryable::Unavailable if self.unavailable >= MAX_UNAVAILABLE => 0,
            _ => MAX_ATTEMPTS,
        };
        let retry_after = match retryable {
            Retryable::Busy(Some(retry_after)) => retry_after.min(MAX_ELAPSED),
            _ => Duration::ZERO,
        };
        let wait = retry_after + backoff(self.failed);
        let has_attempts_left = self.failed < allowed && self.silent_timeouts < MAX_SILENT_TIMEOUTS;
        if has_attempts_left && elapsed + wait < MAX_ELAPSED { Some(wait) } else { None }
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
