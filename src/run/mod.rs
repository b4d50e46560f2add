//! The pipeline. Every command runs a prefix of [`deploy`], on one environment or on many.
//!
//! A config that runs alone is a list of one environment, which has no name. Each stage takes all environments
//! a step further, side by side. One that fails drops out of the [`Run`], and the others go on up to `apply`.

pub mod against;
mod app_discovery;
mod apply;
pub mod apps;
mod conflicts;
mod connect;
mod connections;
mod context;
mod errors;
mod excluded;
mod generated_values;
mod lock_wait;
mod locks;
mod named_app;
mod outcome;
mod peers;
mod plan;
pub mod removed;
mod render;
pub mod repeat;
mod resolve;
mod rollout;
pub mod saved;
pub mod select;
mod state;

use std::sync::Arc;

pub use apply::{Reporter, RolloutOptions, apply};
pub use connect::connect;
pub use connections::Connections;
pub use context::{Clusters, Context};
pub use errors::EnvironmentErrors;
pub use lock_wait::Locking;
pub use named_app::{NamedApp, resolve_app};
pub use plan::{Planned, plan};
pub use render::{RenderedConfig, render, render_with};
pub use resolve::{ResolvedConfig, resolve};
pub use select::{Inputs, select};
pub use state::Run;

use crate::base::diagnostic::Result;
use crate::plan::PlanOptions;

/// Makes the clusters match the inputs. This is `update`, `replace` and `delete`, which differ only in their options.
pub async fn deploy(
    context: &Context,
    inputs: &Inputs,
    options: &Arc<PlanOptions>,
    rollout: RolloutOptions,
    reporter: &impl Reporter,
) -> Result<()> {
    // Which environments?
    let selected = select(context, inputs)?;
    // Which objects do their configs give?
    let rendered = render(context, selected, options).await?;
    // Which cluster, namespace and tag does each go to?
    let connected = connect(context, rendered, options).await;
    // Which kind is each object of, is it valid, and does only one environment have it?
    let mut resolved = resolve(context, connected, options).await;
    // With `--retire`: which removed environments are still deployed? They join the run, with no object.
    removed::retire(context, &mut resolved, options).await;
    // What is live, and what must change? Once no other run holds the app, each object is read and merged.
    let planned = plan(context, resolved, options).await;
    // Nothing has been written so far, and nothing is unless every environment has come this far.
    apply(context, planned, options, rollout, reporter).await
}
