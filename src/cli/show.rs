//! `kubemeld show`

use std::collections::HashMap;
use std::io::{IsTerminal, stderr, stdout};
use std::path::Path;
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::flags::fleet::FleetFlags;
use super::flags::input::InputFlags;
use super::flags::offline::DecryptionFlags;
use crate::base::diagnostic::Result;
use crate::cluster::Cluster;
use crate::object::{Object, Rendered, Selection, WriteStage, built_in_is_namespaced};
use crate::render::{Environment, Rendering, tanka};
use crate::report::file_name::{self, NameFormat};
use crate::report::show::{self, Format};
use crate::report::{self, export};
use crate::run::select::ClusterUse;
use crate::run::{self, Context};
use crate::schema::Crd;

#[derive(clap::Args)]
pub struct Show {
    /// The output format
    #[arg(short = 'o', long, alias = "output", default_value = "yaml")]
    format: ShowFormat,
    /// Write each object to a file in this folder, which must be new or empty
    #[arg(long, value_name = "DIR", conflicts_with = "each")]
    pub export_dir: Option<String>,
    /// A Go template for the files' names; its own slashes make folders
    #[arg(long, value_name = "TEMPLATE", default_value = file_name::DEFAULT)]
    export_filename_format: String,
    /// The files' extension, in place of the format's name
    #[arg(long, value_name = "EXTENSION")]
    export_filename_extension: Option<String>,
    /// Annotate each object with its file and Jsonnet path
    #[arg(long)]
    show_provenance: bool,
    /// Give the namespace that `update` would use to each object that needs one and names none
    #[arg(long)]
    apply_namespace: bool,
    /// Sort the objects, which otherwise keep the input's order
    #[arg(long, value_name = "ORDER")]
    reorder: Option<Order>,
    #[command(flatten)]
    pub decryption: DecryptionFlags,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    fleet: FleetFlags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ShowFormat {
    /// A YAML document for each object
    Yaml,
    /// A JSON document for each object, with --- between them, as kubecfg prints
    Json,
    /// One JSON document, a List of the objects, for jq and other readers of plain JSON
    JsonList,
}

impl ShowFormat {
    fn of_a_document(self) -> Format {
        if self == Self::Yaml { Format::Yaml } else { Format::Json }
    }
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
    pub fn may_ask_a_cluster(&self) -> bool {
        self.apply_namespace
            || matches!(self.reorder, Some(Order::Server))
            || self.input.uses_cluster_capabilities()
    }

    /// Prints the objects. Nothing is printed unless every environment has rendered, since a part of a stream may be taken for the whole.
    pub async fn run(&self, context: &Context) -> Result<()> {
        let selection = self.input.selection()?;
        let mut inputs = self.fleet.inputs(context, &self.input, None)?;
        inputs.shared.may_join_environments = !self.apply_namespace;
        inputs.charts.cluster_use =
            if self.apply_namespace { ClusterUse::Namespace } else { ClusterUse::Nothing };

        let selected = run::select(context, &inputs)?;
        let rendered = run::render_with(context, selected, |environment, rendering| {
            self.objects_to_print(context, environment, rendering, selection.clone())
        })?;
        let arranging = rendered
            .advance(async |environment, config| self.arrange(context, environment, config.objects).await);
        let shown = arranging.await.finish()?;
        if !shown.is_empty() {
            let has_objects = shown.iter().any(|(_, objects)| !objects.is_empty());
            selection.check_matches(has_objects, &context.notices)?;
        }

        if let Some(folder) = &self.export_dir
            && !folder.is_empty()
            && let [(_, objects)] = &shown[..]
        {
            context.interrupt.begin_writing_files()?;
            return self.export(objects, Path::new(folder));
        }
        let mut documents = Vec::new();
        for (environment, objects) in &shown {
            documents.extend(objects.iter().map(|rendered| (environment.id.as_deref(), &rendered.object.0)));
        }
        if self.format == ShowFormat::JsonList {
            return report::print(&show::list(documents.iter().map(|(_, object)| *object)));
        }
        let is_piped_by_a_person = !stdout().is_terminal() && stderr().is_terminal();
        if self.format == ShowFormat::Json && documents.len() > 1 && is_piped_by_a_person {
            context
                .notices
                .warn("-o json puts --- between the objects; for a reader of plain JSON, use -o json-list");
        }
        report::print(&self.format.of_a_document().stream(&documents))
    }

    /// Writes each object to a file in `folder`, for `--export-dir`.
    fn export(&self, objects: &[Rendered], folder: &Path) -> Result<()> {
        let extension = match self.export_filename_extension.as_deref() {
            None | Some("") => self.format.of_a_document().extension(),
            Some(extension) => extension,
        };
        let names = NameFormat::new(&self.export_filename_format, extension)?;
        export::export(objects, folder, &names, self.format.of_a_document())
    }

