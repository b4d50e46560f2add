//! The discovery documents from which helm makes a chart's `.Capabilities.APIVersions`.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::{ChartCluster, ClusterApis, KubeVersion, Release};
use crate::object::ApiResource;

/// The version and the APIs that one release is told of.
#[derive(Clone, Serialize)]
pub struct Discovery {
    pub version: KubeVersion,
    /// The resources of each API version.
    resources: BTreeMap<String, Vec<ApiResource>>,
    /// The API versions that are listed, and whose resources are unknown.
    pub unavailable: Vec<String>,
}

impl Discovery {
    /// What `cluster` serves and is to serve, with the release's own version and APIs on top.
    pub fn new(served: ClusterApis, cluster: &ChartCluster, release: &Release) -> Result<Self, String> {
        let version = match &release.kube_version {
            Some(text) => KubeVersion::parse(text).ok_or(format!("`{text}` is no version of Kubernetes"))?,
            None => served.version,
        };
        let unavailable = Vec::from_iter(served.unavailable);
        let resources = unavailable.iter().map(|name| (name.clone(), Vec::new())).collect();
        let mut discovery = Self { version, resources, unavailable };
        for resource in served.kinds.iter().chain(&cluster.planned_kinds) {
            discovery.add(resource.clone());
        }
        for (api_version, kind) in served.subresource_kinds {
            // A look-up knows a subresource by the slash in its name.
            let plural = format!("any/{}", kind.to_lowercase());
            discovery.add(ApiResource { plural, ..ApiResource::guessed(&api_version, &kind) });
        }
        for name in &release.api_versions {
            discovery.add_named(name)?;
        }
        Ok(discovery)
    }

    /// Adds a resource, unless its API version has that kind already.
    pub fn add(&mut self, resource: ApiResource) {
        let resources = self.resources.entry(resource.api_version.clone()).or_default();
        if !resources.iter().any(|known| known.kind == resource.kind) {
            resources.push(resource);
        }
    }

    /// Adds an API version such as `apps/v1`, or a kind such as `apps/v1/Deployment`.
    fn add_named(&mut self, name: &str) -> Result<(), String> {
        let parts = Vec::from_iter(name.split('/'));
        match parts[..] {
            ["v1", kind] => self.add(ApiResource::core(kind)),
            [_] | [_, _] => _ = self.resources.entry(name.into()).or_default(),
            [group, version, kind] => self.add(ApiResource::guessed(&format!("{group}/{version}"), kind)),
            _ => return Err(format!("`{name}` is neither an API version nor a kind in one")),
        }
        Ok(())
    }

    /// Each API version and each kind, as `.Capabilities.APIVersions` has them.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let kinds = self
            .resources
            .values()
            .flatten()
            .map(|resource| format!("{}/{}", resource.api_version, resource.kind));
        self.resources.keys().cloned().chain(kinds)
    }

    pub fn resource(&self, api_version: &str, plural: &str) -> Option<&ApiResource> {
        self.resources.get(api_version)?.iter().find(|resource| resource.plural == plural)
    }

    /// The document of aggregated discovery at `/api` if `is_core`, and else the one at `/apis`.
    pub fn aggregated(&self, is_core: bool) -> Value {
        let mut by_group = BTreeMap::<&str, Vec<Value>>::new();
        for (api_version, resources) in &self.resources {
            let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
            if group.is_empty() != is_core {
                continue;
            }
            let mut entries = Vec::new();
            for ApiResource { plural, kind, namespaced, .. } in resources {
                let scope = if *namespaced { "Namespaced" } else { "Cluster" };
                let kind = json!({"group": group, "version": version, "kind": kind});
                entries.push(json!({"resource": plural, "responseKind": kind, "scope": scope}));
            }
            by_group.entry(group).or_default().push(json!({"version": version, "resources": entries}));
        }
        let mut items = Vec::new();
        for (name, versions) in by_group {
            items.push(json!({"metadata": {"name": name}, "versions": versions}));
        }
        json!({"kind": "APIGroupDiscoveryList", "items": items})
    }

    /// The document at `/api/v1` or `/apis/GROUP/VERSION`, if that API version is served.
    pub fn resource_list(&self, api_version: &str) -> Option<Value> {
        let mut entries = Vec::new();
        for ApiResource { plural, kind, namespaced, .. } in self.resources.get(api_version)? {
            entries.push(json!({"name": plural, "kind": kind, "namespaced": namespaced}));
        }
        Some(
            json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": api_version, "resources": entries}),
        )
    }
}
