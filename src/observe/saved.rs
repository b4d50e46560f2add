//! Reads what saving a plan, and checking a saved one, need to know.

use std::collections::HashMap;
use std::sync::Arc;

use futures::StreamExt;

use super::Observer;
use crate::base::diagnostic::Result;
use crate::object::{ApiError, Object, Resource, Target};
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

    /// What to save of `plan`, which must have its unchanged live objects.
    pub async fn save(&self, plan: &Plan, cluster: ClusterIdentity) -> Result<SavedPlan> {
        let mut whole = HashMap::new();
        for (target, live) in self.read_each(SavedPlan::secret_deletions(plan)).await {
            match live {
                Ok(Some(live)) => _ = whole.insert(target, live),
                // Without it, any write to the object makes the plan stale.
                Ok(None) => {}
                Err(error) if error.is(403) => {}
                Err(error) => return Err(error.about(&target)),
            }
        }
        Ok(SavedPlan::of(plan, cluster, &whole))
    }

    /// Gives `saved` the secret values that it leaves out.
    pub async fn fill_in(&self, saved: &mut SavedPlan) -> Result<()> {
        saved.fill_in(self.read_each(saved.targets_to_fill_from()).await)
    }

    /// Plans the saved objects afresh, and requires each change to be the reviewed one.
    pub async fn restore(&self, saved: SavedPlan, mut resolved: Resolved) -> Result<Plan> {
        saved.recall_unselected(&mut resolved);
        let mut observer = self.clone();
        let policy = Arc::make_mut(&mut observer.planner.policy);
        Arc::make_mut(&mut policy.autoscalers).add_deleted(&saved.deleted_targets());
        let (steps, doomed) =
            tokio::join!(observer.steps(&resolved), self.read_each(saved.deleted_targets()));
        let (steps, deletions, reviewed) = saved.restore(&self.planner.policy, &resolved, steps, doomed)?;
        reviewed
            .hold(observer.finish_plan(&resolved, steps, self.spare_data(&resolved, deletions).await?).await?)
    }

    /// Reads each object in a version that the server has.
    async fn read_each(&self, targets: Vec<Target>) -> HashMap<Target, Result<Option<Object>, ApiError>> {
        let reads = self.each(targets, |observer, target| async move {
            let cluster = &observer.cluster;
            let live = async { cluster.get(&cluster.in_served_version(&target).await?).await }.await;
            (target, live)
        });
        reads.collect().await
    }
}
