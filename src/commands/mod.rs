//! One file for each command.

mod completion;
mod confirmation;
mod delete;
mod deps;
mod diff;
mod env;
mod eval;
mod explain;
mod export;
mod gather;
mod httpd;
mod invocation;
mod line;
mod list;
mod lock;
mod manual;
mod pack;
mod patch;
#[cfg(test)]
mod reference;
mod replace;
mod schemas;
mod show;
mod status;
mod traceback;
mod update;
mod validate;
mod version;

use std::process::ExitCode;

pub use invocation::Invocation;
pub use line::Cli;

use crate::base::diagnostic::Result;

/// The exit code for a difference.
const DIFFERS: u8 = 10;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the objects that a config renders to
    Show(show::Show),
    /// Show what `update` would change; exit 10 if that is anything
    Diff(diff::Diff),
    /// Make the cluster match a config
    Update(update::UpdateCommand),
    /// Delete a config's objects, or a tag's
    Delete(delete::Delete),
    /// List the tags and Tanka environments that are deployed, and where each came from; -n limits it to a namespace
    List(list::List),
    /// Show whether each object is ready, and any drift; exit 10 unless all is well
    Status(status::Status),
    /// Store a config as the whole of its objects, dropping what others have added
    Replace(replace::Replace),
    /// Merge a partial object into a live one
    Patch(patch::Patch),
    /// Check a config as the server would, with or without a cluster
    Validate(validate::Validate),
    /// Take a snapshot of a cluster's kinds, to validate with
    Schemas(schemas::SchemasCommand),
    /// Write environments' objects to files, as Tanka does
    Export(export::Export),
    /// Work with a project's environments
    #[command(subcommand)]
    Env(env::Env),
    /// Print any part of a Jsonnet program's value
    Eval(eval::Eval),
    /// Show the source line that gave a field its value
    Explain(explain::Explain),
    /// Show the source lines behind a line of rendered YAML
    Traceback(traceback::Traceback),
    /// List the files that entry points import, or the entry points that a change affects
    Deps(deps::Deps),
    /// Pin the remote files, bundles and images that a config uses, in kubemeld.lock
    Lock(lock::LockCommand),
    /// Push a Jsonnet program and its imports to a registry, as an OCI bundle
    Pack(pack::Pack),
    /// Serve Jsonnet files as POST hooks, for Metacontroller
    Httpd(httpd::Httpd),
    /// Write the man pages
    #[command(hide = true)]
    Manual(manual::Manual),
    /// Print a shell completion script
    Completion(completion::Completion),
    /// Print the version
    Version,
}

impl Command {
    pub fn run(&self, invocation: &Invocation) -> Result<ExitCode> {
        match self {
            Self::Delete(command) => invocation.block_on(command.run(invocation))?,
            Self::List(command) => invocation.block_on(command.run(invocation))?,
            Self::Status(command) => return invocation.block_on(command.run(invocation)),
            Self::Replace(command) => invocation.block_on(command.run(invocation))?,
            Self::Patch(command) => invocation.block_on(command.run(invocation))?,
            Self::Validate(command) => invocation.block_on(command.run(invocation))?,
            Self::Schemas(command) => invocation.block_on(command.run(invocation))?,
            Self::Explain(command) => command.run(invocation)?,
            Self::Traceback(command) => command.run(invocation)?,
            Self::Export(command) => command.run(invocation)?,
            Self::Env(command) => command.run(invocation)?,
            Self::Lock(command) => command.run(invocation)?,
            Self::Pack(command) => command.run(invocation)?,
            Self::Httpd(command) => return command.run(invocation),
            Self::Manual(command) => command.run()?,
            Self::Deps(command) => command.run(invocation)?,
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
