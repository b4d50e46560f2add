//! Restarts a workload when the data that it uses changes, if it asks for that with `kubemeld/restart-on-change`.
//!
//! The workload keeps a digest of the data that its pods have started with. Any later run that finds other data
//! restarts it, so neither a kill nor `--target` loses the restart.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::hooks::is_hook;
use super::{Desired, Mode};
use crate::base::digest::sha256;
use crate::merge::Edit;
use crate::object::uses::{self, Use};
use crate::object::{Object, ObjectRef};

pub const RESTART_ON_CHANGE: &str = "kubemeld/restart-on-change";
/// The annotation of a pod template that counts the restarts.
pub const RESTARTS: &str = "kubemeld/restarts";
/// The annotation of a workload that has its [`UsedData`], as JSON.
pub const USED_DATA: &str = "kubemeld/used-data";
/// The version of that format.
const VERSION: u32 = 1;

/// What the pods of a workload have started with.
#[derive(Default, Serialize, Deserialize)]
struct UsedData {
    version: u32,
    restarts: u32,
    /// A digest for each ConfigMap and Secret, by `Kind/name`.
    digests: BTreeMap<String, String>,
}

/// What a planner knows of the restarts of its config.
#[derive(Clone, Default)]
pub struct Restarts {
    /// The live ConfigMaps and Secrets of the one workload that is being planned, once those have been read.
    pub sources: Option<Arc<HashMap<ObjectRef, Object>>>,
    /// The count of restarts that each workload is to reach, since the plan changes its data.
    planned: Arc<Mutex<HashMap<ObjectRef, u32>>>,
}

/// Whether the object is a workload that asks to be restarted.
pub fn is_wanted_by(desired: &Desired) -> bool {
    desired.object().annotation(RESTART_ON_CHANGE) == Some("true") && desired.mode != Mode::Patch
}

/// Whether a change to the pod template of `object` replaces its pods.
pub fn is_possible_for(object: &Object) -> bool {
    let keeps_its_pods = ["Job", "ReplicaSet", "ReplicationController"].contains(&object.kind());
    object["spec"]["template"]["spec"]["containers"].is_array() && !keeps_its_pods
}

/// Whether `edit` raises the count of restarts, which no config has and which is no drift either.
pub(super) fn is_restart(edit: &Edit) -> bool {
    edit.address.starts_with("spec.template.metadata.annotations")
        && (edit.path.names().last() == Some(RESTARTS)
            || (edit.before.is_null() && edit.after.get(RESTARTS).is_some()))
}

impl Restarts {
    /// Notes that the workload `live` is to restart, since the plan changes data that it uses.
    pub fn plan(&self, object_ref: &ObjectRef, live: &Object) {
        self.planned.lock().insert(object_ref.clone(), UsedData::of(live).restarts.saturating_add(1));
    }

    /// Gives `object`, which is to be written for `desired`, its two annotations. `live` is null if it does not exist.
    pub(super) fn annotate(&self, desired: &Desired, live: &Object, object: &mut Object) {
        let Some(sources) = &self.sources else {
            if !is_wanted_by(desired) && desired.mode != Mode::Patch {
                object.remove_annotation(USED_DATA);
            }
            return;
        };
        let before = UsedData::of(live);
        let present = digests(desired.object(), sources, before.restarts);
        let has_changed = |(name, digest)| before.digests.get(name).is_some_and(|old| old != digest);
        let mut restarts = before.restarts;
        if present.iter().any(has_changed) {
            restarts = restarts.saturating_add(1);
        }
        restarts = restarts.max(self.planned.lock().get(&desired.object_ref).copied().unwrap_or(0));

        let mut after =
            UsedData { version: VERSION, restarts, digests: digests(desired.object(), sources, restarts) };
        // The pods keep what they have from a missing source. When it is back, its old digest differs.
        for name in missing_sources(desired.object(), sources) {
            let old = before.digests.get(&name).cloned();
            after.digests.extend(old.map(|digest| (name, digest)));
        }
        object.set_annotation(USED_DATA, json!(after).to_string());
        if restarts > 0
            && let Some(template) =
                object.pointer_mut("/spec/template").filter(|template| template.is_object())
        {
            let mut annotated = Object(template.take());
            annotated.set_annotation(RESTARTS, restarts.to_string());
            *template = annotated.0;
        }
    }

    /// Annotates what a merge has made of `live`, which is `None` for no change.
    pub(super) fn add_to_merge(&self, desired: &Desired, live: &Object, merged: &mut Option<Object>) {
        if self.sources.is_none() && live.annotation(USED_DATA).is_none() {
            return;
        }
        let mut object = merged.take().unwrap_or_else(|| live.clone());
        self.annotate(desired, live, &mut object);
        if object != *live || desired.mode == Mode::Replace {
            *merged = Some(object);
        }
    }
}

impl UsedData {
    /// Reads the annotation of `live`. Without one, the pods count as having started with the present data.
    fn of(live: &Object) -> Self {
        let stored = live.annotation(USED_DATA).and_then(|text| serde_json::from_str(text).ok());
        let count = &live["spec"]["template"]["metadata"]["annotations"][RESTARTS];
        stored.unwrap_or_else(|| Self {
            restarts: count.as_str().and_then(|count| count.parse().ok()).unwrap_or(0),
            ..Self::default()
        })
    }
}

/// Gives a digest of what `workload` gets from each of its sources, except the [`missing_sources`].
///
/// Each is salted with the source's UID, which is random and is nowhere in the workload. So no value can be guessed from it.
/// It has the count of `restarts` too, so that it does not show when a value comes back.
fn digests(
    workload: &Object,
    sources: &HashMap<ObjectRef, Object>,
    restarts: u32,
) -> BTreeMap<String, String> {
    let absent = Object::default();
    let mut contents = BTreeMap::<_, (&str, BTreeMap<&String, &Value>)>::new();
    for used in uses::with_data(workload) {
        let source = sources.get(&used.object_ref(workload.namespace())).unwrap_or(&absent);
        // A hook is created anew, with another UID, whenever anything changes.
        if !is_hook(source) {
            let (_, data) =
                contents.entry(name_of(&used)).or_insert((source.metadata("uid"), BTreeMap::new()));
            data.extend(used.data_in(source));
        }
    }
    for name in missing_sources(workload, sources) {
        contents.remove(&name);
    }
    let digest = |content| sha256(json!([restarts, content]).to_string())[..16].to_owned();
    contents.into_iter().map(|(name, content)| (name, digest(content))).collect()
}

/// Names the sources that `workload` requires, and that do not exist. No new pod could start, so they cause no restart.
fn missing_sources(workload: &Object, sources: &HashMap<ObjectRef, Object>) -> Vec<String> {
    let is_missing =
        |used: &&Use| !used.is_optional && !sources.contains_key(&used.object_ref(workload.namespace()));
    uses::with_data(workload).iter().filter(is_missing).map(name_of).collect()
}

fn name_of(used: &Use) -> String {
    format!("{}/{}", used.kind, used.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_sample_opens_whole() {
        let sample = include_str!("../../testdata/used-data-v1.json");
        let mut live = Object(json!({}));
        live.set_annotation(USED_DATA, sample);
        assert_eq!(json!(UsedData::of(&live)), sample.parse::<Value>().unwrap());
    }
}
