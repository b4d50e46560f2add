//! The one loop that waits for something by looking at it again and again.

use std::time::{Duration, Instant};

use super::interrupt::Interrupt;

/// What is left of `--timeout`. Only the time spent waiting counts.
pub struct WaitBudget(pub Duration);

impl WaitBudget {
    /// The time at which a wait that starts now must end.
    pub fn deadline(&self) -> Instant {
        Instant::now() + self.0
    }

    /// Takes off the time that a wait with this deadline has used.
    pub fn charge(&mut self, deadline: Instant) {
        self.0 = deadline.saturating_duration_since(Instant::now());
    }
}

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The result of one call in a polling loop.
pub enum Polled<T> {
    Done(T),
    /// The wait goes on. The value is the result if this call turns out to be the last.
    Pending(T),
}

/// Calls `look` until it is done, the deadline passes or the run is interrupted, and gives its last value.
///
/// `look` is called at least once, and is never cut short. The pauses between the calls grow to a second.
pub async fn poll_until<T, Look: Future<Output = Polled<T>>>(
    interrupt: &Interrupt,
    deadline: Instant,
    look: impl Fn() -> Look,
) -> T {
    let mut pause = FIRST_PAUSE;
    loop {
        let latest = match look().await {
            Polled::Done(result) => return result,
            Polled::Pending(latest) => latest,
        };
        // The jitter keeps many waits that start together from asking together.
        let sleep = tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0));
        if interrupt.within(deadline, sleep).await.is_none() {
            return latest;
        }
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Polls like [`poll_until`], with a `look` that changes what it has borrowed.
/// Such a wait cannot be part of a spawned task.
pub async fn poll_until_mut<T>(
    interrupt: &Interrupt,
    deadline: Instant,
    look: impl AsyncFnMut() -> Polled<T>,
) -> T {
    let look = tokio::sync::Mutex::new(look);
    poll_until(interrupt, deadline, || async { (look.lock().await)().await }).await
}

/// A deadline for a wait that only an interrupt or its own end stops.
pub fn no_deadline() -> Instant {
    Instant::now() + Duration::from_secs(10 * 365 * 24 * 3600)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Polls until the third look, and gives the number of the last one.
    async fn count_looks(interrupt: &Interrupt, deadline: Instant) -> u32 {
        let mut looks = 0;
        let look = async || {
            looks += 1;
            if looks == 3 { Polled::Done(looks) } else { Polled::Pending(looks) }
        };
        poll_until_mut(interrupt, deadline, look).await
    }

    #[tokio::test]
    async fn polling_goes_on_until_the_wait_is_done() {
        assert_eq!(count_looks(&Interrupt::default(), no_deadline()).await, 3);
    }

    #[tokio::test]
    async fn past_the_deadline_it_looks_once() {
        let deadline = Instant::now() - Duration::from_millis(10);
        assert_eq!(count_looks(&Interrupt::default(), deadline).await, 1);
    }

    #[tokio::test]
    async fn after_an_interrupt_it_looks_once() {
        let interrupt = Interrupt::default();
        interrupt.request();
        assert_eq!(count_looks(&interrupt, no_deadline()).await, 1);
    }
}
