//! The errors of a run, each marked with its environment and its source line.

use std::sync::Arc;

use crate::base::diagnostic::{Errors, Result};
use crate::base::notice::EnvironmentId;
use crate::jsonnet::guard;
use crate::render::{Environment, ListError, locate};

/// Finding source lines costs an evaluation or more, so the errors of further environments give only an object's path.
const MAX_LOCATED: usize = 6;

/// All the errors of a run, and which environments they are about.
#[derive(Default)]
pub struct EnvironmentErrors {
    pub all: Errors,
    /// The named environments that have an error.
    pub failed: Vec<Arc<EnvironmentId>>,
}

impl EnvironmentErrors {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Adds errors about `environment`, marked with its name and with their source lines.
    pub fn add(&mut self, environment: &Environment, mut errors: Errors) {
        errors = errors.fold_common_causes().within(environment.id.as_ref());
        if self.failed.len() < MAX_LOCATED {
            guard::with_known_errors(&errors.clone(), || {
                locate::add_source_lines(&environment.sources, &mut errors)
            });
        }
        self.failed.extend(environment.id.clone());
        self.all.add(errors);
    }

    /// Adds the errors of a part of the run.
    pub fn append(&mut self, other: Self) {
        self.all.add(other.all);
        self.failed.extend(other.failed);
    }

    /// Adds the errors of a file whose environments could not be listed.
    pub fn add_list_error(&mut self, list_error: ListError) {
        self.failed.push(list_error.file);
        self.all.add(list_error.errors);
    }

    /// Adds the error of `result`, if it has one, which is about the run as a whole.
    pub fn note(&mut self, result: Result<()>) {
        if let Err(errors) = result {
            self.all.add(errors);
        }
    }
}
