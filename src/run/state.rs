//! The environments of a run, each with what the stages so far have made of it.

use futures::future::join_all;

use super::EnvironmentErrors;
use super::excluded::ExcludedEnvironment;
use super::select::RemovedEnvironment;
use crate::base::diagnostic::Result;
use crate::render::Environment;

/// The environments of one run. `T` is what the last stage has made of each.
pub struct Run<T> {
    /// The environments that have not failed.
    pub items: Vec<(Environment, T)>,
    /// The environments that were found, and take no part in the run.
    pub excluded: Vec<ExcludedEnvironment>,
    /// The environments that the repository's history shows as removed, and that the flags would select.
    pub removed: Vec<RemovedEnvironment>,
    pub errors: EnvironmentErrors,
    /// The label by whose values the environments are rolled out.
    pub order_by: Option<String>,
}

impl<T> Run<T> {
    /// Numbers the environments in the order in which they are given.
    pub fn new(items: impl IntoIterator<Item = (Environment, T)>) -> Self {
        let mut items = Vec::from_iter(items);
        for (position, (environment, _)) in items.iter_mut().enumerate() {
            environment.position = position;
        }
        Self {
            items,
            excluded: Vec::new(),
            removed: Vec::new(),
            errors: EnvironmentErrors::default(),
            order_by: None,
        }
    }

    /// Makes a run of some of this run's environments, which keep their positions.
    pub fn part<U>(&self, items: Vec<(Environment, U)>) -> Run<U> {
        Run { items, excluded: self.excluded.clone(), order_by: self.order_by.clone(), ..Run::new([]) }
    }

    pub fn environments(&self) -> impl Iterator<Item = &Environment> {
        self.items.iter().map(|(environment, _)| environment)
    }

    pub fn states(&self) -> impl Iterator<Item = &T> {
        self.items.iter().map(|(_, state)| state)
    }

    /// How many of the environments have a name, and so show in a progress bar.
    pub fn named_count(&self) -> usize {
        self.environments().filter(|environment| environment.id.is_some()).count()
    }

    /// Takes each environment through `stage`, one after another. One that fails drops out.
    pub fn map<U>(self, mut stage: impl FnMut(&mut Environment, T) -> Result<U>) -> Run<U> {
        let Self { items, excluded, removed, mut errors, order_by } = self;
        let mut advanced = Vec::with_capacity(items.len());
        for (mut environment, state) in items {
            match stage(&mut environment, state) {
                Ok(state) => advanced.push((environment, state)),
                Err(stage_errors) => errors.add(&environment, stage_errors),
            }
        }
        Run { items: advanced, excluded, removed, errors, order_by }
    }

    /// Takes all environments through `stage`, side by side. One that fails drops out.
    pub async fn advance<U>(self, stage: impl AsyncFn(&mut Environment, T) -> Result<U>) -> Run<U> {
        let Self { items, excluded, removed, errors, order_by } = self;
        let results = items.into_iter().map(async |(mut environment, state)| {
            let result = stage(&mut environment, state).await;
            (environment, result)
        });
        Run { items: join_all(results).await, excluded, removed, errors, order_by }.map(|_, result| result)
    }

    /// Makes a check on all environments, side by side. One that fails it stays, so that `diff` can still show it.
    pub async fn check(&mut self, check: impl AsyncFn(&Environment, &T) -> Result<()>) {
        let results = join_all(self.items.iter().map(|(environment, state)| check(environment, state))).await;
        for ((environment, _), result) in self.items.iter().zip(results) {
            if let Err(errors) = result {
                self.errors.add(environment, errors);
            }
        }
    }

    /// The environments with their states, or else every error of the run.
    pub fn finish(self) -> Result<Vec<(Environment, T)>> {
        self.errors.all.into_result(self.items)
    }
}
