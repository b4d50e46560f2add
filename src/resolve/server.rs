//! The kinds of a live server.

use std::sync::Arc;

use super::kinds::{Gvk, KindSource};
use super::snapshot;
use crate::base::diagnostic::{Context, Result};
use crate::base::notice::Notices;
use crate::base::runtime;
use crate::cluster::{ApiCapabilities, Cluster, PostParams};
use crate::merge::MANAGER;
use crate::object::{ApiResource, Body, Object, ObjectKey, ObjectRef, Rendered, ResourceAliases};
use crate::plan::ResolvedKind;
use crate::schema::{Crd, Schema, Snapshot, lifecycle};

/// A [`KindSource`] that asks a cluster's discovery and OpenAPI endpoints.
#[derive(Clone)]
pub struct ServerKinds {
    pub cluster: Arc<Cluster>,
    pub notices: Notices,
}

impl ServerKinds {
    /// Starts to fetch the kinds and schemas that nearly every config needs, so that fetching overlaps with rendering.
    pub fn warm_up(cluster: Arc<Cluster>) {
        runtime::spawn(async move {
            // The first request goes alone, so that the rest share its connection.
            if cluster.served("v1").await.is_ok() {
                let _ = tokio::join!(
                    cluster.served("apps/v1"),
                    cluster.openapi("v1"),
                    cluster.openapi("apps/v1")
                );
            }
        });
    }

    /// Gives each of `objects` in an API version that the server has, so that the object can be deleted.
    /// An object whose kind the server has in no version is left out.
    pub async fn as_served(&self, objects: Vec<Rendered>) -> Result<Vec<Rendered>> {
        let mut served_objects = Vec::new();
        let mut cached_discovery = None;
        for mut rendered in objects {
            let object = &mut rendered.object;
            let served_kinds = self.cluster.served(object.api_version()).await?;
            if served_kinds.iter().any(|served| served.resource.kind == object.kind()) {
                served_objects.push(rendered);
                continue;
            }
            let discovery = match &mut cached_discovery {
                Some(discovery) => discovery,
                empty @ None => empty.insert(self.cluster.discover().await?),
            };
            match discovery.preferred_version(object.group(), object.kind()) {
                Some(resource) => {
                    object["apiVersion"] = resource.api_version.as_str().into();
                    served_objects.push(rendered);
                }
                None => {
                    self.notices.explain(format!("{}: the server has no such kind", ObjectKey::of(object)))
                }
            }
        }
        Ok(served_objects)
    }

    /// Takes a snapshot of all the server's kinds and their schemas.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        snapshot::take(self).await
    }

    /// Gives the schema of a kind for which the server publishes none: that of its live CRD, or else an unknown schema.
    async fn unpublished_schema(&self, resource: &ApiResource) -> Schema {
        if let Some(schema) = self.fresher_schema(resource).await {
            return schema;
        }
        self.notices.explain(format!("{} has no schema, so it is merged as plain JSON", resource.kind));
        Schema::unknown()
    }
}

impl KindSource for ServerKinds {
    async fn kind(&self, api_version: &str, kind: &str) -> Result<Option<ResolvedKind>> {
        self.cluster.served("v1").await?;
        let (served_kinds, document) =
            tokio::join!(self.cluster.served(api_version), self.cluster.openapi(api_version));
        let served_kinds = served_kinds.context(|| format!("cannot get the kinds of {api_version}"))?;
        let Some(served) = served_kinds.iter().find(|served| served.resource.kind == kind) else {
            return Ok(None);
        };
        // Without its schema a built-in kind would be merged wrongly, so a document that cannot be had is an error.
        let document = document.context(|| format!("cannot get the OpenAPI v3 schema of {api_version}"))?;
        let schema = match document.schema(api_version, kind) {
            Some(published) => published,
            None => self.unpublished_schema(&served.resource).await.into(),
        };
        Ok(Some(ResolvedKind { resource: served.resource.clone(), schema, is_kind_pending: false }))
    }

    /// Gives the schema in the kind's live CRD. The published schema lags behind that by up to a second.
    async fn fresher_schema(&self, resource: &ApiResource) -> Option<Schema> {
        // The group of a CRD always has a dot.
        if !resource.group().contains('.') {
            return None;
        }
        let crd_ref = ObjectRef {
            resource: crd_resource().into(),
            namespace: String::new(),
            name: resource.crd_name(),
        };
        let Ok(Some(crd)) = self.cluster.get(&crd_ref).await else { return None };
        let (_, schema) = Crd::of(&crd)?.describe(&resource.api_version)?;
        Some(schema)
    }

    async fn kinds_for_hints(&self, api_version: &str) -> Vec<Gvk> {
        let discovery = self.cluster.discover().await.unwrap_or_default();
        let served_kinds = self.cluster.served(api_version).await.unwrap_or_default();
        let resources = served_kinds.iter().chain(&discovery.kinds).map(|served| &served.resource);
        resources.map(|resource| (resource.api_version.clone(), resource.kind.clone())).collect()
    }

    async fn aliases(&self) -> Result<ResourceAliases> {
        let mut aliases = ResourceAliases::default();
        for ApiCapabilities { resource, short_names, .. } in self.cluster.discover().await?.kinds {
            let names = short_names.into_iter().chain([resource.plural.clone()]);
            aliases.learn(resource.group(), &resource.kind, names);
        }
        Ok(aliases)
    }

    async fn minor_version(&self) -> Option<u32> {
        let version = self.cluster.version().await.ok()?;
        lifecycle::minor_of(version["gitVersion"].as_str()?)
    }

    async fn live(&self, object: &Object, kind: &ResolvedKind) -> Option<Object> {
        self.cluster.get(&ObjectRef::new(&kind.resource, object)).await.ok()?
    }

    /// Tries to create `object` by a server dry run.
    /// The server may accept what our rules do not, since a mutating webhook may mend it.
    async fn accepts(&self, object: &Object, kind: &ResolvedKind) -> bool {
        let params = PostParams { dry_run: true, strict: false, manager: MANAGER, essential: false };
        let object_ref = ObjectRef::new(&kind.resource, object);
        match self.cluster.create(&object_ref, &Body::of(object), params).await {
            Ok(_) => true,
            // The server finds that the name is taken only after all its other checks have passed.
            Err(error) => error.is(409),
        }
    }
}

/// Gives the resource of CustomResourceDefinitions.
pub(super) fn crd_resource() -> ApiResource {
    ApiResource {
        namespaced: false,
        ..ApiResource::guessed("apiextensions.k8s.io/v1", "CustomResourceDefinition")
    }
}
