//! Tells whether a container may have started with an older value of a Secret, which is gone and so cannot be masked.

use jiff::Timestamp;
use serde_json::Value;

use super::pods::{container_statuses, failing_container};
use crate::format::json::{entries, text};
use crate::object::Object;

/// Whether the data of `secret` has been written since the start of the run that shows why `pod` is failing.
pub fn may_have_older_values(pod: &Object, secret: &Object) -> bool {
    start_of_failing_run(pod).is_some_and(|start| Some(start) < last_write_of_data(secret))
}

fn start_of_failing_run(pod: &Object) -> Option<Timestamp> {
    let (name, is_previous_run) = failing_container(pod)?;
    let status = container_statuses(pod).find(|status| status["name"] == name)?;
    let state = &status[if is_previous_run { "lastState" } else { "state" }];
    let start = time(&state["terminated"]["startedAt"]).or(time(&state["running"]["startedAt"]))?;
    // A node's clock may be behind the server's.
    Some(start).max(time(&pod["metadata"]["creationTimestamp"]))
}

fn last_write_of_data(secret: &Object) -> Option<Timestamp> {
    let writes = entries(&secret["metadata"]["managedFields"]).iter();
    let has_data =
        |write: &&Value| ["f:data", "f:stringData"].iter().any(|key| write["fieldsV1"][key].is_object());
    writes.filter(has_data).filter_map(|write| time(&write["time"])).max()
}

fn time(value: &Value) -> Option<Timestamp> {
    text(value).parse().ok()
}
