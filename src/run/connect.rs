//! The third stage: joins each config's settings with the flags, and finds out which cluster it goes to.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::render::{ConfigSource, RenderedConfig};
use super::{Clusters, Context, Run};
use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::cluster::{Cluster, Priority};
use crate::object::{ClusterId, ClusterInfo, Rendered};
use crate::plan::app::AppId;
use crate::plan::{Destination, PlanOptions, Planner, gc};
use crate::render::{ChartSummary, Environment};
use crate::resolve::KnownKinds;

/// An environment that has its destination.
pub struct Connected<T = Vec<Rendered>> {
    pub objects: T,
    pub api: Api,
    /// The planner holds the environment's options and its destination.
    pub planner: Planner,
    /// The local files and folders that the config was rendered from. It is `None` if this run has not rendered the config.
    pub entry_points: Option<Vec<PathBuf>>,
    /// A sentence for each input that gave no object, and for each Jsonnet file that was not read.
    pub omissions: Vec<String>,
    pub charts: Option<ChartSummary>,
}

/// An environment's live cluster, or the known kinds that stand for it.
#[derive(Clone)]
pub enum Api {
    Live(Arc<Cluster>),
    Offline(KnownKinds),
}

impl Api {
    /// The live cluster, for a stage that reads or writes objects.
    pub fn cluster(&self) -> Result<&Arc<Cluster>> {
        match self {
            Self::Live(cluster) => Ok(cluster),
            Self::Offline(_) => Err(Errors::new("this command needs a cluster")),
        }
    }

    /// The kinds that stand for the cluster, for a command that works with none.
    pub fn known_kinds(&self) -> Result<&KnownKinds> {
        match self {
            Self::Offline(kinds) => Ok(kinds),
            Self::Live(_) => Err(Errors::new("this command works with no cluster")),
        }
    }
}

impl<T> Connected<T> {
    /// The same environment with `objects` in place of its own, which it gives back.
    pub fn replace_objects<U>(self, objects: U) -> (Connected<U>, T) {
        let Self { objects: own, api, planner, entry_points, omissions, charts } = self;
        (Connected { objects, api, planner, entry_points, omissions, charts }, own)
    }
}

/// Gives each environment its cluster, its namespace and its tag.
pub async fn connect<T>(
    context: &Context,
    run: Run<RenderedConfig<T>>,
    options: &Arc<PlanOptions>,
) -> Run<Connected<T>> {
    let connected = run
        .advance(async |environment, config| connect_one(context, environment, config, options).await)
        .await;
    let mut connected = identify_clusters(context, connected).await;
    check_order_labels(&mut connected);
    connected
}

/// Adds an error for each environment that lacks the label that `--order-by` names.
fn check_order_labels<T>(run: &mut Run<Connected<T>>) {
    let Some(label) = &run.order_by else { return };
    for (environment, connected) in &run.items {
        if !environment.labels().contains_key(label) && !connected.planner.destination.is_retired {
            let error = Diagnostic::new(format!("it has no label `{label}`, which --order-by names"))
                .hint("give it that label, or leave it out with -l");
            run.errors.add(environment, error.into());
        }
    }
}

