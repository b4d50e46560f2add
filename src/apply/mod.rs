//! Carries out a plan, and decides nothing: after a conflict it asks the planner again. It only emits events.

mod awaited;
mod delete;
mod hooks;
mod log;
mod marker;
mod order;
mod rollback;
mod unblock;
mod wait;
mod write;

use std::time::Duration;

pub use order::apply;

use crate::base::diagnostic::Failure;
use crate::object::{ApiError, Obstacle, Target};
use crate::plan::hooks::Moment;
use crate::plan::{Action, Desired};

pub enum Event<'a> {
    /// A change was made. These come in sorted order within each stage.
    Done(Action, &'a Target),
    /// A planned change turned out to have been made already.
    Needless(&'a Target),
    Failed(&'a Target),
    /// A change was rolled back, by this action.
    Undone(Action, &'a Target),
    /// An awaited kind has come, and the first target, which was a guess, is really the second.
    Placed(&'a Target, &'a Target),
    HookStarted(Moment, Action, &'a Target),
    /// The hook at this position in the schedule has succeeded, or not.
    HookEnded(usize, bool),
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
    Blocked(Obstacle, Failure),
    Failed(Failure),
    /// The old object was deleted, and its replacement failed.
    Unreplaced(Failure),
    /// The run was interrupted first.
    NotStarted,
}

impl Outcome {
    /// Of a request about `desired` that has failed.
    fn of(desired: &Desired, error: ApiError) -> Self {
        match error.obstacle() {
            Some(obstacle) => Self::Blocked(obstacle, desired.rejection(error)),
            None if error.is_withheld() => Self::NotStarted,
            None => Self::Failed(desired.rejection(error)),
        }
    }
}
