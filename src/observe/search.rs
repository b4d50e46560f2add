//! Lists the metadata of objects across kinds.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use futures::StreamExt;

use crate::base::diagnostic::{Diagnostic, Failure, Result, list_some};
use crate::base::parallel;
use crate::cluster::{Cluster, Listing, Need, PageItem};
use crate::object::{self, ApiError, Object, Resource, group_of, is_kubernetes_own, secret};

const PAGE: usize = 500;
/// So many fit in the 8 KB that proxies commonly allow a URL, however long their names.
const MAX_SKIPPED_NAMESPACES: usize = 64;

pub struct Search {
    pub cluster: Arc<Cluster>,
    /// An empty one finds every object.
    pub selectors: Vec<String>,
    /// Whether to keep `managedFields`.
    pub needs_managers: bool,
    pub only_namespace: Option<String>,
    /// Where to look without rights across the cluster.
    pub namespaces: BTreeSet<String>,
}

/// A collection that has been listed whole for another purpose, and that a search need not list again.
pub struct Listed {
    pub resource: Arc<Resource>,
    /// Empty for the whole cluster.
    pub namespace: String,
    /// The metadata of what the search's selectors would find in it.
    pub marked: Vec<Object>,
}

/// What listing one kind gave.
pub struct Found {
    pub resource: Arc<Resource>,
    need: Need,
    pub objects: Vec<Object>,
    /// Whether only those namespaces could be listed.
    partial: bool,
    error: Option<ApiError>,
}

impl Found {
    pub fn has_failed(&self) -> bool {
        self.error.is_some()
    }
}

/// What to say of a tag that was not found. `namespace` is the only one that was searched.
pub fn absence(tag: &str, namespace: Option<&str>, has_gaps: bool) -> String {
    let place = namespace.map(|name| format!(" in the namespace {name}")).unwrap_or_default();
    let limit = if has_gaps { ", among those that could be listed" } else { "" };
    format!("no object{place} has the tag `{tag}`{limit}")
}

/// Fails if any of Kubernetes' own kinds is missing from what was `found`, other than for lack of rights.
fn require_built_in_kinds(found: &[Found], unavailable: &[String]) -> Result<()> {
    let mut causes = BTreeMap::<String, Vec<String>>::new();
    for Found { resource, error, .. } in
        found.iter().filter(|found| is_kubernetes_own(found.resource.group()))
    {
        if let Some(error) = error.as_ref().filter(|error| !error.is(403)) {
            causes.entry(error.to_string()).or_default().push(resource.plural.clone());
        }
    }
    for api_version in unavailable {
        if is_kubernetes_own(group_of(api_version)) {
            causes
                .entry("the API does not answer".into())
                .or_default()
                .push(format!("the kinds of {api_version}"));
        }
    }
    let errors = causes.iter().map(|(cause, kinds)| {
        Diagnostic::new(format!("cannot list {}: {cause}", list_some(kinds, 5)))
            .hint("run again once the server answers")
    });
    Failure(errors.collect()).unless_failed(())
}

impl Search {
    /// By kind, and what could not be searched. Events expire by themselves, and are by far the dearest kind to search.
    /// It fails if a built-in kind cannot be listed for any reason but rights. A kind that is neither built in nor
    /// `is_used` gets only seconds to answer.
    pub async fn run(
        self,
        covers: impl Fn(&Resource) -> bool,
        is_used: impl Fn(&Resource) -> bool,
    ) -> Result<(Vec<Found>, Option<String>)> {
        self.run_beside(&HashSet::new(), async { Vec::new() }, covers, is_used).await
    }

