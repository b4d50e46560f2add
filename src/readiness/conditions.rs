//! Readiness by standard conditions.

use serde_json::Value;

use super::Readiness;
use crate::base::diagnostic::clip;
use crate::format::json::{entries, text};
use crate::object::Object;

/// The condition of this type, if it has this status.
pub fn condition<'a>(object: &'a Value, name: &str, status: &str) -> Option<&'a Value> {
    entries(&object["status"]["conditions"])
        .iter()
        .find(|entry| entry["type"] == name && entry["status"] == status)
}

/// Whether a condition is about an older generation.
pub fn is_stale(object: &Value, entry: &Value) -> bool {
    entry["observedGeneration"]
        .as_i64()
        .is_some_and(|seen| Some(seen) < object["metadata"]["generation"].as_i64())
}

/// The reason and message of a condition or of a container's state.
pub fn explanation(entry: &Value) -> String {
    let parts: Vec<_> = [text(&entry["reason"]), text(&entry["message"])]
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect();
    clip(&parts.join(": "), 300)
}

pub fn describe(entry: &Value) -> String {
    let state = format!("{} is {}", text(&entry["type"]), text(&entry["status"]));
    match explanation(entry) {
        why if why.is_empty() => state,
        why => format!("{state} ({why})"),
    }
}

pub fn crd(crd: &Object) -> Readiness {
    match condition(crd, "NamesAccepted", "False") {
        Some(refusal) => Readiness::Failed(describe(refusal)),
        None if condition(crd, "Established", "True").is_some() => Readiness::Ready,
        None => Readiness::Pending("it is not established".into()),
    }
}

/// `expected` says that the kind's schema declares conditions, so that having none means "not yet".
pub fn custom(object: &Object, expected: bool) -> Readiness {
    let all = entries(&object["status"]["conditions"]);
    let summary =
        ["Ready", "Available"].iter().find_map(|name| all.iter().find(|entry| entry["type"] == *name));
    let is_stale = |entry: &Value| is_stale(object, entry);
    if let Some(stalled) = condition(object, "Stalled", "True").filter(|entry| !is_stale(entry)) {
        Readiness::Failed(describe(stalled))
    } else if summary.is_some_and(is_stale) {
        Readiness::Pending(super::NOT_OBSERVED.into())
    } else if let Some(busy) =
        summary.filter(|entry| entry["status"] != "True").or(condition(object, "Reconciling", "True"))
    {
        Readiness::Pending(describe(busy))
    } else if expected && object["status"].is_null() {
        Readiness::Pending("its controller has not reported on it yet".into())
    } else {
        Readiness::Ready
    }
}
