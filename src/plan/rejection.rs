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
        return config.error(FieldPath::default(), &error.to_string()).into();
    }
    let mut errors = Errors::default();
    for (field, message) in error.causes.iter().take(MAX_CAUSES) {
        // For a Pod, a diff of its whole spec follows the first line.
        let first_line = message.lines().next().unwrap_or_default();
        errors.add(config.error(field_path(field), &clip(first_line, MAX_CAUSE_LENGTH)));
    }
    errors
}

/// Parses the field that one cause of a rejection names. The path is empty if the cause names none.
pub(super) fn field_path(field: &str) -> FieldPath {
    if field == "<nil>" {
        return FieldPath::default();
    }
    field.parse().unwrap_or_default()
}
