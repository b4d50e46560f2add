//! Where objects of an app may lie.

use serde::{Deserialize, Serialize};

use crate::object::{ObjectKey, ObjectRef};

/// One kind in one namespace, which is what one LIST reads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub group: String,
    pub kind: String,
    /// The namespace is empty for a cluster-wide kind.
    pub namespace: String,
}

impl Place {
    pub fn of(object_ref: &ObjectRef) -> Self {
        let resource = &object_ref.resource;
        Self {
            group: resource.group().into(),
            kind: resource.kind.clone(),
            namespace: object_ref.namespace.clone(),
        }
    }

    pub fn of_key(key: &ObjectKey) -> Self {
        Self { group: key.group.clone(), kind: key.kind.clone(), namespace: key.namespace.clone() }
    }

    /// The key of the object that has this name here.
    pub fn key(&self, name: &str) -> ObjectKey {
        let Self { group, kind, namespace } = self.clone();
        ObjectKey { group, kind, namespace, name: name.into() }
    }
}
