//! The objects in a saved plan that are not hooks.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::LiveObjects;
use super::config::SavedConfig;
use crate::base::diagnostic::Result;
use crate::object::{ObjectKey, ObjectRef};
use crate::plan::{Change, ObjectErrors, Review, Step};

/// One step of a saved plan: an object's config, and the change that was reviewed for it.
#[derive(Serialize, Deserialize)]
pub struct SavedObject {
    #[serde(flatten)]
    pub config: SavedConfig,
    #[serde(flatten)]
    review: Review,
}

impl SavedObject {
    pub fn of(step: &Step) -> Self {
        let mut review = Review::of(&step.desired, &step.change);
        let concealed_fields = review.conceal();
        Self { config: SavedConfig::of_step(step, concealed_fields), review }
    }

    /// Puts back the secret values that were left out, and marks the review as outdated if they may have changed.
    /// Fails if the live object that has those values could not be read.
    pub fn fill_in(&mut self, live_objects: &LiveObjects) -> Result<()> {
        let Some(object_ref) = self.config.object_to_fill_from() else { return Ok(()) };
        let live = match live_objects.get(&object_ref) {
            Some(Ok(live)) => live.as_ref(),
            Some(Err(error)) => return Err(error.clone().about(&object_ref)),
            None => return Ok(()),
        };
        let outdated_reason = self.config.fill_in(live);
        self.review.set_outdated(outdated_reason);
        Ok(())
    }
}

/// Gives the review of each of `steps`, which were planned afresh.
/// Adds to `errors` if a change is not the reviewed one.
pub fn check_steps(
    saved_objects: &[SavedObject],
    steps: &mut [Step],
    errors: &mut ObjectErrors,
) -> HashMap<ObjectRef, Review> {
    let mut saved_reviews = HashMap::new();
    for saved in saved_objects {
        saved_reviews.insert(ObjectKey::of(&saved.config.object), saved.review.clone());
    }
    let mut reviews = HashMap::new();
    for Step { desired, change, .. } in steps {
        let Some(mut review) = saved_reviews.remove(&ObjectKey::of(desired.object())) else { continue };
        if review.is_unchanged_but_for_a_digest(desired, change) {
            *change = Change::Unchanged(change.live().cloned());
        }
        if let Err(error) = review.check(desired, change) {
            errors.add(error);
        }
        review.fill_in_secret_edits(desired, change);
        reviews.insert(desired.object_ref.clone(), review);
    }
    reviews
}
