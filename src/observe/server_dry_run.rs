//! Sends the server dry runs that the planner asks for.

use super::Observer;
use crate::base::diagnostic::Result;
use crate::cluster::{Conflict, ListParams};
use crate::object::ApiError;
use crate::plan::{Desired, Next, Recreation};

/// Sends the update that `first` holds, and tells the planner the answer. After a conflict the object is planned again.
pub async fn update(observer: &Observer, desired: &Desired, first: Next) -> Result<Next> {
    let mut first = Some(first);
    let mut attempt = |conflict: Option<Conflict>| {
        let next = match first.take() {
            Some(first) => Ok(first),
            None => observer.start(desired, conflict.and_then(|conflict| conflict.live)),
        };
        send_update(observer, desired, next)
    };
    let answered = observer.cluster.retry_on_conflict(&desired.object_ref, &mut attempt).await;
    answered.map_err(|error| desired.rejection(error))?
}

/// Sends `next` if it is an update to try. The outer error is a conflict.
async fn send_update(
    observer: &Observer,
    desired: &Desired,
    next: Result<Next>,
) -> Result<Result<Next>, ApiError> {
    let Ok(Next::DryRunUpdate(update)) = next else { return Ok(next) };
    let reply =
        observer.cluster.replace(&desired.object_ref, &update.body, observer.dry_run_params(desired)).await;
    match reply.and_then(|stored| stored.json()) {
        Err(error) if error.is_conflict() => Err(error),
        answer => Ok(observer.planner.after_dry_run(desired, update, answer)),
    }
}

/// Fails unless the server would take the replacement of an object that is to be recreated.
pub async fn replacement(observer: &Observer, desired: &Desired, recreation: &Recreation) -> Result<()> {
    let cluster = &observer.cluster;
    let reply = cluster
        .create(&desired.object_ref, &recreation.dry_run_body(), observer.dry_run_params(desired))
        .await;
    recreation.check_dry_run(desired, reply.map(drop))?;
    if !recreation.pins_new_cluster_ip(desired) {
        return Ok(());
    }
    let services = match cluster
        .list(ListParams::new(&desired.object_ref.resource, "", 500), |item| item.stripped())
        .await
    {
        Ok(services) => services,
        Err(error) if error.is(403) => {
            let error = desired.error(
                "it needs recreating, but its new address may be taken in a namespace that this user may not list",
            );
            return Err(error
                .hint("make sure that the address is free, and delete the Service yourself")
                .into());
        }
        Err(error) => return Err(desired.rejection(error)),
    };
    for service in &services {
        Recreation::check_other_service(desired, service)?;
    }
    Ok(())
}
