//! What is left of an object when it is deleted and created from its config.

use serde_json::Value;

use super::lists::Entries;
use super::ownership::{Owner, WalkPath};
use super::special;
use crate::object::Object;
use crate::schema::{ListType, Schema, Shape};

/// Gives `merged` without what other writers have added and what the server has allocated. The server's
/// defaults stay, since a new object gets them again.
pub fn survivors(schema: &Schema, config: &Value, merged: &Value, managed_fields: &Value) -> Object {
    Object(value(schema.root(), &WalkPath::Root, config, merged, managed_fields))
}

/// Gives the part of `merged` that survives recreation. Null stands for an absent value.
fn value(
    shape: Shape,
    walk_path: &WalkPath,
    config: &Value,
    merged: &Value,
    managed_fields: &Value,
) -> Value {
    let unless_emptied =
        |kept: Value, is_empty: bool| if is_empty && config.is_null() { Value::Null } else { kept };
    if let Some(fields) = merged.as_object().filter(|fields| !fields.is_empty()) {
        let field = |(name, child): (&String, &Value)| {
            let configured = if shape.drops(name, &config[name]) { &Value::Null } else { &config[name] };
            let is_allocated = configured.is_null() && special::is_filled_by_others(shape, name);
            let kept = value(
                shape.child(name),
                &WalkPath::Field(walk_path, name),
                configured,
                child,
                managed_fields,
            );
            let keeps_null =
                shape.prints_unset_as(name, child) || config.get(name).is_some() && shape.holds_null(name);
            (!is_allocated && (!kept.is_null() || keeps_null)).then(|| (name.clone(), kept))
        };
        let kept: serde_json::Map<_, _> = fields.iter().filter_map(field).collect();
        let is_empty = kept.is_empty();
        return unless_emptied(kept.into(), is_empty);
    }
    if let Some(ours) = Entries::of(shape, config)
        && let Some(all) = Entries::of(shape, merged)
    {
        let entry = |key: &Vec<&Value>| match shape.list_type() {
            ListType::Keyed(names) => value(
                shape.item(),
                &WalkPath::Entry(walk_path, names, key),
                ours.get(key),
                all.get(key),
                managed_fields,
            ),
            _ => key[0].clone(),
        };
        let kept: Vec<_> = ours.iter().map(|(_, key)| entry(key)).collect();
        let is_empty = kept.is_empty();
        return unless_emptied(kept.into(), is_empty);
    }
    let is_default = || match walk_path.owner(managed_fields) {
        Owner::Us => true,
        Owner::Nobody => merged.is_object(),
        Owner::Others | Owner::Unknown => false,
    };
    // Where keys repeat, others' entries cannot be told apart.
    if merged.is_array() && *shape.list_type() != ListType::Atomic {
        return config.clone();
    }
    if !config.is_null() || is_default() { merged.clone() } else { Value::Null }
}
