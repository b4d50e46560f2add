//! Finds out which of the environments that have been removed from the repository are still deployed.
//!
//! `diff` and `status` name those. With `--retire` they join the run with no object, so that all they have is garbage.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use futures::future::join_all;

use super::apps::{self, AppsOfConnection};
use super::connect::connect_one;
use super::excluded::Excluded;
use super::render::{ConfigSource, RenderedConfig};
use super::resolve::resolve_one;
use super::select::RemovedEnvironment;
use super::{Context, ResolvedConfig, Run};
use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::base::files::real_path;
use crate::base::notice::EnvironmentId;
use crate::cluster::{Cluster, Priority};
use crate::external::origin_history;
use crate::object::origin::{Origin, OriginMatch};
use crate::object::{ClusterId, Object, ObjectKey};
use crate::observe::deployed::{self, Deployed, DeployedApp};
use crate::observe::renames::{self, Rename};
use crate::observe::{Observer, app_state};
use crate::plan::app::{AppId, Inventory};
use crate::plan::{GcOptions, PlanOptions, Purpose, gc, ownership};
use crate::render::Environment;

/// A removed environment whose cluster answers.
struct Candidate {
    removed: RemovedEnvironment,
    /// The environment as a config with no object.
    config: ResolvedConfig,
    cluster: Arc<Cluster>,
}

/// Adds the removed environments that are still deployed to `run`.
pub async fn retire(context: &Context, run: &mut Run<ResolvedConfig>, options: &PlanOptions) {
    for Candidate { removed, config, .. } in find_deployed(context, run, options).await {
        let mut environment = removed.environment;
        environment.position = run.items.last().map_or(0, |(last, _)| last.position + 1);
        run.items.push((environment, config));
    }
}

/// Warns of each removed environment that is still deployed, and gives them.
pub async fn report(
    context: &Context,
    run: &mut Run<ResolvedConfig>,
    options: &PlanOptions,
) -> Vec<Arc<EnvironmentId>> {
    let mut ids = Vec::new();
    for Candidate { removed, .. } in find_deployed(context, run, options).await {
        let warning = "it has been removed from the repository, and is still deployed; --retire deletes it";
        removed.environment.notices().warn(warning);
        ids.extend(removed.environment.id);
    }
    ids
}

/// Gives the removed environments that are still deployed, each as a config with no object. An error goes to `run`.
async fn find_deployed(
    context: &Context,
    run: &mut Run<ResolvedConfig>,
    options: &PlanOptions,
) -> Vec<Candidate> {
    let removed = std::mem::take(&mut run.removed);
    // An environment that has failed may be the very one that a removed one lives on in.
    if removed.is_empty() || !run.errors.is_empty() {
        return Vec::new();
    }
    let gc = GcOptions {
        all_namespaces: options.gc.as_ref().is_none_or(|gc| gc.all_namespaces),
        allow_empty: true,
        ..GcOptions::default()
    };
    let options = Arc::new(PlanOptions { purpose: Purpose::Deploy, gc: Some(gc), ..options.clone() });
    let reached = join_all(removed.into_iter().map(|removed| reach(context, removed, &options))).await;
    let mut candidates = Vec::from_iter(reached.into_iter().flatten());
    identify_clusters(run, &mut candidates).await;
    keep_deployed(context, run, candidates).await.unwrap_or_else(|errors| {
        run.errors.note(Err(errors));
        Vec::new()
    })
}

/// Connects to the cluster that `removed` went to. That may be long gone, so a failure is only explained.
async fn reach(
    context: &Context,
    mut removed: RemovedEnvironment,
    options: &Arc<PlanOptions>,
) -> Option<Candidate> {
    let environment = &mut removed.environment;
    environment.set_notices(context.notices.clone());
    let connecting = async {
        if !context.connections.may_use_flags_for(&environment.settings).await {
            return Err(Errors::new("the credential on the command line is not for its server"));
        }
        let config =
            RenderedConfig::given(Vec::new(), ConfigSource::EntryPoints(vec![removed.entry_point.clone()]));
        let config = resolve_one(connect_one(context, environment, config, options).await?).await?;
        let cluster = config.api.cluster()?.clone();
        cluster.info_with_uid(Priority::BestEffort).await?;
        Ok((config, cluster))
    };
    match connecting.await {
        Ok((config, cluster)) => Some(Candidate { removed, config, cluster }),
        Err(errors) => {
            let cause = errors.0.first().map(Diagnostic::on_one_line).unwrap_or_default();
            removed
                .environment
                .notices()
                .explain(format!("it has been removed, and its cluster is not asked: {cause}"));
            None
        }
    }
}

