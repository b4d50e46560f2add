//! The inventory: a ConfigMap that says where an app's objects lie, and which runs have written them.
//!
//! It says where to look, and is never proof that an object may be deleted. `docs/reference/formats.md` describes the format.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{AppId, FullSearch, HistoryEntry, Place};
use crate::base::digest::sha256;
use crate::format::json::text;
use crate::object::origin::Origin;
use crate::object::{ApiResource, Object, ObjectKey, ObjectRef, is_path_segment};
use crate::plan::hooks::HookDigests;

/// The version of the stored format.
const VERSION: u32 = 1;
/// How many runs the history keeps.
const MAX_HISTORY: usize = 20;
/// Past this size the objects' names are left out, so that the ConfigMap stays within the server's 1 MiB.
const MAX_BYTES: usize = 900 << 10;

/// All that is recorded of one app.
#[derive(Clone, Debug, PartialEq)]
pub struct Inventory {
    pub app: AppId,
    /// The name of the environment that the app is deployed from, if it has one.
    pub name: Option<String>,
    /// The origin of the last run that has deployed the whole config.
    pub origin: Option<Origin>,
    /// The tags and labels that the app had before it was renamed, while objects may still have them.
    pub former_apps: BTreeSet<AppId>,
    /// It is `None` until a run has searched every kind, and so the inventory may lack places.
    pub searched: Option<FullSearch>,
    pub places: BTreeMap<Place, Expected>,
    /// The hooks of the last successful deploy. It is `None` until a run has deployed with all the config's hooks.
    pub hooks: Option<HookDigests>,
    /// The last runs that have written, the oldest first.
    pub history: Vec<HistoryEntry>,
}

/// The objects that should exist in one place. A place with none is only searched for garbage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Expected {
    /// The API version that the objects were written in.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub api_version: String,
    pub names: BTreeSet<String>,
}

/// One object that should exist.
pub struct ExpectedObject {
    pub key: ObjectKey,
    /// The API version that it was written in.
    pub api_version: String,
}

/// The JSON under the ConfigMap's key `inventory`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct InventoryData {
    version: u32,
    app: AppId,
    name: Option<String>,
    origin: Option<Origin>,
    former_apps: BTreeSet<AppId>,
    searched: Option<FullSearch>,
    objects: Vec<PlaceData>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    hooks: Option<HookDigests>,
}

#[derive(Serialize, Deserialize)]
struct PlaceData {
    #[serde(flatten)]
    place: Place,
    #[serde(flatten)]
    expected: Expected,
}

impl Inventory {
    /// The kind of object that an inventory is stored as.
    pub fn resource() -> ApiResource {
        ApiResource::core("ConfigMap")
    }

    pub fn new(app: AppId) -> Self {
        Self {
            app,
            name: None,
            origin: None,
            former_apps: BTreeSet::new(),
            searched: None,
            places: BTreeMap::new(),
            hooks: None,
            history: Vec::new(),
        }
    }

    /// Reads a live inventory. It gives `None` if that is damaged, has been edited, or is of a later version.
    pub fn read(live: &Object) -> Option<Self> {
        let json = text(&live["data"]["inventory"]);
        if live["data"]["checksum"] != sha256(json) {
            return None;
        }
        let InventoryData { version, app, name, origin, former_apps, searched, objects, hooks } =
            serde_json::from_str(json).ok()?;
        let places = objects.into_iter().map(|stored| (stored.place, stored.expected)).collect();
        let inventory =
            Self { app, name, origin, former_apps, searched, places, hooks, history: Self::history_of(live) };
        let is_valid =
            version == VERSION && inventory.app.object_name() == live.name() && inventory.is_safe_in_urls();
        if is_valid { Some(inventory) } else { None }
    }

    /// Reads the history of a live inventory, which may be whole though the rest is damaged.
    pub fn history_of(live: &Object) -> Vec<HistoryEntry> {
        Self::read_history(live).unwrap_or_default()
    }

    /// Reads the history of a live inventory. It gives `None` if that is damaged.
    pub fn read_history(live: &Object) -> Option<Vec<HistoryEntry>> {
        serde_json::from_str(text(&live["data"]["history"])).ok()
    }

