//! Limits the requests in flight and their rate. The first limit halves when the server says 429,
//! and grows back as it answers.

use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::Instant;

pub struct Throttle {
    permits: Semaphore,
    interval: Option<Duration>,
    state: Mutex<ThrottleState>,
}

struct ThrottleState {
    window: Window,
    /// Permits to withdraw as requests in flight return them.
    surplus: usize,
    next_start: Instant,
}

/// Additive increase, multiplicative decrease.
#[derive(Debug)]
struct Window {
    ceiling: usize,
    size: usize,
    answers: usize,
    /// Counts the halvings, so that one burst of refusals halves the size once.
    epoch: u64,
}

impl Window {
    /// Takes in one reply, to a request that started in `epoch`.
    fn observe(&mut self, epoch: u64, overloaded: bool) {
        if overloaded && epoch == self.epoch {
            (self.size, self.answers, self.epoch) = (self.size.div_ceil(2), 0, epoch + 1);
        } else if !overloaded && self.size < self.ceiling {
            self.answers += 1;
            if self.answers >= self.size.min(4) {
                (self.size, self.answers) = (self.size + 1, 0);
            }
        }
    }
}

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
        slots.into_iter().for_each(|slot| slot.finish(true));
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
