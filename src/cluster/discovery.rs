//! Which kinds the server has. One API version is asked for at a time, so unrelated CRDs cost nothing.

use std::sync::Arc;

use serde_json::Value;

use super::transport::Request;
use super::{ApiError, Cluster, version_path};
use crate::json::{entries, text};
use crate::object::{Resource, is_path_segment};

#[derive(Clone)]
pub struct Served {
    pub resource: Arc<Resource>,
}

impl Cluster {
    /// The kinds of one API version; none if the server lacks that version.
    pub async fn served(&self, api_version: &str) -> Result<Arc<[Served]>, ApiError> {
        let fetch = async {
            if !api_version.splitn(2, '/').all(is_path_segment) {
                return Ok([].into());
            }
            match self.transport.send_quietly(&Request::get(version_path(api_version))).await {
                Ok(reply) => Ok(read_resource_list(api_version, &reply.json()?).into()),
                Err(error) if error.is(404) => Ok([].into()),
                Err(error) => Err(error),
            }
        };
        self.discovery.get(api_version, fetch).await
    }

    /// Every API version that the server has, each group's preferred one first.
    pub async fn api_versions(&self) -> Result<Vec<String>, ApiError> {
        let list: Value = self.transport.send_quietly(&Request::get("/apis".into())).await?.json()?;
        let versions = entries(&list["groups"]).iter().flat_map(|group| entries(&group["versions"]));
        Ok(["v1"]
            .into_iter()
            .chain(versions.map(|version| text(&version["groupVersion"])))
            .map(String::from)
            .collect())
    }
}

fn read_resource_list(api_version: &str, list: &Value) -> Vec<Served> {
    let all = entries(&list["resources"]);
    let served = |entry: &Value| {
        let plural = text(&entry["name"]);
        let resource = Resource {
            plural: plural.into(),
            api_version: api_version.into(),
            kind: text(&entry["kind"]).into(),
            namespaced: entry["namespaced"] == true,
            scalable: all.iter().any(|other| text(&other["name"]).strip_suffix("/scale") == Some(plural)),
        };
        Served { resource: resource.into() }
    };
    all.iter().filter(|entry| !text(&entry["name"]).contains('/')).map(served).collect()
}
