//! The few fields that need knowledge which the schema lacks.
//!
//! One more rule applies before the merge: a Secret's `stringData` folds into `data`.

use serde_json::Value;

use super::Sides;
use super::ownership::WalkPath;
use crate::format::json::text;
use crate::schema::Shape;

/// The fields, by type and name, that someone else fills in when the config leaves them empty.
const FILLED_BY_OTHERS: [(&str, &str); 9] = [
    ("admissionregistration.WebhookClientConfig", "caBundle"),
    ("apiextensions.WebhookClientConfig", "caBundle"),
    ("apiregistration.APIServiceSpec", "caBundle"),
    ("core.PersistentVolumeClaimSpec", "volumeName"),
    ("core.PodSpec", "nodeName"),
    ("core.ServicePort", "nodePort"),
    ("core.ServiceSpec", "clusterIP"),
    ("core.ServiceSpec", "clusterIPs"),
    ("core.ServiceSpec", "healthCheckNodePort"),
];

/// The fields of a type that exclude or mirror one another. When one changes, those that the config doesn't
/// name are removed.
const LINKED: [(&str, &[&str]); 8] = [
    ("core.AppArmorProfile", &["type", "localhostProfile"]),
    ("core.EnvVar", &["value", "valueFrom"]),
    ("core.EnvVarSource", &["configMapKeyRef", "fieldRef", "fileKeyRef", "resourceFieldRef", "secretKeyRef"]),
    ("core.LifecycleHandler", &["exec", "httpGet", "sleep", "tcpSocket"]),
    ("core.PodSpec", &["serviceAccount", "serviceAccountName"]),
    ("core.Probe", &["exec", "grpc", "httpGet", "tcpSocket"]),
    ("core.SeccompProfile", &["type", "localhostProfile"]),
    ("policy.PodDisruptionBudgetSpec", &["maxUnavailable", "minAvailable"]),
];

/// Whether the live value of the field `name` stays, though the config clears it or has dropped it.
pub fn is_left_to_others(
    shape: Shape,
    walk_path: &WalkPath,
    name: &str,
    parent: Sides,
    scalable: bool,
) -> bool {
    // Scaffolding tools write an encoded newline as a placeholder.
    let is_empty = |value: &Value| shape.drops(name, value) || name == "caBundle" && value == "Cg==";
    match name {
        // An autoscaler may be taking over.
        "replicas" => {
            scalable
                && matches!(walk_path, WalkPath::Field(WalkPath::Field(WalkPath::Root, "spec"), _))
                && parent.config[name].is_null()
        }
        "rules" if shape.type_name() == "rbac.ClusterRole" => {
            parent.config["aggregationRule"].is_object() && is_empty(&parent.config[name])
        }
        // An empty string is a choice.
        _ if is_filled_by_admission(shape, name) => {
            parent.config[name].is_null() && parent.last_applied[name].is_null()
        }
        // A pod template's node is ours to unpin: only a Pod's is filled by the scheduler.
        "nodeName" if !matches!(walk_path, WalkPath::Field(WalkPath::Field(WalkPath::Root, _), _)) => false,
        _ => {
            is_filled_by_others(shape, name)
                && is_empty(parent.config.get(name).unwrap_or(&parent.last_applied[name]))
        }
    }
}

/// Keeps the entry of a Service's selector by which Argo Rollouts steers traffic, and which no config could
/// know.
pub fn keep_routing_entries(sides: Sides, selector: &mut Value) {
    const KEY: &str = "rollouts-pod-template-hash";
    if let Some(hash) = sides.live.get(KEY)
        && sides.last_applied.get(KEY).is_none()
        && sides.config.get(KEY).is_none()
    {
        selector[KEY] = hash.clone();
    }
}

/// Whether a null in this field comes from a template with nothing to list, and so names none of the map's
/// entries.
pub fn is_shared_map(shape: Shape, name: &str) -> bool {
    ["annotations", "binaryData", "data", "labels"].contains(&name) && !shape.is_atomic()
        || shape.type_name() == "meta.ObjectMeta"
}

/// Gives a port's name, which no other port in its list may have. A Service's only port may go without.
pub fn unique_name<'a>(shape: Shape, entry: &'a Value) -> Option<&'a str> {
    match (shape.type_name(), text(&entry["name"])) {
        ("core.ContainerPort", "") => None,
        ("core.ContainerPort" | "core.ServicePort", name) => Some(name),
        _ => None,
    }
}

/// Whether admission gives a new object the cluster's default here. It does not do so again once the field is cleared.
pub fn is_filled_by_admission(shape: Shape, name: &str) -> bool {
    shape.is_built_in() && ["ingressClassName", "loadBalancerClass", "storageClassName"].contains(&name)
}

pub fn is_filled_by_others(shape: Shape, name: &str) -> bool {
    FILLED_BY_OTHERS.contains(&(shape.type_name(), name))
}

/// Lists the fields that must be removed when `name` changes. A `type` is required, so it is never among
/// them.
pub fn displaced_by<'a>(
    shape: Shape,
    name: &'a str,
    config: &'a Value,
) -> impl Iterator<Item = &'static str> + 'a {
    let group =
        LINKED.iter().find(|(type_name, group)| *type_name == shape.type_name() && group.contains(&name));
    let group = group.map_or(&[][..], |(_, group)| group);
    group.iter().copied().filter(move |other| ![name, "type"].contains(other) && config.get(other).is_none())
}

/// Whether the config changes the type of an `updateStrategy`, which lacks the `retainKeys` that a
/// Deployment's `strategy` has.
pub fn changes_strategy(name: &str, sides: Sides) -> bool {
    name == "updateStrategy" && sides.config["type"].is_string() && sides.config["type"] != sides.live["type"]
}

/// Whether the config picks another variant of a `retainKeys` struct than the live one.
pub fn changes_variant(sides: Sides) -> bool {
    sides.config.as_object().into_iter().flatten().any(|(name, value)| match &sides.live[name] {
        Value::Null => !value.is_null(),
        live => name == "type" && live != value,
    })
}
