//! Evaluates the inputs of configs side by side.
//!
//! A chart needs its config's cluster, which only evaluation tells. And helm is slow, while Jsonnet would wait for one
//! chart at a time. So the first evaluation of an input only lists its calls of charts. An input with no call is then
//! done. The others are evaluated again, once all their charts have been rendered together.

use std::sync::Arc;

use parking_lot::Mutex;

use super::sources::Evaluated;
use super::{EvaluatorCache, Sources, charts};
use crate::base::diagnostic::{Errors, Result};
use crate::external::helm::{ChartCall, ChartCalls};
use crate::jsonnet::{Declaration, guard};

/// All that the inputs of one config have evaluated to.
pub(super) struct EvaluatedConfig<'a> {
    /// The config's sources, with the target that its charts were rendered for.
    pub sources: &'a Sources,
    /// The fields `kubemeld` of each input.
    pub declared: Vec<Vec<Declaration>>,
    pub inputs: Result<Vec<Evaluated>>,
    /// The calls of charts. If an input has failed, they include those that it had not come to.
    pub chart_calls: Vec<Arc<ChartCall>>,
}

/// Evaluates all the inputs of all `configs` on several threads, and gives what `finish` makes of each config.
///
/// Both functions get a config's position. `on_declared` also gets the fields `kubemeld` of each of its inputs.
/// `finish` runs on the thread that has evaluated the config's last input.
pub(super) fn configs<T: Send>(
    configs: &[&Sources],
    on_declared: impl Fn(usize, &[Vec<Declaration>]) + Sync,
    finish: impl Fn(usize, EvaluatedConfig) -> Result<T> + Sync,
) -> Result<Vec<Result<T>>> {
    let progress =
        Vec::from_iter(configs.iter().map(|sources| Mutex::new(Progress::new(sources.inputs.len()))));
    let rounds = Rounds { progress, on_declared: &on_declared, finish: &finish };
    rounds.evaluate(&Vec::from_iter(configs.iter().copied().enumerate()), ChartCalls::listing)?;

    let mut with_charts = Vec::new();
    for (position, sources) in configs.iter().enumerate() {
        let mut progress = rounds.progress[position].lock();
        if progress.result.is_some() {
            continue;
        }
        match charts::with_target(sources, progress.all_declared().as_deref()) {
            Ok(sources) => with_charts.push((position, sources, progress.listed_calls())),
            Err(errors) => progress.result = Some(Err(errors)),
        }
    }
    charts::render_together(with_charts.iter().map(|(_, sources, calls)| (sources, &calls[..])));
    let with_charts = Vec::from_iter(with_charts.iter().map(|(position, sources, _)| (*position, sources)));
    rounds.evaluate(&with_charts, ChartCalls::default)?;

    let results = rounds.progress.into_iter().map(|progress| progress.into_inner().result);
    Ok(results.map(|result| result.expect("each config has ended in one of the rounds")).collect())
}

/// What both rounds of evaluation share.
struct Rounds<'a, T> {
    /// How far each config has come.
    progress: Vec<Mutex<Progress<T>>>,
    on_declared: &'a (dyn Fn(usize, &[Vec<Declaration>]) + Sync),
    finish: &'a (dyn Fn(usize, EvaluatedConfig) -> Result<T> + Sync),
}

/// The evaluation of one input of one config, by their positions.
struct Job<'a> {
    sources: &'a Sources,
    config: usize,
    input: usize,
}

