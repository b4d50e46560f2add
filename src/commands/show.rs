//! `kubemeld show`

use std::cell::LazyCell;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::Invocation;
use crate::base::diagnostic::Result;
use crate::base::notice::Notices;
use crate::cli::fleet::FleetFlags;
use crate::cli::input::InputFlags;
use crate::cli::offline::DecryptionFlags;
use crate::fleet::{Connections, Session};
use crate::object::{Object, Rendered, Stage, built_in_is_namespaced};
use crate::plan::Policy;

use crate::render::settings::Settings;
use crate::render::{Broken, Rendering, Sources, tanka};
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
    #[arg(long, value_name = "DIR", conflicts_with = "each")]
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
    /// Give the namespace that `update` would use to each object that needs one and names none
    #[arg(long)]
    apply_namespace: bool,
    /// Sort the objects, which otherwise keep the input's order
    #[arg(long, value_name = "ORDER")]
    reorder: Option<Order>,
    #[command(flatten)]
    decryption: DecryptionFlags,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    fleet: FleetFlags,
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
        invocation.set_decryption(&self.decryption);
        if self.fleet.each {
            return self.show_each(invocation);
        }
        let mut sources = invocation.sources(&self.input)?;
        let (rendering, settings) = sources.or_as_environment(|sources| {
            invocation.check_dialect(sources)?;
            // Several environments can be printed together, though they cannot be deployed so.
            let known = match Settings::of(sources) {
                Err(_) if !self.apply_namespace => Settings::default(),
                known => known?,
            };
            sources.render_with_settings(known)
        })?;
        let flag = invocation.flags.connection.options().namespace;
        let (mut objects, settings) = self.selected(&sources, rendering, settings, flag)?;
        if self.show_provenance || self.apply_namespace || self.reorder.is_some() {
            let notices = invocation.console.notices();
            invocation.block_on(self.arrange(
                &mut objects,
                settings,
                &mut invocation.connections(),
                &notices,
            ))?;
        }
        let Some(folder) = self.export_dir.as_deref().filter(|folder| !folder.is_empty()) else {
            return report::print(&self.format.stream(objects.iter().map(|rendered| &rendered.object.0)));
        };
        let extension = self.export_filename_extension.as_deref().filter(|text| !text.is_empty());
        let names =
            NameFormat::new(&self.export_filename_format, extension.unwrap_or(self.format.extension()))?;
        export::export(&objects, Path::new(folder), &names, self.format)
    }

    /// Nothing is printed unless all have rendered, since a part of a stream may be taken for the whole.
    fn show_each(&self, invocation: &Invocation) -> Result<()> {
        let notices = invocation.console.notices();
        let (mut environments, _, mut faults) =
            invocation.environments(&self.input, &self.fleet.choice(&self.input))?;
        let scopes = Vec::from_iter(environments.iter().map(|environment| Arc::new(environment.scope())));
        for (environment, scope) in environments.iter_mut().zip(&scopes) {
            environment.sources.jsonnet.notices = notices.within(scope);
        }
        let configs = Vec::from_iter(environments.iter().map(|environment| &environment.sources));
        let flag = invocation.flags.connection.options().namespace;
        let rendered = Sources::render_each(&configs, |position, rendering, settings| {
            self.selected(configs[position], rendering, settings, flag.clone())
        })?;
        let (mut connections, mut shown) = (invocation.connections(), Vec::new());
        invocation.block_on(async {
            for (scope, rendered) in scopes.iter().zip(rendered) {
                let arranged = async {
                    let (mut objects, settings) = rendered?;
                    self.arrange(&mut objects, settings, &mut connections, &notices.within(scope))
                        .await
                        .map(|()| objects)
                };
                match arranged.await {
                    Ok(objects) => shown.push((scope, objects)),
                    Err(failure) => faults.add_broken(Broken::new(scope.clone(), failure)),
                }
            }
            faults.failure.unless_failed(())
        })?;
        if let Some(first) = configs.first() {
            first.selection.check_matches(shown.iter().any(|(_, objects)| !objects.is_empty()), &notices)?;
        }
        let values = shown
            .iter()
            .map(|(scope, objects)| (&***scope, objects.iter().map(|rendered| &rendered.object.0).collect()));
        report::print(&self.format.streams(values))
    }

    async fn arrange(
        &self,
        objects: &mut [Rendered],
        mut settings: Settings,
        connections: &mut Connections,
        notices: &Notices,
    ) -> Result<()> {
        if self.show_provenance {
            objects.iter_mut().for_each(Rendered::annotate_provenance);
        }
        let named = connections.named_namespace(&settings)?;
        let session =
            LazyCell::new(|| connections.session(Policy::default(), &mut settings, notices.clone()).ok());
        let lacks_a_namespace = |object: &Object| {
            self.apply_namespace
                && object.namespace().is_empty()
                && object.annotation(tanka::NAMESPACED).is_none_or(|value| value == "true")
        };
        let is_in_doubt =
            |object: &&Object| lacks_a_namespace(object) || matches!(self.reorder, Some(Order::Server));
        let scopes = kind_scopes(objects, is_in_doubt, &session, notices).await;
        for Rendered { object, .. } in objects.iter_mut() {
            if lacks_a_namespace(object) && scopes[&type_of(object)] {
                let of_context = || session.as_ref().map_or("default", |session| &session.cluster.namespace);
                object.set_namespace(named.as_deref().unwrap_or_else(of_context));
            }
        }
        if let Some(Order::Server | Order::Client) = self.reorder {
            let key = |object: &Object| [object.namespace(), object.name(), object.kind()].map(String::from);
            objects.sort_by_cached_key(|rendered| key(&rendered.object));
        }
        if let Some(Order::Server) = self.reorder {
            objects.sort_by_cached_key(|Rendered { object, .. }| Stage::of(object, scopes[&type_of(object)]));
        }
        Ok(())
    }

    /// The objects to print, with the config's own namespace. `flag` is the value of `-n`.
    fn selected(
        &self,
        sources: &Sources,
        mut rendering: Rendering,
        mut settings: Settings,
        flag: Option<String>,
    ) -> Result<(Vec<Rendered>, Settings)> {
        // `-n` may never contradict the config, but it is in force only with --apply-namespace.
        if self.apply_namespace {
            settings.namespace = settings.namespace_with(flag)?;
        } else {
            settings.namespace_with(flag)?;
            rendering.fill_namespace(&settings);
        }
        settings.require_in_force(&rendering.used_settings)?;
        let (objects, _) =
            sources.selection.clone().split(rendering.objects, false, &sources.jsonnet.notices)?;
        Ok((objects, settings))
    }
}

