//! Undoes one write of ours, and keeps whatever others have changed since.

use std::collections::BTreeSet;

use serde_json::Value;

use super::lists::Entries;
use crate::field_path::FieldPath;
use crate::schema::{Schema, Shape};

/// `current` without the changes from `before` to `after`, and the places where that could not be done.
pub fn revert(schema: &Schema, before: &Value, after: &Value, current: &Value) -> (Value, Vec<FieldPath>) {
    let mut spared = Vec::new();
    (value(schema.root(), FieldPath::default(), [before, after, current], &mut spared), spared)
}

/// Null stands for an absent value.
fn value(
    shape: Shape,
    path: FieldPath,
    sides @ [before, after, current]: [&Value; 3],
    spared: &mut Vec<FieldPath>,
) -> Value {
    if before == after || current == before {
        return current.clone();
    } else if current == after {
        return before.clone();
    }
    if let Some(fields) =
        current.as_object().filter(|_| sides.iter().all(|side| side.is_object() || side.is_null()))
    {
        let mut fields = fields.clone();
        let names: BTreeSet<_> =
            [before, after].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
        for name in names.into_iter().filter(|name| before[name] != after[name]) {
            match value(shape.child(name), path.child(name.as_str()), sides.map(|side| &side[name]), spared) {
                Value::Null => fields.remove(name),
                restored => fields.insert(name.clone(), restored),
            };
        }
        return fields.into();
    }
    if let [Some(old), Some(new), Some(now)] = sides.map(|side| Entries::of(shape, side)) {
        return entries(shape, &path, [old, new, now], spared);
    }
    spared.push(path);
    current.clone()
}

fn entries(
    shape: Shape,
    path: &FieldPath,
    [old, new, now]: [Entries; 3],
    spared: &mut Vec<FieldPath>,
) -> Value {
    // The old entries come in their old order. Others' additions stay at the front, or else follow.
    let added = || now.iter().filter(|(_, key)| !old.has(key));
    let leading = now.iter().take_while(|(_, key)| !old.has(key) && !new.has(key)).count();
    let restored =
        added().take(leading).chain(old.iter()).chain(added().skip(leading)).map(|(position, key)| {
            let sides @ [before, after, current] = [old.get(key), new.get(key), now.get(key)];
            // Half of an entry that we added would be invalid, so one that others have changed stays whole.
            if before.is_null() && !after.is_null() && current != after {
                spared.push(path.child(position));
                return current.clone();
            }
            value(shape.item(), path.child(position), sides, spared)
        });
    restored.filter(|entry| !entry.is_null()).collect()
}
