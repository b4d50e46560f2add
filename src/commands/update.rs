//! `kubemeld update`

use std::io::{IsTerminal, stdin};
use std::path::{Path, PathBuf};

use super::Invocation;
use super::session::Session;
use crate::apply::Pace;
use crate::base::diagnostic::{Context, Failure, Result};
use crate::base::text;
use crate::cli::execution::{DryRun, ExecutionFlags};
use crate::cli::input::InputFlags;
use crate::cli::planning::{CollectionFlags, PlanFlags};
use crate::plan::{Detail, Plan, Policy, SavedPlan};
use crate::render::settings::agreed;
use crate::report::view::{Strategy, View};
use crate::report::{self, diff};

/// The flags that would make a saved plan into another one.
const RESHAPING: [&str; 10] = [
    "files",
    "filename",
    "exec",
    "overlay_code",
    "overlay_code_file",
    "filter",
    "target",
    "create",
    "skip_gc",
    "gc_all_namespaces",
];

#[derive(clap::Args)]
pub struct Update {
    /// Apply a plan from `diff --save-plan`, in place of a config
    #[arg(long = "plan", value_name = "FILE", group = "input", conflicts_with_all = RESHAPING)]
    saved_plan: Vec<PathBuf>,
    /// Show the diff and ask before writing; needs a terminal
    #[arg(long, conflicts_with = "output")]
    confirm: bool,
    /// If a write or the wait fails, undo this run's writes
    #[arg(long)]
    rollback: bool,
    /// Also print a report of each object's outcome
    #[arg(short = 'o', long, alias = "format", value_name = "FORMAT", value_parser = ["json"])]
    output: Option<String>,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    collection: CollectionFlags,
    #[command(flatten)]
    execution: ExecutionFlags,
}

impl Update {
    pub(super) fn has_several_plans(&self) -> bool {
        self.saved_plan.windows(2).any(|pair| pair[0] != pair[1])
    }

    pub async fn run(&self, invocation: &Invocation) -> Result<()> {
        let json = self.output.as_ref().map(|_| invocation.start_json_report());
        if self.confirm && !stdin().is_terminal() {
            return Err(Failure::new("--confirm needs a terminal on standard input, to ask on"));
        }
        let policy = self.collection.policy(&self.plan)?;
        let detail = if self.confirm || json.is_some() { Detail::ForPreview } else { Detail::ForWriting };
        let (mut plan, session) = match self.saved_plan.last() {
            Some(path) => restore(invocation, path, policy, detail).await?,
            None => invocation.plan(&self.input, policy, detail).await?,
        };
        let is_dry = self.execution.dry_run != DryRun::None;
        json.inspect(|report| report.plan(&plan, Some(if is_dry { "planned" } else { "notStarted" })));
        if self.confirm && !plan.agenda().is_empty() {
            plan.check_refusals()?;
            ask(invocation, &plan)?;
            plan.hold_as_reviewed();
        }
        invocation
            .carry_out(
                &session,
                plan,
                &self.execution,
                Pace { rollback: self.rollback, ..self.execution.pace() },
            )
            .await
    }
}

async fn restore(
    invocation: &Invocation,
    path: &Path,
    flags: Policy,
    detail: Detail,
) -> Result<(Plan, Session)> {
    let name = path.display().to_string();
    let saved = SavedPlan::parse(&name, &text::read_file(path).context(|| format!("cannot read {name}"))?)?;
    let namespace = invocation.flags.connection.options().namespace;
    agreed("--namespace", namespace, "the plan's namespace", &Some(saved.namespace.clone()))?;
    let unsaved = [
        ("--gc-tag", flags.tag.is_some() && saved.policy.tag.is_none()),
        ("--adopt", flags.adopt.iter().any(|name| !saved.policy.adopt.contains(name))),
        ("--force", flags.force && !saved.policy.force),
        ("--validate=false", !flags.validate && saved.policy.validate),
    ];
    if let Some((flag, _)) = unsaved.iter().find(|(_, is_unsaved)| *is_unsaved) {
        return Err(Failure::new(format!("{flag} contradicts the plan, which was saved without it")));
    }
    agreed("--gc-tag", flags.tag, "the plan's tag", &saved.policy.tag)?;
    let session = invocation.connect(Policy {
        max_deletions: flags.max_deletions,
        ignores_hooks: saved.ignores_hooks(),
        // It adds nothing to the reviewed changes, but lets a rollback delete what the run has created.
        allow_data_loss: flags.allow_data_loss || saved.policy.allow_data_loss,
        ..saved.policy.clone()
    })?;
    let observer = session.observer(detail);
    saved.check_cluster(&observer.cluster_identity().await?)?;
    let resolved = session.resolve(saved.config()).await?;
    Ok((observer.restore(saved, resolved).await?, session))
}

fn ask(invocation: &Invocation, plan: &Plan) -> Result<()> {
    invocation.console.clear();
    let views = View::all(plan, Strategy::Merge);
    report::print(&diff::text(&views))?;
    invocation.console.prompt(&format!("{}. Go ahead? [y/N] ", diff::totals(&views)));
    let mut answer = String::new();
    stdin().read_line(&mut answer).context(|| "cannot read the answer".into())?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Failure::new("not confirmed, so nothing was changed")),
    }
}
