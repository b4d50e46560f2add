//! What the commands share: the global flags, the console, and the way from flags to a running deploy.

use std::process::ExitCode;
use std::sync::{Arc, OnceLock, mpsc};

use tokio::signal::unix::{SignalKind, signal};

use super::charts;
use super::session::Session;
use crate::apply::{self, Pace};
use crate::base::diagnostic::{Context, Diagnostic, Failure, Result};
use crate::base::interrupt::Interrupt;
use crate::cli::Global;
use crate::cli::execution::{DryRun, ExecutionFlags};
use crate::cli::input::{CapabilitySource, InputFlags};
use crate::cluster::Cluster;
use crate::external::helm::Capabilities;
use crate::jsonnet;
use crate::jsonnet::guard::{self, LastWords};
use crate::object::Rendered;
use crate::observe::WithoutRights;
use crate::plan::{Detail, Plan, Policy, collect};
use crate::render::Sources;
use crate::render::settings::{Settings, agreed};
use crate::report::json::JsonReport;
use crate::report::{self, Console};

pub struct Invocation {
    pub flags: Global,
    pub console: Arc<Console>,
    interrupt: Arc<Interrupt>,
    /// What was rendered, for finding the lines behind errors.
    sources: OnceLock<Sources>,
    /// The server whose capabilities they were given.
    server_of_charts: OnceLock<String>,
    json_report: OnceLock<Arc<JsonReport>>,
}

impl Invocation {
    pub fn new(flags: Global) -> Self {
        Self {
            console: Console::new(flags.verbose),
            flags,
            interrupt: Arc::default(),
            sources: OnceLock::new(),
            server_of_charts: OnceLock::new(),
            json_report: OnceLock::new(),
        }
    }

    pub fn jsonnet_options(&self) -> Result<jsonnet::Options> {
        self.flags.jsonnet.options(self.console.notices(), self.flags.connection.options().request_timeout)
    }

    pub fn sources(&self, input: &InputFlags) -> Result<Sources> {
        let mut sources = input.sources(self.jsonnet_options()?)?;
        if input.chart_capabilities == CapabilitySource::Cluster {
            sources = self.for_their_cluster(&sources)?;
        }
        Ok(self.sources.get_or_init(|| sources).clone())
    }

    /// A config may need its charts before it can name its cluster, so it is first rendered for none.
    fn for_their_cluster(&self, sources: &Sources) -> Result<Sources> {
        let external = &sources.jsonnet.fetcher.external;
        let server = sources.with_external(external.with_charts_afresh(Capabilities::Pending)).named_server();
        let ask = || {
            let runtime = tokio::runtime::Runtime::new().context(|| "cannot start".into())?;
            let found = runtime.block_on(async {
                let session = self.connect(Policy { server, ..Policy::default() })?;
                self.server_of_charts.get_or_init(|| session.cluster.server.clone());
                charts::capabilities(&session).await
            });
            runtime.shutdown_background();
            found
        };
        // The caller may be in a runtime already.
        let found = std::thread::scope(|scope| scope.spawn(ask).join());
        let capabilities = found.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(sources.with_external(external.with_charts_afresh(capabilities)))
    }

    /// From now on the command ends with a JSON report, however it ends.
    pub fn start_json_report(&self) -> &JsonReport {
        let report = self.json_report.get_or_init(Arc::default);
        self.leave_last_words(None);
        report
    }

    /// A runaway evaluation ends the process. It still ends with any report, and with `failure` if that is known.
    fn leave_last_words(&self, failure: Option<Failure>) {
        let (console, json) = (self.console.clone(), self.json_report.get().cloned());
        guard::set_last_words(move |runaway| {
            let failure = failure.as_ref().unwrap_or(runaway);
            let stdout = json.as_ref().map(|json| json.text(Some(failure))).unwrap_or_default();
            LastWords { stdout, stderr: console.failure_text(failure) }
        });
    }

    /// Reports how the command ended.
    pub fn finish(&self, mut outcome: Result<ExitCode>) -> ExitCode {
        self.console.clear();
        if let (Err(failure), Some(sources)) = (&mut outcome, self.sources.get()) {
            self.leave_last_words(Some(failure.clone()));
            sources.add_source_lines(failure);
        }
        if let Some(json) = self.json_report.get() {
            let printed = report::print(&json.text(outcome.as_ref().err()));
            outcome = outcome.and_then(|code| printed.map(|()| code));
        }
        outcome.unwrap_or_else(|failure| {
            self.console.failure(&failure);
            ExitCode::FAILURE
        })
    }

