//! Reads what earlier runs of a config's hooks have left: the note of pending hooks, and the hooks' own objects.

use futures::{StreamExt, stream};

use super::Observer;
use crate::base::diagnostic::{Failure, Result};
use crate::cluster::{Cluster, Listing};
use crate::object::{ApiError, Object};
use crate::plan::hooks::{Call, Debt, Entrance, Hook, Markers, Schedule};
use crate::plan::{Deletion, Resolved};

/// Gives the hooks to run: those that the plan's changes have `called_for`, and those that an earlier run has left pending.
/// It also gives the deletions of the notes that are out of date.
pub(super) async fn schedule(
    observer: &Observer,
    resolved: &Resolved,
    called_for: Option<Debt>,
) -> Result<(Schedule, Vec<Deletion>)> {
    if resolved.hooks.is_empty() {
        return Ok(Default::default());
    }
    let planner = &observer.planner;
    let states = Markers::of(resolved, &planner.destination);
    let mut found = Vec::new();
    // A run that has only some of the hooks cannot finish the pending ones.
    if resolved.hooks.left_out.is_empty() {
        match find_states(&observer.cluster, &states).await {
            Ok(live) => found = live,
            Err(error) if !error.is(403) => return Err(error.about(&states.target)),
            Err(error) if resolved.hooks.selected.iter().any(|hook| !hook.terms.moments.is_empty()) => {
                planner.notices.warn(format!("cannot tell whether an earlier run owes hooks: {error}"));
            }
            Err(_) => {}
        }
    }
    if called_for.is_some() || !found.is_empty() {
        observer.read_own_origin();
    }
    let (mut schedule, outdated) = planner.schedule(resolved, called_for, &states, found);
    let runs = stream::iter(schedule.calls).map(|run| with_live_object(observer, run));
    schedule.calls = Failure::gather(runs.buffered(observer.cluster.concurrency).collect::<Vec<_>>().await)?;
    schedule.calls.retain(|run| run.step.change.action().is_some());
    Ok((schedule, outdated))
}

/// The config's notes of pending hooks. A user who may not list gets only the one with the usual name.
async fn find_states(cluster: &Cluster, states: &Markers) -> Result<Vec<Object>, ApiError> {
    let target = &states.target;
    let params =
        Listing { selector: Markers::LABEL, ..Listing::new(&target.resource, &target.namespace, 500) };
    let mut found = match cluster.list(params, |item| item.whole()).await {
        Err(error) if error.is(403) => return Ok(Vec::from_iter(cluster.get(target).await?)),
        listed => listed?,
    };
    found.retain(|state| states.has(state) && !state.is_being_deleted());
    Ok(found)
}

/// Completes a hook's run with what is to become of the live object that has its name.
async fn with_live_object(observer: &Observer, mut run: Call) -> Result<Call> {
    let live = read_live(&observer.cluster, &run.hook).await?;
    match entrance(observer, &run.hook, live).await? {
        Entrance::Create => {}
        Entrance::Replace(live) => run.leftover = Some(live),
        Entrance::Merge(live) => run.step.change = observer.decide(&run.hook.desired, Some(live)).await?,
    }
    Ok(run)
}

/// The object that has the hook's name. One that cannot be read yet counts as absent, and is read again when the hook runs.
async fn read_live(cluster: &Cluster, hook: &Hook) -> Result<Option<Object>> {
    if hook.is_generated || hook.desired.is_awaited {
        return Ok(None);
    }
    match cluster.get(&hook.desired.target).await {
        Err(error) if error.is(403) || error.obstacle().is_some() => Ok(None),
        live => live.map_err(|error| hook.desired.rejection(error)),
    }
}

/// How a hook takes the place of `live`, which has its name. The owner of a claim is merged, and not deleted.
pub async fn entrance(observer: &Observer, hook: &Hook, live: Option<Object>) -> Result<Entrance> {
    if let Some(live) = &live {
        observer.compare_origin(live);
    }
    match hook.entrance(live, &observer.planner)? {
        Entrance::Replace(live) if holds_a_claim(observer, hook, &live).await? => Ok(Entrance::Merge(live)),
        strategy => Ok(strategy),
    }
}

/// Whether deleting `live`, a run of `hook`, would lose a claim. That of a Job or a Pod counts as scratch space.
pub async fn holds_a_claim(observer: &Observer, hook: &Hook, live: &Object) -> Result<bool> {
    if Hook::is_job_or_pod(live) {
        return Ok(false);
    }
    let risk = observer.claim_at_risk(live).await.map_err(|error| hook.desired.rejection(error))?;
    Ok(risk.is_some())
}

/// For `delete`: the deletions of what is left of the hooks that it does not run.
pub(super) async fn leftovers(observer: &Observer, resolved: &Resolved) -> Result<Vec<Deletion>> {
    let hooks = resolved.hooks.selected.iter().filter(|hook| !hook.terms.runs_on_deletion());
    let reads = stream::iter(hooks).map(async |hook| match read_live(&observer.cluster, hook).await? {
        Some(live) if Hook::is_leftover(&live) => {
            observer.compare_origin(&live);
            Deletion::of_configured(&hook.desired, live, &observer.planner)
        }
        _ => Ok(None),
    });
    let found = Failure::gather(reads.buffered(observer.cluster.concurrency).collect::<Vec<_>>().await)?;
    Ok(found.into_iter().flatten().collect())
}
