//! Tells whether an object's secret values have been written since a plan was saved, with no value or digest of them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::diagnostic::list_some;
use crate::format::json::{entries, text};
use crate::object::{Object, secret};

/// What the server says of who has written a live object, and when.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LiveVersion {
    /// The fields that must stay as they are, by [`secret::field_name`].
    fields: BTreeSet<String>,
    uid: String,
    resource_version: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    generation: Option<i64>,
    /// The entries of `managedFields` that own any of `fields`.
    owners: BTreeSet<Manager>,
    /// The other entries.
    others: BTreeSet<Manager>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Manager {
    manager: String,
    time: String,
}

impl LiveVersion {
    pub fn of(live: &Object, fields: BTreeSet<String>) -> Self {
        let mut owners = BTreeSet::new();
        let mut others = BTreeSet::new();
        for entry in entries(&live["metadata"]["managedFields"]) {
            let manager =
                Manager { manager: text(&entry["manager"]).into(), time: text(&entry["time"]).into() };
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

    /// Why the fields of `live` may not have the values that they had at this version. `None` if they do.
    pub fn change_in(&self, live: &Object) -> Option<String> {
        let now = Self::of(live, self.fields.clone());
        if now.uid != self.uid {
            return Some("another object has taken its name".into());
        }
        if now.resource_version == self.resource_version {
            return None;
        }
        // The server raises the generation for any change to the spec.
        let is_within_spec = self.fields.iter().all(|field| field.starts_with("/spec/"));
        if is_within_spec && self.generation.is_some() && now.generation == self.generation {
            return None;
        }
        let writers = Vec::from_iter(now.owners.difference(&self.owners).map(|entry| entry.manager.clone()));
        if !writers.is_empty() {
            return Some(format!("it has been written again by {}", list_some(&writers, 3)));
        }
        // A time has only seconds, so a write that shows in no entry may be anyone's.
        let is_someone_elses = now.owners == self.owners && now.others != self.others;
        if is_someone_elses { None } else { Some("it has been written again".into()) }
    }
}

/// Whether a set of managed fields, which lies at the field `name`, has any of `fields`.
fn owns_any(set: &Value, name: &str, fields: &BTreeSet<String>) -> bool {
    let Some(members) = set.as_object() else { return false };
    if members.is_empty() {
        return !name.is_empty() && fields.iter().any(|field| secret::overlap(field, name));
    }
    members.iter().any(|(member, inner)| match member.strip_prefix("f:") {
        Some(key) => owns_any(inner, &format!("{name}/{key}"), fields),
        // A list's entries have the list's name, and `.` stands for no value.
        None => member != "." && owns_any(inner, name, fields),
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    /// `writes` has a manager, a time and a key of `data` for each entry.
    fn live(resource_version: &str, writes: &[(&str, &str, &str)]) -> Object {
        let entry = |(manager, time, key): &(&str, &str, &str)| json!({"manager": manager, "time": time, "fieldsV1": {"f:data": {".": {}, format!("f:{key}"): {}}}});
        let managed_fields = Value::from_iter(writes.iter().map(entry));
        Object(
            json!({"metadata": {"uid": "1", "resourceVersion": resource_version, "managedFields": managed_fields}}),
        )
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
