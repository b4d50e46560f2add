//! Holds an object that is planned again, after a conflict, to the limits of its plan.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Change, Desired, Plan, PlanOptions, Review};
use crate::base::diagnostic::Result;
use crate::object::ObjectRef;

/// The limits that a change must keep to, if it is decided while its plan is being applied.
pub struct ReplanLimits {
    options: Arc<PlanOptions>,
    reviews: HashMap<ObjectRef, Review>,
    /// The Secrets that the plan creates, if they may hold generated values.
    new_secrets: HashSet<ObjectRef>,
    /// The objects of this plan that count towards `--max-deletions`.
    deleted: Mutex<HashSet<ObjectRef>>,
    run_deletions: RunDeletions,
}

/// The objects that count towards `--max-deletions`, in all the plans of a run.
#[derive(Clone, Default)]
pub struct RunDeletions(Arc<Mutex<Vec<ObjectRef>>>);

impl RunDeletions {
    pub fn of<'a>(plans: impl IntoIterator<Item = &'a Plan>) -> Self {
        let planned = Vec::from_iter(plans.into_iter().flat_map(Plan::deletions_toward_limit));
        Self(Arc::new(planned.into()))
    }

    /// Counts the deletions of `plan` in place of those of `earlier`, from which it was made again.
    /// It fails if that exceeds the limit.
    pub fn replace(&self, earlier: &Plan, plan: &Plan) -> Result<()> {
        let mut in_run = self.0.lock();
        for object_ref in earlier.deletions_toward_limit() {
            if let Some(position) = in_run.iter().position(|counted| *counted == object_ref) {
                in_run.remove(position);
            }
        }
        in_run.extend(plan.deletions_toward_limit());
        plan.options.limit_deletions(&in_run)
    }
}

impl ReplanLimits {
    pub fn of(plan: &Plan, run_deletions: RunDeletions) -> Self {
        let reviews = plan.reviews_for_planning_again();
        let mut new_secrets = HashSet::new();
        for step in &plan.steps {
            let object_ref = &step.desired.object_ref;
            let is_create = matches!(step.change, Change::Create(_));
            if plan.has_generated_values && is_create && step.desired.object().is_secret() {
                new_secrets.insert(object_ref.clone());
            }
        }
        let deleted = HashSet::from_iter(plan.deletions_toward_limit()).into();
        Self { options: plan.options.clone(), reviews, new_secrets, deleted, run_deletions }
    }

    /// Makes a guard that admits any change, unless that is refused or certainly cannot be made.
    pub fn without_limits(options: &PlanOptions) -> Self {
        let options = PlanOptions { create: true, max_deletions: None, ..options.clone() }.into();
        Self {
            options,
            reviews: HashMap::new(),
            new_secrets: HashSet::new(),
            deleted: Mutex::default(),
            run_deletions: RunDeletions::default(),
        }
    }

    /// Gives `change` back if it is within the limits, and fails otherwise.
    pub fn admit(&self, desired: &Desired, change: Change) -> Result<Change> {
        let change = self.options.permit(desired, change)?;
        if let Some(review) = self.reviews.get(&desired.object_ref) {
            review.check(desired, &change)?;
        }
        if let Some(refusal) = change.refusal() {
            return Err(refusal.clone().into());
        }
        if self.new_secrets.contains(&desired.object_ref) && change.update().is_some() {
            let error = desired.error(
                "it was created meanwhile, and this run would replace the values that a chart has generated",
            );
            return Err(error.hint("run again, which keeps them").into());
        }
        if let Change::Update(update) = &change
            && let Some(errors) = update.confirmed_errors(desired)
        {
            return Err(errors);
        }
        if let Change::Recreate(_) = &change {
            self.count_deletion(&desired.object_ref)?;
        }
        Ok(change)
    }

    /// Counts an object towards `--max-deletions`, unless it is counted already. It fails if that exceeds the limit.
    fn count_deletion(&self, object_ref: &ObjectRef) -> Result<()> {
        let mut deleted = self.deleted.lock();
        if deleted.contains(object_ref) {
            return Ok(());
        }
        let mut in_run = self.run_deletions.0.lock();
        in_run.push(object_ref.clone());
        if let Err(errors) = self.options.limit_deletions(&in_run) {
            in_run.pop();
            return Err(errors);
        }
        deleted.insert(object_ref.clone());
        Ok(())
    }
}
