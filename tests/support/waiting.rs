//! Waiting for something that must happen, without guessing how long it takes.

use std::time::{Duration, Instant};

/// Only turns a hang into a failure, so it is far beyond what a loaded machine needs.
pub const TIMEOUT: Duration = Duration::from_secs(180);

/// Asks until `attempt` has an answer.
#[track_caller]
pub fn eventually<T>(awaited: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        if let Some(answer) = attempt() {
            return answer;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {awaited}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
