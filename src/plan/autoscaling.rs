//! Leaves a workload's `replicas` to its autoscaler, until the config changes that field.

use std::collections::HashSet;

use serde_json::Value;

use super::{Desired, Mode, Planner, gc, ownership};
use crate::format::json::{entries, text};
use crate::object::{Object, ObjectKey, ObjectRef};

/// A set of HorizontalPodAutoscalers and KEDA ScaledObjects, with the workloads that they scale.
#[derive(Clone, Default)]
pub struct Autoscalers {
    names: HashSet<AutoscalerName>,
    workloads: HashSet<WorkloadName>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct AutoscalerName {
    namespace: String,
    name: String,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct WorkloadName {
    namespace: String,
    kind: String,
    name: String,
}

impl Autoscalers {
    /// Finds the autoscalers among `objects`. One that names no namespace lies in `default_namespace`.
    pub fn among<'a>(objects: impl IntoIterator<Item = &'a Object>, default_namespace: &str) -> Self {
        let mut found = Self::default();
        for object in objects {
            if !object.is("autoscaling", "HorizontalPodAutoscaler") && !object.is("keda.sh", "ScaledObject") {
                continue;
            }
            let namespace =
                if object.namespace().is_empty() { default_namespace } else { object.namespace() };
            found.names.insert(AutoscalerName { namespace: namespace.into(), name: object.name().into() });

            let workload = &object["spec"]["scaleTargetRef"];
            // KEDA's default kind is Deployment.
            let kind = workload["kind"].as_str().unwrap_or("Deployment");
            found.workloads.insert(WorkloadName {
                namespace: namespace.into(),
                kind: kind.into(),
                name: text(&workload["name"]).into(),
            });
        }
        found
    }

    /// Adds the HorizontalPodAutoscalers among the objects that a saved plan deletes. They scale no workload.
    pub fn add_deleted(&mut self, deleted: &[ObjectRef]) {
        for ObjectRef { resource, namespace, name } in deleted {
            if resource.is("autoscaling", "HorizontalPodAutoscaler") {
                self.names.insert(AutoscalerName { namespace: namespace.clone(), name: name.clone() });
            }
        }
    }

    fn contains(&self, autoscaler: &Object) -> bool {
        let name =
            AutoscalerName { namespace: autoscaler.namespace().into(), name: autoscaler.name().into() };
        self.names.contains(&name)
    }

    /// Whether one of these autoscalers scales `workload`.
    fn scale(&self, workload: &Object) -> bool {
        self.workloads.contains(&WorkloadName {
            namespace: workload.namespace().into(),
            kind: workload.kind().into(),
            name: workload.name().into(),
        })
    }
}

/// Whether the merge is to keep the live count of replicas: an autoscaler has set it, and the config's count has not
/// changed. `last_applied` is null if the object has no such annotation, and then no change is known.
pub(super) fn keeps_live_replicas(
    planner: &Planner,
    desired: &Desired,
    last_applied: &Value,
    live: &Object,
) -> bool {
    let is_as_last_applied =
        last_applied.is_null() || last_applied["spec"]["replicas"] == desired.object()["spec"]["replicas"];
    has_other_replicas(desired, live) && is_as_last_applied && is_autoscaled(planner, live)
}

/// Whether the live autoscalers of its namespace must be listed before `live` can be merged.
pub fn needs_live(planner: &Planner, desired: &Desired, live: &Object) -> bool {
    has_other_replicas(desired, live)
        && !planner.autoscalers.scale(live)
        && !planner.live_autoscalers.lock().contains_key(live.namespace())
}

/// Tells the planner of the live autoscalers in `namespace`. `listed` is `None` if the user may not list them.
pub fn note_live(planner: &Planner, namespace: &str, listed: Option<Vec<Object>>) {
    let mut found = None;
    if let Some(mut listed) = listed {
        // What the config says of an autoscaler outranks its live state.
        listed.retain(|autoscaler| !planner.autoscalers.contains(autoscaler));
        listed.retain(|autoscaler| !will_be_collected(planner, autoscaler));
        found = Some(Autoscalers::among(&listed, namespace));
    }
    planner.live_autoscalers.lock().insert(namespace.into(), found);
}

/// Tells the planner that garbage collection spares `live` after all.
///
/// It gives true if that is an autoscaler which a merge has taken for garbage. The config must then be merged again.
pub fn note_spared(planner: &Planner, live: &Object) -> bool {
    if !live.is("autoscaling", "HorizontalPodAutoscaler") {
        return false;
    }
    planner.spared_autoscalers.lock().insert(ObjectKey::of(live));
    planner.live_autoscalers.lock().remove(live.namespace()).is_some()
}

/// Whether garbage collection will delete a live autoscaler that the config does not have.
fn will_be_collected(planner: &Planner, autoscaler: &Object) -> bool {
    let our_tag = planner.destination.tag.as_deref();
    let our_label = planner.destination.pruned_label.as_deref();
    let has_our_tag = our_tag.is_some() && gc::tag_of(autoscaler) == our_tag;
    let has_our_label = our_label.is_some() && ownership::label_of(autoscaler) == our_label;
    let key = ObjectKey::of(autoscaler);
    let has_moved = planner.peers.objects.contains(&key) || planner.spared_autoscalers.lock().contains(&key);
    let is_spared =
        has_moved || gc::keep_mark(autoscaler).is_some() || !planner.options.selection.has(autoscaler);
    planner.options.gc.is_some() && (has_our_tag || has_our_label) && !is_spared
}

/// Whether an autoscaler is in charge of `live`. Where the user may not list autoscalers, any writer of the `scale`
/// subresource but kubectl counts as one.
fn is_autoscaled(planner: &Planner, live: &Object) -> bool {
    if planner.autoscalers.scale(live) {
        return true;
    }
    let mut managers = scale_managers(live);
    match planner.live_autoscalers.lock().get(live.namespace()) {
        // Some autoscalers need no HorizontalPodAutoscaler, such as cluster-proportional-autoscaler.
        Some(Some(listed)) => listed.scale(live) || managers.any(|manager| manager.contains("scaler")),
        _ => managers.any(|manager| !manager.starts_with("kubectl")),
    }
}

/// Gives the field managers that have written to `live` through its `scale` subresource.
fn scale_managers(live: &Object) -> impl Iterator<Item = &str> {
    let writes = entries(&live["metadata"]["managedFields"]).iter();
    writes.filter(|entry| entry["subresource"] == "scale").map(|entry| text(&entry["manager"]))
}

/// Whether the config names a count of replicas, and the live object has another.
fn has_other_replicas(desired: &Desired, live: &Object) -> bool {
    let configured = &desired.object()["spec"]["replicas"];
    let current = &live["spec"]["replicas"];
    desired.object_ref.resource.scalable
        && desired.mode != Mode::Patch
        && configured.is_number()
        && current.is_number()
        && configured != current
}
