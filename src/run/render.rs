//! The second stage: from environments to their objects.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use futures::future::join_all;
use serde_json::Value;

use super::select::SelectedConfig;
use super::{Clusters, Context, Run, apps};
use crate::base::diagnostic::Result;
use crate::base::runtime;
use crate::jsonnet::Declaration;
use crate::object::Rendered;
use crate::object::origin::Origin;
use crate::observe::Prefetch;
use crate::plan::app::AppId;
use crate::plan::{Origins, PlanOptions, Purpose, SavedApp, SavedOptions};
use crate::render::settings::Settings;
use crate::render::{self, Environment, OnSettings, Rendering, Sources};
use crate::resolve::ServerKinds;

/// An environment that is ready to connect. Its settings are complete.
pub struct RenderedConfig<T = Vec<Rendered>> {
    /// All the config's objects, whether `--target` selects them or not.
    pub objects: T,
    pub source: ConfigSource,
    /// A sentence for each input that gave no object, and for each Jsonnet file that was not read.
    pub omissions: Vec<String>,
    /// Every `kubemeld::` that evaluation came across.
    pub used_settings: Vec<Declaration>,
}

/// Where a config has come from.
pub enum ConfigSource {
    /// The config was rendered from these local files and folders, or from none if all its inputs are remote.
    EntryPoints(Vec<PathBuf>),
    /// The config comes from a saved plan, which has options and an origin of its own.
    SavedPlan {
        options: Arc<PlanOptions>,
        saved: Box<SavedOptions>,
        app: Option<Box<SavedApp>>,
        origin: Option<Box<Origin>>,
    },
    /// The command line names the objects, by a tag or as the object to patch.
    CommandLine,
}

impl ConfigSource {
    /// The origins that the config's planner starts with. Those of a rendered config are read from git later.
    pub(super) fn origins(&self) -> Origins {
        match self {
            Self::EntryPoints(_) => Origins::default(),
            Self::SavedPlan { origin, .. } => Origins::fixed(origin.as_deref().cloned()),
            Self::CommandLine => Origins::fixed(None),
        }
    }

    /// The local files and folders that the config was rendered from, if this run has rendered it.
    pub(super) fn into_entry_points(self) -> Option<Vec<PathBuf>> {
        match self {
            Self::EntryPoints(paths) => Some(paths),
            Self::SavedPlan { .. } | Self::CommandLine => None,
        }
    }
}

impl<T> RenderedConfig<T> {
    /// A config that needs no rendering, for a command that enters the pipeline at `connect`.
    pub fn given(objects: T, source: ConfigSource) -> Self {
        Self { objects, source, omissions: Vec::new(), used_settings: Vec::new() }
    }
}

impl RenderedConfig {
    /// Passes over rendering, for a command that needs only the environments' clusters.
    pub fn without_objects(run: Run<SelectedConfig>) -> Run<Self> {
        run.map(|_, _| Ok(Self::given(Vec::new(), ConfigSource::CommandLine)))
    }

    /// A run of one environment with no objects yet, in the cluster that `settings` and the flags choose.
    pub fn run_without_inputs(context: &Context, settings: Settings) -> Run<Self> {
        let environment = Environment::without_inputs(settings, context.notices.clone());
        Run::new([(environment, Self::given(Vec::new(), ConfigSource::CommandLine))])
    }
}

