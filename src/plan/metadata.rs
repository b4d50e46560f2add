//! Checks that a configured object has the metadata which is needed to address and annotate it.

use super::{annotations, waves};
use crate::base::diagnostic::{Errors, Result};
use crate::format::field_path::FieldPath;
use crate::format::json;
use crate::merge::IgnoredFields;
use crate::object::{self, Object, Rendered};
use crate::readiness::Criterion;

/// Fails with every error in the name, the namespace, the labels and the annotations of `config`.
pub(super) fn check(config: &Rendered, is_hook: bool) -> Result<()> {
    let object = &config.object;
    let causes = [
        ("name", name_error(object, is_hook)),
        ("namespace", path_segment_error(object, "namespace")),
        ("labels", map_error(object, "labels")),
        ("annotations", map_error(object, "annotations")),
    ];
    let mut errors = Errors::default();
    for (field, cause) in causes {
        if let Some(cause) = cause {
            errors.add(config.error(FieldPath::keys(&["metadata", field]), &cause));
        }
    }
    if let Err(error) = config.check_keys() {
        errors.add(error);
    }
    errors.add(annotations::check_names(config));
    if let Err(error) = waves::of(config) {
        errors.add(error);
    }
    if let Err(error) = IgnoredFields::of(config) {
        errors.add(error);
    }
    if let Err(error) = Criterion::of(config) {
        errors.add(error);
    }
    errors.into_result(())
}

/// Says what is wrong with the object's name. Only a hook may have a `generateName` in its place.
fn name_error(object: &Object, is_hook: bool) -> Option<String> {
    if let Some(cause) = path_segment_error(object, "name") {
        return Some(cause);
    }
    if !object.name().is_empty() {
        return None;
    }
    if is_hook && object::is_path_segment(object.metadata("generateName")) {
        return None;
    }
    if !is_hook && object["metadata"]["generateName"].is_string() {
        return Some("a name is required: an object with only generateName cannot be found again".into());
    }
    Some("a name is required".into())
}

/// Says why a field of the metadata cannot be part of a URL. An absent or empty field is no error here.
fn path_segment_error(object: &Object, field: &str) -> Option<String> {
    let value = &object["metadata"][field];
    if value.is_null() {
        return None;
    }
    let Some(text) = value.as_str() else {
        return Some(format!("expected a string, found {}", json::describe(value)));
    };
    if !text.is_empty() && !object::is_path_segment(text) {
        return Some("it may not be `.` or `..`, or hold `/` or `%`".into());
    }
    None
}

/// Says what a field of the metadata is, if it is neither a map nor absent.
fn map_error(object: &Object, field: &str) -> Option<String> {
    let value = &object["metadata"][field];
    if value.is_object() || value.is_null() {
        return None;
    }
    Some(format!("expected an object, found {}", json::describe(value)))
}
