//! Spares a Secret that has left the config while the config still refers to it.
//!
//! That is what giving a chart `existingSecret` does, and the Secret may hold the only copy of a generated password.

use std::collections::HashMap;

use crate::plan::{Deletion, Planner, Resolved};
use crate::readiness::quotable_secrets;

impl Planner {
    pub fn spare_used_secrets(&self, resolved: &Resolved, mut deletions: Vec<Deletion>) -> Vec<Deletion> {
        let is_collected_secret = |deletion: &Deletion| deletion.rules.is_some() && deletion.live.is_secret();
        if self.policy.allow_data_loss || !deletions.iter().any(is_collected_secret) {
            return deletions;
        }
        let mut users = HashMap::new();
        for desired in &resolved.desired {
            for secret in quotable_secrets(desired.object()) {
                users.entry((secret.namespace, secret.name)).or_insert(&desired.target);
            }
        }
        deletions.retain(|deletion| {
            let key = (deletion.target.namespace.clone(), deletion.target.name.clone());
            let Some(user) = users.get(&key).filter(|_| is_collected_secret(deletion)) else { return true };
            let reason = format!(
                "{user} still refers to it; mark it to be kept, or pass --allow-data-loss to delete it"
            );
            deletion.warn_that_it_stays(&reason, &self.notices);
            false
        });
        deletions
    }
}