    /// Whether all that goes from here into a path or a selector is plain text there.
    fn is_safe_in_urls(&self) -> bool {
        let has_valid_names = |(place, expected): (&Place, &Expected)| {
            (place.namespace.is_empty() || is_path_segment(&place.namespace))
                && expected.names.iter().all(|name| is_path_segment(name))
        };
        self.former_apps.iter().chain([&self.app]).all(AppId::is_valid)
            && self.places.iter().all(has_valid_names)
            && self.searched.iter().flat_map(|searched| &searched.forbidden).all(ApiResource::is_valid_in_url)
    }

    /// Makes the ConfigMap that stores this inventory in `namespace`.
    pub fn to_config_map(&self, namespace: &str) -> Object {
        let mut stored = InventoryData {
            version: VERSION,
            app: self.app.clone(),
            name: self.name.clone(),
            origin: self.origin.clone(),
            former_apps: self.former_apps.clone(),
            searched: self.searched.clone(),
            hooks: self.hooks.clone(),
            objects: self
                .places
                .clone()
                .into_iter()
                .map(|(place, expected)| PlaceData { place, expected })
                .collect(),
        };
        let mut json = json!(stored).to_string();
        if json.len() > MAX_BYTES {
            stored.objects.iter_mut().for_each(|stored| stored.expected.names.clear());
            json = json!(stored).to_string();
        }
        Object(json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": self.app.object_name(), "namespace": namespace, "labels": {AppId::LABEL: self.app.digest()}},
            "data": {"checksum": sha256(&json), "inventory": json, "history": json!(self.history).to_string()},
        }))
    }

    /// Adds a place to search for garbage.
    pub fn add_place(&mut self, place: Place) {
        self.places.entry(place).or_default();
    }

    /// Notes that an object should exist.
    pub fn expect(&mut self, object_ref: &ObjectRef) {
        let expected = self.places.entry(Place::of(object_ref)).or_default();
        expected.api_version.clone_from(&object_ref.resource.api_version);
        expected.names.insert(object_ref.name.clone());
    }

    /// Notes that some objects need not exist. Their places are still searched for garbage.
    pub fn forget<'a>(&mut self, keys: impl IntoIterator<Item = &'a ObjectKey>) {
        for key in keys {
            if let Some(expected) = self.places.get_mut(&Place::of_key(key)) {
                expected.names.remove(&key.name);
            }
        }
    }

    /// Whether storing `newer` in place of this inventory would give it another name, or an object that it lacks.
    pub fn lacks_any_of(&self, newer: &Self) -> bool {
        let has_more = |newer: &Self| {
            newer.places.iter().any(|(place, expected)| {
                let own = self.places.get(place).map(|own| &own.names);
                expected.names.iter().any(|name| own.is_none_or(|own| !own.contains(name)))
            })
        };
        // An inventory that is too large is stored without names.
        self.name != newer.name
            || (has_more(newer)
                && Self::read(&newer.to_config_map("")).is_some_and(|stored| has_more(&stored)))
    }

    /// Lists the objects that should exist.
    pub fn expected(&self) -> impl Iterator<Item = ExpectedObject> {
        self.places.iter().flat_map(|(place, expected)| {
            expected.names.iter().map(|name| ExpectedObject {
                key: place.key(name),
                api_version: expected.api_version.clone(),
            })
        })
    }

    /// The namespaces in which objects of the app may lie.
    pub fn namespaces(&self) -> BTreeSet<String> {
        let namespaces = self.places.keys().map(|place| &place.namespace);
        namespaces.filter(|namespace| !namespace.is_empty()).cloned().collect()
    }

    /// Adds a run to the history, in place of any entry that it has already.
    pub fn log(&mut self, entry: HistoryEntry) {
        match self.history.iter_mut().find(|logged| logged.id == entry.id) {
            Some(logged) => *logged = entry,
            None => self.history.push(entry),
        }
        self.history.drain(..self.history.len().saturating_sub(MAX_HISTORY));
    }

    /// Takes in another inventory of this app: a second copy, or the one that it had under a former name.
    pub fn absorb(&mut self, other: Self) {
        self.name = self.name.take().or(other.name);
        self.origin = self.origin.take().or(other.origin);
        self.searched = self.searched.take().or(other.searched);
        self.hooks = self.hooks.take().or(other.hooks);
        self.former_apps.extend(other.former_apps);
        self.former_apps.remove(&self.app);
        for (place, expected) in other.places {
            let own = self.places.entry(place).or_insert_with(|| expected.clone());
            own.names.extend(expected.names);
        }
        self.absorb_history(other.history);
    }

    /// Joins another history with this one. Within one history the order stays, whatever the runs' clocks have said.
    pub fn absorb_history(&mut self, other: Vec<HistoryEntry>) {
        let mut all = std::mem::take(&mut self.history);
        let is_earlier =
            other.first().zip(all.first()).is_some_and(|(theirs, ours)| theirs.run.time <= ours.run.time);
        let position = if is_earlier { 0 } else { all.len() };
        all.splice(position..position, other);
        for entry in all {
            self.log(entry);
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::plan::app::{Counts, Outcome, RunInfo};

    fn sample() -> Object {
        serde_json::from_str(include_str!("../../../testdata/inventory-v1.json")).unwrap()
    }

    fn entry(id: usize) -> HistoryEntry {
        let run = RunInfo { time: format!("2026-01-01T00:00:{id:02}Z"), ..RunInfo::default() };
        HistoryEntry { id: id.to_string(), run, outcome: Outcome::Succeeded, counts: Counts::default() }
    }

    #[test]
    fn the_stored_sample_opens_whole() {
        let inventory = Inventory::read(&sample()).unwrap();
        assert_eq!(inventory.app, AppId::Tag("shop".into()));
        assert_eq!(inventory.history.len(), 2);
        assert_eq!(inventory.to_config_map("shop"), sample());
    }

    #[rstest]
    #[case::edited("\"web\"", "\"shop\"", false)]
    #[case::later_version("\"version\":1", "\"version\":2", true)]
    #[case::another_apps("\"app\":{\"tag\":\"shop\"}", "\"app\":{\"tag\":\"bank\"}", true)]
    #[case::name_that_is_a_path("\"web\"", "\"../secrets\"", true)]
    #[case::tag_that_is_a_selector("\"formerApps\":[]", "\"formerApps\":[{\"tag\":\"a),b\"}]", true)]
    #[case::no_json("{", "", true)]
    fn a_damaged_inventory_is_not_trusted_and_keeps_its_history(
        #[case] old: &str,
        #[case] new: &str,
        #[case] has_checksum: bool,
    ) {
        let mut live = sample();
        let damaged = text(&live["data"]["inventory"]).replace(old, new);
        if has_checksum {
            live["data"]["checksum"] = sha256(&damaged).into();
        }
        live["data"]["inventory"] = damaged.into();
        assert_eq!(Inventory::read(&live), None);
        assert_eq!(Inventory::history_of(&live).len(), 2);
    }

    #[test]
    fn an_inventory_that_is_too_large_keeps_its_places() {
        let mut inventory = Inventory::new(AppId::Tag("shop".into()));
        let resource = std::sync::Arc::new(ApiResource::core("Secret"));
        for number in 0..10_000 {
            let name = format!("{number:0100}");
            inventory.expect(&ObjectRef { resource: resource.clone(), namespace: "shop".into(), name });
        }
        let stored = Inventory::read(&inventory.to_config_map("shop")).unwrap();
        assert_eq!((stored.places.len(), stored.expected().count()), (1, 0));
    }

    #[test]
    fn the_history_keeps_the_last_twenty_runs_of_both_names_in_order() {
        let mut renamed = Inventory::new(AppId::Tag("new".into()));
        renamed.history = (14..25).map(entry).collect();
        renamed.absorb_history((0..15).map(entry).collect());
        assert_eq!(renamed.history, Vec::from_iter((5..25).map(entry)));
    }
}
