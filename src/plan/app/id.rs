//! What names an app, and the names of its inventory and its Lease.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::base::digest::sha256;
use crate::object::{ApiResource, Object, ObjectRef};
use crate::plan::gc;
use crate::plan::ownership::label_of;

const NAME_PREFIX: &str = "kubemeld-app-";

/// The tag or the Tanka label that names an app in one cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AppId {
    Tag(String),
    TankaLabel(String),
}

impl AppId {
    /// The label of an app's inventory and of its Lease. Its value is the app's [`Self::digest`].
    pub const LABEL: &str = "kubemeld/app";

    /// The app that has this tag, or else this Tanka label.
    pub fn new(tag: Option<&str>, label: Option<&str>) -> Option<Self> {
        match (tag, label) {
            (Some(tag), _) => Some(Self::Tag(tag.into())),
            (None, Some(label)) => Some(Self::TankaLabel(label.into())),
            (None, None) => None,
        }
    }

    /// The app that `object` is marked with.
    pub fn of(object: &Object) -> Option<Self> {
        Self::new(gc::tag_of(object), label_of(object))
    }

    /// The tag, or the value of the Tanka label.
    pub fn value(&self) -> &str {
        match self {
            Self::Tag(value) | Self::TankaLabel(value) => value,
        }
    }

    /// Whether the value may stand in a label selector. One from a file or from the cluster may be any text.
    pub fn is_valid(&self) -> bool {
        gc::check_tag(self.value()).is_ok()
    }

    /// A digest that fits into a name, which a tag with a capital letter would not.
    pub fn digest(&self) -> String {
        let text = match self {
            Self::Tag(tag) => format!("tag/{tag}"),
            Self::TankaLabel(label) => format!("tanka/{label}"),
        };
        sha256(text)[..16].into()
    }

    /// The name of the app's inventory, and of its Lease.
    pub fn object_name(&self) -> String {
        format!("{NAME_PREFIX}{}", self.digest())
    }

    /// Where the app's inventory or Lease would lie in `namespace`.
    pub fn object_ref(&self, resource: ApiResource, namespace: &str) -> ObjectRef {
        ObjectRef { resource: resource.into(), namespace: namespace.into(), name: self.object_name() }
    }

    /// Whether `live` is the inventory or the Lease of any app.
    pub fn is_state(live: &Object) -> bool {
        live.name().starts_with(NAME_PREFIX) && live["metadata"]["labels"][Self::LABEL].is_string()
    }
}

impl fmt::Display for AppId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tag(tag) => write!(f, "the app `{tag}`"),
            // The label is a hash, which would tell the reader nothing.
            Self::TankaLabel(_) => f.write_str("the environment"),
        }
    }
}
