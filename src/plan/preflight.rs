//! Which of a plan's changes the server can check before any is made.

use std::collections::HashSet;

use super::{Change, Plan, Step};
use crate::base::diagnostic::Failure;
use crate::object::{ApiError, Stage, Target};
use crate::schema::Definition;

pub struct Preflight<'a> {
    /// Those that planning has found already.
    pub refusals: Failure,
    pub checkable: Vec<&'a Step>,
    /// Those that need a namespace or a CRD from the same run.
    pub premature: Vec<&'a Step>,
    new_names: HashSet<&'a str>,
}

impl<'a> Preflight<'a> {
    pub fn of(plan: &'a Plan) -> Self {
        let changed = || plan.steps.iter().filter(|step| step.change.action().is_some());
        let created =
            || changed().filter(|step| matches!(step.change, Change::Create(_))).map(|step| &step.desired);
        let new_namespaces: HashSet<_> = created()
            .filter(|desired| desired.stage == Stage::Namespaces)
            .map(|desired| &desired.target.name)
            .collect();
        let definitions: Vec<_> =
            changed().filter_map(|step| Definition::of(step.desired.object())).collect();
        let (refused, open): (Vec<_>, Vec<_>) = changed().partition(|step| step.refusal().is_some());
        let refusals = refused.iter().filter_map(|step| Some(step.refusal()?.failure(&step.desired)));
        let (premature, checkable) = open.into_iter().partition(|step| {
            let Target { resource, namespace, .. } = &step.desired.target;
            new_namespaces.contains(namespace)
                || definitions.iter().any(|definition| resource.is(definition.group(), definition.kind()))
        });
        Self {
            refusals: Failure(refusals.flat_map(|failure| failure.0).collect()),
            checkable,
            premature,
            new_names: created().map(|desired| &*desired.target.name).collect(),
        }
    }

    /// Whether the server only misses what the run creates, such as a binding's role.
    pub fn is_premature(&self, error: &ApiError) -> bool {
        error.missing_reference().is_some_and(|name| self.new_names.contains(name))
    }
}
