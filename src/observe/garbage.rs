//! Finds the objects that have the config's tag or label, and that the config no longer has.

use std::collections::HashSet;
use std::sync::Arc;

use super::Observer;
use super::search::{self, Found, Listed, Search};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::object::{ApiResource, ObjectRef};
use crate::plan::gc::Filter;
use crate::plan::{Deletion, Planner, Purpose, Resolved};

/// The live objects that have the config's tag or label.
#[derive(Default)]
pub struct Tagged {
    /// The deletions of the objects that have left the config, and that no rule spares.
    pub garbage: Vec<Deletion>,
    /// The objects that are still in the config.
    pub staying: Vec<ObjectRef>,
}

/// Searches the cluster for the objects that have the config's tag or label.
///
/// `listed` is what reading the configured objects has come across, in the `listed_kinds`.
pub async fn find(
    observer: &Observer,
    resolved: &Resolved,
    mut filter: Filter,
    listed_kinds: &HashSet<Arc<ApiResource>>,
    listed: impl Future<Output = Vec<Listed>>,
) -> Result<Tagged> {
    let Observer { cluster, planner, .. } = observer;
    let groups = resolved.desired.iter().map(|desired| desired.object_ref.resource.group().into());
    let search = Search {
        cluster: cluster.clone(),
        selectors: filter.selector.label_selectors(),
        needs_managers: filter.selector.label.is_some(),
        only_namespace: filter.only_namespace.clone(),
        fallback_namespaces: filter.namespaces.clone(),
        only_crd: None,
        used_groups: groups.collect(),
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
                let full = cluster.get(&object_ref).await.map_err(|error| error.about(&object_ref))?;
                let Some(full) = full else { continue };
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
    Ok(Tagged { garbage, staying })
}

/// Warns that `delete --gc-tag` has found no object with the tag. It fails if no kind could be listed at all.
fn report_unknown_tag(found: &[Found], filter: &Filter, has_gaps: bool, planner: &Planner) -> Result<()> {
    let tag = planner.destination.tag.as_deref().unwrap_or_default();
    let message = search::unknown_tag_message(tag, filter.only_namespace.as_deref(), has_gaps);
    if found.iter().all(Found::has_failed) {
        return Err(Diagnostic::new(message).hint("it needs the right to list").into());
    }
    planner.notices.warn(message);
    Ok(())
}
