//! `kubemeld env`

use serde_json::Value;

use crate::base::diagnostic::Result;
use crate::format::json;
use crate::format::selector::Selector;
use crate::render::{Environment, Sources};
use crate::report::{self, table};
use crate::run::Context;
use crate::run::select::Filter;

#[derive(clap::Subcommand)]
pub enum Env {
    /// List the environments in a folder, without rendering them
    List(ListEnvironments),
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
    pub fn run(&self, context: &Context) -> Result<()> {
        let Self::List(ListEnvironments { paths, selector, output }) = self;
        let filter = Filter { may_be_empty: true, ..Filter::like_tanka(selector) };
        let shared = Sources::new(Vec::new(), context.jsonnet_options()?);
        let environments = filter.environments(paths, shared)?.unless_list_failed()?;
        report::print(&match output {
            ListFormat::Table => table::text(
                [["NAME", "NAMESPACE", "SERVER"].map(String::from)]
                    .into_iter()
                    .chain(environments.iter().map(row)),
            ),
            ListFormat::Name => {
                table::text(environments.iter().map(|environment| [environment.name.clone()]))
            }
            ListFormat::Json => {
                json::pretty(&environments.iter().map(Environment::to_tanka_object).collect::<Value>(), 2)
            }
        })
    }
}

fn row(environment: &Environment) -> [String; 3] {
    let spec = &environment.to_tanka_object()["spec"];
    let contexts = Vec::from_iter(
        json::entries(&spec["contextNames"]).iter().map(|name| format!("context {}", json::text(name))),
    );
    let server = environment.written_server().map_or_else(|| contexts.join(", "), String::from);
    [environment.name.clone(), json::text(&spec["namespace"]).into(), server]
}
