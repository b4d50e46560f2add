//! Takes a snapshot of a live server's kinds.

use std::collections::HashMap;

use futures::future::try_join_all;

use super::ServerKinds;
use super::kinds::KindSource;
use super::server::crd_resource;
use crate::base::diagnostic::{Context, Errors, Result, list_some};
use crate::cluster::{ApiCapabilities, ListParams};
use crate::object::{ApiError, Object};
use crate::schema::{Crd, Snapshot};

/// A CRD may have a megabyte.
const PAGE: usize = 20;

impl ServerKinds {
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let discovery = self.cluster.in_every_version().await?;
        let minor =
            self.minor_version().await.ok_or_else(|| Errors::new("the server does not tell its version"))?;
        let crds = match self.crds().await {
            Err(error) if error.is(403) => {
                self.notices
                    .warn("this user may not list CRDs, so the snapshot has only their published schemas");
                HashMap::new()
            }
            listed => listed?,
        };
        let sources = discovery.kinds.iter().map(async |ApiCapabilities { resource, .. }| {
            if let Some(crd) = crds.get(&resource.crd_name()).and_then(Crd::of) {
                return Ok(Ok(crd));
            }
            let document = self.cluster.openapi(&resource.api_version).await;
            document
                .map(Err)
                .context(|| format!("cannot get the OpenAPI v3 schema of {}", resource.api_version))
        });
        let mut snapshot = Snapshot::new(minor);
        for (served, source) in discovery.kinds.iter().zip(try_join_all(sources).await?) {
            let source = source.as_ref().copied().map_err(|document| &**document);
            snapshot.add((*served.resource).clone(), served.short_names.clone(), source);
        }
        if !discovery.unavailable.is_empty() {
            let names = list_some(&discovery.unavailable, 5);
            self.notices
                .warn(format!("the snapshot lacks the kinds of these APIs, which do not answer: {names}"));
        }
        for entry in snapshot.kinds.iter().filter(|entry| !entry.has_schema()) {
            self.notices.explain(format!("{} has no schema, so it takes anything", entry.resource.kind));
        }
        Ok(snapshot)
    }

    /// By name.
    async fn crds(&self) -> Result<HashMap<String, Object>, ApiError> {
        let resource = crd_resource();
        let all = self.cluster.list(ListParams::new(&resource, "", PAGE), |item| item.stripped()).await?;
        Ok(all.into_iter().map(|crd| (crd.name().to_owned(), crd)).collect())
    }
}
