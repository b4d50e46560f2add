//! Lists the differences between two versions of an object, and tells config changes from drift.

use std::collections::BTreeSet;

use serde_json::Value;

use super::lists::Entries;
use super::ownership::Place;
use crate::field_path::FieldPath;
use crate::schema::{Form, ListType, Schema, Shape};

/// One value that changes. Null stands for an absent one.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub path: FieldPath,
    /// The same place with list entries named by their keys, so that others' entries do not shift it.
    pub address: String,
    pub before: Value,
    pub after: Value,
    /// Whether the config has changed here since the record.
    pub configured: bool,
    /// Present if the live value is not what we left, with the field managers that hold it, if any do.
    pub drift: Option<Vec<String>>,
}

/// The versions that [`edits`] walks side by side.
#[derive(Clone, Copy)]
pub struct Versions<'a> {
    pub record: &'a Value,
    pub config: &'a Value,
    pub before: &'a Value,
    pub after: &'a Value,
}

impl<'a> Versions<'a> {
    fn map(self, step: impl Fn(&'a Value) -> &'a Value) -> Self {
        Self {
            record: step(self.record),
            config: step(self.config),
            before: step(self.before),
            after: step(self.after),
        }
    }
}

/// `blank_record` says that the record has only an outline, so that ownership must tell instead.
pub fn edits(schema: &Schema, versions: Versions, blank_record: bool) -> Vec<Edit> {
    let managed_fields = &versions.before["metadata"]["managedFields"];
    let mut walk =
        Walk { managed_fields, has_record: !versions.record.is_null(), blank_record, found: Vec::new() };
    walk.value(schema.root(), &Place::Root, FieldPath::default(), versions);
    walk.found
}

struct Walk<'a> {
    managed_fields: &'a Value,
    has_record: bool,
    blank_record: bool,
    found: Vec<Edit>,
}

impl Walk<'_> {
    fn value(&mut self, shape: Shape, place: &Place, path: FieldPath, versions: Versions) {
        let Versions { before, after, .. } = versions;
        if before == after {
            return;
        }
        let count = self.found.len();
        // Others may add to a map at any time, so even a new one counts as its entries.
        let is_shared =
            !matches!(shape.form(), Form::Struct { .. }) || shape.definition() == "meta.ObjectMeta";
        if before.is_object() && after.is_object()
            || is_shared && [before, after].iter().all(|side| side.is_object() || side.is_null())
        {
            let names: BTreeSet<_> =
                [before, after].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
            for name in names.into_iter().filter(|name| before[name] != after[name]) {
                self.value(
                    shape.child(name),
                    &Place::Field(place, name),
                    path.child(name.as_str()),
                    versions.map(|side| &side[name]),
                );
            }
        } else if let (Some(old), Some(new)) = (Entries::of(shape, before), Entries::of(shape, after)) {
            self.entries(shape, place, &path, versions, [old, new]);
        }
        if self.found.len() == count {
            self.note(place, path, versions);
        }
    }

    fn entries(
        &mut self,
        shape: Shape,
        place: &Place,
        path: &FieldPath,
        versions: Versions,
        [old, new]: [Entries; 2],
    ) {
        let [record, config] =
            [versions.record, versions.config].map(|side| Entries::of(shape, side).unwrap_or_default());
        let removed = old.iter().filter(|(_, key)| !new.has(key));
        for (position, key) in new.iter().chain(removed) {
            let versions = Versions {
                record: record.get(key),
                config: config.get(key),
                before: old.get(key),
                after: new.get(key),
            };
            match shape.list_type() {
                ListType::Keyed(names) => {
                    self.value(shape.item(), &Place::Entry(place, names, key), path.child(position), versions)
                }
                _ => self.value(shape.item(), &Place::Member(place, key[0]), path.child(position), versions),
            }
        }
        // Only the order of the config's own entries is ours to change.
        let order = |side: &Entries| {
            let ours = side.iter().filter(|(_, key)| old.has(key) && new.has(key) && config.has(key));
            ours.map(|(_, key)| Value::from_iter(key.iter().copied().cloned())).collect::<Value>()
        };
        let (record, before, after) = (order(&record), order(&old), order(&new));
        if before != after {
            self.note(
                place,
                path.clone(),
                Versions { record: &record, config: &after, before: &before, after: &after },
            );
        }
    }

    fn note(&mut self, place: &Place, path: FieldPath, Versions { record, config, before, after }: Versions) {
        let others = place.other_managers(self.managed_fields);
        let was_ours = self.has_record && !record.is_null();
        let is_touched = !others.is_empty() || before.is_null() && was_ours;
        let configured = match () {
            () if !self.has_record => true,
            () if self.blank_record && was_ours && !config.is_null() => !is_touched,
            () => record != config || !is_touched,
        };
        let is_drift = !configured || was_ours && is_touched && !self.blank_record && before != record;
        let (address, before, after) = (place.claim().to_string(), before.clone(), after.clone());
        self.found.push(Edit { path, address, before, after, configured, drift: is_drift.then_some(others) });
    }
}
