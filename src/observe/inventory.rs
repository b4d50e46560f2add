//! What is deployed in a cluster, told from its objects alone.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::Observer;
use super::search::Search;
use crate::base::diagnostic::Result;
use crate::format::json::{entries, text};
use crate::object::lineage::{Home, Lineage};
use crate::object::{Object, TANKA_LABEL, Target, managers};
use crate::plan::collect::{self, Badges};

/// What sets one config's objects apart.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Badge {
    Tag(String),
    TankaLabel(String),
}

/// One config's objects.
#[derive(Default)]
pub struct Installation {
    pub targets: Vec<Target>,
    pub namespaces: BTreeSet<String>,
    /// As the server writes times.
    pub last_write: Option<String>,
    /// That of the last write.
    pub lineage: Option<Lineage>,
    /// Each home that an object names, with all that those objects have had.
    pub homes: BTreeMap<Home, BTreeSet<Home>>,
}

impl Installation {
    /// The homes that are neither that of the last write nor one that its config has moved from.
    pub fn other_homes(&self) -> impl Iterator<Item = &Home> {
        let own = self
            .lineage
            .iter()
            .flat_map(|last| self.homes.iter().filter(|(home, _)| home.may_be(&last.home)));
        let own = Vec::from_iter(own.flat_map(|(_, former)| former));
        self.homes.keys().filter(move |home| !own.is_empty() && !own.iter().any(|own| own.may_be(home)))
    }
}

pub struct Inventory {
    pub installations: BTreeMap<Badge, Installation>,
    /// What could not be searched.
    pub unseen: Option<String>,
}

fn last_write(live: &Object) -> Option<&str> {
    let ours = entries(&live["metadata"]["managedFields"])
        .iter()
        .filter(|entry| managers::deploys_tagged_objects(text(&entry["manager"])));
    ours.filter_map(|entry| entry["time"].as_str()).max().or(live["metadata"]["creationTimestamp"].as_str())
}

impl Observer {
    /// Of one `tag` or of all, in one namespace or in all.
    pub async fn inventory(&self, tag: Option<&str>, only_namespace: Option<String>) -> Result<Inventory> {
        let selectors = match tag {
            Some(tag) => vec![format!("{}={tag}", collect::TAG)],
            None => vec![collect::TAG.into(), TANKA_LABEL.into()],
        };
        let namespaces = BTreeSet::from([self.cluster.namespace.clone()]);
        let search = Search {
            cluster: self.cluster.clone(),
            selectors,
            needs_managers: true,
            only_namespace,
            namespaces,
        };
        let (found, unseen) = search.run(|_| true, |_| false).await?;
        let (mut installations, mut seen) = (BTreeMap::<_, Installation>::new(), HashSet::new());
        for (resource, live) in
            found.iter().flat_map(|found| found.objects.iter().map(|live| (&found.resource, live)))
        {
            if !Badges::was_deployed(live) || !seen.insert(live.metadata("uid")) {
                continue;
            }
            let label = || Badge::TankaLabel(text(&live["metadata"]["labels"][TANKA_LABEL]).into());
            let installation = installations
                .entry(collect::tag_of(live).map_or_else(label, |tag| Badge::Tag(tag.into())))
                .or_default();
            installation.targets.push(Target::new(resource, live));
            installation.namespaces.extend(Some(live.namespace().to_owned()).filter(|name| !name.is_empty()));
            let (time, lineage) = (last_write(live).map(String::from), Lineage::of(live));
            if let Some(lineage) = &lineage {
                installation.homes.entry(lineage.home.clone()).or_default().extend(lineage.homes().cloned());
            }
            if (&time, lineage.is_some()) > (&installation.last_write, installation.lineage.is_some()) {
                (installation.last_write, installation.lineage) = (time, lineage);
            }
        }
        Ok(Inventory { installations, unseen })
    }
}
