//! Finds the objects that have the config's tag or label, and that the config no longer has.

use std::collections::HashSet;
use std::sync::Arc;

use super::Observer;
use super::search::{self, Found, Listed, Search};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::object::{ApiResource, ObjectRef};
use crate::plan::gc::Filter;
use crate::plan::{Deletion, Planner, Purpose, Resolved};

/// Gives the deletions, and the objects with the tag or label that are still in the config.
///
/// `listed` is what reading the configured objects has come across, in the `listed_kinds`.
pub async fn find(
    observer: &Observer,
    resolved: &Resolved,
    mut filter: Filter,
    listed_kinds: &HashSet<Arc<ApiResource>>,
    listed: impl Future<Output = Vec<Listed>>,
) -> Result<(Vec<Deletion>, Vec<ObjectRef>)> {
    let Observer { cluster, planner, .. } = observer;
    let search = Search {
        cluster: cluster.clone(),
        selectors: filter.selector.label_selectors(),
        needs_managers: filter.selector.label.is_some(),
        only_namespace: filter.only_namespace.clone(),
        fallback_namespaces: filter.namespaces.clone(),
        only_crd: None,
        used_groups: resolved
            .desired
            .iter()
            .map(|desired| desired.object_ref.resource.group().into())
            .collect(),
    };
    let (found, gaps) = search.run_beside(listed_kinds, listed).await?;
    if let Some(gaps) = &gaps {
        planner.notices.warn(format!("garbage collection could not check {gaps}"));
    }
    if planner.options.purpose == Purpose::Delete && found.iter().all(|found| found.objects.is_empty()) {
        report_unknown_tag(&found, &filter, gaps.is_some(), planner)?;
    }
    for live in found.iter().flat_map(|found| &found.objects) {
        filter.note_listed(live);
    }

    let filter = Arc::new(filter);
    let mut garbage = Vec::new();
    let mut staying = Vec::new();
    // A few kinds show one object under two API groups.
    let mut deleted_uids = HashSet::new();
    for Found { resource, objects, .. } in found {
        for mut live in objects {
            let object_ref = ObjectRef::new(&resource, &live);
            if filter.is_configured(&live) {
                staying.push(object_ref);
                continue;
            }
            if filter.needs_full_object(&live) {
                let Some(full) = cluster.get(&object_ref).await.map_err(|error| error.about(&object_ref))?
                else {
                    continue;
                };
                live = full;
            }
            if resolved.selection.has(&live)
                && let Some(deletion) = Deletion::of_garbage(object_ref, live, &filter, &planner.notices)
                && deleted_uids.insert(deletion.live.metadata("uid").to_owned())
            {
                garbage.push(deletion);
            }
        }
    }
    Ok((garbage, staying))
}

/// For `delete --gc-tag` when nothing has the tag: a warning, or an error if no kind could be listed.
fn report_unknown_tag(found: &[Found], filter: &Filter, has_gaps: bool, planner: &Planner) -> Result<()> {
    let tag = planner.destination.tag.as_deref().unwrap_or_default();
    let message = search::absence(tag, filter.only_namespace.as_deref(), has_gaps);
    if found.iter().all(Found::has_failed) {
        return Err(Diagnostic::new(message).hint("it needs the right to list").into());
    }
    planner.notices.warn(message);
    Ok(())
}
