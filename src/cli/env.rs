//! `kubemeld env`

use std::path::PathBuf;

use serde_json::Value;

use super::flags::new_environment::NewEnvironmentFlags;
use super::output::Output;
use super::project_writes;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::files;
use crate::external::vendor::{FOLDER, ProjectChanges};
use crate::format::json;
use crate::format::selector::Selector;
use crate::render::{Environment, Sources, tanka};
use crate::report::{self, table};
use crate::run::Context;
use crate::run::select::Filter;

#[derive(clap::Subcommand)]
pub enum Env {
    /// List the environments in a folder, without rendering them
    List(ListEnvironments),
    /// Add an environment to the project; --namespace and --server say where it is deployed
    Add(AddEnvironment),
}

#[derive(clap::Args)]
pub struct AddEnvironment {
    /// The environment's folder, such as environments/prod
    path: PathBuf,
    #[command(flatten)]
    flags: NewEnvironmentFlags,
}

#[derive(clap::Args)]
pub struct ListEnvironments {
    /// The folders to search
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<String>,
    /// Only the environments with these labels
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Vec<Selector>,
    /// The form of the list
    #[arg(short = 'o', long, alias = "format", value_name = "FORMAT", default_value = "table")]
    output: ListFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ListFormat {
    /// Each one's name, namespace and server
    Table,
    /// Only the names
    Name,
    /// An array of Tanka's Environment objects
    Json,
}

impl Env {
    pub fn run(&self, context: &Context, output: &Output) -> Result<()> {
        match self {
            Self::List(command) => command.run(context),
            Self::Add(command) => command.run(context, output),
        }
    }
}

impl AddEnvironment {
    fn run(&self, context: &Context, output: &Output) -> Result<()> {
        let folder = files::absolute(&self.path);
        let Some(root) = tanka::root_of(&folder) else {
            let error = Diagnostic::new(format!(
                "{} is in no project: no folder above it has a jsonnetfile.json",
                self.path.display()
            ));
            return Err(error.hint("start one with `kubemeld init`").into());
        };
        if folder.starts_with(root.join(FOLDER)) {
            return Err(Diagnostic::new(format!(
                "{FOLDER} is for libraries, and `kubemeld vendor` would delete the environment"
            ))
            .into());
        }
        let mut changes = ProjectChanges::default();
        self.flags.add_files(&folder, root, &context.connections.flags, &mut changes)?;
        project_writes::write(&changes, root, context, output)
    }
}

impl ListEnvironments {
    fn run(&self, context: &Context) -> Result<()> {
        let Self { paths, selector, output } = self;
        let filter = Filter { may_be_empty: true, ..Filter::like_tanka(selector) };
        let shared = Sources::new(Vec::new(), context.jsonnet_options()?);
        let environments = filter.environments(paths, shared)?.unless_list_failed()?;
        let text = match output {
            ListFormat::Table => {
                let mut rows = vec![["NAME", "NAMESPACE", "SERVER"].map(String::from)];
                rows.extend(environments.iter().map(row));
                table::text(rows)
            }
            ListFormat::Name => {
                table::text(environments.iter().map(|environment| [environment.name.clone()]))
            }
            ListFormat::Json => {
                let objects: Value = environments.iter().map(Environment::to_tanka_object).collect();
                json::pretty(&objects, 2)
            }
        };
        report::print(&text)
    }
}

/// The name, the namespace and the server of an environment. Its contexts stand for a server that it does not write.
fn row(environment: &Environment) -> [String; 3] {
    let spec = &environment.to_tanka_object()["spec"];
    let server = match environment.written_server() {
        Some(server) => server.into(),
        None => {
            let names = json::entries(&spec["contextNames"]).iter().map(json::text);
            Vec::from_iter(names.map(|name| format!("context {name}"))).join(", ")
        }
    };
    [environment.name.clone(), json::text(&spec["namespace"]).into(), server]
}
