//! Undoes this run's writes, in reverse order.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;

use super::object_undo::{Undone, undo_all};
use super::writer::Writer;
use super::{Event, stuck_pods};
use crate::base::diagnostic::Errors;
use crate::base::parallel;
use crate::base::poll::{Polled, poll_until};
use crate::object::ObjectRef;
use crate::plan::Written;

/// How long a server may take to validate custom resources by a restored CRD.
const RESTORED_CRD_TIMEOUT: Duration = Duration::from_secs(10);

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
    observer.cluster.reset_circuit_breaker();
    observer.claim_owners.forget().await;
    observer.planner.notices.start_progress("Rolling back", journal.len());

    let mut errors = Errors::default();
    for written in journal.extract_if(.., |written| successors.contains(&written.desired.object_ref)) {
        let kept = Undone::not_at_all("the object that it succeeds is gone".into());
        errors.add(kept.report(&written.desired.object_ref, emit));
    }
    let mut changed_crds = HashSet::new();
    for written in journal.iter().filter(|written| written.desired.object().is_crd()) {
        changed_crds.insert(written.desired.object_ref.name.clone());
    }
    let updated =
        journal.iter().filter(|written| written.is_update()).map(|written| &written.desired.object_ref);
    let stateful_sets =
        BTreeSet::from_iter(updated.filter(|one| one.resource.is("apps", "StatefulSet")).cloned());
    // The previous version of a custom resource may fit only the previous schema, so it waits for its CRD.
    let mut awaiting_a_crd = BTreeMap::new();
    while !journal.is_empty() {
        let stage = take_stage(&mut journal);
        let undoing = parallel::each(observer.cluster.concurrency, stage, |(object_ref, writes)| {
            let writer = writer.clone();
            async move {
                let undone = undo_all(&writer.observer, &writes).await;
                (object_ref, (undone, writes))
            }
        });
        // The objects are reported in sorted order, whichever answer comes first.
        let results: BTreeMap<_, _> = undoing.collect().await;
        for (object_ref, (undone, writes)) in results {
            observer.planner.notices.advance(writes.len());
            if undone.is_invalid && changed_crds.contains(&object_ref.resource.crd_name()) {
                awaiting_a_crd.insert(object_ref, writes);
            } else {
                errors.add(undone.report(&object_ref, emit));
            }
        }
    }
    let deadline = Instant::now() + RESTORED_CRD_TIMEOUT;
    for (object_ref, writes) in awaiting_a_crd {
        let attempt = async || {
            let undone = undo_all(observer, &writes).await;
            if undone.is_invalid { Polled::Pending(undone) } else { Polled::Done(undone) }
        };
        let undone = poll_until(&writer.waiter.interrupt, deadline, attempt).await;
        errors.add(undone.report(&object_ref, emit));
    }
    // The new pods are to find their ConfigMaps and Secrets restored too.
    for object_ref in stateful_sets {
        if let Err(more) = stuck_pods::replace_after_rollback(writer, &object_ref, emit).await {
            errors.add(more);
        }
    }
    errors
}

/// Takes the writes that were sent side by side off the front of `journal`, by object.
/// After a lost reply, one object may have been written twice.
fn take_stage(journal: &mut Vec<Written>) -> BTreeMap<ObjectRef, Vec<Written>> {
    let stage_of = |written: &Written| {
        (written.desired.wave, written.desired.stage, written.desired.object().is_written_last_in_stage())
    };
    let count = journal.chunk_by(|a, b| stage_of(a) == stage_of(b)).next().map_or(0, <[_]>::len);
    let mut writes = BTreeMap::<_, Vec<_>>::new();
    for written in journal.drain(..count) {
        writes.entry(written.desired.object_ref.clone()).or_default().push(written);
    }
    writes
}
