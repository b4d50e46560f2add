//! Sorts a plan's changes by whether the server can check them in a dry run, before the first is made.

use std::collections::HashSet;
use std::sync::Arc;

use super::hooks::SUFFIX_PLACEHOLDER;
use super::{Change, Deletion, Peers, Plan, Step, addresses};
use crate::base::diagnostic::Errors;
use crate::object::{ApiError, Body, WriteStage};
use crate::schema::Crd;

/// The writes of a plan, sorted by what a server dry run can tell of them.
pub struct Preflight<'a> {
    /// The errors that planning has found already: the immutable changes, and the plan's refusals.
    pub refusals: Errors,
    /// The steps that the server can check at once.
    pub checkable: Vec<&'a Step>,
    /// The steps that need a Namespace, a CRD or a conversion webhook from the same run.
    pub premature: Vec<&'a Step>,
    /// The names of the objects that the plan creates.
    new_names: HashSet<&'a str>,
    /// The Namespaces that other environments of the run write before this one.
    peer_namespaces: &'a HashSet<String>,
}

impl<'a> Preflight<'a> {
    pub fn of(plan: &'a Plan, peers: &'a Peers) -> Self {
        let changed = changed_steps(plan);
        let mut new_names = HashSet::new();
        let mut new_namespaces = HashSet::new();
        let mut changed_crds = Vec::new();
        for step in &changed {
            let name = step.desired.object_ref.name.as_str();
            if matches!(step.change, Change::Create(_)) {
                new_names.insert(name);
                if step.desired.stage == WriteStage::Namespaces {
                    new_namespaces.insert(name);
                }
            }
            changed_crds.extend(Crd::of(step.desired.object()));
        }
        let needs_this_run = |step: &Step| {
            let object_ref = &step.desired.object_ref;
            new_namespaces.contains(object_ref.namespace.as_str())
                || peers.changed_crds.contains(&object_ref.resource.crd_name())
                || step.desired.is_kind_pending
                || matches!(step.change, Change::Unread)
                || changed_crds.iter().any(|crd| object_ref.resource.is(crd.group(), crd.kind()))
        };

        let mut refusals = Errors::default();
        let mut checkable = Vec::new();
        let mut premature = Vec::new();
        for step in changed {
            if let Some(immutable_change) = step.immutable_change() {
                refusals.add(immutable_change.errors(&step.desired));
            } else if needs_this_run(step) {
                premature.push(step);
            } else {
                checkable.push(step);
            }
        }
        refusals.add(plan.refusals.clone());
        Self { refusals, checkable, premature, new_names, peer_namespaces: &peers.namespaces }
    }

    /// Whether the server has rejected a dry run only for lack of what the run creates, such as a binding's role.
    pub fn is_premature(&self, error: &ApiError) -> bool {
        error.missing_reference().is_some_and(|name| self.new_names.contains(name))
            || error.missing_namespace().is_some_and(|name| self.peer_namespaces.contains(name))
    }
}

/// Lists the steps that write, those of hooks included. A hook that runs in both phases is listed once.
fn changed_steps(plan: &Plan) -> Vec<&Step> {
    let mut steps = Vec::from_iter(&plan.steps);
    let mut seen_hooks = HashSet::new();
    for run in &plan.schedule.hook_runs {
        if seen_hooks.insert(Arc::as_ptr(&run.hook)) {
            steps.push(&run.step);
        }
    }
    steps.retain(|step| step.change.action().is_some());
    steps
}

/// Gives `body` as a server dry run can check it before anything is written. It lacks the placeholder for a hook's
/// generated name, and the addresses that the `displaced` Services have yet to give up.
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
