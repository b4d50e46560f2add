//! Finds who last wrote a live value, by the object's `managedFields`.

use std::fmt;

use serde_json::{Map, Value, json};

use crate::format::field_path::FieldPath;
use crate::format::json::{entries, text};
use crate::object::Object;
use crate::object::managers::{MANAGER, is_us};

/// The path from an object's root to a value, kept on the stack while the merge descends.
pub enum WalkPath<'a> {
    Root,
    Field(&'a WalkPath<'a>, &'a str),
    /// An entry of a keyed list, with the names and values of its key.
    Entry(&'a WalkPath<'a>, &'a [String], &'a [&'a Value]),
    /// A value of a set.
    Member(&'a WalkPath<'a>, &'a Value),
}

/// Who owns a field, according to `managedFields`.
#[derive(Debug, PartialEq)]
pub enum Owner {
    /// Only kubemeld or kubecfg owns the field.
    Us,
    /// At least one other field manager owns the field.
    Others,
    /// No client wrote the field, so the server did.
    Nobody,
    /// The object has no `managedFields`.
    Unknown,
}

/// A path as `managedFields` spells it: `f:spec`, `f:ports`, `k:{"port":80}`.
#[derive(Clone, Debug, PartialEq)]
pub struct ManagedPath(Vec<String>);

impl WalkPath<'_> {
    pub fn managed_path(&self) -> ManagedPath {
        let (parent, step) = match self {
            Self::Root => return ManagedPath(Vec::new()),
            Self::Field(parent, name) => (parent, format!("f:{name}")),
            Self::Member(parent, value) => (parent, format!("v:{value}")),
            Self::Entry(parent, names, values) => {
                let key = names.iter().zip(*values).filter(|(_, value)| !value.is_null());
                (
                    parent,
                    format!(
                        "k:{}",
                        key.map(|(name, value)| (name.clone(), (*value).clone())).collect::<Value>()
                    ),
                )
            }
        };
        let mut managed_path = parent.managed_path();
        managed_path.0.push(step);
        managed_path
    }

    /// Lists the field managers that own this field. If one owns it exactly, those that own a whole parent
    /// don't count.
    fn managers<'v>(&self, managed_fields: &'v Value) -> Vec<&'v str> {
        let managed_path = self.managed_path();
        let reach =
            |entry: &'v Value| Some((managed_path.reach(&entry["fieldsV1"])?, text(&entry["manager"])));
        let reaches: Vec<_> = entries(managed_fields).iter().filter_map(reach).collect();
        let deepest = reaches.iter().map(|(depth, _)| *depth).max();
        reaches.into_iter().filter(|(depth, _)| Some(*depth) == deepest).map(|(_, manager)| manager).collect()
    }

    /// Lists the field managers whose sets have exactly this path, each with what it owns below the path.
    pub fn exact_owners<'v>(&self, managed_fields: &'v Value) -> Vec<(&'v str, &'v Map<String, Value>)> {
        let managed_path = self.managed_path();
        let exact_owner = |entry: &'v Value| {
            let mut set = entry["fieldsV1"].as_object()?;
            for step in &managed_path.0 {
                set = set.get(spelling(set, step)?)?.as_object()?;
            }
            Some((text(&entry["manager"]), set))
        };
        entries(managed_fields).iter().filter_map(exact_owner).collect()
    }

    /// Whether only kubemeld or kubecfg has exactly this path in its set. An empty set at a parent does not
    /// count: it is also what is left when another writer has removed the last field.
    pub fn is_ours_alone(&self, managed_fields: &Value) -> bool {
        let exact_owners = self.exact_owners(managed_fields);
        !exact_owners.is_empty() && exact_owners.iter().all(|(name, _)| is_us(name))
    }

    /// Lists the field managers other than kubemeld and kubecfg that own this field, sorted and each once.
    pub fn other_managers(&self, managed_fields: &Value) -> Vec<String> {
        let mut others: Vec<_> =
            self.managers(managed_fields).into_iter().filter(|name| !is_us(name)).map(String::from).collect();
        others.sort();
        others.dedup();
        others
    }

    pub fn owner(&self, managed_fields: &Value) -> Owner {
        match &self.managers(managed_fields)[..] {
            [] if entries(managed_fields).is_empty() => Owner::Unknown,
            [] => Owner::Nobody,
            managers if managers.iter().all(|name| is_us(name)) => Owner::Us,
            _ => Owner::Others,
        }
    }
}

