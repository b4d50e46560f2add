//! Turns the server's refusals into errors about the config.

use crate::base::diagnostic::{Failure, Result, clip};
use crate::cluster::ApiError;
use crate::object::Target;
use crate::plan::{Desired, Mode, RECREATE, collect};

/// How many of the server's objections to one object are shown.
const MAX_CAUSES: usize = 10;

pub fn rejection(desired: &Desired, error: ApiError) -> Failure {
    if error.is_general() {
        return error.into();
    }
    if error.causes.is_empty() {
        return desired.error(&error.to_string()).into();
    }
    let causes = error.causes.iter().take(MAX_CAUSES).map(|(field, objection)| {
        // For a Pod, a diff of its whole spec follows the first line.
        let objection = clip(objection.lines().next().unwrap_or_default(), 350);
        let field = field.parse().ok().filter(|_| field != "<nil>");
        desired.config.error(field.unwrap_or_default(), &objection)
    });
    let mut errors: Vec<_> = causes.collect();
    if let Some(last) = errors.last_mut().filter(|_| error.is_immutable() && desired.mode != Mode::Patch) {
        let consent = if collect::holds_data(desired.object()) { ", and also --allow-data-loss" } else { "" };
        last.hint = Some(format!(
            "to delete and recreate it, pass --force or annotate it {RECREATE}: \"true\"{consent}"
        ));
    }
    Failure(errors)
}

/// The same, for an object that is not in the config.
pub fn refusal(target: &Target, error: ApiError) -> Failure {
    if error.is_general() { error.into() } else { Failure::new(format!("{target}: {error}")) }
}

/// The errors of many objects. One that is about no object, such as a lost server, is kept once.
#[derive(Default)]
pub struct Failures(Failure);

impl Failures {
    pub fn add(&mut self, failure: Failure) {
        for error in failure.0 {
            if error.site.is_some() || !self.0.0.contains(&error) {
                self.0.add(error);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn unless_failed<T>(self, value: T) -> Result<T> {
        self.0.unless_failed(value)
    }
}
