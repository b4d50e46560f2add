//! Makes the object that `replace` sends: the config, with no more of the live object than the server needs.

use serde_json::Value;

use crate::format::field_path::FieldPath;
use crate::format::json::entries;
use crate::merge;
use crate::object::Object;
use crate::schema::Schema;

/// The fields that the server fills in on a Job, unless the Job has a manual selector.
const JOB_GENERATED: [&[&str]; 6] = [
    &["metadata", "annotations", "batch.kubernetes.io/job-tracking"],
    &["spec", "selector"],
    &["spec", "template", "metadata", "labels", "batch.kubernetes.io/controller-uid"],
    &["spec", "template", "metadata", "labels", "batch.kubernetes.io/job-name"],
    &["spec", "template", "metadata", "labels", "controller-uid"],
    &["spec", "template", "metadata", "labels", "job-name"],
];
/// The fields that the server fills in on a PersistentVolumeClaim.
const CLAIM_GENERATED: [&[&str]; 2] = [&["spec", "volumeName"], &["spec", "storageClassName"]];

/// Makes the object that takes the place of this very version of `live`.
pub(super) fn of(schema: &Schema, config: &Value, live: &Object) -> Object {
    let mut replacement = merge::fresh(schema, config);
    for field in ["uid", "resourceVersion"] {
        replacement.metadata_mut().insert(field.into(), live.metadata(field).into());
    }
    keep_generated_fields(&mut replacement, live);
    keep_kubernetes_finalizers(&mut replacement, live);
    // Where status is no subresource, leaving it out would erase it.
    if let Some(status) = live.get("status") {
        replacement["status"] = status.clone();
    }
    replacement
}

/// Keeps the fields that the server has filled in, and that it does not let an update remove.
fn keep_generated_fields(replacement: &mut Object, live: &Object) {
    let generated: &[_] = match (live.group(), live.kind()) {
        ("batch", "Job") if live["spec"]["manualSelector"] != true => &JOB_GENERATED,
        ("", "PersistentVolumeClaim") => &CLAIM_GENERATED,
        _ => &[],
    };
    for path in generated {
        if let Some(value) = FieldPath::keys(path).lookup(live) {
            set_if_absent(replacement, path, value);
        }
    }
}

/// Keeps Kubernetes' own finalizers, which protect load balancers and the volumes that are in use.
fn keep_kubernetes_finalizers(replacement: &mut Object, live: &Object) {
    let configured = entries(&replacement["metadata"]["finalizers"]);
    let mut finalizers = configured.to_vec();
    for finalizer in entries(&live["metadata"]["finalizers"]) {
        let is_kubernetes_own = finalizer.as_str().is_some_and(|name| name.contains("kubernetes.io/"));
        if is_kubernetes_own && !configured.contains(finalizer) {
            finalizers.push(finalizer.clone());
        }
    }
    if !finalizers.is_empty() {
        replacement.metadata_mut().insert("finalizers".into(), finalizers.into());
    }
}

/// Sets the field at `path` within `parent`, unless it is set.
pub(super) fn set_if_absent(parent: &mut Value, path: &[&str], value: &Value) {
    match path.split_first() {
        None if parent.is_null() => *parent = value.clone(),
        Some((key, rest)) if parent.is_null() || parent.is_object() => {
            set_if_absent(&mut parent[key], rest, value);
        }
        _ => {}
    }
}
