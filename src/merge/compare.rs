//! Compares configured values with live ones, allowing for how the server respells them.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::format::json;
use crate::format::quantity::Quantity;
use crate::schema::{Form, ListType, Shape};

/// Whether two scalars mean the same, as the quantities `0.5` and `500m` do.
pub fn same_scalar(shape: Shape, a: &Value, b: &Value) -> bool {
    fn same_when_parsed<T: PartialEq>(a: &Value, b: &Value, parse: impl Fn(&Value) -> Option<T>) -> bool {
        parse(a).is_some_and(|a| Some(a) == parse(b))
    }
    a == b
        || match shape.form() {
            Form::Quantity => same_when_parsed(a, b, |amount| {
                Some(Quantity::from_json(amount)?.rounded_up(shape.precision()))
            }),
            Form::Base64 => same_when_parsed(a, b, |text| {
                BASE64_STANDARD.decode(text.as_str()?.replace(['\r', '\n'], "")).ok()
            }),
            Form::Time => same_when_parsed(a, b, |text| text.as_str()?.parse::<jiff::Timestamp>().ok()),
            _ => (a.is_f64() || b.is_f64()) && same_when_parsed(a, b, Value::as_f64),
        }
}

/// Whether `whole` has every value that `part` has, and perhaps further fields and entries.
pub fn covers(shape: Shape, whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(name, value)| {
            shape.drops(name, value)
                || whole.get(name).is_some_and(|other| covers(shape.child(name), other, value))
        }),
        (Value::Array(whole), Value::Array(part)) => {
            let mut rest = whole.iter();
            part.len() <= whole.len()
                && part.iter().all(|entry| rest.any(|other| covers(shape.item(), other, entry)))
        }
        _ => same_scalar(shape, whole, part),
    }
}

/// Whether `config` lacks a field or an entry that `last_applied` has. Values play no part, since
/// last-applied values may be blank.
pub fn has_shrunk(shape: Shape, last_applied: &Value, config: &Value) -> bool {
    match last_applied {
        Value::Object(fields) => fields.iter().any(|(name, value)| {
            let emptied = config.get(name).is_none_or(|now| now != value && shape.drops(name, now));
            if emptied {
                !value.is_null() || shape.holds_null(name)
            } else {
                has_shrunk(shape.child(name), value, &config[name])
            }
        }),
        Value::Array(old) => {
            let new = json::entries(config);
            old.len() > new.len() || old.iter().zip(new).any(|(old, new)| has_shrunk(shape.item(), old, new))
        }
        _ => false,
    }
}

/// Gives `value` without its null fields, except where a null is data.
pub fn without_nulls(shape: Shape, value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let named = fields.iter().filter(|(name, value)| !value.is_null() || shape.holds_null(name));
            named.map(|(name, value)| (name.clone(), without_nulls(shape.child(name), value))).collect()
        }
        Value::Array(entries) => entries.iter().map(|entry| without_nulls_in_list(shape, entry)).collect(),
        scalar => scalar.clone(),
    }
}

/// Gives a list entry without its null fields. In a list that is replaced whole, a null that no Go type would
/// misread stays as written.
pub fn without_nulls_in_list(list: Shape, entry: &Value) -> Value {
    if list.item().is_built_in() || matches!(list.list_type(), ListType::Keyed(_)) {
        without_nulls(list.item(), entry)
    } else {
        entry.clone()
    }
}
