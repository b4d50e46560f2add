//! Readiness of a custom resource, by what the names of its conditions say.

use serde_json::Value;

use super::conditions::{describe, failures, is_stale};
use super::{NOT_OBSERVED, Readiness};
use crate::format::json::{entries, text};
use crate::object::{ApiResource, Object, is_built_in};
use crate::schema::Schema;

pub(super) const NOT_REPORTED: &str = "its controller has not reported on it yet";

/// A condition whose name ends in one of these words must be true.
const GOOD_WORDS: [&str; 15] = [
    "accepted",
    "admitted",
    "applied",
    "available",
    "established",
    "healthy",
    "installed",
    "programmed",
    "ready",
    "reconciled",
    "refs",
    "succeeded",
    "synced",
    "synchronized",
    "valid",
];
/// A condition that has one of these words in its name must not be true.
const BAD_WORDS: [&str; 14] = [
    "conflicted",
    "degraded",
    "denied",
    "error",
    "errors",
    "failed",
    "failure",
    "invalid",
    "outofsync",
    "reconciling",
    "refused",
    "rejected",
    "stalled",
    "terminal",
];
/// `Ready` sums up every other condition but these, which may be about a later version than it is.
const BESIDE_READY: [&str; 6] = ["Accepted", "NotReady", "Programmed", "Ready", "Reconciling", "Synced"];
/// The lists in a Gateway API status whose entries each have conditions.
const PARTS: [&str; 3] = ["parents", "ancestors", "listeners"];

/// Gives the readiness of an object whose kind has no rule of its own.
pub fn of(resource: &ApiResource, schema: &Schema, object: &Object) -> Readiness {
    let status = &object["status"];
    let is_left_alone = object["spec"]["suspend"] == true || object["spec"]["paused"] == true;
    if is_left_alone || (never_has_conditions(resource, object) && entries(&status["conditions"]).is_empty())
    {
        return Readiness::Ready;
    }
    if super::has_unobserved_generation(resource, object) {
        return Readiness::Pending(NOT_OBSERVED.into());
    }
    if let Some(failure) = failures(object).first() {
        return Readiness::Failed(describe(failure));
    }
    let is_rollout = resource.is("argoproj.io", "Rollout");
    if is_rollout && awaits_promotion(object) {
        return Readiness::Ready;
    }
    let mut reason = objection(object, entries(&status["conditions"])).or_else(|| objection_of_parts(object));
    if awaits_first_status(resource, schema, object) {
        reason.get_or_insert_with(|| NOT_REPORTED.into());
    }
    if is_rollout && let Some(phase) = status["phase"].as_str().filter(|phase| *phase != "Healthy") {
        reason.get_or_insert_with(|| format!("its phase is {phase}"));
    }
    reason.map_or(Readiness::Ready, Readiness::Pending)
}

/// Whether a Rollout has stopped where its config tells it to wait for a person.
fn awaits_promotion(rollout: &Object) -> bool {
    let strategy = &rollout["spec"]["strategy"];
    let position =
        rollout["status"]["currentStepIndex"].as_u64().and_then(|index| usize::try_from(index).ok());
    let pause = position.map_or(&Value::Null, |position| &strategy["canary"]["steps"][position]["pause"]);
    let is_for_good = (pause.is_object() && pause["duration"].is_null())
        || strategy["blueGreen"]["autoPromotionEnabled"] == false;
    is_for_good && !entries(&rollout["status"]["pauseConditions"]).is_empty()
}

/// Gives the first reason for which one of the [`PARTS`] of a status is not ready.
fn objection_of_parts(object: &Object) -> Option<String> {
    let mut parts = Vec::from_iter(PARTS.iter().flat_map(|name| entries(&object["status"][name])));
    if !parts.iter().all(|part| is_of_a_dropped_parent(object, part)) {
        parts.retain(|part| !is_of_a_dropped_parent(object, part));
    }
    parts.into_iter().find_map(|part| match &part["conditions"].as_array()?[..] {
        [] => Some(NOT_REPORTED.into()),
        conditions => objection(object, conditions),
    })
}

