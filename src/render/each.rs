//! Renders configs side by side. Every command that has objects gets them here.

use parking_lot::Mutex;

use super::settings::Settings;
use super::{Cache, Environment, Evaluated, Rendering, Sources};
use crate::base::diagnostic::{Errors, Result};
use crate::jsonnet::{Declaration, guard};

/// Renders each environment and completes its settings. It gives what `then` makes of each, in their order.
///
/// `then` runs on the thread that has rendered the environment, so that not all objects need be held at once.
/// `on_settings` gets an environment's settings as soon as they are known, usually long before its objects are.
pub fn environments<T: Send>(
    environments: &mut [&mut Environment],
    on_settings: Option<&(dyn Fn(&Environment, &Settings) + Sync)>,
    then: impl Fn(&Environment, Rendering) -> Result<T> + Sync,
) -> Result<Vec<Result<T>>> {
    let render = |environments: &[&Environment]| {
        let on_declared = |position: usize, declared: &[Vec<Declaration>]| {
            let environment = environments[position];
            if let Some(on_settings) = on_settings
                && let Ok(settings) = Settings::declared(&environment.sources, declared)
            {
                on_settings(environment, &settings);
            }
        };
        let sources = Vec::from_iter(environments.iter().map(|environment| &environment.sources));
        configs(&sources, on_declared, |position, rendering| {
            let mut environment = environments[position].clone();
            environment.settings = Settings::declared(&environment.sources, &rendering.declared)?;
            Ok((then(&environment, rendering)?, environment.settings))
        })
    };
    let first_results = render(&Vec::from_iter(environments.iter().map(|environment| &**environment)))?;
    let mut results = Vec::new();
    for (environment, mut result) in environments.iter_mut().zip(first_results) {
        // Only a config that runs alone has not been searched for inline environments yet.
        if let Err(errors) = &result
            && environment.id.is_none()
        {
            match reopen(environment, errors) {
                Ok(true) => result = render(&[environment])?.remove(0),
                Ok(false) => {}
                Err(errors) => result = Err(errors),
            }
        }
        results.push(result.map(|(kept, settings)| {
            environment.settings = settings;
            kept
        }));
    }
    Ok(results)
}

/// If `failure` says that a file holds inline environments, opens that file by Tanka's rules. True if it has.
fn reopen(environment: &mut Environment, errors: &Errors) -> Result<bool> {
    if !environment.sources.reopen_inline_environments(errors)? {
        return Ok(false);
    }
    environment.sources.check_dialect()?;
    environment.settings = Settings::of(&environment.sources)?;
    Ok(true)
}

/// What the threads have found so far of the inputs of one config.
struct Parts {
    declared: Vec<Option<Vec<Declaration>>>,
    evaluated: Vec<Option<Evaluated>>,
    /// How many inputs have yet to declare their settings.
    undeclared: usize,
    /// How many inputs have yet to be evaluated.
    unevaluated: usize,
}

/// Evaluates all the inputs of all `configs` on several threads, and gives what `then` makes of each config.
///
/// Both functions get a config's position. `on_declared` also gets the fields `kubemeld` of each of its inputs.
pub(super) fn configs<T: Send>(
    configs: &[&Sources],
    on_declared: impl Fn(usize, &[Vec<Declaration>]) + Sync,
    then: impl Fn(usize, Rendering) -> Result<T> + Sync,
) -> Result<Vec<Result<T>>> {
    let mut inputs = Vec::new();
    let mut parts = Vec::new();
    for (position, sources) in configs.iter().enumerate() {
        for (index, (name, _)) in sources.inputs.iter().enumerate() {
            inputs.push((name.clone(), (position, index)));
        }
        let count = sources.inputs.len();
        parts.push(Mutex::new(Parts {
            declared: vec![None; count],
            evaluated: vec![None; count],
            undeclared: count,
            unevaluated: count,
        }));
    }
    let finish = |position: usize| {
        let sources = configs[position];
        let (declared, evaluated) = {
            let Parts { declared, evaluated, .. } = &mut *parts[position].lock();
            (
                declared.drain(..).map(Option::unwrap_or_default).collect(),
                evaluated.drain(..).flatten().collect(),
            )
        };
        let rendering = sources.filtered(sources.assemble(evaluated)?)?;
        then(position, Rendering { declared, ..rendering })
    };

    // The thread that evaluates the last input of a config finishes that config.
    let outcomes = guard::each(&inputs, |cache: &mut Cache, &(position, index)| {
        let sources = configs[position];
        let (name, input) = &sources.inputs[index];
        let mut on_settings = |declarations| {
            let mut parts = parts[position].lock();
            if parts.declared[index].replace(declarations).is_none() {
                parts.undeclared -= 1;
            }
            if parts.undeclared == 0 {
                let declared = Vec::from_iter(parts.declared.iter().flatten().cloned());
                on_declared(position, &declared);
            }
        };
        let evaluated = sources.evaluate_one(cache, name, input, &mut on_settings)?;
        let is_last = {
            let mut parts = parts[position].lock();
            parts.evaluated[index] = Some(evaluated);
            parts.unevaluated -= 1;
            parts.unevaluated == 0
        };
        if is_last { finish(position).map(Some) } else { Ok(None) }
    })?;

    let mut outcomes = outcomes.into_iter();
    let mut results = Vec::new();
    for (position, sources) in configs.iter().enumerate() {
        let finished = Errors::gather(outcomes.by_ref().take(sources.inputs.len()));
        results.push(match finished.map(|finished| finished.into_iter().flatten().next()) {
            Ok(Some(result)) => Ok(result),
            // A config with no input has had no thread.
            Ok(None) => finish(position),
            Err(errors) => Err(errors),
        });
    }
    Ok(results)
}