fn type_of(object: &Object) -> (String, String) {
    (object.api_version().into(), object.kind().into())
}

/// Whether each kind is namespaced. The cluster is asked only about custom kinds that the config doesn't define.
async fn kind_scopes(
    objects: &[Rendered],
    is_in_doubt: impl Fn(&&Object) -> bool,
    session: &LazyCell<Option<Session>, impl FnOnce() -> Option<Session>>,
    notices: &Notices,
) -> HashMap<(String, String), bool> {
    let mut scopes = HashMap::new();
    for definition in objects.iter().filter_map(|rendered| Definition::of(&rendered.object)) {
        scopes.extend(
            definition
                .versions()
                .map(|(version, _)| ((version, definition.kind().into()), definition.is_namespaced())),
        );
    }
    for object in objects.iter().map(|rendered| &rendered.object).filter(is_in_doubt) {
        if scopes.contains_key(&type_of(object)) {
            continue;
        }
        let mut namespaced = built_in_is_namespaced(object);
        if namespaced.is_none()
            && let Some(session) = &**session
        {
            let served = session.cluster.served(object.api_version()).await.unwrap_or_default();
            namespaced = served
                .iter()
                .find(|served| served.resource.kind == object.kind())
                .map(|served| served.resource.namespaced);
        }
        if namespaced.is_none() {
            notices
                .warn(format!("no cluster could say whether {} is namespaced; assuming so", object.kind()));
        }
        scopes.insert(type_of(object), namespaced.unwrap_or(true));
    }
    scopes
}
