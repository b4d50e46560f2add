//! What one run stores in its app's inventory.
//!
//! Before the first write it adds every place that it will write to, so that a killed run leaks nothing. Only after
//! success does it take out the places that it has emptied.

use std::collections::{BTreeSet, HashSet};

use super::{AppId, Counts, ExpectedObject, Findings, HistoryEntry, Inventory, Outcome, Place};
use crate::object::origin::Origin;
use crate::object::{ObjectKey, ObjectRef, is_built_in};
use crate::plan::hooks::HookDigests;
use crate::plan::{Action, Plan, Planner, Purpose, Resolved, Step};

/// The change to one inventory.
#[derive(Clone)]
pub struct InventoryChange {
    pub app: AppId,
    /// The namespaces that may take the inventory, in the order in which they are tried.
    pub namespaces: Vec<String>,
    /// What the search for garbage has found, if the run collects any.
    pub findings: Option<Findings>,
    /// Whether the run deploys the whole config, and not only what `--target` selects.
    pub is_whole: bool,
    /// Whether the run deletes the app or a part of it, so that an inventory which expects nothing is removed.
    pub is_deletion: bool,
    /// The digests of the hooks that the run has planned with. It is `None` for a saved plan that does not tell them.
    pub hooks: Option<HookDigests>,
    /// Whether `--target` has left out a hook.
    lacks_hooks: bool,
    name: Option<String>,
    origin: Option<Origin>,
    former_apps: BTreeSet<AppId>,
    /// The configured objects that exist.
    existing: Vec<ObjectRef>,
    /// The objects that need not exist any more.
    dropped: Vec<ObjectKey>,
    /// The places of the configured objects and hooks.
    places: BTreeSet<Place>,
}

/// What a run has done to the objects of its plan.
#[derive(Default)]
pub struct Results {
    pub counts: Counts,
    /// The objects that the run has written or found in place, and has not deleted again in a rollback.
    pub written: HashSet<ObjectRef>,
    pub deleted: HashSet<ObjectKey>,
}

impl InventoryChange {
    /// Gives the change that goes with `plan`, or `None` if its config is no app.
    pub fn of(
        plan: &Plan,
        resolved: &Resolved,
        findings: Option<Findings>,
        planner: &Planner,
    ) -> Option<Self> {
        let destination = &planner.destination;
        let mut change = Self {
            app: destination.app.clone()?,
            namespaces: resolved.app_namespaces(&destination.namespace),
            is_whole: resolved.unselected.is_empty(),
            is_deletion: planner.options.purpose == Purpose::Delete || destination.is_retired,
            hooks: Some(HookDigests::of(&plan.schedule)),
            lacks_hooks: !resolved.hooks.left_out.is_empty(),
            name: None,
            origin: if plan.has_changes() { planner.noted_origin().cloned() } else { None },
            former_apps: destination.former_apps.clone(),
            existing: Vec::new(),
            dropped: findings.iter().flat_map(|findings| findings.dropped.clone()).collect(),
            places: resolved.places(),
            findings,
        };
        // A name that is only a path depends on the working directory, and is no reason to write.
        if destination.is_name_written || plan.has_changes() {
            change.name.clone_from(&destination.name);
        }
        for Step { desired, change: step_change, .. } in &plan.steps {
            if desired.grows_with.is_some() {
                change.dropped.push(desired.object_ref.key());
            } else if step_change.action() != Some(Action::Create) {
                change.existing.push(desired.object_ref.clone());
            }
        }
        // A run that deletes by a tag has no config to say where the app is.
        let deleted_namespaces = plan.deletions.iter().map(|deletion| &deletion.object_ref.namespace);
        if resolved.desired.is_empty()
            && let Some(first) = deleted_namespaces.filter(|namespace| !namespace.is_empty()).min()
        {
            change.namespaces.insert(0, first.clone());
        }
        for deletion in &plan.deletions {
            change.dropped.push(ObjectKey::of(&deletion.live));
            if deletion.live.is("", "Namespace") {
                change.namespaces.retain(|namespace| *namespace != deletion.object_ref.name);
            }
        }
        if planner.options.purpose == Purpose::Delete {
            change.dropped.extend(resolved.desired.iter().map(|desired| ObjectKey::of(desired.object())));
        }
        change.places.extend(plan.schedule.hook_state.as_ref().map(|state| Place::of(&state.object_ref)));
        Some(change)
    }

    /// Whether the run writes to a place where `inventory` would keep later runs from looking.
    pub fn is_needed_by(&self, inventory: &Inventory) -> bool {
        let lacks_a_place = self.places.iter().any(|place| !inventory.places.contains_key(place));
        inventory.searched.is_some() && lacks_a_place && !self.is_deletion
    }

