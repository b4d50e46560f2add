//! Reads what previous runs of a config's hooks have left: the hook state, and the hooks' own objects.

use std::sync::Arc;

use futures::future::try_join_all;
use futures::{StreamExt, stream};

use super::Observer;
use super::hook_changes::HookChanges;
use crate::base::diagnostic::{Errors, Result};
use crate::cluster::{Cluster, ListParams};
use crate::object::{ApiError, Object, ObjectRef};
use crate::plan::hooks::{CreateStrategy, Hook, HookRun, HookStates, Phase, RunningHook, Schedule};
use crate::plan::{Deletion, Desired, Resolved, gc};

/// Gives the hooks to run: those that the plan's `changes` call for, and those that a previous run has
/// left pending. It also gives the deletions of the hook states that are out of date.
pub(super) async fn schedule(
    observer: &Observer,
    resolved: &Resolved,
    changes: HookChanges,
) -> Result<(Schedule, Vec<Deletion>)> {
    let HookChanges { called_for, changed } = changes;
    if resolved.hooks.is_empty() {
        return Ok(Default::default());
    }
    let planner = &observer.planner;
    let states = HookStates::of(resolved, &planner.destination);
    let mut found = Vec::new();
    // A run that has only some of the hooks cannot finish the pending ones.
    if resolved.hooks.left_out.is_empty() {
        match find_states(&observer.cluster, &states).await {
            Ok(live) => found = live,
            Err(error) if !error.is(403) => return Err(error.about(&states.object_ref)),
            Err(error) if resolved.hooks.selected.iter().any(|hook| !hook.spec.events.is_empty()) => {
                planner.notices.warn(format!("cannot tell whether an earlier run owes hooks: {error}"));
            }
            Err(_) => {}
        }
    }
    if called_for.is_some() || !found.is_empty() {
        observer.read_own_origin();
    }
    let mut resumable = found.last().and_then(|live| states.phase_of_same_config(live));
    // A post hook that has started before this run's change says nothing of that change.
    resumable.take_if(|phase| *phase == Phase::Post && called_for.is_some());
    let former_jobs = read_former_jobs(&observer.cluster, resolved, &found).await?;
    let (mut schedule, outdated) = Schedule::new(planner, resolved, called_for, &changed, &states, found);
    schedule.former_jobs = former_jobs;
    let runs = stream::iter(schedule.hook_runs).map(|run| with_live_object(observer, run));
    let results: Vec<_> = runs.buffered(observer.cluster.concurrency).collect().await;
    schedule.hook_runs = Errors::gather(results)?;
    schedule.hook_runs.retain(|run| run.step.change.action().is_some());
    if let Some(phase) = resumable {
        schedule.resume(phase);
    }
    Ok((schedule, outdated))
}

/// Finds the config's hook states. A user who may not list gets only those with the usual names.
pub(super) async fn find_states(cluster: &Cluster, states: &HookStates<'_>) -> Result<Vec<Object>, ApiError> {
    let object_ref = &states.object_ref;
    let params = ListParams {
        selector: HookStates::LABEL,
        ..ListParams::new(&object_ref.resource, &object_ref.namespace, 500)
    };
    let mut found = match cluster.list(params, |item| item.full()).await {
        Err(error) if error.is(403) => {
            let usual = try_join_all(states.usual_refs().iter().map(|usual| cluster.get(usual))).await?;
            usual.into_iter().flatten().collect()
        }
        listed => listed?,
    };
    found.retain(|state| states.has(state) && !state.is_being_deleted());
    Ok(found)
}

/// Reads the Jobs and Pods that the hook `states` name, and that the config no longer has.
async fn read_former_jobs(
    cluster: &Cluster,
    resolved: &Resolved,
    states: &[Object],
) -> Result<Vec<(ObjectRef, Object)>> {
    let mut jobs = Vec::new();
    for object_ref in states.iter().flat_map(HookStates::jobs_of) {
        if resolved.hooks.selected.iter().any(|hook| hook.desired.object_ref.key() == object_ref.key()) {
            continue;
        }
        match cluster.get(&object_ref).await {
            Ok(live) => jobs.extend(live.map(|live| (object_ref, live))),
            Err(error) if error.is(403) => {}
            Err(error) => return Err(error.about(&object_ref)),
        }
    }
    Ok(jobs)
}

