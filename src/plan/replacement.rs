//! Objects that take the place of a live one whole.

use serde_json::Value;

use super::Desired;
use crate::format::field_path::FieldPath;
use crate::format::json::entries;
use crate::merge;
use crate::object::Object;

const JOB_GENERATED: [&[&str]; 6] = [
    &["metadata", "annotations", "batch.kubernetes.io/job-tracking"],
    &["spec", "selector"],
    &["spec", "template", "metadata", "labels", "batch.kubernetes.io/controller-uid"],
    &["spec", "template", "metadata", "labels", "batch.kubernetes.io/job-name"],
    &["spec", "template", "metadata", "labels", "controller-uid"],
    &["spec", "template", "metadata", "labels", "job-name"],
];
const CLAIM_GENERATED: [&[&str]; 2] = [&["spec", "volumeName"], &["spec", "storageClassName"]];

/// Sets the field at `path`, unless it is set.
fn fill_in(target: &mut Value, path: &[&str], value: &Value) {
    match path.split_first() {
        None if target.is_null() => *target = value.clone(),
        Some((key, rest)) if target.is_null() || target.is_object() => fill_in(&mut target[key], rest, value),
        _ => {}
    }
}

impl Desired {
    /// The config alone, addressed to this version of the live object.
    pub(super) fn in_place_of(&self, config: &Value, live: &Object) -> Object {
        let mut whole = merge::fresh(&self.schema, config);
        for field in ["uid", "resourceVersion"] {
            whole.metadata_mut().insert(field.into(), live.metadata(field).into());
        }
        // The server filled these in, and refuses to see them go.
        let generated: &[_] = match (live.group(), live.kind()) {
            ("batch", "Job") if live["spec"]["manualSelector"] != true => &JOB_GENERATED,
            ("", "PersistentVolumeClaim") => &CLAIM_GENERATED,
            _ => &[],
        };
        for path in generated {
            if let Some(value) = FieldPath::keys(path).lookup(live) {
                fill_in(&mut whole, path, value);
            }
        }
        // Kubernetes' own finalizers guard volumes in use and load balancers.
        let configured = entries(&whole["metadata"]["finalizers"]);
        let is_guard = |name: &&Value| name.as_str().is_some_and(|name| name.contains("kubernetes.io/"));
        let guards = entries(&live["metadata"]["finalizers"]).iter().filter(is_guard);
        let finalizers: Vec<_> =
            configured.iter().chain(guards.filter(|name| !configured.contains(name))).cloned().collect();
        if !finalizers.is_empty() {
            whole.metadata_mut().insert("finalizers".into(), finalizers.into());
        }
        // Where status is no subresource, leaving it out would erase it.
        if let Some(status) = live.get("status") {
            whole["status"] = status.clone();
        }
        whole
    }
}