/// Whether `part` is about a parent that the route no longer has. A controller may leave such an entry for good.
fn is_of_a_dropped_parent(route: &Object, part: &Value) -> bool {
    let parent = &part["parentRef"];
    let is_it = |wanted: &Value| ["name", "sectionName", "port"].iter().all(|key| wanted[key] == parent[key]);
    parent.is_object()
        && entries(&part["conditions"]).iter().all(|condition| is_stale(route, condition))
        && !entries(&route["spec"]["parentRefs"]).iter().any(is_it)
}

/// Gives the first reason in `conditions` for which `object` is not ready. A false condition outranks an unknown one.
fn objection(object: &Object, conditions: &[Value]) -> Option<String> {
    let has_ready = conditions.iter().any(|condition| condition["type"] == "Ready");
    let mut objections = Vec::new();
    for (position, condition) in conditions.iter().enumerate() {
        let name = text(&condition["type"]);
        let is_superseded = conditions[position + 1..].iter().any(|later| later["type"] == name);
        if is_superseded || (has_ready && !BESIDE_READY.contains(&name)) {
            continue;
        }
        let Some(is_good) = says_something_good(name) else { continue };
        // Argo CD's conditions have no status, and are there only while they hold.
        let holds = match &condition["status"] {
            Value::String(status) => status.eq_ignore_ascii_case("true"),
            other => *other != false,
        };
        if !is_stale(object, condition) && holds != is_good {
            objections.push((condition["status"] == "Unknown", name != "Ready", describe(condition)));
        } else if is_stale(object, condition) && is_good {
            objections.push((true, true, NOT_OBSERVED.into()));
        }
    }
    objections
        .into_iter()
        .min_by_key(|(is_unknown, is_detail, _)| (*is_unknown, *is_detail))
        .map(|(_, _, why)| why)
}

/// Whether a condition of this name is good news when it is true. It gives `None` if the name does not tell.
fn says_something_good(name: &str) -> Option<bool> {
    let mut spaced = String::new();
    for character in name.replace("OutOfSync", "Outofsync").chars() {
        if !character.is_lowercase() {
            spaced.push(' ');
        }
        spaced.extend(character.to_lowercase().filter(|lower| lower.is_alphabetic()));
    }
    let words = Vec::from_iter(spaced.split_whitespace());
    let last = words.last()?;
    let is_negated = words.iter().any(|word| ["no", "not"].contains(word));
    let is_bad = |word: &&str| {
        BAD_WORDS.contains(word) || word.strip_prefix("un").is_some_and(|rest| GOOD_WORDS.contains(&rest))
    };
    if words.iter().any(is_bad) {
        Some(is_negated)
    } else if GOOD_WORDS.contains(last) {
        Some(!is_negated)
    } else {
        None
    }
}

/// Whether the kind's controller reports on each object, and has yet to say whether this one is ready.
fn awaits_first_status(resource: &ApiResource, schema: &Schema, object: &Object) -> bool {
    let declares = |field| schema.root().child("status").field(field).is_some();
    let status = &object["status"];
    if is_built_in(resource.group()) {
        return false;
    }
    if declares("parents") {
        return !entries(&object["spec"]["parentRefs"]).is_empty() && entries(&status["parents"]).is_empty();
    }
    match entries(&status["conditions"]) {
        // Crossplane says `Synced` first, and `Ready` later. For others, such as a SealedSecret, the first is all.
        [only] => only["type"] == "Synced" && is_of_crossplane(object, only),
        _ => declares("conditions") && is_blank(status),
    }
}

/// Whether the spec of `object`, or its condition `synced`, is in Crossplane's words. Its kinds are in any group.
fn is_of_crossplane(object: &Object, synced: &Value) -> bool {
    let fields = ["forProvider", "providerConfigRef", "compositionRef", "crossplane"];
    synced["reason"] == "ReconcileSuccess" || fields.iter().any(|field| object["spec"][field].is_object())
}

/// Whether the object is one whose kind declares conditions, and for which nothing writes them by default.
fn never_has_conditions(resource: &ApiResource, object: &Object) -> bool {
    resource.group().ends_with(".istio.io")
        || resource.kind.ends_with("ProviderConfig")
        || (resource.is("source.toolkit.fluxcd.io", "HelmRepository") && object["spec"]["type"] == "oci")
}

