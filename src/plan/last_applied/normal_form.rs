//! Brings objects into the form in which they are applied and compared.

use serde_json::{Map, Value};

use super::{ANNOTATION, KUBECTL_ANNOTATION};
use crate::object::{Object, origin, secret};
use crate::plan::restart::USED_DATA;

/// Brings a config, or the content of any tool's last-applied annotation, into the form in which we apply it.
pub fn normalise(object: &mut Object) {
    remove_bookkeeping(object);
    secret::fold_string_data(object);
    // Templates often leave `annotations:` empty, and don't mean to wipe what controllers keep there.
    object.metadata_mut().retain(|key, value| match key.as_str() {
        "annotations" => !is_empty_map(value) && !value.is_null(),
        "labels" => !is_empty_map(value),
        _ => true,
    });
}

fn is_empty_map(value: &Value) -> bool {
    value.as_object().is_some_and(Map::is_empty)
}

/// Removes what the server and the tools note on an object, which is never a reason to write it.
pub fn remove_bookkeeping(object: &mut Object) {
    object.remove_server_fields();
    for annotation in
        [ANNOTATION, KUBECTL_ANNOTATION, origin::ANNOTATION, secret::marks::ANNOTATION, USED_DATA]
    {
        object.remove_annotation(annotation);
    }
}

/// Gives a copy of `object` without the fields that change on every write, and without any last-applied annotation.
pub fn without_bookkeeping(object: &Object) -> Object {
    let mut object = object.clone();
    remove_bookkeeping(&mut object);
    object
}
