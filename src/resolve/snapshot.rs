//! Takes a snapshot of a live server's kinds.

use std::collections::HashMap;

use futures::future::try_join_all;

use super::ServerKinds;
use super::kinds::KindSource;
use super::server::crd_resource;
use crate::base::diagnostic::{Context, Errors, Result, list_some};
use crate::cluster::{Cluster, ListParams};
use crate::object::{ApiResource, Object};
use crate::schema::{Crd, SchemaSource, Snapshot};

/// The pages of a list of CRDs are small, since one CRD may have a megabyte.
const CRDS_PER_PAGE: usize = 20;

/// Takes a snapshot of every kind that the server has, in every version that serves it.
pub async fn take(server: &ServerKinds) -> Result<Snapshot> {
    let ServerKinds { cluster, notices } = server;
    let discovery = cluster.discover_all_versions().await?;
    let Some(minor_version) = server.minor_version().await else {
        return Err(Errors::new("the server does not tell its version"));
    };
    let crds = crds_by_name(server).await?;
    let fetches = discovery.kinds.iter().map(|served| schema_source(&served.resource, &crds, cluster));
    let sources = try_join_all(fetches).await?;

    let mut snapshot = Snapshot::new(minor_version);
    for (served, source) in discovery.kinds.iter().zip(sources) {
        let resource = ApiResource::clone(&served.resource);
        let short_names = served.short_names.clone();
        snapshot.add(resource, short_names, source);
    }

    if !discovery.unavailable.is_empty() {
        let names = list_some(&discovery.unavailable, 5);
        notices.warn(format!("the snapshot lacks the kinds of these APIs, which do not answer: {names}"));
    }
    for entry in snapshot.kinds.iter().filter(|entry| !entry.has_schema()) {
        notices.explain(format!("{} has no schema, so it takes anything", entry.resource.kind));
    }
    Ok(snapshot)
}

/// Lists the server's CRDs. If the user may not list them, it warns and gives none.
async fn crds_by_name(server: &ServerKinds) -> Result<HashMap<String, Object>> {
    let resource = crd_resource();
    let params = ListParams::new(&resource, "", CRDS_PER_PAGE);
    match server.cluster.list(params, |item| item.stripped()).await {
        Ok(crds) => Ok(crds.into_iter().map(|crd| (crd.name().to_owned(), crd)).collect()),
        Err(error) if error.is(403) => {
            server
                .notices
                .warn("this user may not list CRDs, so the snapshot has only their published schemas");
            Ok(HashMap::new())
        }
        Err(error) => Err(error.into()),
    }
}

/// Gives the CRD of `resource` if `crds` has it, and otherwise fetches the OpenAPI document of its API version.
async fn schema_source<'a>(
    resource: &ApiResource,
    crds: &'a HashMap<String, Object>,
    cluster: &Cluster,
) -> Result<SchemaSource<'a>> {
    if let Some(crd) = crds.get(&resource.crd_name()).and_then(Crd::of) {
        return Ok(SchemaSource::Crd(crd));
    }
    let document = cluster.openapi(&resource.api_version).await;
    let document =
        document.context(|| format!("cannot get the OpenAPI v3 schema of {}", resource.api_version))?;
    Ok(SchemaSource::OpenApi(document))
}
