//! Finds the objects that have the config's tag or label, and that the config no longer has.

use std::collections::HashSet;
use std::sync::Arc;

use super::Observer;
use super::search::{self, Found, Listed, Search};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::object::{Resource, Target};
use crate::plan::collect::Rules;
use crate::plan::{Deletion, Planner, Purpose, Resolved};

/// Gives the deletions, and the objects with the tag or label that are still in the config.
///
/// `listed` is what reading the configured objects has come across, in the `listed_kinds`.
pub async fn find(
    observer: &Observer,
    resolved: &Resolved,
    mut rules: Rules,
    listed_kinds: &HashSet<Arc<Resource>>,
    listed: impl Future<Output = Vec<Listed>>,
) -> Result<(Vec<Deletion>, Vec<Target>)> {
    let Observer { cluster, planner, .. } = observer;
    let search = Search {
        cluster: cluster.clone(),
        selectors: rules.badges.selectors(),
        needs_managers: rules.badges.label.is_some(),
        only_namespace: rules.only_namespace.clone(),
        fallback_namespaces: rules.namespaces.clone(),
        only_crd: None,
        used_groups: resolved.desired.iter().map(|desired| desired.target.resource.group().into()).collect(),
    };
    let (found, gaps) = search.run_beside(listed_kinds, listed).await?;
    if let Some(gaps) = &gaps {
        planner.notices.warn(format!("garbage collection could not check {gaps}"));
    }
    if planner.options.purpose == Purpose::Delete && found.iter().all(|found| found.objects.is_empty()) {
        report_unknown_tag(&found, &rules, gaps.is_some(), planner)?;
    }
    for live in found.iter().flat_map(|found| &found.objects) {
        rules.notice(live);
    }

    let rules = Arc::new(rules);
    let mut garbage = Vec::new();
    let mut staying = Vec::new();
    // A few kinds show one object under two API groups.
    let mut deleted_uids = HashSet::new();
    for Found { resource, objects, .. } in found {
        for mut live in objects {
            let target = Target::new(&resource, &live);
            if rules.is_configured(&live) {
                staying.push(target);
                continue;
            }
            if rules.need_whole(&live) {
                let Some(full) = cluster.get(&target).await.map_err(|error| error.about(&target))? else {
                    continue;
                };
                live = full;
            }
            if resolved.selection.has(&live)
                && let Some(deletion) = Deletion::of_garbage(target, live, &rules, &planner.notices)
                && deleted_uids.insert(deletion.live.metadata("uid").to_owned())
            {
                garbage.push(deletion);
            }
        }
    }
    Ok((garbage, staying))
}

/// For `delete --gc-tag` when nothing has the tag: a warning, or an error if no kind could be listed.
fn report_unknown_tag(found: &[Found], rules: &Rules, has_gaps: bool, planner: &Planner) -> Result<()> {
    let tag = planner.destination.tag.as_deref().unwrap_or_default();
    let message = search::absence(tag, rules.only_namespace.as_deref(), has_gaps);
    if found.iter().all(Found::has_failed) {
        return Err(Diagnostic::new(message).hint("it needs the right to list").into());
    }
    planner.notices.warn(message);
    Ok(())
}
