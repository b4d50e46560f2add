//! Finds the apps that are deployed in a cluster, from their objects and their inventories, with no config.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use super::app_state::{self, Wanted};
use super::search::Search;
use crate::base::diagnostic::{Diagnostic, Result, did_you_mean, list_some};
use crate::cluster::Cluster;
use crate::format::json::{entries, text};
use crate::object::origin::{Origin, RepoPath};
use crate::object::{Object, ObjectRef, TANKA_LABEL, is_path_segment, managers};
use crate::plan::app::{AppId, Inventory, LiveApp};
use crate::plan::gc::{self, Selector};
use crate::plan::hooks::HookStates;
use crate::render::tanka::{ENTRY, static_label};

/// The live objects that have one tag or one Tanka label.
#[derive(Default)]
pub struct DeployedApp {
    /// The metadata of the objects that were deployed.
    pub objects: Vec<(ObjectRef, Object)>,
    /// The ConfigMaps that say that hooks of the app are pending.
    pub hook_states: Vec<ObjectRef>,
    pub inventory: Option<Inventory>,
    pub namespaces: BTreeSet<String>,
    /// When a deploy last wrote any of the objects, as the server writes times.
    pub last_write: Option<String>,
    /// The origin that the last write has noted.
    pub origin: Option<Origin>,
    /// Each path that an object's origin names, with all the paths that those objects have had.
    pub repo_paths: BTreeMap<RepoPath, BTreeSet<RepoPath>>,
}

/// The apps that a search has found. One that has only an inventory has no objects.
#[derive(Default)]
pub struct Deployed {
    pub apps: BTreeMap<AppId, DeployedApp>,
    /// A description of what could not be searched.
    pub unseen: Option<String>,
}

impl DeployedApp {
    /// The name of the environment that the app `id` was deployed from, as far as that can be told.
    pub fn environment_name(&self, id: &AppId) -> Option<String> {
        if let Some(name) = self.inventory.as_ref().and_then(|inventory| inventory.name.clone()) {
            return Some(name);
        }
        // A static Tanka environment is named by the end of its folder's path, and its label shows which end.
        let AppId::TankaLabel(label) = id else { return None };
        let path = self.origin.as_ref()?.repo_path.paths.first()?;
        let folder = path.strip_suffix(ENTRY)?.strip_suffix('/')?;
        let mut ends = std::iter::successors(Some(folder), |end| Some(end.split_once('/')?.1));
        ends.find(|name| static_label(name) == *label).map(String::from)
    }

    /// Lists the paths that are neither that of the last write nor one that its config has moved from.
    pub fn other_repo_paths(&self) -> Vec<&RepoPath> {
        let Some(last) = &self.origin else { return Vec::new() };
        let mut own = Vec::new();
        for (repo_path, former) in &self.repo_paths {
            if repo_path.may_be(&last.repo_path) {
                own.extend(former);
            }
        }
        self.repo_paths.keys().filter(|repo_path| !own.iter().any(|own| own.may_be(repo_path))).collect()
    }

    fn add(&mut self, object_ref: ObjectRef, live: Object) {
        if !object_ref.namespace.is_empty() {
            self.namespaces.insert(object_ref.namespace.clone());
        }
        let written = last_write(&live).map(String::from);
        let origin = Origin::of(&live);
        if let Some(origin) = &origin {
            self.repo_paths.entry(origin.repo_path.clone()).or_default().extend(origin.repo_paths().cloned());
        }
        let is_later = written > self.last_write;
        // The server's times are whole seconds.
        let commit_time = |origin: &Option<Origin>| origin.as_ref().map(|origin| origin.commit_time);
        let has_a_later_origin =
            written == self.last_write && commit_time(&origin) > commit_time(&self.origin);
        if is_later || has_a_later_origin {
            self.last_write = written;
            self.origin = origin;
        }
        self.objects.push((object_ref, live));
    }
}

/// Searches every kind for the `wanted` apps, or else for all apps, in one namespace or in all.
///
/// A user who may not look across the cluster looks in `namespaces`, and wherever what is found there points.
pub async fn search(
    cluster: &Arc<Cluster>,
    wanted: Option<&BTreeSet<AppId>>,
    only_namespace: Option<String>,
    mut namespaces: BTreeSet<String>,
) -> Result<Deployed> {
    let mut selector = Selector::default();
    wanted.into_iter().flatten().for_each(|app| selector.add(app.clone()));
    let selectors =
        if wanted.is_some() { selector.label_selectors() } else { vec![gc::TAG.into(), TANKA_LABEL.into()] };
    namespaces.insert(cluster.namespace.clone());
    loop {
        let inventories = inventories(cluster, wanted, &namespaces).await?;
        let mut search = Search::new(cluster, selectors.clone());
        search.needs_managers = true;
        search.only_namespace.clone_from(&only_namespace);
        search.fallback_namespaces.extend(namespaces.iter().cloned());
        let mut deployed = Deployed::default();
        for (id, live) in inventories {
            search.fallback_namespaces.extend(live.inventory.iter().flat_map(Inventory::namespaces));
            deployed.apps.entry(id).or_default().inventory = live.inventory;
        }

        let mut result = search.run().await?;
        result.objects.retain(|(_, live)| wanted.is_none() || selector.matches(live));
        deployed.unseen = result.gaps;
        deployed.add_objects(result.objects);

        let count = namespaces.len();
        if result.namespaces.is_some() && only_namespace.is_none() {
            namespaces.extend(deployed.namespaces_of_unseen_inventories());
        }
        if namespaces.len() == count {
            return Ok(deployed);
        }
    }
}

