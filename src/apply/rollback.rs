//! Undoes this run's writes, in reverse order.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;

use super::Event;
use super::writer::Writer;
use crate::base::diagnostic::Errors;
use crate::base::parallel;
use crate::base::poll::{Polled, poll_until};
use crate::cluster::{Attempt, Conflict, DeleteParams, PostParams};
use crate::object::{ApiError, ObjectRef};
use crate::observe::Observer;
use crate::plan::{Action, Undo, Written};

/// How long a server may take to judge custom resources by a restored CRD.
const SCHEMA_LAG: Duration = Duration::from_secs(10);

/// What undoing has done to one object.
#[derive(Default)]
struct Undone {
    action: Option<Action>,
    /// Why something had to be left as it is.
    not_undone: Option<String>,
    /// Whether the server refused the earlier version as invalid.
    is_invalid: bool,
}

impl Undone {
    /// Emits the event, and gives an error if something had to be left.
    fn report(self, object_ref: &ObjectRef, emit: &dyn Fn(Event)) -> Errors {
        if let Some(action) = self.action {
            emit(Event::Undone(action, object_ref));
        }
        match self.not_undone {
            Some(cause) => Errors::new(format!("{object_ref}: could not be rolled back: {cause}")),
            None => Errors::default(),
        }
    }
}

/// Undoes the writes of `writer`, and gives an error for each that could not be undone.
///
/// The `successors` stay, since the Services that held their addresses before are gone.
pub async fn roll_back(
    writer: &Arc<Writer>,
    successors: &HashSet<ObjectRef>,
    emit: &dyn Fn(Event),
) -> Errors {
    let observer = &writer.observer;
    let mut journal = writer.take_journal();
    journal.reverse();
    observer.cluster.try_again();
    observer.claim_owners.forget().await;
    observer.planner.notices.start_phase("Rolling back", journal.len());

    let mut errors = Errors::default();
    for written in journal.extract_if(.., |written| successors.contains(&written.desired.object_ref)) {
        let kept =
            Undone { not_undone: Some("the Service that it succeeds is gone".into()), ..Undone::default() };
        errors.add(kept.report(&written.desired.object_ref, emit));
    }
    let mut changed_crds = HashSet::new();
    for written in journal.iter().filter(|written| written.desired.object().is_crd()) {
        changed_crds.insert(written.desired.object_ref.name.clone());
    }
    // An earlier version of a custom resource may fit only the earlier schema, so it waits for its CRD.
    let mut awaiting_a_crd = BTreeMap::new();
    while !journal.is_empty() {
        let undoing =
            parallel::each(observer.cluster.concurrency, take_stage(&mut journal), |(object_ref, writes)| {
                let writer = writer.clone();
                async move { (object_ref, (undo_all(&writer.observer, &writes).await, writes)) }
            });
        for (object_ref, (undone, writes)) in undoing.collect::<BTreeMap<_, _>>().await {
            observer.planner.notices.advance(writes.len());
            if undone.is_invalid && changed_crds.contains(&object_ref.resource.crd_name()) {
                awaiting_a_crd.insert(object_ref, writes);
            } else {
                errors.add(undone.report(&object_ref, emit));
            }
        }
    }
    let deadline = Instant::now() + SCHEMA_LAG;
    for (object_ref, writes) in awaiting_a_crd {
        let attempt = async || {
            let undone = undo_all(observer, &writes).await;
            if undone.is_invalid { Polled::Pending(undone) } else { Polled::Done(undone) }
        };
        let undone = poll_until(&writer.waiter.interrupt, deadline, attempt).await;
        errors.add(undone.report(&object_ref, emit));
    }
    errors
}

/// Takes the writes that were sent side by side off the front of `journal`, by object.
/// After a lost reply, one object may have been written twice.
fn take_stage(journal: &mut Vec<Written>) -> BTreeMap<ObjectRef, Vec<Written>> {
    let stage_of = |written: &Written| {
        (written.desired.wave, written.desired.stage, written.desired.object().follows_its_stage())
    };
    let count = journal.chunk_by(|a, b| stage_of(a) == stage_of(b)).next().map_or(0, <[_]>::len);
    let mut writes = BTreeMap::<_, Vec<_>>::new();
    for written in journal.drain(..count) {
        writes.entry(written.desired.object_ref.clone()).or_default().push(written);
    }
    writes
}

/// Undoes all the writes to one object. After an interrupt no request is sent, which is then why each is left.
async fn undo_all(observer: &Observer, writes: &[Written]) -> Undone {
    let mut total = Undone::default();
    for written in writes {
        let mut undoing = Undoing { observer, written, sent: None, done: None };
        let undone = match observer.cluster.retry_on_conflict(&written.desired.object_ref, &mut undoing).await
        {
            Ok(undone) => undone,
            Err(error) => {
                let mut cause = error.to_string();
                if error.may_have_acted {
                    cause += "; the reply was lost, so it may have been after all";
                }
                Undone { action: None, not_undone: Some(cause), is_invalid: error.is(400) || error.is(422) }
            }
        };
        total.action = undone.action.or(total.action);
        total.not_undone = total.not_undone.or(undone.not_undone);
        total.is_invalid |= undone.is_invalid;
    }
    total
}

/// The attempts to undo one write.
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
        let object_ref = &written.desired.object_ref;
        let undone = |action, not_undone| Ok(Undone { action, not_undone, is_invalid: false });
        if conflict.as_ref().is_some_and(|conflict| conflict.may_be_ours) {
            self.done = self.sent;
        }
        let current = match conflict {
            Some(conflict) => conflict.live,
            None => cluster.get(object_ref).await?,
        };
        match written.undo(current, &observer.planner.options) {
            Undo::Nothing(not_undone) => undone(self.done, not_undone),
            Undo::Delete(current) if current.is_being_deleted() => undone(self.done, None),
            Undo::Delete(current) => {
                if let Some(cause) = observer.claim_at_risk(&current).await? {
                    return undone(
                        None,
                        Some(format!("{cause}, so it stays; --allow-data-loss would delete it")),
                    );
                }
                self.sent = Some(Action::Delete);
                cluster
                    .delete(object_ref, &current, DeleteParams { unchanged: true, ..DeleteParams::default() })
                    .await?;
                undone(self.sent, None)
            }
            Undo::Restore { body, manager, not_undone } => {
                // Only a strict write notices that a schema would drop a field.
                let params = PostParams { dry_run: false, strict: true, manager, essential: false };
                self.sent = Some(Action::Restore);
                cluster.replace(object_ref, &body, params).await?;
                undone(self.sent, not_undone)
            }
        }
    }
}