/// Whether no client has written `field` of `live`, so that admission has. A path through a list counts as written.
pub fn is_unowned(field: &FieldPath, live: &Object) -> bool {
    let path = ManagedPath(field.names().map(|name| format!("f:{name}")).collect());
    let managers = entries(&live["metadata"]["managedFields"]);
    path.0.len() == field.0.len()
        && !managers.is_empty()
        && managers.iter().all(|entry| path.reach(&entry["fieldsV1"]).is_none())
}

/// Writes the path as `spec.ports[{"port":80}].name`.
impl fmt::Display for ManagedPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let step = |step: &String| match step.strip_prefix("f:") {
            Some(name) => FieldPath::keys(&[name]).rooted()[1..].to_owned(),
            None => format!("[{}]", &step[2..]),
        };
        f.write_str(self.0.iter().map(step).collect::<String>().trim_start_matches('.'))
    }
}

/// Finds how `fields` spells `step`. Go escapes some characters in a key that kubemeld doesn't.
fn spelling<'a>(fields: &'a Map<String, Value>, step: &'a str) -> Option<&'a str> {
    let key = |step: &str| serde_json::from_str::<Value>(step.strip_prefix("k:")?).ok();
    if fields.contains_key(step) {
        return Some(step);
    }
    let wanted = key(step)?;
    fields.keys().find(|other| key(other).as_ref() == Some(&wanted)).map(String::as_str)
}

impl ManagedPath {
    /// Gives the depth at which a field set owns this path, itself or as part of an atomic value.
    fn reach(&self, mut set: &Value) -> Option<usize> {
        for (depth, step) in self.0.iter().enumerate() {
            let fields = set.as_object()?;
            if fields.is_empty() {
                return (depth > 0).then_some(depth);
            }
            set = &fields[spelling(fields, step)?];
        }
        Some(self.0.len())
    }

    /// Moves this field from its other managers to kubemeld. A PUT takes over only what it changes, so a
    /// server default under another manager's name would look like drift for ever.
    pub fn take_over(&self, object: &mut Object) {
        let ours = json!({"manager": MANAGER, "operation": "Update", "apiVersion": object.api_version(), "fieldsType": "FieldsV1"});
        let Some(Value::Array(managers)) = object.metadata_mut().get_mut("managedFields") else {
            return;
        };
        let is_ours = |entry: &Value| {
            ["manager", "operation", "apiVersion", "subresource"].iter().all(|key| entry[key] == ours[key])
        };
        let sets = managers.iter_mut().filter_map(|entry| entry.get_mut("fieldsV1"));
        let Some(taken) = sets.filter_map(|set| remove(set, &self.0)).last() else {
            return;
        };
        if !managers.iter().any(is_ours) {
            managers.push(ours.clone());
        }
        if let Some(entry) = managers.iter_mut().find(|entry| is_ours(entry)) {
            *self.0.iter().fold(&mut entry["fieldsV1"], |set, step| {
                if !set.is_object() {
                    *set = json!({});
                }
                &mut set[step]
            }) = taken;
        }
    }
}

/// Removes the subtree at `path`, and any parent that this empties, since an empty set would own the parent
/// whole.
fn remove(set: &mut Value, path: &[String]) -> Option<Value> {
    let (step, rest) = path.split_first()?;
    let fields = set.as_object_mut()?;
    let step = spelling(fields, step)?.to_owned();
    if rest.is_empty() {
        return fields.remove(&step);
    }
    let taken = remove(fields.get_mut(&step)?, rest)?;
    if fields[&step] == json!({}) {
        fields.remove(&step);
    }
    Some(taken)
}
