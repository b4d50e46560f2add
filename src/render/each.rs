//! Renders configs side by side. Every command that has objects gets them here.

use parking_lot::Mutex;

use super::settings::Settings;
use super::sources::Evaluated;
use super::{Environment, EvaluatorCache, Rendering, Sources, inline};
use crate::base::diagnostic::{Errors, Result};
use crate::jsonnet::{Declaration, guard};

/// A function that gets an environment's settings as soon as they are known, usually long before its objects are.
pub type OnSettings<'a> = &'a (dyn Fn(&Environment, &Settings) + Sync);

/// Renders each environment and completes its settings. It gives what `keep` makes of each, in their order.
///
/// `keep` runs on the thread that has rendered the environment, so that not all objects need be held at once.
pub fn environments<T: Send>(
    environments: &mut [&mut Environment],
    on_settings: Option<OnSettings>,
    keep: impl Fn(&Environment, Rendering) -> Result<T> + Sync,
) -> Result<Vec<Result<T>>> {
    let all = Vec::from_iter(environments.iter().map(|environment| &**environment));
    let first_results = render_as_opened(&all, on_settings, &keep)?;

    let mut results = Vec::new();
    for (environment, mut result) in environments.iter_mut().zip(first_results) {
        // Only a config that runs alone has not been searched for inline environments yet.
        if let Err(errors) = &result
            && environment.id.is_none()
        {
            match reopen(environment, errors) {
                Ok(true) => result = render_as_opened(&[environment], on_settings, &keep)?.remove(0),
                Ok(false) => {}
                Err(errors) => result = Err(errors),
            }
        }
        match result {
            Ok(finished) => {
                environment.settings = finished.settings;
                results.push(Ok(finished.kept));
            }
            Err(errors) => results.push(Err(errors)),
        }
    }
    Ok(results)
}

/// What is left of an environment once it is rendered.
struct Finished<T> {
    kept: T,
    settings: Settings,
}

/// Renders each environment once, from the inputs that it has.
fn render_as_opened<T: Send>(
    environments: &[&Environment],
    on_settings: Option<OnSettings>,
    keep: &(impl Fn(&Environment, Rendering) -> Result<T> + Sync),
) -> Result<Vec<Result<Finished<T>>>> {
    let on_declared = |position: usize, declared: &[Vec<Declaration>]| {
        let environment = environments[position];
        if let Some(on_settings) = on_settings
            && let Ok(settings) = Settings::from_declarations(&environment.sources, declared)
        {
            on_settings(environment, &settings);
        }
    };
    let on_rendered = |position: usize, rendering: Rendering| {
        let mut environment = environments[position].clone();
        environment.settings = Settings::from_declarations(&environment.sources, &rendering.declared)?;
        let kept = keep(&environment, rendering)?;
        Ok(Finished { kept, settings: environment.settings })
    };
    let sources = Vec::from_iter(environments.iter().map(|environment| &environment.sources));
    configs(&sources, on_declared, on_rendered)
}

/// If `errors` say that a file holds inline environments, opens that file by Tanka's rules, and returns true.
fn reopen(environment: &mut Environment, errors: &Errors) -> Result<bool> {
    if !inline::open_after_errors(&mut environment.sources, errors)? {
        return Ok(false);
    }
    environment.sources.check_dialect()?;
    environment.settings = Settings::before_evaluation(&environment.sources)?;
    Ok(true)
}

/// What the threads have found so far of the inputs of one config.
struct Progress {
    declared: Vec<Option<Vec<Declaration>>>,
    evaluated: Vec<Option<Evaluated>>,
    /// How many inputs have yet to declare their settings.
    undeclared: usize,
    /// How many inputs have yet to be evaluated.
    unevaluated: usize,
}

impl Progress {
    fn new(input_count: usize) -> Self {
        Self {
            declared: vec![None; input_count],
            evaluated: vec![None; input_count],
            undeclared: input_count,
            unevaluated: input_count,
        }
    }

    /// Notes the fields `kubemeld` of the input at `index`. Once every input has declared its own, it gives them all.
    fn add_declared(
        &mut self,
        index: usize,
        declarations: Vec<Declaration>,
    ) -> Option<Vec<Vec<Declaration>>> {
        if self.declared[index].is_none() {
            self.undeclared -= 1;
        }
        self.declared[index] = Some(declarations);
        if self.undeclared > 0 {
            return None;
        }
        Some(self.declared.iter().flatten().cloned().collect())
    }

    /// Notes the value of the input at `index`, and returns true if that was the last input.
    fn add_evaluated(&mut self, index: usize, evaluated: Evaluated) -> bool {
        self.evaluated[index] = Some(evaluated);
        self.unevaluated -= 1;
        self.unevaluated == 0
    }

    /// Takes out all that the inputs have given, and makes the rendering of `sources` from it.
    fn finish(&mut self, sources: &Sources) -> Result<Rendering> {
        let declared = self.declared.drain(..).map(Option::unwrap_or_default).collect();
        let evaluated = self.evaluated.drain(..).flatten().collect();
        let unfiltered = sources.find_objects(evaluated)?;
        let rendering = sources.apply_filters(unfiltered)?;
        Ok(Rendering { declared, ..rendering })
    }
}

/// The evaluation of one input of one config, by their positions.
struct Job {
    config: usize,
    input: usize,
}

/// Evaluates all the inputs of all `configs` on several threads, and gives what `on_rendered` makes of each config.
///
/// Both functions get a config's position. `on_declared` also gets the fields `kubemeld` of each of its inputs.
pub(super) fn configs<T: Send>(
    configs: &[&Sources],
    on_declared: impl Fn(usize, &[Vec<Declaration>]) + Sync,
    on_rendered: impl Fn(usize, Rendering) -> Result<T> + Sync,
) -> Result<Vec<Result<T>>> {
    let mut jobs = Vec::new();
    let mut progress = Vec::new();
    for (config, sources) in configs.iter().enumerate() {
        for (input, (name, _)) in sources.inputs.iter().enumerate() {
            jobs.push((name.clone(), Job { config, input }));
        }
        progress.push(Mutex::new(Progress::new(sources.inputs.len())));
    }
    let finish = |config: usize| {
        let rendering = progress[config].lock().finish(configs[config])?;
        on_rendered(config, rendering)
    };

    // The thread that evaluates the last input of a config finishes that config.
    let outcomes = guard::each(&jobs, |cache: &mut EvaluatorCache, job| {
        let sources = configs[job.config];
        let (name, input) = &sources.inputs[job.input];
        let mut on_settings = |declarations| {
            let mut progress = progress[job.config].lock();
            if let Some(declared) = progress.add_declared(job.input, declarations) {
                on_declared(job.config, &declared);
            }
        };
        let evaluated = sources.evaluate_one(cache, name, input, &mut on_settings)?;
        let is_last = progress[job.config].lock().add_evaluated(job.input, evaluated);
        if is_last { finish(job.config).map(Some) } else { Ok(None) }
    })?;

    let mut outcomes = outcomes.into_iter();
    let mut results = Vec::new();
    for (config, sources) in configs.iter().enumerate() {
        let own_outcomes = outcomes.by_ref().take(sources.inputs.len());
        let result = match Errors::gather(own_outcomes) {
            Ok(own_outcomes) => match own_outcomes.into_iter().flatten().next() {
                Some(finished) => Ok(finished),
                // A config with no input has had no thread.
                None => finish(config),
            },
            Err(errors) => Err(errors),
        };
        results.push(result);
    }
    Ok(results)
}
