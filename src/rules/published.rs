//! What the published schema says beyond shapes. The server does not enforce it as such: many a `required` field
//! may be left out. So `enforced.txt` lists the fields for which a test has seen the server refuse a breach.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::spot::Spot;
use crate::schema::{Form, Shape};

/// By type, each field with its demand: `present`, `filled` (not empty either) or `choice` (one of its `enum`).
static ENFORCED: LazyLock<HashMap<&str, Vec<(&str, &str)>>> = LazyLock::new(|| {
    let lines = include_str!("enforced.txt").lines().filter_map(|line| line.split_once(' '));
    let marks = |marks: &'static str| marks.split(' ').filter_map(|mark| mark.split_once(':')).collect();
    lines.map(|(name, rest)| (name, marks(rest))).collect()
});

/// Of the fields of a struct.
pub fn check(shape: Shape, at: &Spot, since: u32) {
    for (field, demand) in ENFORCED.get(shape.definition()).into_iter().flatten() {
        let (child, inner) = (at.key(field), shape.child(field));
        at.under(
            if *demand == "choice" { "choice" } else { "required" },
            since..=u32::MAX,
            |_| match *demand {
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

fn among(at: &Spot, shape: Shape) {
    let choices =
        Vec::from_iter(shape.choices().iter().map(String::as_str).filter(|choice| !choice.is_empty()));
    if !choices.is_empty() {
        at.among(&choices);
    }
}
