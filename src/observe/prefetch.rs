//! Lists a kind once across namespaces, where the configs of a run have a large share of its objects.
//!
//! A config of 1,000 objects in ten namespaces is then read with 15 requests in place of 54. For a config that runs
//! alone, the lists start while it is still being rendered.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, OptionFuture, Shared, join_all, ready};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::app_state::{self, FoundState};
use super::kind_counts::{self, KindCount, KindCounts, MAX_LISTED_PER_CONFIGURED};
use crate::base::runtime;
use crate::cluster::{Cluster, ListParams, Page, Priority, lease};
use crate::object::{ApiResource, ObjectRef};
use crate::plan::Desired;
use crate::plan::app::{AppId, Inventory};
use crate::resolve::Gvk;

const PAGE: usize = 500;
/// While a config renders, its counts are checked once for this many objects.
const OBJECTS_BETWEEN_CHECKS: usize = 16;

/// The prefetching of one connection.
pub struct Prefetch {
    cluster: Arc<Cluster>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The objects that have been rendered so far.
    rendered: KindCounts,
    fetches: HashMap<Gvk, Fetch>,
    app: Option<PrefetchedApp>,
    /// The apps whose Leases are to be read again once the lists have arrived.
    watched_apps: Option<BTreeSet<AppId>>,
    /// What that read finds, and how many replies the server has sent up to its own.
    last_look: Option<JoinHandle<Option<(FoundState, u64)>>>,
}

/// The Leases and the inventories of an app, or `None` where they cannot be listed across the cluster.
type Listing = Shared<BoxFuture<'static, Option<FoundState>>>;

/// The state of the app of a config that runs alone, which is read while that is being rendered.
pub struct PrefetchedApp {
    apps: BTreeSet<AppId>,
    /// Every list of objects is started after this one, so that no run can write unseen between the two.
    pub leases: Listing,
    pub inventories: Listing,
}

/// The requests for one kind.
struct Fetch {
    /// The one namespace that the configured objects lie in, or `None` if they lie in several.
    namespace: Option<String>,
    /// The answer to the request that counts the kind's objects there, or `None` if that has failed.
    live_count: Shared<BoxFuture<'static, Option<LiveCount>>>,
    /// The list, once it has been started.
    list: Option<PrefetchedList>,
    /// It ends when the list has arrived.
    arrival: Option<oneshot::Receiver<()>>,
}

/// How many live objects there are of one kind, in one namespace or in all.
#[derive(Clone)]
struct LiveCount {
    resource: Arc<ApiResource>,
    /// The namespace that was counted. It is empty for all namespaces.
    namespace: String,
    objects: usize,
}

/// A list that has been started before the objects in it are planned.
pub struct PrefetchedList {
    pub resource: Arc<ApiResource>,
    /// The namespace that is listed. It is empty for all namespaces.
    pub namespace: String,
    /// The pages, which have every configured object that exists there, or `None` if the list has failed.
    pub pages: BoxFuture<'static, Option<Vec<Page>>>,
    /// Whether the pages also have the objects that are not configured.
    pub is_whole: bool,
}

impl PrefetchedList {
    /// Whether the list has this configured object, if it exists.
    pub(super) fn covers(&self, object_ref: &ObjectRef) -> bool {
        object_ref.resource == self.resource
            && (self.namespace.is_empty() || self.namespace == object_ref.namespace)
    }
}

impl Prefetch {
    pub fn new(cluster: Arc<Cluster>) -> Self {
        Self { cluster, state: Mutex::default() }
    }

    /// Starts to read the inventories of `apps`, and before those their Leases if `reads_leases`.
    pub fn start_app(&self, apps: BTreeSet<AppId>, reads_leases: bool) {
        let list_after = |before: Listing, resource: ApiResource| {
            let cluster = self.cluster.clone();
            let apps = apps.clone();
            let listing = runtime::spawn(async move {
                // The first request goes alone, so that the rest share its connection.
                cluster.served("v1").await.ok()?;
                before.await;
                app_state::list(&cluster, &resource, "", Some(&apps)).await.ok()?
            });
            async { listing.await.ok()? }.boxed().shared()
        };
        let mut leases = ready(None).boxed().shared();
        if reads_leases {
            leases = list_after(leases, lease::resource());
        }
        let inventories = list_after(leases.clone(), Inventory::resource());
        self.state.lock().app.get_or_insert(PrefetchedApp { apps, leases, inventories });
    }

