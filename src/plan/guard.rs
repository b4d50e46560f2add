//! Holds an object that is planned again, after a conflict, to the limits of its plan.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Change, Desired, Plan, PlanOptions, Review};
use crate::base::diagnostic::Result;
use crate::object::ObjectRef;

pub struct Guard {
    options: Arc<PlanOptions>,
    reviews: HashMap<ObjectRef, Review>,
    /// The Secrets that are to be created, if they may hold generated values.
    new_secrets: HashSet<ObjectRef>,
    /// What counts towards `--max-deletions`.
    deleted: Mutex<Vec<ObjectRef>>,
}

impl Guard {
    pub fn of(plan: &Plan) -> Self {
        let mut reviews = plan.reviews.clone();
        for step in plan.steps.iter().filter(|step| step.is_provisional) {
            reviews.entry(step.desired.object_ref.clone()).and_modify(Review::loosen);
        }
        let created = plan.steps.iter().filter(|step| matches!(step.change, Change::Create(_)));
        let new_secrets = created
            .filter(|step| plan.has_generated_values && step.desired.object().is_secret())
            .map(|step| step.desired.object_ref.clone())
            .collect();
        Self { options: plan.options.clone(), reviews, new_secrets, deleted: plan.limited_deletions().into() }
    }

    /// One that admits any change but a certain refusal.
    pub fn without_limits(options: &PlanOptions) -> Self {
        let options = PlanOptions { create: true, max_deletions: None, ..options.clone() }.into();
        Self { options, reviews: HashMap::new(), new_secrets: HashSet::new(), deleted: Mutex::default() }
    }

    pub fn admit(&self, desired: &Desired, change: Change) -> Result<Change> {
        let change = self.options.permit(desired, change)?;
        if let Some(review) = self.reviews.get(&desired.object_ref) {
            review.check(desired, &change)?;
        }
        if let Some(error) = change.update().and_then(|update| update.refusal.clone()) {
            return Err(error.into());
        }
        if self.new_secrets.contains(&desired.object_ref) && change.update().is_some() {
            let error = desired.error(
                "it was created meanwhile, and this run would replace the values that a chart has generated",
            );
            return Err(error.hint("run again, which keeps them").into());
        }
        match &change {
            Change::Update(update) if let Some(errors) = update.confirmed_errors(desired) => {
                return Err(errors);
            }
            Change::Recreate(_) => self.count(&desired.object_ref)?,
            _ => {}
        }
        Ok(change)
    }

    fn count(&self, object_ref: &ObjectRef) -> Result<()> {
        let mut deleted = self.deleted.lock();
        if !deleted.contains(object_ref) {
            self.options.limit_deletions(&[&deleted[..], std::slice::from_ref(object_ref)].concat())?;
            deleted.push(object_ref.clone());
        }
        Ok(())
    }
}
