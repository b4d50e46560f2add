//! Finds the tagged objects that the config no longer has.

use std::collections::HashSet;
use std::sync::Arc;

use super::Observer;
use super::search::{self, Found, Listed, Search};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::object::{Object, Resource, Target};
use crate::plan::collect::Rules;
use crate::plan::{Deletion, Planner, Purpose, Resolved};

/// Gives the deletions, and the tagged objects that are still in the config.
/// `listed` is what reading the configured objects has come across, in the `listed_kinds`.
pub async fn find(
    observer: &Observer,
    resolved: &Resolved,
    mut rules: Rules,
    listed_kinds: &HashSet<Arc<Resource>>,
    listed: impl Future<Output = Vec<Listed>>,
) -> Result<(Vec<Deletion>, Vec<Object>)> {
    let Observer { cluster, planner: Planner { policy, notices, .. }, .. } = observer;
    let search = Search {
        cluster: cluster.clone(),
        selectors: rules.badges.selectors(),
        needs_managers: rules.badges.label.is_some(),
        only_namespace: rules.only_namespace.clone(),
        namespaces: rules.namespaces.clone(),
    };
    let used: HashSet<_> = resolved.desired.iter().map(|desired| desired.target.resource.group()).collect();
    let (found, gaps) =
        search.run_beside(listed_kinds, listed, |_| true, |resource| used.contains(resource.group())).await?;
    if let Some(gaps) = &gaps {
        notices.warn(format!("garbage collection could not check {gaps}"));
    }
    if policy.purpose == Purpose::Delete && found.iter().all(|found| found.objects.is_empty()) {
        let tag = policy.tag.as_deref().unwrap_or_default();
        let absence = search::absence(tag, rules.only_namespace.as_deref(), gaps.is_some());
        if found.iter().all(Found::has_failed) {
            return Err(Diagnostic::new(absence).hint("it needs the right to list").into());
        }
        notices.warn(absence);
    }
    for live in found.iter().flat_map(|found| &found.objects) {
        rules.notice(live);
    }
    let (rules, mut deletions, mut seen) = (Arc::new(rules), Vec::new(), HashSet::new());
    let mut staying = Vec::new();
    for Found { resource, objects, .. } in found {
        for mut live in objects {
            if rules.is_configured(&live) {
                staying.push(live);
                continue;
            }
            let target = Target::new(&resource, &live);
            if rules.need_whole(&live) {
                match cluster.get(&target).await.map_err(|error| error.about(&target))? {
                    Some(whole) => live = whole,
                    None => continue,
                }
            }
            if resolved.selection.has(&live) {
                let deletion = Deletion::of_garbage(target, live, &rules, notices);
                deletions.extend(
                    deletion.filter(|deletion| seen.insert(deletion.live.metadata("uid").to_owned())),
                );
            }
        }
    }
    Ok((deletions, staying))
}
