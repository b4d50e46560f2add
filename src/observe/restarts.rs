//! Plans the restart of each workload that asks for one, and whose data the plan changes.

use std::collections::{BTreeSet, HashMap};

use futures::future::try_join_all;
use futures::{StreamExt, stream};

use super::Observer;
use crate::base::diagnostic::{Errors, Result};
use crate::object::{Object, ObjectRef, uses};
use crate::plan::{Change, DataChanges, Desired, Step, restart};

/// Reads the ConfigMaps and Secrets from which the containers of a workload get data. One that does not exist is left out.
pub(super) async fn read_sources(
    observer: &Observer,
    workload: &Desired,
) -> Result<HashMap<ObjectRef, Object>> {
    let all = uses::with_data(workload.object());
    let sources = BTreeSet::from_iter(all.iter().map(|used| used.object_ref(&workload.object_ref.namespace)));
    let reads = sources.into_iter().map(async |source| match observer.cluster.get(&source).await {
        Ok(live) => Ok(live.map(|live| (source, live))),
        Err(error) if error.is_cluster_wide_error() => Err(Errors::from(error)),
        Err(error) => Err(workload
            .error(&format!("it is to restart when {source} changes, which cannot be read: {error}"))
            .into()),
    });
    Ok(try_join_all(reads).await?.into_iter().flatten().collect())
}

/// Plans again each of `steps` that is such a workload.
pub(super) async fn add_to(observer: &Observer, steps: &mut [Step]) -> Result<()> {
    if !steps.iter().any(|step| restart::is_wanted_by(&step.desired)) {
        return Ok(());
    }
    let changes = DataChanges::of(steps);
    let workloads = steps.iter_mut().filter(|step| restart::is_wanted_by(&step.desired));
    let plans = stream::iter(workloads).map(|step| add_to_one(observer, step, &changes));
    Errors::gather(plans.buffered(observer.cluster.concurrency).collect::<Vec<_>>().await).map(drop)
}

async fn add_to_one(observer: &Observer, step: &mut Step, changes: &DataChanges) -> Result<()> {
    let desired = step.desired.clone();
    let mut is_affected = false;
    for used in uses::with_data(desired.object()) {
        let Some(change) = changes.affecting(desired.object(), &used) else { continue };
        if change.wave > desired.wave {
            let error = desired.error(&format!(
                "it is to restart when {} {} changes, which a later wave writes",
                used.kind, used.name
            ));
            return Err(error.hint("move that to this wave, or to an earlier one").into());
        }
        is_affected = true;
    }
    if !is_affected {
        return Ok(());
    }
    // Its digests can be made only once those objects are written.
    step.is_provisional = true;
    if matches!(step.change, Change::Create(_) | Change::Unread) {
        return Ok(());
    }
    let live = observer.cluster.get(&desired.object_ref).await.map_err(|error| desired.rejection(error))?;
    if let Some(live) = &live {
        observer.planner.restarts.plan(&desired.object_ref, live);
    }
    step.change = observer.planner.options.permit(&desired, observer.decide(&desired, live).await?)?;
    Ok(())
}
