//! Finds an error by its type among the causes of another.

use std::error::Error;
use std::io;

/// Each error of type `T` among `error` and its causes, the outermost first.
pub fn causes_of_type<'a, T: Error + 'static>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a T> {
    let chain = std::iter::successors(Some(error), |error| direct_cause(*error));
    chain.filter_map(|error| error.downcast_ref())
}

/// The error that caused `error`.
/// The `source` of an `io::Error` skips the error that it wraps, so `get_ref` is tried first.
fn direct_cause<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    }
}
