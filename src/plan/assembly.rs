//! Turns the changes of single objects into steps. An object's change may depend on that of its Namespace or its CRD.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::update::Update;
use super::{Change, Desired, ObjectErrors, Planner, Step, body, takeover};
use crate::base::diagnostic::Result;
use crate::object::{ApiError, ApiResource, ObjectRef, WebhookUnavailable, WriteStage};
use crate::schema::Crd;

/// What came of reading and planning one object alone.
pub struct Observation {
    pub change: Result<Change>,
    /// Why the object could not be read, if that is the error in `change`.
    pub read_error: Option<ApiError>,
    /// Whether the object was read in another API version than the config's.
    pub is_provisional: bool,
}

impl Observation {
    fn has_change(&self) -> bool {
        self.change.as_ref().is_ok_and(|change| change.action().is_some())
    }

    fn was_read_forbidden(&self) -> bool {
        self.read_error.as_ref().is_some_and(|error| error.is(403))
    }

    /// Whether the object could not be read because its conversion webhook does not answer.
    fn lacks_conversion(&self) -> bool {
        let Some(error) = &self.read_error else { return false };
        error.unavailable_webhook() == Some(WebhookUnavailable::Conversion)
    }
}

/// Makes a step for each of `desired`, which must be sorted. `observations` has one entry for each, in the same order.
pub fn assemble_steps(
    planner: &Planner,
    desired: &[Arc<Desired>],
    observations: Vec<Observation>,
) -> Result<Vec<Step>> {
    let mut assembly = Assembly {
        planner,
        may_repair_webhooks: observations.iter().any(Observation::has_change),
        new_namespaces: HashSet::new(),
        recreated_crds: HashSet::new(),
        crds_with_new_rules: HashSet::new(),
    };
    let mut steps = Vec::with_capacity(desired.len());
    let mut errors = ObjectErrors::default();
    for (desired, observation) in desired.iter().zip(observations) {
        match assembly.step(desired, observation) {
            Ok(step) => {
                assembly.note(desired, &step.change);
                planner.notices.explain(format!("{}: {}", desired.object_ref, step.change.reason()));
                steps.push(step);
            }
            Err(step_errors) => errors.add(step_errors),
        }
    }
    takeover::warn_of_absent_managers(planner);
    errors.into_result(steps)
}

/// What the steps so far do to Namespaces and CRDs, which the later steps depend on.
struct Assembly<'a> {
    planner: &'a Planner,
    /// Whether the run changes any object, and so may bring up a conversion webhook that does not answer yet.
    may_repair_webhooks: bool,
    new_namespaces: HashSet<&'a String>,
    recreated_crds: HashSet<&'a String>,
    /// The CRDs whose transition rules change, which are the CEL rules that use `oldSelf`.
    crds_with_new_rules: HashSet<&'a String>,
}

impl<'a> Assembly<'a> {
    /// Makes the step for one object.
    fn step(&self, desired: &Arc<Desired>, observation: Observation) -> Result<Step> {
        let planner = self.planner;
        if self.will_not_exist(desired, &observation) {
            let change = Change::Create(body::for_create(planner, desired));
            let change = planner.options.permit(desired, change)?;
            return Ok(Step { desired: desired.clone(), change, is_provisional: desired.is_kind_pending });
        }

        let lacks_conversion = observation.lacks_conversion();
        let has_new_rules = has_crd_among(desired, &self.crds_with_new_rules);
        let change = match observation.change {
            Err(_) if lacks_conversion && self.may_repair_webhooks => Change::Unread,
            // The server has checked any dry run by the old rules, so the object is planned again without one.
            Ok(Change::Update(update)) if has_new_rules => {
                planner.decide_before_crd_update(desired, update.live)?
            }
            Ok(Change::Recreate(recreation)) if has_new_rules => {
                planner.decide_before_crd_update(desired, recreation.rejected_update.live)?
            }
            change => change?,
        };
        let change = planner.options.permit(desired, change)?;
        let is_updated_under_new_rules = has_new_rules && change.update().is_some();
        let is_provisional = observation.is_provisional || lacks_conversion || is_updated_under_new_rules;
        Ok(Step { desired: desired.clone(), change, is_provisional })
    }

