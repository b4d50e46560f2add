//! The fourth stage: gives each object its kind and validates it, and checks that no two environments have the same one.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::conflicts::{self, Owned};
use super::connect::{Api, Connected};
use super::peers::{self, Provided};
use super::{Context, Run};
use crate::base::diagnostic::Result;
use crate::object::Rendered;
use crate::observe::{ConfigOrigin, Observer, OriginReader};
use crate::plan::app::{AppId, Findings, LiveApp};
use crate::plan::{Autoscalers, Destination, PlanOptions, Planner, Purpose, Resolved, SavedPlan, gc};
use crate::resolve::{self, ServerKinds};

/// An environment whose objects are ready to compare with the cluster.
#[derive(Clone)]
pub struct ResolvedConfig {
    pub resolved: Resolved,
    pub api: Api,
    pub planner: Planner,
    /// The inventory and the Leases of the config's app. The next stage reads them.
    pub app: Arc<LiveApp>,
    /// Where else to look for those, if the user may not look across the cluster.
    pub(super) inventory_namespaces: BTreeSet<String>,
    /// What a search for garbage has found earlier in this run, so that planning again needs no search through every kind.
    pub(super) earlier_findings: Option<Findings>,
    /// The saved plan that the config comes from, and that its plan must keep to.
    pub(super) saved: Option<Arc<SavedPlan>>,
    origin_reader: OriginReader,
    /// Whether this run has rendered the config, so that `--target` must find something in it.
    is_rendered: bool,
}

impl ResolvedConfig {
    /// An observer that reads the environment's live cluster for its planner.
    pub fn observer(&self) -> Result<Observer> {
        Ok(Observer::new(
            self.api.cluster()?.clone(),
            self.planner.clone(),
            self.app.clone(),
            self.origin_reader.clone(),
        ))
    }

    pub fn destination_mut(&mut self) -> &mut Destination {
        Arc::make_mut(&mut self.planner.destination)
    }
}

/// Resolves every environment before any is planned, since each must know what the others have in its cluster.
pub async fn resolve(
    context: &Context,
    mut run: Run<Connected>,
    options: &PlanOptions,
) -> Run<ResolvedConfig> {
    let has_peers = run.items.len() > 1;
    if has_peers && options.purpose != Purpose::Delete {
        let provided = Vec::from_iter(run.states().map(|one| Provided::of(&one.objects, &options.selection)));
        peers::share_provided(&mut run, &provided);
    }
    let mut run = run.advance(async |_, connected| resolve_one(connected).await).await;
    if has_peers {
        let owned = Vec::from_iter(run.states().map(|one| Owned::of(&one.resolved, &one.planner)));
        conflicts::report(&mut run, &owned);
        peers::share_owned(run.items.iter_mut().map(|(_, one)| &mut one.planner), &owned);
        share_origins(&mut run);
    }
    if run.errors.is_empty() && run.states().any(|one| one.is_rendered) {
        // A `--target` may name only an object that has left the config.
        let has_work =
            run.states().any(|one| one.resolved.has_selected_objects || one.planner.collects_garbage());
        run.errors.note(options.selection.check_matches(has_work, &context.notices));
    }
    run
}

pub(super) async fn resolve_one(connected: Connected) -> Result<ResolvedConfig> {
    let Connected { objects, api, mut planner, entry_points, omissions, charts } = connected;
    let all = objects.iter().map(|rendered| &rendered.object);
    planner.autoscalers = Autoscalers::among(all, &planner.destination.namespace).into();
    let mut resolved = Resolved { omissions, ..resolve_objects(objects, &api, &planner).await? };
    if let Some(charts) = charts {
        resolved.uses_default_namespace |= charts.uses_default_namespace;
        resolved.looked_up = charts.looked_up;
    }
    if planner.destination.app.is_none() && planner.options.gc.as_ref().is_some_and(|gc| gc.tags_from_input) {
        let first_tag = gc::tags_in_config(&resolved)?.pop_first();
        Arc::make_mut(&mut planner.destination).app = first_tag.map(AppId::Tag);
    }
    let is_rendered = entry_points.is_some();
    let origin = match entry_points {
        Some(paths) if resolved.may_use_default_namespace() => {
            ConfigOrigin::new(paths, Some(planner.destination.namespace.clone()))
        }
        Some(paths) => ConfigOrigin::new(paths, None),
        None => ConfigOrigin::fixed(None),
    };
    let origin_reader = OriginReader { own: origin.into(), peers: Arc::default() };
    Ok(ResolvedConfig {
        resolved,
        api,
        planner,
        app: Arc::default(),
        inventory_namespaces: BTreeSet::new(),
        earlier_findings: None,
        saved: None,
        origin_reader,
        is_rendered,
    })
}

/// Resolves one config's objects by the kinds of `api`.
pub async fn resolve_objects(mut objects: Vec<Rendered>, api: &Api, planner: &Planner) -> Result<Resolved> {
    match api {
        Api::Offline(kinds) => resolve::resolve(objects, kinds, planner).await,
        Api::Live(cluster) => {
            let kinds = ServerKinds { cluster: cluster.clone(), notices: planner.notices.clone() };
            if planner.options.purpose == Purpose::Delete {
                objects = kinds.as_served(objects).await?;
            }
            resolve::resolve(objects, &kinds, planner).await
        }
    }
}

/// Tells each environment the origins of all those in its cluster, since it may collect what one of them has left.
fn share_origins(run: &mut Run<ResolvedConfig>) {
    let mut by_cluster = HashMap::<_, Vec<_>>::new();
    for one in run.states() {
        by_cluster.entry(one.planner.destination.cluster).or_default().push(one.origin_reader.own.clone());
    }
    let by_cluster: HashMap<_, Arc<[_]>> =
        by_cluster.into_iter().map(|(id, origins)| (id, origins.into())).collect();
    for (_, one) in &mut run.items {
        one.origin_reader.peers = by_cluster[&one.planner.destination.cluster].clone();
    }
}
