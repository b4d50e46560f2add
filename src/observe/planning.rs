//! Makes the plan for a resolved config. A deploy calls [`read_and_merge`] and then [`finish`], and `delete` calls [`deletion`].

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::StreamExt;
use tokio::sync::oneshot;

use super::garbage_search::{GarbageQuery, SharedSearch};
use super::newer_commits::{self, Affected};
use super::read::{self, Read};
use super::{
    Observer, PrefetchedList, cascade, claim_growth, collisions, copied_fields, crd_fields, garbage,
    held_back_pods, hook_changes, hooks, restarts, stuck_pods,
};
use crate::base::diagnostic::Result;
use crate::object::ObjectRef;
use crate::plan::app::{Findings, InventoryChange};
use crate::plan::gc;
use crate::plan::hooks::PendingHooks;
use crate::plan::{Deletion, ObjectErrors, Observation, Plan, Resolved, Reviewed, Step, assemble_steps};

/// What the cluster has of a config.
pub struct Observed {
    /// The change that each configured object needs, in the order of writing.
    pub steps: Vec<Step>,
    /// The objects that have the config's tag or label, and have left the config.
    pub garbage: Vec<Deletion>,
    /// The objects that have the config's tag or label, and are still in the config.
    staying: Vec<ObjectRef>,
    findings: Option<Findings>,
}

/// Reads each configured object and has it merged, while the cluster is searched for garbage.
pub async fn read_and_merge(
    observer: &Observer,
    resolved: &Resolved,
    prefetched: Vec<PrefetchedList>,
    shared_search: Option<&SharedSearch>,
) -> Result<Observed> {
    let query = GarbageQuery::of(observer, resolved)?;
    let selector = query.as_ref().map(|query| Arc::new(query.filter.selector.clone()));
    let reads = Read::all_of(resolved, &observer.planner.peers, prefetched);
    let listed_kinds = Read::listed_kinds(&reads);
    // The search need not list again what reading has listed to its end.
    let (send_listed, listed) = oneshot::channel();
    let steps = async {
        let (observations, listed) = read::all(observer, &resolved.desired, reads, selector).await;
        _ = send_listed.send(listed);
        steps_of(observer, resolved, observations).await
    };
    let garbage = async {
        let Some(query) = query else { return Ok(garbage::Tagged::default()) };
        let listed = async { listed.await.unwrap_or_default() };
        garbage::find(observer, resolved, query, shared_search, &listed_kinds, listed).await
    };
    let (steps, tagged) = tokio::try_join!(steps, garbage)?;
    Ok(Observed { steps, garbage: tagged.garbage, staying: tagged.staying, findings: tagged.findings })
}

/// Makes the plan for a deploy: it spares what must stay, and adds the hooks and the refusals.
pub async fn finish(observer: &Observer, resolved: &Resolved, observed: Observed) -> Result<Plan> {
    let garbage = spare_needed_objects(observer, resolved, observed.garbage).await?;
    for deletion in &garbage {
        observer.compare_origin(&deletion.live);
    }
    let refusals = gc::refusals(&garbage, &observed.staying, resolved, &observer.planner);
    let mut plan = complete(observer, resolved, observed.steps, garbage, observed.findings, None).await?;
    plan.refuse(refusals);
    Ok(plan)
}

/// Makes the plan to delete whichever of the configured objects exist.
pub async fn deletion(observer: &Observer, resolved: &Resolved) -> Result<Plan> {
    let numbered = resolved.desired.iter().cloned().enumerate();
    let reads = observer.each(numbered, |observer, (position, desired)| async move {
        (position, observer.cluster.get(&desired.object_ref).await)
    });
    // Warnings come in the config's order, whichever answer comes first.
    let reads: BTreeMap<_, _> = reads.collect().await;

    let mut deletions = Vec::new();
    let mut errors = ObjectErrors::default();
    for (desired, live) in resolved.desired.iter().zip(reads.into_values()) {
        match live {
            Ok(Some(live)) => {
                observer.compare_origin(&live);
                let deletion = Deletion::of_configured(desired, live, &observer.planner);
                deletions.extend(errors.or_default(deletion));
            }
            Ok(None) => {
                observer.planner.notices.explain(format!("{}: it is gone already", desired.object_ref))
            }
            Err(error) => errors.add(error.about(&desired.object_ref)),
        }
    }
    deletions.extend(errors.or_default(hooks::leftovers(observer, resolved).await));
    let deletions = errors.into_result(deletions)?;
    let deletions = spare_needed_objects(observer, resolved, deletions).await?;
    let mut plan = complete(observer, resolved, Vec::new(), deletions, None, None).await?;
    let crds = resolved.desired.iter().filter(|desired| desired.object().is_crd());
    plan.abandoned_crds = crds.map(|crd| crd.object_ref.name.clone()).collect();
    Ok(plan)
}

