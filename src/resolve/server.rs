//! The kinds of a live server.

use std::sync::Arc;

use super::kinds::{Gvk, KindSource};
use crate::base::diagnostic::{Errors, Result};
use crate::base::notice::Notices;
use crate::base::runtime;
use crate::cluster::{ApiCapabilities, Cluster, PostParams};
use crate::merge::MANAGER;
use crate::object::{ApiResource, Body, Object, ObjectKey, ObjectRef, Rendered, ResourceAliases};
use crate::plan::ResolvedKind;
use crate::schema::{Crd, Schema, lifecycle};

#[derive(Clone)]
pub struct ServerKinds {
    pub cluster: Arc<Cluster>,
    pub notices: Notices,
}

pub(super) fn crd_resource() -> ApiResource {
    ApiResource {
        namespaced: false,
        ..ApiResource::guessed("apiextensions.k8s.io/v1", "CustomResourceDefinition")
    }
}

impl KindSource for ServerKinds {
    async fn kind(&self, api_version: &str, kind: &str) -> Result<Option<ResolvedKind>> {
        self.cluster.served("v1").await?;
        let (served, document) =
            tokio::join!(self.cluster.served(api_version), self.cluster.openapi(api_version));
        let cannot =
            |what: &str, error| Errors::new(format!("cannot get the {what} of {api_version}: {error}"));
        let served = served.map_err(|error| cannot("kinds", error))?;
        let Some(resource) =
            served.iter().map(|served| &served.resource).find(|resource| resource.kind == kind)
        else {
            return Ok(None);
        };
        // Without its schema a built-in kind would be merged wrongly, so this is an error.
        let published =
            document.map_err(|error| cannot("OpenAPI v3 schema", error))?.schema(api_version, kind);
        let schema = match published {
            Some(schema) => schema,
            None => self
                .fresher_schema(resource)
                .await
                .unwrap_or_else(|| {
                    self.notices.explain(format!("{kind} has no schema, so it is merged as plain JSON"));
                    Schema::unknown()
                })
                .into(),
        };
        Ok(Some(ResolvedKind { resource: resource.clone(), schema, is_awaited: false }))
    }

    /// The schema in the live CRD, which the published one trails by up to a second.
    async fn fresher_schema(&self, resource: &ApiResource) -> Option<Schema> {
        if !resource.group().contains('.') {
            return None;
        }
        let name = resource.crd_name();
        let object_ref = ObjectRef { resource: crd_resource().into(), namespace: String::new(), name };
        let crd = self.cluster.get(&object_ref).await.ok()??;
        Some(Crd::of(&crd)?.describe(&resource.api_version)?.1)
    }

    async fn kinds_near(&self, api_version: &str) -> Vec<Gvk> {
        let discovery = self.cluster.discover().await.unwrap_or_default();
        let served = self.cluster.served(api_version).await.unwrap_or_default();
        let resources = served.iter().chain(&discovery.kinds).map(|served| &served.resource);
        resources.map(|resource| (resource.api_version.clone(), resource.kind.clone())).collect()
    }

    async fn aliases(&self) -> Result<ResourceAliases> {
        let mut aliases = ResourceAliases::default();
        for ApiCapabilities { resource, short_names, .. } in self.cluster.discover().await?.kinds {
            aliases.learn(
                resource.group(),
                &resource.kind,
                short_names.into_iter().chain([resource.plural.clone()]),
            );
        }
        Ok(aliases)
    }

    async fn minor_version(&self) -> Option<u32> {
        lifecycle::minor_of(&self.cluster.version().await.ok()?)
    }

    async fn live(&self, object: &Object, kind: &ResolvedKind) -> Option<Object> {
        self.cluster.get(&ObjectRef::new(&kind.resource, object)).await.ok()?
    }

    /// A mutating webhook may mend it. A name is found to be taken only after all else has passed.
    async fn accepts(&self, object: &Object, kind: &ResolvedKind) -> bool {
        let params = PostParams { dry_run: true, strict: false, manager: MANAGER, essential: false };
        let reply =
            self.cluster.create(&ObjectRef::new(&kind.resource, object), &Body::of(object), params).await;
        reply.err().is_none_or(|error| error.is(409))
    }
}

impl ServerKinds {
    /// Starts on what nearly every config needs, so that it overlaps with rendering.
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

    /// For deleting: each object in a version that the server has, less those whose whole kind is gone.
    pub async fn as_served(&self, objects: Vec<Rendered>) -> Result<Vec<Rendered>> {
        let (mut kept, mut discovery) = (Vec::new(), None);
        for mut rendered in objects {
            let object = &mut rendered.object;
            if !self
                .cluster
                .served(object.api_version())
                .await?
                .iter()
                .any(|served| served.resource.kind == object.kind())
            {
                if discovery.is_none() {
                    discovery = Some(self.cluster.discover().await?);
                }
                let Some(other) =
                    discovery.as_ref().and_then(|all| all.preferred_version(object.group(), object.kind()))
                else {
                    self.notices.explain(format!("{}: the server has no such kind", ObjectKey::of(object)));
                    continue;
                };
                object["apiVersion"] = other.api_version.as_str().into();
            }
            kept.push(rendered);
        }
        Ok(kept)
    }
}
