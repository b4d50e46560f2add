//! Sends the dry runs that the planner asks for.

use super::Observer;
use crate::base::diagnostic::Result;
use crate::cluster::{Conflict, Listing};
use crate::object::{ApiError, Object, Resource};
use crate::plan::{Change, Desired, Next, Recreation};

impl Observer {
    /// Plans one object, whose state is `live`.
    pub async fn decide(&self, desired: &Desired, live: Option<Object>) -> Result<Change> {
        let mut next = self.planner.start(desired, live)?;
        loop {
            next = match next {
                Next::Decided(Change::Recreate(recreation)) => {
                    self.check_claims(desired, &recreation).await?;
                    return Ok(Change::Recreate(recreation));
                }
                Next::Decided(change) => return Ok(change),
                Next::ListAutoscalers(live) => {
                    self.list_autoscalers(live.namespace())
                        .await
                        .map_err(|error| desired.rejection(error))?;
                    self.planner.start(desired, Some(live))?
                }
                Next::TryUpdate(_) => self.try_update(desired, next).await?,
                Next::TryReplacement(recreation) => {
                    self.try_replacement(desired, &recreation).await?;
                    Next::Decided(Change::Recreate(recreation))
                }
            };
        }
    }

    /// Tells the planner of a namespace's HorizontalPodAutoscalers.
    pub(super) async fn list_autoscalers(&self, namespace: &str) -> Result<(), ApiError> {
        let resource = Resource::guessed("autoscaling/v1", "HorizontalPodAutoscaler").into();
        self.planner.note_autoscalers(namespace, self.list_if_allowed(&resource, namespace).await?);
        Ok(())
    }

    /// Fails if deleting the old object would take a claim with it.
    async fn check_claims(&self, desired: &Desired, recreation: &Recreation) -> Result<()> {
        if recreation.orphans_pods() {
            return Ok(());
        }
        let risk =
            self.claim_at_risk(&recreation.refused.live).await.map_err(|error| desired.rejection(error))?;
        let Some(cause) = risk else { return Ok(()) };
        let error = desired.error(&format!("it needs recreating, but {cause}"));
        Err(error.hint("recreating it would destroy that data; --allow-data-loss allows that").into())
    }

    async fn try_update(&self, desired: &Desired, first: Next) -> Result<Next> {
        let mut first = Some(first);
        let mut attempt = |conflict: Option<Conflict>| {
            let afresh = || self.planner.start(desired, conflict.and_then(|conflict| conflict.live));
            self.send_trial(desired, first.take().map_or_else(afresh, Ok))
        };
        self.cluster
            .past_conflicts(&desired.target, &mut attempt)
            .await
            .map_err(|error| desired.rejection(error))?
    }

    /// The outer error is a conflict.
    async fn send_trial(&self, desired: &Desired, next: Result<Next>) -> Result<Result<Next>, ApiError> {
        let update = match next {
            Ok(Next::TryUpdate(update)) => update,
            other => return Ok(other),
        };
        let reply = self.cluster.replace(&desired.target, &update.body, self.dry_run(desired)).await;
        match reply.and_then(|stored| stored.json()) {
            Err(error) if error.is_conflict() => Err(error),
            answer => Ok(self.planner.after_trial(desired, update, answer)),
        }
    }

    async fn try_replacement(&self, desired: &Desired, recreation: &Recreation) -> Result<()> {
        let target = &desired.target;
        let reply = self.cluster.create(target, &recreation.trial_body(), self.dry_run(desired)).await;
        recreation.check_trial(desired, reply.map(drop))?;
        if !recreation.pins_another_address(desired) {
            return Ok(());
        }
        match self.check_neighbours(desired).await {
            Ok(checked) => checked,
            Err(error) if error.is(403) => {
                let error = desired.error("it needs recreating, but its new address may be taken in a namespace that this user may not list");
                Err(error.hint("make sure that the address is free, and delete the Service yourself").into())
            }
            Err(error) => Err(desired.rejection(error)),
        }
    }

    async fn check_neighbours(&self, desired: &Desired) -> Result<Result<()>, ApiError> {
        let listing = Listing::new(&desired.target.resource, "", 500);
        let services = self.cluster.list(listing, |item| item.brief()).await?;
        Ok(services.iter().try_for_each(|service| Recreation::check_neighbour(desired, service)))
    }
}
