//! What is deployed in a cluster, told from its objects alone.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use super::search::{Found, Search};
use crate::base::diagnostic::Result;
use crate::cluster::Cluster;
use crate::format::json::{entries, text};
use crate::object::lineage::{Home, Lineage};
use crate::object::{Object, TANKA_LABEL, Target, managers};
use crate::plan::collect::{self, Badges};

/// What sets the objects of one app apart.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum AppName {
    Tag(String),
    TankaLabel(String),
}

/// The live objects that have one tag or one Tanka label.
#[derive(Default)]
pub struct App {
    pub targets: Vec<Target>,
    pub namespaces: BTreeSet<String>,
    /// When a deploy last wrote any of the objects, as the server writes times.
    pub last_write: Option<String>,
    /// The origin that this last write has noted.
    pub lineage: Option<Lineage>,
    /// Each path that an object's origin names, with all the paths that those objects have had.
    pub homes: BTreeMap<Home, BTreeSet<Home>>,
}

pub struct Inventory {
    pub apps: BTreeMap<AppName, App>,
    /// A description of what could not be searched.
    pub unseen: Option<String>,
}

impl App {
    /// The paths that are neither that of the last write nor one that its config has moved from.
    pub fn other_homes(&self) -> Vec<&Home> {
        let Some(last) = &self.lineage else { return Vec::new() };
        let mut own = Vec::new();
        for (home, former) in &self.homes {
            if home.may_be(&last.home) {
                own.extend(former);
            }
        }
        self.homes.keys().filter(|home| !own.iter().any(|own| own.may_be(home))).collect()
    }

    fn add(&mut self, target: Target, live: &Object) {
        if !target.namespace.is_empty() {
            self.namespaces.insert(target.namespace.clone());
        }
        self.targets.push(target);
        let written = last_write(live).map(String::from);
        let origin = Lineage::of(live);
        if let Some(origin) = &origin {
            self.homes.entry(origin.home.clone()).or_default().extend(origin.homes().cloned());
        }
        let is_later = written > self.last_write;
        let tells_more = written == self.last_write && origin.is_some() && self.lineage.is_none();
        if is_later || tells_more {
            self.last_write = written;
            self.lineage = origin;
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
        Some(tag) => vec![format!("{}={tag}", collect::TAG)],
        None => vec![collect::TAG.into(), TANKA_LABEL.into()],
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
            if !Badges::was_deployed(live) || !seen_uids.insert(live.metadata("uid")) {
                continue;
            }
            let name = match collect::tag_of(live) {
                Some(tag) => AppName::Tag(tag.into()),
                None => AppName::TankaLabel(text(&live["metadata"]["labels"][TANKA_LABEL]).into()),
            };
            apps.entry(name).or_default().add(Target::new(resource, live), live);
        }
    }
    Ok(Inventory { apps, unseen })
}

/// When a deploy last wrote `live`, or else when it was created.
fn last_write(live: &Object) -> Option<&str> {
    let writes = entries(&live["metadata"]["managedFields"]).iter();
    let deploys = writes.filter(|entry| managers::deploys_tagged_objects(text(&entry["manager"])));
    let latest = deploys.filter_map(|entry| entry["time"].as_str()).max();
    latest.or(live["metadata"]["creationTimestamp"].as_str())
}
