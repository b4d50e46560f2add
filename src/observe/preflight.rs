//! Sends each change of a plan as a server dry run.

use futures::{StreamExt, stream};

use super::Observer;
use crate::base::diagnostic::{Failure, Result, list_some};
use crate::cluster::{Conflict, Removal};
use crate::object::{ApiError, Body};
use crate::plan::preflight::{Preflight, trial_body};
use crate::plan::{Change, Deletion, Failures, Plan, Step};

/// What it means if the user may not send a change, even as a dry run.
#[derive(Clone, Copy, PartialEq)]
pub enum WithoutRights {
    Fail,
    /// Someone else is to make the change.
    Warn,
}

impl Observer {
    /// Reports every refusal, and warns of what the server cannot check. For that, any objections of ours stand.
    pub async fn preflight(&self, plan: &Plan, without_rights: WithoutRights) -> Result<()> {
        let (preflight, notices) = (Preflight::of(plan), &self.planner.notices);
        let mut premature = Vec::from_iter(preflight.premature.iter().map(|step| &step.desired.target));
        let (mut unchecked, mut failures) = (Vec::new(), Failures::default());
        failures.add(preflight.refusals.clone());
        let is_excused = |error: &ApiError| without_rights == WithoutRights::Warn && error.is_unauthorised();
        notices.start_phase("Checking", preflight.checkable.len() + plan.deletions.len());
        let displaced: Vec<_> =
            plan.deletions.iter().filter(|deletion| deletion.successor.is_some()).collect();
        let writes = stream::iter(&preflight.checkable).map(async |step| {
            let in_its_way =
                displaced.iter().filter(|deletion| deletion.successor.as_ref() == Some(&step.desired.target));
            (step, self.try_step(step, &Vec::from_iter(in_its_way.copied())).await)
        });
        let mut writes = writes.buffered(self.cluster.concurrency);
        while let Some((Step { desired, change, .. }, reply)) = writes.next().await {
            notices.advance(1);
            match reply {
                Err(error) if preflight.is_premature(&error) => premature.push(&desired.target),
                Err(error) if is_excused(&error) => unchecked.push(&desired.target),
                Err(error) if !error.is(409) => failures.add(change.rejection(desired, error)),
                _ => {}
            }
        }
        let removal = Removal { dry_run: true, ..Removal::default() };
        let deletions = stream::iter(&plan.deletions).map(async |deletion| {
            (&deletion.target, self.cluster.delete(&deletion.target, &deletion.live, removal).await)
        });
        let mut deletions = deletions.buffered(self.cluster.concurrency);
        while let Some((target, reply)) = deletions.next().await {
            notices.advance(1);
            match reply {
                Err(error) if is_excused(&error) => unchecked.push(target),
                Err(error) if !error.is_conflict() => failures.add(error.about(target)),
                _ => {}
            }
        }
        for (skipped, what) in [
            (premature, "what needs a namespace, CRD or other object from this same run"),
            (unchecked, "what this user may not change"),
        ] {
            failures.add(Failure(
                skipped.iter().flat_map(|target| plan.objections_to(target)).cloned().collect(),
            ));
            if !skipped.is_empty() {
                let skipped = Vec::from_iter(skipped.iter().map(ToString::to_string));
                notices.warn(format!("the server dry run skipped {what}: {}", list_some(&skipped, 5)));
            }
        }
        failures.unless_failed(())
    }

    /// Sends a step as a dry run, as if the `displaced` Services were gone.
    pub async fn try_step(
        &self,
        Step { desired, change, .. }: &Step,
        displaced: &[&Deletion],
    ) -> Result<(), ApiError> {
        let trial = |body| trial_body(body, displaced.iter().copied());
        let (target, how) = (&desired.target, self.dry_run(desired));
        match change {
            Change::Create(body) => self.cluster.create(target, &trial(body), how).await.map(drop),
            // A conflict would be reported before any fault in the object itself.
            Change::Update(update) => {
                let mut attempt = |conflict: Option<Conflict>| async move {
                    let mut body = trial(&update.body).object();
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
            Change::Unchanged(_) | Change::Unread => Ok(()),
        }
    }
}
