//! The Jsonnet evaluator that a thread keeps from one input to the next.

use crate::jsonnet::{Declaration, Evaluator, Options};

/// A thread's evaluator, which is kept so that its inputs can share their imports.
#[derive(Default)]
pub struct EvaluatorCache(Option<Evaluator>);

impl EvaluatorCache {
    /// The thread's evaluator, set up with `options`.
    pub fn evaluator(&mut self, options: &Options) -> &Evaluator {
        let evaluator = match self.0.take() {
            Some(previous) => previous.switched_to(options),
            None => Evaluator::new(options),
        };
        self.0.insert(evaluator)
    }

    /// Every `kubemeld::` that the last evaluation came across.
    pub fn used_settings(&self) -> Vec<Declaration> {
        self.0.as_ref().map(Evaluator::used_settings).unwrap_or_default()
    }
}
