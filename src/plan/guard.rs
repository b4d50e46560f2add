//! Holds an object that is planned again, after a conflict, to the limits of its plan.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Change, Desired, Plan, Policy, Review};
use crate::base::diagnostic::Result;
use crate::object::Target;

pub struct Guard {
    policy: Arc<Policy>,
    reviews: HashMap<Target, Review>,
    /// What counts towards `--max-deletions`.
    deleted: Mutex<Vec<Target>>,
}

impl Guard {
    pub fn of(plan: &Plan) -> Self {
        let mut reviews = plan.reviews.clone();
        for step in plan.steps.iter().filter(|step| step.is_provisional) {
            reviews.entry(step.desired.target.clone()).and_modify(Review::loosen);
        }
        Self { policy: plan.policy.clone(), reviews, deleted: plan.limited_deletions().into() }
    }

    /// One that admits any change but a certain refusal.
    pub fn open(policy: &Policy) -> Self {
        let policy = Policy { create: true, max_deletions: None, ..policy.clone() }.into();
        Self { policy, reviews: HashMap::new(), deleted: Mutex::default() }
    }

    pub fn admit(&self, desired: &Desired, change: Change) -> Result<Change> {
        let change = self.policy.permit(desired, change)?;
        if let Some(review) = self.reviews.get(&desired.target) {
            review.check(desired, &change)?;
        }
        if let Some(error) = change.update().and_then(|update| update.needs_consent.clone()) {
            return Err(error.into());
        }
        match &change {
            Change::Update(update) if let Some(failure) = update.certain_refusal(desired) => {
                return Err(failure);
            }
            Change::Recreate(_) => self.count(&desired.target)?,
            _ => {}
        }
        Ok(change)
    }

    fn count(&self, target: &Target) -> Result<()> {
        let mut deleted = self.deleted.lock().unwrap_or_else(PoisonError::into_inner);
        if !deleted.contains(target) {
            self.policy.limit_deletions(&[&deleted[..], std::slice::from_ref(target)].concat())?;
            deleted.push(target.clone());
        }
        Ok(())
    }
}
