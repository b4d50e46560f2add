//! Keeps an app's inventory in step with a run: before its first write, and at its end.

use std::sync::Arc;

use futures::future::join_all;

use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::base::notice::Notices;
use crate::cluster::{Cluster, Conflict, DeleteParams, PostParams};
use crate::merge::MANAGER;
use crate::object::{ApiError, ApiResource, Body, Object, ObjectKey, ObjectRef};
use crate::observe::Observer;
use crate::plan::app::{
    Counts, ExpectedObject, HistoryEntry, Inventory, InventoryChange, LiveApp, Outcome, Results, RunInfo,
};

/// Where an app's inventory is once a run has ended.
pub enum Stored {
    /// It lies in this namespace.
    In(String),
    /// The app has been deleted, and its inventory too.
    Removed,
    NotWritten,
}

/// Which of a run's writes to the inventory one is.
#[derive(Clone, Copy, PartialEq)]
enum Turn {
    /// It comes before the run's other writes, which may create a namespace that it lacks.
    First,
    /// It comes at the end, and is sent even after an interrupt.
    Last,
}

/// Writes and deletes the inventory of one plan's app.
pub struct InventoryStore {
    change: InventoryChange,
    cluster: Arc<Cluster>,
    notices: Notices,
    /// The inventory as it was last read or written.
    inventory: Inventory,
    /// The live ConfigMaps that hold it: the one that is written first, and then any that are to go.
    config_maps: Vec<Object>,
    /// This run's entry in the history.
    entry: HistoryEntry,
    /// Whether the first write waits for a namespace that the run is to create.
    lacks_namespace: bool,
}

impl InventoryStore {
    pub fn new(change: InventoryChange, observer: &Observer, run: RunInfo) -> Self {
        let id = format!("{:016x}", fastrand::u64(..));
        Self {
            cluster: observer.cluster.clone(),
            notices: observer.planner.notices.clone(),
            inventory: observer.app.inventory.clone().unwrap_or_else(|| Inventory::new(change.app.clone())),
            config_maps: observer.app.config_maps.clone(),
            entry: HistoryEntry { id, run, outcome: Outcome::Unfinished, counts: Counts::default() },
            lacks_namespace: false,
            change,
        }
    }

    /// Stores the places that the run will write to. It fails if garbage there would never be found.
    ///
    /// A first inventory waits while its namespace `is_to_be_created`.
    pub async fn begin(&mut self, is_to_be_created: impl Fn(&str) -> bool) -> Result<()> {
        if self.config_maps.is_empty() {
            self.lacks_namespace =
                self.change.namespaces.first().is_some_and(|first| is_to_be_created(first));
            if self.lacks_namespace || self.change.is_deletion {
                return Ok(());
            }
        }
        let change = self.change.clone();
        let entry = self.entry.clone();
        let edit = |inventory: &mut Inventory| {
            change.before_writing(inventory);
            inventory.log(entry.clone());
        };
        let Err(error) = self.save(&edit, Turn::First).await else {
            self.lacks_namespace = false;
            return Ok(());
        };
        self.lacks_namespace = error.missing_namespace().is_some();
        // The run may be the one that repairs a dead webhook, and its end tries again.
        let may_pass = error.is_cancelled() || error.unavailable_webhook().is_some();
        if !may_pass && (error.is_cluster_wide_error() || change.is_needed_by(&self.inventory)) {
            return Err(self.error_of(error));
        }
        Ok(())
    }

    /// Repeats [`Self::begin`] if that lacked a namespace, which the run may have created since.
    pub async fn begin_again(&mut self, is_to_be_created: impl Fn(&str) -> bool) -> Result<()> {
        if self.lacks_namespace { self.begin(is_to_be_created).await } else { Ok(()) }
    }

    /// Whether another run has begun to write since this one has.
    pub async fn is_overtaken(&self) -> bool {
        let Some(own) = self.own_config_map() else { return false };
        let Ok(Some(live)) = self.cluster.get(&ref_of(own)).await else { return false };
        let is_known = |entry: &HistoryEntry| self.inventory.history.iter().any(|known| known.id == entry.id);
        Inventory::history_of(&live).last().is_some_and(|last| last.id != self.entry.id && !is_known(last))
    }

