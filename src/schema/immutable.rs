//! The fields of built-in kinds that an update cannot change. The schema does not say which they are.

use serde_json::Value;

use crate::format::field_path::FieldPath;
use crate::format::json::{entries, text};
use crate::object::Object;

/// Some immutable fields of some kinds. Fields are named without their list indexes.
struct ImmutableFields {
    /// The kinds, each as `group/Kind`.
    kinds: &'static [&'static str],
    fields: &'static [&'static str],
    /// The paths within `fields` that may change all the same.
    except: &'static [&'static str],
    /// Whether the fields are immutable in this update, given the object before and after it.
    applies: fn(&Value, &Value) -> bool,
}

const fn always(kinds: &'static [&'static str], fields: &'static [&'static str]) -> ImmutableFields {
    ImmutableFields { kinds, fields, except: &[], applies: |_, _| true }
}

const fn when(
    kinds: &'static [&'static str],
    fields: &'static [&'static str],
    applies: fn(&Value, &Value) -> bool,
) -> ImmutableFields {
    ImmutableFields { kinds, fields, except: &[], applies }
}

const RULES: &[ImmutableFields] = &[
    always(&["apps/DaemonSet", "apps/Deployment", "apps/ReplicaSet"], &["spec.selector"]),
    always(
        &["apps/StatefulSet"],
        &["spec.podManagementPolicy", "spec.selector", "spec.serviceName", "spec.volumeClaimTemplates"],
    ),
    always(
        &["batch/Job"],
        &[
            "spec.backoffLimitPerIndex",
            "spec.completionMode",
            "spec.managedBy",
            "spec.podFailurePolicy",
            "spec.selector",
            "spec.successPolicy",
        ],
    ),
    when(&["batch/Job"], &["spec.completions"], |_, after| {
        let spec = &after["spec"];
        spec["completionMode"] != "Indexed" || spec["completions"] != spec["parallelism"]
    }),
    when(&["batch/Job"], &["spec.template"], |before, _| !is_unstarted(before)),
    ImmutableFields {
        except: &[
            "spec.template.metadata",
            "spec.template.spec.affinity.nodeAffinity",
            "spec.template.spec.nodeSelector",
            "spec.template.spec.schedulingGates",
            "spec.template.spec.tolerations",
        ],
        ..when(&["batch/Job"], &["spec.template"], |before, _| is_unstarted(before))
    },
    ImmutableFields {
        except: &[
            "spec.activeDeadlineSeconds",
            "spec.affinity.nodeAffinity",
            "spec.containers.image",
            "spec.initContainers.image",
            "spec.nodeSelector",
            "spec.schedulingGates",
            "spec.tolerations",
        ],
        ..always(&["/Pod"], &["spec"])
    },
    when(&["/Pod"], &["spec.affinity.nodeAffinity", "spec.nodeSelector"], |before, _| {
        entries(&before["spec"]["schedulingGates"]).is_empty()
    }),
    when(&["/Pod"], &["spec.tolerations"], loses_a_toleration),
    when(&["/Pod"], &["spec.activeDeadlineSeconds"], |before, after| {
        let [old, new] =
            [before, after].map(|side| side["spec"]["activeDeadlineSeconds"].as_i64().unwrap_or(i64::MAX));
        new > old
    }),
    when(&["/Pod"], &["spec.schedulingGates"], |before, after| gains(before, after, "schedulingGates")),
    when(&["/Service"], &["spec.clusterIP"], |before, after| both_name(before, after, "clusterIP")),
    when(&["/Service"], &["spec.healthCheckNodePort"], |before, after| {
        both_name(before, after, "healthCheckNodePort")
    }),
    when(&["/Service"], &["spec.loadBalancerClass"], |before, after| {
        [before, after].iter().all(|side| side["spec"]["type"] == "LoadBalancer")
    }),
    ImmutableFields {
        except: &[
            "spec.resources.requests",
            "spec.storageClassName",
            "spec.volumeAttributesClassName",
            "spec.volumeName",
        ],
        ..always(&["/PersistentVolumeClaim"], &["spec"])
    },
    when(&["/PersistentVolumeClaim"], &["spec.resources.requests"], |before, _| {
        before["status"]["phase"] == "Pending"
    }),
    when(&["/PersistentVolumeClaim"], &["spec.storageClassName"], |before, _| {
        has(before, "storageClassName")
    }),
    when(&["/PersistentVolumeClaim"], &["spec.volumeName"], |before, _| has(before, "volumeName")),
    ImmutableFields {
        except: &[
            "spec.accessModes",
            "spec.capacity",
            "spec.claimRef",
            "spec.csi.controllerExpandSecretRef",
            "spec.mountOptions",
            "spec.nodeAffinity",
            "spec.persistentVolumeReclaimPolicy",
            "spec.storageClassName",
            "spec.volumeAttributesClassName",
        ],
        ..always(&["/PersistentVolume"], &["spec"])
    },
    when(&["/PersistentVolume"], &["spec.nodeAffinity"], |before, _| has(before, "nodeAffinity")),
    when(&["/ConfigMap", "/Secret"], &["binaryData", "data", "immutable"], |before, _| {
        before["immutable"] == true
    }),
    always(&["/Secret"], &["type"]),
    when(&["/ResourceQuota"], &["spec.scopes"], |a, b| gains(a, b, "scopes") || gains(b, a, "scopes")),
    always(&["apiextensions.k8s.io/CustomResourceDefinition"], &["spec.names.kind", "spec.scope"]),
    always(&["discovery.k8s.io/EndpointSlice"], &["addressType"]),
    always(&["networking.k8s.io/IngressClass"], &["spec.controller"]),
    when(&["networking.k8s.io/ServiceCIDR"], &["spec.cidrs"], |before, after| gains(after, before, "cidrs")),
    always(&["resource.k8s.io/ResourceClaim", "resource.k8s.io/ResourceClaimTemplate"], &["spec"]),
    always(&["storage.k8s.io/CSIStorageCapacity"], &["nodeTopology", "storageClassName"]),
    always(&["storage.k8s.io/VolumeAttributesClass"], &["driverName", "parameters"]),
    always(&["node.k8s.io/RuntimeClass"], &["handler"]),
    always(
        &["rbac.authorization.k8s.io/ClusterRoleBinding", "rbac.authorization.k8s.io/RoleBinding"],
        &["roleRef"],
    ),
    always(&["scheduling.k8s.io/PriorityClass"], &["preemptionPolicy", "value"]),
    always(&["storage.k8s.io/CSIDriver"], &["spec.attachRequired", "spec.volumeLifecycleModes"]),
    always(
        &["storage.k8s.io/StorageClass"],
        &["parameters", "provisioner", "reclaimPolicy", "volumeBindingMode"],
    ),
];

