//! Renders charts with `helm template`.
//!
//! A [`ChartCall`] says what to render, and a [`ChartTarget`] for where. For a live cluster, helm talks to a [`relay`].

mod cache;
mod call;
mod checksums;
mod discovery;
mod empty_keys;
mod files;
mod look_ups;
mod output;
mod program;
mod relay;
mod rendering;
mod target;

use std::sync::Arc;
use std::time::Duration;

pub use call::{Chart, ChartCall, ChartCalls, Release};
pub use empty_keys::fill_empty_keys;
pub use output::Templates;
pub(super) use program::Program;
pub use rendering::RenderedChart;
use serde_json::Value;
pub use target::{Capabilities, ChartCluster, ChartTarget, ClusterApis, ClusterReader, KubeVersion};

use super::BlockingMemo;

/// Renders the charts of a run. Each distinct call is rendered once for each target, on any thread.
#[derive(Default)]
pub struct Helm {
    program: Arc<Program>,
    /// Whether helm runs even for a rendering that the cache has.
    ignores_cache: bool,
    rendered: BlockingMemo<(ChartCall, Capabilities), Arc<RenderedChart>>,
}

impl Helm {
    pub fn new(request_timeout: Duration) -> Self {
        Self { program: Program::new(request_timeout).into(), ..Self::default() }
    }

    /// A copy that runs helm again for every call.
    pub fn afresh(&self) -> Self {
        Self { program: self.program.clone(), ignores_cache: true, rendered: BlockingMemo::default() }
    }

    pub fn render(&self, call: &ChartCall, target: &ChartTarget) -> Result<Arc<RenderedChart>, String> {
        let mut call = call.clone();
        if call.release.namespace.is_none() {
            call.release.namespace.clone_from(&target.namespace);
        }
        let render = || rendering::render(&self.program, &call, &target.capabilities, !self.ignores_cache);
        match self.rendered.get((call.clone(), target.capabilities.clone()), || render().map(Arc::new)) {
            Err(_) if target.ignores_failures => Ok(Arc::default()),
            rendered => rendered,
        }
    }

    /// The objects in the `crds/` folders of a chart and of all its subcharts. No template is rendered.
    pub fn crd_files(&self, call: &ChartCall) -> Result<Vec<Value>, String> {
        if call.release.skip_crds {
            return Ok(Vec::new());
        }
        let text = self.program.show_crds(&call.chart).map_err(|failure| failure.message)?;
        super::program::documents("the chart's CRDs", text.as_bytes(), call.rules)
    }
}
