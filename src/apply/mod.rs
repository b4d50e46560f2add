//! Carries out a plan, and decides nothing: after a conflict it asks the planner again. It only emits events.

mod delete;
mod order;
mod rollback;
mod wait;
mod write;

use std::time::Duration;

pub use order::apply;

use crate::base::diagnostic::Failure;
use crate::object::Target;
use crate::plan::Action;

pub enum Event<'a> {
    /// A change was made. These come in sorted order within each stage.
    Done(Action, &'a Target),
    /// A planned change turned out to have been made already.
    Needless(&'a Target),
    Failed(&'a Target),
    /// A change was rolled back, by this action.
    Undone(Action, &'a Target),
}

/// How a plan is carried out.
#[derive(Clone, Copy)]
pub struct Pace {
    /// Whether to wait for the last wave too, and for deleted objects to be gone.
    pub wait: bool,
    /// How long all waiting may take.
    pub timeout: Duration,
    pub grace_period: Option<u64>,
    /// Whether a failed write or wait undoes the run.
    pub rollback: bool,
}

/// What came of one step or deletion.
enum Outcome {
    Written(Action),
    Unchanged,
    /// Refused because this admission webhook could not be reached.
    Blocked(String, Failure),
    Failed(Failure),
    /// The old object was deleted, and its replacement failed.
    Unreplaced(Failure),
    /// The run was interrupted first.
    NotStarted,
}
