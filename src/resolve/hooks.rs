//! Sets aside the hooks that a command does not run, so that their kinds need not exist.

use crate::base::diagnostic::Failure;
use crate::base::notice::Notices;
use crate::format::field_path::FieldPath;
use crate::object::{Identity, Rendered};
use crate::plan::hooks::{Hooks, Terms, is_hook};
use crate::plan::{PlanOptions, Purpose};

/// `None` for an ordinary object.
pub fn terms(rendered: &Rendered, options: &PlanOptions) -> Option<Terms> {
    Terms::of(&rendered.object).filter(|_| !options.ignores_hooks)
}

/// An error for each hook that a slip in an annotation would keep from running in its turn.
pub fn check(objects: &[Rendered], options: &PlanOptions) -> Failure {
    let errors = objects.iter().filter_map(|rendered| {
        let (annotation, cause) = terms(rendered, options)?.fault?;
        Some(rendered.error(FieldPath::keys(&["metadata", "annotations", annotation]), &cause))
    });
    Failure(errors.collect())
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
    let runs = |terms: &Terms| match options.purpose {
        Purpose::Delete => terms.runs_on_deletion(),
        _ => terms.runs_on_deploy(),
    };
    selected.retain(|rendered| {
        let Some(terms) = terms(rendered, options) else { return true };
        let identity = Identity::of(&rendered.object);
        for doubt in terms.doubts.iter().filter(|_| options.purpose != Purpose::Delete || runs(&terms)) {
            notices.warn(format!("{identity}: {doubt}"));
        }
        if !options.purpose.resolves_as_a_deploy() || runs(&terms) {
            return true;
        }
        notices.explain(format!("{identity}: it is a hook for no install or upgrade"));
        hooks.idle.push(identity);
        false
    });
    unselected.retain(|rendered| {
        let Some(terms) = terms(rendered, options) else { return true };
        if runs(&terms) { &mut hooks.left_out } else { &mut hooks.idle }.push(Identity::of(&rendered.object));
        false
    });
    hooks
}
