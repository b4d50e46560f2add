//! `kubemeld update`

use super::Invocation;
use crate::cli::input::InputFlags;
use crate::cli::planning::PlanFlags;
use crate::deploy::Detail;
use crate::diagnostic::Result;

#[derive(clap::Args)]
pub struct Update {
    /// Print the changes without making them
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    input: InputFlags,
}

impl Update {
    pub async fn run(&self, invocation: &Invocation) -> Result<()> {
        let (objects, run) =
            invocation.render_and_connect(&invocation.sources(&self.input)?, self.plan.policy())?;
        let plan = run.plan(run.resolve(objects).await?, Detail::ForWriting).await?;
        if !self.dry_run {
            return run.execute(plan).await;
        }
        for step in &plan.steps {
            if let Some(action) = step.change.action() {
                invocation.console.change(action, &step.desired.target, " (dry-run)");
            }
        }
        Ok(())
    }
}
