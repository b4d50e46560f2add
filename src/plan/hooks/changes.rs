//! Tells which hooks are new, edited or missing. Each of those is a change, though no ordinary object has one.
//!
//! What a hook has left in the cluster is the best witness, and the digests in the app's inventory are the next.

use std::sync::Arc;

use super::spec::Operation;
use super::{Hook, HookDigests, Hooks};
use crate::base::diagnostic::SourceRef;
use crate::plan::Resolved;

/// A hook that a chart renders differently each time.
#[derive(Clone)]
pub struct VaryingHook {
    pub source_ref: SourceRef,
    pub has_generated_name: bool,
}

/// What the cluster has under the name of one hook.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Leftover {
    /// Nothing was read, or the object there tells nothing of the hook.
    Unknown,
    Nothing,
    /// The object is as the hook is configured.
    Same,
    Different,
}

/// One hook that may count as a change, and what it has left.
pub struct ObservedHook {
    pub hook: Arc<Hook>,
    pub left: Leftover,
}

/// The hooks whose change is to be deployed. A Job of the install alone is not among them, since it must not run twice.
pub fn candidates(resolved: &Resolved) -> impl Iterator<Item = &Arc<Hook>> {
    let has_only_hooks = resolved.has_only_hooks();
    resolved.hooks.selected.iter().filter(move |hook| {
        let is_kept_in_step = hook.stays() && !hook.is_job_or_pod_itself();
        hook.spec.runs_on(Operation::Upgrade)
            || (hook.spec.runs_on_deploy() && (is_kept_in_step || has_only_hooks))
    })
}

/// Gives the hooks among `all` that have changed, each with the reason.
pub fn changed(
    all: &[ObservedHook],
    hooks: &Hooks,
    digests: Option<&HookDigests>,
) -> Vec<(Arc<Hook>, &'static str)> {
    let mut changed = Vec::new();
    for ObservedHook { hook, left } in all {
        let varying =
            hooks.varying.iter().find(|varying| varying.source_ref == hook.desired.config.source_ref);
        if varying.is_some_and(|varying| varying.has_generated_name) {
            continue;
        }
        // Of the hooks that share a name, only the last to run has left its object.
        let is_anothers = |other: &ObservedHook| other.left == Leftover::Same && other.hook.has_name_of(hook);
        let may_be_deleted_by = |other: &Arc<Hook>| other.has_name_of(hook) && !other.stays();
        let left = match left {
            Leftover::Different if all.iter().any(is_anothers) => Leftover::Unknown,
            Leftover::Nothing if hooks.selected.iter().any(may_be_deleted_by) => Leftover::Unknown,
            left => *left,
        };
        let recorded = match digests {
            Some(digests) if varying.is_none() => {
                digests.has_run(hook).map_or(Recorded::Absent, Recorded::Known)
            }
            _ => Recorded::Unknown,
        };
        let facts = Facts {
            is_job_or_pod: hook.is_job_or_pod_itself(),
            runs_on_install: hook.spec.runs_on(Operation::Install),
            runs_on_upgrade: hook.spec.runs_on(Operation::Upgrade),
        };
        changed.extend(reason(facts, left, recorded).map(|reason| (hook.clone(), reason)));
    }
    changed
}

/// What the inventory says of one hook.
#[derive(Clone, Copy, PartialEq)]
enum Recorded {
    /// There is no inventory, or the hook has no fixed digest.
    Unknown,
    Absent,
    /// The hook was in the config as it is now, and has run or not.
    Known(bool),
}

#[derive(Clone, Copy)]
struct Facts {
    is_job_or_pod: bool,
    runs_on_install: bool,
    runs_on_upgrade: bool,
}

/// Says why a hook counts as a change, if it does.
fn reason(hook: Facts, left: Leftover, recorded: Recorded) -> Option<&'static str> {
    if hook.is_job_or_pod && !hook.runs_on_upgrade {
        return None;
    }
    // A hook of upgrades alone is rightly missing after an install. And people delete a Job that has ended.
    let should_exist = match recorded {
        Recorded::Known(has_run) => !hook.is_job_or_pod && (has_run || hook.runs_on_install),
        Recorded::Unknown | Recorded::Absent => hook.runs_on_install,
    };
    match left {
        Leftover::Same => None,
        Leftover::Different => Some("it differs from what its last run has left"),
        Leftover::Nothing if should_exist => Some("it is missing"),
        _ if recorded == Recorded::Absent && hook.runs_on_upgrade => {
            Some("it is new or edited since the last deploy")
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::edited_secret("Secret", "install", Leftover::Different, Recorded::Known(true), true)]
    #[case::deleted_secret("Secret", "install", Leftover::Nothing, Recorded::Unknown, true)]
    #[case::secret_before_any_upgrade("Secret", "upgrade", Leftover::Nothing, Recorded::Known(false), false)]
    #[case::secret_deleted_after_an_upgrade(
        "Secret",
        "upgrade",
        Leftover::Nothing,
        Recorded::Known(true),
        true
    )]
    #[case::edited_job("Job", "upgrade", Leftover::Different, Recorded::Unknown, true)]
    #[case::edited_job_of_the_install("Job", "install", Leftover::Different, Recorded::Absent, false)]
    #[case::job_that_has_never_run("Job", "install upgrade", Leftover::Nothing, Recorded::Unknown, true)]
    #[case::job_that_was_cleaned_up(
        "Job",
        "install upgrade",
        Leftover::Nothing,
        Recorded::Known(true),
        false
    )]
    #[case::job_with_no_inventory("Job", "upgrade", Leftover::Nothing, Recorded::Unknown, false)]
    #[case::new_job("Job", "upgrade", Leftover::Unknown, Recorded::Absent, true)]
    #[case::inventory_that_trails("Job", "upgrade", Leftover::Same, Recorded::Absent, false)]
    fn a_hook_is_a_change_if_a_witness_says_so(
        #[case] kind: &str,
        #[case] events: &str,
        #[case] left: Leftover,
        #[case] recorded: Recorded,
        #[case] is_a_change: bool,
    ) {
        let facts = Facts {
            is_job_or_pod: kind == "Job",
            runs_on_install: events.contains("install"),
            runs_on_upgrade: events.contains("upgrade"),
        };
        assert_eq!(reason(facts, left, recorded).is_some(), is_a_change);
    }
}
