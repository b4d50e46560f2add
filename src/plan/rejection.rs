//! Turns the server's refusals into errors about the config.

use super::{Change, Desired};
use crate::base::diagnostic::{Errors, Result, clip};
use crate::object::ApiError;

/// How many of the server's objections to one object are shown.
const MAX_CAUSES: usize = 10;

impl Desired {
    pub fn rejection(&self, error: ApiError) -> Errors {
        if error.is_cluster_wide_error() {
            return error.into();
        }
        if error.causes.is_empty() {
            return self.error(&error.to_string()).into();
        }
        let causes = error.causes.iter().take(MAX_CAUSES).map(|(field, objection)| {
            // For a Pod, a diff of its whole spec follows the first line.
            let objection = clip(objection.lines().next().unwrap_or_default(), 350);
            let field = field.parse().ok().filter(|_| field != "<nil>");
            self.config.error(field.unwrap_or_default(), &objection)
        });
        Errors(causes.collect())
    }
}

impl Change {
    pub fn rejection(&self, desired: &Desired, error: ApiError) -> Errors {
        match self {
            Self::Update(update) => update.rejection(desired, error),
            _ => desired.rejection(error),
        }
    }
}

/// The errors of many objects. One that is about no object, such as a lost server, is kept once.
#[derive(Default)]
pub struct ObjectErrors(Errors);

impl ObjectErrors {
    pub fn add(&mut self, errors: Errors) {
        for error in errors.0 {
            if error.field_ref.is_some() || !self.0.0.contains(&error) {
                self.0.add(error);
            }
        }
    }

    /// The value, or else the default, with the failure noted.
    pub fn or_default<T: Default>(&mut self, result: Result<T>) -> T {
        result.map_err(|errors| self.add(errors)).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn unless_failed<T>(self, value: T) -> Result<T> {
        self.0.unless_failed(value)
    }
}
