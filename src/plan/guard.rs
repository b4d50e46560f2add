//! Holds an object that is planned again, after a conflict, to the limits of its plan.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Change, Desired, Plan, Policy, Review};
use crate::base::diagnostic::Result;
use crate::object::Target;

pub struct Guard {
    policy: Arc<Policy>,
    reviews: HashMap<Target, Review>,
}

impl Guard {
    pub fn of(plan: &Plan) -> Self {
        Self { policy: plan.policy.clone(), reviews: plan.reviews.clone() }
    }

    pub fn admit(&self, desired: &Desired, change: Change) -> Result<Change> {
        let change = self.policy.permit(desired, change)?;
        if let Some(review) = self.reviews.get(&desired.target) {
            review.check(desired, &change)?;
        }
        Ok(change)
    }
}
