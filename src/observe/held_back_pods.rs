//! Spares the garbage that is still needed by pods which the config keeps on an older template, as in a canary.

use super::Observer;
use crate::base::diagnostic::Result;
use crate::object::{Object, ObjectKey, uses};
use crate::plan::{Deletion, Resolved};

const USABLE_KINDS: [&str; 4] = ["ConfigMap", "PersistentVolumeClaim", "Secret", "ServiceAccount"];

/// Takes out of `deletions`, with a warning, what such pods require. If they may not be listed, it takes out all that they could.
pub(super) async fn spare_what_they_need(
    observer: &Observer,
    resolved: &Resolved,
    mut deletions: Vec<Deletion>,
) -> Result<Vec<Deletion>> {
    for workload in resolved.workloads().filter(|workload| holds_pods_back(workload)) {
        let is_usable = |deletion: &Deletion| {
            deletion.is_garbage()
                && deletion.object_ref.namespace == workload.namespace()
                && USABLE_KINDS.iter().any(|kind| deletion.live.is("", kind))
        };
        if !deletions.iter().any(is_usable) {
            continue;
        }
        let required = required_by_pods_of(observer, workload).await?;
        let name = ObjectKey::of(workload);
        deletions.retain(|deletion| {
            let reason = match &required {
                _ if !is_usable(deletion) => return true,
                Some(keys) if !keys.contains(&deletion.object_ref.key()) => return true,
                Some(_) => format!("pods of {name} that are not updated still need it"),
                None => format!("pods of {name} that are not updated may need it, and may not be listed"),
            };
            deletion.warn_that_it_stays(&reason, &observer.planner.notices);
            false
        });
    }
    Ok(deletions)
}

/// Whether the config of `workload` keeps some of its pods from being updated.
fn holds_pods_back(workload: &Object) -> bool {
    let strategy = &workload["spec"]["updateStrategy"];
    strategy["type"] == "OnDelete"
        || strategy["rollingUpdate"]["partition"].as_i64() > Some(0)
        || workload["spec"]["paused"] == true
}

/// Lists the objects that the live pods of `workload` require. It gives `None` if the user may not list pods.
async fn required_by_pods_of(observer: &Observer, workload: &Object) -> Result<Option<Vec<ObjectKey>>> {
    let Some(pods) = observer.pods_of(workload).await? else { return Ok(None) };
    let required = pods.iter().flat_map(uses::of).filter(|used| !used.is_optional);
    Ok(Some(required.map(|used| used.key(workload.namespace())).collect()))
}
