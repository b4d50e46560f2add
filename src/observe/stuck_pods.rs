//! Reads the pods of the StatefulSets that are not ready, and plans to delete those that hold a change up.

use super::Observer;
use crate::base::diagnostic::Result;
use crate::object::{Object, ObjectRef};
use crate::plan::{Change, Deletion, Step, stuck_pods};

/// Gives the deletions of the stuck pods of all `steps`.
pub(super) async fn deletions(observer: &Observer, steps: &[Step]) -> Result<Vec<Deletion>> {
    let mut deletions = Vec::new();
    for step in steps.iter().filter(|step| step.desired.object().is("apps", "StatefulSet")) {
        let Some(live) = step.change.live() else { continue };
        let planned = match &step.change {
            Change::Update(update) if update.immutable_change.is_none() => update.body.object(),
            Change::Recreate(recreation) if recreation.orphans_pods() => recreation.planned_object.clone(),
            Change::Unchanged(_) => live.clone(),
            _ => continue,
        };
        let restarts = step.restarts_pods(&step.edits());
        if !(restarts && stuck_pods::may_have_stuck_pod_after(live, &planned)
            || stuck_pods::may_have_stuck_pod(live))
        {
            continue;
        }
        let object_ref = &step.desired.object_ref;
        let pods = pods_of(observer, object_ref, live).await?;
        let stuck = stuck_pods::find_stuck(&pods, &planned, live, restarts || !stuck_pods::is_observed(live));
        deletions.extend(stuck.into_iter().map(|pod| Deletion::of_stuck_pod(pod, object_ref)));
    }
    Ok(deletions)
}

/// Lists the pods of the StatefulSet `live`. If the user may not, it gives none, and warns if the status shows an unready one.
pub async fn pods_of(observer: &Observer, object_ref: &ObjectRef, live: &Object) -> Result<Vec<Object>> {
    let pods = observer.pods_of(live).await.map_err(|error| error.about(object_ref))?;
    if pods.is_none() && stuck_pods::has_unready_pod(live) {
        let warning = "a pod that is not ready may hold up its rollout; with the rights to list and delete pods, that is replaced";
        observer.planner.notices.warn(format!("{object_ref}: {warning}"));
    }
    Ok(pods.unwrap_or_default())
}
