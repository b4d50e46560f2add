//! `kubemeld replace`

use super::Invocation;
use crate::base::diagnostic::Result;
use crate::cli::execution::ExecutionFlags;
use crate::cli::input::InputFlags;
use crate::cli::planning::PlanFlags;
use crate::plan::{Detail, Mode, Policy};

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
        let (plan, session) = invocation.plan(&self.input, policy, Detail::ForWriting).await?;
        invocation.carry_out(&session, plan, &self.execution, self.execution.pace()).await
    }
}
