//! A chart restarts pods through a checksum of their ConfigMaps and Secrets in the pod template.
//!
//! A checksum that covers a generated value differs at each rendering, so it cannot show a real change. So each real change
//! puts a new [`REVISION`] on the ConfigMap or Secret, and the checksum is made from those. It then holds no digest of a
//! secret, and still follows if a run is killed between the two writes.

use serde_json::Value;

use super::RenderedObject;
use crate::base::digest::sha256;
use crate::format::field_path::FieldPath;
use crate::object::{Object, REVISION};
use crate::plan::last_applied::LastApplied;

pub fn is_in_pod_metadata(path: &FieldPath) -> bool {
    let names = Vec::from_iter(path.names());
    matches!(names[..], [.., "template", "metadata", "annotations" | "labels", _])
}

/// Whether `object` is a ConfigMap or Secret that the workload names.
pub fn is_used_by(object: &Object, workload: &Object) -> bool {
    let may_share_a_namespace = object.namespace() == workload.namespace()
        || object.namespace().is_empty()
        || workload.namespace().is_empty();
    (object.is_secret() || object.is("", "ConfigMap"))
        && may_share_a_namespace
        && has_text(&workload["spec"], object.name())
}

fn has_text(value: &Value, text: &str) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(|field| has_text(field, text)),
        Value::Array(items) => items.iter().any(|item| has_text(item, text)),
        leaf => leaf == text,
    }
}

/// The revision that a ConfigMap or Secret is to have. It has none until its data changes under a live workload.
pub fn revision(used: &RenderedObject, live_workload: Option<&Object>) -> Option<String> {
    match &used.live {
        Some(live) if has_new_data(used, live) => Some(live.metadata("resourceVersion").into()),
        Some(live) => live.annotation(REVISION).map(String::from),
        None => Some(live_workload?.metadata("resourceVersion").into()),
    }
}

fn has_new_data(used: &RenderedObject, live: &Object) -> bool {
    let config = used.as_merged();
    let last_applied =
        LastApplied::of(live).ok().and_then(|last_applied| last_applied.config()).unwrap_or_default();
    ["data", "binaryData"].iter().any(|map| {
        let mut keys = [&config, &last_applied]
            .into_iter()
            .filter_map(|side| side[map].as_object())
            .flat_map(|map| map.keys());
        let text = |side: &Object, key: &str| side[map][key].as_str().unwrap_or_default().to_owned();
        keys.any(|key| text(&config, key) != text(live, key))
    })
}

/// A checksum that stands for these revisions, no longer than the chart's own.
pub fn of_revisions(revisions: &[String], rendered: &str) -> String {
    sha256(revisions.join(",")).chars().take(rendered.len()).collect()
}
