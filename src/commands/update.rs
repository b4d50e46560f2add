//! `kubemeld update`

use std::path::{Path, PathBuf};

use super::Invocation;
use super::confirmation::Confirmation;
use crate::apply::ApplyOptions;
use crate::base::diagnostic::{Context, Failure, Result};
use crate::base::text;
use crate::cli::execution::{DryRun, ExecutionFlags};
use crate::cli::fleet::FleetFlags;
use crate::cli::input::InputFlags;
use crate::cli::planning::{CollectionFlags, PlanFlags};
use crate::fleet::{Faults, Fleet};
use crate::plan::{Detail, LazyLineage, PlanFile, Policy, SavedFleet, SavedPlan};
use crate::render::settings::agreed;
use crate::report::diff;

/// The flags that would make a saved plan into another one.
const RESHAPING: [&str; 15] = [
    "files",
    "filename",
    "exec",
    "overlay_code",
    "overlay_code_file",
    "filter",
    "target",
    "recursive",
    "name",
    "selector",
    "changed_since",
    "prune",
    "create",
    "skip_gc",
    "gc_all_namespaces",
];

#[derive(clap::Args)]
pub struct UpdateCommand {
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
    /// With --each, roll out in groups, by the sorted values of this label
    #[arg(long, value_name = "LABEL")]
    order_by: Option<String>,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    fleet: FleetFlags,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    collection: CollectionFlags,
    #[command(flatten)]
    execution: ExecutionFlags,
}

impl UpdateCommand {
    pub(super) fn has_several_plans(&self) -> bool {
        self.saved_plan.windows(2).any(|pair| pair[0] != pair[1])
    }

    pub async fn run(&self, invocation: &Invocation) -> Result<()> {
        let json = self.output.as_ref().map(|_| invocation.start_json_report());
        let confirmation = self.confirm.then(Confirmation::on_terminal).transpose()?;
        let policy = self.collection.policy(&self.plan)?;
        let detail = if self.confirm || json.is_some() { Detail::ForPreview } else { Detail::ForWriting };
        let notices = invocation.console.notices();
        let mut fleet = match self.saved_plan.last() {
            Some(path) => self.open_plan(invocation, path, &policy)?.restore(detail, &notices).await,
            None => invocation.plan(&self.input, &self.fleet, self.order_by.clone(), policy, detail).await?,
        };
        let is_dry = self.execution.dry_run != DryRun::None;
        if let Some(report) = json {
            report.plan(&fleet, Some(if is_dry { "planned" } else { "notStarted" }));
        }
        if let Some(confirmation) = confirmation {
            confirmation.obtain(invocation, &mut fleet, diff::text)?;
        }
        invocation
            .carry_out(
                fleet,
                &self.execution,
                ApplyOptions { rollback: self.rollback, ..self.execution.pace() },
            )
            .await
    }

    fn open_plan(&self, invocation: &Invocation, path: &Path, flags: &Policy) -> Result<Fleet<SavedPlan>> {
        let name = path.display().to_string();
        match PlanFile::parse(&name, &text::read_file(path).context(|| format!("cannot read {name}"))?)? {
            PlanFile::One(_) if self.order_by.is_some() => Err(Failure::new(format!(
                "--order-by needs a plan from `diff --each`, and {name} is of one config"
            ))),
            PlanFile::One(saved) => {
                Ok(Fleet::of_one(invocation.connect(policy_of(invocation, &saved, flags)?)?, None, *saved))
            }
            PlanFile::Fleet(SavedFleet { order_by, environments, .. }) => {
                let order_by = agreed("--order-by", self.order_by.clone(), "the plan's order", &order_by)?;
                Ok(invocation
                    .gathering(Faults::default(), order_by)
                    .restore(environments, |saved| policy_of(invocation, saved, flags)))
            }
        }
    }
}

/// The plan's, with what `flags` may add to it.
fn policy_of(invocation: &Invocation, saved: &SavedPlan, flags: &Policy) -> Result<Policy> {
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
    agreed("--gc-tag", flags.tag.clone(), "the plan's tag", &saved.policy.tag)?;
    let origin = saved.origin.clone();
    Ok(Policy {
        lineage: LazyLineage::new(|| origin),
        omits_lineage: flags.omits_lineage,
        max_deletions: flags.max_deletions,
        ignores_hooks: saved.ignores_hooks(),
        // It adds nothing to the reviewed changes, but lets a rollback delete what the run has created.
        allow_data_loss: flags.allow_data_loss || saved.policy.allow_data_loss,
        ..saved.policy.clone()
    })
}
