//! `kubemeld replace`

use super::Invocation;
use crate::base::diagnostic::Result;
use crate::cli::execution::ExecutionFlags;
use crate::cli::input::InputFlags;
use crate::cli::planning::PlanFlags;
use crate::deploy::{Detail, Policy};
use crate::plan::Mode;

#[derive(clap::Args)]
pub struct Replace {
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    execution: ExecutionFlags,
}

impl Replace {
    pub async fn run(&self, invocation: &Invocation) -> Result<()> {
        let policy = Policy { mode: Mode::Replace, ..self.plan.policy()? };
        let (objects, run) = invocation.render_and_connect(&invocation.sources(&self.input)?, policy)?;
        let plan = run.plan(run.resolve(objects).await?, Detail::ForWriting).await?;
        invocation.carry_out(&run, plan, &self.execution, self.execution.pace()).await
    }
}
