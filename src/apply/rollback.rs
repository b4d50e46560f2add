//! Undoes this run's writes, in reverse order.

use std::sync::Arc;

use futures::StreamExt;

use super::Event;
use super::write::Writer;
use crate::base::diagnostic::Failure;
use crate::base::parallel;
use crate::cluster::{Conflict, Removal, Write};
use crate::object::ApiError;
use crate::plan::{Action, Undo, Written};

/// What an undo did, and what it had to leave.
type Undone = (Option<Action>, Option<String>);

/// Gives whatever could not be undone.
pub async fn roll_back(writer: &Arc<Writer>, emit: &dyn Fn(Event)) -> Failure {
    let notices = &writer.observer.planner.notices;
    let journal: Vec<_> = writer.take_journal().into_iter().rev().map(Arc::new).collect();
    notices.start_phase("Rolling back", journal.len());
    let rank = |written: &Written| {
        (written.desired.wave, written.desired.stage, written.desired.object().follows_its_stage())
    };
    let mut failure = Failure::default();
    for stage in journal.chunk_by(|a, b| rank(a) == rank(b)) {
        let undoing = parallel::each(writer.observer.cluster.concurrency, stage.to_vec(), |written| {
            let writer = writer.clone();
            async move { (undo(&writer, &written).await, written) }
        });
        let mut results: Vec<_> = undoing.collect().await;
        results.sort_by(|a, b| a.1.desired.target.cmp(&b.1.desired.target));
        for (result, written) in results {
            let (action, left) = result.unwrap_or_else(|error| (None, Some(error.to_string())));
            let target = &written.desired.target;
            if let Some(action) = action {
                emit(Event::Undone(action, target));
            }
            if let Some(cause) = left {
                failure.add(Failure::new(format!("{target}: could not be rolled back: {cause}")));
            }
            notices.advance(1);
        }
    }
    failure
}

/// After an interrupt no write is sent, so that is the error of each that is left.
async fn undo(Writer { observer, .. }: &Writer, written: &Written) -> Result<Undone, ApiError> {
    let (cluster, target) = (&observer.cluster, &written.desired.target);
    let mut attempt = |conflict: Option<Conflict>| async move {
        let current = match conflict {
            Some(conflict) => conflict.live,
            None => cluster.get(target).await?,
        };
        match written.undo(current, &observer.planner.policy) {
            Undo::Nothing(left) => Ok((None, left)),
            Undo::Delete(current) => {
                cluster.delete(target, &current, Removal::default()).await?;
                Ok((Some(Action::Delete), None))
            }
            Undo::Restore { body, manager, left } => {
                let how = Write { dry_run: false, manager, ..observer.dry_run(&written.desired) };
                cluster.replace(target, &body, how).await?;
                Ok((Some(Action::Restore), left))
            }
        }
    };
    cluster.past_conflicts(target, &mut attempt).await
}
