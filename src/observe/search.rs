//! Lists the metadata of objects across kinds.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use futures::StreamExt;
use futures::future::join_all;

use crate::base::diagnostic::{Diagnostic, Errors, Result, list_some};
use crate::base::parallel;
use crate::cluster::{Cluster, ListParams, PageItem, Priority};
use crate::object::{self, ApiError, ApiResource, Object, ObjectRef, group_of, is_kubernetes_own, secret};
use crate::plan::app::{AppId, Place};

const PAGE: usize = 500;
/// This many namespaces fit in the 8 KB that proxies commonly allow a URL, however long their names.
const MAX_SKIPPED_NAMESPACES: usize = 64;
/// A kind that is wanted in more namespaces than this is listed once across the cluster, if the user may.
const MAX_SEPARATE_LISTS: usize = 8;

/// A search for the objects that have certain labels.
#[derive(Clone)]
pub struct Search {
    pub cluster: Arc<Cluster>,
    pub scope: Scope,
    /// The label selectors. An empty one finds every object.
    pub selectors: Vec<String>,
    /// Whether the objects keep their `managedFields`.
    pub needs_managers: bool,
    /// The namespace that the search is limited to, if any.
    pub only_namespace: Option<String>,
    /// Where to look if the user may not list across the cluster.
    pub fallback_namespaces: BTreeSet<String>,
    /// The API groups that the config uses. Any other that is not Kubernetes' own gets only seconds to answer.
    pub used_groups: HashSet<String>,
}

/// The kinds that a search lists.
#[derive(Clone)]
pub enum Scope {
    EveryKind,
    /// The kind that the CRD of this name defines.
    Crd(String),
    /// Only these places. The server is asked for its kinds unless all of theirs are `known`.
    Places {
        places: BTreeSet<Place>,
        known: BTreeSet<Arc<ApiResource>>,
    },
}

/// What a search has found, and what it could not see.
#[derive(Clone, Default)]
pub struct SearchResult {
    /// The metadata of each object, sorted by kind.
    pub objects: Vec<(ObjectRef, Object)>,
    /// The UIDs of configured objects, which `objects` may leave out.
    pub configured_uids: Vec<String>,
    /// A description of what could not be searched.
    pub gaps: Option<String>,
    /// Whether any kind could be listed.
    pub has_listed_any: bool,
    /// Whether a kind was missed for another reason than rights, so that the next search may see more.
    pub has_failures: bool,
    /// The namespaces that were searched, if that was not all of them.
    pub namespaces: Option<BTreeSet<String>>,
    /// The first kind that the user may list only in some namespaces, and the first that the user may not list at all.
    pub forbidden: Vec<ApiResource>,
}

/// A list that has been read to its end for another purpose, so that a search need not repeat it.
pub struct Listed {
    pub resource: Arc<ApiResource>,
    /// The namespace that was listed. It is empty for the whole cluster.
    pub namespace: String,
    /// The metadata of what the search's selectors would find in the list. Configured objects are most of that, and
    /// are no garbage, so one in each namespace may stand for the rest.
    pub selected: Vec<Object>,
    /// The UIDs of all the configured objects that the selectors would find.
    pub configured_uids: Vec<String>,
}

/// What listing one kind gave.
struct Found {
    resource: Arc<ApiResource>,
    objects: Vec<Object>,
    priority: Priority,
    /// Whether only the fallback namespaces could be listed.
    is_partial: bool,
    error: Option<ApiError>,
}

impl Found {
    fn is_forbidden(&self) -> bool {
        self.error.as_ref().is_some_and(|error| error.is(403))
    }
}

/// Makes the sentence that says that no object belongs to `app`. `namespace` is the only one that was searched.
pub fn unknown_app_message(app: &AppId, namespace: Option<&str>, has_gaps: bool) -> String {
    let in_namespace = namespace.map(|name| format!(" in the namespace {name}")).unwrap_or_default();
    let limit = if has_gaps { ", among those that could be listed" } else { "" };
    match app {
        AppId::Tag(tag) => format!("no object{in_namespace} has the tag `{tag}`{limit}"),
        AppId::TankaLabel(_) => format!("no object{in_namespace} has the environment's label{limit}"),
    }
}

impl Search {
    /// Makes a search through every kind and namespace, for all objects that one of `selectors` finds.
    pub fn new(cluster: &Arc<Cluster>, selectors: Vec<String>) -> Self {
        Self {
            cluster: cluster.clone(),
            scope: Scope::EveryKind,
            selectors,
            needs_managers: false,
            only_namespace: None,
            fallback_namespaces: BTreeSet::from([cluster.namespace.clone()]),
            used_groups: HashSet::new(),
        }
    }

    /// Makes the search. It fails if one of Kubernetes' own kinds cannot be listed, for any reason but rights.
    pub async fn run(self) -> Result<SearchResult> {
        self.run_beside(&HashSet::new(), async { Vec::new() }).await
    }

    /// Searches as [`Self::run`] does, while another task lists parts of the `shared_kinds` and gives them as `listed`.
    /// Those kinds are searched last, and only where that task has not been.
    pub async fn run_beside(
        self,
        shared_kinds: &HashSet<Arc<ApiResource>>,
        listed: impl Future<Output = Vec<Listed>>,
    ) -> Result<SearchResult> {
        let search = Arc::new(self);
        let (kinds, unavailable) = search.discover().await?;
        let (last, first) = kinds.into_iter().partition(|resource| shared_kinds.contains(resource));
        let mut configured_uids = Vec::new();
        let after_listing = async {
            let mut listed = listed.await;
            listed.iter_mut().for_each(|listed| configured_uids.append(&mut listed.configured_uids));
            search.kinds(last, listed).await
        };
        let (mut found, found_last) = tokio::join!(search.kinds(first, Vec::new()), after_listing);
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
        require_built_in_kinds(&found, &unavailable)?;
        Ok(SearchResult { configured_uids, ..search.result_of(found, &unavailable) })
    }

