//! `kubemeld update`

use super::Invocation;
use crate::cli::execution::ExecutionFlags;
use crate::cli::input::InputFlags;
use crate::cli::planning::{CollectionFlags, PlanFlags};
use crate::deploy::Detail;
use crate::diagnostic::Result;

#[derive(clap::Args)]
pub struct Update {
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
    pub async fn run(&self, invocation: &Invocation) -> Result<()> {
        let policy = self.collection.policy(&self.plan)?;
        let (objects, run) = invocation.render_and_connect(&invocation.sources(&self.input)?, policy)?;
        let plan = run.plan(run.resolve(objects).await?, Detail::ForWriting).await?;
        invocation.carry_out(&run, plan, &self.execution, self.execution.pace()).await
    }
}
