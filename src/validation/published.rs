//! Checks what the published schema says beyond types. The server does not enforce that schema as such: many
//! `required` fields may be left out. So `enforced.txt` lists the fields for which a test has seen the server
//! reject a wrong value.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::field::Field;
use crate::schema::{Form, Shape};

/// A constraint of the published schema that the server enforces on one field.
struct EnforcedField {
    field: &'static str,
    /// The constraint is `present`, `filled` (not empty either) or `choice` (one of the field's `enum`).
    kind: &'static str,
    since: u32,
}

/// The enforced fields of each type. A line of `enforced.txt` has a type, and then each `FIELD:KIND`, with
/// any `:MINOR` since which it holds.
static ENFORCED: LazyLock<HashMap<&str, Vec<EnforcedField>>> = LazyLock::new(|| {
    let enforced = |word: &'static str| {
        let mut parts = word.split(':');
        Some(EnforcedField {
            field: parts.next()?,
            kind: parts.next()?,
            since: parts.next().map_or(Some(0), |minor| minor.parse().ok())?,
        })
    };
    let lines = include_str!("enforced.txt").lines().filter_map(|line| line.split_once(' '));
    lines.map(|(name, words)| (name, words.split(' ').filter_map(enforced).collect())).collect()
});

/// Checks the fields of a struct against the published schema.
pub fn check(shape: Shape, at: &Field, since: u32) {
    for enforced in ENFORCED.get(shape.type_name()).into_iter().flatten() {
        let child = at.key(enforced.field);
        let inner = shape.child(enforced.field);
        at.with_rule(
            if enforced.kind == "choice" { "choice" } else { "required" },
            since.max(enforced.since)..=u32::MAX,
            |_| match enforced.kind {
                "present" => _ = child.present(),
                "filled" => _ = child.required(),
                _ if child.value.is_array() => {
                    child.items().for_each(|item| among(item.required(), inner.item()))
                }
                _ => among(&child, inner),
            },
        );
    }
    for (name, child) in at.entries() {
        let inner = shape.child(name);
        match (inner.form(), child.int()) {
            (Form::Integer | Form::IntOrString, Some(_)) if inner.is_32_bit() => {
                child.with_rule("integer-size", 0..=u32::MAX, |child| {
                    child.within(i32::MIN.into()..=i32::MAX.into())
                });
            }
            (Form::Time, _)
                if child.value.is_string() && child.text().parse::<jiff::Timestamp>().is_err() =>
            {
                child.with_rule("time", 0..=u32::MAX, |child| {
                    child.reject("it must be a time such as 2030-01-31T12:00:00Z")
                });
            }
            (Form::Quantity, _)
                if child.quantity().is_some()
                    && child.value.as_str().is_some_and(|text| !text.contains(char::is_numeric)) =>
            {
                child.with_rule("bare-unit", 0..=u32::MAX, |child| {
                    child.warn("it has no number, so the server takes it for 0".into())
                });
            }
            _ => {}
        }
    }
}

/// Rejects a value that is not in its schema's `enum`.
fn among(at: &Field, shape: Shape) {
    let choices =
        Vec::from_iter(shape.choices().iter().map(String::as_str).filter(|choice| !choice.is_empty()));
    if !choices.is_empty() {
        at.among(&choices);
    }
}
