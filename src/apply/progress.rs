//! Keeps account of a plan that is being applied: which changes are made, which are left, and what has failed.

use std::collections::HashMap;
use std::sync::Arc;

use super::Event;
use crate::base::diagnostic::{Diagnostic, Failure, Result, list_some};
use crate::base::interrupt::Interrupt;
use crate::base::notice::Notices;
use crate::object::{ApiError, Obstacle, Target};
use crate::plan::{Action, Desired, Failures, Plan};

/// What came of one step or deletion.
pub enum Outcome {
    Written(Action),
    Unchanged,
    /// A webhook did not answer, so the write may succeed later in the run.
    Blocked(Obstacle, Failure),
    Failed(Failure),
    /// The old object was deleted, and its replacement failed.
    Unreplaced(Failure),
    /// The run was interrupted first.
    NotStarted,
}

impl Outcome {
    /// The outcome of a request about `desired` that has failed.
    pub fn of(desired: &Desired, error: ApiError) -> Self {
        match error.obstacle() {
            Some(obstacle) => Self::Blocked(obstacle, desired.rejection(error)),
            None if error.is_withheld() => Self::NotStarted,
            None => Self::Failed(desired.rejection(error)),
        }
    }
}

pub struct Progress<'a> {
    pub emit: &'a dyn Fn(Event),
    interrupt: Arc<Interrupt>,
    notices: Notices,
    failures: Failures,
    /// The changes that have not been made yet, each with its position in the plan's order.
    left: HashMap<Target, usize>,
}

impl<'a> Progress<'a> {
    pub fn new(plan: &Plan, interrupt: Arc<Interrupt>, notices: Notices, emit: &'a dyn Fn(Event)) -> Self {
        let mut left = HashMap::new();
        for (position, change) in plan.changes().into_iter().enumerate() {
            if change.hook_event.is_none() {
                left.insert(change.target.clone(), position);
            }
        }
        Self { emit, interrupt, notices, failures: Failures::default(), left }
    }

    pub fn has_failed(&self) -> bool {
        !self.failures.is_empty()
    }

    /// Whether anything new may start: nothing has failed, and the run is not interrupted.
    pub fn may_go_on(&self) -> bool {
        !self.has_failed() && !self.interrupt.is_requested()
    }

    pub fn fail(&mut self, failure: Failure) {
        self.failures.add(failure);
    }

    /// Keeps the error of `result`, if it has one.
    pub fn note(&mut self, result: Result<()>) {
        if let Err(failure) = result {
            self.fail(failure);
        }
    }

    /// Reports what came of the change to `target`.
    pub fn record(&mut self, target: &Target, outcome: Outcome) {
        match outcome {
            Outcome::Written(action) => (self.emit)(Event::Done(action, target)),
            Outcome::Unchanged => (self.emit)(Event::Needless(target)),
            Outcome::Failed(failure) | Outcome::Blocked(_, failure) => {
                (self.emit)(Event::Failed(target));
                return self.fail(failure);
            }
            Outcome::Unreplaced(failure) => {
                (self.emit)(Event::Done(Action::Delete, target));
                return self.record(target, Outcome::Failed(failure));
            }
            Outcome::NotStarted => return,
        }
        self.left.remove(target);
        self.notices.advance(1);
    }

    /// Reports that the object which was planned at `guess` lies at `actual`, now that its kind is known.
    pub fn relocate(&mut self, guess: &Target, actual: &Target) {
        (self.emit)(Event::Placed(guess, actual));
        if let Some(position) = self.left.remove(guess) {
            self.left.insert(actual.clone(), position);
        }
    }

    /// The result of the whole plan. After an interrupt it is an error that names the changes which are left.
    pub fn finish(mut self) -> Result<()> {
        if self.interrupt.is_requested() {
            let mut left = Vec::from_iter(&self.left);
            left.sort_by_key(|(_, position)| **position);
            let names = Vec::from_iter(left.iter().map(|(target, _)| target.to_string()));
            let message = match names.len() {
                0 => "interrupted, with every change made".to_owned(),
                count => format!("interrupted, with {count} changes left: {}", list_some(&names, 20)),
            };
            self.fail(Diagnostic::new(message).hint("run the same command again to finish").into());
        }
        self.failures.unless_failed(())
    }
}