    /// Whether an object will have to be created, whatever came of reading it.
    fn will_not_exist(&self, desired: &Desired, observation: &Observation) -> bool {
        // The user's rights in a namespace may come with that namespace.
        let is_in_new_namespace =
            observation.was_read_forbidden() && self.new_namespaces.contains(&desired.object_ref.namespace);
        // Recreating a CRD deletes its custom resources.
        desired.is_kind_pending || is_in_new_namespace || has_crd_among(desired, &self.recreated_crds)
    }

    /// Notes what `change` means for later steps, if it is the change of a Namespace or a CRD.
    fn note(&mut self, desired: &'a Desired, change: &Change) {
        let names = match (desired.stage, change) {
            (WriteStage::Namespaces, Change::Create(_)) => &mut self.new_namespaces,
            (WriteStage::Crds, Change::Recreate(_)) => &mut self.recreated_crds,
            (WriteStage::Crds, Change::Update(update)) if changes_transition_rules(update) => {
                &mut self.crds_with_new_rules
            }
            _ => return,
        };
        names.insert(&desired.object_ref.name);
    }
}

/// Whether the CRD that defines the kind of `desired` is one of `crd_names`.
fn has_crd_among(desired: &Desired, crd_names: &HashSet<&String>) -> bool {
    // The set is nearly always empty, and then no name needs to be built.
    !crd_names.is_empty() && crd_names.contains(&desired.object_ref.resource.crd_name())
}

fn changes_transition_rules(crd_update: &Update) -> bool {
    let planned = crd_update.body.object();
    let old_rules = Crd::of(&crd_update.live).map(Crd::transition_rules);
    let new_rules = Crd::of(&planned).map(Crd::transition_rules);
    old_rules != new_rules
}

/// An object that seems absent only because this run adds its API version to a CRD.
pub struct OlderVersion {
    /// The object's position among the configured objects.
    pub position: usize,
    /// Where the object can be read before the CRD is updated.
    pub object_ref: ObjectRef,
}

/// Finds the objects that must be read again, in an API version that the live CRD serves.
pub fn older_versions(desired: &[Arc<Desired>], observations: &[Observation]) -> Vec<OlderVersion> {
    let mut live_crds = HashMap::new();
    for (desired, observation) in desired.iter().zip(observations) {
        if let Ok(Change::Update(update)) = &observation.change
            && let Some(crd) = Crd::of(&update.live)
        {
            live_crds.insert(&desired.object_ref.name, crd);
        }
    }
    if live_crds.is_empty() {
        return Vec::new();
    }

    let mut older = Vec::new();
    for (position, (desired, observation)) in desired.iter().zip(observations).enumerate() {
        if matches!(observation.change, Ok(Change::Create(_)))
            && let Some(crd) = live_crds.get(&desired.object_ref.resource.crd_name())
            && let Some(object_ref) = in_served_version(&desired.object_ref, *crd)
        {
            older.push(OlderVersion { position, object_ref });
        }
    }
    older
}

/// Gives `object_ref` in another version that `crd` serves, preferring the storage version.
/// It gives `None` if the CRD serves the version of `object_ref` already.
fn in_served_version(object_ref: &ObjectRef, crd: Crd) -> Option<ObjectRef> {
    if crd.versions().any(|(api_version, _)| api_version == object_ref.resource.api_version) {
        return None;
    }
    let (api_version, _) = crd.versions().max_by_key(|(_, version)| version["storage"] == true)?;
    let resource = ApiResource { api_version, ..ApiResource::clone(&object_ref.resource) };
    Some(ObjectRef { resource: resource.into(), ..object_ref.clone() })
}