/// Numbers the clusters of the run and of the candidates together.
async fn identify_clusters(run: &mut Run<ResolvedConfig>, candidates: &mut [Candidate]) {
    let own = run.items.iter_mut().map(|(_, config)| config);
    let mut configs = Vec::from_iter(own.chain(candidates.iter_mut().map(|candidate| &mut candidate.config)));
    let clusters = configs.iter().filter_map(|config| config.api.cluster().ok());
    let infos = join_all(clusters.map(|cluster| cluster.info_or_address(Priority::BestEffort))).await;
    for (config, id) in configs.iter_mut().zip(ClusterId::of_each(&infos)) {
        config.destination_mut().cluster = id;
    }
}

/// Keeps the candidates that still have an app in their cluster, each made ready to retire that. A cluster is searched once.
async fn keep_deployed(
    context: &Context,
    run: &Run<ResolvedConfig>,
    candidates: Vec<Candidate>,
) -> Result<Vec<Candidate>> {
    let mut by_cluster = HashMap::<_, Vec<_>>::new();
    for candidate in candidates {
        by_cluster.entry(candidate.config.planner.destination.cluster).or_default().push(candidate);
    }
    let excluded = Excluded::of(context, run);
    let searches = by_cluster.into_iter().map(async |(cluster, candidates)| {
        let mut remaining = Remaining::of(run, cluster, &excluded).await?;
        let deployed = search(&candidates, &remaining.apps).await?;
        let mut kept = Vec::new();
        for mut candidate in candidates {
            for (id, app) in &deployed.apps {
                if remaining.is_left_by(&candidate, id, app).await? {
                    remaining.apps.insert(id.clone());
                    candidate.config.planner.peers.objects = remaining.objects.clone();
                    candidate.config.destination_mut().collect_by(id.clone());
                    candidate.config.destination_mut().is_retired = true;
                    kept.push(candidate);
                    break;
                }
            }
        }
        Ok(kept)
    });
    let mut kept = Vec::from_iter(Errors::gather(join_all(searches).await)?.into_iter().flatten());
    kept.sort_by_key(|candidate| candidate.removed.environment.id.as_ref().map(ToString::to_string));
    Ok(kept)
}

/// Searches one cluster for the apps that `candidates` may have been, other than those `in_use`.
async fn search(candidates: &[Candidate], in_use: &HashSet<AppId>) -> Result<Deployed> {
    let cluster = &candidates[0].cluster;
    let namespaces = candidates.iter().map(|candidate| candidate.cluster.namespace.clone()).collect();
    let mut wanted = BTreeSet::from_iter(candidates.iter().flat_map(Candidate::written_apps));
    // A tag that only the command line gave is known from the inventories alone.
    if candidates.iter().any(|candidate| candidate.written_apps().is_empty()) {
        for (app, live) in deployed::inventories(cluster, None, &namespaces).await? {
            let origin = live.inventory.and_then(|inventory| inventory.origin);
            if origin.is_some_and(|origin| candidates.iter().any(|candidate| candidate.has_path_of(&origin)))
            {
                wanted.insert(app);
            }
        }
    }
    wanted.retain(|app| !in_use.contains(app));
    if wanted.is_empty() {
        return Ok(Deployed::default());
    }
    deployed::search(cluster, Some(&wanted), None, namespaces).await
}

impl Candidate {
    /// The tag and the Tanka label that the environment's config wrote, or that the run gives it.
    fn written_apps(&self) -> BTreeSet<AppId> {
        let destination = &self.config.planner.destination;
        apps::named_by(destination.tag.as_deref(), destination.label.as_deref())
    }

    /// The path of the entry point, from the top of the repository.
    fn path(&self) -> &Path {
        let RemovedEnvironment { entry_point, removal, .. } = &self.removed;
        entry_point.strip_prefix(&removal.top).unwrap_or(entry_point)
    }

    fn has_path_of(&self, origin: &Origin) -> bool {
        matches!(&origin.repo_path.paths[..], [only] if self.path() == Path::new(only))
    }

    /// Whether the environment's config named `app`, or else the app's objects name its entry point.
    fn may_have_deployed(&self, id: &AppId, app: &DeployedApp) -> bool {
        let written = self.written_apps();
        let is_its_object = |live| {
            if written.is_empty() {
                return Origin::of(live).is_some_and(|origin| self.has_path_of(&origin));
            }
            AppId::new(None, ownership::label_of(live)).is_some_and(|label| written.contains(&label))
        };
        written.contains(id) || app.objects.iter().any(|(_, live)| is_its_object(live))
    }

