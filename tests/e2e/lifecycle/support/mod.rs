//! What only these tests need: a faulty network, runs to interfere with, and a few more objects.

mod jobs;
mod kinds;
mod proxy;
mod running;
mod seeded_faults;

pub use jobs::*;
pub use kinds::*;
pub use proxy::{Call, Fate, Proxy};
pub use running::Running;
pub use seeded_faults::{FAULTS, LOST_REPLIES, one_in_five};
