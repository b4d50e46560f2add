//! Keeps the checksums of ConfigMaps and Secrets that a chart puts in a pod template, so that a change
//! restarts the pods.
//!
//! A checksum that covers a generated value differs at each rendering, so it cannot show a real change. Instead, each
//! real change puts a new [`REVISION`] on the ConfigMap or Secret, and the checksum is made from those revisions.
//! Such a checksum holds no digest of a secret value, and still changes if a run is killed between the two writes.

use serde_json::Value;

use super::RenderedObject;
use super::fields::GeneratedField;
use crate::base::digest::sha256;
use crate::format::field_path::FieldPath;
use crate::format::json::text;
use crate::object::{Object, REVISION};
use crate::plan::hooks::is_hook;
use crate::plan::last_applied::LastApplied;

/// A generated annotation or label in the pod template of a workload.
pub struct Checksum {
    /// The position of the workload in the config.
    pub workload: usize,
    pub field: GeneratedField,
}

/// Whether `path` leads to an annotation or a label of a pod template.
pub fn is_in_pod_metadata(path: &FieldPath) -> bool {
    let names = Vec::from_iter(path.names());
    matches!(names[..], [.., "template", "metadata", "annotations" | "labels", _])
}

/// Whether `object` is a ConfigMap or Secret whose name occurs in the spec of `workload`.
pub fn is_used_by(object: &Object, workload: &Object) -> bool {
    let may_share_a_namespace = object.namespace() == workload.namespace()
        || object.namespace().is_empty()
        || workload.namespace().is_empty();
    (object.is_secret() || object.is("", "ConfigMap"))
        && may_share_a_namespace
        && contains_string(&workload["spec"], object.name())
}

/// Whether any string within `value` is exactly `wanted`.
fn contains_string(value: &Value, wanted: &str) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(|field| contains_string(field, wanted)),
        Value::Array(items) => items.iter().any(|item| contains_string(item, wanted)),
        leaf => leaf == wanted,
    }
}

/// Replaces `checksum` by a digest of the revisions of the ConfigMaps and Secrets that its workload uses.
/// If none of them has a revision, the checksum stays as it is.
pub fn make_from_revisions(checksum: &Checksum, objects: &mut [RenderedObject]) {
    let revisions = annotate_revisions(objects, checksum.workload);
    if revisions.is_empty() {
        return;
    }
    // The digest must fit wherever the chart's own checksum does.
    let max_length = checksum.field.text().len();
    let digest = sha256(revisions.join(",")).chars().take(max_length).collect();
    checksum.field.store(digest, &mut objects[checksum.workload].config.object);
}

/// Puts its revision on each ConfigMap and Secret that the workload at `position` uses. Gives those revisions, sorted.
fn annotate_revisions(objects: &mut [RenderedObject], position: usize) -> Vec<String> {
    let workload = objects[position].config.object.clone();
    let live_workload = objects[position].live.clone();
    let mut revisions = Vec::new();
    for object in objects {
        if !is_used_by(&object.config.object, &workload) || is_hook(&object.config.object) {
            continue;
        }
        if let Some(revision) = revision_of(object, live_workload.as_ref()) {
            object.config.object.set_annotation(REVISION, &revision);
            revisions.push(revision);
        }
    }
    revisions.sort();
    revisions
}

/// Gives the revision that a ConfigMap or Secret is to have. It has none until its data changes under a live workload.
fn revision_of(used: &RenderedObject, live_workload: Option<&Object>) -> Option<String> {
    if let Some(revision) = used.config.object.annotation(REVISION) {
        return Some(revision.into());
    }
    match &used.live {
        Some(live) if has_new_data(used, live) => Some(live.metadata("resourceVersion").into()),
        Some(live) => live.annotation(REVISION).map(String::from),
        None => Some(live_workload?.metadata("resourceVersion").into()),
    }
}

/// Whether the run changes the data of a ConfigMap or Secret. Keys that others have added do not count.
fn has_new_data(used: &RenderedObject, live: &Object) -> bool {
    let config = used.config_as_merged();
    let last_applied = LastApplied::of(live).ok();
    let last_config = last_applied.and_then(|last_applied| last_applied.config()).unwrap_or_default();
    for field in ["data", "binaryData"] {
        for side in [&config, &last_config] {
            let Some(data) = side[field].as_object() else { continue };
            if data.keys().any(|key| text(&config[field][key]) != text(&live[field][key])) {
                return true;
            }
        }
    }
    false
}
