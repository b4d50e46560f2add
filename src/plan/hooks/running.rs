//! A hook's Job or Pod that another run has started, and that has not ended. It is awaited, and never deleted.

use std::collections::BTreeMap;

use super::{Hook, HookSpec, Schedule};
use crate::object::{Object, ObjectRef, Rendered};
use crate::plan::{Deletion, Desired, Mode, ResolvedKind};
use crate::readiness::{self, Readiness};
use crate::schema::Schema;

/// A live Job or Pod that has not ended.
pub struct RunningHook {
    /// The live object as a config, since its own `kubemeld/ready-when` says when it has ended.
    pub desired: Desired,
    pub live: Object,
}

impl RunningHook {
    /// Gives `None` unless `live` is a Job or a Pod that has not ended.
    pub fn of(object_ref: &ObjectRef, live: &Object) -> Option<Self> {
        if !Hook::is_job_or_pod(live) || live.is_being_deleted() {
            return None;
        }
        let resource = object_ref.resource.clone();
        let kind = ResolvedKind { resource, schema: Schema::unknown().into(), is_kind_pending: false };
        let config = Rendered { object: live.clone(), source_ref: Default::default() };
        let desired = Desired::new(config, &kind, Mode::Merge, None);
        match readiness::of_hook(&kind.resource, &kind.schema, desired.ready_when.as_ref(), live) {
            Readiness::Pending(_) => Some(Self { desired, live: live.clone() }),
            Readiness::Ready | Readiness::Failed(_) => None,
        }
    }

    /// Whether `live` is a Job or a Pod that a run may have started as a hook. Only its metadata is needed.
    pub fn may_be(live: &Object) -> bool {
        Hook::is_job_or_pod(live) && HookSpec::of(live).is_some_and(|spec| !spec.events.is_empty())
    }

    /// Lists the running hooks that a plan runs again, under any name, or deletes.
    pub(in crate::plan) fn in_the_way(schedule: &Schedule, deletions: &[Deletion]) -> Vec<Self> {
        let mut running = Vec::new();
        for run in schedule.hook_runs.iter().filter(|run| !run.is_resumed) {
            for live in run.leftover.iter().chain(&run.other_instances) {
                running.extend(Self::of(&run.step.desired.object_ref, live));
            }
        }
        let mut others =
            BTreeMap::from_iter(schedule.former_jobs.iter().map(|(object_ref, live)| (object_ref, live)));
        others.extend(deletions.iter().map(|deletion| (&deletion.object_ref, &deletion.live)));
        for (object_ref, live) in others.into_iter().filter(|(_, live)| Self::may_be(live)) {
            running.extend(Self::of(object_ref, live));
        }
        running
    }
}
