//! `kubemeld diff`

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use super::DIFFERS;
use super::flags::fleet::FleetFlags;
use super::flags::input::InputFlags;
use super::flags::offline::{DecryptionFlags, SchemaFlags};
use super::flags::planning::{GcFlags, PlanFlags};
use super::output::Output;
use crate::base::diagnostic::{Context as _, Errors, Result};
use crate::base::notice::EnvironmentId;
use crate::base::{files, text};
use crate::observe::preflight::{self, WithoutRights};
use crate::observe::validate;
use crate::plan::{Detail, PlanFile, PlanOptions};
use crate::report::markdown::Messages;
use crate::report::view::{Strategy, View};
use crate::report::{ReportForm, diff, markdown};
use crate::run::select::OnRemoved;
use crate::run::{self, Context, Inputs, Planned, Run};

#[derive(clap::Args)]
pub struct Diff {
    /// What to compare
    #[arg(long, value_name = "STRATEGY", default_value = "merge")]
    diff_strategy: Strategy,
    /// The form of the report
    #[arg(short = 'o', long, alias = "format", value_name = "FORMAT", default_value = "text")]
    output: DiffFormat,
    /// Exit 0 even if there is a change
    #[arg(long)]
    exit_zero: bool,
    /// Exit 1 if the server would reject any change, as found by a server dry run where this user may make one, and else by kubemeld's own rules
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
    #[arg(long, value_name = "REV", conflicts_with_all = ["save_plan", "diff_strategy", "adopt", "retire"])]
    pub against: Option<String>,
    #[command(flatten)]
    pub decryption: DecryptionFlags,
    #[command(flatten)]
    pub schemas: SchemaFlags,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    fleet: FleetFlags,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    pub gc: GcFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum DiffFormat {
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
    /// A flag that is given without `--against`, and needs it.
    pub(super) fn flag_that_needs_against(&self) -> Option<&'static str> {
        if self.against.is_some() {
            None
        } else if self.decryption.no_decrypt {
            Some("--no-decrypt")
        } else if self.schemas.are_given() {
            Some("--kube-version or --schemas")
        } else {
            None
        }
    }

    /// The report that stands for the diff if the run ends before it has one.
    pub fn report_form(&self) -> ReportForm {
        match self.output {
            DiffFormat::Text => ReportForm::None,
            DiffFormat::Summary => ReportForm::DiffSummary,
            DiffFormat::Markdown => ReportForm::DiffMarkdown,
            DiffFormat::Json => ReportForm::Json(Default::default()),
        }
    }

    pub async fn run(&self, context: &Context, output: &Output) -> Result<ExitCode> {
        let save_plan = self.save_plan.last();
        if self.diff_strategy != Strategy::Merge && (save_plan.is_some() || self.output == DiffFormat::Json) {
            return Err(Errors::new(
                "--save-plan and -o json describe what `update` would do, so they need --diff-strategy merge",
            ));
        }
        // A saved plan leaves out the values that the live objects have.
        let needs_unchanged = self.diff_strategy == Strategy::All || save_plan.is_some();
        let options = Arc::new(PlanOptions {
            gc: self.gc.options(),
            detail: if needs_unchanged { Detail::WithUnchanged } else { Detail::ForPreview },
            ..self.plan.options(&self.input)?
        });
        let on_removed = match (&self.against, self.gc.retire) {
            (Some(_), _) => OnRemoved::Ignore,
            (None, true) => OnRemoved::Retire,
            (None, false) => OnRemoved::Report,
        };
        let inputs =
            self.fleet.inputs_with_removed(context, &self.input, self.order_by.clone(), on_removed)?;
        if let Some(revision) = &self.against {
            return self.run_against(context, &inputs, &options, revision, output).await;
        }

        let selected = run::select(context, &inputs)?;
        let rendered = run::render(context, selected, &options).await?;
        let connected = run::connect(context, rendered, &options).await;
        let mut resolved = run::resolve(context, connected, &options).await;
        let mut removed = Vec::new();
        if on_removed == OnRemoved::Retire {
            run::removed::retire(context, &mut resolved, &options).await;
        } else {
            removed = run::removed::report(context, &mut resolved, &options).await;
        }
        let planned = run::plan(context, resolved, &options).await;

        let mut checked = self.check(planned).await;
        if let Some(path) = save_plan
            && checked.errors.is_empty()
        {
            let saved = save(&checked, path).await;
            checked.errors.note(saved);
        }
        if let Some(json) = output.report.json() {
            json.add_plans(&checked, self.fleet.each, None);
            json.set_removed(&removed);
        }
        self.print(&checked, &View::of_run(&checked, self.diff_strategy), &removed, output)
    }

