//! Reads what saving a plan, and checking a saved one, need to know.

use futures::StreamExt;

use super::Observer;
use crate::base::diagnostic::Result;
use crate::object::{Resource, Target};
use crate::plan::{ClusterIdentity, Plan, Resolved, SavedPlan};

impl Observer {
    pub async fn cluster_identity(&self) -> Result<ClusterIdentity> {
        let namespaces =
            Resource { plural: "namespaces".into(), api_version: "v1".into(), ..Resource::default() };
        let target =
            Target { resource: namespaces.into(), namespace: String::new(), name: "kube-system".into() };
        let live = match self.cluster.get(&target).await {
            Err(error) if error.is(403) => None,
            live => live?,
        };
        let uid = live.map(|live| live.metadata("uid").into());
        Ok(ClusterIdentity { server: self.cluster.server.clone(), uid })
    }

    /// Plans the saved objects afresh, and requires each change to be the reviewed one.
    pub async fn restore(&self, saved: SavedPlan, mut resolved: Resolved) -> Result<Plan> {
        saved.recall_unselected(&mut resolved);
        let reads = self.each(saved.deleted_targets(), |observer, target| async move {
            let cluster = &observer.cluster;
            let live = async { cluster.get(&cluster.in_served_version(&target).await?).await }.await;
            (target, live)
        });
        let (steps, doomed) = tokio::join!(self.steps(&resolved), reads.collect());
        let (steps, deletions, reviewed) = saved.restore(&self.planner.policy, &resolved, steps, doomed)?;
        reviewed.hold(self.plan_with_hooks(&resolved, steps, deletions).await?)
    }
}
