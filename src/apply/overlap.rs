//! Keeps a run that holds no lock from collecting, once another run has deployed the app.
//!
//! The garbage of this run's config may be part of the other run's, which has found it in place and left it unwritten.

use futures::StreamExt;

use super::execution::Execution;
use super::inventory::InventoryStore;
use crate::base::diagnostic::{Diagnostic, Result};
use crate::base::parallel;
use crate::observe::Observer;
use crate::plan::{Change, Desired};

/// Fails if another run has begun since this one has, or has written any of the config's objects.
pub async fn check(execution: &Execution<'_>, inventory: &InventoryStore) -> Result<()> {
    let refusal = |what: String| {
        let error = Diagnostic::new(format!("nothing is collected, since another run has {what} meanwhile"));
        Err(error
            .hint("run the newest commit again; with the right to Leases, runs wait for each other")
            .into())
    };
    let observer = &execution.writer.observer;
    let mut checks = parallel::each(observer.cluster.concurrency, execution.desired.clone(), |desired| {
        let observer = observer.clone();
        async move { (is_rewritten(&observer, &desired).await, desired) }
    });
    while let Some((is_rewritten, desired)) = checks.next().await {
        if is_rewritten? {
            return refusal(format!("written {}", desired.object_ref));
        }
    }
    if inventory.is_overtaken().await {
        return refusal("deployed the app".into());
    }
    Ok(())
}

/// Whether the live object has been deployed from another config than `desired`.
async fn is_rewritten(observer: &Observer, desired: &Desired) -> Result<bool> {
    let live = observer.cluster.get(&desired.object_ref).await.map_err(|error| desired.rejection(error))?;
    let Some(live) = live else { return Ok(false) };
    if observer.planner.has_another_config(desired, &live) {
        return Ok(true);
    }
    if !live.is_secret() {
        return Ok(false);
    }
    // A Secret's annotation has no values. One that differs and has only our field manager is another run's.
    let Ok(Change::Update(update)) = observer.decide(desired, Some(live)).await else { return Ok(false) };
    Ok(update.edits(desired, &update.planned_object()).iter().any(|edit| edit.configured))
}
