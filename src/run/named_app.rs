//! Starts a run on an app that the command line names, with no config.

use std::sync::Arc;

use super::{Context, RenderedConfig, ResolvedConfig, Run, connect, resolve};
use crate::observe::deployed;
use crate::plan::PlanOptions;
use crate::render::settings::Settings;

/// How the command line names an app.
pub enum NamedApp {
    /// By `--gc-tag`, which is among the run's options.
    ByTag,
    /// By `--name`, as the environment that it was deployed from.
    ByEnvironment(String),
}

/// Gives a run of one environment that is the `named` app, and has no object.
pub async fn resolve_app(
    context: &Context,
    named: &NamedApp,
    options: &Arc<PlanOptions>,
) -> Run<ResolvedConfig> {
    let empty = RenderedConfig::run_without_inputs(context, Settings::default());
    let connected = connect(context, empty, options).await;
    let resolved = resolve(context, connected, options).await;
    let NamedApp::ByEnvironment(name) = named else { return resolved };
    resolved
        .advance(async |_, mut config| {
            let app = deployed::find_by_name(config.api.cluster()?, name, context.namespace_flag()).await?;
            config.destination_mut().collect_by(app);
            Ok(config)
        })
        .await
}
