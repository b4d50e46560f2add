//! Sends each change of a plan as a server dry run.

use futures::{StreamExt, stream};

use super::Observer;
use crate::base::diagnostic::{Errors, Result, list_some};
use crate::cluster::{Conflict, DeleteParams};
use crate::object::{ApiError, Body, ObjectRef};
use crate::plan::preflight::{Preflight, dry_run_body};
use crate::plan::{Change, Deletion, ObjectErrors, Plan, Step, collisions};

/// What it means if the user may not send a change, even as a dry run.
#[derive(Clone, Copy, PartialEq)]
pub enum WithoutRights {
    Fail,
    /// Someone else is to make the change, so it is skipped with a warning.
    Warn,
}

/// Reports every change that the server rejects, and warns of those that it cannot check.
/// For a change that it cannot check, the violations that our own rules have found stand.
pub async fn check(observer: &Observer, plan: &Plan, without_rights: WithoutRights) -> Result<()> {
    let Observer { cluster, planner, .. } = observer;
    let preflight = Preflight::of(plan, &planner.peers);
    let is_excused = |error: &ApiError| without_rights == WithoutRights::Warn && error.is_unauthorised();
    let mut premature = Vec::from_iter(preflight.premature.iter().map(|step| &step.desired.object_ref));
    let mut forbidden = Vec::new();
    let mut errors = ObjectErrors::default();
    errors.add(preflight.refusals.clone());
    planner.notices.start_progress("Checking", preflight.checkable.len() + plan.deletions.len());

    let all_displaced = Vec::from_iter(plan.deletions.iter().filter(|deletion| deletion.successor.is_some()));
    let writes = stream::iter(&preflight.checkable).map(async |step| {
        let mut displaced = all_displaced.clone();
        displaced.retain(|deletion| deletion.successor.as_ref() == Some(&step.desired.object_ref));
        (step, dry_run_step(observer, step, &displaced).await)
    });
    let mut writes = writes.buffered(cluster.concurrency);
    while let Some((Step { desired, change, .. }, reply)) = writes.next().await {
        planner.notices.advance(1);
        match reply {
            Err(error) if preflight.is_premature(&error) => premature.push(&desired.object_ref),
            Err(error) if is_excused(&error) => forbidden.push(&desired.object_ref),
            Err(error) if !error.is(409) => errors.add(change.rejection(desired, error)),
            _ => {}
        }
    }

    let params = DeleteParams { dry_run: true, ..DeleteParams::default() };
    let deletions = stream::iter(&plan.deletions).map(async |deletion| {
        (&deletion.object_ref, cluster.delete(&deletion.object_ref, &deletion.live, params).await)
    });
    let mut deletions = deletions.buffered(cluster.concurrency);
    while let Some((object_ref, reply)) = deletions.next().await {
        planner.notices.advance(1);
        match reply {
            Err(error) if is_excused(&error) => forbidden.push(object_ref),
            Err(error) if !error.is_conflict() => errors.add(error.about(object_ref)),
            _ => {}
        }
    }

    let mut report_skipped = |skipped: &[&ObjectRef], description: &str| {
        for object_ref in skipped {
            errors.add(Errors(plan.violations_of(object_ref).to_vec()));
        }
        if !skipped.is_empty() {
            let names = Vec::from_iter(skipped.iter().map(ToString::to_string));
            let names = list_some(&names, 5);
            planner.notices.warn(format!("the server dry run skipped {description}: {names}"));
        }
    };
    report_skipped(&premature, "what needs a namespace, CRD or other object from this same run");
    report_skipped(&forbidden, "what this user may not change");
    errors.into_result(())
}

/// Sends a step as a dry run, as if the `displaced` objects were gone.
pub async fn dry_run_step(observer: &Observer, step: &Step, displaced: &[&Deletion]) -> Result<(), ApiError> {
    match send_dry_run(observer, step, displaced).await {
        Err(error) if displaced.iter().any(|old| collisions::is_with(&error, &old.object_ref)) => Ok(()),
        answer => answer,
    }
}

async fn send_dry_run(observer: &Observer, step: &Step, displaced: &[&Deletion]) -> Result<(), ApiError> {
    let cluster = &observer.cluster;
    let object_ref = &step.desired.object_ref;
    let params = observer.dry_run_params(&step.desired);
    let as_sent = |body| dry_run_body(body, displaced.iter().copied());
    match &step.change {
        Change::Create(body) => cluster.create(object_ref, &as_sent(body), params).await.map(drop),
        // The server reports a conflict before any error in the object itself, so the request is sent past conflicts.
        Change::Update(update) => {
            let mut attempt = |conflict: Option<Conflict>| async move {
                let mut object = as_sent(&update.body).object();
                if let Some(live) = conflict.and_then(|conflict| conflict.live) {
                    object["metadata"]["resourceVersion"] = live.metadata("resourceVersion").into();
                }
                match cluster.replace(object_ref, &Body::of(&object), params).await {
                    Err(error) if error.is(409) => Err(error),
                    reply => Ok(reply.map(drop)),
                }
            };
            cluster.retry_on_conflict(object_ref, &mut attempt).await?
        }
        // Planning has sent the replacement as a dry run already.
        Change::Recreate(recreation) => {
            let params = DeleteParams { dry_run: true, ..DeleteParams::default() };
            cluster.delete(object_ref, &recreation.rejected_update.live, params).await
        }
        Change::Unchanged(_) | Change::Unread => Ok(()),
    }
}
