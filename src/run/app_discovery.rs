//! What only a first plan shows of an environment's app. The environment is then planned again, with that known.

use std::collections::{BTreeSet, HashSet};

use super::excluded::Excluded;
use super::{Planned, Run, apps};
use crate::object::ClusterId;
use crate::observe;
use crate::plan::Purpose;
use crate::plan::app::AppId;
use crate::render::Environment;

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
    let mut positions = HashSet::new();
    for (environment, planned) in run.items.iter_mut().filter(|(_, planned)| planned.config.saved.is_none()) {
        let mut has_learnt = learn_deleted_app(planned, &mut in_use);
        has_learnt |= learn_former_apps(environment, planned, excluded, &mut in_use).await;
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

/// An app has been renamed if the config takes over an object that it had deployed under another tag or label.
async fn learn_former_apps(
    environment: &Environment,
    planned: &mut Planned,
    excluded: &Excluded<'_>,
    in_use: &mut HashSet<(ClusterId, AppId)>,
) -> bool {
    let Planned { plan, observer, config } = planned;
    let destination = &observer.planner.destination;
    if destination.app.is_none() {
        return false;
    }
    let sources = &environment.sources;
    let has_variants = observer.planner.options.gc_tag.is_some()
        || !sources.jsonnet.variables.is_empty()
        || !sources.jsonnet.arguments.is_empty()
        || !sources.overlays.is_empty()
        || !sources.filters.is_empty();
    let mut candidates = BTreeSet::new();
    for (_, live) in plan.overwrites() {
        if let Some(app) = AppId::of(live)
            && app.is_valid()
            && !in_use.contains(&(destination.cluster, app.clone()))
            && observe::is_from_before_a_rename(observer, live, !has_variants)
        {
            candidates.insert(app);
        }
    }
    let mut has_learnt = false;
    for app in candidates {
        if !excluded.has_app(&app, environment, config).await {
            in_use.insert((destination.cluster, app.clone()));
            config.destination_mut().former_apps.insert(app);
            has_learnt = true;
        }
    }
    has_learnt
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