/// Whether the object's spec sets `field`.
fn has(object: &Value, field: &str) -> bool {
    !object["spec"][field].is_null()
}

/// Whether the spec's `list` has an entry in `after` that it lacks in `before`.
fn gains(before: &Value, after: &Value, list: &str) -> bool {
    entries(&after["spec"][list]).iter().any(|entry| !entries(&before["spec"][list]).contains(entry))
}

/// Whether both versions of a Service set `field`. The server keeps what it has allocated if the update sets
/// nothing.
fn both_name(before: &Value, after: &Value, field: &str) -> bool {
    has(before, field) && has(after, field) && after["spec"]["type"] != "ExternalName"
}

fn is_unstarted(job: &Value) -> bool {
    job["spec"]["suspend"] == true && job["status"]["startTime"].is_null()
}

/// Whether an update removes a toleration. Kubernetes' own don't count, since admission puts them back.
fn loses_a_toleration(before: &Value, after: &Value) -> bool {
    let is_like =
        |a: &Value, b: &Value| ["key", "operator", "value", "effect"].iter().all(|key| a[key] == b[key]);
    entries(&before["spec"]["tolerations"]).iter().any(|old| {
        !text(&old["key"]).starts_with("node.kubernetes.io/")
            && !entries(&after["spec"]["tolerations"]).iter().any(|new| is_like(old, new))
    })
}

/// Lists the immutable fields that differ between `before` and `after`.
pub fn changes(before: &Object, after: &Object) -> Vec<FieldPath> {
    let kind = format!("{}/{}", before.group(), before.kind());
    let mut found = Vec::new();
    for rule in RULES.iter().filter(|rule| rule.kinds.contains(&&*kind) && (rule.applies)(before, after)) {
        for field in rule.fields.iter().map(|field| FieldPath::keys(&Vec::from_iter(field.split('.')))) {
            let [old, new] = [before, after].map(|side| field.lookup(side).unwrap_or(&Value::Null));
            let mut changed = FieldPath::differences(old, new).into_iter();
            let is_rejected = |inner: &FieldPath| {
                let is_empty = |side| inner.lookup(side).is_none_or(is_empty);
                let is_respelt = is_empty(old) && is_empty(new);
                !is_respelt && !rule.except.iter().any(|except| lies_in(&field, inner, except))
            };
            // A whole `spec` is too little to go by.
            if rule.fields == ["spec"] {
                found.extend(
                    changed.filter(is_rejected).map(|inner| FieldPath([&field.0[..], &inner.0].concat())),
                );
            } else if changed.any(|inner| is_rejected(&inner)) {
                found.push(field);
            }
        }
    }
    found
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        other => other.is_null(),
    }
}

/// Whether the path `field`, followed by `inner`, is at or below the path `dotted`.
fn lies_in(field: &FieldPath, inner: &FieldPath, dotted: &str) -> bool {
    let mut keys = field.names().chain(inner.names());
    dotted.split('.').all(|key| keys.next() == Some(key))
}
