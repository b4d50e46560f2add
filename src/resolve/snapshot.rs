//! Takes a snapshot of a live server's kinds.

use std::collections::HashMap;

use futures::future::try_join_all;

use super::ServerKinds;
use super::kinds::KindSource;
use super::server::definitions;
use crate::base::diagnostic::{Context, Failure, Result, list_some};
use crate::cluster::{Listing, Served};
use crate::object::{ApiError, Object};
use crate::schema::{Definition, Snapshot};

/// A CRD may have a megabyte.
const PAGE: usize = 20;

impl ServerKinds {
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let catalogue = self.cluster.in_every_version().await?;
        let minor =
            self.minor_version().await.ok_or_else(|| Failure::new("the server does not tell its version"))?;
        let definitions = match self.definitions().await {
            Err(error) if error.is(403) => {
                self.notices
                    .warn("this user may not list CRDs, so the snapshot has only their published schemas");
                HashMap::new()
            }
            listed => listed?,
        };
        let sources = catalogue.kinds.iter().map(async |Served { resource, .. }| {
            if let Some(definition) = definitions.get(&resource.definition_name()).and_then(Definition::of) {
                return Ok(Ok(definition));
            }
            let document = self.cluster.openapi(&resource.api_version).await;
            document
                .map(Err)
                .context(|| format!("cannot get the OpenAPI v3 schema of {}", resource.api_version))
        });
        let mut snapshot = Snapshot::new(minor);
        for (served, source) in catalogue.kinds.iter().zip(try_join_all(sources).await?) {
            let source = source.as_ref().copied().map_err(|document| &**document);
            snapshot.add((*served.resource).clone(), served.short_names.clone(), source);
        }
        if !catalogue.unavailable.is_empty() {
            let names = list_some(&catalogue.unavailable, 5);
            self.notices
                .warn(format!("the snapshot lacks the kinds of these APIs, which do not answer: {names}"));
        }
        for entry in snapshot.kinds.iter().filter(|entry| !entry.has_schema()) {
            self.notices.explain(format!("{} has no schema, so it takes anything", entry.resource.kind));
        }
        Ok(snapshot)
    }

    /// By name.
    async fn definitions(&self) -> Result<HashMap<String, Object>, ApiError> {
        let resource = definitions();
        let all = self.cluster.list(Listing::new(&resource, "", PAGE), |item| item.brief()).await?;
        Ok(all.into_iter().map(|definition| (definition.name().to_owned(), definition)).collect())
    }
}
