//! Undoes one write of ours, and keeps whatever others have changed since.

use std::collections::BTreeSet;

use serde_json::Value;

use super::edits::goes_by_field;
use super::lists::Entries;
use super::ownership::WalkPath;
use crate::format::field_path::FieldPath;
use crate::object::Object;
use crate::schema::{ListType, Schema, Shape};

/// Gives `current` without the changes from `before` to `after`, and the fields that could not be reverted.
pub fn revert(schema: &Schema, before: &Value, after: &Value, current: &Value) -> (Value, Vec<FieldPath>) {
    let mut not_reverted = Vec::new();
    (value(schema.root(), FieldPath::default(), [before, after, current], &mut not_reverted), not_reverted)
}

/// Reverts one value. Null stands for an absent value.
fn value(
    shape: Shape,
    path: FieldPath,
    sides @ [before, after, current]: [&Value; 3],
    not_reverted: &mut Vec<FieldPath>,
) -> Value {
    if before == after || current == before {
        return current.clone();
    } else if current == after {
        return before.clone();
    }
    // Half of a struct that we added or removed may be invalid, so one that others have changed stays whole.
    if let Some(fields) = current.as_object()
        && goes_by_field(shape, before, after)
    {
        let mut fields = fields.clone();
        let names: BTreeSet<_> =
            [before, after].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
        for name in names.into_iter().filter(|name| before.get(name) != after.get(name)) {
            match value(
                shape.child(name),
                path.child(name.as_str()),
                sides.map(|side| &side[name]),
                not_reverted,
            ) {
                Value::Null if before.get(name) != Some(&Value::Null) => fields.remove(name),
                restored => fields.insert(name.clone(), restored),
            };
        }
        return fields.into();
    }
    if let [Some(old), Some(new), Some(now)] = sides.map(|side| Entries::of(shape, side)) {
        return entries(shape, &path, [old, new, now], not_reverted);
    }
    not_reverted.push(path);
    current.clone()
}

/// Reverts a keyed list or a set, entry by entry.
fn entries(
    shape: Shape,
    path: &FieldPath,
    [old, new, now]: [Entries; 3],
    not_reverted: &mut Vec<FieldPath>,
) -> Value {
    // The old entries come in their old order. Others' additions stay at the front, or else follow.
    let added = || now.iter().filter(|(_, key)| !old.has(key));
    let leading = now.iter().take_while(|(_, key)| !old.has(key) && !new.has(key)).count();
    let restored =
        added().take(leading).chain(old.iter()).chain(added().skip(leading)).map(|(position, key)| {
            value(
                shape.item(),
                path.child(position),
                [old.get(key), new.get(key), now.get(key)],
                not_reverted,
            )
        });
    restored.filter(|entry| !entry.is_null()).collect()
}

/// Works out what the server stored when it was sent `sent`, for a write whose reply was lost. Wherever the
/// write changed a value and no other writer owns it, `current` shows what became of it.
pub fn as_stored(schema: &Schema, before: &Value, sent: &Value, current: &Value) -> Object {
    Object(stored(
        schema.root(),
        &WalkPath::Root,
        [before, sent, current],
        &current["metadata"]["managedFields"],
    ))
}