    /// Finds what the server would reject, or `update` would refuse. An environment with such an error is still shown.
    async fn check(&self, run: Run<Planned>) -> Run<Planned> {
        let validating = run.advance(async |_, mut planned| {
            for (object_ref, found) in validate::violations(&planned.observer, &planned.plan).await? {
                planned.plan.violations.entry(object_ref).or_default().extend(found);
            }
            Ok(planned)
        });
        let mut run = validating.await;
        run.check(async |_, Planned { plan, observer, .. }| {
            if self.preflight {
                preflight::check(observer, plan, WithoutRights::Warn).await?;
            }
            plan.check_refusals()
        })
        .await;
        run
    }

    /// Compares the inputs with what they were at `revision`, and asks no cluster.
    async fn run_against(
        &self,
        context: &Context,
        inputs: &Inputs,
        options: &Arc<PlanOptions>,
        revision: &str,
        output: &Output,
    ) -> Result<ExitCode> {
        let mut run = run::against::compare(context, inputs, options, revision).await?;
        if self.preflight {
            run.check(async |_, diff| diff.violations.clone().into_result(())).await;
        }
        if let Some(json) = output.report.json() {
            json.add_comparisons(&run, self.fleet.each);
        }
        self.print(&run, &View::of_revision(&run, revision), &[], output)
    }

    /// Prints the diff, and gives the exit code or the run's errors. The JSON report is printed as the command ends.
    fn print<T>(
        &self,
        run: &Run<T>,
        views: &[View],
        removed: &[Arc<EnvironmentId>],
        output: &Output,
    ) -> Result<ExitCode> {
        output.console.clear();
        let messages = Messages { errors: &run.errors.all.0, warnings: &output.console.warnings() };
        let text = match self.output {
            DiffFormat::Text => Some(diff::text(views) + &diff::removed_lines(removed)),
            DiffFormat::Summary => Some(
                diff::error_lines(messages.errors) + &diff::summary(views) + &diff::removed_lines(removed),
            ),
            DiffFormat::Markdown if self.fleet.each => {
                let environments = Vec::from_iter(run.environments().filter_map(|one| one.id.as_ref()));
                Some(markdown::of_fleet(&environments, &run.errors, views, messages))
            }
            DiffFormat::Markdown => Some(markdown::text(views, messages)),
            DiffFormat::Json => None,
        };
        if let Some(text) = text {
            output.report.print_instead(&text)?;
        }
        let code = if views.is_empty() || self.exit_zero { ExitCode::SUCCESS } else { DIFFERS.into() };
        run.errors.all.clone().into_result(code)
    }
}

/// Writes the plans of `run` to the file of `--save-plan`.
async fn save(run: &Run<Planned>, path: &Path) -> Result<()> {
    let content = run::saved::save(run).await?.to_text()?;
    write_plan(path, &content).context(|| format!("cannot write {}", path.display()))
}

/// Replaces the file at `path` whole, with one of mode 0600. It fails if the file holds anything but a saved plan.
fn write_plan(path: &Path, plan: &str) -> std::io::Result<()> {
    // `--save-plan *.jsonnet` must not cost a source file.
    let has_content = path.metadata().is_ok_and(|entry| entry.is_file() && entry.len() > 0);
    if has_content && !PlanFile::is_saved_plan(&text::read_file(path)?) {
        return Err(std::io::Error::other("it exists and is not a saved plan"));
    }
    // A mistyped folder is an error, and no new place for Secret values.
    if let Some(folder) = std::path::absolute(path)?.parent() {
        folder.metadata()?;
    }
    files::write_atomically(path, plan.as_bytes(), files::PRIVATE)
}
