//! Reads a cluster for the charts that are rendered for it.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{Cluster, ListParams};
use crate::external::helm::{ClusterApis, ClusterReader, KubeVersion};
use crate::format::json::text;
use crate::object::{ApiError, ObjectRef};

/// Answers the questions of all the charts that go to one connection.
pub struct ChartReader {
    cluster: Arc<Cluster>,
    apis: OnceCell<Result<ClusterApis, ApiError>>,
}

impl ChartReader {
    pub fn new(cluster: Arc<Cluster>) -> Self {
        Self { cluster, apis: OnceCell::new() }
    }

    async fn fetch_apis(&self) -> Result<ClusterApis, ApiError> {
        let (version, discovery) =
            tokio::try_join!(self.cluster.version(), self.cluster.discover_all_versions())?;
        let version = KubeVersion {
            git_version: text(&version["gitVersion"]).into(),
            major: text(&version["major"]).into(),
            minor: text(&version["minor"]).into(),
        };
        let unavailable = discovery.unavailable.into_iter().collect();
        let mut apis = ClusterApis { version, unavailable, ..ClusterApis::default() };
        for served in discovery.kinds {
            for kind in served.subresource_kinds {
                apis.subresource_kinds.insert((served.resource.api_version.clone(), kind));
            }
            apis.kinds.insert(Arc::unwrap_or_clone(served.resource));
        }
        Ok(apis)
    }

    /// Reads every page of a list, and gives them as the one list that helm has asked for.
    async fn list(&self, object_ref: &ObjectRef) -> Result<Option<Value>, ApiError> {
        let resource = &object_ref.resource;
        let params = ListParams::new(resource, &object_ref.namespace, 500);
        let items = match self.cluster.list(params, |item| item.full()).await {
            Err(error) if error.is(404) => return Ok(None),
            listed => listed?,
        };
        let kind = format!("{}List", resource.kind);
        Ok(Some(json!({"apiVersion": resource.api_version, "kind": kind, "metadata": {}, "items": items})))
    }
}

impl ClusterReader for ChartReader {
    fn apis(&self) -> BoxFuture<'_, Result<ClusterApis, ApiError>> {
        Box::pin(async { self.apis.get_or_init(|| self.fetch_apis()).await.clone() })
    }

    fn look_up<'a>(&'a self, object_ref: &'a ObjectRef) -> BoxFuture<'a, Result<Option<Value>, ApiError>> {
        Box::pin(async {
            if object_ref.name.is_empty() {
                return self.list(object_ref).await;
            }
            Ok(self.cluster.get(object_ref).await?.map(|live| live.0))
        })
    }
}