    /// Takes the objects that `--target` selects out of `rendering`, with the config's own namespace.
    fn objects_to_print(
        &self,
        context: &Context,
        environment: &Environment,
        rendering: &mut Rendering,
        mut selection: Selection,
    ) -> Result<Vec<Rendered>> {
        let mut settings = environment.settings.clone();
        // `-n` may never contradict the config, but it is in force only with --apply-namespace.
        let namespace = settings.namespace_with(context.namespace_flag())?;
        if self.apply_namespace {
            settings.namespace = namespace;
        } else {
            rendering.fill_namespace(&settings);
        }
        settings.require_in_force(&rendering.used_settings)?;
        let (selected, _) = selection.split(std::mem::take(&mut rendering.objects));
        Ok(selected)
    }

    /// Annotates the objects, gives them their namespace and sorts them, as far as the flags ask.
    async fn arrange(
        &self,
        context: &Context,
        environment: &Environment,
        mut objects: Vec<Rendered>,
    ) -> Result<Vec<Rendered>> {
        if self.show_provenance {
            objects.iter_mut().for_each(Rendered::annotate_provenance);
        }
        let lacks_a_namespace = |object: &Object| {
            self.apply_namespace
                && object.namespace().is_empty()
                && object.annotation(tanka::NAMESPACED).is_none_or(|value| value == "true")
        };
        let sorts_by_stage = matches!(self.reorder, Some(Order::Server));
        let cluster = OptionalCluster { context, environment, cluster: OnceCell::new() };
        let namespaced =
            namespaced_kinds(&objects, |object| sorts_by_stage || lacks_a_namespace(object), &cluster).await;

        let named_namespace = environment.settings.namespace_with(context.namespace_flag())?;
        // Tanka's list of cluster-wide kinds is incomplete, so its rule has given some of them the namespace.
        let tankas_namespace =
            environment.tanka().filter(|_| self.apply_namespace).map(|tanka| &tanka.spec.namespace);
        for Rendered { object, .. } in &mut objects {
            let is_namespaced =
                namespaced.get(&version_and_kind(object)).copied().or(built_in_is_namespaced(object));
            if is_namespaced == Some(false)
                && tankas_namespace.is_some_and(|namespace| namespace == object.namespace())
            {
                object.metadata_mut().remove("namespace");
            } else if lacks_a_namespace(object) && namespaced[&version_and_kind(object)] {
                let namespace = match &named_namespace {
                    Some(named) => named.as_str(),
                    None => cluster.get().await.map_or("default", |cluster| &cluster.namespace),
                };
                object.set_namespace(namespace);
            }
        }
        if let Some(Order::Server | Order::Client) = self.reorder {
            let key = |object: &Object| [object.namespace(), object.name(), object.kind()].map(String::from);
            objects.sort_by_cached_key(|rendered| key(&rendered.object));
        }
        if sorts_by_stage {
            objects.sort_by_cached_key(|Rendered { object, .. }| {
                WriteStage::of(object, namespaced[&version_and_kind(object)])
            });
        }
        Ok(objects)
    }
}

/// An environment's cluster, which is looked for only if it is needed, and which `show` can do without.
struct OptionalCluster<'a> {
    context: &'a Context,
    environment: &'a Environment,
    cluster: OnceCell<Option<Arc<Cluster>>>,
}

impl OptionalCluster<'_> {
    async fn get(&self) -> Option<&Cluster> {
        let Self { context, environment, .. } = self;
        let connect = async || {
            context.connections.connect(&environment.settings, None, environment.notices()).await.ok()
        };
        self.cluster.get_or_init(connect).await.as_deref()
    }
}

fn version_and_kind(object: &Object) -> (String, String) {
    (object.api_version().into(), object.kind().into())
}

/// Whether the kind of each object that `matters` is namespaced, by its API version and kind.
/// The cluster is asked only about custom kinds that the config doesn't define.
async fn namespaced_kinds(
    objects: &[Rendered],
    matters: impl Fn(&Object) -> bool,
    cluster: &OptionalCluster<'_>,
) -> HashMap<(String, String), bool> {
    let mut namespaced = HashMap::new();
    for crd in objects.iter().filter_map(|rendered| Crd::of(&rendered.object)) {
        for (api_version, _) in crd.versions() {
            namespaced.insert((api_version, crd.kind().into()), crd.is_namespaced());
        }
    }
    for Rendered { object, .. } in objects {
        if !matters(object) || namespaced.contains_key(&version_and_kind(object)) {
            continue;
        }
        let mut is_namespaced = built_in_is_namespaced(object);
        if is_namespaced.is_none()
            && let Some(cluster) = cluster.get().await
        {
            let served = cluster.served(object.api_version()).await.unwrap_or_default();
            let kind = served.iter().find(|served| served.resource.kind == object.kind());
            is_namespaced = kind.map(|served| served.resource.namespaced);
        }
        if is_namespaced.is_none() {
            let warning =
                format!("no cluster could say whether {} is namespaced; assuming so", object.kind());
            cluster.environment.notices().warn(warning);
        }
        namespaced.insert(version_and_kind(object), is_namespaced.unwrap_or(true));
    }
    namespaced
}
