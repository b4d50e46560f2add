//! What a saved plan keeps of its app, so that the run which applies it takes the lock and keeps the inventory.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use crate::object::ObjectKey;
use crate::plan::app::{AppId, Findings, Inventory, InventoryChange, LiveApp};
use crate::plan::hooks::HookDigests;
use crate::plan::{Destination, Plan};

/// The parts of a [`Destination`] that name the app, and what planning has found out for its inventory.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedApp {
    id: AppId,
    /// The value of the Tanka label on the config's objects.
    pub label: Option<String>,
    name: Option<String>,
    former_apps: BTreeSet<AppId>,
    /// Where the inventory lay, which a user who may not list might not find.
    inventory_namespace: Option<String>,
    is_retired: bool,
    /// The commit that had last deployed the app when the plan was made.
    deployed_commit: Option<String>,
    /// Whether the plan has the whole config, and not only what `--target` selected.
    pub is_whole: bool,
    pub findings: Option<Findings>,
    /// The digests of the config's hooks, which cannot be made again from a plan that leaves values out.
    #[serde(default)]
    pub hooks: Option<HookDigests>,
}

impl SavedApp {
    /// Gives `None` if the config of `plan` is no app.
    pub(super) fn of(plan: &Plan, destination: &Destination, live: &LiveApp) -> Option<Self> {
        let InventoryChange { app, is_whole, findings, hooks, .. } = plan.inventory.clone()?;
        Some(Self {
            id: app,
            label: destination.label.clone(),
            name: destination.name.clone(),
            former_apps: destination.former_apps.clone(),
            inventory_namespace: destination.inventory_namespace.clone(),
            is_retired: destination.is_retired,
            deployed_commit: live.deployed_commit().map(String::from),
            is_whole,
            findings,
            hooks,
        })
    }

    /// Describes the app of a plan before version 4, which names only its tag, and has its label on its objects.
    pub(super) fn of_older_plan(tag: Option<&str>, label: Option<&str>) -> Option<Self> {
        Some(Self {
            id: AppId::new(tag, label)?,
            label: label.map(String::from),
            name: None,
            former_apps: BTreeSet::new(),
            inventory_namespace: None,
            is_retired: false,
            deployed_commit: None,
            is_whole: false,
            findings: None,
            hooks: None,
        })
    }

    /// Whether each tag and label may stand in a selector.
    pub(super) fn is_valid(&self) -> bool {
        self.former_apps.iter().chain([&self.id]).all(AppId::is_valid)
    }

    /// Lists the objects of the config that another commit has deployed since the plan of `own_commit` was made.
    ///
    /// That run has not written those which it found in place, so only the inventory shows that it needs them.
    pub(super) fn deployed_since(&self, live: &LiveApp, own_commit: Option<&str>) -> HashSet<ObjectKey> {
        let commit = live.deployed_commit();
        let has_searched = self.findings.is_some();
        if !has_searched
            || commit.is_none()
            || commit == self.deployed_commit.as_deref()
            || commit == own_commit
        {
            return HashSet::new();
        }
        live.inventory.iter().flat_map(Inventory::expected).map(|expected| expected.key).collect()
    }

    /// Gives `destination` the app.
    pub fn restore(&self, destination: &mut Destination) {
        destination.app = Some(self.id.clone());
        destination.label.clone_from(&self.label);
        destination.name.clone_from(&self.name);
        destination.former_apps.clone_from(&self.former_apps);
        destination.inventory_namespace.clone_from(&self.inventory_namespace);
        destination.is_retired = self.is_retired;
    }
}
