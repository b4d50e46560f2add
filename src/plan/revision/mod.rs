//! Determines what a change to a config does to each object, with no cluster: the base revision stands in for
//! the live objects.

mod comparison;
mod garbage;

pub use comparison::{Comparison, find_outdated_workloads};
pub use garbage::{BaseObject, find_garbage, spare_holders};