    /// Gives what [`Self::start_app`] has read, once, if that was for these very `apps`.
    pub fn take_app(&self, apps: &BTreeSet<AppId>) -> Option<PrefetchedApp> {
        self.state.lock().app.take().filter(|app| app.apps == *apps)
    }

    /// Starts the lists that are due, now that no other run holds the Leases of `apps`. Once those lists have arrived,
    /// the Leases are read again, while the objects are being compared.
    pub async fn start_lists(&self, apps: BTreeSet<AppId>) {
        let counts = Vec::from_iter(self.state.lock().fetches.values().map(|fetch| fetch.live_count.clone()));
        join_all(counts).await;
        let State { rendered, fetches, watched_apps, .. } = &mut *self.state.lock();
        for (kind, count) in rendered.worth_listing() {
            self.advance(fetches, kind, count, None);
        }
        *watched_apps = Some(apps);
    }

    /// Gives the Leases as they were read again, once, if the server has answered nothing else since.
    pub async fn take_last_look(&self) -> Option<FoundState> {
        let last_look = self.state.lock().last_look.take()?;
        let (leases, answer_count) = last_look.await.ok()??;
        if answer_count == self.cluster.answer_count() { Some(leases) } else { None }
    }

    /// Has the Leases of the watched apps read after these `arrivals`.
    fn look_again_after(&self, arrivals: Vec<oneshot::Receiver<()>>) {
        let mut state = self.state.lock();
        let Some(apps) = state.watched_apps.take().filter(|_| !arrivals.is_empty()) else { return };
        let cluster = self.cluster.clone();
        state.last_look = Some(runtime::spawn(async move {
            join_all(arrivals).await;
            // The one further answer is that to the list of Leases itself.
            let answer_count = cluster.answer_count() + 1;
            let leases = app_state::list(&cluster, &lease::resource(), "", Some(&apps)).await.ok()??;
            Some((leases, answer_count))
        }));
    }

    /// Drops the lists that have been started, since another run may have written after them.
    pub fn forget_lists(&self) {
        for fetch in self.state.lock().fetches.values_mut() {
            fetch.list = None;
        }
    }

    /// Takes an object that is still being rendered as a hint of what will be needed. It may yet be changed or left out.
    pub fn hint(&self, object: &Value) {
        let State { rendered, fetches, app, .. } = &mut *self.state.lock();
        rendered.add(object, &self.cluster.namespace);
        if rendered.total().is_multiple_of(OBJECTS_BETWEEN_CHECKS) {
            for (kind, count) in rendered.worth_listing() {
                self.advance(fetches, kind, count, app.as_ref());
            }
        }
    }

    /// Gives each of `configs` the lists that hold its objects. Their pages may still be on the way.
    pub async fn lists_for(&self, configs: &[&[Arc<Desired>]]) -> Vec<Vec<PrefetchedList>> {
        let mut counts = KindCounts::default();
        for desired in configs.iter().copied().flatten() {
            counts.add(desired.object(), &self.cluster.namespace);
        }
        let mut fetches = std::mem::take(&mut self.state.lock().fetches);
        for (kind, count) in counts.worth_listing() {
            self.advance(&mut fetches, kind, count, None);
        }
        let mut lists = Vec::new();
        let mut arrivals = Vec::new();
        for (kind, count) in counts.worth_listing() {
            fetches[kind].live_count.clone().await;
            self.advance(&mut fetches, kind, count, None);
            if let Some(Fetch { list: Some(list), arrival, .. }) = fetches.remove(kind) {
                lists.push(list);
                arrivals.extend(arrival);
            }
        }
        self.look_again_after(arrivals);
        if configs.len() == 1 { vec![lists] } else { split_by_config(lists, configs).await }
    }

