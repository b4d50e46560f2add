//! The kinds of a live server.

use std::sync::Arc;

use super::kinds::{KindSource, TypeName};
use crate::base::diagnostic::{Failure, Result};
use crate::base::notice::Notices;
use crate::base::runtime;
use crate::cluster::{Cluster, Served, Write};
use crate::merge::MANAGER;
use crate::object::{Body, Identity, Object, Rendered, Resource, Spellings, Target};
use crate::plan::Kind;
use crate::schema::{Definition, Schema, lifecycle};

#[derive(Clone)]
pub struct ServerKinds {
    pub cluster: Arc<Cluster>,
    pub notices: Notices,
}

pub(super) fn definitions() -> Resource {
    Resource { namespaced: false, ..Resource::guessed("apiextensions.k8s.io/v1", "CustomResourceDefinition") }
}

impl KindSource for ServerKinds {
    async fn kind(&self, api_version: &str, kind: &str) -> Result<Option<Kind>> {
        self.cluster.served("v1").await?;
        let (served, document) =
            tokio::join!(self.cluster.served(api_version), self.cluster.openapi(api_version));
        let cannot =
            |what: &str, error| Failure::new(format!("cannot get the {what} of {api_version}: {error}"));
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
        Ok(Some(Kind { resource: resource.clone(), schema, is_awaited: false }))
    }

    /// The schema in the live CRD, which the published one trails by up to a second.
    async fn fresher_schema(&self, resource: &Resource) -> Option<Schema> {
        if !resource.group().contains('.') {
            return None;
        }
        let name = resource.definition_name();
        let target = Target { resource: definitions().into(), namespace: String::new(), name };
        let definition = self.cluster.get(&target).await.ok()??;
        Some(Definition::of(&definition)?.describe(&resource.api_version)?.1)
    }

    async fn kinds_near(&self, api_version: &str) -> Vec<TypeName> {
        let catalogue = self.cluster.catalogue().await.unwrap_or_default();
        let served = self.cluster.served(api_version).await.unwrap_or_default();
        let resources = served.iter().chain(&catalogue.kinds).map(|served| &served.resource);
        resources.map(|resource| (resource.api_version.clone(), resource.kind.clone())).collect()
    }

    async fn spellings(&self) -> Result<Spellings> {
        let mut spellings = Spellings::default();
        for Served { resource, short_names, .. } in self.cluster.catalogue().await?.kinds {
            spellings.learn(
                resource.group(),
                &resource.kind,
                short_names.into_iter().chain([resource.plural.clone()]),
            );
        }
        Ok(spellings)
    }

    async fn minor_version(&self) -> Option<u32> {
        lifecycle::minor_of(&self.cluster.version().await.ok()?)
    }

    async fn live(&self, object: &Object, kind: &Kind) -> Option<Object> {
        self.cluster.get(&Target::new(&kind.resource, object)).await.ok()?
    }

    /// A mutating webhook may mend it. A name is found to be taken only after all else has passed.
    async fn accepts(&self, object: &Object, kind: &Kind) -> bool {
        let how = Write { dry_run: true, strict: false, manager: MANAGER, essential: false };
        let reply = self.cluster.create(&Target::new(&kind.resource, object), &Body::of(object), how).await;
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
        let (mut kept, mut catalogue) = (Vec::new(), None);
        for mut rendered in objects {
            let object = &mut rendered.object;
            if !self
                .cluster
                .served(object.api_version())
                .await?
                .iter()
                .any(|served| served.resource.kind == object.kind())
            {
                if catalogue.is_none() {
                    catalogue = Some(self.cluster.catalogue().await?);
                }
                let Some(other) =
                    catalogue.as_ref().and_then(|all| all.preferred_version(object.group(), object.kind()))
                else {
                    self.notices.explain(format!("{}: the server has no such kind", Identity::of(object)));
                    continue;
                };
                object["apiVersion"] = other.api_version.as_str().into();
            }
            kept.push(rendered);
        }
        Ok(kept)
    }
}
