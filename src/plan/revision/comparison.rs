//! Compares one object of a config with the same object at the base revision.

use std::collections::HashSet;

use serde_json::Value;

use crate::base::diagnostic::Diagnostic;
use crate::format::field_path::FieldPath;
use crate::merge::{self, Edit, Sides, Versions};
use crate::object::{Body, Object, ObjectKey, ObjectRef, WriteStage};
use crate::plan::hooks::is_hook;
use crate::plan::immutability::{DetectedBy, changed_immutable_fields};
use crate::plan::restart::RESTART_ON_CHANGE;
use crate::plan::step::replaces_pods;
use crate::plan::{Action, DataChanges, Desired, ImmutableChange, PlanOptions, Resolved};
use crate::schema::{Form, Schema, Shape};

/// What becomes of one object. It holds no parsed object, since a fleet may have tens of thousands.
pub struct Comparison {
    pub object_ref: ObjectRef,
    /// What is done to the object, or `None` if it is unchanged.
    pub action: Option<Action>,
    /// The object at the base revision, if it was there and has changed.
    pub before: Option<Body>,
    /// The object in the current config, if it is there and has changed.
    pub after: Option<Body>,
    pub edits: Vec<Edit>,
    pub restarts_pods: bool,
    /// The immutable fields that change, unless the object may be recreated.
    pub immutable_change: Option<ImmutableChange>,
    /// Why the server would reject the new object, by our rules.
    pub violations: Vec<Diagnostic>,
    /// The workloads whose running pods keep the old data of this ConfigMap or Secret.
    pub outdated_workloads: Vec<String>,
}

impl Comparison {
    /// Compares `desired` with `before`, which is the same object at the base revision, if that has it.
    pub fn of(desired: &Desired, before: Option<Object>, options: &PlanOptions) -> Self {
        let unchanged = Self::unchanged(&desired.object_ref);
        let Some(before) = before else {
            return Self {
                action: Some(Action::Create),
                after: Some(Body::of(desired.object())),
                ..unchanged
            };
        };
        if before == *desired.object() {
            return unchanged;
        }
        let after = if desired.ignored_fields.is_empty() {
            desired.object().clone()
        } else {
            let sides = Sides { last_applied: &before, config: desired.object(), live: &before };
            desired.ignored_fields.apply(&desired.schema, sides).config
        };
        if before == after {
            return unchanged;
        }
        Self::of_changed(desired, &before, &after, options)
    }

    /// Describes an object that both revisions have, and that differs from `before` to `after`.
    fn of_changed(desired: &Desired, before: &Object, after: &Object, options: &PlanOptions) -> Self {
        // To spell out a default, or to write a quantity in another way, restarts nothing.
        let old = as_stored(&desired.schema, before);
        let new = as_stored(&desired.schema, after);
        let mut comparison = Self {
            action: Some(Action::Update),
            before: Some(Body::of(before)),
            after: Some(Body::of(after)),
            edits: edits_between(&desired.schema, &old, &new),
            ..Self::unchanged(&desired.object_ref)
        };
        // A hook is always created anew, so nothing in it is immutable.
        if is_hook(after) {
            return comparison;
        }
        let fields = immutable_changes(desired, &old, &new);
        let is_workload = desired.stage == WriteStage::Workloads;
        if fields.is_empty() {
            let resource = &desired.object_ref.resource;
            comparison.restarts_pods = is_workload && replaces_pods(resource, &new, &comparison.edits);
        } else if options.may_recreate(desired) {
            comparison.action = Some(Action::Recreate);
            comparison.restarts_pods = is_workload;
        } else {
            comparison.immutable_change = Some(ImmutableChange { fields, detected_by: DetectedBy::Tables });
        }
        comparison
    }

    /// Describes an object that has left the config. `Action::Delete` means that no garbage collection removes it.
    pub fn of_removed(object_ref: &ObjectRef, before: Body, action: Action) -> Self {
        Self { action: Some(action), before: Some(before), ..Self::unchanged(object_ref) }
    }

