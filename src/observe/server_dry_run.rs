//! Sends the server dry runs that the planner asks for.

use super::Observer;
use crate::base::diagnostic::Result;
use crate::cluster::{Conflict, ListParams};
use crate::object::ApiError;
use crate::plan::{DecisionOrRequest, Desired, Recreation};

/// Sends the update that `first` holds, and tells the planner the answer. After a conflict the object is planned again.
pub async fn update(
    observer: &Observer,
    desired: &Desired,
    first: DecisionOrRequest,
) -> Result<DecisionOrRequest> {
    let mut first = Some(first);
    let mut attempt = |conflict: Option<Conflict>| {
        let next = match first.take() {
            Some(first) => Ok(first),
            None => observer.start_object(desired, conflict.and_then(|conflict| conflict.live)),
        };
        send_update(observer, desired, next)
    };
    let answered = observer.cluster.retry_on_conflict(&desired.object_ref, &mut attempt).await;
    answered.map_err(|error| desired.rejection(error))?
}

/// Sends `next` as a dry run if it is an update, and gives the planner's next answer. The outer error is a conflict.
async fn send_update(
    observer: &Observer,
    desired: &Desired,
    next: Result<DecisionOrRequest>,
) -> Result<Result<DecisionOrRequest>, ApiError> {
    let Ok(DecisionOrRequest::DryRunUpdate(update)) = next else { return Ok(next) };
    let params = observer.dry_run_params(desired);
    let reply = observer.cluster.replace(&desired.object_ref, &update.body, params).await;
    match reply.and_then(|stored| stored.json()) {
        Err(error) if error.is_conflict() => Err(error),
        answer => Ok(observer.planner.after_dry_run(desired, update, answer)),
    }
}

/// Fails unless the server would take the replacement of an object that is to be recreated.
pub async fn replacement(observer: &Observer, desired: &Desired, recreation: &Recreation) -> Result<()> {
    let params = observer.dry_run_params(desired);
    let reply = observer.cluster.create(&desired.object_ref, &recreation.dry_run_body(), params).await;
    recreation.check_dry_run(desired, reply.map(drop))?;
    if recreation.pins_new_cluster_ip(desired) {
        check_other_services(observer, desired).await?;
    }
    Ok(())
}

/// Fails if another Service holds an address that the Service `desired` needs, or if the Services cannot be listed.
async fn check_other_services(observer: &Observer, desired: &Desired) -> Result<()> {
    let params = ListParams::new(&desired.object_ref.resource, "", 500);
    let services = match observer.cluster.list(params, |item| item.stripped()).await {
        Ok(services) => services,
        Err(error) if error.is(403) => {
            let error = desired.error(
                "it needs recreating, but its new address may be taken in a namespace that this user may not list",
            );
            let hint = "make sure that the address is free, and delete the Service yourself";
            return Err(error.hint(hint).into());
        }
        Err(error) => return Err(desired.rejection(error)),
    };
    for service in &services {
        Recreation::check_other_service(desired, service)?;
    }
    Ok(())
}
