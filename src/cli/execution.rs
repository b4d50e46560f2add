//! The flags that say how a plan is carried out.

use std::time::Duration;

use super::connection::duration;
use crate::apply::ApplyOptions;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum DryRun {
    /// Make the changes
    #[value(alias = "false")]
    None,
    /// Only print them
    #[value(alias = "true")]
    Client,
    /// Also have the server check each one
    Server,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Execution")]
pub struct ExecutionFlags {
    /// Print the changes without making them
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true, default_value = "none", default_missing_value = "client")]
    pub dry_run: DryRun,
    /// Have the server check every change before the first is made
    #[arg(long)]
    pub preflight: bool,
    /// Wait until the objects are ready, or for `delete` until they are gone
    #[arg(long)]
    wait: bool,
    /// How long all waiting may take; 0 waits for ever
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    timeout: Duration,
}

impl ExecutionFlags {
    pub fn pace(&self) -> ApplyOptions {
        ApplyOptions { wait: self.wait, timeout: self.timeout, grace_period: None, rollback: false }
    }
}
