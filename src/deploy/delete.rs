//! Deletes one object, and only the very object that was planned.

use std::sync::Arc;
use std::time::Instant;

use futures::StreamExt;

use super::rejection::{Failures, refusal};
use super::resolve::Resolved;
use super::write::{MAX_CONFLICTS, Outcome};
use super::{Pace, Run};
use crate::base::diagnostic::{Diagnostic, Result};
use crate::cluster::{Removal, backoff};
use crate::object::{Object, Target};
use crate::plan::{Deletion, Plan};

impl Run {
    /// A plan to delete whichever of the configured objects exist.
    pub async fn plan_deletion(self: &Arc<Self>, resolved: Resolved) -> Result<Plan> {
        let mut reads = self.each(resolved.desired, |run, desired| async move {
            (run.cluster.get(&desired.target).await, desired)
        });
        let (mut deletions, mut failures, mut plan) = (Vec::new(), Failures::default(), Plan::default());
        while let Some((live, desired)) = reads.next().await {
            let (target, rank) = (desired.target.clone(), (desired.wave, desired.stage));
            match live {
                Ok(Some(live)) => deletions.push(Deletion { target, live, rank, rules: None }),
                Ok(None) => self.notices.explain(format!("{target}: it is gone already")),
                Err(error) => failures.add(refusal(&target, error)),
            }
        }
        plan.set_deletions(deletions);
        failures.unless_failed(plan)
    }

    pub(super) async fn delete(&self, deletion: &Deletion, pace: Pace) -> Outcome {
        let (target, mut live) = (&deletion.target, deletion.live.clone());
        // One that is being deleted already is asked again, which may shorten its grace period.
        for conflicts in 1.. {
            // Collection rests on the object's labels and record, so those must not have changed either.
            let removal = Removal {
                unchanged: deletion.rules.is_some(),
                grace_period: pace.grace_period,
                dry_run: false,
            };
            let error = match self.cluster.delete(target, &live, removal).await {
                Ok(()) => return Outcome::Written(deletion.action()),
                Err(error) => error,
            };
            let current = match error.code {
                _ if error.is_withheld() => return Outcome::NotStarted,
                Some(404) => None,
                Some(409) if conflicts < MAX_CONFLICTS => match self.cluster.get(target).await {
                    Ok(current) => {
                        current.filter(|current| is_same(current, &live) && !current.is_being_deleted())
                    }
                    Err(error) => return Outcome::Failed(refusal(target, error)),
                },
                _ => return Outcome::Failed(refusal(target, error)),
            };
            match current {
                None if error.retried => return Outcome::Written(deletion.action()),
                Some(current)
                    if deletion
                        .rules
                        .as_ref()
                        .is_none_or(|rules| self.may_collect(rules, target, &current)) =>
                {
                    live = current
                }
                _ => break,
            }
        }
        Outcome::Unchanged
    }

    pub(super) async fn await_gone(
        &self,
        target: &Target,
        deleted: &Object,
        deadline: Instant,
    ) -> Result<()> {
        for round in 1.. {
            let current = self.cluster.get(target).await.map_err(|error| refusal(target, error))?;
            let Some(current) = current.filter(|current| is_same(current, deleted)) else { break };
            if self.interrupt.within(deadline, tokio::time::sleep(backoff(round.min(6)))).await.is_none() {
                return Err(Diagnostic::new(format!(
                    "{target}: it was deleted, but is not gone yet{}",
                    current.held_by()
                ))
                .into());
            }
        }
        Ok(())
    }
}

fn is_same(a: &Object, b: &Object) -> bool {
    a.metadata("uid") == b.metadata("uid")
}
