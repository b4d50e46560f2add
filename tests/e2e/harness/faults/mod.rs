//! A faulty network between kubemeld and the real server.

mod proxy;
mod seeded;

pub use proxy::{Call, Effect, Proxy};
pub use seeded::{FAULTS, LOST_REPLIES, one_in_five};
