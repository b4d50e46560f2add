//! Keeps a run from writing once another may have taken its Lease.
//!
//! The server cannot make one write depend on another object. So each write is held back here, just before it is sent.
//! A request that is already on its way is stopped only by its own `resourceVersion` and UID.

use std::time::{Duration, Instant, SystemTime};

use tokio::sync::watch;

/// How long a Lease lasts after its last renewal.
pub const LEASE_DURATION: Duration = Duration::from_secs(15);
/// No write starts later than this after the last renewal was sent. The rest of the duration is for it to arrive.
const WRITE_WINDOW: Duration = Duration::from_secs(10);

/// A moment by both clocks. The steady one stands still while the machine is suspended, and the other can be set back.
#[derive(Clone, Copy)]
pub(super) struct Moment(Instant, SystemTime);

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn elapsed(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

#[derive(Clone, Copy)]
enum State {
    /// The last renewal that succeeded was sent at this moment.
    Renewed(Moment),
    Lost(Loss),
    /// The server refuses to renew the Lease. The run goes on, and keeps trying.
    Refused,
    /// The Lease has gone with its namespace, and the run goes on without it.
    Lifted,
}

/// Why a run no longer holds its Lease.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Loss {
    /// The run was paused or cut off from the server, for as long as the Lease lasts.
    Expired,
    /// Another run has taken the Lease, or someone has deleted it.
    Taken,
}

/// Whether one Lease still lets its holder write. A Lease that is lost stays lost.
pub struct Fence(watch::Sender<State>);

impl Fence {
    pub(super) fn new(renewed: Moment) -> Self {
        Self(watch::Sender::new(State::Renewed(renewed)))
    }

    fn state(&self) -> State {
        self.0.send_if_modified(|state| {
            let has_expired = matches!(state, State::Renewed(sent) if sent.elapsed() >= LEASE_DURATION);
            if has_expired {
                *state = State::Lost(Loss::Expired);
            }
            has_expired
        });
        *self.0.borrow()
    }

    /// Whether the Lease keeps other runs out.
    pub fn is_held(&self) -> bool {
        matches!(self.state(), State::Renewed(_))
    }

    pub(super) fn needs_renewal(&self) -> bool {
        matches!(self.state(), State::Renewed(_) | State::Refused)
    }

    pub fn loss(&self) -> Option<Loss> {
        if let State::Lost(loss) = self.state() { Some(loss) } else { None }
    }

    /// Notes that a renewal which was `sent` at that moment has succeeded.
    pub(super) fn renew(&self, sent: Moment) {
        self.change_unless_ended(State::Renewed(sent));
    }

    pub(super) fn lose(&self) {
        self.change_unless_ended(State::Lost(Loss::Taken));
    }

    /// Lets writes pass until a renewal is accepted again, or shows that the Lease has been taken.
    pub(super) fn note_refusal(&self) {
        self.change_unless_ended(State::Refused);
    }

    /// Lets every write pass from now on.
    pub(super) fn lift(&self) {
        self.change_unless_ended(State::Lifted);
    }

    fn change_unless_ended(&self, state: State) {
        if self.needs_renewal() {
            self.0.send_replace(state);
        }
    }

    /// Waits until a write may be sent. It gives false if none ever may.
    pub(super) async fn await_open(&self) -> bool {
        let is_decided = |state| !matches!(state, State::Renewed(sent) if sent.elapsed() >= WRITE_WINDOW);
        !matches!(self.await_state(is_decided).await, State::Lost(_))
    }

    /// Waits until the Lease is lost, which may be never.
    pub async fn await_loss(&self) -> Loss {
        loop {
            if let State::Lost(loss) = self.await_state(|state| matches!(state, State::Lost(_))).await {
                return loss;
            }
        }
    }

    /// Waits for a state that `is_wanted`. The task that renews the Lease looks at the clock, and so wakes this one.
    async fn await_state(&self, is_wanted: impl Fn(State) -> bool) -> State {
        let mut changes = self.0.subscribe();
        loop {
            let state = self.state();
            if is_wanted(state) {
                return state;
            }
            _ = changes.changed().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use rstest::rstest;

    use super::*;

    /// A moment that only the wall clock shows as past, as after the machine has been suspended.
    fn seconds_ago(seconds: u64) -> Moment {
        Moment(Instant::now(), SystemTime::now() - Duration::from_secs(seconds))
    }

    #[rstest]
    #[case::fresh(0, Some(true))]
    #[case::awaiting_a_renewal(11, None)]
    #[case::expired(15, Some(false))]
    fn a_write_passes_only_soon_after_a_renewal(#[case] age: u64, #[case] passes: Option<bool>) {
        assert_eq!(Fence::new(seconds_ago(age)).await_open().now_or_never(), passes);
    }

    #[rstest]
    #[case::in_time(11, None)]
    #[case::too_late(15, Some(Loss::Expired))]
    fn a_renewal_counts_only_before_the_lease_has_expired(#[case] age: u64, #[case] loss: Option<Loss>) {
        let fence = Fence::new(seconds_ago(age));
        fence.renew(Moment::now());
        assert_eq!(fence.loss(), loss);
        assert_eq!(fence.await_open().now_or_never(), Some(loss.is_none()));
    }
}
