//! Which of a plan's changes the server can check before any is made.

use std::collections::HashSet;
use std::sync::Arc;

use super::hooks::SUFFIX_PLACEHOLDER;
use super::{Change, Deletion, Peers, Plan, Step, addresses};
use crate::base::diagnostic::Errors;
use crate::object::{ApiError, Body, ObjectRef, Stage};
use crate::schema::Crd;

pub struct Preflight<'a> {
    /// Those that planning has found already.
    pub refusals: Errors,
    pub checkable: Vec<&'a Step>,
    /// Those that need a namespace or a CRD from the same run.
    pub premature: Vec<&'a Step>,
    new_names: HashSet<&'a str>,
    earlier_namespaces: &'a HashSet<String>,
}

/// A step's body as a dry run can judge it now: with a name, and less the addresses that a collected Service will give up.
pub fn dry_run_body<'a>(body: &Body, displaced: impl IntoIterator<Item = &'a Deletion>) -> Body {
    let mut object = body.object();
    if object.name().ends_with(SUFFIX_PLACEHOLDER) && !object.metadata("generateName").is_empty() {
        object.metadata_mut().remove("name");
    }
    for deletion in displaced {
        addresses::leave_out(&mut object, &deletion.live);
    }
    Body::of(&object)
}

impl<'a> Preflight<'a> {
    pub fn of(plan: &'a Plan, peers: &'a Peers) -> Self {
        let mut seen = HashSet::new();
        let hooks: Vec<_> = plan
            .schedule
            .hook_runs
            .iter()
            .filter(|hook_run| seen.insert(Arc::as_ptr(&hook_run.hook)))
            .collect();
        let changed = || {
            let steps = plan.steps.iter().chain(hooks.iter().map(|hook_run| &hook_run.step));
            steps.filter(|step| step.change.action().is_some())
        };
        let created =
            || changed().filter(|step| matches!(step.change, Change::Create(_))).map(|step| &step.desired);
        let new_namespaces: HashSet<_> = created()
            .filter(|desired| desired.stage == Stage::Namespaces)
            .map(|desired| &desired.object_ref.name)
            .collect();
        let crds: Vec<_> = changed().filter_map(|step| Crd::of(step.desired.object())).collect();
        let (refused, open): (Vec<_>, Vec<_>) = changed().partition(|step| step.immutable_change().is_some());
        let refusals = refused.iter().filter_map(|step| Some(step.immutable_change()?.errors(&step.desired)));
        let (premature, checkable) = open.into_iter().partition(|step| {
            let ObjectRef { resource, namespace, .. } = &step.desired.object_ref;
            new_namespaces.contains(namespace)
                || peers.changed_crds.contains(&resource.crd_name())
                || step.desired.is_awaited
                || matches!(step.change, Change::Unread)
                || crds.iter().any(|crd| resource.is(crd.group(), crd.kind()))
        });
        Self {
            refusals: Errors(refusals.chain([plan.refusals.clone()]).flat_map(|errors| errors.0).collect()),
            checkable,
            premature,
            new_names: created().map(|desired| &*desired.object_ref.name).collect(),
            earlier_namespaces: &peers.namespaces,
        }
    }

    /// Whether the server only misses what the run creates, such as a binding's role.
    pub fn is_premature(&self, error: &ApiError) -> bool {
        error.missing_reference().is_some_and(|name| self.new_names.contains(name))
            || error.missing_namespace().is_some_and(|name| self.earlier_namespaces.contains(name))
    }
}
