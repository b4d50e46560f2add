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

/// Aggregated discovery where the server has it, and else the plain list of groups.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

/// How long discovery may trail a change to a CRD.
const DISCOVERY_LAG: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct ApiCapabilities {
    pub resource: Arc<ApiResource>,
    /// Whether it can be listed and deleted.
    pub can_list_and_delete: bool,
    pub short_names: Vec<String>,
}

#[derive(Default)]
pub struct Discovery {
    pub kinds: Vec<ApiCapabilities>,
    /// The API versions whose server did not answer.
    pub unavailable: Vec<String>,
}

impl Cluster {
    /// The kinds of one API version; none if the server lacks that version.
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
        let list: Value = match self
            .transport
            .send_quietly(&Request { priority, ..Request::get(version_path(api_version)) })
            .await
        {
            Err(error) if error.is(404) => return Ok([].into()),
            reply => reply?.json()?,
        };
        let all = entries(&list["resources"]);
        let kinds = all.iter().filter(|entry| !text(&entry["name"]).contains('/')).map(|entry| {
            let plural = text(&entry["name"]);
            let resource = ApiResource {
                plural: plural.into(),
                api_version: api_version.into(),
                kind: text(&entry["kind"]).into(),
                namespaced: entry["namespaced"] == true,
                scalable: all.iter().any(|other| text(&other["name"]).strip_suffix("/scale") == Some(plural)),
            };
            ApiCapabilities::new(resource, entry)
        });
        Ok(kinds.collect())
    }

    /// Every kind once, in the most preferred version that serves it.
    pub async fn discover(&self) -> Result<Discovery, ApiError> {
        let (mut discovery, mut seen) = (self.in_every_version().await?, HashSet::new());
        discovery.kinds.retain(|served| {
            seen.insert((served.resource.group().to_owned(), served.resource.plural.clone()))
        });
        Ok(discovery)
    }

    /// Each kind as often as it is served, the most preferred version first.
    pub async fn in_every_version(&self) -> Result<Discovery, ApiError> {
        let request = Request { accept: AGGREGATED, ..Request::get("/apis".into()) };
        let (core, groups) = tokio::try_join!(self.served("v1"), self.transport.send_quietly(&request))?;
        let groups: Value = groups.json()?;
        let mut discovery = Discovery { kinds: core.to_vec(), unavailable: Vec::new() };
        for group in entries(&groups["items"]) {
            discovery.add_aggregated(group);
        }
        let versions = entries(&groups["groups"]).iter().flat_map(|group| entries(&group["versions"]));
        let versions: Vec<_> = versions.map(|version| text(&version["groupVersion"])).collect();
        let priority = |version: &str| {
            if is_built_in(group_of(version)) { Priority::Wanted } else { Priority::Dispensable }
        };
        for (version, served) in versions
            .iter()
            .zip(join_all(versions.iter().map(|version| self.fetch_served(version, priority(version)))).await)
        {
            match served {
                Ok(served) => discovery.kinds.extend_from_slice(&served),
                Err(error) if error.is_cluster_wide_error() && priority(version) == Priority::Wanted => {
                    return Err(error);
                }
                Err(_) => discovery.unavailable.push((*version).into()),
            }
        }
        Ok(discovery)
    }

    /// Such as `v1.34.3`.
    pub async fn version(&self) -> Result<String, ApiError> {
        let version: Value = self.transport.send_quietly(&Request::get("/version".into())).await?.json()?;
        Ok(text(&version["gitVersion"]).into())
    }

    /// `target`, in another version if its CRD has stopped serving its own.
    pub async fn in_served_version(&self, object_ref: &ObjectRef) -> Result<ObjectRef, ApiError> {
        let resource = &object_ref.resource;
        if is_built_in(resource.group()) {
            return Ok(object_ref.clone());
        }
        let look = || async move {
            if !self.require(object_ref).await.is_err_and(|error| error.is_missing_kind()) {
                return Polled::Done(Ok(object_ref.clone()));
            }
            let discovery = match self.discover().await {
                Ok(discovery) => discovery,
                Err(error) => return Polled::Done(Err(error)),
            };
            match discovery.preferred_version(resource.group(), &resource.kind).cloned() {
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
    fn add_aggregated(&mut self, group: &Value) {
        for version in entries(&group["versions"]) {
            let api_version = format!("{}/{}", text(&group["metadata"]["name"]), text(&version["version"]));
            if version["freshness"] == "Stale" {
                self.unavailable.push(api_version);
                continue;
            }
            self.kinds.extend(entries(&version["resources"]).iter().map(|entry| {
                let resource = ApiResource {
                    plural: text(&entry["resource"]).into(),
                    api_version: api_version.clone(),
                    kind: text(&entry["responseKind"]["kind"]).into(),
                    namespaced: entry["scope"] == "Namespaced",
                    scalable: entries(&entry["subresources"]).iter().any(|sub| sub["subresource"] == "scale"),
                };
                ApiCapabilities::new(resource, entry)
            }));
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
    fn new(resource: ApiResource, entry: &Value) -> Self {
        Self {
            resource: resource.into(),
            can_list_and_delete: ["list", "delete"]
                .iter()
                .all(|verb| entries(&entry["verbs"]).iter().any(|allowed| allowed == verb)),
            short_names: entries(&entry["shortNames"]).iter().map(|name| text(name).into()).collect(),
        }
    }
}