impl Deployed {
    fn add_objects(&mut self, objects: Vec<(ObjectRef, Object)>) {
        let mut seen_uids = HashSet::new();
        for (object_ref, live) in objects {
            let Some(id) = AppId::of(&live) else { continue };
            if HookStates::is_hook_state(&live) {
                self.apps.entry(id).or_default().hook_states.push(object_ref);
            } else if Selector::was_deployed(&live) && seen_uids.insert(live.metadata("uid").to_owned()) {
                self.apps.entry(id).or_default().add(object_ref, live);
            }
        }
    }

    /// The namespaces in which the objects of apps that seem to have no inventory say that it lies.
    fn namespaces_of_unseen_inventories(&self) -> impl Iterator<Item = String> {
        let objects = self.apps.values().filter(|app| app.inventory.is_none()).flat_map(|app| &app.objects);
        let namespaces = objects.filter_map(|(_, live)| Origin::of(live)?.inventory_namespace);
        namespaces.filter(|namespace| is_path_segment(namespace))
    }
}

/// Reads the inventories of the `wanted` apps, or else of all: across the cluster if the user may, and else in `namespaces`.
pub async fn inventories(
    cluster: &Cluster,
    wanted: Option<&BTreeSet<AppId>>,
    namespaces: &BTreeSet<String>,
) -> Result<BTreeMap<AppId, LiveApp>> {
    let resource = Inventory::resource();
    let mut config_maps = BTreeMap::<_, Vec<_>>::new();
    if let Some(apps) = wanted {
        let wanted = Wanted { apps: apps.clone(), namespaces: namespaces.clone() };
        let found = app_state::find(cluster, &resource, &[&wanted]).await?;
        config_maps.extend(apps.iter().map(|app| (app.clone(), found.of(app))));
    } else {
        let mut lists = Vec::from_iter(app_state::list(cluster, &resource, "", None).await?);
        if lists.is_empty() {
            for namespace in namespaces {
                lists.extend(app_state::list(cluster, &resource, namespace, None).await?);
            }
        }
        for live in lists.iter().flat_map(|found| found.all()) {
            if let Some(inventory) = Inventory::read(live) {
                config_maps.entry(inventory.app).or_default().push(live.clone());
            }
        }
    }
    config_maps.retain(|_, config_maps| !config_maps.is_empty());
    Ok(config_maps
        .into_iter()
        .map(|(app, config_maps)| (app.clone(), LiveApp::of(&app, config_maps)))
        .collect())
}

/// Finds the one app that was deployed from the environment `name`. With a `namespace`, it must have objects there or in none.
pub async fn find_by_name(cluster: &Arc<Cluster>, name: &str, namespace: Option<String>) -> Result<AppId> {
    let name = name.trim_end_matches('/');
    let mut matching = BTreeMap::new();
    for (id, live) in inventories(cluster, None, &BTreeSet::from([cluster.namespace.clone()])).await? {
        if let Some(inventory) = live.inventory.filter(|inventory| inventory.name.as_deref() == Some(name)) {
            matching.insert(id, inventory.namespaces());
        }
    }
    let mut other_names = Vec::new();
    if matching.is_empty() {
        let by_default = AppId::TankaLabel(static_label(name));
        for (id, app) in search(cluster, None, None, BTreeSet::new()).await?.apps {
            let own_name = app.environment_name(&id);
            if id == by_default || own_name.as_deref() == Some(name) {
                matching.insert(id, app.namespaces);
            }
            other_names.extend(own_name);
        }
    }
    let mut place = "this cluster".to_owned();
    if let Some(namespace) = namespace {
        matching.retain(|_, namespaces| namespaces.is_empty() || namespaces.contains(&namespace));
        place = format!("the namespace {namespace}");
    }
    matching.retain(|id, _| id.is_valid());
    if matching.len() > 1 {
        let apps = Vec::from_iter(matching.keys().map(|id| id.value().to_owned()));
        let error = Diagnostic::new(format!(
            "several apps are deployed from an environment named `{name}`: {}",
            list_some(&apps, 5)
        ));
        return Err(error.hint("choose one with -n, or with --gc-tag").into());
    }
    matching.into_keys().next().ok_or_else(|| {
        let error = Diagnostic::new(format!("no environment named `{name}` is deployed in {place}"));
        let near_miss = did_you_mean(name, other_names.iter().map(String::as_str));
        error.hint("`kubemeld list` shows the names").maybe_hint(near_miss).into()
    })
}

/// Determines when a deploy last wrote `live`, or else when it was created.
fn last_write(live: &Object) -> Option<&str> {
    let writes = entries(&live["metadata"]["managedFields"]).iter();
    let deploys = writes.filter(|entry| managers::deploys_tagged_objects(text(&entry["manager"])));
    let latest = deploys.filter_map(|entry| entry["time"].as_str()).max();
    latest.or(live["metadata"]["creationTimestamp"].as_str())
}
