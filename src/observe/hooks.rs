//! Reads what earlier runs of a config's hooks have left: markers, and the hooks themselves.

use futures::{StreamExt, stream};

use super::Observer;
use crate::base::diagnostic::{Failure, Result};
use crate::cluster::Listing;
use crate::object::{ApiError, Object};
use crate::plan::hooks::{Call, Debt, Entrance, Hook, Markers, Schedule};
use crate::plan::{Deletion, Resolved};

impl Observer {
    /// The hooks to run, if the plan calls for `fresh`. Also gives the deletions of spent markers.
    pub(super) async fn schedule(
        &self,
        resolved: &Resolved,
        fresh: Option<Debt>,
    ) -> Result<(Schedule, Vec<Deletion>)> {
        if resolved.hooks.is_empty() {
            return Ok(Default::default());
        }
        let (markers, mut found) = (Markers::of(resolved, &self.planner.policy), Vec::new());
        // A run with only some of the hooks cannot pay what is owed.
        if resolved.hooks.left_out.is_empty() {
            found = self.find_markers(&markers).await.or_else(|error| {
                if !error.is(403) {
                    return Err(error.about(&markers.target));
                }
                if resolved.hooks.selected.iter().any(|hook| !hook.terms.moments.is_empty()) {
                    self.planner
                        .notices
                        .warn(format!("cannot tell whether an earlier run owes hooks: {error}"));
                }
                Ok(Vec::new())
            })?;
        }
        let (mut schedule, spent) = self.planner.schedule(resolved, fresh, &markers, found);
        let calls =
            stream::iter(schedule.calls).map(|call| self.meet(call)).buffered(self.cluster.concurrency);
        schedule.calls = Failure::gather(calls.collect::<Vec<_>>().await)?;
        schedule.calls.retain(|call| call.step.change.action().is_some());
        Ok((schedule, spent))
    }

    async fn find_markers(&self, markers: &Markers) -> Result<Vec<Object>, ApiError> {
        let target = &markers.target;
        let listing =
            Listing { selector: Markers::LABEL, ..Listing::new(&target.resource, &target.namespace, 500) };
        let mut found = match self.cluster.list(listing, |item| item.whole()).await {
            Err(error) if error.is(403) => return Ok(self.cluster.get(target).await?.into_iter().collect()),
            listed => listed?,
        };
        found.retain(|marker| markers.has(marker) && !marker.is_being_deleted());
        Ok(found)
    }

    /// What has the hook's name. Where that cannot be read yet, its turn will tell.
    async fn namesake(&self, hook: &Hook) -> Result<Option<Object>> {
        if hook.is_generated || hook.desired.is_awaited {
            return Ok(None);
        }
        match self.cluster.get(&hook.desired.target).await {
            Err(error) if error.is(403) || error.obstacle().is_some() => Ok(None),
            live => live.map_err(|error| hook.desired.rejection(error)),
        }
    }

    /// How a hook takes the place of `live`, which has its name. The owner of a claim is merged, and not deleted.
    pub async fn entrance(&self, hook: &Hook, live: Option<Object>) -> Result<Entrance> {
        match hook.entrance(live, &self.planner.policy)? {
            Entrance::Replace(live) if self.holds_a_claim(hook, &live).await? => Ok(Entrance::Merge(live)),
            entrance => Ok(entrance),
        }
    }

    /// A Job or Pod runs only by being created, so its claim counts as scratch space.
    pub async fn holds_a_claim(&self, hook: &Hook, live: &Object) -> Result<bool> {
        if Hook::is_job_or_pod(live) {
            return Ok(false);
        }
        Ok(self.claim_at_risk(live).await.map_err(|error| hook.desired.rejection(error))?.is_some())
    }

    async fn meet(&self, mut call: Call) -> Result<Call> {
        match self.entrance(&call.hook, self.namesake(&call.hook).await?).await? {
            Entrance::Create => {}
            Entrance::Replace(live) => call.leftover = Some(live),
            Entrance::Merge(live) => call.step.change = self.decide(&call.hook.desired, Some(live)).await?,
        }
        Ok(call)
    }

    /// For `delete`: what is left of the hooks that it does not run.
    pub(super) async fn leftovers(&self, resolved: &Resolved) -> Result<Vec<Deletion>> {
        let hooks = resolved.hooks.selected.iter().filter(|hook| !hook.terms.runs_on_deletion());
        let reads = stream::iter(hooks).map(async |hook| {
            let live = self.namesake(hook).await?.filter(Hook::is_leftover);
            let Some(live) = live else { return Ok(None) };
            Deletion::of_configured(&hook.desired, live, &self.planner.policy, &self.planner.notices)
        });
        let found = Failure::gather(reads.buffered(self.cluster.concurrency).collect::<Vec<_>>().await)?;
        Ok(found.into_iter().flatten().collect())
    }
}
