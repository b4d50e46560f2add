//! The command line: the flags, and one file for each command.

mod completion;
mod delete;
mod deps;
mod diff;
mod env;
mod eval;
mod explain;
mod export;
mod flags;
mod habits;
mod help;
mod history;
mod httpd;
mod init;
mod line;
mod list;
mod lock;
mod manual;
mod output;
mod pack;
mod patch;
mod project_writes;
#[cfg(test)]
mod reference;
mod replace;
mod reporter;
mod schemas;
mod show;
mod signals;
mod status;
mod traceback;
mod update;
mod validate;
mod vendor;
mod version;

use std::process::ExitCode;
use std::sync::Arc;

use flags::Global;
use flags::execution::ExecutionFlags;
use flags::offline::{DecryptionFlags, SchemaFlags};
use line::Cli;
use output::Output;

use crate::base::diagnostic::{Context as _, Errors, Result};
use crate::base::interrupt::{self, Interrupt};
use crate::base::{files, runtime};
use crate::external::sops::Sops;
use crate::report::ReportForm;
use crate::run::{Clusters, Connections, Context, Locking};

/// The exit code for a difference.
const DIFFERS: u8 = 10;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the objects that a config renders to
    Show(show::Show),
    /// Show what `update` would change; exit 10 if anything would
    Diff(diff::Diff),
    /// Make the cluster match a config
    Update(update::UpdateCommand),
    /// Delete a config's objects, or an app's
    Delete(delete::Delete),
    /// List the deployed apps, and where each came from
    List(list::List),
    /// Show readiness and drift; exit 10 unless all is well
    Status(status::Status),
    /// Show an app's last 20 runs that have written
    History(history::History),
    /// Like `update`, but drop the fields that others have added
    Replace(replace::Replace),
    /// Merge a partial object into a live one
    Patch(patch::Patch),
    /// Check a config as the server would, with or without a cluster
    Validate(validate::Validate),
    /// Take a snapshot of a cluster's kinds, to validate with
    Schemas(schemas::SchemasCommand),
    /// Write environments' objects to files, as Tanka does
    Export(export::Export),
    /// Start a project in this folder, with one environment
    Init(init::Init),
    /// Fetch, add and update a project's libraries and charts
    Vendor(vendor::Vendor),
    /// List or add a project's environments
    #[command(subcommand)]
    Env(env::Env),
    /// Print any part of a Jsonnet program's value
    Eval(eval::Eval),
    /// Show the source line that gave a field its value
    Explain(explain::Explain),
    /// Show the source lines behind a line of rendered YAML
    Traceback(traceback::Traceback),
    /// List a config's imports, or the configs that a change affects
    Deps(deps::Deps),
    /// Pin a config's URLs, bundles and images, in kubemeld.lock
    Lock(lock::LockCommand),
    /// Push a program and its imports to a registry, as an OCI bundle
    Pack(pack::Pack),
    /// Serve Jsonnet files as webhooks, for Metacontroller
    Httpd(httpd::Httpd),
    /// Write the man pages
    #[command(hide = true)]
    Manual(manual::Manual),
    /// Print a shell completion script
    Completion(completion::Completion),
    /// Print the version
    Version,
}

/// Reads the command line, runs its command, and reports how that has ended.
pub fn main() -> ExitCode {
    let Cli { command, global } = Cli::from_arguments(std::env::args_os());
    let output = Output::new(&global, command.report_form());
    let outcome = start(&command, &global, &output);
    files::remove_scratch_folders();
    output.finish(outcome)
}

/// Starts the runtime, and runs `command` on it.
fn start(command: &Command, global: &Global, output: &Output) -> Result<ExitCode> {
    runtime::start().context(|| "cannot start".into())?;
    let interrupt = Arc::new(Interrupt::default());
    runtime::block_on(async {
        if command.must_end_cleanly() {
            signals::listen(interrupt.clone(), output.clone())
                .context(|| "cannot listen for signals".into())?;
        }
        let context = command.context(global, output, interrupt.clone())?;
        let outcome = command.run(&context, global, output).await;
        // Work that must not be left half done, such as saving a new token, ends first. No more of it starts.
        std::mem::forget(interrupt.prepare_exit().await);
        // The command may see a signal before the task that handles it has ended the process.
        if interrupt.is_requested_before_writing() {
            return Err(Errors::new(interrupt::BEFORE_WRITING));
        }
        outcome
    })
}

