//! Which kinds the server has. Unless all are needed, one API version is asked for at a time, so that
//! unrelated CRDs cost nothing.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use serde_json::Value;

use super::transport::Request;
use super::{Cluster, Priority, version_path};
use crate::base::poll::{Polled, poll_until};
use crate::format::json::{entries, text};
use crate::object::{ApiError, ApiResource, KindName, ObjectRef, group_of, is_built_in, is_path_segment};

/// This `Accept` header asks for aggregated discovery where the server has it, and else for the plain list of groups.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

/// How long discovery may trail a change to a CRD.
const DISCOVERY_LAG: Duration = Duration::from_secs(4);

/// What discovery says of one resource.
#[derive(Clone)]
pub struct ApiCapabilities {
    pub resource: Arc<ApiResource>,
    /// Whether the resource has the verbs `list` and `delete`.
    pub can_list_and_delete: bool,
    pub short_names: Vec<String>,
    /// The kinds of the resource's subresources, such as `Scale`.
    pub subresource_kinds: Vec<String>,
}

/// The kinds of all the server's API groups.
#[derive(Default)]
pub struct Discovery {
    pub kinds: Vec<ApiCapabilities>,
    /// The API versions whose server did not answer.
    pub unavailable: Vec<String>,
}

impl Cluster {
    /// The kinds of one API version. There are none if the server lacks that version.
    pub async fn served(&self, api_version: &str) -> Result<Arc<[ApiCapabilities]>, ApiError> {
        self.discovery.get(api_version, self.fetch_served(api_version, Priority::Essential)).await
    }

    /// Makes the next [`Self::served`] ask again.
    pub fn forget_served(&self, api_version: &str) {
        self.discovery.forget(api_version);
    }

    async fn fetch_served(
        &self,
        api_version: &str,
        priority: Priority,
    ) -> Result<Arc<[ApiCapabilities]>, ApiError> {
        if !api_version.splitn(2, '/').all(is_path_segment) {
            return Ok([].into());
        }
        let request = Request { priority, ..Request::get(version_path(api_version)) };
        let list: Value = match self.transport.send_quietly(&request).await {
            Err(error) if error.is(404) => return Ok([].into()),
            reply => reply?.json()?,
        };
        Ok(kinds_in_resource_list(api_version, &list).into())
    }

    /// Discovers every kind once, in the most preferred version that serves it.
    pub async fn discover(&self) -> Result<Discovery, ApiError> {
        let mut discovery = self.discover_all_versions().await?;
        let mut seen = HashSet::new();
        discovery.kinds.retain(|served| {
            seen.insert((served.resource.group().to_owned(), served.resource.plural.clone()))
        });
        Ok(discovery)
    }

    /// Discovers each kind in every version that serves it, the most preferred version first.
    pub async fn discover_all_versions(&self) -> Result<Discovery, ApiError> {
        let request = Request { accept: AGGREGATED, ..Request::get("/apis".into()) };
        let (core, groups) = tokio::try_join!(self.served("v1"), self.transport.send_quietly(&request))?;
        let groups: Value = groups.json()?;
        let mut discovery = Discovery { kinds: core.to_vec(), unavailable: Vec::new() };
        for group in entries(&groups["items"]) {
            discovery.add_aggregated(group);
        }
        // A server without aggregated discovery has only named its API versions.
        let mut versions = Vec::new();
        for group in entries(&groups["groups"]) {
            for version in entries(&group["versions"]) {
                versions.push(text(&version["groupVersion"]));
            }
        }
        let priority = |version: &str| {
            if is_built_in(group_of(version)) { Priority::Optional } else { Priority::BestEffort }
        };
        let results =
            join_all(versions.iter().map(|version| self.fetch_served(version, priority(version)))).await;
        for (version, served) in versions.iter().zip(results) {
            match served {
                Ok(served) => discovery.kinds.extend_from_slice(&served),
                Err(error) if error.is_cluster_wide_error() && priority(version) == Priority::Optional => {
                    return Err(error);
                }
                Err(_) => discovery.unavailable.push((*version).into()),
            }
        }
        Ok(discovery)
    }

    /// The server's document `/version`, whose `gitVersion` is such as `v1.34.3`.
    pub async fn version(&self) -> Result<Value, ApiError> {
        self.transport.send_quietly(&Request::get("/version".into())).await?.json()
    }

