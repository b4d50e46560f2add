//! Kubernetes objects: what identifies an object, how objects are found in a rendered value, and the order of
//! writing them.

mod aliases;
mod body;
mod cluster_id;
mod crd_names;
mod find;
mod groups;
mod key;
pub mod managers;
pub mod origin;
pub mod secret;
mod selection;
mod stage;
mod status;
pub mod uses;

use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use aliases::{KindName, ResourceAliases};
pub use body::Body;
pub use cluster_id::{ClusterId, ClusterInfo, Sameness, is_same_address};
pub use crd_names::CrdNames;
pub use find::{find, fold_duplicates};
pub use groups::{group_of, is_built_in, is_kubernetes_own, version_of};
pub use key::{ApiResource, ConfigKey, ObjectKey, ObjectRef, is_path_segment};
pub use selection::Selection;
pub use stage::{WriteStage, built_in_is_namespaced};
pub use status::{ApiError, WebhookUnavailable};

use crate::base::diagnostic::{Diagnostic, SourceRef};
use crate::format::field_path::FieldPath;
use crate::format::json;

/// The label by which Tanka knows an environment's objects.
pub const TANKA_LABEL: &str = "tanka.dev/environment";
/// The annotation of a ConfigMap or Secret that changes with its data, so that a chart's generated checksums
/// can follow the data.
pub const REVISION: &str = "kubemeld/revision";
/// The annotation that makes an object a hook, and lists its events.
pub const HOOK_EVENTS: &str = "helm.sh/hook";
/// The annotation of an object that configures a tool such as kpt or kustomize, and is not for a cluster.
const LOCAL_CONFIG: &str = "config.kubernetes.io/local-config";
/// The annotation that names the file from which an object was rendered.
pub const PROVENANCE_FILE: &str = "kubecfg.github.com/provenance-file";
/// The annotation that gives an object's path within the value of its file.
pub const PROVENANCE_PATH: &str = "kubecfg.github.com/provenance-path";

/// The fields of `metadata` that only the server writes.
const SERVER_OWNED_METADATA: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// A configured or live object. Its accessors give `""` for what is absent or malformed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Object(pub Value);

impl Deref for Object {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl DerefMut for Object {
    fn deref_mut(&mut self) -> &mut Value {
        &mut self.0
    }
}

impl Object {
    pub fn api_version(&self) -> &str {
        json::text(&self["apiVersion"])
    }

    pub fn group(&self) -> &str {
        group_of(self.api_version())
    }

    pub fn kind(&self) -> &str {
        json::text(&self["kind"])
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind() == kind && self.group() == group
    }

    pub fn is_secret(&self) -> bool {
        self.is("", "Secret")
    }

    /// Whether the object is marked as not for a cluster. As in kustomize, any value but `false` marks it.
    pub fn is_local_config(&self) -> bool {
        let mark = &self["metadata"]["annotations"][LOCAL_CONFIG];
        !mark.is_null() && mark != "false" && mark != false
    }

    /// The events of the object as its annotation lists them, in lower case. There are none unless it is a hook.
    pub fn hook_events(&self) -> BTreeSet<String> {
        let list = self.annotation(HOOK_EVENTS).into_iter().flat_map(|list| list.split(','));
        list.map(|event| event.trim().to_lowercase()).collect()
    }

    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// Gives the string in this field of `metadata`.
    pub fn metadata(&self, field: &str) -> &str {
        json::text(&self["metadata"][field])
    }

    pub fn name(&self) -> &str {
        self.metadata("name")
    }

    pub fn namespace(&self) -> &str {
        self.metadata("namespace")
    }

    /// Whether both have the same UID, and so are states of one stored object and not two objects of the same name.
    pub fn is_same(&self, other: &Self) -> bool {
        self.metadata("uid") == other.metadata("uid")
    }

    pub fn is_being_deleted(&self) -> bool {
        !self.metadata("deletionTimestamp").is_empty()
    }

    /// Whether `owner` controls this object, or nothing does yet.
    pub fn may_be_controlled_by(&self, owner: &Self) -> bool {
        let references = json::entries(&self["metadata"]["ownerReferences"]).iter();
        references
            .filter(|reference| reference["controller"] == true)
            .all(|reference| reference["uid"] == owner.metadata("uid"))
    }

