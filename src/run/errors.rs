//! The errors of a run, each marked with its environment and its source line.

use std::sync::Arc;

use crate::base::diagnostic::{Failure, Result};
use crate::base::notice::Scope;
use crate::jsonnet::guard;
use crate::render::{Broken, Environment};

/// Finding source lines costs an evaluation or more, so the errors of further environments give only an object's path.
const MAX_LOCATED: usize = 6;

#[derive(Default)]
pub struct EnvironmentErrors {
    pub failure: Failure,
    /// The named environments that have an error.
    pub failed: Vec<Arc<Scope>>,
}

impl EnvironmentErrors {
    pub fn is_empty(&self) -> bool {
        self.failure.is_empty()
    }

    /// Adds errors about `environment`.
    pub fn add(&mut self, environment: &Environment, mut failure: Failure) {
        failure = failure.within(environment.id.as_ref());
        if self.failed.len() < MAX_LOCATED {
            guard::reporting(&failure.clone(), || environment.sources.add_source_lines(&mut failure));
        }
        self.failed.extend(environment.id.clone());
        self.failure.add(failure);
    }

    /// Adds the errors of a file that could not tell its environments.
    pub fn add_broken(&mut self, broken: Broken) {
        self.failed.push(broken.scope);
        self.failure.add(broken.failure);
    }

    /// Adds the error of `result`, if it has one, which is about the run as a whole.
    pub fn note(&mut self, result: Result<()>) {
        if let Err(failure) = result {
            self.failure.add(failure);
        }
    }
}
