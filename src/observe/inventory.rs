//! Finds the apps that are deployed in a cluster, from its objects alone.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use super::search::{Found, Search};
use crate::base::diagnostic::Result;
use crate::cluster::Cluster;
use crate::format::json::{entries, text};
use crate::object::origin::{Origin, RepoPath};
use crate::object::{Object, ObjectRef, TANKA_LABEL, managers};
use crate::plan::gc::{self, Selector};

/// The tag or the Tanka label that names an app.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum AppName {
    Tag(String),
    TankaLabel(String),
}

/// The live objects that have one tag or one Tanka label.
#[derive(Default)]
pub struct App {
    pub object_refs: Vec<ObjectRef>,
    pub namespaces: BTreeSet<String>,
    /// When a deploy last wrote any of the objects, as the server writes times.
    pub last_write: Option<String>,
    /// The origin that the last write has noted.
    pub origin: Option<Origin>,
    /// Each path that an object's origin names, with all the paths that those objects have had.
    pub repo_paths: BTreeMap<RepoPath, BTreeSet<RepoPath>>,
}

/// The apps that a search has found.
pub struct Inventory {
    pub apps: BTreeMap<AppName, App>,
    /// A description of what could not be searched.
    pub unseen: Option<String>,
}

impl App {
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

    fn add(&mut self, object_ref: ObjectRef, live: &Object) {
        if !object_ref.namespace.is_empty() {
            self.namespaces.insert(object_ref.namespace.clone());
        }
        self.object_refs.push(object_ref);
        let written = last_write(live).map(String::from);
        let origin = Origin::of(live);
        if let Some(origin) = &origin {
            self.repo_paths.entry(origin.repo_path.clone()).or_default().extend(origin.repo_paths().cloned());
        }
        let is_later = written > self.last_write;
        let adds_an_origin = written == self.last_write && origin.is_some() && self.origin.is_none();
        if is_later || adds_an_origin {
            self.last_write = written;
            self.origin = origin;
        }
    }
}

/// Searches the cluster for the app that has `tag`, or else for all apps, in one namespace or in all.
pub async fn search(
    cluster: &Arc<Cluster>,
    tag: Option<&str>,
    only_namespace: Option<String>,
) -> Result<Inventory> {
    let selectors = match tag {
        Some(tag) => vec![format!("{}={tag}", gc::TAG)],
        None => vec![gc::TAG.into(), TANKA_LABEL.into()],
    };
    let search = Search {
        cluster: cluster.clone(),
        selectors,
        needs_managers: true,
        only_namespace,
        fallback_namespaces: BTreeSet::from([cluster.namespace.clone()]),
        only_crd: None,
        used_groups: HashSet::new(),
    };
    let (found, unseen) = search.run().await?;
    let mut apps = BTreeMap::<_, App>::new();
    let mut seen_uids = HashSet::new();
    for Found { resource, objects, .. } in &found {
        for live in objects {
            if !Selector::was_deployed(live) || !seen_uids.insert(live.metadata("uid")) {
                continue;
            }
            let name = match gc::tag_of(live) {
                Some(tag) => AppName::Tag(tag.into()),
                None => AppName::TankaLabel(text(&live["metadata"]["labels"][TANKA_LABEL]).into()),
            };
            apps.entry(name).or_default().add(ObjectRef::new(resource, live), live);
        }
    }
    Ok(Inventory { apps, unseen })
}

/// Determines when a deploy last wrote `live`, or else when it was created.
fn last_write(live: &Object) -> Option<&str> {
    let writes = entries(&live["metadata"]["managedFields"]).iter();
    let deploys = writes.filter(|entry| managers::deploys_tagged_objects(text(&entry["manager"])));
    let latest = deploys.filter_map(|entry| entry["time"].as_str()).max();
    latest.or(live["metadata"]["creationTimestamp"].as_str())
}