    /// Stores what the run has done, or removes the inventory of an app that it has deleted.
    pub async fn finish(&mut self, outcome: Outcome, results: &Results) -> Result<Stored> {
        let change = self.change.clone();
        let entry = HistoryEntry { outcome, counts: results.counts, ..self.entry.clone() };
        let has_succeeded = outcome == Outcome::Succeeded;
        let unchecked = if has_succeeded { change.unchecked(&self.inventory, results) } else { Vec::new() };
        let gone = self.find_gone(unchecked).await;
        let edit = |inventory: &mut Inventory| {
            change.after_writing(inventory, results, &entry);
            inventory.forget(&gone);
        };
        let mut after = self.inventory.clone();
        edit(&mut after);

        let mut saved = Ok(());
        if has_succeeded && change.removes(&after) {
            saved = delete_each(&self.cluster, std::mem::take(&mut self.config_maps)).await;
        } else if has_succeeded
            && self.own_config_map().is_some_and(|own| change.moves_out_of(own.namespace(), &after))
        {
            saved = self.create(&edit, Turn::Last).await;
        } else if !change.is_deletion || !self.config_maps.is_empty() {
            saved = self.save(&edit, Turn::Last).await;
        }
        match saved {
            Err(error) if change.is_needed_by(&self.inventory) => return Err(self.error_of(error)),
            Err(error) if has_succeeded => {
                self.notices
                    .warn(format!("the inventory and the history of {} lack this run: {error}", change.app));
            }
            _ => {}
        }
        Ok(match self.own_config_map() {
            Some(own) => Stored::In(own.namespace().into()),
            None if has_succeeded && change.removes(&after) => Stored::Removed,
            None => Stored::NotWritten,
        })
    }

    /// Corrects the inventory in a run that has no change to make, and no lock. It gives up at the first obstacle.
    pub async fn correct(self, app: &LiveApp) {
        let after = self.change.without_writing(&self.inventory);
        let mut result = Ok(());
        if self.change.removes(&after) {
            result = delete_each(&self.cluster, [&self.config_maps[..], &app.leases].concat()).await;
        } else if let Some(own) = self.own_config_map()
            && !app.is_damaged
            && self.misleads(&after).await
        {
            result = write(&self.cluster, &after, own.namespace(), Some(own), Turn::First).await.map(drop);
        }
        if let Err(error) = result {
            self.notices.explain(format!("the inventory is out of date, and cannot be written: {error}"));
        }
    }

    /// Whether `status` would go wrong by the stored inventory, and not by `corrected`.
    ///
    /// That happens if a run was killed, or if an object was both deleted by hand and dropped from the config.
    async fn misleads(&self, corrected: &Inventory) -> bool {
        self.inventory.lacks_any_of(corrected)
            || !self.find_gone(self.change.dropped_and_unseen(&self.inventory)).await.is_empty()
    }

    /// Finds which of these objects are known not to exist.
    async fn find_gone(&self, objects: Vec<ExpectedObject>) -> Vec<ObjectKey> {
        let checks = objects.into_iter().map(async |ExpectedObject { key, api_version }| {
            let served = self.cluster.served(&api_version).await.ok()?;
            let Some(kind) = served.iter().find(|served| served.resource.kind == key.kind) else {
                return Some(key);
            };
            let (resource, namespace, name) =
                (kind.resource.clone(), key.namespace.clone(), key.name.clone());
            let live = self.cluster.get(&ObjectRef { resource, namespace, name }).await.ok()?;
            if live.is_none() { Some(key) } else { None }
        });
        join_all(checks).await.into_iter().flatten().collect()
    }

    /// The ConfigMap that holds the inventory under the app's present name.
    fn own_config_map(&self) -> Option<&Object> {
        self.config_maps.first().filter(|live| live.name() == self.change.app.object_name())
    }

    /// Stores the inventory with `edit` made to it, where it lies under any name, or else in a new ConfigMap.
    async fn save(&mut self, edit: &(impl Fn(&mut Inventory) + Sync), turn: Turn) -> Result<(), ApiError> {
        match self.config_maps.first().map(|live| live.namespace().to_owned()) {
            Some(namespace) => self.save_in(&namespace, edit, turn).await,
            None => self.create(edit, turn).await,
        }
    }