    /// Brings `inventory` up to date with the config, as far as that needs no write to any other object.
    pub fn before_writing(&self, inventory: &mut Inventory) {
        if self.name.is_some() {
            inventory.name.clone_from(&self.name);
        }
        inventory.former_apps.extend(self.former_apps.iter().cloned());
        let found = self.findings.iter().flat_map(|findings| &findings.places);
        for place in self.places.iter().chain(found) {
            inventory.add_place(place.clone());
        }
        if let Some(Findings { searched: Some(searched), .. }) = &self.findings {
            inventory.searched = Some(searched.clone());
        }
        for object_ref in &self.existing {
            inventory.expect(object_ref);
        }
    }

    /// Adds to `inventory` what the run has done. `entry` is the run's own in the history.
    pub fn after_writing(&self, inventory: &mut Inventory, results: &Results, entry: &HistoryEntry) {
        // A run that has no lock may have been overtaken by another, whose objects it knows nothing of.
        let later_runs = inventory.history.iter().skip_while(|logged| logged.id != entry.id).skip(1).count();
        for object_ref in &results.written {
            inventory.expect(object_ref);
        }
        self.before_writing(inventory);
        inventory.forget(&results.deleted);
        inventory.log(entry.clone());
        if later_runs > 0 {
            return;
        }
        let has_succeeded = entry.outcome == Outcome::Succeeded;
        // Only this origin keeps an older commit from bringing back what the run has collected.
        if self.is_whole && !self.is_deletion && (has_succeeded || !results.deleted.is_empty()) {
            inventory.origin.clone_from(&self.origin);
        }
        if !has_succeeded {
            return;
        }
        inventory.forget(&self.dropped);
        if !self.is_deletion {
            inventory.hooks = self.hooks_after(inventory.hooks.take());
        }
        if let Some(findings) = self.findings.as_ref().filter(|findings| findings.is_complete) {
            self.remove_emptied_places(inventory, findings, results);
        }
    }

    /// The digests of the app's hooks after this run, if they are all known. `earlier` has those from before it.
    fn hooks_after(&self, earlier: Option<HookDigests>) -> Option<HookDigests> {
        if self.lacks_hooks && earlier.is_none() {
            return None;
        }
        Some(self.hooks.as_ref()?.after(earlier.unwrap_or_default(), self.lacks_hooks))
    }

    /// Takes out each place that the search has seen whole, and in which nothing of the app is left.
    fn remove_emptied_places(&self, inventory: &mut Inventory, findings: &Findings, results: &Results) {
        let mut occupied = self.places.clone();
        let mut has_leftovers = false;
        for key in &findings.leftovers {
            let is_left = !results.deleted.contains(key);
            has_leftovers |= is_left;
            // A custom resource may take its operator a while to delete, and the next run must know if it is still there.
            if is_left || !is_built_in(&key.group) {
                occupied.insert(Place::of_key(key));
            }
        }
        inventory.places.retain(|place, expected| {
            !expected.names.is_empty() || occupied.contains(place) || !findings.places.contains(place)
        });
        if !has_leftovers {
            inventory.former_apps.clear();
        }
    }

    /// Whether `inventory` must leave `namespace` after a successful run, since the app has.
    pub fn moves_out_of(&self, namespace: &str, inventory: &Inventory) -> bool {
        if self.namespaces.is_empty() || self.namespaces.iter().any(|own| own == namespace) {
            return false;
        }
        // A config of cluster-wide objects has only the run's namespace, which may differ from user to user.
        let has_a_namespace = self.places.iter().any(|place| !place.namespace.is_empty());
        let is_still_used = inventory.expected().any(|expected| expected.key.namespace == namespace);
        has_a_namespace && !is_still_used
    }

    /// Gives `inventory` as it should be after a run with no change.
    pub fn without_writing(&self, inventory: &Inventory) -> Inventory {
        let mut after = inventory.clone();
        self.before_writing(&mut after);
        after.forget(&self.dropped);
        after
    }

    /// Whether nothing is left for `inventory` to tell, once this change has been made to it.
    pub fn removes(&self, inventory: &Inventory) -> bool {
        self.is_deletion && inventory.expected().next().is_none()
    }

    /// Lists the objects that `inventory` expects, that have left the config, and that the search has not found.
    pub fn dropped_and_unseen(&self, inventory: &Inventory) -> Vec<ExpectedObject> {
        let mut unseen = HashSet::<_>::from_iter(&self.dropped);
        for key in self.findings.iter().flat_map(|findings| &findings.leftovers) {
            unseen.remove(key);
        }
        if unseen.is_empty() {
            return Vec::new();
        }
        inventory.expected().filter(|expected| unseen.contains(&expected.key)).collect()
    }

