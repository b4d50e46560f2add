//! Keeps account of a plan that is being applied: which changes are made, which are left, and what has failed.

use std::collections::HashMap;
use std::sync::Arc;

use super::Event;
use crate::base::diagnostic::{Diagnostic, Errors, Result, list_some};
use crate::base::interrupt::Interrupt;
use crate::base::notice::Notices;
use crate::object::{ApiError, ObjectRef, WebhookUnavailable};
use crate::plan::{Action, Desired, ObjectErrors, Plan};

/// What came of one step or deletion.
pub enum WriteOutcome {
    Written(Action),
    Unchanged,
    /// A webhook did not answer, so the write may succeed later in the run.
    Blocked(WebhookUnavailable, Errors),
    Failed(Errors),
    /// The old object was deleted, and its replacement failed.
    Unreplaced(Errors),
    /// The run was interrupted first.
    NotStarted,
}

impl WriteOutcome {
    /// Gives the outcome of a request about `desired` that has failed.
    pub fn of(desired: &Desired, error: ApiError) -> Self {
        match error.unavailable_webhook() {
            Some(unavailable_webhook) => Self::Blocked(unavailable_webhook, desired.rejection(error)),
            None if error.is_cancelled() => Self::NotStarted,
            None => Self::Failed(desired.rejection(error)),
        }
    }
}

/// The changes of a plan that are left, and the errors so far.
pub struct Progress<'a> {
    pub emit: &'a dyn Fn(Event),
    interrupt: Arc<Interrupt>,
    notices: Notices,
    errors: ObjectErrors,
    /// The changes that have not been made yet, each with its position in the plan's order.
    left: HashMap<ObjectRef, usize>,
}

impl<'a> Progress<'a> {
    pub fn new(plan: &Plan, interrupt: Arc<Interrupt>, notices: Notices, emit: &'a dyn Fn(Event)) -> Self {
        let mut left = HashMap::new();
        for (position, change) in plan.changes().into_iter().enumerate() {
            if change.hook_event.is_none() {
                left.insert(change.object_ref.clone(), position);
            }
        }
        Self { emit, interrupt, notices, errors: ObjectErrors::default(), left }
    }

    pub fn has_failed(&self) -> bool {
        !self.errors.is_empty()
    }

    /// Whether anything new may start: nothing has failed, and the run is not interrupted.
    pub fn may_go_on(&self) -> bool {
        !self.has_failed() && !self.interrupt.is_requested()
    }

    pub fn fail(&mut self, errors: Errors) {
        self.errors.add(errors);
    }

    /// Keeps the error of `result`, if it has one.
    pub fn note(&mut self, result: Result<()>) {
        if let Err(errors) = result {
            self.fail(errors);
        }
    }

    /// Reports what came of the change to one object.
    pub fn report_outcome(&mut self, object_ref: &ObjectRef, outcome: WriteOutcome) {
        match outcome {
            WriteOutcome::Written(action) => (self.emit)(Event::Done(action, object_ref)),
            WriteOutcome::Unchanged => (self.emit)(Event::Needless(object_ref)),
            WriteOutcome::Failed(errors) | WriteOutcome::Blocked(_, errors) => {
                (self.emit)(Event::Failed(object_ref));
                return self.fail(errors);
            }
            WriteOutcome::Unreplaced(errors) => {
                (self.emit)(Event::Done(Action::Delete, object_ref));
                return self.report_outcome(object_ref, WriteOutcome::Failed(errors));
            }
            WriteOutcome::NotStarted => return,
        }
        self.left.remove(object_ref);
        self.notices.advance(1);
    }

    /// Reports that the object which was planned at `guess` lies at `actual`, now that its kind is known.
    pub fn relocate(&mut self, guess: &ObjectRef, actual: &ObjectRef) {
        (self.emit)(Event::Relocated(guess, actual));
        if let Some(position) = self.left.remove(guess) {
            self.left.insert(actual.clone(), position);
        }
    }

    /// Gives the result of the whole plan. After an interrupt it is an error that names the changes which are left.
    pub fn finish(mut self) -> Result<()> {
        if self.interrupt.is_requested() {
            let mut left = Vec::from_iter(&self.left);
            left.sort_by_key(|(_, position)| **position);
            let names = Vec::from_iter(left.iter().map(|(object_ref, _)| object_ref.to_string()));
            let message = match names.len() {
                0 => "interrupted, with every change made".to_owned(),
                1 => format!("interrupted, with 1 change left: {}", names[0]),
                count => format!("interrupted, with {count} changes left: {}", list_some(&names, 20)),
            };
            self.fail(Diagnostic::new(message).hint("run the same command again to finish").into());
        }
        self.errors.into_result(())
    }
}
