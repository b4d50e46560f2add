//! Makes the body of a write: the object, with the annotations that kubemeld keeps on it.

use serde_json::Value;

use super::{Desired, Mode, Planner, last_applied, merge_inputs};
use crate::object::origin::Origin;
use crate::object::{Body, Object, secret};

/// Makes the body that creates `desired`.
pub(super) fn for_create(planner: &Planner, desired: &Desired) -> Body {
    let adjusted = merge_inputs::adjust_for_ignored_fields(planner, desired, &Value::Null, &Value::Null);
    let config_to_store = match &adjusted {
        Some(adjusted) => &adjusted.applied,
        None => desired.object(),
    };
    let mut object = desired.fresh();
    planner.restarts.annotate(desired, &Object::default(), &mut object);
    with_annotations(planner, desired, object, config_to_store)
}

/// Makes a body of `object`, with the origin, the list of fields that hold decrypted values, and a last-applied
/// annotation that holds `config_to_store`. A patch writes only the list of fields.
pub(super) fn with_annotations(
    planner: &Planner,
    desired: &Desired,
    mut object: Object,
    config_to_store: &Object,
) -> Body {
    if desired.mode == Mode::Patch {
        secret::marks::annotate_patch(&mut object, desired.object());
        return Body::of(&object);
    }
    Origin::annotate(planner.noted_origin(), planner.destination.inventory_namespace.as_deref(), &mut object);
    secret::marks::annotate(&mut object, desired.object());
    let has_stored_fields = last_applied::write_annotation(&mut object, config_to_store, &desired.schema);
    if !has_stored_fields {
        planner.notices.warn(format!(
            "{}: it is too large for a last-applied annotation, so fields dropped from it will stay",
            desired.object_ref
        ));
    }
    Body::of(&object)
}
