//! What the commands share: the global flags, the console, and the way from flags to a running deploy.

use std::sync::Arc;

use crate::cli::Global;
use crate::cli::input::InputFlags;
use crate::cluster::Cluster;
use crate::deploy::{Policy, Run};
use crate::diagnostic::{Context, Result};
use crate::object::Rendered;
use crate::render::Sources;
use crate::report::Console;

pub struct Invocation {
    pub flags: Global,
    pub console: Arc<Console>,
}

impl Invocation {
    pub fn sources(&self, input: &InputFlags) -> Result<Sources> {
        input.sources(self.flags.jsonnet.options(self.console.notices())?)
    }

    pub fn block_on<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let runtime = tokio::runtime::Runtime::new().context(|| "cannot start".into())?;
        let result = runtime.block_on(work);
        // A look-up that is no longer needed must not hold up the exit.
        runtime.shutdown_background();
        result
    }

    pub fn connect(&self, policy: Policy) -> Result<Arc<Run>> {
        let (console, notices) = (self.console.clone(), self.console.notices());
        let cluster = Cluster::new(&self.flags.connection.options(), notices.clone())?;
        Ok(Arc::new(Run { cluster, policy, notices, events: Box::new(move |event| console.event(event)) }))
    }

    /// Renders while the connection opens. A fault in the input is reported before one in the kubeconfig.
    pub fn render_and_connect(&self, sources: &Sources, policy: Policy) -> Result<(Vec<Rendered>, Arc<Run>)> {
        let run = self.connect(policy).inspect(Run::warm_up);
        Ok((sources.render()?, run?))
    }
}
