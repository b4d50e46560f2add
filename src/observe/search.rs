//! Lists the metadata of objects across kinds.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use futures::StreamExt;

use crate::base::diagnostic::{Diagnostic, Errors, Result, list_some};
use crate::base::parallel;
use crate::cluster::{Cluster, ListParams, PageItem, Priority};
use crate::object::{self, ApiError, ApiResource, Object, group_of, is_kubernetes_own, secret};

const PAGE: usize = 500;
/// This many namespaces fit in the 8 KB that proxies commonly allow a URL, however long their names.
const MAX_SKIPPED_NAMESPACES: usize = 64;

/// A search for the objects of every kind that have certain labels.
pub struct Search {
    pub cluster: Arc<Cluster>,
    /// The label selectors. An empty one finds every object.
    pub selectors: Vec<String>,
    /// Whether the objects keep their `managedFields`.
    pub needs_managers: bool,
    /// The namespace that the search is limited to, if any.
    pub only_namespace: Option<String>,
    /// Where to look if the user may not list across the cluster.
    pub fallback_namespaces: BTreeSet<String>,
    /// The name of the CRD whose kind the search is limited to, if any.
    pub only_crd: Option<String>,
    /// The API groups that the config uses. Any other that is not Kubernetes' own gets only seconds to answer.
    pub used_groups: HashSet<String>,
}

/// A list that has been read to its end for another purpose, so that a search need not repeat it.
pub struct Listed {
    pub resource: Arc<ApiResource>,
    /// The namespace that was listed. It is empty for the whole cluster.
    pub namespace: String,
    /// The metadata of what the search's selectors would find in the list.
    pub selected: Vec<Object>,
}

/// What listing one kind gave.
pub struct Found {
    pub resource: Arc<ApiResource>,
    pub objects: Vec<Object>,
    priority: Priority,
    /// Whether only the fallback namespaces could be listed.
    is_partial: bool,
    error: Option<ApiError>,
}

impl Found {
    pub fn has_failed(&self) -> bool {
        self.error.is_some()
    }
}

/// Makes the sentence that says that no object has `tag`. `namespace` is the only one that was searched.
pub fn unknown_tag_message(tag: &str, namespace: Option<&str>, has_gaps: bool) -> String {
    let in_namespace = namespace.map(|name| format!(" in the namespace {name}")).unwrap_or_default();
    let limit = if has_gaps { ", among those that could be listed" } else { "" };
    format!("no object{in_namespace} has the tag `{tag}`{limit}")
}

impl Search {
    /// Gives what was found of each kind, and a description of what could not be searched.
    ///
    /// It fails if one of Kubernetes' own kinds cannot be listed, for any reason but rights.
    pub async fn run(self) -> Result<(Vec<Found>, Option<String>)> {
        self.run_beside(&HashSet::new(), async { Vec::new() }).await
    }

    /// Searches as [`Self::run`] does, while another task lists parts of the `shared_kinds` and gives them as `listed`.
    /// Those kinds are searched last, and only where that task has not been.
    pub async fn run_beside(
        self,
        shared_kinds: &HashSet<Arc<ApiResource>>,
        listed: impl Future<Output = Vec<Listed>>,
    ) -> Result<(Vec<Found>, Option<String>)> {
        let search = Arc::new(self);
        let discovery = search.cluster.discover().await?;
        let mut first = Vec::new();
        let mut last = Vec::new();
        for served in &discovery.kinds {
            if !served.can_list_and_delete || !search.covers(&served.resource) {
                continue;
            }
            if shared_kinds.contains(&served.resource) {
                last.push(served.resource.clone());
            } else {
                first.push(served.resource.clone());
            }
        }
        let (mut found, found_last) =
            tokio::join!(search.kinds(first, Vec::new()), async { search.kinds(last, listed.await).await });
        found.extend(found_last);
        found.sort_by(|a, b| a.resource.cmp(&b.resource));

        for kind in &found {
            if kind.priority == Priority::Optional
                && let Some(error) = &kind.error
                && error.is_cluster_wide_error()
            {
                return Err(error.clone().into());
            }
        }
        require_built_in_kinds(&found, &discovery.unavailable)?;
        for live in found.iter().flat_map(|found| &found.objects) {
            secret::remember(live);
        }
        let gaps = search.gaps(&found, &discovery.unavailable);
        Ok((found, gaps))
    }

    /// Whether the search takes in this kind. Events expire by themselves, and are by far the most costly kind to search.
    fn covers(&self, resource: &ApiResource) -> bool {
        let is_event = resource.is("", "Event") || resource.is("events.k8s.io", "Event");
        !is_event
            && (resource.namespaced || self.only_namespace.is_none())
            && self.only_crd.as_ref().is_none_or(|name| *name == resource.crd_name())
    }

