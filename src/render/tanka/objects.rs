//! From an environment's value to its objects, with the namespace, label and defaults that Tanka adds.

use serde_json::Value;

use super::Spec;
use crate::base::diagnostic::{Errors, Result, SourceRef};
use crate::format::field_path::FieldPath;
use crate::object::{self, Object, Rendered, TANKA_LABEL};

/// An annotation that overrules the list below.
pub const NAMESPACED: &str = "tanka.dev/namespaced";

/// Tanka goes by these names alone. Any other kind gets a namespace, which a deploy drops where the kind has none.
const CLUSTER_WIDE: &str = "APIService CertificateSigningRequest ClusterRole ClusterRoleBinding ComponentStatus CSIDriver \
    CSINode CustomResourceDefinition MutatingWebhookConfiguration Namespace Node NodeMetrics PersistentVolume \
    PodSecurityPolicy PriorityClass RuntimeClass SelfSubjectAccessReview SelfSubjectRulesReview StorageClass \
    SubjectAccessReview TokenReview ValidatingWebhookConfiguration VolumeAttachment";

/// Other kinds follow, by their names.
const ORDER: &str = "Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy PodDisruptionBudget ServiceAccount \
    Secret ConfigMap StorageClass PersistentVolume PersistentVolumeClaim CustomResourceDefinition ClusterRole \
    ClusterRoleList ClusterRoleBinding ClusterRoleBindingList Role RoleList RoleBinding RoleBindingList Service DaemonSet \
    Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob Ingress APIService";

impl Spec {
    pub fn objects(&self, mut value: Value, source_ref: SourceRef) -> Result<Vec<Rendered>> {
        prepare(&mut value);
        let mut objects = object::find(value, source_ref)?;
        Errors::gather(objects.iter().map(check))?;
        for rendered in &mut objects {
            self.inject(&mut rendered.object);
        }
        objects.sort_by_cached_key(|Rendered { object, .. }| {
            let rank = ORDER.split_whitespace().position(|kind| kind == object.kind()).unwrap_or(usize::MAX);
            (
                rank,
                [object.kind(), object.namespace(), object.name(), object.metadata("generateName")]
                    .map(String::from),
            )
        });
        Ok(objects)
    }

    fn inject(&self, object: &mut Object) {
        if !self.namespace.is_empty() {
            let by_kind = || !CLUSTER_WIDE.split_whitespace().any(|kind| kind == object.kind());
            let is_namespaced = object.annotation(NAMESPACED).map_or_else(by_kind, |value| value == "true");
            if is_namespaced && !object["metadata"]["namespace"].is_string() {
                object.set_namespace(&self.namespace);
            }
            if object["metadata"]["annotations"].as_object().is_none_or(|annotations| annotations.is_empty())
            {
                object.metadata_mut().remove("annotations");
            }
        }
        if let Some(label) = &self.label {
            object.set_label(TANKA_LABEL, label);
        }
        for (key, value) in &self.default_labels {
            if object["metadata"]["labels"].get(key).is_none() {
                object.set_label(key, value);
            }
        }
        for (key, value) in &self.default_annotations {
            if object["metadata"]["annotations"].get(key).is_none() {
                object.set_annotation(key, value);
            }
        }
    }
}

/// Drops ksonnet's note, and makes a List of anything that holds objects as its `items`.
fn prepare(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(prepare),
        Value::Object(fields) => {
            fields.remove("__ksonnet");
            let holds_objects = |items: &Value| {
                items.as_array().is_some_and(|items| items.iter().all(|item| item["kind"].is_string()))
            };
            if !fields.get("kind").is_some_and(Value::is_string) {
                fields.values_mut().for_each(prepare);
            } else if let Some(items) = fields.get_mut("items").filter(|items| holds_objects(items)) {
                prepare(items);
                fields.insert("kind".into(), "List".into());
            }
        }
        _ => {}
    }
}