/// Reads each configured object and has it merged, with no search for garbage.
pub async fn steps(observer: &Observer, resolved: &Resolved) -> Result<Vec<Step>> {
    let reads = Read::all_of(resolved, &observer.planner.peers, Vec::new());
    let (observations, _) = read::all(observer, &resolved.desired, reads, None).await;
    steps_of(observer, resolved, observations).await
}

/// Makes a step of each object's observation, with what follows from the changes of other objects.
async fn steps_of(
    observer: &Observer,
    resolved: &Resolved,
    observations: Vec<Observation>,
) -> Result<Vec<Step>> {
    let mut steps = assemble_steps(&observer.planner, &resolved.desired, observations)?;
    copied_fields::keep_last_applied(observer, resolved, &mut steps).await?;
    restarts::add_to(observer, &mut steps).await?;
    Ok(steps)
}

/// Takes out of `deletions` what must stay for the sake of other objects.
pub(super) async fn spare_needed_objects(
    observer: &Observer,
    resolved: &Resolved,
    deletions: Vec<Deletion>,
) -> Result<Vec<Deletion>> {
    let deletions = gc::spare_objects_in_use(deletions, resolved, &observer.planner);
    let deletions = held_back_pods::spare_what_they_need(observer, resolved, deletions).await?;
    let mut without_claims = Vec::new();
    for deletion in deletions {
        let risk = observer.claim_at_risk(&deletion.live).await;
        match risk.map_err(|error| error.about(&deletion.object_ref))? {
            Some(cause) => {
                let reason = format!("{cause}; --allow-data-loss would delete it");
                deletion.warn_that_it_stays(&reason, &observer.planner.notices);
            }
            None => without_claims.push(deletion),
        }
    }
    cascade::spare_holders(observer, resolved, without_claims).await
}

/// Makes a plan of these steps and deletions, with all that they call for: hooks, work on the claims and pods of
/// StatefulSets, and the change to the inventory.
///
/// It refuses a claim that cannot grow, a CRD that drops a field in use, and a change to what a newer commit has deployed.
pub(super) async fn complete(
    observer: &Observer,
    resolved: &Resolved,
    mut steps: Vec<Step>,
    mut deletions: Vec<Deletion>,
    findings: Option<Findings>,
    reviewed: Option<&Reviewed>,
) -> Result<Plan> {
    let planner = &observer.planner;
    let called_for = PendingHooks::called_for(planner, resolved, &steps, &deletions);
    let hook_changes = hook_changes::find(observer, resolved, called_for, reviewed).await?;
    let (schedule, outdated_states) = hooks::schedule(observer, resolved, hook_changes).await?;
    schedule.recreate_replaced_jobs(planner, &mut steps);
    deletions.extend(outdated_states);
    collisions::assign_successors(observer, &steps, &mut deletions).await;
    deletions.extend(stuck_pods::deletions(observer, &steps).await?);
    let claim_refusals = claim_growth::add_to(observer, &mut steps).await?;

    let mut plan = Plan::new(planner.options.clone(), steps, deletions, schedule);
    plan.find_outdated_workloads(resolved);
    plan.refuse(claim_refusals);
    plan.inventory = InventoryChange::of(&plan, resolved, findings, planner);
    plan.refuse(crd_fields::refusals(&observer.cluster, &plan).await?);
    plan.refuse(newer_commits::refusals(observer, Affected::by(&plan, observer)));
    if plan.steps.iter().any(|step| step.change.action().is_some()) {
        observer.origin_reader.warn_if_unreadable(&planner.notices);
    }
    Ok(plan)
}
