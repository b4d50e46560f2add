//! Turns the server's rejection of a request into errors about the config.

use crate::base::diagnostic::{Errors, clip};
use crate::format::field_path::FieldPath;
use crate::object::{ApiError, Rendered};

/// How many of the causes in one rejection are shown.
const MAX_CAUSES: usize = 10;
/// How many characters of one cause are shown.
const MAX_CAUSE_LENGTH: usize = 350;

/// Gives an error for each cause that the server names, tied to its field in `config`.
pub(super) fn errors(config: &Rendered, error: ApiError) -> Errors {
    if error.is_cluster_wide_error() {
        return error.into();
    }
    if error.causes.is_empty() {
        let hint = if error.is_missing_namespace() {
            Some("create the Namespace, or add it to the config".into())
        } else {
            None
        };
        let diagnostic = config.error(FieldPath::default(), &error.to_string());
        return diagnostic.with_common_cause(common_cause(&error)).maybe_hint(hint).into();
    }
    let mut errors = Errors::default();
    for (field, message) in error.causes.iter().take(MAX_CAUSES) {
        // For a Pod, a diff of its whole spec follows the first line.
        let first_line = message.lines().next().unwrap_or_default();
        errors.add(config.error(field_path(field), &clip(first_line, MAX_CAUSE_LENGTH)));
    }
    errors
}

/// What names a failure that is not the object's own: a missing namespace, or a missing right.
fn common_cause(error: &ApiError) -> Option<String> {
    if error.is_missing_namespace() {
        return Some(error.message.clone());
    }
    let (_, missing_right) = error.message.split_once(" is forbidden: ")?;
    if error.is_unauthorised() { Some(missing_right.into()) } else { None }
}

/// Parses the field that one cause of a rejection names. The path is empty if the cause names none.
pub(super) fn field_path(field: &str) -> FieldPath {
    if field == "<nil>" {
        return FieldPath::default();
    }
    field.parse().unwrap_or_default()
}
