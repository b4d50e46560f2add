//! Sets aside the hooks that a command does not run, so that their kinds need not exist.

use crate::base::diagnostic::Errors;
use crate::base::notice::Notices;
use crate::format::field_path::FieldPath;
use crate::object::{ObjectKey, Rendered};
use crate::plan::hooks::{HookSpec, Hooks, is_hook};
use crate::plan::{PlanOptions, Purpose};

/// `None` for an ordinary object.
pub fn spec(rendered: &Rendered, options: &PlanOptions) -> Option<HookSpec> {
    HookSpec::of(&rendered.object).filter(|_| !options.ignores_hooks)
}

/// An error for each hook that a slip in an annotation would keep from running in its turn.
pub fn check(objects: &[Rendered], options: &PlanOptions) -> Errors {
    let errors = objects.iter().filter_map(|rendered| {
        let (annotation, cause) = spec(rendered, options)?.error?;
        Some(rendered.error(FieldPath::keys(&["metadata", "annotations", annotation]), &cause))
    });
    Errors(errors.collect())
}

/// Leaves in `selected` what is to be resolved, and in `unselected` no hook. `delete` and `validate` resolve every hook.
pub fn set_aside(
    selected: &mut Vec<Rendered>,
    unselected: &mut Vec<Rendered>,
    options: &PlanOptions,
    notices: &Notices,
) -> Hooks {
    let (mut hooks, all) = (Hooks::default(), || selected.iter().chain(&*unselected));
    if all().any(|rendered| is_hook(&rendered.object)) {
        hooks.secrets =
            all().map(|rendered| &rendered.object).filter(|object| object.is_secret()).cloned().collect();
    }
    let runs = |spec: &HookSpec| match options.purpose {
        Purpose::Delete => spec.runs_on_deletion(),
        _ => spec.runs_on_deploy(),
    };
    selected.retain(|rendered| {
        let Some(spec) = spec(rendered, options) else { return true };
        let key = ObjectKey::of(&rendered.object);
        for warning in spec.warnings.iter().filter(|_| options.purpose != Purpose::Delete || runs(&spec)) {
            notices.warn(format!("{key}: {warning}"));
        }
        if !options.purpose.resolves_as_a_deploy() || runs(&spec) {
            return true;
        }
        notices.explain(format!("{key}: it is a hook for no install or upgrade"));
        hooks.idle.push(key);
        false
    });
    unselected.retain(|rendered| {
        let Some(spec) = spec(rendered, options) else { return true };
        if runs(&spec) { &mut hooks.left_out } else { &mut hooks.idle }.push(ObjectKey::of(&rendered.object));
        false
    });
    hooks
}