impl<T: Send> Rounds<'_, T> {
    /// Evaluates each input of `configs` that has no value yet. `new_calls` makes the list for its calls of charts.
    fn evaluate(&self, configs: &[(usize, &Sources)], new_calls: fn() -> ChartCalls) -> Result<()> {
        let mut jobs = Vec::new();
        for &(config, sources) in configs {
            if sources.inputs.is_empty() {
                self.finish_config(config, sources);
            }
            for (input, state) in self.progress[config].lock().inputs.iter().enumerate() {
                if state.evaluated.is_none() {
                    jobs.push((sources.inputs[input].0.clone(), Job { sources, config, input }));
                }
            }
        }
        let outcomes = guard::each(&jobs, |cache: &mut EvaluatorCache, job| {
            self.run(cache, job, new_calls());
            Ok(())
        })?;
        for ((_, job), outcome) in jobs.iter().zip(outcomes) {
            // Only a panic of the interpreter comes out here.
            if let Err(errors) = outcome {
                self.progress[job.config].lock().result = Some(Err(errors));
            }
        }
        Ok(())
    }

    fn run(&self, cache: &mut EvaluatorCache, job: &Job, calls: ChartCalls) {
        let progress = &self.progress[job.config];
        let mut on_settings = |declarations| {
            let mut progress = progress.lock();
            if let Some(declared) = progress.add_declared(job.input, declarations) {
                (self.on_declared)(job.config, &declared);
            }
        };
        let (name, input) = &job.sources.inputs[job.input];
        let evaluated = job.sources.evaluate_one(cache, name, input, &calls, &mut on_settings);
        let is_last = progress.lock().add_evaluated(job.input, evaluated, &calls);
        if is_last {
            self.finish_config(job.config, job.sources);
        }
    }

    fn finish_config(&self, config: usize, sources: &Sources) {
        let evaluated = self.progress[config].lock().take_evaluated(sources);
        let result = (self.finish)(config, evaluated);
        self.progress[config].lock().result = Some(result);
    }
}

/// What the threads have found so far of one config.
struct Progress<T> {
    inputs: Vec<InputProgress>,
    /// How many inputs have yet to declare their settings.
    undeclared: usize,
    /// How many inputs have yet to be evaluated.
    unevaluated: usize,
    result: Option<Result<T>>,
}

#[derive(Clone, Default)]
struct InputProgress {
    declared: Option<Vec<Declaration>>,
    evaluated: Option<Result<Evaluated>>,
    chart_calls: Vec<Arc<ChartCall>>,
}

impl<T> Progress<T> {
    fn new(input_count: usize) -> Self {
        let inputs = vec![InputProgress::default(); input_count];
        Self { inputs, undeclared: input_count, unevaluated: input_count, result: None }
    }

    /// Notes the fields `kubemeld` of the input at `index`. When the last input first declares its own, it gives them all.
    fn add_declared(
        &mut self,
        index: usize,
        declarations: Vec<Declaration>,
    ) -> Option<Vec<Vec<Declaration>>> {
        if self.inputs[index].declared.replace(declarations).is_some() {
            return None;
        }
        self.undeclared -= 1;
        self.all_declared()
    }

    /// The fields `kubemeld` of each input, once every input has declared its own.
    fn all_declared(&self) -> Option<Vec<Vec<Declaration>>> {
        if self.undeclared > 0 {
            return None;
        }
        Some(self.inputs.iter().filter_map(|input| input.declared.clone()).collect())
    }

    /// Notes the value of the input at `index`, unless it has only listed its `calls`. Returns true if that was the last input.
    fn add_evaluated(&mut self, index: usize, evaluated: Result<Evaluated>, calls: &ChartCalls) -> bool {
        let input = &mut self.inputs[index];
        if calls.are_unanswered() {
            input.chart_calls = calls.take();
            return false;
        }
        if evaluated.is_ok() {
            input.chart_calls.clear();
        }
        input.chart_calls.extend(calls.take());
        input.evaluated = Some(evaluated);
        self.unevaluated -= 1;
        self.unevaluated == 0
    }

    fn listed_calls(&self) -> Vec<Arc<ChartCall>> {
        self.inputs.iter().flat_map(|input| input.chart_calls.clone()).collect()
    }

    /// Takes out all that the inputs have given.
    fn take_evaluated<'a>(&mut self, sources: &'a Sources) -> EvaluatedConfig<'a> {
        let chart_calls = self.listed_calls();
        let mut declared = Vec::new();
        let mut inputs = Vec::new();
        for input in self.inputs.drain(..) {
            declared.push(input.declared.unwrap_or_default());
            inputs.extend(input.evaluated);
        }
        EvaluatedConfig { sources, declared, inputs: Errors::gather(inputs), chart_calls }
    }
}