    /// The same while someone else lists parts of the `awaited` kinds. Those are searched last, and only elsewhere.
    pub async fn run_beside(
        self,
        awaited: &HashSet<Arc<Resource>>,
        listed: impl Future<Output = Vec<Listed>>,
        covers: impl Fn(&Resource) -> bool,
        is_used: impl Fn(&Resource) -> bool,
    ) -> Result<(Vec<Found>, Option<String>)> {
        let (catalogue, search) = (self.cluster.catalogue().await?, Arc::new(self));
        let kinds = catalogue.kinds.iter().filter(|served| served.collectable).map(|served| &served.resource);
        let kinds = kinds.filter(|resource| {
            let is_event = resource.is("", "Event") || resource.is("events.k8s.io", "Event");
            !is_event && (resource.namespaced || search.only_namespace.is_none()) && covers(resource)
        });
        let (late, early): (Vec<_>, Vec<_>) = kinds.cloned().partition(|resource| awaited.contains(resource));
        let through = |kinds: Vec<Arc<Resource>>, mut listed: Vec<Listed>| {
            let work = kinds.into_iter().map(move |resource| {
                (Vec::from_iter(listed.extract_if(.., |listed| listed.resource == resource)), resource)
            });
            let searches = parallel::each(search.cluster.concurrency, work, |(listed, resource)| {
                let is_wanted = is_kubernetes_own(resource.group()) || is_used(&resource);
                search.clone().kind(
                    resource,
                    if is_wanted { Need::Wanted } else { Need::Dispensable },
                    listed,
                )
            });
            searches.collect::<Vec<_>>()
        };
        let (mut found, late) =
            tokio::join!(through(early, Vec::new()), async { through(late, listed.await).await });
        found.extend(late);
        found.sort_by(|a, b| a.resource.cmp(&b.resource));
        let mut errors =
            found.iter().filter(|found| found.need == Need::Wanted).filter_map(|found| found.error.as_ref());
        if let Some(error) = errors.find(|error| error.is_general()) {
            return Err(error.clone().into());
        }
        require_built_in_kinds(&found, &catalogue.unavailable)?;
        for live in found.iter().flat_map(|found| &found.objects) {
            secret::remember(live);
        }
        let gaps = search.gaps(&found, &catalogue.unavailable);
        Ok((found, gaps))
    }

    /// Lists one kind everywhere, or failing the rights for that in each of the namespaces.
    async fn kind(self: Arc<Self>, resource: Arc<Resource>, need: Need, mut listed: Vec<Listed>) -> Found {
        let mut found = Found { resource, need, objects: Vec::new(), partial: false, error: None };
        listed.retain(|listed| match &self.only_namespace {
            Some(only) => *only == listed.namespace,
            // An aggregated API may not know the field selector that leaves namespaces out.
            None => listed.namespace.is_empty() || object::is_built_in(found.resource.group()),
        });
        listed.truncate(MAX_SKIPPED_NAMESPACES);
        let done = Vec::from_iter(listed.iter().map(|listed| listed.namespace.clone()));
        found.objects.extend(listed.into_iter().flat_map(|listed| listed.marked));
        found.error =
            self.list(&mut found, self.only_namespace.as_deref().unwrap_or_default(), &done).await.err();
        if found.resource.namespaced
            && self.only_namespace.is_none()
            && found.error.take_if(|error| error.is(403)).is_some()
        {
            found.partial = true;
            for namespace in &self.namespaces {
                if let Err(error) = self.list(&mut found, namespace, &done).await {
                    // A lack of rights in one namespace must not hide a failure in another.
                    found.error = found.error.take().filter(|earlier| !earlier.is(403)).or(Some(error));
                }
            }
        }
        found
    }

    async fn list(&self, found: &mut Found, namespace: &str, done: &[String]) -> Result<(), ApiError> {
        if done.iter().any(|done| done == namespace) {
            return Ok(());
        }
        let skipped = done.iter().filter(|_| namespace.is_empty());
        let fields = &Vec::from_iter(skipped.map(|name| format!("metadata.namespace!={name}"))).join(",");
        for selector in &self.selectors {
            let listing = Listing::new(&found.resource, namespace, PAGE);
            let listing = Listing { selector, fields, metadata_only: true, need: found.need, ..listing };
            let read = |item: &PageItem| if self.needs_managers { item.whole() } else { item.brief() };
            found.objects.extend(self.cluster.list(listing, read).await?);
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
