//! What makes two objects the same one, and where the server keeps an object.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::aliases::plural;
use super::{Object, group_of};

/// What makes two objects the same one.
/// The API version is no part of the key, since every version shows the same object.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ObjectKey {
    pub group: String,
    pub kind: String,
    /// The namespace is empty for a cluster-wide object.
    pub namespace: String,
    pub name: String,
}

impl ObjectKey {
    pub fn of(object: &Object) -> Self {
        Self {
            group: object.group().into(),
            kind: object.kind().into(),
            namespace: object.namespace().into(),
            name: object.name().into(),
        }
    }

    /// Gives the two keys that an object may have while it is unknown whether its kind is namespaced:
    /// first the cluster-wide key, and then the namespaced key.
    pub fn in_either_scope(&self, default_namespace: &str) -> [Self; 2] {
        let namespace = if self.namespace.is_empty() { default_namespace } else { &self.namespace };
        let cluster_wide = Self { namespace: String::new(), ..self.clone() };
        let namespaced = Self { namespace: namespace.into(), ..self.clone() };
        [cluster_wide, namespaced]
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_name(f, &self.kind, &self.namespace, &self.name)
    }
}

/// What tells one object of a config from the others. Hooks may have no name, or share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConfigKey {
    pub key: ObjectKey,
    generate_name: String,
    hook_events: BTreeSet<String>,
}

impl ConfigKey {
    pub fn of(object: &Object) -> Self {
        let generate_name = object.metadata("generateName").into();
        Self { key: ObjectKey::of(object), generate_name, hook_events: object.hook_events() }
    }

    /// The same object under `key`, which may have another namespace.
    pub fn with_key(&self, key: ObjectKey) -> Self {
        Self { key, ..self.clone() }
    }
}

fn write_name(f: &mut fmt::Formatter<'_>, kind: &str, namespace: &str, name: &str) -> fmt::Result {
    let text = match (namespace, name) {
        (_, "") => kind.to_owned(),
        ("", _) => format!("{kind} {name}"),
        _ => format!("{kind} {namespace}.{name}"),
    };
    // A name is the user's text, and must not start a line of its own in a report.
    f.write_str(&text.replace('\n', "\\n"))
}

/// A kind as one API version serves it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApiResource {
    pub plural: String,
    pub api_version: String,
    pub kind: String,
    pub namespaced: bool,
    /// Whether the kind has a `scale` subresource, so that an autoscaler can drive its objects.
    pub scalable: bool,
}

impl ApiResource {
    /// Makes the resource of a namespaced kind, with the plural that the kind most likely has.
    pub fn guessed(api_version: &str, kind: &str) -> Self {
        Self {
            plural: plural(kind),
            api_version: api_version.into(),
            kind: kind.into(),
            namespaced: true,
            scalable: false,
        }
    }

    /// Makes the resource of a namespaced kind of the core group, such as Pod.
    pub fn core(kind: &str) -> Self {
        Self::guessed("v1", kind)
    }

    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    /// Whether each part of the kind that goes into a URL is a valid path segment. One from a file or an inventory may be any text.
    pub fn is_valid_in_url(&self) -> bool {
        self.api_version.split('/').all(is_path_segment) && is_path_segment(&self.plural)
    }

    /// Gives the name that the kind's CRD has, if a CRD defines the kind.
    pub fn crd_name(&self) -> String {
        format!("{}.{}", self.plural, self.group())
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group() == group
    }
}

/// Where the server keeps one object. Object references sort as their printed lines do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectRef {
    pub resource: Arc<ApiResource>,
    /// The namespace is empty for a cluster-wide object.
    pub namespace: String,
    pub name: String,
}

impl ObjectRef {
    pub fn new(resource: &Arc<ApiResource>, object: &Object) -> Self {
        Self { resource: resource.clone(), namespace: object.namespace().into(), name: object.name().into() }
    }

    pub fn key(&self) -> ObjectKey {
        ObjectKey {
            group: self.resource.group().into(),
            kind: self.resource.kind.clone(),
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_name(f, &self.resource.plural, &self.namespace, &self.name)
    }
}

/// Whether the server would take `name` as one segment of a URL's path, so that it cannot lead to another endpoint.
pub fn is_path_segment(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '%'])
}
