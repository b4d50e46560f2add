//! What the commands share: the global flags, the console, signals, and carrying out plans.

use std::pin::{Pin, pin};
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use tokio::signal::unix::{SignalKind, signal};

use crate::apply::{self, ApplyOptions};
use crate::base::diagnostic::{Context, Diagnostic, Failure, Result};
use crate::base::files;
use crate::base::interrupt::Interrupt;
use crate::cli::Global;
use crate::cli::execution::{DryRun, ExecutionFlags};
use crate::cli::offline::DecryptionFlags;
use crate::external::helm::Capabilities;
use crate::external::sops::Sops;
use crate::fleet::{Connections, Fleet, Member};
use crate::jsonnet;
use crate::jsonnet::guard::{self, LastWords};
use crate::observe::WithoutRights;
use crate::plan::{Detail, Plan};
use crate::render::Sources;
use crate::report::json::JsonReport;
use crate::report::{self, ClosingReport, Console};

pub struct Invocation {
    pub flags: Global,
    pub console: Arc<Console>,
    pub(super) interrupt: Arc<Interrupt>,
    /// What was rendered, for finding the lines behind errors.
    pub(super) sources: OnceLock<Sources>,
    /// The server whose capabilities they were given.
    pub(super) server_of_charts: OnceLock<String>,
    /// What charts are told in place of a cluster's own, in a run that has none.
    pub(super) stand_in: OnceLock<Capabilities>,
    sops: OnceLock<Arc<Sops>>,
    json_report: OnceLock<Arc<JsonReport>>,
    pub(super) closing_report: Arc<ClosingReport>,
}

impl Invocation {
    pub fn new(flags: Global) -> Self {
        report::choose_colour(flags.color);
        let console = Console::new(flags.verbose);
        Self {
            closing_report: ClosingReport::new(console.clone()).into(),
            console,
            flags,
            interrupt: Arc::default(),
            sources: OnceLock::new(),
            server_of_charts: OnceLock::new(),
            stand_in: OnceLock::new(),
            sops: OnceLock::new(),
            json_report: OnceLock::new(),
        }
    }

    pub fn jsonnet_options(&self) -> Result<jsonnet::Options> {
        let (sops, timeout) = (
            self.sops.get_or_init(|| Sops::new(None).into()),
            self.flags.connection.options().request_timeout,
        );
        let mut options = self.flags.jsonnet.options(self.console.notices(), timeout, sops.clone())?;
        if let Some(capabilities) = self.stand_in.get() {
            options.fetcher.external = options.fetcher.external.with_charts_afresh(capabilities.clone());
        }
        Ok(options)
    }

    /// Before anything is rendered.
    pub fn set_decryption(&self, flags: &DecryptionFlags) {
        self.sops.get_or_init(|| Sops::new(flags.no_decrypt.then(|| self.console.notices())).into());
    }

    /// From now on the command ends with a JSON report, however it ends.
    pub fn start_json_report(&self) -> &JsonReport {
        let report = self.json_report.get_or_init(Arc::default);
        let json = report.clone();
        self.end_with(move |failure, warnings| json.text(failure, warnings));
        report
    }

    /// From now on the command ends by printing what `wording` makes of its failure, if any, and of its warnings.
    pub fn end_with(&self, wording: impl Fn(Option<&Failure>, &[Diagnostic]) -> String + Send + 'static) {
        self.closing_report.set(wording);
        self.leave_last_words(None);
    }

    /// A runaway evaluation ends the process. It still ends with any report, and with `failure` if that is known.
    fn leave_last_words(&self, failure: Option<Failure>) {
        let console = self.console.clone();
        let report = self.closing_report.clone();
        guard::set_last_words(move |runaway| {
            let failure = failure.as_ref().unwrap_or(runaway);
            LastWords { stdout: report.text(failure), stderr: console.failure_text(failure) }
        });
    }

    /// Reports how the command ended.
    pub fn finish(&self, mut outcome: Result<ExitCode>) -> ExitCode {
        self.console.clear();
        if let (Err(failure), Some(sources)) = (&mut outcome, self.sources.get()) {
            self.leave_last_words(Some(failure.clone()));
            sources.add_source_lines(failure);
        }
        let printed = self.closing_report.print(outcome.as_ref().err());
        let outcome = outcome.and_then(|code| printed.map(|()| code));
        outcome.unwrap_or_else(|failure| {
            self.console.failure(&failure);
            ExitCode::FAILURE
        })
    }

    pub fn block_on<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let runtime = tokio::runtime::Runtime::new().context(|| "cannot start".into())?;
        let work = pin!(async {
            self.listen_for_signals().context(|| "cannot listen for signals".into())?;
            work.await
        });
        // The runtime's own code is then not compiled anew for each command.
        let result = runtime.block_on(work as Pin<&mut dyn Future<Output = Result<T>>>);
        let _exit = runtime.block_on(self.interrupt.prepare_exit());
        // A look-up that is no longer needed must not hold up the exit.
        runtime.shutdown_background();
        result
    }

    /// The first Ctrl-C or SIGTERM lets requests in flight finish. A second one ends the process.
    fn listen_for_signals(&self) -> std::io::Result<()> {
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let console = self.console.clone();
        let stop = self.interrupt.clone();
        let report = self.closing_report.clone();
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
            let mut failure = Failure::new(message);
            failure.add(report.print(Some(&failure)).err().unwrap_or_default());
            console.failure(&failure);
            files::remove_scratch_folders();
            std::process::exit(1);
        });
        Ok(())
    }

    pub fn connections(&self) -> Connections {
        Connections::new(self.flags.connection.options(), self.interrupt.clone())
    }

    /// Makes every check on every plan before the first write.
    pub async fn carry_out(
        &self,
        mut fleet: Fleet<Plan>,
        flags: &ExecutionFlags,
        pace: ApplyOptions,
    ) -> Result<()> {
        fleet
            .check(async |member, plan| {
                if flags.preflight || flags.dry_run == DryRun::Server {
                    member.session.observer(Detail::ForWriting).preflight(plan, WithoutRights::Fail).await?;
                }
                plan.check_refusals()
            })
            .await;
        let (json, is_dry) = (self.json_report.get(), flags.dry_run != DryRun::None);
        let shared = apply::Shared {
            options: pace,
            interrupt: self.interrupt.clone(),
            crd_writes: Default::default(),
        };
        let carry_out = async |member: &Member, plan: Plan| {
            let scope = member.scope.as_deref();
            if is_dry {
                for item in plan.changes() {
                    let hook = item.hook_event.map(|moment| format!(" ({moment} hook)")).unwrap_or_default();
                    self.console.change(scope, item.action, item.target, &format!("{hook} (dry-run)"));
                }
                return Ok(());
            }
            let emit = |event: apply::Event| {
                if let Some(json) = json {
                    json.event(member, &event);
                }
                self.console.event(scope, event);
            };
            apply::apply(plan, member.session.observer(Detail::ForWriting), &shared, &emit).await
        };
        let on_end = |member: &Member, fate| {
            if let Some(json) = json.filter(|_| !is_dry) {
                json.end(member, fate);
            }
        };
        fleet.roll_out(&self.console.notices(), carry_out, on_end).await
    }
}
