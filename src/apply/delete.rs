//! Deletes objects in their order, and only the very objects that were planned.

use std::sync::Arc;

use futures::StreamExt;

use super::Outcome;
use super::order::Execution;
use crate::base::diagnostic::Failure;
use crate::base::notice::{Notice, Notices};
use crate::base::parallel::{self, InOrder};
use crate::cluster::{Cluster, Conflict, Removal};
use crate::plan::{Action, Deletion, Purpose, Step};

impl Execution<'_> {
    pub async fn delete(&mut self, deletions: Vec<Deletion>) {
        let deletions: Vec<_> = deletions.into_iter().map(Arc::new).collect();
        for stage in deletions.chunk_by(|a, b| a.turn() == b.turn()) {
            if stage.iter().any(|deletion| deletion.may_be_an_operator()) && self.may_go_on() {
                let leaving = std::mem::take(&mut self.leaving);
                let hint =
                    "the workloads stay, since one of them may be its operator; --target deletes them anyway";
                let failure = self.await_gone(leaving).await.with_hint(hint);
                self.failures.add(failure);
            }
            let (awaited, others): (Vec<_>, Vec<_>) =
                self.delete_stage(stage).await.into_iter().partition(|deletion| self.waits_for(deletion));
            self.leaving.extend(others.into_iter().filter(|deletion| deletion.may_need_an_operator()));
            let failure = self.await_gone(awaited).await;
            self.failures.add(failure);
        }
    }

    /// Collection in an update does not wait: what it deletes may be held by pods that are still ending.
    fn waits_for(&self, deletion: &Deletion) -> bool {
        let purpose = self.writer.observer.planner.policy.purpose;
        self.pace.wait && (deletion.action() == Action::Delete || purpose == Purpose::Delete)
    }

    /// For what an earlier run has deleted.
    pub async fn await_earlier(&mut self, mut under_way: Vec<Arc<Deletion>>) {
        under_way.retain(|deletion| self.waits_for(deletion) && self.may_go_on());
        let failure = self.await_gone(under_way).await;
        self.failures.add(failure);
    }

    /// Deletes each Service that holds an address of one of `steps`, once the server has found no other fault in that step.
    pub async fn make_way_for(&mut self, steps: &[Step]) {
        if self.deletions.iter().all(|deletion| deletion.successor.is_none()) {
            return;
        }
        for step in steps {
            let target = &step.desired.target;
            let displaced: Vec<_> = self
                .deletions
                .extract_if(.., |deletion| deletion.successor.as_ref() == Some(target))
                .collect();
            if displaced.is_empty() || !self.may_go_on() {
                continue;
            }
            if let Err(error) = self.writer.observer.try_step(step, &Vec::from_iter(&displaced)).await
                && !error.is(409)
            {
                let hint = format!("{} was to make way for it, and is left as it is", displaced[0].target);
                self.record(target, Outcome::Failed(step.desired.rejection(error).with_hint(&hint)));
                continue;
            }
            let going = self.delete_stage(&Vec::from_iter(displaced.into_iter().map(Arc::new))).await;
            self.successors.insert(target.clone());
            let failure = self.await_gone(going).await;
            self.failures.add(failure);
        }
    }

    /// Deletes them side by side, and gives those that are going.
    async fn delete_stage(&mut self, stage: &[Arc<Deletion>]) -> Vec<Arc<Deletion>> {
        let (mut in_order, mut going) = (InOrder::default(), Vec::new());
        if !self.may_go_on() {
            return going;
        }
        self.notices.start_phase("Deleting", stage.len());
        let (cluster, notices, grace_period) =
            (self.cluster().clone(), self.notices.clone(), self.pace.grace_period);
        let mut outcomes =
            parallel::each(cluster.concurrency, stage.iter().cloned().enumerate(), |(position, deletion)| {
                let (cluster, notices) = (cluster.clone(), notices.clone());
                async move { (position, delete(&cluster, &deletion, grace_period, &notices).await) }
            });
        while let Some((position, outcome)) = outcomes.next().await {
            for (deletion, outcome) in in_order.add(position, (&stage[position], outcome)) {
                if matches!(outcome, Some(Outcome::Written(_) | Outcome::Unchanged)) {
                    going.push(deletion.clone());
                }
                self.record(&deletion.target, outcome.unwrap_or(Outcome::Unchanged));
            }
        }
        going
    }

    async fn await_gone(&mut self, going: Vec<Arc<Deletion>>) -> Failure {
        if going.is_empty() {
            return Failure::default();
        }
        let (writer, deadline) = (self.writer.clone(), self.deadline());
        self.notices
            .send(Notice::Awaiting(going.iter().map(|deletion| deletion.target.to_string()).collect()));
        let waits = parallel::each(self.cluster().concurrency, going, |deletion| {
            let writer = writer.clone();
            async move {
                writer.waiter.await_gone(&deletion.target, &deletion.live, deadline).await?;
                writer.waiter.notices.send(Notice::Ready(deletion.target.to_string()));
                Ok(())
            }
        });
        let results: Vec<_> = waits.collect().await;
        self.have_waited(deadline);
        Failure::gather(results).err().unwrap_or_default()
    }
}

/// `None` if the object has changed and is spared after all. One that is being deleted already is asked
/// again, which may shorten its grace period.
async fn delete(
    cluster: &Cluster,
    deletion: &Deletion,
    grace_period: Option<u64>,
    notices: &Notices,
) -> Option<Outcome> {
    let target = &match cluster.in_served_version(&deletion.target).await {
        Ok(target) => target,
        Err(error) => return Some(Outcome::Failed(error.about(&deletion.target))),
    };
    let done = || Some(Outcome::Written(deletion.action()));
    let mut attempt = |conflict: Option<Conflict>| async move {
        let live = match &conflict {
            None => &deletion.live,
            Some(Conflict { live, may_be_ours }) if deletion.is_done(live.as_ref()) => {
                return Ok(if *may_be_ours { done() } else { Some(Outcome::Unchanged) });
            }
            Some(Conflict { live: Some(live), .. }) if deletion.still_applies(live, notices) => live,
            Some(_) => return Ok(None),
        };
        let removal = Removal { unchanged: !live.is_being_deleted(), grace_period, ..Removal::default() };
        cluster.delete(target, live, removal).await.map(|()| done())
    };
    match cluster.past_conflicts(target, &mut attempt).await {
        Ok(outcome) => outcome,
        Err(error) if error.is_withheld() => Some(Outcome::NotStarted),
        Err(error) => Some(Outcome::Failed(error.about(target))),
    }
}