    /// Stores the inventory in the first of the app's namespaces that takes it.
    /// Only the run's last write passes over a namespace that does not exist.
    async fn create(&mut self, edit: &(impl Fn(&mut Inventory) + Sync), turn: Turn) -> Result<(), ApiError> {
        let mut first_error = None;
        for namespace in self.change.namespaces.clone() {
            match self.save_in(&namespace, edit, turn).await {
                Err(error) if error.is(403) || (turn == Turn::Last && error.is(404)) => {
                    first_error = first_error.or(Some(error))
                }
                result => return result,
            }
        }
        first_error.map_or(Ok(()), Err)
    }

    /// Stores the inventory in `namespace`, and then deletes every other ConfigMap that has held it.
    async fn save_in(
        &mut self,
        namespace: &str,
        edit: &(impl Fn(&mut Inventory) + Sync),
        turn: Turn,
    ) -> Result<(), ApiError> {
        let object_ref = self.change.app.object_ref(Inventory::resource(), namespace);
        let Self { cluster, inventory: known, config_maps, .. } = &*self;
        let mut attempt = |conflict: Option<Conflict>| {
            let mut inventory = known.clone();
            let mut live = config_maps.iter().find(|live| ref_of(live) == object_ref).cloned();
            // A run with no lock has written it, or this run's own reply was lost.
            if let Some(conflict) = conflict {
                live = conflict.live;
                if let Some(mut current) = live.as_ref().and_then(Inventory::read) {
                    inventory.places.into_keys().for_each(|place| current.add_place(place));
                    inventory = current;
                }
            }
            edit(&mut inventory);
            async move {
                match write(cluster, &inventory, namespace, live.as_ref(), turn).await {
                    Err(error) if error.is_conflict() && error.missing_namespace().is_none() => Err(error),
                    stored => Ok(stored.map(|stored| (inventory, stored))),
                }
            }
        };
        let (inventory, stored) = cluster.retry_on_conflict(&object_ref, &mut attempt).await??;
        self.inventory = inventory;
        self.config_maps.retain(|live| ref_of(live) != object_ref);
        self.config_maps.insert(0, stored);
        if let Err(error) = delete_each(&self.cluster, self.config_maps.split_off(1)).await {
            self.notices.explain(format!("a second copy of the inventory stays: {error}"));
        }
        Ok(())
    }

    fn error_of(&self, error: ApiError) -> Errors {
        if error.is_cluster_wide_error() {
            return error.into();
        }
        let app = &self.change.app;
        let message = format!(
            "the inventory of {app} cannot be written, and garbage collection would miss this run's objects: {error}"
        );
        let Some(own) = self.own_config_map() else { return Errors::new(message) };
        Diagnostic::new(message).hint(format!("let this user update {}, or delete that", ref_of(own))).into()
    }
}

/// Where the server keeps an inventory or a Lease.
fn ref_of(live: &Object) -> ObjectRef {
    ObjectRef::new(&ApiResource::guessed(live.api_version(), live.kind()).into(), live)
}

/// Deletes these inventories or Leases, but for any that another run has written since it was read.
async fn delete_each(cluster: &Cluster, objects: Vec<Object>) -> Result<(), ApiError> {
    for live in objects {
        let params = DeleteParams { unchanged: true, essential: true, ..DeleteParams::default() };
        match cluster.delete(&ref_of(&live), &live, params).await {
            Err(error) if !error.is_conflict() => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

/// Creates the ConfigMap for `inventory`, or replaces `live` with it. It gives the ConfigMap as it is stored.
async fn write(
    cluster: &Cluster,
    inventory: &Inventory,
    namespace: &str,
    live: Option<&Object>,
    turn: Turn,
) -> Result<Object, ApiError> {
    let mut config_map = inventory.to_config_map(namespace);
    let object_ref = ref_of(&config_map);
    let params =
        PostParams { dry_run: false, strict: false, manager: MANAGER, essential: turn == Turn::Last };
    let Some(live) = live else {
        return cluster.create(&object_ref, &Body::of(&config_map), params).await?.json();
    };
    config_map["metadata"]["resourceVersion"] = live.metadata("resourceVersion").into();
    cluster.replace(&object_ref, &Body::of(&config_map), params).await?.json()
}