    pub fn block_on<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let runtime = tokio::runtime::Runtime::new().context(|| "cannot start".into())?;
        let result = runtime.block_on(async {
            self.listen_for_signals().context(|| "cannot listen for signals".into())?;
            work.await
        });
        let _exit = runtime.block_on(self.interrupt.prepare_exit());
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
            let _exit = if stop.request() {
                next().await;
                message = "interrupted again, without waiting for requests in flight";
                None
            } else {
                tokio::select! { exit = stop.prepare_exit() => Some(exit), () = next() => None }
            };
            console.clear();
            console.failure(&Failure::new(message));
            std::process::exit(1);
        });
        Ok(())
    }

    pub fn connect(&self, policy: Policy) -> Result<Session> {
        let mut settings = Settings::pinned_to(policy.server.clone());
        self.connect_as_configured(policy, &mut settings)
    }

    /// The flags join `settings`, which then hold all that is in force.
    fn connect_as_configured(&self, mut policy: Policy, settings: &mut Settings) -> Result<Session> {
        let notices = self.console.notices();
        let mut options = self.flags.connection.options();
        settings.namespace =
            agreed("--namespace", options.namespace, "the config's kubemeld.namespace", &settings.namespace)?;
        settings.gc_tag = agreed("--gc-tag", policy.tag, "the config's kubemeld.gcTag", &settings.gc_tag)?;
        (options.namespace, policy.tag, policy.server) =
            (settings.namespace.clone(), settings.gc_tag.clone(), settings.server.clone());
        policy.tag.as_deref().map(collect::check_tag).transpose().map_err(Failure::new)?;
        if let Some(server) = &settings.server {
            options = options.pinned_to(server, &notices)?;
        }
        let cluster = Cluster::new(&options, notices.clone(), self.interrupt.clone())?;
        if let Some(asked) = self.server_of_charts.get().filter(|asked| **asked != cluster.server) {
            let cause = format!(
                "charts were given the capabilities of {asked}, but the config is for {}",
                cluster.server
            );
            return Err(Diagnostic::new(cause).hint("choose that cluster with --context").into());
        }
        policy.namespace = cluster.namespace.clone();
        Ok(Session { cluster: cluster.into(), policy: policy.into(), notices })
    }

    /// Gives every object, selected or not. The connection opens while they render, as soon as each input
    /// has said which cluster it wants. A fault in the input is reported before one in the kubeconfig.
    pub fn render_and_connect(&self, sources: &Sources, policy: Policy) -> Result<(Vec<Rendered>, Session)> {
        let (mut sources, policy) =
            (sources.clone(), Policy { selection: sources.selection.clone(), ..policy });
        sources.jsonnet.seeks_settings = true;
        let ((sender, receiver), mut settings, sources) = (mpsc::channel(), Settings::default(), &sources);
        let (rendering, session) = std::thread::scope(|scope| {
            let rendering = scope.spawn(move || {
                sources.render_all(|input, found| drop(sender.send((input.to_owned(), found))))
            });
            let connect = || -> Result<Session> {
                for _ in &sources.inputs {
                    let (input, found) = receiver.recv().context(String::new)?;
                    settings.add(&input, &found)?;
                }
                let session = self.connect_as_configured(policy, &mut settings)?;
                session.kinds().warm_up();
                Ok(session)
            };
            let session = connect();
            (rendering.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), session)
        });
        let (rendering, session) = (rendering?, session?);
        for warning in settings.ignored(&rendering.used_settings) {
            session.notices.warn(warning);
        }
        for input in rendering.empty_inputs.iter().filter(|_| session.policy.minds_empty_input()) {
            session.notices.warn(format!("{input} holds no object, so any that it held will be collected; --allow-empty says that this is meant"));
        }
        Ok((rendering.objects, session))
    }

    /// From the flags to what they would change.
    pub async fn plan(&self, input: &InputFlags, policy: Policy, detail: Detail) -> Result<(Plan, Session)> {
        let sources = self.sources(input)?;
        let (objects, session) = self.render_and_connect(&sources, policy)?;
        let plan = session.plan(objects, detail).await?;
        charts::warn_of_random_values(&sources, &plan, &session.notices);
        Ok((plan, session))
    }

    pub async fn carry_out(
        &self,
        session: &Session,
        plan: Plan,
        flags: &ExecutionFlags,
        pace: Pace,
    ) -> Result<()> {
        let observer = session.observer(Detail::ForWriting);
        if flags.preflight || flags.dry_run == DryRun::Server {
            observer.preflight(&plan, WithoutRights::Fail).await?;
        }
        plan.check_refusals()?;
        if flags.dry_run == DryRun::None {
            let emit = |event: apply::Event| {
                if let Some(json) = self.json_report.get() {
                    json.event(&event);
                }
                self.console.event(event);
            };
            return apply::apply(plan, observer, pace, self.interrupt.clone(), &emit).await;
        }
        for item in plan.agenda() {
            let hook = item.moment.map(|moment| format!(" ({moment} hook)")).unwrap_or_default();
            self.console.change(item.action, item.target, &format!("{hook} (dry-run)"));
        }
        Ok(())
    }
}