    /// Starts the next request for a kind, if one is due: first its count, and then its list if enough of it is ours.
    fn advance(
        &self,
        fetches: &mut HashMap<Gvk, Fetch>,
        kind: &Gvk,
        count: &KindCount,
        app: Option<&PrefetchedApp>,
    ) {
        let covers_all = |fetch: &Fetch| fetch.namespace.is_none() || fetch.namespace == count.namespace;
        if !fetches.get(kind).is_some_and(covers_all) {
            let counting =
                runtime::spawn(count_live(self.cluster.clone(), kind.clone(), count.namespace.clone()));
            let live_count = async { counting.await.ok()? }.boxed().shared();
            fetches.insert(
                kind.clone(),
                Fetch { namespace: count.namespace.clone(), live_count, list: None, arrival: None },
            );
        }
        let Some(fetch) = fetches.get_mut(kind) else { return };
        if fetch.list.is_some() {
            return;
        }
        let Some(Some(live_count)) = fetch.live_count.clone().now_or_never() else { return };
        if count.objects * MAX_LISTED_PER_CONFIGURED >= live_count.objects {
            let max_bytes =
                kind_counts::max_page_bytes(count.mean_bytes(), live_count.objects.clamp(1, PAGE));
            let leases = OptionFuture::from(app.map(|app| app.leases.clone()));
            let listing = list(self.cluster.clone(), live_count.clone(), max_bytes);
            let (arrived, arrival) = oneshot::channel();
            let listing = runtime::spawn(leases.then(|_| listing).inspect(|_| _ = arrived.send(())));
            fetch.arrival = Some(arrival);
            let pages = async { listing.await.ok()? }.boxed();
            let LiveCount { resource, namespace, .. } = live_count;
            fetch.list = Some(PrefetchedList { resource, namespace, pages, is_whole: true });
        }
    }
}

/// Counts the live objects of a kind. Any error is left for ordinary reading to meet.
async fn count_live(
    cluster: Arc<Cluster>,
    (api_version, kind): Gvk,
    namespace: Option<String>,
) -> Option<LiveCount> {
    let served = cluster.served(&api_version).await.ok()?;
    let resource = served.iter().find(|served| served.resource.kind == kind)?.resource.clone();
    let namespace = if resource.namespaced { namespace.unwrap_or_default() } else { String::new() };
    runtime::spawn(build_schema(cluster.clone(), resource.clone()));
    let objects = cluster.count(&resource, &namespace).await?;
    Some(LiveCount { resource, namespace, objects })
}

/// Builds the kind's schema ahead of its use. The OpenAPI document keeps what it has built.
async fn build_schema(cluster: Arc<Cluster>, resource: Arc<ApiResource>) {
    if let Ok(document) = cluster.openapi(&resource.api_version).await {
        document.schema(&resource.api_version, &resource.kind);
    }
}

async fn list(cluster: Arc<Cluster>, live_count: LiveCount, max_bytes: usize) -> Option<Vec<Page>> {
    let mut params = ListParams::new(&live_count.resource, &live_count.namespace, PAGE);
    params.max_bytes = max_bytes;
    params.priority = Priority::BestEffort;
    let mut pages = cluster.pages(params);
    let mut all = Vec::new();
    while !pages.is_finished() {
        all.push(pages.next().await.ok()??);
    }
    Some(all)
}

/// Gives each of `configs` its own objects from each list, so that none has to look through those of the others.
async fn split_by_config(
    lists: Vec<PrefetchedList>,
    configs: &[&[Arc<Desired>]],
) -> Vec<Vec<PrefetchedList>> {
    let mut indexing = Vec::new();
    for PrefetchedList { resource, namespace, pages, .. } in lists {
        indexing
            .push(runtime::spawn(async move { Some((resource, namespace, Page::by_name(&pages.await?)?)) }));
    }
    let mut shares = Vec::from_iter(configs.iter().map(|_| Vec::new()));
    for indexed in join_all(indexing).await {
        let Ok(Some((resource, namespace, items))) = indexed else { continue };
        for (config, share) in configs.iter().zip(&mut shares) {
            let mut own = Vec::new();
            for desired in config.iter().filter(|desired| desired.object_ref.resource == resource) {
                let name = (desired.object_ref.namespace.clone(), desired.object_ref.name.clone());
                own.extend(items.get(&name).cloned());
            }
            share.push(PrefetchedList {
                resource: resource.clone(),
                namespace: namespace.clone(),
                pages: ready(Some(vec![Page::of_items(own)])).boxed(),
                is_whole: false,
            });
        }
    }
    shares
}
