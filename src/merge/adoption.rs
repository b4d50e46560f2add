//! Counts another field manager's fields as kubemeld's, by adding them to the last-applied config.

use serde_json::{Map, Value};

use super::lists::Entries;
use super::ownership::{Owner, WalkPath};
use super::{Sides, special};
use crate::object::managers::is_us;
use crate::schema::{ListType, Schema, Shape};

/// The annotation and label that the server writes under its client's field manager.
const SERVERS_OWN: [&str; 2] = ["deprecated.daemonset.template.generation", "kubernetes.io/metadata.name"];

/// The built-in structs whose fields are valid without one another. Part of a probe, by contrast, is not
/// valid.
const DIVISIBLE: [&str; 7] = [
    "core.Affinity",
    "core.Capabilities",
    "core.Lifecycle",
    "core.PodDNSConfig",
    "core.PodSecurityContext",
    "core.ResourceRequirements",
    "core.SecurityContext",
];

/// Gives the last-applied config, plus each live field that the config lacks and that only `managers` own.
pub fn with_fields_of(schema: &Schema, sides: Sides, managers: &[String]) -> Value {
    let mut managed_fields = sides.live["metadata"]["managedFields"].clone();
    // What was applied to a Secret as `stringData` is held under that name, and stored as `data`.
    for set in managed_fields
        .as_array_mut()
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.get_mut("fieldsV1")?.as_object_mut())
    {
        if sides.live["kind"] == "Secret"
            && let Some(Value::Object(keys)) = set.get("f:stringData").cloned()
            && let Value::Object(data) = set.entry("f:data").or_insert(Map::new().into())
        {
            data.extend(keys);
        }
    }
    AdoptionWalk { managed_fields: &managed_fields, managers }.value(schema.root(), &WalkPath::Root, sides)
}

/// Whether a third writer has set a field in a struct that stays valid without its last-applied fields.
pub(super) fn is_shared(shape: Shape, walk_path: &WalkPath, sides: Sides, managed_fields: &Value) -> bool {
    let is_divisible = !shape.is_built_in() || DIVISIBLE.contains(&shape.type_name());
    is_divisible && has_a_third_writer(walk_path, sides, managed_fields)
}

/// Whether another field manager owns a field, at any depth, that the last-applied side lacks.
fn has_a_third_writer(walk_path: &WalkPath, sides: Sides, managed_fields: &Value) -> bool {
    sides.live.as_object().into_iter().flatten().any(|(name, live)| {
        let walk_path = WalkPath::Field(walk_path, name);
        match &sides.last_applied[name] {
            Value::Null => walk_path.owner(managed_fields) == Owner::Others,
            last_applied => {
                has_a_third_writer(&walk_path, Sides { last_applied, live, ..sides }, managed_fields)
            }
        }
    })
}

/// A walk through a live object that gathers the fields of the adopted `managers`.
struct AdoptionWalk<'a> {
    managed_fields: &'a Value,
    managers: &'a [String],
}

impl AdoptionWalk<'_> {
    fn is_adopted(&self, name: &str) -> bool {
        self.managers.iter().any(|manager| manager.eq_ignore_ascii_case(name))
    }

    /// Whether only adopted managers created this value or entry. Another writer may have added a field
    /// within it.
    fn is_created_by_adopted(&self, walk_path: &WalkPath) -> bool {
        let mut creators = walk_path.exact_owners(self.managed_fields);
        creators.retain(|(name, set)| (set.is_empty() || set.contains_key(".")) && !is_us(name));
        !creators.is_empty() && creators.iter().all(|(name, _)| self.is_adopted(name))
    }

    /// Gives the last-applied value with the adopted fields added, or null if there is neither.
    fn value(
        &self,
        shape: Shape,
        walk_path: &WalkPath,
        Sides { last_applied, config, live }: Sides,
    ) -> Value {
        if !walk_path.exact_owners(self.managed_fields).iter().any(|(name, _)| self.is_adopted(name)) {
            return last_applied.clone();
        }
        if let Some(fields) = live.as_object().filter(|fields| !fields.is_empty() && !shape.is_atomic()) {
            let mut all: Map<_, _> = last_applied.as_object().cloned().unwrap_or_default();
            let is_skipped = |name: &str| {
                SERVERS_OWN.contains(&name)
                    || special::is_filled_by_admission(shape, name)
                    || name == "status" && matches!(walk_path, WalkPath::Root)
            };
            for (name, live) in fields.iter().filter(|(name, _)| !is_skipped(name)) {
                let sides = Sides { last_applied: &last_applied[name], config: &config[name], live };
                let value = self.value(shape.child(name), &WalkPath::Field(walk_path, name), sides);
                all.extend((!value.is_null()).then(|| (name.clone(), value)));
            }
            return if all.is_empty() { last_applied.clone() } else { all.into() };
        }
        if let [Some(old), Some(ours), Some(all)] =
            [last_applied, config, live].map(|side| Entries::of(shape, side))
        {
            let entry = |key: &Vec<&Value>| {
                let sides = Sides { last_applied: old.get(key), config: ours.get(key), live: all.get(key) };
                match shape.list_type() {
                    ListType::Keyed(names) => {
                        self.entry(shape.item(), &WalkPath::Entry(walk_path, names, key), names, sides)
                    }
                    _ if self.is_created_by_adopted(&WalkPath::Member(walk_path, key[0])) => {
                        sides.live.clone()
                    }
                    _ => sides.last_applied.clone(),
                }
            };
            let gone = old.iter().filter(|(_, key)| !all.has(key)).map(|(_, key)| old.get(key).clone());
            let entries: Vec<_> =
                all.iter().map(|(_, key)| entry(key)).chain(gone).filter(|entry| !entry.is_null()).collect();
            return if entries.is_empty() { last_applied.clone() } else { entries.into() };
        }
        if last_applied.is_null() && config.is_null() && self.is_created_by_adopted(walk_path) {
            live.clone()
        } else {
            last_applied.clone()
        }
    }

    /// Adds the adopted fields to one entry of a keyed list, whose key fields are named by `keys`.
    fn entry(&self, shape: Shape, walk_path: &WalkPath, keys: &[String], sides: Sides) -> Value {
        if sides.last_applied.is_null() && sides.config.is_null() {
            return if self.is_created_by_adopted(walk_path) { sides.live.clone() } else { Value::Null };
        }
        let mut entry = self.value(shape, walk_path, sides);
        if let Value::Object(fields) = &mut entry {
            for name in keys.iter().filter(|name| !sides.config[name].is_null()) {
                fields.entry(name).or_insert(sides.config[name].clone());
            }
        }
        entry
    }
}
