//! Finds the tagged objects that the config no longer has.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use futures::StreamExt;

use super::Observer;
use crate::base::diagnostic::{Result, list_some};
use crate::base::parallel;
use crate::cluster::{Cluster, Listing, Need, Served};
use crate::object::{self, ApiError, Object, Resource, Target};
use crate::plan::collect::Rules;
use crate::plan::{Deletion, Planner, Resolved};

const PAGE: usize = 500;

struct Search {
    cluster: Arc<Cluster>,
    selectors: Vec<String>,
    /// Whether `managedFields` may be what shows who wrote an object.
    needs_managers: bool,
    only_namespace: Option<String>,
    /// Where to look without rights across the cluster.
    namespaces: BTreeSet<String>,
}

/// What listing one kind gave.
struct Found {
    resource: Arc<Resource>,
    need: Need,
    objects: Vec<Object>,
    /// Whether only the config's namespaces could be listed.
    partial: bool,
    error: Option<ApiError>,
}

pub async fn find(observer: &Observer, resolved: &Resolved) -> Result<Vec<Deletion>> {
    let Observer { cluster, planner: Planner { policy, notices, .. } } = observer;
    let Some(mut rules) = Rules::for_config(resolved, policy)? else { return Ok(Vec::new()) };
    let search = Arc::new(Search {
        cluster: cluster.clone(),
        selectors: rules.selectors(),
        needs_managers: rules.label.is_some(),
        only_namespace: rules.only_namespace.clone(),
        namespaces: rules.namespaces.clone(),
    });
    let catalogue = cluster.catalogue().await?;
    let kinds = catalogue.kinds.iter().filter(|served| served.collectable && rules.cover(&served.resource));
    let used: HashSet<_> = resolved.desired.iter().map(|desired| desired.target.resource.group()).collect();
    let searches = parallel::each(cluster.concurrency, kinds, |Served { resource, .. }| {
        let is_ours = object::is_built_in(resource.group()) || used.contains(resource.group());
        search.clone().kind(resource.clone(), if is_ours { Need::Wanted } else { Need::Dispensable })
    });
    let mut found: Vec<_> = searches.collect().await;
    found.sort_by(|a, b| a.resource.cmp(&b.resource));
    let mut errors =
        found.iter().filter(|found| found.need == Need::Wanted).filter_map(|found| found.error.as_ref());
    if let Some(error) = errors.find(|error| error.is_general()) {
        return Err(error.clone().into());
    }
    if let Some(gaps) = search.gaps(&found, &catalogue.unavailable) {
        notices.warn(format!("garbage collection could not check {gaps}"));
    }
    for live in found.iter().flat_map(|found| &found.objects) {
        rules.notice(live);
    }
    let (rules, mut deletions, mut seen) = (Arc::new(rules), Vec::new(), HashSet::new());
    for Found { resource, objects, .. } in found {
        for mut live in objects {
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
    Ok(deletions)
}

impl Search {
    /// Lists one kind everywhere, or failing the rights for that in each of the namespaces.
    async fn kind(self: Arc<Self>, resource: Arc<Resource>, need: Need) -> Found {
        let mut found = Found { resource, need, objects: Vec::new(), partial: false, error: None };
        found.error = self.list(&mut found, self.only_namespace.as_deref().unwrap_or_default()).await.err();
        if found.resource.namespaced
            && self.only_namespace.is_none()
            && found.error.take_if(|error| error.is(403)).is_some()
        {
            found.partial = true;
            for namespace in &self.namespaces {
                if let Err(error) = self.list(&mut found, namespace).await {
                    found.error = Some(error);
                }
            }
        }
        found
    }

    async fn list(&self, found: &mut Found, namespace: &str) -> Result<(), ApiError> {
        for selector in &self.selectors {
            let listing = Listing::new(&found.resource, namespace, PAGE);
            let mut pages =
                self.cluster.pages(Listing { selector, metadata_only: true, need: found.need, ..listing });
            while let Some(page) = pages.next().await? {
                let items = page.items(&found.resource);
                found.objects.extend(
                    items.filter_map(|item| if self.needs_managers { item.whole() } else { item.brief() }),
                );
            }
        }
        Ok(())
    }

    /// What could not be searched, and why.
    fn gaps(&self, found: &[Found], unavailable: &[String]) -> Option<String> {
        let failed = |forbidden: bool| {
            let failed = found
                .iter()
                .filter(|found| found.error.as_ref().is_some_and(|error| error.is(403) == forbidden));
            failed.map(|found| found.resource.plural.clone()).collect::<Vec<_>>()
        };
        let is_partial = found.iter().any(|found| found.partial);
        let searched = Vec::from_iter(self.namespaces.iter().filter(|_| is_partial).cloned());
        let gaps = [
            ("", unavailable.to_vec(), "unavailable"),
            ("", failed(false), "listing failed"),
            ("", failed(true), "forbidden"),
            ("namespaces other than ", searched, "forbidden"),
        ];
        let gaps = gaps.iter().filter(|(_, names, _)| !names.is_empty());
        let gaps: Vec<_> =
            gaps.map(|(lead, names, why)| format!("{lead}{} ({why})", list_some(names, 5))).collect();
        (!gaps.is_empty()).then(|| gaps.join("; "))
    }
}
