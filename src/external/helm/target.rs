//! What a chart is told of the place that it goes to.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use futures::future::BoxFuture;
use serde::Serialize;
use serde_json::Value;

use crate::object::{ApiError, ApiResource, ObjectRef};

/// The namespace and the cluster that the charts of one config are rendered for.
#[derive(Clone, Default)]
pub struct ChartTarget {
    /// The namespace of a release that names none. Without one, that is `default`.
    pub namespace: Option<String>,
    pub capabilities: Capabilities,
    /// Whether a chart that fails gives no object. That serves an evaluation which only looks for something else.
    pub ignores_failures: bool,
}

/// Where a chart's `.Capabilities` come from.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub enum Capabilities {
    /// Charts get what helm assumes with no cluster.
    #[default]
    Helm,
    /// Charts get this version, and these APIs beside those that helm assumes.
    Known {
        version: String,
        /// Each API version as `apps/v1`, and each kind as `apps/v1/Deployment`.
        apis: Arc<BTreeSet<String>>,
    },
    /// Charts get the version and the APIs of a live cluster, and may look up its objects.
    Cluster(ChartCluster),
}

/// A live cluster, as it will be once the run has written its CRDs.
#[derive(Clone)]
pub struct ChartCluster {
    pub reader: Arc<dyn ClusterReader>,
    /// The kinds that the cluster lacks, and that the config has a CRD for.
    pub planned_kinds: BTreeSet<ApiResource>,
}

impl ChartCluster {
    fn identity(&self) -> (*const (), &BTreeSet<ApiResource>) {
        (Arc::as_ptr(&self.reader).cast(), &self.planned_kinds)
    }
}

impl PartialEq for ChartCluster {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for ChartCluster {}

impl Hash for ChartCluster {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

/// Reads a live cluster for its charts, under the run's own login.
pub trait ClusterReader: Send + Sync {
    /// The cluster's version and APIs. The cluster is asked only once.
    fn apis(&self) -> BoxFuture<'_, Result<ClusterApis, ApiError>>;

    /// The object at `object_ref`, or `None` if there is none. With an empty name, it gives the list of that kind.
    fn look_up<'a>(&'a self, object_ref: &'a ObjectRef) -> BoxFuture<'a, Result<Option<Value>, ApiError>>;
}

/// What a cluster serves.
#[derive(Clone, Default, Serialize)]
pub struct ClusterApis {
    pub version: KubeVersion,
    pub kinds: BTreeSet<ApiResource>,
    /// The API version and the kind of each subresource, such as `apps/v1` and `Scale`.
    pub subresource_kinds: BTreeSet<(String, String)>,
    /// The API versions whose server does not answer, so that their kinds are unknown.
    pub unavailable: BTreeSet<String>,
}

impl ClusterApis {
    /// Whether the cluster has the kind of `resource` in the same API version.
    pub fn serves(&self, resource: &ApiResource) -> bool {
        self.kinds
            .iter()
            .any(|served| served.kind == resource.kind && served.api_version == resource.api_version)
    }
}

/// A version of Kubernetes, as `/version` gives it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct KubeVersion {
    pub git_version: String,
    pub major: String,
    pub minor: String,
}

impl KubeVersion {
    /// Reads a version such as `1.29` or `v1.29.3-gke.1`.
    pub fn parse(text: &str) -> Option<Self> {
        let numbers = text.strip_prefix('v').unwrap_or(text);
        let mut parts = numbers.splitn(3, '.');
        let major: u32 = parts.next()?.parse().ok()?;
        let minor: u32 = parts.next()?.parse().ok()?;
        let patch = parts.next().unwrap_or("0");
        let git_version = format!("v{major}.{minor}.{patch}");
        Some(Self { git_version, major: major.to_string(), minor: minor.to_string() })
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("1.29", Some("v1.29.0"))]
    #[case("v1.29.3-gke.1", Some("v1.29.3-gke.1"))]
    #[case("latest", None)]
    #[case("1", None)]
    fn a_version_gets_its_prefix_and_its_patch_number(#[case] text: &str, #[case] wanted: Option<&str>) {
        assert_eq!(KubeVersion::parse(text).map(|version| version.git_version).as_deref(), wanted);
    }
}
