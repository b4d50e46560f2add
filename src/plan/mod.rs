//! Decides what to do to each object. It does no I/O, and serves `diff` and `update` alike.

mod change;
mod desired;
pub mod record;

use std::sync::Arc;

pub use change::{Action, Change};
pub use desired::{Desired, Kind};

/// What one configured object needs.
pub struct Step {
    pub desired: Arc<Desired>,
    pub change: Change,
}

/// Every configured object, in the order of writing.
#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
}
