//! `kubemeld delete`

use super::Invocation;
use crate::apply::Pace;
use crate::base::diagnostic::Result;
use crate::cli::execution::ExecutionFlags;
use crate::cli::fleet::FleetFlags;
use crate::cli::input::InputFlags;
use crate::plan::{Policy, Purpose};

#[derive(clap::Args)]
pub struct Delete {
    /// The seconds that pods get to end; if negative, their own setting
    #[arg(long, value_name = "SECONDS", default_value_t = -1, allow_negative_numbers = true)]
    grace_period: i64,
    /// With --each, delete in groups, by the sorted values of this label, the last first
    #[arg(long, value_name = "LABEL")]
    order_by: Option<String>,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    fleet: FleetFlags,
    #[command(flatten)]
    execution: ExecutionFlags,
}

impl Delete {
    pub async fn run(&self, invocation: &Invocation) -> Result<()> {
        let policy = Policy { purpose: Purpose::Delete, validate: false, ..Policy::default() };
        let fleet = invocation
            .render(&self.input, &self.fleet, self.order_by.clone(), policy)?
            .plan_deletion(&invocation.console.notices())
            .await;
        let pace = Pace { grace_period: self.grace_period.try_into().ok(), ..self.execution.pace() };
        invocation.carry_out(fleet, &self.execution, pace).await
    }
}
