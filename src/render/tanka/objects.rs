//! From an environment's value to its objects, with the namespace, label and defaults that Tanka adds.

use serde_json::Value;

use super::Spec;
use crate::base::diagnostic::{Errors, Result, SourceRef};
use crate::format::field_path::FieldPath;
use crate::object::{self, Object, Rendered, TANKA_LABEL};

/// The annotation that says whether an object gets the environment's namespace, whatever its kind.
pub const NAMESPACED: &str = "tanka.dev/namespaced";

/// The kinds that get no namespace. Tanka goes by these names alone.
/// Any other kind gets a namespace, which a deploy drops where the kind has none.
const CLUSTER_WIDE: &str = "APIService CertificateSigningRequest ClusterRole ClusterRoleBinding ComponentStatus CSIDriver \
    CSINode CustomResourceDefinition MutatingWebhookConfiguration Namespace Node NodeMetrics PersistentVolume \
    PodSecurityPolicy PriorityClass RuntimeClass SelfSubjectAccessReview SelfSubjectRulesReview StorageClass \
    SubjectAccessReview TokenReview ValidatingWebhookConfiguration VolumeAttachment";

/// The order in which Tanka sorts kinds. Other kinds follow, by their names.
const ORDER: &str = "Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy PodDisruptionBudget ServiceAccount \
    Secret ConfigMap StorageClass PersistentVolume PersistentVolumeClaim CustomResourceDefinition ClusterRole \
    ClusterRoleList ClusterRoleBinding ClusterRoleBindingList Role RoleList RoleBinding RoleBindingList Service DaemonSet \
    Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob Ingress APIService";

/// Finds the objects in `value`, adds to each what `spec` asks for, and sorts them as Tanka does.
pub fn find_objects(spec: &Spec, mut value: Value, source_ref: SourceRef) -> Result<Vec<Rendered>> {
    normalise(&mut value);
    let mut objects = object::find(value, source_ref)?;
    Errors::gather(objects.iter().map(check))?;
    for rendered in &mut objects {
        inject(spec, &mut rendered.object);
    }
    objects.sort_by_cached_key(|rendered| SortKey::of(&rendered.object));
    Ok(objects)
}

/// What Tanka sorts objects by, in that order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SortKey {
    /// The position of the kind in [`ORDER`].
    rank: usize,
    kind: String,
    namespace: String,
    name: String,
    generate_name: String,
}

impl SortKey {
    fn of(object: &Object) -> Self {
        Self {
            rank: ORDER.split_whitespace().position(|kind| kind == object.kind()).unwrap_or(usize::MAX),
            kind: object.kind().into(),
            namespace: object.namespace().into(),
            name: object.name().into(),
            generate_name: object.metadata("generateName").into(),
        }
    }
}

/// Gives `object` the namespace, the Tanka label and the default labels and annotations of `spec`.
fn inject(spec: &Spec, object: &mut Object) {
    if !spec.namespace.is_empty() {
        if is_namespaced(object) && !object["metadata"]["namespace"].is_string() {
            object.set_namespace(&spec.namespace);
        }
        if object["metadata"]["annotations"].as_object().is_none_or(|annotations| annotations.is_empty()) {
            object.metadata_mut().remove("annotations");
        }
    }
    if let Some(label) = &spec.label {
        object.set_label(TANKA_LABEL, label);
    }
    for (key, value) in &spec.default_labels {
        if object["metadata"]["labels"].get(key).is_none() {
            object.set_label(key, value);
        }
    }
    for (key, value) in &spec.default_annotations {
        if object["metadata"]["annotations"].get(key).is_none() {
            object.set_annotation(key, value);
        }
    }
}

/// Whether Tanka takes `object` to be namespaced.
fn is_namespaced(object: &Object) -> bool {
    match object.annotation(NAMESPACED) {
        Some(value) => value == "true",
        None => !CLUSTER_WIDE.split_whitespace().any(|kind| kind == object.kind()),
    }
}

/// Drops ksonnet's field `__ksonnet`, and makes a List of anything that holds objects as its `items`.
fn normalise(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(normalise),
        Value::Object(fields) => {
            fields.remove("__ksonnet");
            if !fields.get("kind").is_some_and(Value::is_string) {
                fields.values_mut().for_each(normalise);
            } else if let Some(items) = fields.get_mut("items")
                && is_array_of_objects(items)
            {
                normalise(items);
                fields.insert("kind".into(), "List".into());
            }
        }
        _ => {}
    }
}

fn is_array_of_objects(value: &Value) -> bool {
    value.as_array().is_some_and(|items| items.iter().all(|item| item["kind"].is_string()))
}

/// Fails if an object is malformed in a way that [`inject`] would cover up, and an export would pass on.
fn check(rendered: &Rendered) -> Result<()> {
    let object = &rendered.object;
    let error_at = |field: &[&str], cause: &str| rendered.error(FieldPath::keys(field), cause);
    if object.is("tanka.dev", "Environment") {
        let error = error_at(&[], "an Environment is among the objects");
        let hint = "an environment has either a spec.json or inline Environments; remove one";
        return Err(error.hint(hint).into());
    }
    if object.name().is_empty() && object.metadata("generateName").is_empty() {
        return Err(error_at(&["metadata", "name"], "it is missing").into());
    }
    for field in ["labels", "annotations"] {
        let value = &object["metadata"][field];
        let has_only_strings = value.as_object().is_some_and(|map| map.values().all(Value::is_string));
        if !value.is_null() && !has_only_strings {
            return Err(error_at(&["metadata", field], "expected an object of strings").into());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn objects(spec: Value, value: Value) -> Result<Vec<Value>> {
        let spec = Spec::read(&json!({"spec": spec}), "main.jsonnet", Some(".")).unwrap();
        let found = find_objects(&spec, value, SourceRef::default())?;
        Ok(found.into_iter().map(|rendered| rendered.object.0).collect())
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
        assert_eq!(labels["own"], "1");
        assert_eq!(labels["team"], "shop");
        assert_eq!(metadata.get("annotations"), None);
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
    fn a_malformed_object_is_an_error(#[case] object: Value, #[case] error: &str) {
        assert!(objects(json!({}), object).unwrap_err().to_string().contains(error));
    }
}