    fn unchanged(object_ref: &ObjectRef) -> Self {
        Self {
            object_ref: object_ref.clone(),
            action: None,
            before: None,
            after: None,
            edits: Vec::new(),
            restarts_pods: false,
            immutable_change: None,
            violations: Vec::new(),
            outdated_workloads: Vec::new(),
        }
    }
}

/// Tells each changed ConfigMap and Secret among `comparisons` which workloads of `resolved` keep its old data.
pub fn find_outdated_workloads(comparisons: &mut [Comparison], resolved: &Resolved) {
    let mut changes = DataChanges::default();
    let mut with_new_pods = HashSet::new();
    for Comparison { object_ref, action, before, after, restarts_pods, .. } in comparisons.iter() {
        if *restarts_pods || *action == Some(Action::Create) {
            with_new_pods.insert(object_ref.key());
        } else if let Some((before, after)) = before.as_ref().zip(after.as_ref())
            && ["ConfigMap", "Secret"].contains(&object_ref.resource.kind.as_str())
        {
            changes.add_update(before.object(), after.object());
        }
    }
    if changes.is_empty() {
        return;
    }
    let keeps_its_pods = |workload: &&Object| {
        workload.annotation(RESTART_ON_CHANGE) != Some("true")
            && !with_new_pods.contains(&ObjectKey::of(workload))
    };
    let mut outdated = changes.outdated(resolved.workloads().filter(keeps_its_pods));
    for comparison in comparisons {
        comparison.outdated_workloads = outdated.remove(&comparison.object_ref.key()).unwrap_or_default();
    }
}

/// Gives the object that a server would store for `config`, as far as the schema tells.
fn as_stored(schema: &Schema, config: &Object) -> Object {
    let mut stored = merge::fresh(schema, config);
    add_defaults(schema.root(), &mut stored);
    stored
}

/// Whether two values of the field at `path` mean different things.
fn differ(schema: &Schema, path: &FieldPath, a: &Value, b: &Value) -> bool {
    let shape = schema.at(path);
    !merge::covers(shape, a, b) || !merge::covers(shape, b, a)
}

/// Lists the edits from `old` to `new`, but for values that are only spelt in another way.
fn edits_between(schema: &Schema, old: &Object, new: &Object) -> Vec<Edit> {
    let versions = Versions { last_applied: old, config: new, before: old, after: new };
    let mut edits = merge::edits(schema, versions, false);
    edits.retain(|edit| {
        edit.before.is_null() || edit.after.is_null() || differ(schema, &edit.path, &edit.before, &edit.after)
    });
    // A fleet may keep tens of thousands of these lists.
    edits.shrink_to_fit();
    edits
}

/// Lists the fields that the server would not let change from `old` to `new`.
fn immutable_changes(desired: &Desired, old: &Object, new: &Object) -> Vec<FieldPath> {
    let mut fields = changed_immutable_fields(desired, old, new);
    fields.retain(|field| match (field.lookup(old), field.lookup(new)) {
        (Some(before), Some(after)) => differ(&desired.schema, field, before, after),
        _ => true,
    });
    if fields.is_empty() && changes_headlessness(old, new) {
        fields.push(FieldPath::keys(&["spec", "clusterIP"]));
    }
    fields
}

/// Whether a Service becomes headless, or stops being so.
fn changes_headlessness(old: &Object, new: &Object) -> bool {
    let has_cluster_ip =
        |object: &Object| object.is("", "Service") && object["spec"]["type"] != "ExternalName";
    let is_headless = |service: &Object| service["spec"]["clusterIP"] == "None";
    has_cluster_ip(old) && has_cluster_ip(new) && is_headless(old) != is_headless(new)
}

/// Fills in each absent field within `value` that has a default in the schema.
fn add_defaults(shape: Shape, value: &mut Value) {
    if let Form::Struct { fields, .. } = shape.form()
        && value.is_object()
    {
        for name in fields.keys() {
            if value.get(name).is_none()
                && let Some(default) = shape.default_of(name, value)
            {
                value[name] = default;
            }
        }
    }
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                add_defaults(shape.child(name), field);
            }
        }
        Value::Array(items) => {
            for item in items {
                add_defaults(shape.item(), item);
            }
        }
        _ => {}
    }
}