    /// Gives the words to append to a sentence about a deletion that finalizers hold up, or `""` if there is
    /// no finalizer.
    pub fn finalizers_clause(&self) -> String {
        let finalizers: Vec<_> =
            json::entries(&self["metadata"]["finalizers"]).iter().map(json::text).collect();
        if finalizers.is_empty() {
            String::new()
        } else {
            format!(", held by the finalizers {}", finalizers.join(", "))
        }
    }

    /// Whether this object is the webhook configuration that has the admission webhook of this name.
    pub fn has_webhook(&self, name: &str) -> bool {
        json::entries(&self["webhooks"]).iter().any(|webhook| webhook["name"] == name)
    }

    /// Whether this object must be written after the other objects of its stage, because the server demands that one of
    /// them exists first: the role of a binding, or the service account of a token.
    pub fn is_written_last_in_stage(&self) -> bool {
        let is_binding = self.group() == "rbac.authorization.k8s.io" && self.kind().ends_with("Binding");
        let is_token = self.is_secret() && self["type"] == "kubernetes.io/service-account-token";
        is_binding || is_token
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }

    /// Gives the object's `metadata`, which is first made an empty map if it is absent or malformed.
    pub fn metadata_mut(&mut self) -> &mut Map<String, Value> {
        let metadata = as_map(&mut self.0).entry("metadata").or_insert(Value::Null);
        as_map(metadata)
    }

    pub fn set_annotation(&mut self, key: &str, value: impl Into<String>) {
        self.set_in_metadata("annotations", key, value.into());
    }

    pub fn set_label(&mut self, key: &str, value: impl Into<String>) {
        self.set_in_metadata("labels", key, value.into());
    }

    fn set_in_metadata(&mut self, field: &str, key: &str, value: String) {
        let map = self.metadata_mut().entry(field).or_insert(Value::Null);
        as_map(map).insert(key.into(), value.into());
    }

    /// Removes an annotation. If it was the last one, the map `annotations` is removed too.
    pub fn remove_annotation(&mut self, key: &str) {
        let metadata = self.metadata_mut();
        let Some(Value::Object(annotations)) = metadata.get_mut("annotations") else { return };
        let was_present = annotations.remove(key).is_some();
        if was_present && annotations.is_empty() {
            metadata.remove("annotations");
        }
    }

    /// Sets the object's namespace, or removes that field if `namespace` is empty.
    pub fn set_namespace(&mut self, namespace: &str) {
        if namespace.is_empty() {
            self.metadata_mut().remove("namespace");
        } else {
            self.metadata_mut().insert("namespace".into(), namespace.into());
        }
    }

    /// Removes `status` and the metadata that only the server writes.
    pub fn remove_server_fields(&mut self) {
        as_map(&mut self.0).remove("status");
        self.metadata_mut().retain(|key, _| !SERVER_OWNED_METADATA.contains(&key.as_str()));
    }
}

/// Gives `value` as a map. Any other value is first replaced by an empty map.
fn as_map(value: &mut Value) -> &mut Map<String, Value> {
    match value {
        Value::Object(map) => map,
        other => {
            *other = Map::new().into();
            as_map(other)
        }
    }
}

/// An object of the config, and where it came from.
#[derive(Clone, Debug, PartialEq)]
pub struct Rendered {
    pub object: Object,
    pub source_ref: SourceRef,
}

impl Rendered {
    /// Annotates the object with the file and the path at which it was found.
    pub fn annotate_provenance(&mut self) {
        self.object.set_annotation(PROVENANCE_FILE, &self.source_ref.file);
        self.object.set_annotation(PROVENANCE_PATH, self.source_ref.path.rooted());
    }

    /// Fails if the object could not be read back once it is written.
    pub fn check_keys(&self) -> Result<(), Diagnostic> {
        if body::has_reserved_key(&self.object) {
            let cause = format!("the key `{}` is not supported", body::RESERVED_KEY);
            return Err(self.error(FieldPath::default(), &cause));
        }
        Ok(())
    }

    /// Gives an error about one field of this object, or about the whole object if the path is empty.
    pub fn error(&self, field: FieldPath, cause: &str) -> Diagnostic {
        let message = if field.is_empty() { cause.to_owned() } else { format!("{field}: {cause}") };
        Diagnostic::new(message)
            .at(&self.source_ref, field, secret::may_be_secret(&self.object))
            .about(ObjectKey::of(&self.object))
    }
}
