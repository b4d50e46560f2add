//! One file for each command.

mod diff;
mod invocation;
mod show;
mod update;

use std::process::ExitCode;

pub use invocation::Invocation;

use crate::diagnostic::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the objects that a config renders to
    Show(show::Show),
    /// Show what `update` would change; exit 10 if that is anything
    Diff(diff::Diff),
    /// Make the cluster match a config
    Update(update::Update),
}

impl Command {
    pub fn run(&self, invocation: &Invocation) -> Result<ExitCode> {
        match self {
            Self::Show(command) => command.run(invocation)?,
            Self::Diff(command) => return invocation.block_on(command.run(invocation)),
            Self::Update(command) => invocation.block_on(command.run(invocation))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