/// Whether `value` has nothing but empty maps and lists.
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_blank),
        other => other.is_null(),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case::gateway("Accepted=True Programmed=False", "Programmed is False")]
    #[case::gateway_by_default("Accepted=Unknown Programmed=False", "Programmed is False")]
    #[case::gateway_class("Accepted=True SupportedVersion=False", "")]
    #[case::crossplane_update("Ready=True Synced=False", "Synced is False")]
    #[case::sealed_secret("Synced=True", "")]
    #[case::strimzi("NotReady=True Warning=True", "NotReady is True")]
    #[case::strimzi_with_a_warning("Warning=True Ready=True", "")]
    #[case::argo_rollouts("Available=True Healthy=False Paused=False", "Healthy is False")]
    #[case::invalid("InvalidSpec=True", "InvalidSpec is True")]
    #[case::flux("Ready=True Reconciling=True", "Reconciling is True")]
    #[case::prefixed("ACK.ResourceSynced=False", "ACK.ResourceSynced is False")]
    #[case::summed_up("Ready=True LastBackupSucceeded=False Degraded=True", "")]
    #[case::bad_news_that_is_false("Available=True SourcesUnhealthy=False OutOfSync=False NoErrors=True", "")]
    #[case::out_of_sync("OutOfSync=true", "OutOfSync is true")]
    #[case::a_log("Ready=False Ready=True", "")]
    fn the_names_of_its_conditions_tell_whether_an_object_is_ready(
        #[case] conditions: &str,
        #[case] reason: &str,
    ) {
        let pairs = conditions.split(' ').filter_map(|pair| pair.split_once('='));
        let conditions =
            Value::from_iter(pairs.map(|(name, status)| json!({"type": name, "status": status})));
        let object = Object(json!({"status": {"conditions": conditions}}));
        let expected = if reason.is_empty() { Readiness::Ready } else { Readiness::Pending(reason.into()) };
        assert_eq!(of(&ApiResource::guessed("a.test/v1", "Box"), &Schema::unknown(), &object), expected);
    }

    #[rstest]
    #[case("gateway.networking.k8s.io/v1 HTTPRoute", "status: {parents: [{conditions: []}]}", false)]
    #[case("gateway.networking.k8s.io/v1 HTTPRoute", "status: {parents: [{conditions: [OLD]}]}", false)]
    #[case(
        "gateway.networking.k8s.io/v1 HTTPRoute",
        "status: {parents: [{parentRef: {name: dropped}, conditions: [OLD]}, {conditions: [NEW]}]}",
        true
    )]
    #[case(
        "source.toolkit.fluxcd.io/v1 HelmRepository",
        "spec: {type: oci}, status: {observedGeneration: -1}",
        true
    )]
    #[case(
        "a.test/v1 Bucket",
        "spec: {forProvider: {}}, status: {conditions: [{type: Synced, status: 'True'}]}",
        false
    )]
    #[case("source.toolkit.fluxcd.io/v1 GitRepository", "status: {observedGeneration: -1}", false)]
    #[case(
        "source.toolkit.fluxcd.io/v1 GitRepository",
        "spec: {suspend: true}, status: {observedGeneration: -1}",
        true
    )]
    #[case(
        "argoproj.io/v1alpha1 Rollout",
        "spec: {strategy: {canary: {steps: [{pause: {}}]}}}, status: PAUSED",
        true
    )]
    #[case(
        "argoproj.io/v1alpha1 Rollout",
        "spec: {strategy: {canary: {steps: [{pause: {duration: 9}}]}}}, status: PAUSED",
        false
    )]
    fn some_kinds_report_in_ways_of_their_own(
        #[case] kind: &str,
        #[case] fields: &str,
        #[case] is_ready: bool,
    ) {
        let (api_version, kind) = kind.split_once(' ').unwrap();
        let fields = fields
            .replace("OLD", "{type: Accepted, status: 'False', observedGeneration: 1}")
            .replace("NEW", "{type: Accepted, status: 'True', observedGeneration: 2}")
            .replace("PAUSED", "{phase: Paused, currentStepIndex: 0, pauseConditions: [{}]}");
        let yaml = format!("{{metadata: {{generation: 2}}, {fields}}}");
        let object = Object(crate::format::yaml::read(&yaml).unwrap().remove(0));
        let readiness = of(&ApiResource::guessed(api_version, kind), &Schema::unknown(), &object);
        assert_eq!(readiness == Readiness::Ready, is_ready, "{readiness:?}");
    }
}