    /// Gives the kinds to list, and the API versions that may have more of them and do not answer.
    async fn discover(&self) -> Result<(Vec<Arc<ApiResource>>, Vec<String>)> {
        if let Scope::Places { places, known } = &self.scope
            && places.iter().all(|place| known.iter().any(|kind| kind.is(&place.group, &place.kind)))
        {
            let kinds = known.iter().filter(|kind| self.covers(kind)).cloned().collect();
            return Ok((kinds, Vec::new()));
        }
        let mut discovery = self.cluster.discover().await?;
        discovery.kinds.retain(|served| served.can_list_and_delete && self.covers(&served.resource));
        if let Scope::Places { places, .. } = &self.scope {
            discovery
                .unavailable
                .retain(|version| places.iter().any(|place| place.group == group_of(version)));
        }
        Ok((discovery.kinds.into_iter().map(|served| served.resource).collect(), discovery.unavailable))
    }

    fn result_of(&self, found: Vec<Found>, unavailable: &[String]) -> SearchResult {
        let partial = found.iter().find(|kind| kind.is_partial && kind.error.is_none());
        let forbidden = found.iter().find(|kind| kind.is_forbidden());
        let mut result = SearchResult {
            objects: Vec::new(),
            configured_uids: Vec::new(),
            gaps: self.gaps(&found, unavailable),
            has_listed_any: found.iter().any(|kind| kind.error.is_none()),
            has_failures: !unavailable.is_empty()
                || found.iter().any(|kind| kind.error.is_some() && !kind.is_forbidden()),
            namespaces: self.only_namespace.clone().map(|only| BTreeSet::from([only])),
            forbidden: partial
                .into_iter()
                .chain(forbidden)
                .map(|kind| ApiResource::clone(&kind.resource))
                .collect(),
        };
        if partial.is_some() {
            result.namespaces = Some(self.fallback_namespaces.clone());
        }
        for Found { resource, objects, .. } in found {
            for live in objects {
                secret::remember(&live);
                result.objects.push((ObjectRef::new(&resource, &live), live));
            }
        }
        result
    }

    /// Whether the search takes in this kind. Events expire by themselves, and are by far the most costly kind to search.
    fn covers(&self, resource: &ApiResource) -> bool {
        let is_event = resource.is("", "Event") || resource.is("events.k8s.io", "Event");
        let is_in_scope = match &self.scope {
            Scope::EveryKind => true,
            Scope::Crd(name) => *name == resource.crd_name(),
            Scope::Places { places, .. } => places.iter().any(|place| resource.is(&place.group, &place.kind)),
        };
        is_in_scope && !is_event && (resource.namespaced || self.only_namespace.is_none())
    }

    /// The namespaces in which a namespaced kind is wanted, unless it is wanted in all.
    fn namespaces_of(&self, resource: &ApiResource) -> Option<BTreeSet<String>> {
        if let Some(only) = &self.only_namespace {
            return Some(BTreeSet::from([only.clone()]));
        }
        let Scope::Places { places, .. } = &self.scope else { return None };
        let of_kind = places.iter().filter(|place| resource.is(&place.group, &place.kind));
        let namespaces = BTreeSet::from_iter(of_kind.map(|place| place.namespace.clone()));
        if resource.namespaced && !namespaces.contains("") { Some(namespaces) } else { None }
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

    /// Lists one kind where it is wanted. Without the right to list it everywhere, the fallback namespaces stand for all.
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

        let wanted = self.namespaces_of(&found.resource);
        if wanted.as_ref().is_none_or(|namespaces| namespaces.len() > MAX_SEPARATE_LISTS) {
            match self.list(&found, "", &done).await {
                Ok(objects) => {
                    found.objects.extend(objects);
                    return found;
                }
                Err(error) if error.is(403) && found.resource.namespaced => {
                    found.is_partial = wanted.is_none()
                }
                Err(error) => return Found { error: Some(error), ..found },
            }
        }
        let namespaces = wanted.as_ref().unwrap_or(&self.fallback_namespaces);
        for listed in join_all(namespaces.iter().map(|namespace| self.list(&found, namespace, &done))).await {
            match listed {
                Ok(objects) => found.objects.extend(objects),
                // A lack of rights in one namespace must not hide a failure in another.
                Err(error) if found.error.is_none() || found.is_forbidden() => found.error = Some(error),
                Err(_) => {}
            }
        }
        found
    }

    /// Lists the objects of one kind in `namespace`, which is empty for all. The namespaces in `done` are left out.
    async fn list(&self, kind: &Found, namespace: &str, done: &[String]) -> Result<Vec<Object>, ApiError> {
        let mut objects = Vec::new();
        if done.iter().any(|done| done.is_empty() || done == namespace) {
            return Ok(objects);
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
                priority: kind.priority,
                ..ListParams::new(&kind.resource, namespace, PAGE)
            };
            objects.extend(self.cluster.list(params, read).await?);
        }
        Ok(objects)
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
