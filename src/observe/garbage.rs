//! Finds the objects that have the config's tag or label, and that the config no longer has.

use std::collections::HashSet;
use std::sync::Arc;

use super::Observer;
use super::garbage_search::{GarbageQuery, SharedSearch};
use super::renames;
use super::search::{self, Listed, SearchResult};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::object::origin::Origin;
use crate::object::{ApiResource, ObjectKey, ObjectRef};
use crate::plan::app::{AppId, Findings, FullSearch, Place};
use crate::plan::gc::{Filter, Selector};
use crate::plan::hooks::HookStates;
use crate::plan::{Deletion, Planner, Purpose, Resolved};

/// The live objects that have the config's tag or label.
#[derive(Default)]
pub struct Tagged {
    /// The deletions of the objects that have left the config, and that no rule spares.
    pub garbage: Vec<Deletion>,
    /// The objects that are still in the config, or at least one in each namespace.
    pub staying: Vec<ObjectRef>,
    /// What the inventory is to learn from the search. It is `None` if the run collects no garbage.
    pub findings: Option<Findings>,
}

/// Searches the cluster for the objects that have the config's tag or label.
///
/// `listed` is what reading the configured objects has come across, in the `listed_kinds`.
pub async fn find(
    observer: &Observer,
    resolved: &Resolved,
    query: GarbageQuery,
    shared: Option<&SharedSearch>,
    listed_kinds: &HashSet<Arc<ApiResource>>,
    listed: impl Future<Output = Vec<Listed>>,
) -> Result<Tagged> {
    let Observer { cluster, planner, app, .. } = observer;
    let (result, searched) = query.search(cluster, shared, listed_kinds, listed).await?;
    if let Some(gaps) = &result.gaps {
        planner.notices.warn(format!("garbage collection could not check {gaps}"));
    }
    if planner.options.purpose == Purpose::Delete && result.objects.is_empty() {
        report_unknown_app(&result, &query.filter, planner)?;
    }
    let mut findings = first_findings(observer, resolved, &query, &result, searched);
    let GarbageQuery { mut filter, own_apps, .. } = query;
    let mut tagged = Tagged::default();
    filter.note_configured_uids(result.configured_uids);
    for (_, live) in &result.objects {
        filter.note_listed(live);
        if !app.may_list_inventories && app.searched.is_none() {
            findings
                .inventory_namespaces
                .extend(Origin::of(live).and_then(|origin| origin.inventory_namespace));
        }
    }

    let filter = Arc::new(filter);
    // A few kinds show one object under two API groups.
    let mut deleted_uids = HashSet::new();
    for (object_ref, mut live) in result.objects {
        if filter.is_configured(&live) {
            findings.places.insert(Place::of(&object_ref));
            tagged.staying.push(object_ref);
            continue;
        }
        let has_a_former_name =
            AppId::of(&live).is_some_and(|app| filter.selector.has(&app) && !own_apps.contains(&app));
        if has_a_former_name && renames::kind_of(observer, &live).is_none() {
            continue;
        }
        if Selector::was_deployed(&live) || HookStates::is_hook_state(&live) {
            findings.places.insert(Place::of(&object_ref));
            findings.leftovers.push(ObjectKey::of(&live));
        }
        if filter.needs_full_object(&live) {
            let full = cluster.get(&object_ref).await.map_err(|error| error.about(&object_ref))?;
            let Some(full) = full else { continue };
            live = full;
        }
        if resolved.selection.has(&live)
            && let Some(deletion) = Deletion::of_garbage(object_ref, live, &filter, &planner.notices)
            && deleted_uids.insert(deletion.live.metadata("uid").to_owned())
        {
            tagged.garbage.push(deletion);
        }
    }
    Ok(Tagged { findings: Some(findings), ..tagged })
}

/// Gives the findings that depend on no single object of `result`.
fn first_findings(
    observer: &Observer,
    resolved: &Resolved,
    query: &GarbageQuery,
    result: &SearchResult,
    searched: Option<FullSearch>,
) -> Findings {
    let mut dropped = Vec::new();
    if let Some(inventory) = &observer.app.inventory
        && resolved.selection.is_everything()
    {
        dropped.extend(inventory.expected().map(|expected| expected.key));
        dropped.retain(|key| !query.filter.has_configured_key(key) && query.filter.reaches(&key.namespace));
    }
    // The inventory may also point to objects that only `--prune` finds.
    let has_every_selector =
        searched.as_ref().is_none_or(|searched| searched.apps.is_subset(&query.own_apps));
    Findings {
        is_complete: result.gaps.is_none() && has_every_selector,
        searched,
        places: query.places.clone(),
        dropped,
        ..Findings::default()
    }
}

/// Warns that `delete` has found no object of its app. It fails if no kind could be listed at all.
fn report_unknown_app(result: &SearchResult, filter: &Filter, planner: &Planner) -> Result<()> {
    let Some(app) = &planner.destination.app else { return Ok(()) };
    let message = search::unknown_app_message(app, filter.only_namespace.as_deref(), result.gaps.is_some());
    if !result.has_listed_any {
        return Err(Diagnostic::new(message).hint("it needs the right to list").into());
    }
    planner.notices.warn(message);
    Ok(())
}
