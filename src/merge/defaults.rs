//! Keeps a live value that the server would only put back, so that dropping it is no change.

use serde_json::Value;

use super::lists::Entries;
use crate::schema::Shape;

/// Gives `planned` each field that it lacks and that `live` has at its default.
pub fn keep(shape: Shape, live: &Value, planned: &mut Value) {
    if live == planned {
        return;
    }
    match (live, &*planned) {
        (Value::Object(fields), Value::Object(_)) => {
            // Go cannot tell an empty string from an absent one.
            let is_absent = |name: &str| planned.get(name).is_none_or(|new| new == "" && shape.is_built_in());
            let absent = fields.iter().filter(|(name, _)| is_absent(name));
            let returning: Vec<_> =
                absent.filter(|(name, old)| is_defaulted_again(shape, name, old, planned)).collect();
            for (name, old) in fields {
                if let Some(new) = planned.get_mut(name) {
                    keep(shape.child(name), old, new);
                }
            }
            for (name, old) in returning {
                planned[name] = old.clone();
            }
        }
        (Value::Array(old), Value::Array(_)) => {
            let partners: Vec<_> = match (Entries::of(shape, live), Entries::of(shape, planned)) {
                (Some(old), Some(new)) => new.iter().map(|(_, key)| old.get(key).clone()).collect(),
                _ => old.clone(),
            };
            for (old, new) in partners.iter().zip(planned.as_array_mut().into_iter().flatten()) {
                keep(shape.item(), old, new);
            }
        }
        _ => {}
    }
}

/// Whether the server would put `old` back into the field `name`, if a write left that field out.
fn is_defaulted_again(shape: Shape, name: &str, old: &Value, siblings: &Value) -> bool {
    shape.prints_unset_as(name, old)
        || shape.default_of(name, siblings).is_some_and(|mut default| {
            keep(shape.child(name), old, &mut default);
            default == *old
        })
}
