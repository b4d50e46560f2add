//! The keywords of a CRD's schema that restrict one value. Types and unknown fields are `schema::validate`'s.

use serde_json::Value;

use super::formats;
use crate::base::diagnostic::{clip, list_some};
use crate::format::field_path::FieldPath;
use crate::format::json::{entries, text};
use crate::format::regexp;
use crate::validation::field::{Field, Inspection, distinct};

/// The constraints whose violation keeps the CEL rules of that value, and of the values around it, from being
/// run.
pub const BLOCKING: [&str; 3] = ["choice", "length", "required"];

type Constraint = fn(&Field, &Value);

const CONSTRAINTS: [(&str, Constraint); 8] = [
    ("required", required),
    ("choice", choice),
    ("bound", bounds),
    ("length", lengths),
    ("pattern", pattern),
    ("format", |at, schema| formats::check(at, text(&schema["format"]))),
    ("list-key", list_keys),
    ("alternatives", alternatives),
];

/// Checks one value, but not the values within it, against the keywords of its schema.
pub fn check(at: &Field, schema: &Value) {
    if at.is_set() {
        CONSTRAINTS
            .iter()
            .for_each(|(name, constraint)| at.with_rule(name, 0..=u32::MAX, |at| constraint(at, schema)));
    } else if schema["nullable"] != true && schema.get("type").is_some() {
        at.with_rule("required", 0..=u32::MAX, |at| at.reject("it may not be null"));
    }
}

fn required(at: &Field, schema: &Value) {
    let is_embedded_resource = schema["x-kubernetes-embedded-resource"] == true;
    let implied: &[&str] = if is_embedded_resource { &["apiVersion", "kind"] } else { &[] };
    let is_top = std::ptr::eq(at.value, &at.inspection.object.0);
    for name in entries(&schema["required"]).iter().map(text).chain(implied.iter().copied()) {
        if at.value.is_object() && at.value.get(name).is_none() && !(is_top && name == "status") {
            at.reject_below(FieldPath::keys(&[name]), "it is required".into());
        }
    }
}

fn choice(at: &Field, schema: &Value) {
    let choices = entries(&schema["enum"]);
    let is_it =
        |choice: &Value| choice == at.value || choice.is_number() && choice.as_f64() == at.value.as_f64();
    if !choices.is_empty() && !choices.iter().any(is_it) {
        let shown = choices.iter().map(|choice| {
            choice.as_str().filter(|text| !text.is_empty()).map_or_else(|| choice.to_string(), String::from)
        });
        at.reject(format!("it must be one of {}", list_some(&Vec::from_iter(shown), 20)));
    }
}

fn bounds(at: &Field, schema: &Value) {
    let Some(number) = at.value.as_f64() else { return };
    let sides = [
        ("minimum", "exclusiveMinimum", 1.0, "at least", "above"),
        ("maximum", "exclusiveMaximum", -1.0, "at most", "below"),
    ];
    for (keyword, exclusive, sign, up_to, beyond) in sides {
        let Some(bound) = schema[keyword].as_f64() else { continue };
        let margin = (number - bound) * sign;
        let is_exclusive = schema[exclusive] == true;
        if margin < 0.0 || is_exclusive && margin == 0.0 {
            at.reject(format!("it must be {} {bound}", if is_exclusive { beyond } else { up_to }));
        }
    }
    if let Some(factor) = schema["multipleOf"].as_f64().filter(|factor| *factor > 0.0) {
        let times = number / factor;
        at.reject_if(
            (times - times.round()).abs() > 1e-6 * times.abs().max(1.0),
            &format!("it must be a multiple of {factor}"),
        );
    }
}

fn lengths(at: &Field, schema: &Value) {
    let (length, [least, most], unit) = match at.value {
        Value::String(text) => (text.chars().count(), ["minLength", "maxLength"], "characters"),
        Value::Array(items) => (items.len(), ["minItems", "maxItems"], "entries"),
        Value::Object(fields) => (fields.len(), ["minProperties", "maxProperties"], "fields"),
        _ => return,
    };
    if let Some(least) = schema[least].as_u64().filter(|least| (length as u64) < *least) {
        at.reject(format!("it has too few {unit}: the least is {least}"));
    }
    if let Some(most) = schema[most].as_u64().filter(|most| length as u64 > *most) {
        at.reject(format!("it has too many {unit}: the most is {most}"));
    }
}

fn pattern(at: &Field, schema: &Value) {
    let Some((text, pattern)) = at.value.as_str().zip(schema["pattern"].as_str()) else { return };
    match regexp::compile(pattern) {
        Ok(regex) if regex.is_match(text) => {}
        Ok(_) => at.reject(format!("it must match `{}`", clip(pattern, 200))),
        Err(cause) => at.warn(format!("its pattern was not checked: {cause}")),
    }
}

fn list_keys(at: &Field, schema: &Value) {
    let keys = Vec::from_iter(entries(&schema["x-kubernetes-list-map-keys"]).iter().map(text));
    match text(&schema["x-kubernetes-list-type"]) {
        "set" => distinct(at.items().map(|item| (item.value, item)), "an earlier entry is the same"),
        "map" if !keys.is_empty() => {
            let keyed =
                at.items().map(|item| (Vec::from_iter(keys.iter().map(|key| &item.value[key])), item));
            distinct(keyed, &format!("an earlier entry has the same {}", keys.join(" and ")));
        }
        _ => {}
    }
}

/// Checks `allOf`, `anyOf`, `oneOf` and `not`.
fn alternatives(at: &Field, schema: &Value) {
    entries(&schema["allOf"]).iter().for_each(|part| check_deeply(at, part));
    for (keyword, how_many) in [("anyOf", "at least one"), ("oneOf", "exactly one")] {
        let forms = entries(&schema[keyword]);
        let Some(results) = forms.iter().map(|form| fits(at, form)).collect::<Option<Vec<_>>>() else {
            continue;
        };
        let count = results.into_iter().filter(|fits| *fits).count();
        if !forms.is_empty() && (count == 0 || count > 1 && keyword == "oneOf") {
            let forms = Vec::from_iter(forms.iter().map(|form| clip(&form.to_string(), 80)));
            at.with_rule("alternatives", 0..=u32::MAX, |at| {
                at.reject(format!("it must fit {how_many} of {}", list_some(&forms, 6)))
            });
        }
    }
    if let Some(form) = schema.get("not").filter(|form| fits(at, form) == Some(true)) {
        at.with_rule("alternatives", 0..=u32::MAX, |at| {
            at.reject(format!("it may not fit {}", clip(&form.to_string(), 160)))
        });
    }
}

/// Checks a value and all that is within it against `form`.
fn check_deeply(at: &Field, form: &Value) {
    if form.is_object() && at.is_set() {
        check(at, form);
        at.entries().for_each(|(name, child)| check_deeply(&child, &form["properties"][name]));
        at.items().for_each(|item| check_deeply(&item, &form["items"]));
    }
}

/// Whether a value satisfies the alternative `form`. Gives `None` if that cannot be determined.
fn fits(at: &Field, form: &Value) -> Option<bool> {
    // The only types that an alternative may name are those of an int-or-string.
    if form["type"] == "integer" && !at.value.is_number() || form["type"] == "string" && !at.value.is_string()
    {
        return Some(false);
    }
    let scratch = Inspection::new(at.inspection.object, true);
    check_deeply(&scratch.of(at.value), form);
    let violations = scratch.violations.take();
    let fails = violations.iter().any(|violation| violation.is_certain);
    (fails || violations.is_empty()).then_some(!fails)
}
