//! The ConfigMaps, Secrets, claims and ServiceAccount that the pods of a workload use.

use serde_json::Value;

use super::{ApiResource, Object, ObjectKey, ObjectRef, is_path_segment};
use crate::format::field_path::FieldPath;
use crate::format::json::{entries, text};

/// Where a CronJob, any other workload and a Pod have their pod's spec.
const POD_SPECS: [&[&str]; 3] =
    [&["spec", "jobTemplate", "spec", "template", "spec"], &["spec", "template", "spec"], &["spec"]];

/// One reference from a pod to an object in its own namespace.
#[derive(Debug, PartialEq)]
pub struct Use<'a> {
    pub kind: &'static str,
    pub name: &'a str,
    /// The keys that the pod reads. With none, it reads all.
    pub keys: Vec<&'a str>,
    /// Whether the pod starts without the object too.
    pub is_optional: bool,
    pub access: Access,
}

/// When a pod gets the data of an object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// A container reads it once, as a variable or through `subPath`.
    AtStart,
    /// The kubelet keeps the mounted files up to date.
    Mounted,
    /// No container gets any data, as with a ServiceAccount or an image pull secret.
    Indirect,
}

impl<'a> Use<'a> {
    fn indirect(kind: &'static str, name: &'a Value) -> Self {
        Self { kind, name: text(name), keys: Vec::new(), is_optional: false, access: Access::Indirect }
    }

    /// Reads a reference such as a `secretKeyRef`, or the source of a volume.
    fn of_data(kind: &'static str, reference: &'a Value, access: Access) -> Self {
        let mut keys = Vec::from_iter(reference["key"].as_str());
        keys.extend(entries(&reference["items"]).iter().map(|item| text(&item["key"])));
        let name = reference["name"].as_str().unwrap_or(text(&reference["secretName"]));
        Self { kind, name, keys, is_optional: reference["optional"] == true, access }
    }

    pub fn key(&self, namespace: &str) -> ObjectKey {
        ObjectKey {
            group: String::new(),
            kind: self.kind.into(),
            namespace: namespace.into(),
            name: self.name.into(),
        }
    }

    pub fn object_ref(&self, namespace: &str) -> ObjectRef {
        ObjectRef {
            resource: ApiResource::core(self.kind).into(),
            namespace: namespace.into(),
            name: self.name.into(),
        }
    }

    /// Lists the keys and values of the ConfigMap or Secret `source` that the pod gets.
    pub fn data_in<'s>(&self, source: &'s Object) -> Vec<(&'s String, &'s Value)> {
        let maps = ["data", "binaryData"].into_iter().filter_map(|field| source[field].as_object());
        let mut data = Vec::from_iter(maps.flatten());
        data.retain(|(key, _)| self.keys.is_empty() || self.keys.contains(&key.as_str()));
        data.sort_by_key(|(key, _)| *key);
        data
    }
}

/// Gives the spec of the pods of `object` and its path, if `object` is a Pod or has a pod template.
pub fn pod_spec(object: &Object) -> Option<(FieldPath, &Value)> {
    let keys = POD_SPECS.into_iter().filter(|keys| keys.len() > 1 || object.is("", "Pod"));
    keys.map(|keys| (keys, keys.iter().fold(&object.0, |value, key| &value[key])))
        .find(|(_, spec)| spec["containers"].is_array())
        .map(|(keys, spec)| (FieldPath::keys(keys), spec))
}

/// Gives the init containers of a pod's spec, and then its ordinary ones.
pub fn containers(spec: &Value) -> impl Iterator<Item = &Value> {
    entries(&spec["initContainers"]).iter().chain(entries(&spec["containers"]))
}