    /// Lists the objects that `inventory` expects and the config lacks, if the run has not searched for garbage.
    pub fn unchecked(&self, inventory: &Inventory, results: &Results) -> Vec<ExpectedObject> {
        if self.findings.is_some() || !self.is_whole {
            return Vec::new();
        }
        let mut known =
            HashSet::<_>::from_iter(self.existing.iter().chain(&results.written).map(ObjectRef::key));
        known.extend(self.dropped.iter().cloned());
        inventory.expected().filter(|expected| !known.contains(&expected.key)).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use rstest::rstest;

    use super::*;
    use crate::object::ApiResource;
    use crate::plan::app::{FullSearch, RunInfo};

    /// Makes the reference for `Kind/name`, in the namespace `shop`.
    fn reference(text: &str) -> ObjectRef {
        let (kind, name) = text.split_once('/').unwrap();
        let api_version = if kind == "Widget" { "example.com/v1" } else { "v1" };
        let resource = Arc::new(ApiResource::guessed(api_version, kind));
        ObjectRef { resource, namespace: "shop".into(), name: name.into() }
    }

    fn references(words: &str) -> impl Iterator<Item = ObjectRef> {
        words.split_whitespace().map(reference)
    }

    fn deployed(objects: &str) -> Inventory {
        let mut inventory = Inventory::new(AppId::Tag("shop".into()));
        inventory.searched =
            Some(FullSearch { apps: BTreeSet::new(), namespaces: None, forbidden: Vec::new() });
        references(objects).for_each(|object_ref| inventory.expect(&object_ref));
        inventory
    }

    /// The change of a run that keeps `Secret/a`, creates `Service/new`, and has dropped and found `garbage`.
    fn change(garbage: &str) -> InventoryChange {
        let keys = Vec::from_iter(references(garbage).map(|object_ref| object_ref.key()));
        let places = keys.iter().map(Place::of_key).collect();
        InventoryChange {
            hooks: None,
            lacks_hooks: false,
            app: AppId::Tag("shop".into()),
            namespaces: Vec::new(),
            findings: Some(Findings {
                places,
                is_complete: true,
                leftovers: keys.clone(),
                ..Findings::default()
            }),
            is_whole: true,
            is_deletion: false,
            name: None,
            origin: None,
            former_apps: BTreeSet::new(),
            existing: references("Secret/a").collect(),
            dropped: keys,
            places: references("Secret/a Service/new").map(|object_ref| Place::of(&object_ref)).collect(),
        }
    }

    fn entry(id: &str, outcome: Outcome) -> HistoryEntry {
        HistoryEntry { id: id.into(), run: RunInfo::default(), outcome, counts: Counts::default() }
    }

    /// Writes each place as its kind, with the names that are expected there.
    fn outline(inventory: &Inventory) -> String {
        let places =
            inventory.places.iter().map(|(place, expected)| format!("{}{:?}", place.kind, expected.names));
        Vec::from_iter(places).join(" ").replace('"', "")
    }

    #[test]
    fn before_the_first_write_every_place_is_listed_and_only_what_exists_is_expected() {
        let mut inventory = deployed("Secret/a Pod/old");
        assert!(change("Pod/old").is_needed_by(&inventory));
        change("Pod/old").before_writing(&mut inventory);
        assert_eq!(outline(&inventory), "Pod{old} Secret{a} Service{}");
        assert!(!change("Pod/old").is_needed_by(&inventory));
    }

    #[rstest]
    #[case::collected("Pod/old", "Pod/old", Outcome::Succeeded, "Secret{a} Service{new}")]
    #[case::spared("Pod/old", "", Outcome::Succeeded, "Pod{} Secret{a} Service{new}")]
    #[case::one_of_two("Pod/old Pod/kept", "Pod/old", Outcome::Succeeded, "Pod{} Secret{a} Service{new}")]
    #[case::failed("Pod/old", "Pod/old", Outcome::Failed, "Pod{} Secret{a} Service{new}")]
    #[case::rolled_back("Pod/old", "", Outcome::RolledBack, "Pod{old} Secret{a} Service{new}")]
    #[case::custom("Widget/old", "Widget/old", Outcome::Succeeded, "Secret{a} Service{new} Widget{}")]
    fn a_place_is_taken_out_only_once_it_is_known_to_be_empty(
        #[case] garbage: &str,
        #[case] deleted: &str,
        #[case] outcome: Outcome,
        #[case] expected: &str,
    ) {
        let mut inventory = deployed(garbage);
        let results = Results {
            written: references("Service/new").collect(),
            deleted: references(deleted).map(|object_ref| object_ref.key()).collect(),
            ..Results::default()
        };
        change(garbage).after_writing(&mut inventory, &results, &entry("ours", outcome));
        assert_eq!(outline(&inventory), expected);
    }

    #[test]
    fn a_run_that_another_has_overtaken_takes_out_no_place() {
        let mut inventory = deployed("Pod/old");
        inventory.log(entry("ours", Outcome::Unfinished));
        inventory.log(entry("theirs", Outcome::Unfinished));
        let results = Results { deleted: [reference("Pod/old").key()].into(), ..Results::default() };
        change("Pod/old").after_writing(&mut inventory, &results, &entry("ours", Outcome::Succeeded));
        assert_eq!(outline(&inventory), "Pod{} Secret{a} Service{}");
    }
}
