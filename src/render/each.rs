//! Renders configs side by side. Every command that has objects gets them here.

use super::evaluation::EvaluatedConfig;
use super::settings::Settings;
use super::{ChartSummary, Environment, Rendering, Sources, evaluation, inline};
use crate::base::diagnostic::{Errors, Result};
use crate::jsonnet::Declaration;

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
                if let Some(charts) = &finished.charts {
                    environment.sources.fix_chart_target(charts.target.clone());
                }
                environment.charts = finished.charts;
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
    charts: Option<ChartSummary>,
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
    let on_evaluated = |position: usize, evaluated: EvaluatedConfig| {
        let mut rendering = Sources::rendering_of(evaluated)?;
        let charts = rendering.charts.take();
        let mut environment = environments[position].clone();
        environment.settings = Settings::from_declarations(&environment.sources, &rendering.declared)?;
        let kept = keep(&environment, rendering)?;
        Ok(Finished { kept, settings: environment.settings, charts })
    };
    let sources = Vec::from_iter(environments.iter().map(|environment| &environment.sources));
    evaluation::configs(&sources, on_declared, on_evaluated)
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
