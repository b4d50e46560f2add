//! Kubernetes objects: what identifies one, how they are found in a value, and their order.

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

use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use aliases::{KindName, ResourceAliases};
pub use body::Body;
pub use cluster_id::{ClusterId, ClusterInfo, Sameness, is_same_address};
pub use crd_names::CrdNames;
pub use find::{find, fold_duplicates};
pub use groups::{group_of, is_built_in, is_kubernetes_own, version_of};
pub use key::{ApiResource, ObjectKey, ObjectRef, is_path_segment};
pub use selection::Selection;
pub use stage::{Stage, built_in_is_namespaced};
pub use status::{ApiError, WebhookUnavailable};

use crate::base::diagnostic::{Diagnostic, SourceRef};
use crate::format::field_path::FieldPath;
use crate::format::json;

/// The label by which Tanka knows an environment's objects.
pub const TANKA_LABEL: &str = "tanka.dev/environment";
/// On a ConfigMap or Secret, it changes with the data, so that a chart's generated checksums can follow that.
pub const REVISION: &str = "kubemeld/revision";
pub const PROVENANCE_FILE: &str = "kubecfg.github.com/provenance-file";
pub const PROVENANCE_PATH: &str = "kubecfg.github.com/provenance-path";

/// Metadata that only the server writes.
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

    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    pub fn metadata(&self, field: &str) -> &str {
        json::text(&self["metadata"][field])
    }

    pub fn name(&self) -> &str {
        self.metadata("name")
    }

    pub fn namespace(&self) -> &str {
        self.metadata("namespace")
    }

    /// Whether both are states of one stored object, and not namesakes.
    pub fn is_same(&self, other: &Self) -> bool {
        self.metadata("uid") == other.metadata("uid")
    }

    pub fn is_being_deleted(&self) -> bool {
        !self.metadata("deletionTimestamp").is_empty()
    }

    /// Words to append to a sentence about a deletion that finalizers hold up.
    pub fn held_by(&self) -> String {
        let finalizers: Vec<_> =
            json::entries(&self["metadata"]["finalizers"]).iter().map(json::text).collect();
        if finalizers.is_empty() {
            String::new()
        } else {
            format!(", held by the finalizers {}", finalizers.join(", "))
        }
    }

    /// Whether it is the configuration of this admission webhook.
    pub fn has_webhook(&self, name: &str) -> bool {
        json::entries(&self["webhooks"]).iter().any(|webhook| webhook["name"] == name)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self["metadata"]["annotations"][key].as_str()
    }

    pub fn metadata_mut(&mut self) -> &mut Map<String, Value> {
        as_map(as_map(&mut self.0).entry("metadata").or_insert(Value::Null))
    }

    pub fn set_annotation(&mut self, key: &str, value: impl Into<String>) {
        self.set_in_metadata("annotations", key, value.into());
    }

    pub fn set_label(&mut self, key: &str, value: impl Into<String>) {
        self.set_in_metadata("labels", key, value.into());
    }

    fn set_in_metadata(&mut self, map: &str, key: &str, value: String) {
        as_map(self.metadata_mut().entry(map).or_insert(Value::Null)).insert(key.into(), value.into());
    }

    /// Removes an annotation, and with the last one the map.
    pub fn remove_annotation(&mut self, key: &str) {
        let metadata = self.metadata_mut();
        if let Some(Value::Object(annotations)) = metadata.get_mut("annotations")
            && annotations.remove(key).is_some()
            && annotations.is_empty()
        {
            metadata.remove("annotations");
        }
    }

    /// An empty name removes the namespace.
    pub fn set_namespace(&mut self, namespace: &str) {
        match namespace {
            "" => self.metadata_mut().remove("namespace"),
            _ => self.metadata_mut().insert("namespace".into(), namespace.into()),
        };
    }

    /// Removes `status` and the metadata that only the server writes.
    pub fn remove_server_fields(&mut self) {
        as_map(&mut self.0).remove("status");
        self.metadata_mut().retain(|key, _| !SERVER_OWNED_METADATA.contains(&key.as_str()));
    }
}

/// `value` as a map, which replaces anything else.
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
    pub fn annotate_provenance(&mut self) {
        self.object.set_annotation(PROVENANCE_FILE, &self.source_ref.file);
        self.object.set_annotation(PROVENANCE_PATH, self.source_ref.path.rooted());
    }

    /// Fails if the object could not be read back once it is written.
    pub fn check_keys(&self) -> Result<(), Diagnostic> {
        if body::has_reserved_key(&self.object) {
            return Err(self
                .error(FieldPath::default(), &format!("the key `{}` is not supported", body::RESERVED_KEY)));
        }
        Ok(())
    }

    /// An error about one field of this object, or with an empty path about all of it.
    pub fn error(&self, field: FieldPath, cause: &str) -> Diagnostic {
        let objection = if field.is_empty() { cause.to_owned() } else { format!("{field}: {cause}") };
        Diagnostic::new(objection)
            .at(&self.source_ref, field, secret::may_be_secret(&self.object))
            .about(ObjectKey::of(&self.object))
    }
}
