//! Spares a Secret that has left the config while the config still refers to it.
//!
//! A Secret leaves the config in this way when a chart is given `existingSecret`.
//! The Secret may then hold the only copy of a generated password.

use std::collections::HashMap;

use crate::plan::{Deletion, Planner, Resolved};
use crate::readiness::quotable_secrets;

/// Takes out of `deletions`, with a warning, each garbage Secret that a configured object refers to.
/// With `--allow-data-loss`, no Secret is spared.
pub fn spare_used_secrets(
    mut deletions: Vec<Deletion>,
    resolved: &Resolved,
    planner: &Planner,
) -> Vec<Deletion> {
    let is_collected_secret = |deletion: &Deletion| deletion.filter.is_some() && deletion.live.is_secret();
    if planner.options.allow_data_loss || !deletions.iter().any(is_collected_secret) {
        return deletions;
    }
    // For each Secret's namespace and name, this has the first configured object that refers to the Secret.
    let mut referrers = HashMap::new();
    for desired in &resolved.desired {
        for secret in quotable_secrets(desired.object()) {
            referrers.entry((secret.namespace, secret.name)).or_insert(&desired.object_ref);
        }
    }
    deletions.retain(|deletion| {
        if !is_collected_secret(deletion) {
            return true;
        }
        let secret = (deletion.object_ref.namespace.clone(), deletion.object_ref.name.clone());
        let Some(referrer) = referrers.get(&secret) else { return true };
        let reason = format!(
            "{referrer} still refers to it; mark it to be kept, or pass --allow-data-loss to delete it"
        );
        deletion.warn_that_it_stays(&reason, &planner.notices);
        false
    });
    deletions
}
