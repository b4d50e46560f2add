//! What the published schema says beyond shapes. The server does not enforce it as such: many a `required` field
//! may be left out. So `enforced.txt` lists the fields for which a test has seen the server refuse a breach.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::field::Field;
use crate::schema::{Form, Shape};

struct FieldDemand {
    field: &'static str,
    /// `present`, `filled` (not empty either) or `choice` (one of its `enum`).
    kind: &'static str,
    since: u32,
}

/// A line has a type, and then each `FIELD:KIND`, with any `:MINOR` since which it holds.
static ENFORCED: LazyLock<HashMap<&str, Vec<FieldDemand>>> = LazyLock::new(|| {
    let demand = |mark: &'static str| {
        let mut parts = mark.split(':');
        Some(FieldDemand {
            field: parts.next()?,
            kind: parts.next()?,
            since: parts.next().map_or(Some(0), |minor| minor.parse().ok())?,
        })
    };
    let lines = include_str!("enforced.txt").lines().filter_map(|line| line.split_once(' '));
    lines.map(|(name, marks)| (name, marks.split(' ').filter_map(demand).collect())).collect()
});

/// Of the fields of a struct.
pub fn check(shape: Shape, at: &Field, since: u32) {
    for demand in ENFORCED.get(shape.definition()).into_iter().flatten() {
        let child = at.key(demand.field);
        let inner = shape.child(demand.field);
        at.under(
            if demand.kind == "choice" { "choice" } else { "required" },
            since.max(demand.since)..=u32::MAX,
            |_| match demand.kind {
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
            (Form::Integer | Form::IntOrString, Some(_)) if inner.is_narrow() => {
                child.under("integer-size", 0..=u32::MAX, |child| {
                    child.within(i32::MIN.into()..=i32::MAX.into())
                });
            }
            (Form::Time, _)
                if child.value.is_string() && child.text().parse::<jiff::Timestamp>().is_err() =>
            {
                child.under("time", 0..=u32::MAX, |child| {
                    child.refuse("it must be a time such as 2030-01-31T12:00:00Z")
                });
            }
            (Form::Quantity, _)
                if child.quantity().is_some()
                    && child.value.as_str().is_some_and(|text| !text.contains(char::is_numeric)) =>
            {
                child.under("bare-unit", 0..=u32::MAX, |child| {
                    child.warn("it has no number, so the server takes it for 0".into())
                });
            }
            _ => {}
        }
    }
}

fn among(at: &Field, shape: Shape) {
    let choices =
        Vec::from_iter(shape.choices().iter().map(String::as_str).filter(|choice| !choice.is_empty()));
    if !choices.is_empty() {
        at.among(&choices);
    }
}
