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
        let fleet = invocation
            .render_one(&self.input, policy, None)?
            .plan(Detail::ForWriting, &invocation.console.notices())
            .await;
        invocation.carry_out(fleet, &self.execution, self.execution.pace()).await
    }
}
