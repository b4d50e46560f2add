//! Tells whether an object's secret values have been written since a plan was saved, with no value or digest of them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::diagnostic::list_some;
use crate::format::json::{entries, text};
use crate::object::{Object, secret};

/// What the server says of who has written some fields of a live object, and when.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LiveVersion {
    /// The fields that must stay as they are, each as its [`secret::field_name`].
    fields: BTreeSet<String>,
    uid: String,
    resource_version: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    generation: Option<i64>,
    /// The entries of `managedFields` that own any of `fields`.
    owners: BTreeSet<ManagerEntry>,
    /// The entries of `managedFields` that own none of `fields`.
    others: BTreeSet<ManagerEntry>,
}

/// An entry of `managedFields`, without its fields.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct ManagerEntry {
    manager: String,
    time: String,
}

impl LiveVersion {
    /// Takes the version of these `fields` of `live`.
    pub fn of(live: &Object, fields: BTreeSet<String>) -> Self {
        let mut owners = BTreeSet::new();
        let mut others = BTreeSet::new();
        for entry in entries(&live["metadata"]["managedFields"]) {
            let manager =
                ManagerEntry { manager: text(&entry["manager"]).into(), time: text(&entry["time"]).into() };
            if owns_any(&entry["fieldsV1"], "", &fields) {
                owners.insert(manager);
            } else {
                others.insert(manager);
            }
        }
        Self {
            fields,
            uid: live.metadata("uid").into(),
            resource_version: live.metadata("resourceVersion").into(),
            generation: live["metadata"]["generation"].as_i64(),
            owners,
            others,
        }
    }

    /// Says why the fields of `live` may not have the values that they had at this version.
    /// Gives `None` if they surely do.
    pub fn change_in(&self, live: &Object) -> Option<String> {
        let current = Self::of(live, self.fields.clone());
        if current.uid != self.uid {
            return Some("another object has taken its name".into());
        }
        if current.resource_version == self.resource_version {
            return None;
        }
        // The server raises the generation for any change to the spec.
        let is_within_spec = self.fields.iter().all(|field| field.starts_with("/spec/"));
        if is_within_spec && self.generation.is_some() && current.generation == self.generation {
            return None;
        }
        let new_owners = current.owners.difference(&self.owners);
        let writers = Vec::from_iter(new_owners.map(|entry| entry.manager.clone()));
        if !writers.is_empty() {
            return Some(format!("it has been written again by {}", list_some(&writers, 3)));
        }
        // An entry's time has only seconds, so a write that shows in no entry may be to any field.
        let is_write_to_other_fields = current.owners == self.owners && current.others != self.others;
        if is_write_to_other_fields { None } else { Some("it has been written again".into()) }
    }
}

/// Whether `field_set`, which is the part of a `fieldsV1` for the field `name`, has any of `fields`.
fn owns_any(field_set: &Value, name: &str, fields: &BTreeSet<String>) -> bool {
    let Some(members) = field_set.as_object() else { return false };
    if members.is_empty() {
        return !name.is_empty() && fields.iter().any(|field| secret::overlap(field, name));
    }
    members.iter().any(|(member, inner)| match member.strip_prefix("f:") {
        Some(key) => owns_any(inner, &format!("{name}/{key}"), fields),
        // The entries of a list have the list's field name, and the member `.` stands for no value.
        None => member != "." && owns_any(inner, name, fields),
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    /// Makes a live object whose `managedFields` have an entry for each of `writes`: a manager, a time and a
    /// key of `data`.
    fn live(resource_version: &str, writes: &[(&str, &str, &str)]) -> Object {
        let mut managed_fields = Vec::new();
        for (manager, time, key) in writes {
            let field_set = json!({"f:data": {".": {}, format!("f:{key}"): {}}});
            managed_fields.push(json!({"manager": manager, "time": time, "fieldsV1": field_set}));
        }
        let metadata =
            json!({"uid": "1", "resourceVersion": resource_version, "managedFields": managed_fields});
        Object(json!({"metadata": metadata}))
    }

    #[rstest]
    #[case::untouched("7", &[("us", "1", "pw")], None)]
    #[case::another_key("8", &[("us", "1", "pw"), ("them", "2", "ca")], None)]
    #[case::rotated_by_us("8", &[("us", "2", "pw")], Some("it has been written again by us"))]
    #[case::rotated_by_them("8", &[("them", "2", "pw")], Some("it has been written again by them"))]
    #[case::within_the_same_second("8", &[("us", "1", "pw")], Some("it has been written again"))]
    #[case::entries_cleared("8", &[], Some("it has been written again"))]
    fn only_a_write_to_the_fields_is_a_change(
        #[case] resource_version: &str,
        #[case] writes: &[(&str, &str, &str)],
        #[case] change: Option<&str>,
    ) {
        let saved = LiveVersion::of(&live("7", &[("us", "1", "pw")]), ["/data/pw".into()].into());
        assert_eq!(saved.change_in(&live(resource_version, writes)).as_deref(), change);
    }
}
