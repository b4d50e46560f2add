//! `kubemeld diff`

use std::process::ExitCode;

use super::Invocation;
use crate::cli::input::InputFlags;
use crate::cli::planning::{CollectionFlags, PlanFlags};
use crate::deploy::Detail;
use crate::diagnostic::Result;
use crate::report::view::{Strategy, View};
use crate::report::{self, diff};

const DIFFERS: u8 = 10;

#[derive(clap::Args)]
pub struct Diff {
    /// What to compare
    #[arg(long, value_name = "STRATEGY", default_value = "merge")]
    diff_strategy: Strategy,
    /// Accepted for kubecfg's sake; Secret values are always masked
    #[arg(long)]
    omit_secrets: bool,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    collection: CollectionFlags,
}

impl Diff {
    pub async fn run(&self, invocation: &Invocation) -> Result<ExitCode> {
        let (objects, run) = invocation
            .render_and_connect(&invocation.sources(&self.input)?, self.collection.policy(&self.plan)?)?;
        let detail =
            if self.diff_strategy == Strategy::All { Detail::WithUnchanged } else { Detail::ForPreview };
        let plan = run.plan(run.resolve(objects).await?, detail).await?;
        invocation.console.clear();
        let views = View::all(&plan, self.diff_strategy);
        report::print(&diff::text(&views))?;
        Ok(if views.is_empty() { ExitCode::SUCCESS } else { DIFFERS.into() })
    }
}