    /// Whether git shows that the entry point lives on as a file that is no environment of the run.
    fn has_moved_out_of(&self, run: &Run<ResolvedConfig>) -> bool {
        let removal = &self.removed.removal;
        let entry_points = |environment: &Environment| environment.sources.entry_points();
        let mut excluded = run.excluded.iter().flat_map(|excluded| entry_points(&excluded.environment));
        if excluded.any(|entry_point| removal.added.contains(&entry_point)) {
            return true;
        }
        let Some(name) = origin_history::current_name_of(&self.path().to_string_lossy(), &removal.top) else {
            return false;
        };
        let current = real_path(&removal.top.join(name));
        !run.environments().flat_map(entry_points).any(|entry_point| entry_point == current)
    }
}

/// What the environments that still exist have in one cluster.
struct Remaining<'a> {
    run: &'a Run<ResolvedConfig>,
    excluded: &'a Excluded<'a>,
    /// The config that has each object.
    owners: HashMap<ObjectKey, &'a ResolvedConfig>,
    /// Their tags and labels, with those that they had before a rename.
    apps: HashSet<AppId>,
    objects: Arc<HashSet<ObjectKey>>,
}

impl<'a> Remaining<'a> {
    async fn of(
        run: &'a Run<ResolvedConfig>,
        cluster: ClusterId,
        excluded: &'a Excluded<'a>,
    ) -> Result<Self> {
        let all = run.items.iter().map(|(environment, config)| (environment, config));
        let in_cluster = all.filter(|(_, config)| config.planner.destination.cluster == cluster);
        let mut apps = HashSet::new();
        for connection in AppsOfConnection::all(in_cluster.clone()) {
            apps.extend(connection.apps.iter().flat_map(|app| app.wanted.apps.iter().cloned()));
            let found =
                app_state::find(connection.cluster, &Inventory::resource(), &connection.wanted()).await?;
            apps.extend(found.all().filter_map(Inventory::read).flat_map(|inventory| inventory.former_apps));
        }
        let mut owners = HashMap::new();
        for (_, config) in in_cluster {
            let keys = config.resolved.object_keys(&config.planner.destination.namespace);
            owners.extend(keys.into_iter().map(|key| (key, config)));
        }
        Ok(Self { run, excluded, objects: Arc::new(owners.keys().cloned().collect()), owners, apps })
    }

    /// Whether `app` is what `candidate` has left behind, and has an object that retiring it would delete.
    async fn is_left_by(&self, candidate: &Candidate, id: &AppId, app: &DeployedApp) -> Result<bool> {
        if self.apps.contains(id) || !candidate.may_have_deployed(id, app) || self.has_renamed(app)? {
            return Ok(false);
        }
        let observer = candidate.config.observer()?;
        let mut has_garbage = false;
        for (_, live) in
            app.objects.iter().filter(|(object_ref, _)| !self.owners.contains_key(&object_ref.key()))
        {
            match deployer_of(&observer, live) {
                Deployer::TheCandidate => has_garbage |= would_be_deleted(live, &observer.planner.options),
                Deployer::AnotherEntryPoint => return Ok(false),
                Deployer::AnotherRepository => {}
            }
        }
        Ok(has_garbage
            && !candidate.has_moved_out_of(self.run)
            && !self.excluded.has_app(id, &candidate.removed.environment, &candidate.config).await)
    }

    /// Whether `app` lives on as one of these environments, which has yet to be deployed under its new name.
    fn has_renamed(&self, app: &DeployedApp) -> Result<bool> {
        for (object_ref, live) in &app.objects {
            if let Some(owner) = self.owners.get(&object_ref.key())
                && renames::shown_by(&owner.observer()?, &owner.resolved, live) == Some(Rename::OfEntryPoint)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Who has deployed an object that has the tag or label of a removed environment.
enum Deployer {
    TheCandidate,
    /// Another config of this repository, which has taken the app on.
    AnotherEntryPoint,
    /// Another project, which happens to have the same label.
    AnotherRepository,
}

/// `observer` is the candidate's.
fn deployer_of(observer: &Observer, live: &Object) -> Deployer {
    observer.compare_origin(live);
    let origins = &observer.planner.origins;
    let Some(theirs) = Origin::of(live).filter(|theirs| origins.compare(theirs) == OriginMatch::Other) else {
        return Deployer::TheCandidate;
    };
    if origins.ours().is_some_and(|ours| ours.repo_path.may_share_repository(&theirs.repo_path)) {
        Deployer::AnotherEntryPoint
    } else {
        Deployer::AnotherRepository
    }
}

fn would_be_deleted(live: &Object, options: &PlanOptions) -> bool {
    let is_spared = gc::keep_mark(live).is_some() || (gc::holds_data(live) && !options.allow_data_loss);
    !is_spared && !live.is_being_deleted()
}