/// Works out one value for [`as_stored`].
fn stored(
    shape: Shape,
    walk_path: &WalkPath,
    sides @ [before, sent, current]: [&Value; 3],
    managers: &Value,
) -> Value {
    if before == sent || sent == current {
        return sent.clone();
    }
    if let Some(old) = before.as_object()
        && let Some(new) = sent.as_object()
        && current.is_object()
    {
        let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
        let field = |name: &String| {
            let sent = if shape.drops(name, &sent[name]) && before[name] != sent[name] {
                &Value::Null
            } else {
                &sent[name]
            };
            let value = stored(
                shape.child(name),
                &WalkPath::Field(walk_path, name),
                [&before[name], sent, &current[name]],
                managers,
            );
            (!value.is_null() || sent.is_null() && current.get(name) == Some(sent))
                .then(|| (name.clone(), value))
        };
        return names.into_iter().filter_map(field).collect();
    }
    if let ListType::Keyed(names) = shape.list_type()
        && sent.is_array()
        && let [Some(old), Some(new), Some(now)] = sides.map(|side| Entries::of(shape, side))
    {
        let entry = |key: &Vec<&Value>| {
            stored(
                shape.item(),
                &WalkPath::Entry(walk_path, names, key),
                [old.get(key), new.get(key), now.get(key)],
                managers,
            )
        };
        return new.iter().map(|(_, key)| entry(key)).collect();
    }
    let is_ours = !current.is_null() && walk_path.other_managers(managers).is_empty();
    if is_ours { current.clone() } else { sent.clone() }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;
    use serde_json::json;

    use super::super::edits::tests::{fields, schema, thing};
    use super::*;

    /// Each case is the object before our write, after it, now and once reverted.
    #[rstest]
    #[case(["text: p", "text: q", "text: q, map: {a: r}", "text: p, map: {a: r}"], "")]
    #[case(["text: p", "text: q", "text: r", "text: r"], "text")]
    #[case(["text: p", "text: q", "", ""], "text")]
    #[case(["", "map: {a: p}", "map: {a: p, b: q}", "map: {b: q}"], "")]
    #[case(["struct: {a: p}", "struct: {a: q}", "struct: {a: q, b: r}", "struct: {a: p, b: r}"], "")]
    #[case(["", "struct: {a: p}", "struct: {a: p, b: q}", "struct: {a: p, b: q}"], "struct")]
    #[case(["struct: {a: p}", "", "struct: {b: q}", "struct: {b: q}"], "struct")]
    #[case(["set: [p]", "set: [q]", "set: [q, r]", "set: [p, r]"], "")]
    #[case(["atomic: [p]", "atomic: [q]", "atomic: [q, r]", "atomic: [q, r]"], "atomic")]
    #[case(["keyed: [{name: p}]", "", "keyed: [{name: r}]", "keyed: [{name: r}, {name: p}]"], "")]
    #[case(["", "keyed: [{name: p}]", "keyed: [{name: p, a: q}]", "keyed: [{name: p, a: q}]"], "keyed[0]")]
    fn undoes_ours_and_spares_theirs(#[case] versions: [&str; 4], #[case] left: &str) {
        let [before, after, current, expected] = versions.map(fields);
        let (reverted, not_reverted) = revert(&schema(), &before, &after, &current);
        assert_eq!(
            (reverted, not_reverted.iter().map(ToString::to_string).collect()),
            (expected, left.to_owned())
        );
    }

    proptest! {
        #![proptest_config(crate::base::seeded::cases(500))]

        #[test]
        fn an_unrelated_edit_is_all_that_remains(mut before in thing(), after in thing()) {
            let mut current = after.clone();
            current["metadata"] = json!({"theirs": true});
            let reverted = revert(&schema(), &before, &after, &current);
            before["metadata"] = json!({"theirs": true});
            prop_assert_eq!(reverted, (before, vec![]));
        }

        /// A rollback whose reply is lost is tried again.
        #[test]
        fn a_second_revert_changes_no_content(before in thing(), after in thing(), current in thing()) {
            let (once, _) = revert(&schema(), &before, &after, &current);
            let (twice, _) = revert(&schema(), &before, &after, &once);
            // Others' entries may move within a list.
            let content = |mut object: Value| {
                for list in ["keyed", "set"] {
                    let mut entries = object[list].as_array().cloned().unwrap_or_default();
                    entries.sort_by_key(Value::to_string);
                    object[list] = entries.into();
                }
                object["map"] = object["map"].as_object().cloned().unwrap_or_default().into();
                object
            };
            prop_assert_eq!(content(twice), content(once));
        }
    }
}
