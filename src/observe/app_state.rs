//! Finds the inventories and the Leases of apps: by their label across the cluster, or else by name in some namespaces.

use std::collections::{BTreeSet, HashMap};

use futures::future::try_join_all;

use crate::base::diagnostic::{Context, Result};
use crate::cluster::{Cluster, ListParams};
use crate::format::selector::with_any_value;
use crate::object::{ApiError, ApiResource, Object, is_path_segment};
use crate::plan::app::AppId;

/// The apps whose state one environment needs.
#[derive(Clone, Default, PartialEq)]
pub struct Wanted {
    pub apps: BTreeSet<AppId>,
    /// Where to look if the user may not list across the cluster.
    pub namespaces: BTreeSet<String>,
}

/// The inventories or the Leases that have been found.
#[derive(Clone, Default)]
pub struct FoundState {
    by_name: HashMap<String, Vec<Object>>,
    /// Whether the user may list their kind across the cluster.
    pub is_cluster_wide: bool,
}

impl FoundState {
    fn new(objects: Vec<Object>, is_cluster_wide: bool) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for live in objects {
            by_name.entry(live.name().to_owned()).or_default().push(live);
        }
        Self { by_name, is_cluster_wide }
    }

    /// The objects of one app, in the order of their namespaces.
    pub fn of(&self, app: &AppId) -> Vec<Object> {
        let mut objects = self.by_name.get(&app.object_name()).cloned().unwrap_or_default();
        objects.sort_by(|a, b| a.namespace().cmp(b.namespace()));
        objects
    }

    pub fn all(&self) -> impl Iterator<Item = &Object> {
        self.by_name.values().flatten()
    }
}

/// Finds the objects of the kind `resource` that the `wanted` apps keep. What this user may not read counts as absent.
pub async fn find(cluster: &Cluster, resource: &ApiResource, wanted: &[&Wanted]) -> Result<FoundState> {
    let apps = BTreeSet::from_iter(wanted.iter().flat_map(|wanted| wanted.apps.iter().cloned()));
    match list(cluster, resource, "", Some(&apps)).await? {
        Some(found) => Ok(found),
        None => get_by_name(cluster, resource, wanted).await,
    }
}

/// Lists the objects that `apps` keep, or that any app does, in one namespace or in all. It gives `None` if the user may not.
pub async fn list(
    cluster: &Cluster,
    resource: &ApiResource,
    namespace: &str,
    apps: Option<&BTreeSet<AppId>>,
) -> Result<Option<FoundState>> {
    let selector = match apps {
        Some(apps) => with_any_value(AppId::LABEL, &apps.iter().map(AppId::digest).collect()),
        None => AppId::LABEL.into(),
    };
    let params = ListParams { selector: &selector, ..ListParams::new(resource, namespace, 500) };
    match cluster.list(params, |item| item.stripped()).await {
        Ok(objects) => Ok(Some(FoundState::new(objects, namespace.is_empty()))),
        Err(error) if error.is(403) => Ok(None),
        Err(error) => listing_failure(resource, error),
    }
}

/// Reads the objects of the `wanted` apps in each of their namespaces, which needs only the right to get them.
pub async fn get_by_name(
    cluster: &Cluster,
    resource: &ApiResource,
    wanted: &[&Wanted],
) -> Result<FoundState> {
    let mut object_refs = BTreeSet::new();
    for Wanted { apps, namespaces } in wanted {
        for namespace in namespaces.iter().filter(|namespace| is_path_segment(namespace)) {
            object_refs.extend(apps.iter().map(|app| app.object_ref(resource.clone(), namespace)));
        }
    }
    let reads = object_refs.iter().map(async |object_ref| match cluster.get(object_ref).await {
        Err(error) if error.is(403) => Ok(None),
        live => live,
    });
    match try_join_all(reads).await {
        Ok(objects) => Ok(FoundState::new(objects.into_iter().flatten().collect(), false)),
        Err(error) => listing_failure(resource, error),
    }
}

fn listing_failure<T>(resource: &ApiResource, error: ApiError) -> Result<T> {
    if error.is_cluster_wide_error() {
        return Err(error.into());
    }
    let failure = Err(error).context(|| format!("cannot list {}", resource.plural));
    failure.map_err(|errors| errors.with_hint("run again once the server answers"))
}
