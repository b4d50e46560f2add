//! Sets aside the hooks that a command does not run, so that their kinds need not exist.

use std::collections::HashSet;
use std::sync::Arc;

use crate::base::diagnostic::Errors;
use crate::base::notice::Notices;
use crate::format::field_path::FieldPath;
use crate::object::{Object, ObjectKey, Rendered};
use crate::plan::hooks::{Hook, HookSpec, Hooks, is_hook};
use crate::plan::{Desired, PlanOptions, Purpose};

/// Gives what an object's hook annotations say. Gives `None` if the object is not a hook, or if the run ignores hooks.
pub fn spec(rendered: &Rendered, options: &PlanOptions) -> Option<HookSpec> {
    if options.ignores_hooks {
        return None;
    }
    HookSpec::of(&rendered.object)
}

/// Gives an error for each hook that a mistake in an annotation would keep from running when it should.
pub fn check_annotations(objects: &[Rendered], options: &PlanOptions) -> Errors {
    let mut errors = Errors::default();
    for rendered in objects {
        if let Some(spec) = spec(rendered, options)
            && let Some((annotation, cause)) = spec.error
        {
            errors.add(rendered.error(FieldPath::keys(&["metadata", "annotations", annotation]), &cause));
        }
    }
    errors
}

/// Takes every hook out of `unselected`, and out of `selected` each hook that need not be resolved. Gives their keys.
///
/// `delete` and `validate` resolve every selected hook.
/// The other commands resolve only the hooks of an install or upgrade.
pub fn set_aside(
    selected: &mut Vec<Rendered>,
    unselected: &mut Vec<Rendered>,
    options: &PlanOptions,
    notices: &Notices,
) -> Hooks {
    let mut hooks = Hooks { secrets: secrets_for_hook_logs(selected, unselected), ..Hooks::default() };
    selected.retain(|rendered| {
        let Some(spec) = spec(rendered, options) else { return true };
        let key = ObjectKey::of(&rendered.object);
        let runs = is_run_by_command(&spec, options);
        if runs || options.purpose != Purpose::Delete {
            for warning in &spec.warnings {
                notices.warn(format!("{key}: {warning}"));
            }
        }
        if runs || !options.purpose.resolves_as_a_deploy() {
            return true;
        }
        notices.explain(format!("{key}: it is a hook for no install or upgrade"));
        hooks.never_run.push(key);
        false
    });
    unselected.retain(|rendered| {
        let Some(spec) = spec(rendered, options) else { return true };
        let key = ObjectKey::of(&rendered.object);
        if is_run_by_command(&spec, options) {
            hooks.left_out.push(key);
        } else {
            hooks.never_run.push(key);
        }
        false
    });
    hooks
}

/// Marks each of `hooks` that has the name of one of the `ordinary` objects.
/// It gives an error for a Job or a Pod that would take that object's place once it is written.
pub fn mark_stand_ins(hooks: &mut [Hook], ordinary: &[Desired]) -> Errors {
    let mut errors = Errors::default();
    if hooks.is_empty() {
        return errors;
    }
    let keys = HashSet::<_>::from_iter(ordinary.iter().map(|desired| desired.object_ref.key()));
    for hook in hooks {
        hook.is_stand_in = keys.contains(&hook.desired.object_ref.key());
        if hook.is_stand_in && hook.is_job_or_pod_itself() && hook.spec.runs_after_deploy() {
            let error = hook
                .desired
                .error("this hook would delete the ordinary object of its name, which is written before it");
            errors.add(error.hint("give one of them another name"));
        }
    }
    errors
}

fn is_run_by_command(spec: &HookSpec, options: &PlanOptions) -> bool {
    match options.purpose {
        Purpose::Delete => spec.runs_on_deletion(),
        _ => spec.runs_on_deploy(),
    }
}

/// Gives all the Secrets of a config that has a hook, since a hook's log may quote any of them.
fn secrets_for_hook_logs(selected: &[Rendered], unselected: &[Rendered]) -> Arc<[Object]> {
    let objects = selected.iter().chain(unselected).map(|rendered| &rendered.object);
    if !objects.clone().any(is_hook) {
        return Arc::default();
    }
    objects.filter(|object| object.is_secret()).cloned().collect()
}
