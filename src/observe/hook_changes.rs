//! Compares a config's hooks with what they have left in the cluster.

use std::sync::Arc;

use futures::{StreamExt, stream};

use super::Observer;
use crate::base::diagnostic::{Errors, Result};
use crate::object::Object;
use crate::plan::hooks::changes::{self, Leftover, ObservedHook};
use crate::plan::hooks::{Hook, PendingHooks};
use crate::plan::last_applied::LastApplied;
use crate::plan::{Purpose, Resolved, Reviewed};

/// The hooks that a plan calls for, and those that are a change themselves.
#[derive(Default)]
pub(super) struct HookChanges {
    pub called_for: Option<PendingHooks>,
    pub changed: Vec<Arc<Hook>>,
}

/// Adds the hooks' own changes to what the ordinary objects have `called_for`. A saved plan has only those it has `reviewed`.
pub(super) async fn find(
    observer: &Observer,
    resolved: &Resolved,
    called_for: Option<PendingHooks>,
    reviewed: Option<&Reviewed>,
) -> Result<HookChanges> {
    let runs_them_all = called_for.as_ref().is_some_and(|pending| !pending.is_upgrade());
    if runs_them_all || observer.planner.options.purpose == Purpose::Delete {
        return Ok(HookChanges { called_for, changed: Vec::new() });
    }
    let candidates =
        changes::candidates(resolved).filter(|hook| reviewed.is_none_or(|reviewed| reviewed.runs(hook)));
    let reads = stream::iter(candidates.cloned()).map(async |hook| {
        let left = left_by(observer, &hook).await?;
        Ok(ObservedHook { hook, left })
    });
    let all: Vec<ObservedHook> =
        Errors::gather(reads.buffered(observer.cluster.concurrency).collect::<Vec<_>>().await)?;

    let digests = observer.app.inventory.as_ref().and_then(|inventory| inventory.hooks.as_ref());
    let has_left_any = all.iter().any(|one| matches!(one.left, Leftover::Same | Leftover::Different));
    if resolved.has_only_hooks()
        && !all.is_empty()
        && !has_left_any
        && digests.is_none()
        && called_for.is_none()
    {
        return Ok(HookChanges {
            called_for: Some(PendingHooks::of_first_run(&resolved.hooks)),
            changed: Vec::new(),
        });
    }
    let mut found = HookChanges { called_for, changed: Vec::new() };
    for (hook, reason) in changes::changed(&all, &resolved.hooks, digests) {
        observer
            .planner
            .notices
            .explain(format!("{}: this hook is a change, since {reason}", hook.desired.object_ref));
        found.called_for.get_or_insert_with(PendingHooks::of_upgrade);
        found.changed.push(hook);
    }
    Ok(found)
}

/// Reads what has the name of `hook`, unless that cannot be what a run of the hook has left.
async fn left_by(observer: &Observer, hook: &Hook) -> Result<Leftover> {
    let desired = &hook.desired;
    let is_deleted =
        hook.spec.is_deleted_after_success && hook.may_delete(desired.object(), &observer.planner.options);
    if is_deleted || hook.is_generated || hook.is_stand_in {
        return Ok(Leftover::Unknown);
    }
    if desired.is_kind_pending {
        return Ok(Leftover::Nothing);
    }
    match observer.cluster.get(&desired.object_ref).await {
        Ok(Some(live)) if !live.is_being_deleted() => compare(observer, hook, live).await,
        Ok(_) => Ok(Leftover::Nothing),
        Err(error) if error.is(403) || error.unavailable_webhook().is_some() => {
            if hook.stays() && !hook.is_job_or_pod_itself() {
                observer.planner.notices.warn(format!(
                    "cannot tell whether the hook {} has changed: {error}",
                    desired.object_ref
                ));
            }
            Ok(Leftover::Unknown)
        }
        Err(error) => Err(desired.rejection(error)),
    }
}

async fn compare(observer: &Observer, hook: &Hook, live: Object) -> Result<Leftover> {
    let is_different = if Hook::is_job_or_pod(&live) {
        // Only an edit counts, since what others do to a Job that has run is no reason to run it again.
        if !matches!(LastApplied::of(&live), Ok(LastApplied::Ours(_))) {
            return Ok(Leftover::Unknown);
        }
        observer.planner.has_another_config(&hook.desired, &live)
    } else {
        observer.decide(&hook.desired, Some(live)).await?.action().is_some()
    };
    Ok(if is_different { Leftover::Different } else { Leftover::Same })
}
