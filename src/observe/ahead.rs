//! Lists the collections that a large config mostly owns, while the config is still being rendered.

use std::collections::HashMap;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinHandle;

use super::census::{self, Census, LEAST_SHARE};
use crate::cluster::{Cluster, Listing, Need, Page};
use crate::object::Resource;
use crate::plan::Desired;
use crate::resolve::TypeName;

const PAGE: usize = 500;
/// Waking the readers costs the rendering thread a system call.
const OBJECTS_A_LOOK: usize = 16;

/// The renderer's end.
#[derive(Clone, Default)]
pub struct Lookout(watch::Sender<Census>);

/// The planner's end. It serves one plan, and by default has nothing.
#[derive(Clone, Default)]
pub struct ReadAhead(Arc<Mutex<Option<JoinHandle<Begun>>>>);

/// Each kind's one namespace, if it has one, and the task that decides whether to list it.
type Begun = HashMap<TypeName, (Option<String>, JoinHandle<Option<EarlyList>>)>;

pub struct EarlyList {
    pub resource: Arc<Resource>,
    /// Empty for all namespaces.
    pub namespace: String,
    /// Every configured object that exists there, or `None` if the list has failed.
    pub pages: BoxFuture<'static, Option<Vec<Page>>>,
    /// Whether the pages also have the rest of the collection.
    pub has_others: bool,
}

impl Lookout {
    pub fn note(&self, object: &Value) {
        self.0.send_if_modified(|census| {
            census.add(object);
            census.objects.is_multiple_of(OBJECTS_A_LOOK) && census.worth_listing().next().is_some()
        });
    }

    pub fn finish(&self) {
        self.0.send_modify(|census| census.is_complete = true);
    }

    pub fn read_from(&self, cluster: Arc<Cluster>, default_namespace: String) -> ReadAhead {
        let reader = EarlyReader { cluster, default_namespace, census: self.0.subscribe() };
        ReadAhead(Mutex::new(Some(tokio::spawn(reader.follow()))).into())
    }
}

impl ReadAhead {
    /// Their pages may still be on the way. A kind that only lay within other objects is not waited for.
    pub async fn take(&self, desired: &[Arc<Desired>]) -> Vec<EarlyList> {
        let Some(following) = self.0.lock().take() else {
            return Vec::new();
        };
        let mut lists = Vec::new();
        for ((version, kind), (_, task)) in following.await.unwrap_or_default() {
            let mut resources = desired.iter().map(|desired| &desired.target.resource);
            if resources.any(|resource| resource.kind == kind && resource.api_version == version) {
                lists.extend(task.await.ok().flatten());
            }
        }
        lists
    }
}

#[derive(Clone)]
struct EarlyReader {
    cluster: Arc<Cluster>,
    default_namespace: String,
    census: watch::Receiver<Census>,
}

impl EarlyReader {
    /// A kind is begun again, across the cluster, when it turns up in a second namespace.
    async fn follow(mut self) -> Begun {
        let (mut begun, mut is_complete) = (Begun::new(), false);
        while !is_complete {
            let latest = self.census.clone();
            {
                let census = latest.borrow();
                for (kind, tally) in census.worth_listing() {
                    if begun.get(kind).is_none_or(|(namespace, _)| *namespace != tally.namespace) {
                        let task = tokio::spawn(self.clone().begin(kind.clone(), tally.namespace.clone()));
                        begun.insert(kind.clone(), (tally.namespace.clone(), task));
                    }
                }
                is_complete = census.is_complete;
            }
            is_complete = is_complete || self.census.changed().await.is_err();
        }
        begun
    }

    /// Starts to list as soon as the config has enough of the collection. Any fault is left for ordinary reading to meet.
    async fn begin(mut self, kind: TypeName, only_namespace: Option<String>) -> Option<EarlyList> {
        let served = self.cluster.served(&kind.0).await.ok()?;
        let resource = served.iter().find(|served| served.resource.kind == kind.1)?.resource.clone();
        let namespace = match only_namespace.as_deref().filter(|_| resource.namespaced) {
            Some("") => self.default_namespace.clone(),
            named => named.unwrap_or_default().into(),
        };
        tokio::spawn(prepare_schema(self.cluster.clone(), resource.clone()));
        let size = self.cluster.count(&resource, &namespace).await?;
        let has_enough = |census: &Census| census.kinds[&kind].count * LEAST_SHARE >= size;
        let mean_bytes = {
            let census =
                self.census.wait_for(|census| has_enough(census) || census.is_complete).await.ok()?;
            let tally = &census.kinds[&kind];
            (has_enough(&census) && tally.namespace == only_namespace).then(|| tally.mean_bytes())?
        };
        let max_bytes = census::most_bytes(mean_bytes, size.clamp(1, PAGE));
        let pages = tokio::spawn(list(self.cluster, resource.clone(), namespace.clone(), max_bytes));
        Some(EarlyList { resource, namespace, pages: async { pages.await.ok()? }.boxed(), has_others: true })
    }
}

/// The document keeps what it has built.
async fn prepare_schema(cluster: Arc<Cluster>, resource: Arc<Resource>) {
    if let Ok(document) = cluster.openapi(&resource.api_version).await {
        document.schema(&resource.api_version, &resource.kind);
    }
}

async fn list(
    cluster: Arc<Cluster>,
    resource: Arc<Resource>,
    namespace: String,
    max_bytes: usize,
) -> Option<Vec<Page>> {
    let listing = Listing { max_bytes, need: Need::Dispensable, ..Listing::new(&resource, &namespace, PAGE) };
    let (mut pages, mut all) = (cluster.pages(listing), Vec::new());
    while !pages.is_finished() {
        all.push(pages.next().await.ok()??);
    }
    Some(all)
}
