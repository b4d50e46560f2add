//! Undoes this run's writes, in reverse order.

use std::sync::{Arc, PoisonError};

use futures::StreamExt;

use super::write::MAX_CONFLICTS;
use super::{Event, Run};
use crate::base::diagnostic::{Failure, list_some};
use crate::cluster::{ApiError, Removal, Write, backoff};
use crate::merge;
use crate::object::Object;
use crate::plan::{Action, Change, Desired, collect, record};

/// Restored drift is written under this name, so that it is not later taken for a server default.
const DRIFT_MANAGER: &str = "kubemeld-rollback";

/// A write that was made, or whose reply was lost.
pub struct Written {
    desired: Arc<Desired>,
    action: Action,
    before: Object,
    after: Object,
    replaced_drift: bool,
}

/// What an undo did, and what it had to leave.
type Undone = (Option<Action>, Option<String>);

impl Run {
    /// Remembers a write, if the run may be rolled back. `after` is what was stored, or else what was sent.
    pub(super) fn remember(&self, desired: &Arc<Desired>, action: Action, change: &Change, after: Object) {
        if let Some(journal) = self.journal.get() {
            let update = change.update();
            journal.lock().unwrap_or_else(PoisonError::into_inner).push(Written {
                desired: desired.clone(),
                action,
                before: update.map(|update| update.live.clone()).unwrap_or_default(),
                after,
                replaced_drift: update.is_some_and(|update| {
                    update.edits(desired, &update.planned).iter().any(|edit| edit.drift.is_some())
                }),
            });
        }
    }

    /// Gives whatever could not be undone.
    pub(super) async fn roll_back(self: &Arc<Self>) -> Failure {
        let journal = self
            .journal
            .get()
            .map(|journal| std::mem::take(&mut *journal.lock().unwrap_or_else(PoisonError::into_inner)));
        let mut journal: Vec<_> = journal.unwrap_or_default().into_iter().map(Arc::new).collect();
        self.emit(Event::Phase("Rolling back", journal.len()));
        journal.reverse();
        let rank = |written: &Written| {
            (written.desired.wave, written.desired.stage, written.desired.object().follows_its_stage())
        };
        let mut failure = Failure::default();
        for stage in journal.chunk_by(|a, b| rank(a) == rank(b)) {
            let undoing =
                self.each(stage.to_vec(), |run, written| async move { (run.undo(&written).await, written) });
            let mut results: Vec<_> = undoing.collect().await;
            results.sort_by(|a, b| a.1.desired.target.cmp(&b.1.desired.target));
            for (result, written) in results {
                let (action, left) = result.unwrap_or_else(|error| (None, Some(error.to_string())));
                if let Some(action) = action {
                    self.emit(Event::Undone(action, &written.desired.target));
                }
                if let Some(cause) = left {
                    failure.add(Failure::new(format!(
                        "{}: could not be rolled back: {cause}",
                        written.desired.target
                    )));
                }
                self.emit(Event::Advanced(1));
            }
        }
        failure
    }

    async fn undo(&self, written: &Written) -> Result<Undone, ApiError> {
        for conflicts in 1.. {
            let Some(current) = self.cluster.get(&written.desired.target).await? else {
                return Ok((None, (written.action != Action::Create).then(|| "it no longer exists".into())));
            };
            match self.undo_on(written, current).await {
                Err(error) if (error.is(409) || error.is(404)) && conflicts < MAX_CONFLICTS => {
                    tokio::time::sleep(backoff(conflicts.min(5))).await;
                }
                result => return result,
            }
        }
        Ok((None, None))
    }

    async fn undo_on(&self, written: &Written, current: Object) -> Result<Undone, ApiError> {
        let Written { desired, before, after, .. } = written;
        let left = |cause: &str| Ok((None, Some(cause.to_owned())));
        let is_recorded_as = |version: &Object| {
            current.annotation(record::ANNOTATION) == version.annotation(record::ANNOTATION)
        };
        let is_namesake =
            !after.metadata("uid").is_empty() && after.metadata("uid") != current.metadata("uid");
        match written.action {
            _ if self.interrupt.is_requested() => left("interrupted"),
            Action::Recreate => left("it was deleted to be recreated, and the old object is gone"),
            _ if is_namesake || !is_recorded_as(after) && !is_recorded_as(before) => {
                left("another run has written it since")
            }
            Action::Create if !is_recorded_as(after) => left("another writer has replaced it since"),
            Action::Create if collect::holds_data(&current) && !self.policy.allow_data_loss => {
                left("it may hold data, so it stays; --allow-data-loss would delete it")
            }
            Action::Create => {
                self.cluster.delete(&desired.target, &current, Removal::default()).await?;
                Ok((Some(Action::Delete), None))
            }
            _ => {
                let [before, after] = [before, after].map(|version| {
                    let mut content = version.clone();
                    content.remove_server_fields();
                    content
                });
                let (restored, spared) = merge::revert(&desired.schema, &before, &after, &current);
                let differs = restored != *current;
                if differs {
                    let manager = if written.replaced_drift { DRIFT_MANAGER } else { desired.mode.manager() };
                    self.cluster
                        .replace(
                            &desired.target,
                            &Object(restored),
                            Write { manager, ..self.how(desired, false) },
                        )
                        .await?;
                }
                let spared: Vec<_> = spared.iter().map(ToString::to_string).collect();
                let left = (!spared.is_empty())
                    .then(|| format!("another writer has since changed {}", list_some(&spared, 5)));
                Ok((differs.then_some(Action::Restore), left))
            }
        }
    }
}
