//! `kubemeld diff`

mod against;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use super::{DIFFERS, Invocation};
use crate::base::diagnostic::{Context, Diagnostic, Failure, Result};
use crate::base::notice::Scope;
use crate::base::{files, text};
use crate::cli::fleet::FleetFlags;
use crate::cli::input::InputFlags;
use crate::cli::offline::{DecryptionFlags, SchemaFlags};
use crate::cli::planning::{CollectionFlags, PlanFlags};
use crate::fleet::{Faults, Member};
use crate::observe::WithoutRights;
use crate::plan::{Detail, PlanFile};
use crate::report::markdown::Messages;
use crate::report::view::{Strategy, View};
use crate::report::{ClosingReport, diff, markdown};

#[derive(clap::Args)]
pub struct Diff {
    /// What to compare
    #[arg(long, value_name = "STRATEGY", default_value = "merge")]
    diff_strategy: Strategy,
    /// The form of the report
    #[arg(short = 'o', long, alias = "format", value_name = "FORMAT", default_value = "text")]
    output: Output,
    /// Exit 0 even if there is a change
    #[arg(long)]
    exit_zero: bool,
    /// Exit 1 if any change will be refused: by a dry run where this user may make it, and else by our own rules
    #[arg(long)]
    preflight: bool,
    /// Write the plan to this file, for `update --plan`; it holds the Secret values that are to be written
    #[arg(long, value_name = "FILE")]
    save_plan: Vec<PathBuf>,
    /// Accepted for kubecfg's sake; Secret values are always masked
    #[arg(long)]
    omit_secrets: bool,
    /// With --each, plan for a rollout in groups, by the sorted values of this label
    #[arg(long, value_name = "LABEL")]
    order_by: Option<String>,
    /// Compare with the config as of this git revision, and use no cluster
    #[arg(long, value_name = "REV", conflicts_with_all = ["save_plan", "diff_strategy", "adopt"])]
    against: Option<String>,
    #[command(flatten)]
    decryption: DecryptionFlags,
    #[command(flatten)]
    schemas: SchemaFlags,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    fleet: FleetFlags,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    collection: CollectionFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Output {
    /// A unified diff
    Text,
    /// A line for each changed object, and for each change that many share
    Summary,
    /// A table and folded diffs, for a pull request
    Markdown,
    /// Each object's action and changed fields
    Json,
}

impl Diff {
    /// A flag that needs `--against`, if that is missing.
    pub(super) fn lacking_against(&self) -> Option<&'static str> {
        let needing = [
            (self.decryption.no_decrypt, "--no-decrypt"),
            (self.schemas.are_given(), "--kube-version or --schemas"),
        ];
        needing.into_iter().find(|(is_given, _)| *is_given && self.against.is_none()).map(|(_, flag)| flag)
    }

    pub async fn run(&self, invocation: &Invocation) -> Result<ExitCode> {
        let json = (self.output == Output::Json).then(|| invocation.start_json_report());

        // These stand for the diff if the run ends before it has one.
        match self.output {
            Output::Summary => invocation.end_with(|failure, _| diff::error_lines(errors_of(failure))),
            Output::Markdown => invocation.end_with(|failure, warnings| {
                markdown::text(&[], Messages { errors: errors_of(failure), warnings })
            }),
            Output::Text | Output::Json => {}
        }
        if let Some(revision) = &self.against {
            return self.run_against(revision, invocation, json).await;
        }
        let save_plan = self.save_plan.last();
        if self.diff_strategy != Strategy::Merge && (save_plan.is_some() || json.is_some()) {
            return Err(Failure::new(
                "--save-plan and -o json describe what `update` would do, so they need --diff-strategy merge",
            ));
        }
        let policy = self.collection.policy(&self.plan)?;
        // A saved plan leaves out the values that the live objects have.
        let needs_unchanged = self.diff_strategy == Strategy::All || save_plan.is_some();
        let detail = if needs_unchanged { Detail::WithUnchanged } else { Detail::ForPreview };
        let mut fleet = invocation
            .plan(&self.input, &self.fleet, self.order_by.clone(), policy, detail)
            .await?
            .advance(async |member, plan| member.session.observer(detail).foresee(plan).await)
            .await;
        fleet
            .check(async |Member { session, .. }, plan| {
                if self.preflight {
                    session.observer(detail).preflight(plan, WithoutRights::Warn).await?;
                }
                plan.check_refusals()
            })
            .await;
        if let Some(path) = save_plan.filter(|_| fleet.faults.failure.is_empty()) {
            let saved = fleet.to_file().await.and_then(|file| {
                write_plan(path, &file.to_text()?).context(|| format!("cannot write {}", path.display()))
            });
            fleet.faults.failure.add(saved.err().unwrap_or_default());
        }
        invocation.console.clear();
        if let Some(report) = json {
            report.plan(&fleet, None);
        }
        let scopes = Vec::from_iter(fleet.members.iter().filter_map(|(member, _)| member.scope.as_ref()));
        self.print(
            &invocation.closing_report,
            &View::of_fleet(&fleet, self.diff_strategy),
            &scopes,
            &fleet.faults,
        )
    }

    fn print(
        &self,
        report: &ClosingReport,
        views: &[View],
        scopes: &[&Arc<Scope>],
        faults: &Faults,
    ) -> Result<ExitCode> {
        if self.output == Output::Json {
            return self.exit_code(views, faults);
        }
        let messages = Messages { errors: &faults.failure.0, warnings: &report.warnings() };
        report.print_instead(&match self.output {
            Output::Summary => diff::error_lines(messages.errors) + &diff::summary(views),
            Output::Markdown if self.fleet.each => markdown::of_fleet(scopes, faults, views, messages),
            Output::Markdown => markdown::text(views, messages),
            Output::Text | Output::Json => diff::text(views),
        })?;
        self.exit_code(views, faults)
    }

    fn exit_code(&self, views: &[View], faults: &Faults) -> Result<ExitCode> {
        faults.failure.clone().unless_failed(())?;
        Ok(if views.is_empty() || self.exit_zero { ExitCode::SUCCESS } else { DIFFERS.into() })
    }
}

fn errors_of(failure: Option<&Failure>) -> &[Diagnostic] {
    failure.map_or(&[], |failure| &failure.0)
}

/// Replaces the file whole, with one of mode 0600.
fn write_plan(path: &Path, plan: &str) -> std::io::Result<()> {
    // `--save-plan *.jsonnet` must not cost a source file.
    let has_content = path.metadata().is_ok_and(|entry| entry.is_file() && entry.len() > 0);
    if has_content && !PlanFile::is_one(&text::read_file(path)?) {
        return Err(std::io::Error::other("it exists and is not a saved plan"));
    }
    // A mistyped folder is an error, and no new place for Secret values.
    std::path::absolute(path)?.parent().map(Path::metadata).transpose()?;
    files::write_whole(path, plan.as_bytes(), files::PRIVATE)
}
