//! Gathers the errors of many objects, so that a run reports them together.

use crate::base::diagnostic::{Errors, Result};

/// The errors of many objects. An error that is about no object, such as a lost server, is kept only once.
#[derive(Default)]
pub struct ObjectErrors {
    errors: Errors,
}

impl ObjectErrors {
    pub fn add(&mut self, errors: Errors) {
        for error in errors.0 {
            let is_about_an_object = error.field_ref.is_some();
            if is_about_an_object || !self.errors.0.contains(&error) {
                self.errors.add(error);
            }
        }
    }

    /// Gives the value of `result`, or else keeps its errors and gives the default value.
    pub fn or_default<T: Default>(&mut self, result: Result<T>) -> T {
        match result {
            Ok(value) => value,
            Err(errors) => {
                self.add(errors);
                T::default()
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.errors.is_empty()
    }

    /// Gives `value`, unless an error has been gathered.
    pub fn into_result<T>(self, value: T) -> Result<T> {
        self.errors.into_result(value)
    }
}
