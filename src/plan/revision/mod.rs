//! What a change to a config does to each object, told with no cluster: the earlier revision stands for that.

mod comparison;
mod garbage;

pub use comparison::Comparison;
pub use garbage::{BaseObject, find_garbage, spare_holders};
