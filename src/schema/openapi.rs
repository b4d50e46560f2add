//! One API version's OpenAPI v3 document. Its definitions stay unparsed until a kind needs them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Schema, reader};
use crate::format::json;

/// Reading one skips the document's `paths`, which are most of its size.
#[derive(Default, Serialize, Deserialize)]
pub struct Document {
    #[serde(default)]
    components: Components,
    /// By kind. Many environments ask for the same ones.
    #[serde(skip)]
    built: Mutex<BTreeMap<String, Slot>>,
}

type Slot = Arc<OnceLock<Option<Arc<Schema>>>>;

#[derive(Default, Serialize, Deserialize)]
struct Components {
    #[serde(default)]
    schemas: BTreeMap<String, Box<RawValue>>,
}

impl Document {
    pub fn schema(&self, api_version: &str, kind: &str) -> Option<Arc<Schema>> {
        let slot =
            self.built.lock().unwrap_or_else(PoisonError::into_inner).entry(kind.into()).or_default().clone();
        slot.get_or_init(|| self.build(api_version, kind).map(Arc::new)).clone()
    }

    fn build(&self, api_version: &str, kind: &str) -> Option<Schema> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let look_up =
            |name: &str| serde_json::from_str::<Value>(self.components.schemas.get(name)?.get()).ok();
        let defines_kind = |name: &&String| {
            look_up(name).is_some_and(|definition| {
                let kinds = json::entries(&definition["x-kubernetes-group-version-kind"]);
                kinds.iter().any(|id| id["group"] == group && id["version"] == version && id["kind"] == kind)
            })
        };
        let suffix = format!(".{kind}");
        let name =
            self.components.schemas.keys().filter(|name| name.ends_with(&suffix)).find(defines_kind)?;
        // A free-form custom resource is published without even its metadata.
        look_up(name)?.get("properties")?.get("metadata")?;
        Some(reader::named(name, &look_up))
    }
}
