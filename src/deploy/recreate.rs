//! Deletes and creates an object whose change the server refuses as immutable.

use std::time::Instant;

use super::Run;
use super::rejection::rejection;
use crate::cluster::{ApiError, Removal};
use crate::diagnostic::{Failure, Result};
use crate::object::Object;
use crate::plan::{Desired, Mode, RECREATE, collect};

impl Run {
    pub(super) fn may_recreate(&self, desired: &Desired) -> bool {
        desired.mode != Mode::Patch
            && (self.policy.force || desired.object().annotation(RECREATE) == Some("true"))
    }

    /// Succeeds only if `live` may be deleted, and a dry run shows that its replacement is valid.
    pub(super) async fn check_replacement(
        &self,
        desired: &Desired,
        live: &Object,
        immutable: ApiError,
    ) -> Result<()> {
        let with_hint = |failure: Failure, hint: &str| {
            Failure(failure.0.into_iter().map(|error| error.hint(hint)).collect())
        };
        if collect::holds_data(live) && !self.policy.allow_data_loss {
            let hint = "recreating it would destroy its data; --allow-data-loss allows that";
            return Err(with_hint(rejection(desired, immutable), hint));
        }
        let body = desired.beside(desired.body(None, &self.notices), live);
        match self.cluster.create(&desired.target, &body, self.how(desired, true)).await {
            // The name is checked last, so a conflict means that all else is in order.
            Err(error) if !error.is(409) => Err(with_hint(
                rejection(desired, error),
                "it needs recreating, but its replacement would be refused, so it is left as it is",
            )),
            _ => Ok(()),
        }
    }

    /// Clears the way for the replacement. If another writer has got in first, creating will tell.
    pub(super) async fn remove_for_replacement(
        &self,
        desired: &Desired,
        live: &Object,
        deadline: Instant,
    ) -> Result<()> {
        match self.cluster.delete(&desired.target, live, Removal::default()).await {
            Err(error) if !error.is(404) && !error.is(409) => Err(rejection(desired, error)),
            _ => self.await_gone(&desired.target, live, deadline).await,
        }
    }
}
