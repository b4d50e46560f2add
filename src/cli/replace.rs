//! `kubemeld replace`

use std::sync::Arc;

use super::flags::execution::{ExecutionFlags, ReviewFlags};
use super::flags::fleet::FleetFlags;
use super::flags::input::InputFlags;
use super::flags::planning::PlanFlags;
use super::output::Output;
use super::reporter::WriteReporter;
use crate::base::diagnostic::Result;
use crate::plan::{Mode, PlanOptions};
use crate::run::{self, Context};

#[derive(clap::Args)]
pub struct Replace {
    /// With --each, roll out in groups, by the sorted values of this label
    #[arg(long, value_name = "LABEL")]
    order_by: Option<String>,
    #[command(flatten)]
    pub review: ReviewFlags,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    fleet: FleetFlags,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    pub execution: ExecutionFlags,
}

impl Replace {
    pub async fn run(&self, context: &Context, output: &Output) -> Result<()> {
        let reporter = WriteReporter::new(output, &self.review, &self.execution, self.fleet.each)?;
        let options = PlanOptions {
            mode: Mode::Replace,
            detail: self.review.detail(),
            ..self.plan.options(&self.input)?
        };
        let inputs = self.fleet.inputs(context, &self.input, self.order_by.clone())?;
        run::deploy(context, &inputs, &Arc::new(options), self.execution.rollout(), &reporter).await
    }
}
