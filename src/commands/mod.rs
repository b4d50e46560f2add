//! One file for each command.

mod completion;
mod delete;
mod diff;
mod eval;
mod invocation;
mod patch;
mod replace;
mod show;
mod update;
mod validate;
mod version;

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
    /// Delete a config's objects
    Delete(delete::Delete),
    /// Store a config as the whole of its objects, dropping what others have added
    Replace(replace::Replace),
    /// Merge a partial object into a live one
    Patch(patch::Patch),
    /// Check a config against the server's schema
    Validate(validate::Validate),
    /// Print any part of a Jsonnet program's value
    Eval(eval::Eval),
    /// Print a shell completion script
    Completion(completion::Completion),
    /// Print the version
    Version,
}

impl Command {
    pub fn run(&self, invocation: &Invocation) -> Result<ExitCode> {
        match self {
            Self::Delete(command) => invocation.block_on(command.run(invocation))?,
            Self::Replace(command) => invocation.block_on(command.run(invocation))?,
            Self::Patch(command) => invocation.block_on(command.run(invocation))?,
            Self::Validate(command) => invocation.block_on(command.run(invocation))?,
            Self::Eval(command) => command.run(invocation)?,
            Self::Completion(command) => command.run()?,
            Self::Version => version::run()?,
            Self::Show(command) => command.run(invocation)?,
            Self::Diff(command) => return invocation.block_on(command.run(invocation)),
            Self::Update(command) => invocation.block_on(command.run(invocation))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
