//! Readiness by the standard `status.conditions`.

use serde_json::Value;

use super::{NOT_OBSERVED, Readiness};
use crate::base::diagnostic::clip;
use crate::format::json::{entries, text};
use crate::object::Object;

/// Gives the condition of `object` that has this type, if it also has this status.
pub fn find_condition<'a>(object: &'a Value, condition_type: &str, status: &str) -> Option<&'a Value> {
    let conditions = entries(&object["status"]["conditions"]);
    conditions.iter().find(|condition| condition["type"] == condition_type && condition["status"] == status)
}

/// Whether `condition` is about an older generation of `object`.
pub fn is_stale(object: &Value, condition: &Value) -> bool {
    let Some(observed) = condition["observedGeneration"].as_i64() else { return false };
    object["metadata"]["generation"].as_i64().is_some_and(|generation| observed < generation)
}

/// Gives the `reason` and the `message` of a condition or of a container's state, as one clipped text.
pub fn explanation(state: &Value) -> String {
    let mut parts = vec![text(&state["reason"]), text(&state["message"])];
    parts.retain(|part| !part.is_empty());
    clip(&parts.join(": "), 300)
}

/// Describes a condition, as in `Ready is False (NoDisk: no disk is free)`.
pub fn describe(condition: &Value) -> String {
    let state = format!("{} is {}", text(&condition["type"]), text(&condition["status"]));
    let why = explanation(condition);
    if why.is_empty() { state } else { format!("{state} ({why})") }
}

pub fn crd(crd: &Object) -> Readiness {
    if let Some(rejected_names) = find_condition(crd, "NamesAccepted", "False") {
        Readiness::Failed(describe(rejected_names))
    } else if find_condition(crd, "Established", "True").is_some() {
        Readiness::Ready
    } else {
        Readiness::Pending("it is not established".into())
    }
}

/// Gives the readiness of an object by its conditions `Stalled`, `Ready` or else `Available`, and `Reconciling`.
///
/// `expects_status` says that a controller reports on this kind, so that an object with no status is not ready yet.
pub fn by_conditions(object: &Object, expects_status: bool) -> Readiness {
    if let Some(stalled) = find_condition(object, "Stalled", "True")
        && !is_stale(object, stalled)
    {
        return Readiness::Failed(describe(stalled));
    }
    let conditions = entries(&object["status"]["conditions"]);
    let of_type =
        |condition_type: &str| conditions.iter().find(|condition| condition["type"] == condition_type);
    if let Some(ready) = of_type("Ready").or_else(|| of_type("Available")) {
        if is_stale(object, ready) {
            return Readiness::Pending(NOT_OBSERVED.into());
        }
        if ready["status"] != "True" {
            return Readiness::Pending(describe(ready));
        }
    }
    if let Some(reconciling) = find_condition(object, "Reconciling", "True") {
        return Readiness::Pending(describe(reconciling));
    }
    if expects_status && object["status"].is_null() {
        return Readiness::Pending("its controller has not reported on it yet".into());
    }
    Readiness::Ready
}
