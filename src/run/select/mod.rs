//! The first stage: from the command line to the environments that the run is about.

mod changed_since;
mod charts;
mod filter;
mod history;
mod removed;

pub use charts::{CapabilitySource, ChartOptions, ChartTargets, ClusterUse};
pub use filter::{Filter, FoundEnvironments, OnRemoved};
pub use history::RemovedEnvironment;

use super::{Context, Run};
use crate::base::diagnostic::Result;
use crate::jsonnet::ImportSource;
use crate::render::{Environment, Input, OpenOptions, Sources, opening};

/// The flags that say what to render.
#[derive(Clone)]
pub struct Inputs {
    /// The files, folders and URLs.
    pub arguments: Vec<String>,
    /// The code of `--exec`.
    pub code: Option<String>,
    /// What all the inputs share, such as variables and overlays. It has no input of its own.
    pub shared: Sources,
    pub open_options: OpenOptions,
    /// With `--each`, which environments to take. Without it, all the arguments are one config.
    pub each: Option<Filter>,
    /// The value of `--order-by`.
    pub order_by: Option<String>,
    pub charts: ChartOptions,
}

/// An environment that is ready to render.
#[derive(Clone, Default)]
pub struct SelectedConfig;

/// Finds the environments, and keeps those that the flags select. No object is rendered yet.
pub fn select(context: &Context, inputs: &Inputs) -> Result<Run<SelectedConfig>> {
    let mut shared = inputs.shared.clone();
    ChartTargets::new(context, inputs.charts).apply_to(&mut shared);
    let selected = match &inputs.each {
        Some(filter) => filter.environments(&inputs.arguments, shared)?,
        None => FoundEnvironments {
            environments: vec![one_config(inputs, shared)?],
            ..FoundEnvironments::default()
        },
    };
    let mut run = start(selected)?;
    run.order_by.clone_from(&inputs.order_by);
    Ok(run)
}

/// Starts a run of these environments. From here on, each notice about one that has a name is marked with that name.
pub fn start(selected: FoundEnvironments) -> Result<Run<SelectedConfig>> {
    let mut run = Run::new(selected.environments.into_iter().map(|one| (one, SelectedConfig)));
    for (environment, _) in &mut run.items {
        environment.sources.check_dialect()?;
        environment.sources.warn_of_outdated_specs();
        environment.mark_notices();
    }
    for list_error in selected.list_errors {
        run.errors.add_list_error(list_error);
    }
    run.excluded = selected.excluded;
    run.removed = selected.removed;
    Ok(run)
}

/// Opens all the arguments as one config.
fn one_config(inputs: &Inputs, shared: Sources) -> Result<Environment> {
    let mut sources = opening::open(shared, &inputs.arguments, &inputs.open_options)?;
    if let Some(code) = &inputs.code {
        let program = ImportSource::inline("--exec", code);
        sources.inputs.push((program.to_string(), Input::Jsonnet(program)));
    }
    Environment::unnamed(sources)
}