/// What injecting would cover up, and an export would pass on.
fn check(rendered: &Rendered) -> Result<()> {
    let (object, fault) =
        (&rendered.object, |field: &[&str], cause: &str| rendered.error(FieldPath::keys(field), cause));
    if object.is("tanka.dev", "Environment") {
        let error = fault(&[], "an Environment is among the objects");
        return Err(error
            .hint("an environment has either a spec.json or inline Environments; remove one")
            .into());
    }
    if object.name().is_empty() && object.metadata("generateName").is_empty() {
        return Err(fault(&["metadata", "name"], "it is missing").into());
    }
    let is_fit =
        |map: &Value| map.is_null() || map.as_object().is_some_and(|map| map.values().all(Value::is_string));
    match ["labels", "annotations"].into_iter().find(|map| !is_fit(&object["metadata"][map])) {
        Some(map) => Err(fault(&["metadata", map], "expected an object of strings").into()),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn objects(spec: Value, value: Value) -> Result<Vec<Value>> {
        let spec = Spec::read(&json!({"spec": spec}), "main.jsonnet", Some(".")).unwrap();
        Ok(spec.objects(value, SourceRef::default())?.into_iter().map(|rendered| rendered.object.0).collect())
    }

    fn named(kind: &str, name: &str) -> Value {
        json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}})
    }

    #[rstest]
    #[case("ConfigMap", json!({}), json!("shop"))]
    #[case("ConfigMap", json!({"namespace": null}), json!("shop"))]
    #[case("ConfigMap", json!({"namespace": ""}), json!(""))]
    #[case("IngressClass", json!({}), json!("shop"))]
    #[case("ClusterRole", json!({}), json!(null))]
    #[case("ClusterRole", json!({"annotations": {NAMESPACED: "true"}}), json!("shop"))]
    #[case("ClusterIssuer", json!({"annotations": {NAMESPACED: "True"}}), json!(null))]
    fn the_namespace_goes_by_the_kinds_name(
        #[case] kind: &str,
        #[case] mut metadata: Value,
        #[case] namespace: Value,
    ) {
        metadata["name"] = "a".into();
        let object = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata});
        assert_eq!(
            objects(json!({"namespace": "shop"}), object).unwrap()[0]["metadata"]["namespace"],
            namespace
        );
    }

    #[test]
    fn the_label_overwrites_and_defaults_do_not() {
        let mut object = named("Node", "a");
        object["metadata"] =
            json!({"name": "a", "annotations": {}, "labels": {TANKA_LABEL: "old", "own": "1"}});
        let spec =
            json!({"injectLabels": true, "resourceDefaults": {"labels": {"own": "2", "team": "shop"}}});
        let metadata = &objects(spec, object).unwrap()[0]["metadata"];
        let labels = &metadata["labels"];
        assert_eq!(
            (&labels["own"], &labels["team"], metadata.get("annotations")),
            (&json!("1"), &json!("shop"), None)
        );
        assert_eq!(labels[TANKA_LABEL].as_str().unwrap().len(), 48);
    }

    #[test]
    fn any_holder_of_items_is_flattened_and_all_are_sorted() {
        let mut holder = named("Bundle", "all");
        holder["items"] = json!([named("Zebra", "a"), named("Service", "b"), named("Ant", "c")]);
        let value =
            json!({"__ksonnet": 1, "a": holder, "b": [named("Service", "a"), named("Namespace", "z")]});
        let names: Vec<_> =
            objects(json!({}), value).unwrap().iter().map(|one| one["metadata"]["name"].clone()).collect();
        assert_eq!(names, ["z", "a", "b", "c", "a"]);
    }

    #[rstest]
    #[case(json!({"apiVersion": "tanka.dev/v1alpha1", "kind": "Environment"}), "Environment is among")]
    #[case(json!({"apiVersion": "v1", "kind": "Pod"}), "metadata.name")]
    #[case(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "labels": ["b"]}}), "metadata.labels")]
    fn a_malformed_object_is_refused(#[case] object: Value, #[case] error: &str) {
        assert!(objects(json!({}), object).unwrap_err().to_string().contains(error));
    }
}
