//! `kubemeld show`

use std::collections::HashMap;
use std::path::Path;

use super::Invocation;
use crate::base::diagnostic::Result;
use crate::cli::input::InputFlags;
use crate::object::{self, Object, Rendered, Stage};
use crate::plan::Policy;
use crate::report::file_name::{self, NameFormat};
use crate::report::show::Format;
use crate::report::{self, export};
use crate::schema::Definition;

#[derive(clap::Args)]
pub struct Show {
    /// The output format
    #[arg(short = 'o', long, alias = "output", default_value = "yaml")]
    format: Format,
    /// Write each object to a file in this folder, which must be new or empty
    #[arg(long, value_name = "DIR")]
    export_dir: Option<String>,
    /// A Go template for the files' names; its own slashes make folders
    #[arg(long, value_name = "TEMPLATE", default_value = file_name::DEFAULT)]
    export_filename_format: String,
    /// The files' extension, in place of the format's name
    #[arg(long, value_name = "EXTENSION")]
    export_filename_extension: Option<String>,
    /// Annotate each object with its file and Jsonnet path
    #[arg(long)]
    show_provenance: bool,
    /// Sort the objects, which otherwise keep the input's order
    #[arg(long, value_name = "ORDER")]
    reorder: Option<Order>,
    #[command(flatten)]
    input: InputFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Order {
    /// By the stages in which `update` writes them
    Server,
    /// By namespace, name and kind
    Client,
    // Scripts pass `--reorder="$UNSET"`, which kubecfg takes as no flag.
    #[value(name = "", hide = true)]
    Input,
}

impl Show {
    pub fn run(&self, invocation: &Invocation) -> Result<()> {
        let mut objects = invocation.sources(&self.input)?.render()?;
        if self.show_provenance {
            objects.iter_mut().for_each(Rendered::annotate_provenance);
        }
        if let Some(Order::Server | Order::Client) = self.reorder {
            let key = |object: &Object| [object.namespace(), object.name(), object.kind()].map(String::from);
            objects.sort_by_cached_key(|rendered| key(&rendered.object));
        }
        if let Some(Order::Server) = self.reorder {
            let scopes = invocation.block_on(scopes(invocation, &objects))?;
            objects.sort_by_cached_key(|Rendered { object, .. }| Stage::of(object, scopes[&type_of(object)]));
        }
        let Some(folder) = self.export_dir.as_deref().filter(|folder| !folder.is_empty()) else {
            return report::print(&self.format.stream(objects.iter().map(|rendered| &rendered.object.0)));
        };
        let extension = self.export_filename_extension.as_deref().filter(|text| !text.is_empty());
        let names =
            NameFormat::new(&self.export_filename_format, extension.unwrap_or(self.format.extension()))?;
        export::export(&objects, Path::new(folder), &names, self.format)
    }
}

fn type_of(object: &Object) -> (String, String) {
    (object.api_version().into(), object.kind().into())
}

/// Whether each kind is namespaced. The cluster is asked only about custom kinds that the config doesn't define.
async fn scopes(invocation: &Invocation, objects: &[Rendered]) -> Result<HashMap<(String, String), bool>> {
    let mut scopes = HashMap::new();
    for definition in objects.iter().filter_map(|rendered| Definition::of(&rendered.object)) {
        scopes.extend(
            definition
                .versions()
                .map(|(version, _)| ((version, definition.kind().into()), definition.is_namespaced())),
        );
    }
    let mut session = None;
    for Rendered { object, .. } in objects {
        if scopes.contains_key(&type_of(object)) {
            continue;
        }
        let mut namespaced = object::built_in_is_namespaced(object);
        if namespaced.is_none()
            && let Ok(session) = session.get_or_insert_with(|| invocation.connect(Policy::default()))
        {
            let served = session.cluster.served(object.api_version()).await.unwrap_or_default();
            namespaced = served
                .iter()
                .find(|served| served.resource.kind == object.kind())
                .map(|served| served.resource.namespaced);
        }
        if namespaced.is_none() {
            invocation
                .console
                .notices()
                .warn(format!("no cluster could say whether {} is namespaced; assuming so", object.kind()));
        }
        scopes.insert(type_of(object), namespaced.unwrap_or(true));
    }
    Ok(scopes)
}
