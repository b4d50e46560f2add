//! Finds the garbage that must go before an object can be written, by a dry run of that object.

use futures::{StreamExt, stream};

use super::{Observer, preflight};
use crate::plan::{Change, Deletion, Step, collisions};

/// Gives a successor to each of `deletions` that the server names as being in the way of one of `steps`.
///
/// The old object is then deleted first. That is a gap in service, so it needs the same consent as a recreation.
pub(super) async fn assign_successors(observer: &Observer, steps: &[Step], deletions: &mut [Deletion]) {
    let is_rival = |old: &Deletion, step: &Step| {
        old.is_garbage()
            && !old.is_terminating()
            && collisions::are_rivals(&old.object_ref, &step.desired.object_ref)
    };
    let mut suspects = Vec::from_iter(steps);
    suspects.retain(|step| {
        matches!(step.change, Change::Create(_) | Change::Update(_))
            && observer.planner.options.may_recreate(&step.desired)
            && deletions.iter().any(|old| is_rival(old, step))
    });
    let dry_runs =
        stream::iter(suspects).map(async |step| (step, preflight::dry_run_step(observer, step, &[]).await));
    let answers: Vec<_> = dry_runs.buffered(observer.cluster.concurrency).collect().await;
    for (step, answer) in answers {
        let Err(error) = answer else { continue };
        for old in deletions
            .iter_mut()
            .filter(|old| is_rival(old, step) && collisions::is_with(&error, &old.object_ref))
        {
            old.successor.get_or_insert_with(|| step.desired.object_ref.clone());
        }
    }
}