/// Lists what the pods of `object` use. An object that runs no pods uses nothing.
pub fn of(object: &Object) -> Vec<Use<'_>> {
    let Some((_, spec)) = pod_spec(object) else { return Vec::new() };
    let account = spec.get("serviceAccountName").unwrap_or(&spec["serviceAccount"]);
    let mut uses = vec![Use::indirect("ServiceAccount", account)];
    for secret in entries(&spec["imagePullSecrets"]) {
        uses.push(Use::indirect("Secret", &secret["name"]));
    }
    for container in containers(spec) {
        for variable in entries(&container["env"]) {
            uses.push(Use::of_data("ConfigMap", &variable["valueFrom"]["configMapKeyRef"], Access::AtStart));
            uses.push(Use::of_data("Secret", &variable["valueFrom"]["secretKeyRef"], Access::AtStart));
        }
        for source in entries(&container["envFrom"]) {
            uses.push(Use::of_data("ConfigMap", &source["configMapRef"], Access::AtStart));
            uses.push(Use::of_data("Secret", &source["secretRef"], Access::AtStart));
        }
    }
    for volume in entries(&spec["volumes"]) {
        uses.push(Use::indirect("PersistentVolumeClaim", &volume["persistentVolumeClaim"]["claimName"]));
        uses.push(Use::indirect("Secret", &volume["csi"]["nodePublishSecretRef"]["name"]));
        for source in entries(&volume["projected"]["sources"]).iter().chain([volume]) {
            uses.extend(of_volume("ConfigMap", &source["configMap"], &volume["name"], spec));
            uses.extend(of_volume("Secret", &source["secret"], &volume["name"], spec));
        }
    }
    uses.retain(|used| is_path_segment(used.name));
    uses
}

/// Lists the references by which the containers of `workload` get data.
pub fn with_data(workload: &Object) -> Vec<Use<'_>> {
    let mut all = of(workload);
    all.retain(|used| used.access != Access::Indirect);
    all
}

/// Lists a use for each mount of the volume `name`, which has this `source`. The pod needs it even with no mount.
fn of_volume<'a>(kind: &'static str, source: &'a Value, name: &Value, spec: &'a Value) -> Vec<Use<'a>> {
    if source.is_null() {
        return Vec::new();
    }
    let mut uses = vec![Use::of_data(kind, source, Access::Indirect)];
    let mounts = containers(spec).flat_map(|container| entries(&container["volumeMounts"]));
    for mount in mounts.filter(|mount| mount["name"] == *name) {
        let sub_path = text(&mount["subPath"]);
        let is_whole = sub_path.is_empty() && text(&mount["subPathExpr"]).is_empty();
        let mut used = Use::of_data(kind, source, if is_whole { Access::Mounted } else { Access::AtStart });
        // With no `items`, each file has the name of its key.
        if used.keys.is_empty() && !sub_path.is_empty() {
            used.keys.push(sub_path);
        }
        uses.push(used);
    }
    uses
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("env: [{valueFrom: {secretKeyRef: {name: a, key: k}}}]", "", "Secret a [k] AtStart")]
    #[case("envFrom: [{configMapRef: {name: a, optional: true}}]", "", "ConfigMap a? [] AtStart")]
    #[case(
        "",
        "serviceAccount: a, imagePullSecrets: [{name: b}]",
        "ServiceAccount a [] Indirect, Secret b [] Indirect"
    )]
    #[case("", "volumes: [{persistentVolumeClaim: {claimName: a}}]", "PersistentVolumeClaim a [] Indirect")]
    #[case(
        "volumeMounts: [{name: v}]",
        "volumes: [{name: v, secret: {secretName: a, items: [{key: k}]}}]",
        "Secret a [k] Indirect, Secret a [k] Mounted"
    )]
    #[case(
        "volumeMounts: [{name: v, subPath: k}]",
        "volumes: [{name: v, projected: {sources: [{configMap: {name: a}}]}}]",
        "ConfigMap a [] Indirect, ConfigMap a [k] AtStart"
    )]
    #[case("envFrom: [{secretRef: {name: ../x}}, 7]", "volumes: 7", "")]
    fn each_reference_is_found_in_any_workload(
        #[case] container: &str,
        #[case] pod: &str,
        #[case] expected: &str,
        #[values("SPEC", "{template: {spec: SPEC}}", "{jobTemplate: {spec: {template: {spec: SPEC}}}}")] spec: &str,
    ) {
        let spec = spec.replace("SPEC", &format!("{{containers: [{{{container}}}], {pod}}}"));
        let yaml = format!("{{apiVersion: v1, kind: Pod, spec: {spec}}}");
        let object = Object(crate::format::yaml::read(&yaml).unwrap().remove(0));
        let describe = |Use { kind, name, keys, is_optional, access }| {
            format!("{kind} {name}{} [{}] {access:?}", if is_optional { "?" } else { "" }, keys.join(" "))
        };
        assert_eq!(Vec::from_iter(of(&object).into_iter().map(describe)).join(", "), expected);
    }
}