pub(super) async fn connect_one<T>(
    context: &Context,
    environment: &mut Environment,
    config: RenderedConfig<T>,
    run_options: &Arc<PlanOptions>,
) -> Result<Connected<T>> {
    let options = match &config.source {
        ConfigSource::SavedPlan { options, .. } => options.clone(),
        ConfigSource::EntryPoints(_) | ConfigSource::CommandLine => run_options.clone(),
    };
    let mut destination = join_flags(context, environment, &options)?;
    let mut preferred_context = None;
    if let ConfigSource::SavedPlan { saved, app, .. } = &config.source {
        if let Some(app) = app {
            app.restore(&mut destination);
        }
        destination.pruned_label.clone_from(&saved.pruned_label);
        preferred_context.clone_from(&saved.context);
    }
    let api = match &context.clusters {
        Clusters::Offline(kinds) => Api::Offline(kinds.clone()),
        Clusters::Live => {
            let cluster = context.connections.connect_environment(environment, preferred_context).await?;
            destination.namespace.clone_from(&cluster.namespace);
            if environment.tanka().is_some() || environment.settings.context.is_some() {
                // A saved plan may be applied where the contexts have other names.
                destination.pinned_server = Some(cluster.server.clone());
            }
            destination.pinned_context.clone_from(&cluster.context);
            Api::Live(cluster)
        }
    };
    // A setting with no effect is no error at the base revision, so that a change can mend it.
    if !environment.sources.jsonnet.is_base_revision() {
        environment.settings.require_in_force(&config.used_settings)?;
    }
    let planner = Planner::new(options, destination, config.source.origins(), environment.notices().clone());
    let entry_points = config.source.into_entry_points();
    let charts = environment.charts.clone();
    Ok(Connected { objects: config.objects, api, planner, entry_points, omissions: config.omissions, charts })
}

/// Adds `-n` and `--gc-tag` to the environment's settings, which they may repeat but not contradict.
/// It gives the destination as far as that is known with no cluster.
fn join_flags(
    context: &Context,
    environment: &mut Environment,
    options: &PlanOptions,
) -> Result<Destination> {
    let settings = &mut environment.settings;
    settings.namespace = context.connections.namespace_of(settings)?;
    settings.gc_tag = settings.tag_with(options.gc_tag.clone())?;
    if let Some(tag) = &settings.gc_tag {
        gc::check_tag(tag).map_err(Errors::new)?;
    }
    let mut destination = Destination {
        namespace: settings.namespace.clone().unwrap_or("default".into()),
        tag: settings.gc_tag.clone(),
        label: settings.tanka_label().map(String::from),
        app: AppId::new(settings.gc_tag.as_deref(), settings.tanka_label()),
        name: settings.name.clone().or(environment.id.as_ref().map(|_| environment.name.clone())),
        is_name_written: settings.name.is_some(),
        pinned_server: settings.server.clone(),
        pruned_namespace: context.connections.pruned_namespace_of(settings),
        ..Destination::default()
    };
    if options.gc.as_ref().is_some_and(|gc| gc.prunes) {
        if destination.label.is_none() && destination.tag.is_none() {
            let hint = match settings.tanka {
                Some(_) => "set spec.injectLabels to true, and update once",
                None => "give it a tag, with --gc-tag or kubemeld.gcTag",
            };
            let error = Diagnostic::new("--prune cannot tell which objects are this config's");
            return Err(error.hint(hint).into());
        }
        destination.pruned_label.clone_from(&destination.label);
    }
    Ok(destination)
}

/// Gives each environment its [`ClusterId`]. The clusters are asked for their UIDs only if the run has several connections.
async fn identify_clusters<T>(context: &Context, run: Run<Connected<T>>) -> Run<Connected<T>> {
    let clusters = run.states().filter_map(|connected| connected.api.cluster().ok());
    let connections: HashSet<_> = clusters.map(|cluster| cluster.connection_key()).collect();
    let has_several = connections.len() > 1;
    let described = run
        .advance(async |environment, connected| {
            let info: ClusterInfo = match &connected.api {
                Api::Live(cluster) if has_several => cluster.info_with_uid(Priority::Essential).await?,
                Api::Live(cluster) => cluster.info(),
                Api::Offline(_) => context.connections.written_cluster(&environment.settings),
            };
            Ok((connected, info))
        })
        .await;
    let infos = Vec::from_iter(described.states().map(|(_, info)| info.clone()));
    let mut ids = ClusterId::of_each(&infos).into_iter();
    described.map(|_, (mut connected, _)| {
        Arc::make_mut(&mut connected.planner.destination).cluster = ids.next().unwrap_or_default();
        Ok(connected)
    })
}
