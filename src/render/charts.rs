//! The charts of a config: what they are rendered for, and what the later stages must know of them.

use std::collections::HashSet;
use std::sync::Arc;
use std::thread;

use serde_json::Value;

use super::Sources;
use super::evaluation::EvaluatedConfig;
use super::settings::Settings;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::parallel;
use crate::external::helm::{Capabilities, ChartCall, ChartTarget};
use crate::jsonnet::Declaration;
use crate::object::ObjectKey;

/// At most this many charts are rendered at once, since helm may take some hundred megabytes for each.
const MAX_AT_ONCE: usize = 8;

/// A function that gives what the charts of a config with these settings are rendered for.
pub type FindChartTarget = Arc<dyn Fn(&Settings) -> Result<ChartTarget> + Send + Sync>;

/// What the later stages must know of a config's charts.
#[derive(Clone)]
pub struct ChartSummary {
    pub target: ChartTarget,
    /// The values that each chart was given.
    pub values: Vec<Value>,
    /// The objects that a chart has looked up by name, and found.
    pub looked_up: Vec<ObjectKey>,
    /// The checksums in pod templates that later runs will render too, though they differ between the renderings of this run.
    pub lasting_checksums: Vec<String>,
    /// Whether a release names no namespace, and so has taken the run's.
    pub uses_default_namespace: bool,
}

impl ChartSummary {
    /// The summary of the charts that `config` has rendered, or `None` if it has none.
    pub(super) fn of(config: &EvaluatedConfig) -> Option<Self> {
        if config.chart_calls.is_empty() {
            return None;
        }
        let fetcher = &config.sources.jsonnet.fetcher;
        let target = fetcher.chart_target.clone();
        let mut summary = Self {
            target,
            values: Vec::new(),
            looked_up: Vec::new(),
            lasting_checksums: Vec::new(),
            uses_default_namespace: false,
        };
        for call in &config.chart_calls {
            summary.values.push(call.release.values.clone().into());
            summary.uses_default_namespace |= call.release.namespace.is_none();
            if let Ok(rendered) = fetcher.external.helm.render(call, &fetcher.chart_target) {
                summary.looked_up.extend(rendered.looked_up.iter().cloned());
                summary.lasting_checksums.extend(rendered.lasting_checksums.iter().cloned());
            }
        }
        Some(summary)
    }

    /// Fails if the settings that `config` has with its charts would give them another target than they have had.
    pub(super) fn check_target(&self, config: &EvaluatedConfig) -> Result<()> {
        let Some(find_target) = &config.sources.find_chart_target else { return Ok(()) };
        let wanted = find_target(&Settings::from_declarations(config.sources, &config.declared)?)?;
        let is_for_another_namespace =
            self.uses_default_namespace && wanted.namespace != self.target.namespace;
        if !is_for_another_namespace && wanted.capabilities == self.target.capabilities {
            return Ok(());
        }
        let error = Diagnostic::new(
            "the config's cluster or namespace depends on its charts, which are rendered for those",
        );
        Err(error.hint("write them out in the `kubemeld::` of the top level").into())
    }
}

/// The target of a config that asks no cluster, and has no flag that names a namespace.
pub(super) fn target_from_settings(settings: &Settings) -> Result<ChartTarget> {
    Ok(ChartTarget {
        namespace: settings.namespace.clone(),
        capabilities: Capabilities::Helm,
        ignores_failures: false,
    })
}

/// A copy of `sources` that has the target of its charts. `declared` has the fields `kubemeld` of each input, if they
/// could be evaluated with no chart.
pub(super) fn with_target(sources: &Sources, declared: Option<&[Vec<Declaration>]>) -> Result<Sources> {
    let mut with_target = sources.clone();
    let Some(find_target) = &sources.find_chart_target else { return Ok(with_target) };
    let settings = match declared {
        Some(declared) => Settings::from_declarations(sources, declared)?,
        None => sources.evaluate_settings(),
    };
    with_target.jsonnet.fetcher.chart_target = find_target(&settings)?;
    Ok(with_target)
}

/// Renders the calls of each config side by side, so that evaluation finds them done. An error is left for it to meet.
pub(super) fn render_together<'a>(configs: impl Iterator<Item = (&'a Sources, &'a [Arc<ChartCall>])>) {
    let mut queue = Vec::new();
    for (sources, calls) in configs {
        let mut seen = HashSet::new();
        queue.extend(
            calls.iter().filter(|call| seen.insert(*call)).map(|call| (&sources.jsonnet.fetcher, call)),
        );
    }
    // helm often waits, for its own start or for the cluster, and so leaves a core idle.
    let cores = thread::available_parallelism().map_or(1, usize::from);
    parallel::on_threads((2 * cores).min(MAX_AT_ONCE), &queue, |(fetcher, call)| {
        let _ = fetcher.external.helm.render(call, &fetcher.chart_target);
    });
}