/// Completes a hook's run with what is to become of the live object that has its name.
async fn with_live_object(observer: &Observer, mut run: HookRun) -> Result<HookRun> {
    if run.hook.is_generated && Hook::is_job_or_pod(run.hook.desired.object()) {
        run.other_instances = list_instances(&observer.cluster, &run.hook).await?;
    }
    let live = read_live(&observer.cluster, &run.hook).await?;
    match create_strategy(observer, &run, live).await? {
        CreateStrategy::Create => {}
        CreateStrategy::Replace(live) => run.leftover = Some(live),
        CreateStrategy::Merge(live) => {
            run.step.change = observer.decide(&run.hook.desired, Some(live)).await?
        }
    }
    Ok(run)
}

/// Lists the objects that runs of a hook with a generated name have made, if this user may.
async fn list_instances(cluster: &Cluster, hook: &Hook) -> Result<Vec<Object>> {
    let Desired { object_ref, config, .. } = &*hook.desired;
    let listed = cluster.list_if_allowed(&object_ref.resource, &object_ref.namespace).await;
    let mut instances = listed.map_err(|error| hook.desired.rejection(error))?.unwrap_or_default();
    instances.retain(|live| {
        RunningHook::may_be(live)
            && live.metadata("generateName") == config.object.metadata("generateName")
            && gc::tag_of(live) == gc::tag_of(&config.object)
    });
    Ok(instances)
}

/// Reads the object that has the hook's name. One that cannot be read yet counts as absent, and is read again
/// when the hook runs.
async fn read_live(cluster: &Cluster, hook: &Hook) -> Result<Option<Object>> {
    if hook.is_generated || hook.desired.is_kind_pending {
        return Ok(None);
    }
    match cluster.get(&hook.desired.object_ref).await {
        Err(error) if error.is(403) || error.unavailable_webhook().is_some() => Ok(None),
        live => live.map_err(|error| hook.desired.rejection(error)),
    }
}

/// Chooses how a hook takes the place of `live`, which has its name. An object that owns a claim is merged, and
/// not deleted.
pub async fn create_strategy(
    observer: &Observer,
    run: &HookRun,
    live: Option<Object>,
) -> Result<CreateStrategy> {
    let hook = &run.hook;
    if let Some(live) = &live {
        observer.compare_origin(live);
    }
    match hook.create_strategy(live, run.keeps_live, &observer.planner)? {
        CreateStrategy::Replace(live) if holds_a_claim(observer, hook, &live).await? => {
            Ok(CreateStrategy::Merge(live))
        }
        strategy => Ok(strategy),
    }
}

/// Whether deleting `live`, a run of `hook`, would lose a claim. The claim of a Job or a Pod counts as scratch space.
pub async fn holds_a_claim(observer: &Observer, hook: &Hook, live: &Object) -> Result<bool> {
    if Hook::is_job_or_pod(live) {
        return Ok(false);
    }
    let risk = observer.claim_at_risk(live).await.map_err(|error| hook.desired.rejection(error))?;
    Ok(risk.is_some())
}

/// Plans how `delete` removes the objects that are left from the hooks which it does not run.
pub(super) async fn leftovers(observer: &Observer, resolved: &Resolved) -> Result<Vec<Deletion>> {
    let mut hooks = Vec::<&Arc<Hook>>::new();
    for hook in
        resolved.hooks.selected.iter().filter(|hook| !hook.spec.runs_on_deletion() && !hook.is_stand_in)
    {
        if !hooks.iter().any(|listed| listed.has_name_of(hook)) {
            hooks.push(hook);
        }
    }
    let reads = stream::iter(hooks).map(async |hook| match read_live(&observer.cluster, hook).await? {
        Some(live) if Hook::is_leftover(&live) => {
            observer.compare_origin(&live);
            Deletion::of_configured(&hook.desired, live, &observer.planner)
        }
        _ => Ok(None),
    });
    let results: Vec<_> = reads.buffered(observer.cluster.concurrency).collect().await;
    let found = Errors::gather(results)?;
    Ok(found.into_iter().flatten().collect())
}
