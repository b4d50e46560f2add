//! Which kinds the server has. Unless all are needed, one API version is asked for at a time, so that
//! unrelated CRDs cost nothing.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use serde_json::Value;

use super::transport::Request;
use super::{Cluster, Need, version_path};
use crate::base::poll::{Polled, poll_until};
use crate::format::json::{entries, text};
use crate::object::{ApiError, KindName, Resource, Target, group_of, is_built_in, is_path_segment};

/// Aggregated discovery where the server has it, and else the plain list of groups.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

/// How long discovery may trail a change to a CRD.
const DISCOVERY_LAG: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct Served {
    pub resource: Arc<Resource>,
    /// Whether it can be listed and deleted.
    pub collectable: bool,
    pub short_names: Vec<String>,
}

#[derive(Default)]
pub struct Catalogue {
    pub kinds: Vec<Served>,
    /// The API versions whose server did not answer.
    pub unavailable: Vec<String>,
}

impl Cluster {
    /// The kinds of one API version; none if the server lacks that version.
    pub async fn served(&self, api_version: &str) -> Result<Arc<[Served]>, ApiError> {
        self.discovery.get(api_version, self.fetch_served(api_version, Need::Essential)).await
    }

    /// Makes the next [`Self::served`] ask again.
    pub fn forget_served(&self, api_version: &str) {
        self.discovery.forget(api_version);
    }

    async fn fetch_served(&self, api_version: &str, need: Need) -> Result<Arc<[Served]>, ApiError> {
        if !api_version.splitn(2, '/').all(is_path_segment) {
            return Ok([].into());
        }
        let list: Value = match self
            .transport
            .send_quietly(&Request { need, ..Request::get(version_path(api_version)) })
            .await
        {
            Err(error) if error.is(404) => return Ok([].into()),
            reply => reply?.json()?,
        };
        let all = entries(&list["resources"]);
        let kinds = all.iter().filter(|entry| !text(&entry["name"]).contains('/')).map(|entry| {
            let plural = text(&entry["name"]);
            let resource = Resource {
                plural: plural.into(),
                api_version: api_version.into(),
                kind: text(&entry["kind"]).into(),
                namespaced: entry["namespaced"] == true,
                scalable: all.iter().any(|other| text(&other["name"]).strip_suffix("/scale") == Some(plural)),
            };
            Served::new(resource, entry)
        });
        Ok(kinds.collect())
    }

    /// Every kind once, in the most preferred version that serves it.
    pub async fn catalogue(&self) -> Result<Catalogue, ApiError> {
        let (mut catalogue, mut seen) = (self.in_every_version().await?, HashSet::new());
        catalogue.kinds.retain(|served| {
            seen.insert((served.resource.group().to_owned(), served.resource.plural.clone()))
        });
        Ok(catalogue)
    }

    /// Each kind as often as it is served, the most preferred version first.
    pub async fn in_every_version(&self) -> Result<Catalogue, ApiError> {
        let request = Request { accept: AGGREGATED, ..Request::get("/apis".into()) };
        let (core, groups) = tokio::try_join!(self.served("v1"), self.transport.send_quietly(&request))?;
        let groups: Value = groups.json()?;
        let mut catalogue = Catalogue { kinds: core.to_vec(), unavailable: Vec::new() };
        for group in entries(&groups["items"]) {
            catalogue.add_aggregated(group);
        }
        let versions = entries(&groups["groups"]).iter().flat_map(|group| entries(&group["versions"]));
        let versions: Vec<_> = versions.map(|version| text(&version["groupVersion"])).collect();
        let need =
            |version: &str| if is_built_in(group_of(version)) { Need::Wanted } else { Need::Dispensable };
        for (version, served) in versions
            .iter()
            .zip(join_all(versions.iter().map(|version| self.fetch_served(version, need(version)))).await)
        {
            match served {
                Ok(served) => catalogue.kinds.extend_from_slice(&served),
                Err(error) if error.is_general() && need(version) == Need::Wanted => return Err(error),
                Err(_) => catalogue.unavailable.push((*version).into()),
            }
        }
        Ok(catalogue)
    }

    /// Such as `v1.34.3`.
    pub async fn version(&self) -> Result<String, ApiError> {
        let version: Value = self.transport.send_quietly(&Request::get("/version".into())).await?.json()?;
        Ok(text(&version["gitVersion"]).into())
    }

    /// `target`, in another version if its CRD has stopped serving its own.
    pub async fn in_served_version(&self, target: &Target) -> Result<Target, ApiError> {
        let resource = &target.resource;
        if is_built_in(resource.group()) {
            return Ok(target.clone());
        }
        let look = || async move {
            if !self.require(target).await.is_err_and(|error| error.is_missing_kind()) {
                return Polled::Done(Ok(target.clone()));
            }
            let catalogue = match self.catalogue().await {
                Ok(catalogue) => catalogue,
                Err(error) => return Polled::Done(Err(error)),
            };
            match catalogue.preferred_version(resource.group(), &resource.kind).cloned() {
                Some(served) if served.api_version == resource.api_version => {
                    Polled::Pending(Ok(target.clone()))
                }
                Some(resource) => Polled::Done(Ok(Target { resource, ..target.clone() })),
                None => Polled::Done(Ok(target.clone())),
            }
        };
        poll_until(&self.transport.interrupt, Instant::now() + DISCOVERY_LAG, look).await
    }
}

impl Catalogue {
    fn add_aggregated(&mut self, group: &Value) {
        for version in entries(&group["versions"]) {
            let api_version = format!("{}/{}", text(&group["metadata"]["name"]), text(&version["version"]));
            if version["freshness"] == "Stale" {
                self.unavailable.push(api_version);
                continue;
            }
            self.kinds.extend(entries(&version["resources"]).iter().map(|entry| {
                let resource = Resource {
                    plural: text(&entry["resource"]).into(),
                    api_version: api_version.clone(),
                    kind: text(&entry["responseKind"]["kind"]).into(),
                    namespaced: entry["scope"] == "Namespaced",
                    scalable: entries(&entry["subresources"]).iter().any(|sub| sub["subresource"] == "scale"),
                };
                Served::new(resource, entry)
            }));
        }
    }

    /// The kind that kubectl would take `name` for: `deploy`, `Deployment`, `deployments.apps` and so on.
    pub fn find(&self, name: &str) -> Option<&Arc<Resource>> {
        let name = KindName::new(name);
        let mut candidates = self.kinds.iter().filter(|served| name.allows(&served.resource.api_version));
        let by_full_name = candidates
            .clone()
            .find(|served| name.is_kind_or_plural(&served.resource.kind, &served.resource.plural));
        let found = by_full_name.or_else(|| candidates.find(|served| name.is_among(&served.short_names)))?;
        Some(&found.resource)
    }

    /// The kind in the most preferred API version that serves it, or `None` if no version does.
    pub fn preferred_version(&self, group: &str, kind: &str) -> Option<&Arc<Resource>> {
        self.kinds.iter().map(|served| &served.resource).find(|resource| resource.is(group, kind))
    }
}

impl Served {
    fn new(resource: Resource, entry: &Value) -> Self {
        Self {
            resource: resource.into(),
            collectable: ["list", "delete"]
                .iter()
                .all(|verb| entries(&entry["verbs"]).iter().any(|allowed| allowed == verb)),
            short_names: entries(&entry["shortNames"]).iter().map(|name| text(name).into()).collect(),
        }
    }
}
