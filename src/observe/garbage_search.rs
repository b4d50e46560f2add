//! Chooses where to look for an app's objects: where its inventory points, or else in every kind.
//!
//! The environments that go to a cluster over one connection share each of those two searches.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::Observer;
use super::search::{Listed, Scope, Search, SearchResult};
use crate::base::diagnostic::Result;
use crate::cluster::{Cluster, ListParams, Priority};
use crate::object::{ApiResource, Object, ObjectRef, TANKA_LABEL, is_built_in};
use crate::plan::app::{AppId, FullSearch, Place};
use crate::plan::gc::{self, Filter, Selector};
use crate::plan::{Purpose, Resolved};

/// What one environment needs of the search for its garbage.
pub struct GarbageQuery {
    pub filter: Filter,
    /// The tags and labels of the config itself, without those that it had before a rename.
    pub own_apps: BTreeSet<AppId>,
    /// The earlier search that the inventory goes back to, if this run may rely on that.
    earlier: Option<FullSearch>,
    /// Whether the user may have rights that the earlier search lacked.
    may_see_more: bool,
    /// Where the inventory and the config have objects.
    pub places: BTreeSet<Place>,
    /// The kinds of the config that the server is known to serve in the config's version.
    known: BTreeSet<Arc<ApiResource>>,
    used_groups: HashSet<String>,
}

impl GarbageQuery {
    /// Gives `None` if the run collects no garbage.
    pub fn of(observer: &Observer, resolved: &Resolved) -> Result<Option<Self>> {
        let Observer { planner, app, .. } = observer;
        let Some(mut filter) = Filter::for_config(resolved, planner)? else { return Ok(None) };
        let own_apps = filter.selector.apps();
        for former in app.former_apps().chain(&planner.destination.former_apps) {
            filter.selector.add(former.clone());
        }
        let mut places = resolved.places();
        places.extend(app.places.iter().cloned());
        places.retain(|place| filter.reaches(&place.namespace));

        // Other tools write tagged objects and no inventory. So what must miss nothing searches every kind.
        let must_search = planner.options.purpose == Purpose::Delete
            || planner.destination.is_retired
            || !planner.destination.former_apps.is_empty()
            || planner.options.gc.as_ref().is_some_and(|gc| gc.tags_from_input);
        let mut earlier = app.searched.clone();
        earlier.take_if(|earlier| {
            must_search || !earlier.covers(&own_apps, &filter.namespaces, filter.only_namespace.as_deref())
        });
        Ok(Some(Self {
            may_see_more: app.may_list_inventories
                && earlier.as_ref().is_some_and(|earlier| !earlier.forbidden.is_empty()),
            known: served_kinds(observer, resolved),
            used_groups: resolved
                .desired
                .iter()
                .map(|desired| desired.object_ref.resource.group().into())
                .collect(),
            filter,
            own_apps,
            earlier,
            places,
        }))
    }

    /// Searches for the environment's objects. It also gives the search through every kind that the result goes back to.
    ///
    /// `listed` is what reading the configured objects has come across, in the `listed_kinds`.
    pub async fn search(
        &self,
        cluster: &Arc<Cluster>,
        shared: Option<&SharedSearch>,
        listed_kinds: &HashSet<Arc<ApiResource>>,
        listed: impl Future<Output = Vec<Listed>>,
    ) -> Result<(SearchResult, Option<FullSearch>)> {
        let earlier = self.earlier_search(cluster).await;
        let is_narrow = earlier.is_some();
        let mut result = match shared {
            Some(shared) if is_narrow => shared.in_places.result_for(&self.filter.selector).await?,
            Some(shared) => shared.in_every_kind.result_for(&self.filter.selector).await?,
            None => search_for(cluster, &[self], is_narrow).run_beside(listed_kinds, listed).await?,
        };
        result.objects.retain(|(_, live)| self.filter.selector.matches(live));
        if is_narrow || result.has_failures || !result.has_listed_any {
            return Ok((result, earlier));
        }
        let searched = FullSearch {
            apps: self.own_apps.clone(),
            namespaces: result.namespaces.clone(),
            forbidden: result.forbidden.clone(),
        };
        Ok((result, Some(searched)))
    }

    /// Gives the earlier search, unless this user may list a kind that its user could not.
    async fn earlier_search(&self, cluster: &Cluster) -> Option<FullSearch> {
        let earlier = self.earlier.as_ref()?;
        if self.may_see_more {
            let namespace = self.filter.only_namespace.as_deref().unwrap_or_default();
            for kind in &earlier.forbidden {
                let params = ListParams {
                    metadata_only: true,
                    priority: Priority::BestEffort,
                    ..ListParams::new(kind, namespace, 1)
                };
                if !cluster.pages(params).next().await.is_err_and(|error| error.is(403)) {
                    return None;
                }
            }
        }
        Some(earlier.clone())
    }
}

