//! `kubemeld update`

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::flags::execution::{ExecutionFlags, ReviewFlags};
use super::flags::fleet::FleetFlags;
use super::flags::input::InputFlags;
use super::flags::planning::{GcFlags, PlanFlags};
use super::output::Output;
use super::reporter::WriteReporter;
use crate::base::diagnostic::{Context as _, Errors, Result};
use crate::base::text;
use crate::plan::{PlanFile, PlanOptions};
use crate::run::select::OnRemoved;
use crate::run::{self, Context};

/// The flags that would make a saved plan into another one.
const PLAN_CHANGING_FLAGS: [&str; 14] = [
    "files",
    "filename",
    "exec",
    "overlay_code",
    "overlay_code_file",
    "filter",
    "target",
    "recursive",
    "changed_since",
    "prune",
    "retire",
    "create",
    "skip_gc",
    "gc_all_namespaces",
];

#[derive(clap::Args)]
pub struct UpdateCommand {
    /// Apply a plan from `diff --save-plan`, in place of a config
    #[arg(long = "plan", value_name = "FILE", group = "input", conflicts_with_all = PLAN_CHANGING_FLAGS)]
    saved_plan: Vec<PathBuf>,
    #[command(flatten)]
    pub review: ReviewFlags,
    /// If a write or the wait fails, undo this run's writes
    #[arg(long)]
    rollback: bool,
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
    pub gc: GcFlags,
    #[command(flatten)]
    pub execution: ExecutionFlags,
}

impl UpdateCommand {
    /// Whether `--plan` is given with different files.
    pub(super) fn has_several_plans(&self) -> bool {
        self.saved_plan.windows(2).any(|pair| pair[0] != pair[1])
    }

    pub async fn run(&self, context: &Context, output: &Output) -> Result<()> {
        let mut reporter = WriteReporter::new(output, &self.review, &self.execution, self.fleet.each)?;
        let options = Arc::new(PlanOptions {
            gc: self.gc.options(),
            detail: self.review.detail(),
            ..self.plan.options(&self.input)?
        });
        let mut rollout = self.execution.rollout();
        rollout.apply.rollback = self.rollback;

        let Some(path) = self.saved_plan.last() else {
            let on_removed = if self.gc.retire { OnRemoved::Retire } else { OnRemoved::Ignore };
            let inputs =
                self.fleet.inputs_with_removed(context, &self.input, self.order_by.clone(), on_removed)?;
            return run::deploy(context, &inputs, &options, rollout, &reporter).await;
        };
        let file = self.read_plan(path)?;
        reporter.lists_environments = matches!(file, PlanFile::Fleet(_));
        let filter = self.fleet.filter(&self.input);
        let planned = run::saved::restore(context, file, &options, self.order_by.clone(), &filter).await?;
        run::apply(context, planned, &options, rollout, &reporter).await
    }

    fn read_plan(&self, path: &Path) -> Result<PlanFile> {
        let name = path.display().to_string();
        let content = text::read_file(path).context(|| format!("cannot read {name}"))?;
        let file = PlanFile::parse(&name, &content)?;
        let fleet_flags = [
            ("--order-by", self.order_by.is_some()),
            ("--selector", self.fleet.has_selector()),
            ("--name", self.input.open_options().name.is_some()),
        ];
        if let PlanFile::One(_) = file
            && let Some((flag, _)) = fleet_flags.into_iter().find(|(_, is_given)| *is_given)
        {
            return Err(Errors::new(format!(
                "{flag} needs a plan from `diff --each`, and {name} is of one config"
            )));
        }
        Ok(file)
    }
}
