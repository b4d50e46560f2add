//! Undoes this run's writes, in reverse order.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;

use super::Event;
use super::write::Writer;
use crate::base::diagnostic::Failure;
use crate::base::parallel;
use crate::cluster::{Attempt, Conflict, Removal, Write};
use crate::object::{ApiError, Target};
use crate::observe::Observer;
use crate::plan::{Action, Undo, Written};

/// How long a server may take to judge custom resources by a restored CRD.
const SCHEMA_LAG: Duration = Duration::from_secs(10);

/// What an undo did, and what it had to leave.
type Undone = (Option<Action>, Option<String>);

/// Gives whatever could not be undone. The `successors` of deleted Services stay.
pub async fn roll_back(writer: &Arc<Writer>, successors: &HashSet<Target>, emit: &dyn Fn(Event)) -> Failure {
    let notices = &writer.observer.planner.notices;
    let mut journal: Vec<_> = writer.take_journal().into_iter().rev().collect();
    let rank = |written: &Written| {
        (written.desired.wave, written.desired.stage, written.desired.object().follows_its_stage())
    };
    writer.observer.cluster.try_again();
    writer.observer.forget_claims().await;
    notices.start_phase("Rolling back", journal.len());
    let mut failure = Failure::default();
    for written in journal.extract_if(.., |written| successors.contains(&written.desired.target)) {
        let cause = "the Service that it succeeds is gone";
        failure.add(Failure::new(format!("{}: could not be rolled back: {cause}", written.desired.target)));
    }
    let changed_definitions = HashSet::<_>::from_iter(
        journal
            .iter()
            .filter(|written| written.desired.object().is_definition())
            .map(|written| written.desired.target.name.clone()),
    );
    // An earlier version of a custom resource may fit only the earlier schema, so it waits for that.
    let mut waiting = BTreeMap::new();
    while let Some(first) = journal.first().map(rank) {
        // After a lost reply one object may have been written twice.
        let mut stage = BTreeMap::<_, Vec<_>>::new();
        for written in journal.drain(..journal.iter().take_while(|written| rank(written) == first).count()) {
            stage.entry(written.desired.target.clone()).or_default().push(written);
        }
        let undoing = parallel::each(writer.observer.cluster.concurrency, stage, |(target, writes)| {
            let writer = writer.clone();
            async move { (target, (undo_all(&writer, &writes).await, writes)) }
        });
        for (target, (outcome, writes)) in undoing.collect::<BTreeMap<_, _>>().await {
            notices.advance(writes.len());
            if outcome.is_invalid && changed_definitions.contains(&target.resource.definition_name()) {
                waiting.insert(target, writes);
            } else {
                failure.add(outcome.report(&target, emit));
            }
        }
    }
    let deadline = Instant::now() + SCHEMA_LAG;
    for (target, writes) in waiting {
        let mut outcome = undo_all(writer, &writes).await;
        while outcome.is_invalid && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(100)).await;
            outcome = undo_all(writer, &writes).await;
        }
        failure.add(outcome.report(&target, emit));
    }
    failure
}

/// What became of all the writes to one object.
#[derive(Default)]
struct Outcome {
    action: Option<Action>,
    /// Why something had to be left.
    left: Option<String>,
    /// Whether the server refused the earlier version.
    is_invalid: bool,
}

impl Outcome {
    fn report(self, target: &Target, emit: &dyn Fn(Event)) -> Failure {
        if let Some(action) = self.action {
            emit(Event::Undone(action, target));
        }
        self.left
            .map(|cause| Failure::new(format!("{target}: could not be rolled back: {cause}")))
            .unwrap_or_default()
    }
}

async fn undo_all(writer: &Writer, writes: &[Written]) -> Outcome {
    let mut outcome = Outcome::default();
    for written in writes {
        let (action, left) = undo(writer, written).await.unwrap_or_else(|error| {
            outcome.is_invalid |= error.is(400) || error.is(422);
            let doubt =
                if error.may_have_acted { "; the reply was lost, so it may have been after all" } else { "" };
            (None, Some(format!("{error}{doubt}")))
        });
        outcome.action = action.or(outcome.action);
        outcome.left = outcome.left.or(left);
    }
    outcome
}

/// After an interrupt no write is sent, so that is the error of each that is left.
async fn undo(Writer { observer, .. }: &Writer, written: &Written) -> Result<Undone, ApiError> {
    let mut undoing = Undoing { observer, written, sent: None, done: None };
    observer.cluster.past_conflicts(&written.desired.target, &mut undoing).await
}

/// The undoing of one write.
struct Undoing<'a> {
    observer: &'a Observer,
    written: &'a Written,
    /// What the last attempt has sent.
    sent: Option<Action>,
    /// What an attempt may have done although its reply was lost.
    done: Option<Action>,
}

impl Attempt<Undone> for Undoing<'_> {
    async fn attempt(&mut self, conflict: Option<Conflict>) -> Result<Undone, ApiError> {
        let Self { observer, written, .. } = *self;
        let cluster = &observer.cluster;
        let target = &written.desired.target;
        if conflict.as_ref().is_some_and(|conflict| conflict.may_be_ours) {
            self.done = self.sent;
        }
        let current = match conflict {
            Some(conflict) => conflict.live,
            None => cluster.get(target).await?,
        };
        match written.undo(current, &observer.planner.policy) {
            Undo::Nothing(left) => Ok((self.done, left)),
            Undo::Delete(current) if current.is_being_deleted() => Ok((self.done, None)),
            Undo::Delete(current) => {
                if let Some(cause) = observer.claim_at_risk(&current).await? {
                    return Ok((
                        None,
                        Some(format!("{cause}, so it stays; --allow-data-loss would delete it")),
                    ));
                }
                self.sent = Some(Action::Delete);
                cluster.delete(target, &current, Removal { unchanged: true, ..Removal::default() }).await?;
                Ok((self.sent, None))
            }
            Undo::Restore { body, manager, left } => {
                // Only a strict write notices that a schema would drop a field.
                let how =
                    Write { dry_run: false, strict: true, manager, ..observer.dry_run(&written.desired) };
                self.sent = Some(Action::Restore);
                cluster.replace(target, &body, how).await?;
                Ok((self.sent, left))
            }
        }
    }
}
