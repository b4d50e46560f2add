//! Reads what saving a plan, and checking a saved one, need to know.

use std::collections::HashMap;
use std::sync::Arc;

use futures::StreamExt;

use super::{Observer, planning};
use crate::base::diagnostic::Result;
use crate::base::parallel;
use crate::cluster::{Cluster, Priority};
use crate::object::{ApiError, Object, ObjectRef};
use crate::plan::{Plan, Resolved, SavedPlan};

/// Gives what is to be saved of `plan`, which must have its unchanged live objects.
pub async fn save(observer: &Observer, plan: &Plan) -> Result<SavedPlan> {
    let cluster = observer.cluster.info_with_uid(Priority::Essential).await?;
    let mut with_managers = HashMap::new();
    for (object_ref, live) in read_each(&observer.cluster, SavedPlan::secret_deletions(plan)).await {
        match live {
            Ok(Some(live)) => {
                with_managers.insert(object_ref, live);
            }
            // Without its field managers, any write to the object makes the plan stale.
            Ok(None) => {}
            Err(error) if error.is(403) => {}
            Err(error) => return Err(error.about(&object_ref)),
        }
    }
    observer.read_own_origin();
    Ok(SavedPlan::of(plan, &observer.planner, cluster, &with_managers, &observer.app))
}

/// Checks that `saved` was made for this cluster, and gives it the secret values that it leaves out.
pub async fn fill_in(cluster: &Arc<Cluster>, saved: &mut SavedPlan) -> Result<()> {
    saved.check_cluster(&cluster.info_with_uid(Priority::Essential).await?)?;
    saved.fill_in(read_each(cluster, saved.objects_to_fill_from()).await)
}

/// Plans the saved objects afresh, and requires each change to be the reviewed one.
pub async fn restore(observer: &Observer, saved: &SavedPlan, resolved: &Resolved) -> Result<Plan> {
    let (steps, to_delete) = tokio::join!(
        planning::steps(observer, resolved),
        read_each(&observer.cluster, saved.deleted_objects())
    );
    let (steps, deletions, reviewed) =
        saved.restore(&observer.planner, resolved, steps, to_delete, &observer.app)?;
    let deletions = planning::spare_needed_objects(observer, resolved, deletions).await?;
    let app = saved.app();
    let findings = app.as_ref().and_then(|app| app.findings.clone());
    let mut plan =
        planning::complete(observer, resolved, steps, deletions, findings, Some(&reviewed)).await?;
    if let Some((change, app)) = plan.inventory.as_mut().zip(app) {
        change.is_whole = app.is_whole;
        change.hooks = app.hooks;
    }
    reviewed.attach_to(plan)
}

/// Reads each object, in a version that the server has.
async fn read_each(
    cluster: &Arc<Cluster>,
    object_refs: Vec<ObjectRef>,
) -> HashMap<ObjectRef, Result<Option<Object>, ApiError>> {
    let reads = parallel::each(cluster.concurrency, object_refs, |object_ref| {
        let cluster = cluster.clone();
        async move {
            let live = match cluster.in_served_version(&object_ref).await {
                Ok(served) => cluster.get(&served).await,
                Err(error) => Err(error),
            };
            (object_ref, live)
        }
    });
    reads.collect().await
}
