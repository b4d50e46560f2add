//! Spares a Secret that has left the config while the config still refers to it.
//!
//! That is what giving a chart `existingSecret` does, and the Secret may hold the only copy of a generated password.

use std::collections::HashMap;

use crate::plan::{Deletion, Planner, Resolved};
use crate::readiness::quotable_secrets;

/// Takes each such Secret out of `deletions`, unless data may be lost.
pub fn spare_used_secrets(
    mut deletions: Vec<Deletion>,
    resolved: &Resolved,
    planner: &Planner,
) -> Vec<Deletion> {
    let is_collected_secret = |deletion: &Deletion| deletion.filter.is_some() && deletion.live.is_secret();
    if planner.options.allow_data_loss || !deletions.iter().any(is_collected_secret) {
        return deletions;
    }
    let mut users = HashMap::new();
    for desired in &resolved.desired {
        for secret in quotable_secrets(desired.object()) {
            users.entry((secret.namespace, secret.name)).or_insert(&desired.object_ref);
        }
    }
    deletions.retain(|deletion| {
        if !is_collected_secret(deletion) {
            return true;
        }
        let name = (deletion.object_ref.namespace.clone(), deletion.object_ref.name.clone());
        let Some(user) = users.get(&name) else { return true };
        let reason =
            format!("{user} still refers to it; mark it to be kept, or pass --allow-data-loss to delete it");
        deletion.warn_that_it_stays(&reason, &planner.notices);
        false
    });
    deletions
}
