//! Limits the requests in flight and their rate. The first limit halves when the server says 429,
//! and grows back as it answers.

use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

/// The limits that all the requests of one connection share.
pub struct Throttle {
    permits: Semaphore,
    /// The least time between the starts of two requests, if their rate is limited.
    interval: Option<Duration>,
    state: Mutex<ThrottleState>,
}

struct ThrottleState {
    window: Window,
    /// How many permits are still to be withdrawn, as requests in flight return them.
    surplus: usize,
    next_start: Instant,
}

/// The limit on requests in flight, which follows additive increase and multiplicative decrease.
#[derive(Debug)]
struct Window {
    /// The size that the window starts at, and never exceeds.
    ceiling: usize,
    size: usize,
    /// How many requests have been answered since the size last changed.
    answers: usize,
    /// How often the size has been halved. It lets one burst of 429s halve the size only once.
    epoch: u64,
}

impl Window {
    /// Takes in one reply, to a request that started in `epoch`.
    fn observe(&mut self, epoch: u64, overloaded: bool) {
        if overloaded && epoch == self.epoch {
            self.size = self.size.div_ceil(2);
            self.answers = 0;
            self.epoch += 1;
        } else if !overloaded && self.size < self.ceiling {
            self.answers += 1;
            if self.answers >= self.size.min(4) {
                self.size += 1;
                self.answers = 0;
            }
        }
    }
}

/// The permission to have one request in flight.
pub struct Slot<'a> {
    throttle: &'a Throttle,
    permit: Option<SemaphorePermit<'a>>,
    epoch: u64,
}

impl Throttle {
    pub fn new(concurrency: usize, requests_per_second: Option<f64>) -> Self {
        let window = Window { ceiling: concurrency, size: concurrency, answers: 0, epoch: 0 };
        Self {
            permits: Semaphore::new(concurrency),
            interval: requests_per_second.map(|rate| Duration::from_secs_f64(rate.recip().min(3600.0))),
            state: Mutex::new(ThrottleState { window, surplus: 0, next_start: Instant::now() }),
        }
    }

    fn state(&self) -> MutexGuard<'_, ThrottleState> {
        self.state.lock()
    }

    /// Waits until both limits allow another request.
    pub async fn acquire(&self) -> Slot<'_> {
        let permit = self.permits.acquire().await.ok();
        if let Some(interval) = self.interval {
            let start = {
                let mut state = self.state();
                let start = state.next_start.max(Instant::now());
                state.next_start = start + interval;
                start
            };
            tokio::time::sleep_until(start).await;
        }
        Slot { throttle: self, permit, epoch: self.state().window.epoch }
    }
}

impl Slot<'_> {
    /// Gives the slot back, and adjusts the limit. `overloaded` is whether the server answered 429.
    pub fn finish(mut self, overloaded: bool) {
        let permits = &self.throttle.permits;
        let mut state = self.throttle.state();
        let before = state.window.size;
        state.window.observe(self.epoch, overloaded);
        permits.add_permits(state.window.size.saturating_sub(before));
        state.surplus += before.saturating_sub(state.window.size);
        if state.surplus > 0
            && let Some(permit) = self.permit.take()
        {
            permit.forget();
            state.surplus -= 1;
        }
        state.surplus -= permits.forget_permits(state.surplus);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_burst_of_429s_halves_the_limit_once_and_answers_restore_it() {
        let throttle = Throttle::new(8, None);
        let slots = futures::future::join_all((0..8).map(|_| throttle.acquire())).await;
        for slot in slots {
            slot.finish(true);
        }
        assert_eq!(throttle.permits.available_permits(), 4);
        for _ in 0..5 {
            throttle.acquire().await.finish(true);
        }
        assert_eq!(throttle.permits.available_permits(), 1);
        for _ in 0..100 {
            throttle.acquire().await.finish(false);
        }
        assert_eq!(throttle.permits.available_permits(), 8);
    }
}