/// Renders every environment and keeps its objects. The connections to live clusters open meanwhile.
pub async fn render(
    context: &Context,
    mut run: Run<SelectedConfig>,
    options: &PlanOptions,
) -> Result<Run<RenderedConfig>> {
    let keep_all = |_: &Environment, rendering: &mut Rendering| Ok(std::mem::take(&mut rendering.objects));
    if let Clusters::Offline(_) = context.clusters {
        return render_with(context, run, keep_all);
    }
    warm_up_named(context, &mut run).await;
    let [(environment, _)] = &mut run.items[..] else { return render_all(context, run, None, keep_all) };

    // The settings of a config that runs alone become known while it renders, usually long before its objects.
    let prefetch = Arc::new(OnceLock::<Arc<Prefetch>>::new());
    let on_settings = |environment: &Environment, settings: &Settings| {
        let connecting = context.connections.connect(settings, None, environment.notices());
        if let Ok(cluster) = runtime::block_on(connecting) {
            let started = context.connections.prefetch(&cluster);
            let tag = settings.gc_tag.as_ref().or(options.gc_tag.as_ref());
            let apps = apps::named_by(tag.map(String::as_str), settings.tanka_label());
            if options.purpose == Purpose::Deploy && !apps.is_empty() && apps.iter().all(AppId::is_valid) {
                started.start_app(apps, context.locking.is_some());
            }
            prefetch.get_or_init(|| started);
            ServerKinds::warm_up(cluster);
        }
    };
    if options.purpose == Purpose::Deploy && options.selection.is_everything() {
        let prefetch = prefetch.clone();
        environment.sources.jsonnet.on_object = Some(Arc::new(move |object: &Value| {
            if let Some(prefetch) = prefetch.get() {
                prefetch.hint(object);
            }
        }));
    }
    let mut rendered = render_all(context, run, Some(&on_settings), keep_all)?;
    for (environment, _) in &mut rendered.items {
        environment.sources.jsonnet.on_object = None;
    }
    Ok(rendered)
}

/// Starts to read the kinds of the cluster of each environment of `--each`, whose settings are known before it is rendered.
/// An error in connecting is left to the next stage.
async fn warm_up_named(context: &Context, run: &mut Run<SelectedConfig>) {
    let named = run.items.iter_mut().filter(|(environment, _)| environment.id.is_some());
    let connecting = named.map(async |(environment, _)| {
        if let Ok(cluster) = context.connections.connect_environment(environment, None).await {
            ServerKinds::warm_up(cluster);
        }
    });
    join_all(connecting).await;
}

/// Renders every environment, and opens no connection meanwhile. `keep` takes each one's objects as soon as it is done, on its
/// thread, so that not all need be held at once.
pub fn render_with<T: Send>(
    context: &Context,
    run: Run<SelectedConfig>,
    keep: impl Fn(&Environment, &mut Rendering) -> Result<T> + Sync,
) -> Result<Run<RenderedConfig<T>>> {
    render_all(context, run, None, keep)
}

fn render_all<T: Send>(
    context: &Context,
    mut run: Run<SelectedConfig>,
    on_settings: Option<OnSettings>,
    keep: impl Fn(&Environment, &mut Rendering) -> Result<T> + Sync,
) -> Result<Run<RenderedConfig<T>>> {
    context.notices.start_progress("Rendering", run.named_count());
    let mut environments = Vec::from_iter(run.items.iter_mut().map(|(environment, _)| environment));
    let results = render::environments(&mut environments, on_settings, |environment, mut rendering| {
        let objects = keep(environment, &mut rendering)?;
        if environment.id.is_some() {
            context.notices.advance(1);
        }
        Ok(Kept { objects, omissions: rendering.omissions, used_settings: rendering.used_settings })
    })?;
    let mut results = results.into_iter();
    Ok(run.map(|environment, _| {
        let kept = results.next().expect("each environment has a result")?;
        Ok(RenderedConfig {
            objects: kept.objects,
            source: ConfigSource::EntryPoints(environment.sources.entry_points()),
            omissions: kept.omissions,
            used_settings: kept.used_settings,
        })
    }))
}

/// What is kept of one environment's [`Rendering`].
struct Kept<T> {
    objects: T,
    omissions: Vec<String>,
    used_settings: Vec<Declaration>,
}

/// Runs `render` while a later stage is under way, on a thread of its own. Only one runs at a time, since each
/// may take all cores and much memory.
pub async fn in_background<T: Send + 'static>(render: impl FnOnce() -> T + Send + 'static) -> T {
    static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let _running = ONE_AT_A_TIME.lock().await;
    runtime::spawn_blocking(render).await
}

/// Renders one config again while a later stage is under way.
pub async fn again(mut sources: Sources) -> Result<Vec<Rendered>> {
    in_background(move || Ok(sources.render()?.objects)).await
}
