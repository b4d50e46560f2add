//! Deletes one object, and only the very object that was planned.

use super::Outcome;
use crate::base::notice::Notices;
use crate::cluster::{Cluster, Conflict, Removal};
use crate::plan::Deletion;

/// One that is being deleted already is asked again, which may shorten its grace period.
pub async fn delete(
    cluster: &Cluster,
    deletion: &Deletion,
    grace_period: Option<u64>,
    notices: &Notices,
) -> Outcome {
    let target = &match cluster.in_served_version(&deletion.target).await {
        Ok(target) => target,
        Err(error) => return Outcome::Failed(error.about(&deletion.target)),
    };
    let done = || Outcome::Written(deletion.action());
    let removal = Removal { unchanged: deletion.needs_unchanged(), grace_period, ..Removal::default() };
    let mut attempt = |conflict: Option<Conflict>| async move {
        let live = match &conflict {
            None => &deletion.live,
            Some(Conflict { live, may_be_ours }) if deletion.is_done(live.as_ref()) => {
                return Ok(if *may_be_ours { done() } else { Outcome::Unchanged });
            }
            Some(Conflict { live: Some(live), .. }) if deletion.still_applies(live, notices) => live,
            Some(_) => return Ok(Outcome::Unchanged),
        };
        cluster.delete(target, live, removal).await.map(|()| done())
    };
    cluster.past_conflicts(target, &mut attempt).await.unwrap_or_else(|error| {
        if error.is_withheld() { Outcome::NotStarted } else { Outcome::Failed(error.about(target)) }
    })
}
