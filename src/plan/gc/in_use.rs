//! Spares what has left the config while an object of the config still needs it.

use std::collections::HashMap;

use crate::object::{ObjectKey, uses};
use crate::plan::{Deletion, Planner, Resolved};
use crate::readiness::quotable_secrets;

/// Takes out of `deletions`, with a warning, the garbage without which a configured workload's next pod could not start.
///
/// Without `--allow-data-loss`, it also takes out each Secret that any configured object refers to. A Secret leaves
/// the config in this way when a chart is given `existingSecret`, and may hold the only copy of a generated password.
pub fn spare_objects_in_use(
    mut deletions: Vec<Deletion>,
    resolved: &Resolved,
    planner: &Planner,
) -> Vec<Deletion> {
    if !deletions.iter().any(Deletion::is_garbage) {
        return deletions;
    }
    let mut reasons = HashMap::new();
    for workload in resolved.workloads() {
        for used in uses::of(workload).into_iter().filter(|used| !used.is_optional) {
            let reason = || {
                format!(
                    "the pods of {} still need it; put it back in the config, or take that reference out",
                    ObjectKey::of(workload)
                )
            };
            reasons.entry(used.key(workload.namespace())).or_insert_with(reason);
        }
    }
    if !planner.options.allow_data_loss {
        for desired in &resolved.desired {
            let referrer = &desired.object_ref;
            for secret in quotable_secrets(desired.object()) {
                reasons.entry(secret.key()).or_insert_with(|| {
                    format!("{referrer} still refers to it; mark it to be kept, or pass --allow-data-loss to delete it")
                });
            }
        }
    }
    deletions.retain(|deletion| {
        let Some(reason) = reasons.get(&deletion.object_ref.key()).filter(|_| deletion.is_garbage()) else {
            return true;
        };
        deletion.warn_that_it_stays(reason, &planner.notices);
        false
    });
    deletions
}
