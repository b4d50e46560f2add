//! What a run has found of its app's inventory and Lease, before it reads any other object.

use std::collections::BTreeSet;

use super::{AppId, FullSearch, Inventory, Place};
use crate::object::Object;

/// The state of one app in the cluster. It is empty for a config that is no app.
#[derive(Clone, Default)]
pub struct LiveApp {
    /// The ConfigMaps that store the inventory. There are several only if users who could not see each other's have
    /// each made one, or if the app is being renamed.
    pub config_maps: Vec<Object>,
    /// What those ConfigMaps hold together.
    pub inventory: Option<Inventory>,
    /// Whether any of those ConfigMaps cannot be read.
    pub is_damaged: bool,
    /// The app's Leases, none of which another run held. Only a run that may write reads them.
    pub leases: Vec<Object>,
    /// Whether the user may list Leases across the cluster.
    pub may_list_leases: bool,
    /// Whether the user may list ConfigMaps across the cluster. If not, the inventory was looked for in some namespaces.
    pub may_list_inventories: bool,
    /// Where the app's objects may lie.
    pub places: BTreeSet<Place>,
    /// The search through every kind that `places` go back to.
    pub searched: Option<FullSearch>,
}

impl LiveApp {
    /// Reads the inventory of `app` from `config_maps`.
    pub fn of(app: &AppId, mut config_maps: Vec<Object>) -> Self {
        let name = app.object_name();
        config_maps.sort_by_key(|live| (live.name() != name, live.namespace().to_owned()));
        let mut inventory = Inventory::new(app.clone());
        let mut is_damaged = false;
        for live in &config_maps {
            match Inventory::read(live) {
                Some(stored) => inventory.absorb(stored),
                None => {
                    is_damaged = true;
                    inventory.absorb_history(Inventory::history_of(live));
                }
            }
        }
        if is_damaged {
            inventory.searched = None;
        }
        Self {
            places: inventory.places.keys().cloned().collect(),
            searched: inventory.searched.clone(),
            inventory: if config_maps.is_empty() { None } else { Some(inventory) },
            config_maps,
            is_damaged,
            ..Self::default()
        }
    }

    /// The namespace that the inventory lies in.
    pub fn inventory_namespace(&self) -> Option<&str> {
        self.config_maps.first().map(Object::namespace)
    }

    /// The commit that has last deployed the whole app.
    pub fn deployed_commit(&self) -> Option<&str> {
        self.inventory.as_ref()?.origin.as_ref()?.commit.as_deref()
    }

    /// The tags and labels that the app had before a rename, and that objects may still have.
    pub fn former_apps(&self) -> impl Iterator<Item = &AppId> {
        self.inventory.iter().flat_map(|inventory| &inventory.former_apps)
    }
}
