//! Sends each change of a plan as a server dry run.

use futures::{StreamExt, stream};

use super::Observer;
use crate::base::diagnostic::{Result, list_some};
use crate::cluster::{Conflict, Removal};
use crate::object::{ApiError, Body};
use crate::plan::preflight::Preflight;
use crate::plan::{Change, Failures, Plan, Step};

impl Observer {
    /// Reports every refusal, and warns of what cannot be checked until earlier changes are made.
    pub async fn preflight(&self, plan: &Plan) -> Result<()> {
        let (preflight, notices) = (Preflight::of(plan), &self.planner.notices);
        let (mut skipped, mut failures) = (preflight.premature.clone(), Failures::default());
        notices.start_phase("Checking", preflight.checkable.len() + plan.deletions.len());
        let writes = stream::iter(&preflight.checkable).map(async |step| (step, self.try_step(step).await));
        let mut writes = writes.buffered(self.cluster.concurrency);
        while let Some((step, reply)) = writes.next().await {
            notices.advance(1);
            match reply {
                Err(error) if preflight.is_premature(&error) => skipped.push(step),
                Err(error) if !error.is(409) => failures.add(step.desired.rejection(error)),
                _ => {}
            }
        }
        let removal = Removal { dry_run: true, ..Removal::default() };
        let deletions = stream::iter(&plan.deletions).map(async |deletion| {
            (deletion, self.cluster.delete(&deletion.target, &deletion.live, removal).await)
        });
        let mut deletions = deletions.buffered(self.cluster.concurrency);
        while let Some((deletion, reply)) = deletions.next().await {
            notices.advance(1);
            if let Some(error) = reply.err().filter(|error| !error.is_conflict()) {
                failures.add(error.about(&deletion.target));
            }
        }
        if !skipped.is_empty() {
            let names =
                list_some(&Vec::from_iter(skipped.iter().map(|step| step.desired.target.to_string())), 5);
            notices.warn(format!("the server dry run skipped what needs a namespace, CRD or other object from this same run: {names}"));
        }
        failures.unless_failed(())
    }

    async fn try_step(&self, Step { desired, change }: &Step) -> Result<(), ApiError> {
        let (target, how) = (&desired.target, self.dry_run(desired));
        match change {
            Change::Create(body) => self.cluster.create(target, body, how).await.map(drop),
            // A conflict would be reported before any fault in the object itself.
            Change::Update(update) => {
                let mut attempt = |conflict: Option<Conflict>| async move {
                    let mut body = update.body.object();
                    if let Some(live) = conflict.and_then(|conflict| conflict.live) {
                        body["metadata"]["resourceVersion"] = live.metadata("resourceVersion").into();
                    }
                    match self.cluster.replace(target, &Body::of(&body), how).await {
                        Err(error) if error.is(409) => Err(error),
                        reply => Ok(reply.map(drop)),
                    }
                };
                self.cluster.past_conflicts(target, &mut attempt).await?
            }
            // Planning has tried its replacement already.
            Change::Recreate(recreation) => {
                let removal = Removal { dry_run: true, ..Removal::default() };
                self.cluster.delete(target, &recreation.refused.live, removal).await
            }
            Change::Unchanged(_) => Ok(()),
        }
    }
}
