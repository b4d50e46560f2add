//! One API version's OpenAPI v3 document. Its definitions stay unparsed until a kind needs them.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Schema, reader};
use crate::format::json;
use crate::object::{group_of, version_of};

/// The schemas in an OpenAPI v3 document. Reading skips the document's `paths`, which are most of its size.
#[derive(Default, Serialize, Deserialize)]
pub struct Document {
    #[serde(default)]
    components: Components,
    /// The schemas that have been built, by kind. Many environments ask for the same ones.
    #[serde(skip)]
    built: Mutex<BTreeMap<String, Slot>>,
}

/// Holds one kind's schema, which the first thread that asks for it builds.
type Slot = Arc<OnceLock<Option<Arc<Schema>>>>;

#[derive(Default, Serialize, Deserialize)]
struct Components {
    #[serde(default)]
    schemas: BTreeMap<String, Box<RawValue>>,
}

impl Document {
    pub fn schema(&self, api_version: &str, kind: &str) -> Option<Arc<Schema>> {
        let slot = self.built.lock().entry(kind.into()).or_default().clone();
        slot.get_or_init(|| {
            Some(reader::named(self.name_of(api_version, kind)?, &|name| self.look_up(name)).into())
        })
        .clone()
    }

    /// Parses the OpenAPI definition `name`.
    pub(super) fn look_up(&self, name: &str) -> Option<Value> {
        serde_json::from_str(self.components.schemas.get(name)?.get()).ok()
    }

    /// Finds the name of a kind's OpenAPI definition.
    pub(super) fn name_of(&self, api_version: &str, kind: &str) -> Option<&str> {
        let group = group_of(api_version);
        let version = version_of(api_version);
        let suffix = format!(".{kind}");
        let mut named = self.components.schemas.keys().filter(|name| name.ends_with(&suffix));
        let defines_kind = |definition: Value| {
            let kinds = json::entries(&definition["x-kubernetes-group-version-kind"]);
            // A free-form custom resource is published without even its metadata.
            definition["properties"].get("metadata").is_some()
                && kinds
                    .iter()
                    .any(|id| id["group"] == group && id["version"] == version && id["kind"] == kind)
        };
        named.find(|name| self.look_up(name).is_some_and(defines_kind)).map(String::as_str)
    }
}
