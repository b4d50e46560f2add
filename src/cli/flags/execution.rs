//! The flags that say how a plan is carried out.

use std::time::Duration;

use super::connection::duration;
use crate::apply::ApplyOptions;
use crate::plan::Detail;
use crate::report::ReportForm;
use crate::run::RolloutOptions;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum DryRun {
    /// Make the changes
    #[value(alias = "false")]
    None,
    /// Only print the changes
    #[value(alias = "true")]
    Client,
    /// Also check each change by a server dry run
    Server,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Execution")]
pub struct ExecutionFlags {
    /// Print the changes without making them
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true, default_value = "none", default_missing_value = "client")]
    pub dry_run: DryRun,
    /// Check every change by a server dry run, before the first is made
    #[arg(long)]
    preflight: bool,
    /// Wait until the objects are ready, or for `delete` until they are gone
    #[arg(long)]
    wait: bool,
    /// The limit on all waiting; 0 means none
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    timeout: Duration,
}

impl ExecutionFlags {
    /// How long the run may wait for other runs, or `None` if it writes nothing and so waits for none.
    pub fn lock_timeout(&self) -> Option<Duration> {
        if self.dry_run == DryRun::None { Some(self.timeout) } else { None }
    }

    pub fn rollout(&self) -> RolloutOptions {
        RolloutOptions {
            apply: ApplyOptions {
                wait: self.wait,
                timeout: self.timeout,
                grace_period: None,
                rollback: false,
            },
            preflight: self.preflight || self.dry_run == DryRun::Server,
            dry_run: self.dry_run != DryRun::None,
        }
    }
}

/// The flags by which a person or a script sees what `update`, `replace` or `delete` does.
#[derive(Default, clap::Args)]
pub struct ReviewFlags {
    /// Show the changes and ask before making them; needs a terminal
    #[arg(long, conflicts_with = "output")]
    pub confirm: bool,
    /// Also print a report of each object's outcome
    #[arg(short = 'o', long, alias = "format", value_name = "FORMAT", value_parser = ["json"])]
    output: Option<String>,
}

impl ReviewFlags {
    pub fn report_form(&self) -> ReportForm {
        if self.output.is_some() { ReportForm::Json(Default::default()) } else { ReportForm::None }
    }

    /// How much the plans must know, for what is shown of them.
    pub fn detail(&self) -> Detail {
        if self.confirm || self.output.is_some() { Detail::ForPreview } else { Detail::ForWriting }
    }
}