    /// Gives `object_ref` in another API version if its CRD has stopped serving its own, and else as it is.
    pub async fn in_served_version(&self, object_ref: &ObjectRef) -> Result<ObjectRef, ApiError> {
        let resource = &object_ref.resource;
        if is_built_in(resource.group()) {
            return Ok(object_ref.clone());
        }
        let look = || async move {
            let is_kind_missing = self.require(object_ref).await.is_err_and(|error| error.is_missing_kind());
            if !is_kind_missing {
                return Polled::Done(Ok(object_ref.clone()));
            }
            let discovery = match self.discover().await {
                Ok(discovery) => discovery,
                Err(error) => return Polled::Done(Err(error)),
            };
            match discovery.preferred_version(resource.group(), &resource.kind).cloned() {
                // Discovery still names the version that has just failed, so it trails the CRD.
                Some(served) if served.api_version == resource.api_version => {
                    Polled::Pending(Ok(object_ref.clone()))
                }
                Some(resource) => Polled::Done(Ok(ObjectRef { resource, ..object_ref.clone() })),
                None => Polled::Done(Ok(object_ref.clone())),
            }
        };
        poll_until(&self.transport.interrupt, Instant::now() + DISCOVERY_LAG, look).await
    }
}

impl Discovery {
    /// Adds the kinds of one group of aggregated discovery.
    fn add_aggregated(&mut self, group: &Value) {
        for version in entries(&group["versions"]) {
            let api_version = format!("{}/{}", text(&group["metadata"]["name"]), text(&version["version"]));
            if version["freshness"] == "Stale" {
                self.unavailable.push(api_version);
                continue;
            }
            for entry in entries(&version["resources"]) {
                let resource = ApiResource {
                    plural: text(&entry["resource"]).into(),
                    api_version: api_version.clone(),
                    kind: text(&entry["responseKind"]["kind"]).into(),
                    namespaced: entry["scope"] == "Namespaced",
                    scalable: entries(&entry["subresources"]).iter().any(|sub| sub["subresource"] == "scale"),
                };
                let subresources = entries(&entry["subresources"]).iter();
                let subresource_kinds =
                    subresources.map(|sub| text(&sub["responseKind"]["kind"]).into()).collect();
                self.kinds.push(ApiCapabilities::new(resource, entry, subresource_kinds));
            }
        }
    }

    /// The kind that kubectl would take `name` for: `deploy`, `Deployment`, `deployments.apps` and so on.
    pub fn find(&self, name: &str) -> Option<&Arc<ApiResource>> {
        let name = KindName::new(name);
        let mut candidates = self.kinds.iter().filter(|served| name.allows(&served.resource.api_version));
        let by_full_name = candidates
            .clone()
            .find(|served| name.is_kind_or_plural(&served.resource.kind, &served.resource.plural));
        let found = by_full_name.or_else(|| candidates.find(|served| name.is_among(&served.short_names)))?;
        Some(&found.resource)
    }

    /// The kind in the most preferred API version that serves it, or `None` if no version does.
    pub fn preferred_version(&self, group: &str, kind: &str) -> Option<&Arc<ApiResource>> {
        self.kinds.iter().map(|served| &served.resource).find(|resource| resource.is(group, kind))
    }
}

impl ApiCapabilities {
    /// Reads the verbs and short names from `entry`, which has them alike in both forms of discovery.
    fn new(resource: ApiResource, entry: &Value, subresource_kinds: Vec<String>) -> Self {
        let has_verb = |verb: &str| entries(&entry["verbs"]).iter().any(|allowed| allowed == verb);
        Self {
            resource: resource.into(),
            can_list_and_delete: has_verb("list") && has_verb("delete"),
            short_names: entries(&entry["shortNames"]).iter().map(|name| text(name).into()).collect(),
            subresource_kinds,
        }
    }
}

/// The kinds in the APIResourceList of one API version. Subresources are left out.
fn kinds_in_resource_list(api_version: &str, list: &Value) -> Vec<ApiCapabilities> {
    let all = entries(&list["resources"]);
    let mut kinds = Vec::new();
    for entry in all {
        let plural = text(&entry["name"]);
        if plural.contains('/') {
            continue;
        }
        let resource = ApiResource {
            plural: plural.into(),
            api_version: api_version.into(),
            kind: text(&entry["kind"]).into(),
            namespaced: entry["namespaced"] == true,
            scalable: all.iter().any(|other| text(&other["name"]).strip_suffix("/scale") == Some(plural)),
        };
        let is_subresource =
            |other: &&Value| text(&other["name"]).split_once('/').is_some_and(|(of, _)| of == plural);
        let subresource_kinds =
            all.iter().filter(is_subresource).map(|sub| text(&sub["kind"]).into()).collect();
        kinds.push(ApiCapabilities::new(resource, entry, subresource_kinds));
    }
    kinds
}
