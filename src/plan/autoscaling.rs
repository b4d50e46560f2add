//! Leaves a workload's `replicas` to its autoscaler, until the config changes that field.

use std::collections::{HashMap, HashSet};

use parking_lot::MutexGuard;
use serde_json::Value;

use super::{Desired, Mode, Planner, gc};
use crate::format::json::{entries, text};
use crate::object::{Object, ObjectRef};

/// Some HorizontalPodAutoscalers and KEDA ScaledObjects.
#[derive(Clone, Default)]
pub struct Autoscalers {
    /// The namespace and name of each.
    names: HashSet<[String; 2]>,
    /// The namespace, kind and name of each one's workload.
    workloads: HashSet<[String; 3]>,
}

impl Autoscalers {
    /// The autoscalers among `objects`, of which those that name no namespace lie in `default_namespace`.
    pub fn among<'a>(objects: impl IntoIterator<Item = &'a Object>, default_namespace: &str) -> Self {
        let mut found = Self::default();
        for object in objects {
            if !object.is("autoscaling", "HorizontalPodAutoscaler") && !object.is("keda.sh", "ScaledObject") {
                continue;
            }
            let namespace =
                if object.namespace().is_empty() { default_namespace } else { object.namespace() };
            let workload = &object["spec"]["scaleTargetRef"];
            // KEDA's default.
            let kind = workload["kind"].as_str().unwrap_or("Deployment");
            found.names.insert([namespace, object.name()].map(String::from));
            found.workloads.insert([namespace, kind, text(&workload["name"])].map(String::from));
        }
        found
    }

    /// Adds those among the `targets` of a saved plan's deletions, which then manage no workload.
    pub fn add_deleted(&mut self, object_refs: &[ObjectRef]) {
        let autoscalers = object_refs
            .iter()
            .filter(|object_ref| object_ref.resource.is("autoscaling", "HorizontalPodAutoscaler"));
        self.names
            .extend(autoscalers.map(|object_ref| [object_ref.namespace.clone(), object_ref.name.clone()]));
    }

    fn contains(&self, autoscaler: &Object) -> bool {
        self.names.contains(&[autoscaler.namespace(), autoscaler.name()].map(String::from))
    }

    fn manage(&self, workload: &Object) -> bool {
        self.workloads.contains(&[workload.namespace(), workload.kind(), workload.name()].map(String::from))
    }
}

impl Planner {
    /// Whether the live count stays. `record` is null if there is none, and then no change is known.
    pub(super) fn keeps_live_replicas(&self, desired: &Desired, last_applied: &Value, live: &Object) -> bool {
        let is_as_last_applied = last_applied.is_null()
            || last_applied["spec"]["replicas"] == desired.object()["spec"]["replicas"];
        has_another_count(desired, live) && is_as_last_applied && self.is_autoscaled(live)
    }

    /// Whether only the live autoscalers of its namespace can tell if `live` has one, and they have not been listed yet.
    pub fn needs_live_autoscalers(&self, desired: &Desired, live: &Object) -> bool {
        has_another_count(desired, live)
            && !self.autoscalers.manage(live)
            && !self.live_autoscalers().contains_key(live.namespace())
    }

    /// `listed` is `None` if the user may not list them.
    pub fn note_autoscalers(&self, namespace: &str, listed: Option<Vec<Object>>) {
        let destination = &self.destination;
        let is_to_be_collected = |autoscaler: &Object| {
            let has_our_tag =
                destination.tag.is_some() && gc::tag_of(autoscaler) == destination.tag.as_deref();
            let has_our_label = destination.pruned_label.is_some()
                && super::ownership::label_of(autoscaler) == destination.pruned_label.as_deref();
            let is_spared = gc::keep_mark(autoscaler).is_some() || !self.options.selection.has(autoscaler);
            self.options.gc.is_some() && (has_our_tag || has_our_label) && !is_spared
        };
        // What the config says of an autoscaler outranks its live state.
        let counts =
            |autoscaler: &&Object| !self.autoscalers.contains(autoscaler) && !is_to_be_collected(autoscaler);
        let found = listed.map(|listed| Autoscalers::among(listed.iter().filter(counts), namespace));
        self.live_autoscalers().insert(namespace.into(), found);
    }

    fn is_autoscaled(&self, live: &Object) -> bool {
        if self.autoscalers.manage(live) {
            return true;
        }
        let writes = entries(&live["metadata"]["managedFields"]).iter();
        let mut scalers =
            writes.filter(|entry| entry["subresource"] == "scale").map(|entry| text(&entry["manager"]));
        match self.live_autoscalers().get(live.namespace()) {
            // Some need no HorizontalPodAutoscaler, such as cluster-proportional-autoscaler.
            Some(Some(listed)) => listed.manage(live) || scalers.any(|manager| manager.contains("scaler")),
            _ => scalers.any(|manager| !manager.starts_with("kubectl")),
        }
    }

    fn live_autoscalers(&self) -> MutexGuard<'_, HashMap<String, Option<Autoscalers>>> {
        self.live_autoscalers.lock()
    }
}

/// Whether the config names a count of replicas, and the live object has another.
fn has_another_count(desired: &Desired, live: &Object) -> bool {
    let configured = &desired.object()["spec"]["replicas"];
    let current = &live["spec"]["replicas"];
    desired.object_ref.resource.scalable
        && desired.mode != Mode::Patch
        && configured.is_number()
        && current.is_number()
        && configured != current
}