/// The kinds of the config's objects, one version of each. One whose CRD the run brings may not be served yet.
fn served_kinds(observer: &Observer, resolved: &Resolved) -> BTreeSet<Arc<ApiResource>> {
    let own_crds = resolved.desired.iter().map(|desired| desired.object()).filter(|object| object.is_crd());
    let peer_crds = observer.planner.peers.crds.iter().map(Arc::as_ref);
    let crd_names = HashSet::<_>::from_iter(own_crds.chain(peer_crds).map(Object::name));
    let all = resolved.objects_and_hooks().filter(|desired| !desired.is_kind_pending);
    let mut kinds = BTreeSet::from_iter(all.map(|desired| desired.object_ref.resource.clone()));
    kinds.retain(|kind| is_built_in(kind.group()) || !crd_names.contains(kind.crd_name().as_str()));
    kinds
}

/// Makes the one search that serves all of `queries`: only in their places if `is_narrow`, and else in every kind.
fn search_for(cluster: &Arc<Cluster>, queries: &[&GarbageQuery], is_narrow: bool) -> Search {
    let mut search = Search::new(cluster, Vec::new());
    let mut selector = Selector::default();
    let mut places = BTreeSet::new();
    let mut by_kind = HashMap::new();
    for query in queries {
        query.filter.selector.apps().into_iter().for_each(|app| selector.add(app));
        places.extend(query.places.iter().cloned());
        by_kind.extend(query.known.iter().map(|kind| ((kind.group(), &kind.kind), kind.clone())));
        search.fallback_namespaces.extend(query.filter.namespaces.iter().cloned());
        search.used_groups.extend(query.used_groups.iter().cloned());
        search.only_namespace.clone_from(&query.filter.only_namespace);
    }
    search.fallback_namespaces.extend(places.iter().map(|place| place.namespace.clone()));
    search.fallback_namespaces.remove("");
    search.selectors = selector.label_selectors();
    search.needs_managers = !selector.labels.is_empty();
    if is_narrow {
        search.scope = Scope::Places { places, known: by_kind.into_values().collect() };
    }
    search
}

/// The two searches of the environments that share a connection. Each is made when the first of them asks for it.
pub struct SharedSearch {
    in_places: LazySearch,
    in_every_kind: LazySearch,
}

impl SharedSearch {
    /// Prepares the searches for `queries`. It gives `None` if there is nothing to share.
    pub fn of(cluster: &Arc<Cluster>, queries: &[GarbageQuery]) -> Option<Self> {
        if queries.len() < 2 || queries.iter().any(|query| query.filter.only_namespace.is_some()) {
            return None;
        }
        let narrow = Vec::from_iter(queries.iter().filter(|query| query.earlier.is_some()));
        let wide =
            Vec::from_iter(queries.iter().filter(|query| query.earlier.is_none() || query.may_see_more));
        Some(Self {
            in_places: LazySearch::new(search_for(cluster, &narrow, true)),
            in_every_kind: LazySearch::new(search_for(cluster, &wide, false)),
        })
    }
}

struct LazySearch {
    search: Search,
    result: OnceCell<Result<ResultByApp>>,
}

/// The result of a search, with its objects taken out and filed under their tags and their labels.
struct ResultByApp {
    result: SearchResult,
    objects: HashMap<AppId, Vec<(ObjectRef, Object)>>,
}

impl LazySearch {
    fn new(search: Search) -> Self {
        Self { search, result: OnceCell::new() }
    }

    /// Gives the part of the result that `selector` finds.
    async fn result_for(&self, selector: &Selector) -> Result<SearchResult> {
        let run = async || self.search.clone().run().await.map(ResultByApp::of);
        let all = self.result.get_or_init(run).await.as_ref().map_err(Clone::clone)?;
        let mut result = all.result.clone();
        for app in selector.apps() {
            result.objects.extend(all.objects.get(&app).into_iter().flatten().cloned());
        }
        result.objects.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(result)
    }
}

impl ResultByApp {
    fn of(mut result: SearchResult) -> Self {
        let mut objects = HashMap::<_, Vec<_>>::new();
        for (object_ref, live) in std::mem::take(&mut result.objects) {
            let labels = &live["metadata"]["labels"];
            let apps =
                [AppId::new(labels[gc::TAG].as_str(), None), AppId::new(None, labels[TANKA_LABEL].as_str())];
            for app in apps.into_iter().flatten() {
                objects.entry(app).or_default().push((object_ref.clone(), live.clone()));
            }
        }
        Self { result, objects }
    }
}