impl Command {
    /// Resolves the flags that every stage of a run needs.
    fn context(&self, global: &Global, output: &Output, interrupt: Arc<Interrupt>) -> Result<Context> {
        let notices = output.console.notices();
        let connection = global.connection.options();
        let uses_placeholders = self.decryption().is_some_and(|flags| flags.no_decrypt);
        let sops = Sops::new(if uses_placeholders { Some(notices.clone()) } else { None });
        let clusters = match self.offline_schemas() {
            Some(schemas) => Clusters::Offline(schemas.kinds()?),
            None => Clusters::Live,
        };
        Ok(Context {
            jsonnet: global.jsonnet.options(notices.clone(), connection.request_timeout, sops.into()),
            connections: Connections::new(connection, self.prunes(), interrupt.clone()).into(),
            clusters,
            locking: self.execution().and_then(ExecutionFlags::lock_timeout).map(Locking::new),
            notices,
            interrupt,
        })
    }

    async fn run(&self, context: &Context, global: &Global, output: &Output) -> Result<ExitCode> {
        match self {
            Self::Show(command) => command.run(context).await?,
            Self::Diff(command) => return command.run(context, output).await,
            Self::Update(command) => command.run(context, output).await?,
            Self::Delete(command) => command.run(context, &global.connection, output).await?,
            Self::List(command) => command.run(context, output).await?,
            Self::Status(command) => return command.run(context, output).await,
            Self::History(command) => command.run(context, output).await?,
            Self::Replace(command) => command.run(context, output).await?,
            Self::Patch(command) => command.run(context, output).await?,
            Self::Validate(command) => command.run(context, output).await?,
            Self::Schemas(command) => command.run(context).await?,
            Self::Export(command) => command.run(context)?,
            Self::Init(command) => command.run(context, output)?,
            Self::Vendor(command) => command.run(context, output)?,
            Self::Env(command) => command.run(context, output)?,
            Self::Eval(command) => command.run(context, output).await?,
            Self::Explain(command) => command.run(context)?,
            Self::Traceback(command) => command.run(context)?,
            Self::Deps(command) => command.run(context)?,
            Self::Lock(command) => command.run(context).await?,
            Self::Pack(command) => command.run(context)?,
            Self::Httpd(command) => return command.run(context, output).await,
            Self::Manual(command) => command.run()?,
            Self::Completion(command) => command.run()?,
            Self::Version => version::run()?,
        }
        Ok(ExitCode::SUCCESS)
    }

    /// The report that the command ends with, however it ends.
    fn report_form(&self) -> ReportForm {
        match self {
            Self::Diff(command) => command.report_form(),
            Self::Update(command) => command.review.report_form(),
            Self::Delete(command) => command.review.report_form(),
            Self::Replace(command) => command.review.report_form(),
            Self::Validate(command) => command.report_form(),
            Self::List(command) => command.report_form(),
            Self::Status(command) => command.report_form(),
            Self::History(command) => command.report_form(),
            _ => ReportForm::None,
        }
    }

    /// The flags that say which kinds stand for the cluster, if the command is to ask none.
    fn offline_schemas(&self) -> Option<&SchemaFlags> {
        match self {
            Self::Diff(command) if command.against.is_some() => Some(&command.schemas),
            Self::Validate(command) if command.schemas.are_given() => Some(&command.schemas),
            _ => None,
        }
    }

    /// The flags that say how a plan is carried out, if the command deploys or deletes apps.
    fn execution(&self) -> Option<&ExecutionFlags> {
        match self {
            Self::Update(command) => Some(&command.execution),
            Self::Replace(command) => Some(&command.execution),
            Self::Delete(command) => Some(&command.execution),
            _ => None,
        }
    }

    fn prunes(&self) -> bool {
        match self {
            Self::Diff(command) => command.gc.prune,
            Self::Update(command) => command.gc.prune,
            _ => false,
        }
    }

    fn decryption(&self) -> Option<&DecryptionFlags> {
        match self {
            Self::Show(command) => Some(&command.decryption),
            Self::Diff(command) => Some(&command.decryption),
            Self::Validate(command) => Some(&command.decryption),
            _ => None,
        }
    }

    /// Whether Ctrl-C must let requests in flight or the writing of files finish. It ends any other command at once.
    fn must_end_cleanly(&self) -> bool {
        match self {
            Self::Show(command) => command.may_ask_a_cluster() || command.export_dir.is_some(),
            Self::Export(_) | Self::Init(_) | Self::Vendor(_) => true,
            Self::Eval(command) => command.input.uses_cluster_capabilities(),
            Self::Lock(command) => command.input.uses_cluster_capabilities(),
            Self::Diff(_) | Self::Update(_) | Self::Delete(_) | Self::Replace(_) | Self::Patch(_) => true,
            Self::List(_) | Self::Status(_) | Self::History(_) | Self::Validate(_) | Self::Schemas(_) => true,
            _ => false,
        }
    }
}
