//! What the commands share: the global flags, the console, and the way from flags to a running deploy.

use std::sync::Arc;

use tokio::signal::unix::{SignalKind, signal};

use crate::cli::Global;
use crate::cli::execution::{DryRun, ExecutionFlags};
use crate::cli::input::InputFlags;
use crate::cluster::Cluster;
use crate::deploy::{Interrupt, Pace, Policy, Run};
use crate::diagnostic::{Context, Failure, Result};
use crate::jsonnet;
use crate::object::Rendered;
use crate::plan::Plan;
use crate::render::Sources;
use crate::report::Console;

pub struct Invocation {
    pub flags: Global,
    pub console: Arc<Console>,
    interrupt: Arc<Interrupt>,
}

impl Invocation {
    pub fn new(flags: Global) -> Self {
        Self { console: Console::new(flags.verbose), flags, interrupt: Arc::default() }
    }

    pub fn jsonnet_options(&self) -> Result<jsonnet::Options> {
        self.flags.jsonnet.options(self.console.notices())
    }

    pub fn sources(&self, input: &InputFlags) -> Result<Sources> {
        input.sources(self.jsonnet_options()?)
    }

    pub fn block_on<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let runtime = tokio::runtime::Runtime::new().context(|| "cannot start".into())?;
        let result = runtime.block_on(async {
            self.listen_for_signals().context(|| "cannot listen for signals".into())?;
            work.await
        });
        // A look-up that is no longer needed must not hold up the exit.
        runtime.shutdown_background();
        result
    }

    /// The first Ctrl-C or SIGTERM lets requests in flight finish. A second one ends the process.
    fn listen_for_signals(&self) -> std::io::Result<()> {
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let (console, stop) = (self.console.clone(), self.interrupt.clone());
        tokio::spawn(async move {
            let mut next = async || tokio::select! { _ = interrupt.recv() => (), _ = terminate.recv() => () };
            next().await;
            let mut message = "interrupted before any change was made";
            if stop.request() {
                next().await;
                message = "interrupted again, without waiting for requests in flight";
            }
            console.clear();
            console.failure(&Failure::new(message));
            std::process::exit(1);
        });
        Ok(())
    }

    pub fn connect(&self, policy: Policy) -> Result<Arc<Run>> {
        let (console, notices) = (self.console.clone(), self.console.notices());
        let cluster = Cluster::new(&self.flags.connection.options(), notices.clone())?;
        let events = Box::new(move |event: crate::deploy::Event| console.event(event));
        Ok(Arc::new(Run { cluster, policy, notices, events, interrupt: self.interrupt.clone() }))
    }

    /// Renders while the connection opens. A fault in the input is reported before one in the kubeconfig.
    pub fn render_and_connect(&self, sources: &Sources, policy: Policy) -> Result<(Vec<Rendered>, Arc<Run>)> {
        let run = self.connect(policy).inspect(Run::warm_up);
        Ok((sources.render()?, run?))
    }

    pub async fn carry_out(
        &self,
        run: &Arc<Run>,
        plan: Plan,
        flags: &ExecutionFlags,
        pace: Pace,
    ) -> Result<()> {
        if flags.preflight || flags.dry_run == DryRun::Server {
            run.preflight(&plan).await?;
        }
        if flags.dry_run == DryRun::None {
            return run.execute(plan, pace).await;
        }
        plan.actions().for_each(|(action, target)| self.console.change(action, target, " (dry-run)"));
        Ok(())
    }
}