    /// Searches these kinds side by side.
    async fn kinds(self: &Arc<Self>, kinds: Vec<Arc<ApiResource>>, mut listed: Vec<Listed>) -> Vec<Found> {
        let mut searches = Vec::new();
        for resource in kinds {
            let listed = listed.extract_if(.., |listed| listed.resource == resource).collect();
            searches.push(self.clone().kind(resource, listed));
        }
        parallel::each(self.cluster.concurrency, searches, |search| search).collect().await
    }

    /// Lists one kind everywhere, or else, without the right to that, in each of the fallback namespaces.
    async fn kind(self: Arc<Self>, resource: Arc<ApiResource>, mut listed: Vec<Listed>) -> Found {
        let group = resource.group();
        let is_wanted = is_kubernetes_own(group) || self.used_groups.contains(group);
        let priority = if is_wanted { Priority::Optional } else { Priority::BestEffort };
        listed.retain(|listed| match &self.only_namespace {
            Some(only) => *only == listed.namespace,
            // An aggregated API may not know the field selector that leaves namespaces out.
            None => listed.namespace.is_empty() || object::is_built_in(group),
        });
        listed.truncate(MAX_SKIPPED_NAMESPACES);
        let done = Vec::from_iter(listed.iter().map(|listed| listed.namespace.clone()));
        let objects = listed.into_iter().flat_map(|listed| listed.selected).collect();
        let mut found = Found { resource, objects, priority, is_partial: false, error: None };

        let searched_namespace = self.only_namespace.as_deref().unwrap_or_default();
        let Err(error) = self.list(&mut found, searched_namespace, &done).await else { return found };
        if !error.is(403) || !found.resource.namespaced || self.only_namespace.is_some() {
            found.error = Some(error);
            return found;
        }
        found.is_partial = true;
        for namespace in &self.fallback_namespaces {
            // A lack of rights in one namespace must not hide a failure in another.
            if let Err(error) = self.list(&mut found, namespace, &done).await
                && found.error.as_ref().is_none_or(|first_error| first_error.is(403))
            {
                found.error = Some(error);
            }
        }
        found
    }

    /// Adds the objects of `namespace`, which is empty for all, to `found`. The namespaces in `done` are left out.
    async fn list(&self, found: &mut Found, namespace: &str, done: &[String]) -> Result<(), ApiError> {
        if done.iter().any(|done| done == namespace) {
            return Ok(());
        }
        let mut fields = String::new();
        if namespace.is_empty() {
            fields = Vec::from_iter(done.iter().map(|name| format!("metadata.namespace!={name}"))).join(",");
        }
        let read = |item: &PageItem| if self.needs_managers { item.full() } else { item.stripped() };
        for selector in &self.selectors {
            let params = ListParams {
                selector,
                fields: &fields,
                metadata_only: true,
                priority: found.priority,
                ..ListParams::new(&found.resource, namespace, PAGE)
            };
            found.objects.extend(self.cluster.list(params, read).await?);
        }
        Ok(())
    }

    /// Describes what could not be searched, and why. It gives `None` if everything could.
    fn gaps(&self, found: &[Found], unavailable: &[String]) -> Option<String> {
        let mut failed = Vec::new();
        let mut forbidden = Vec::new();
        for kind in found {
            match &kind.error {
                Some(error) if error.is(403) => forbidden.push(kind.resource.plural.clone()),
                Some(_) => failed.push(kind.resource.plural.clone()),
                None => {}
            }
        }
        let mut gaps = Vec::new();
        for (names, cause) in
            [(unavailable, "unavailable"), (&failed, "listing failed"), (&forbidden, "forbidden")]
        {
            if !names.is_empty() {
                gaps.push(format!("{} ({cause})", list_some(names, 5)));
            }
        }
        if found.iter().any(|kind| kind.is_partial) {
            let searched = Vec::from_iter(self.fallback_namespaces.iter().cloned());
            gaps.push(format!("namespaces other than {} (forbidden)", list_some(&searched, 5)));
        }
        if gaps.is_empty() { None } else { Some(gaps.join("; ")) }
    }
}

/// Fails if any of Kubernetes' own kinds is missing from what was `found`, other than for lack of rights.
fn require_built_in_kinds(found: &[Found], unavailable: &[String]) -> Result<()> {
    let mut by_cause = BTreeMap::<String, Vec<String>>::new();
    for Found { resource, error, .. } in found {
        if let Some(error) = error
            && !error.is(403)
            && is_kubernetes_own(resource.group())
        {
            by_cause.entry(error.to_string()).or_default().push(resource.plural.clone());
        }
    }
    for api_version in unavailable {
        if is_kubernetes_own(group_of(api_version)) {
            let kinds = by_cause.entry("the API does not answer".into()).or_default();
            kinds.push(format!("the kinds of {api_version}"));
        }
    }
    let mut errors = Errors::default();
    for (cause, kinds) in by_cause {
        let error = Diagnostic::new(format!("cannot list {}: {cause}", list_some(&kinds, 5)));
        errors.add(error.hint("run again once the server answers"));
    }
    errors.into_result(())
}
