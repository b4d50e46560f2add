//! What only a first plan shows of an environment's app. The environment is then planned again, with that known.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use super::excluded::Excluded;
use super::{Planned, Run, apps};
use crate::object::ClusterId;
use crate::observe::renames::{self, Rename};
use crate::plan::Purpose;
use crate::plan::app::AppId;
use crate::render::{Environment, Sources};

/// Tells each config of `run` what its plan has shown. It gives the positions of those that have learnt anything.
pub async fn learn(run: &mut Run<Planned>, excluded: &Excluded<'_>) -> HashSet<usize> {
    // No app may be two environments' own, or each would wait for the other's lock.
    let mut in_use = HashSet::new();
    for Planned { config, .. } in run.states() {
        let destination = &config.planner.destination;
        let apps = apps::named_by(destination.tag.as_deref(), destination.label.as_deref());
        let all = apps.into_iter().chain(destination.app.clone()).chain(destination.former_apps.clone());
        in_use.extend(all.map(|app| (destination.cluster, app)));
    }
    let environments = run.environments().chain(run.excluded.iter().map(|excluded| &excluded.environment));
    let entry_points = environments.flat_map(|environment| environment.sources.entry_points()).collect();
    let mut positions = HashSet::new();
    for (environment, planned) in run.items.iter_mut().filter(|(_, planned)| planned.config.saved.is_none()) {
        let mut has_learnt = learn_deleted_app(planned, &mut in_use);
        for app in former_apps(environment, planned, &entry_points) {
            let config = &mut planned.config;
            let key = (config.planner.destination.cluster, app.clone());
            if !in_use.contains(&key) && !excluded.has_app(&app, environment, config).await {
                in_use.insert(key);
                config.destination_mut().former_apps.insert(app);
                has_learnt = true;
            }
        }
        has_learnt |= learn_inventory_namespaces(planned);
        if has_learnt {
            positions.insert(environment.position);
        }
    }
    positions
}

/// `delete FILE` takes no `--gc-tag`, so only the live objects name the app that it deletes.
fn learn_deleted_app(planned: &mut Planned, in_use: &mut HashSet<(ClusterId, AppId)>) -> bool {
    let Planned { plan, config, .. } = planned;
    if plan.options.purpose != Purpose::Delete
        || config.planner.destination.tag.is_some()
        || plan.options.gc.is_some()
    {
        return false;
    }
    let app = plan.deletions.iter().find_map(|deletion| AppId::of(&deletion.live));
    let Some(app) = app.filter(AppId::is_valid) else { return false };
    let is_new = in_use.insert((config.planner.destination.cluster, app.clone()));
    if is_new {
        config.destination_mut().app = Some(app);
    }
    is_new
}

/// Lists the apps that the config was deployed as before a rename. It takes over an object of each.
///
/// `entry_points` are those of the whole run. What has moved to any other would be taken for garbage.
fn former_apps(
    environment: &Environment,
    planned: &Planned,
    entry_points: &HashSet<PathBuf>,
) -> BTreeSet<AppId> {
    let Planned { plan, observer, config } = planned;
    let own_app = &observer.planner.destination.app;
    // A tag on the command line says nothing of what has become of the one before.
    if own_app.is_none() || plan.options.gc_tag.is_some() {
        return BTreeSet::new();
    }
    let mut evidence = BTreeMap::new();
    for (_, live) in plan.overwrites() {
        if let Some(app) = AppId::of(live).filter(|app| app.is_valid() && Some(app) != own_app.as_ref())
            && let Some(rename) = renames::shown_by(observer, &config.resolved, live)
        {
            evidence.insert(app, (rename, live));
        }
    }
    evidence.retain(|_, (rename, live)| match rename {
        Rename::OfEntryPoint => {
            renames::parts_of_a_split(observer, live).iter().all(|part| entry_points.contains(part))
        }
        Rename::InPlace => !has_variants(&environment.sources),
    });
    evidence.into_keys().collect()
}

/// Whether other flags may make another app of the same entry point.
fn has_variants(sources: &Sources) -> bool {
    !sources.jsonnet.variables.is_empty()
        || !sources.jsonnet.arguments.is_empty()
        || !sources.overlays.is_empty()
        || !sources.filters.is_empty()
}

/// A user who may not look across the cluster learns from the objects where their inventory lies.
fn learn_inventory_namespaces(planned: &mut Planned) -> bool {
    let Planned { plan, config, .. } = planned;
    let findings = plan.inventory.as_ref().and_then(|change| change.findings.as_ref());
    let looked_in = config.resolved.app_namespaces(&config.planner.destination.namespace);
    let mut has_learnt = false;
    for namespace in findings.iter().flat_map(|findings| &findings.inventory_namespaces) {
        has_learnt |= !looked_in.contains(namespace) && config.inventory_namespaces.insert(namespace.clone());
    }
    has_learnt
}
