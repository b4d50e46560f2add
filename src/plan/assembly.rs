//! Puts the objects' changes together, where one depends on another.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::change::Update;
use super::{Change, Desired, ObjectErrors, Planner, Step};
use crate::base::diagnostic::Result;
use crate::object::{ApiError, ApiResource, ObjectRef, Stage, WebhookUnavailable};
use crate::schema::Crd;

/// What came of reading and planning one object alone.
pub struct Observation {
    pub change: Result<Change>,
    /// Why the object could not be read, if that is the error.
    pub read_error: Option<ApiError>,
    /// Whether it was read in another API version than the config's.
    pub is_provisional: bool,
}

/// The objects that seem absent only because this run adds their API version to a CRD. Each is given by
/// its position, with where it can be read now.
pub fn older_versions(desired: &[Arc<Desired>], observations: &[Observation]) -> Vec<(usize, ObjectRef)> {
    let changes =
        || desired.iter().zip(observations).map(|(desired, observed)| (desired, observed.change.as_ref()));
    let live_crds: HashMap<_, _> = changes()
        .filter_map(|(desired, change)| match change {
            Ok(Change::Update(update)) => Some((&desired.object_ref.name, Crd::of(&update.live)?)),
            _ => None,
        })
        .collect();
    let older = |desired: &Desired| {
        let resource = &desired.object_ref.resource;
        let served: Vec<_> = live_crds.get(&resource.crd_name())?.versions().collect();
        if served.iter().any(|(version, _)| *version == resource.api_version) {
            return None;
        }
        let (api_version, _) = served.into_iter().max_by_key(|(_, version)| version["storage"] == true)?;
        let resource = ApiResource { api_version, ..ApiResource::clone(resource) }.into();
        Some(ObjectRef { resource, ..desired.object_ref.clone() })
    };
    let created = changes()
        .enumerate()
        .filter(|(_, (_, change))| !live_crds.is_empty() && matches!(change, Ok(Change::Create(_))));
    created.filter_map(|(position, (desired, _))| Some((position, older(desired)?))).collect()
}

impl Planner {
    /// Puts the objects' changes together. There is one observation for each of `desired`, which is sorted.
    pub fn steps(&self, desired: &[Arc<Desired>], observations: Vec<Observation>) -> Result<Vec<Step>> {
        let (mut steps, mut failures) = (Vec::with_capacity(desired.len()), ObjectErrors::default());
        let [mut new_namespaces, mut recreated_crds, mut changed_rules] = <[HashSet<&String>; 3]>::default();
        let may_repair = observations
            .iter()
            .any(|observed| observed.change.as_ref().is_ok_and(|change| change.action().is_some()));
        for (desired, observed) in desired.iter().zip(observations) {
            let is_forbidden = observed.read_error.as_ref().is_some_and(|error| error.is(403));
            let lacks_conversion = observed.read_error.and_then(|error| error.unavailable_webhook())
                == Some(WebhookUnavailable::Conversion);
            let object_ref = &desired.object_ref;
            // Rights in a namespace may come with it, and a recreated CRD takes its instances with it.
            let is_new = desired.is_awaited
                || is_forbidden && new_namespaces.contains(&object_ref.namespace)
                || !recreated_crds.is_empty() && recreated_crds.contains(&object_ref.resource.crd_name());
            let has_new_rules =
                !changed_rules.is_empty() && changed_rules.contains(&object_ref.resource.crd_name());
            let change = match observed.change {
                _ if is_new => Ok(self.create(desired)),
                Err(_) if lacks_conversion && may_repair => Ok(Change::Unread),
                // Any dry run was judged by the old ones.
                Ok(Change::Update(update)) if has_new_rules => {
                    self.decide_before_crd_update(desired, update.live)
                }
                Ok(Change::Recreate(recreation)) if has_new_rules => {
                    self.decide_before_crd_update(desired, recreation.refused.live)
                }
                change => change,
            };
            let change = match change.and_then(|change| self.options.permit(desired, change)) {
                Ok(change) => change,
                Err(errors) => {
                    failures.add(errors);
                    continue;
                }
            };
            match (desired.stage, &change) {
                (Stage::Namespaces, Change::Create(_)) => new_namespaces.insert(&object_ref.name),
                (Stage::Definitions, Change::Recreate(_)) => recreated_crds.insert(&object_ref.name),
                (Stage::Definitions, Change::Update(update)) if changes_rules(update) => {
                    changed_rules.insert(&object_ref.name)
                }
                _ => false,
            };
            self.notices.explain(format!("{object_ref}: {}", change.reason()));
            let is_provisional = desired.is_awaited
                || !is_new
                    && (observed.is_provisional
                        || lacks_conversion
                        || has_new_rules && change.update().is_some());
            steps.push(Step { desired: desired.clone(), change, is_provisional });
        }

        self.warn_of_absent_managers();
        failures.unless_failed(steps)
    }
}

fn changes_rules(update: &Update) -> bool {
    let planned = update.body.object();
    Crd::of(&update.live).map(Crd::transition_rules) != Crd::of(&planned).map(Crd::transition_rules)
}
