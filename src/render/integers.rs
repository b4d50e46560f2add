//! Brings large integers whole through Jsonnet, whose numbers are floats.
//!
//! Several integers round to one float, and the program may have that float as a number of its own. So
//! it runs a second time with a different float standing in for each, which shows where each one went.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Number, Value};

use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::format::field_path::{FieldPath, Segment};

const FIRST_INEXACT: u128 = 1 << 53;

/// `result`, which was computed from `data`, with each integer that it copied from there made exact
/// again. `compute` repeats the computation on other data, and is called only if there are such integers.
pub fn restore(
    mut result: Value,
    data: &[Value],
    compute: impl FnOnce(&[Value]) -> Option<Value>,
) -> Result<Value> {
    let mut large = BTreeMap::new();
    data.iter().for_each(|value| collect(value, &mut large));
    if large.is_empty() {
        return Ok(result);
    }
    let (mut known, mut stand_ins, mut last) = (LargeIntegers::default(), HashMap::new(), f64::MIN);
    for (integer, number) in large {
        // Staying close and in order leaves most comparisons in the program as they were.
        last = last.max(integer as f64).next_up();
        stand_ins.insert(number.clone(), last);
        known.by_stand_in.insert(last.to_bits(), number.clone());
        known.by_rounded.entry((integer as f64).to_bits()).or_default().push(number);
    }
    let mut other_data = data.to_vec();
    other_data.iter_mut().for_each(|value| replace(value, &stand_ins));
    known.restore(&mut result, compute(&other_data).as_ref(), &mut FieldPath::default())?;
    Ok(result)
}

fn collect(value: &Value, large: &mut BTreeMap<i128, Number>) {
    match value {
        Value::Number(number) => {
            let integer = number.as_i128().filter(|integer| integer.unsigned_abs() >= FIRST_INEXACT);
            large.extend(integer.map(|integer| (integer, number.clone())));
        }
        Value::Array(items) => items.iter().for_each(|item| collect(item, large)),
        Value::Object(map) => map.values().for_each(|item| collect(item, large)),
        _ => {}
    }
}

fn replace(value: &mut Value, stand_ins: &HashMap<Number, f64>) {
    match value {
        Value::Number(number) if stand_ins.contains_key(number) => *value = stand_ins[number].into(),
        Value::Array(items) => items.iter_mut().for_each(|item| replace(item, stand_ins)),
        Value::Object(map) => map.values_mut().for_each(|item| replace(item, stand_ins)),
        _ => {}
    }
}

/// The large integers, by the bits of floats.
#[derive(Default)]
struct LargeIntegers {
    by_stand_in: HashMap<u64, Number>,
    by_rounded: HashMap<u64, Vec<Number>>,
}

impl LargeIntegers {
    /// `second` is what the second run has in the same place.
    fn restore(&self, value: &mut Value, second: Option<&Value>, path: &mut FieldPath) -> Result<()> {
        // As when `std.set` has taken two of them for one.
        if let (Value::Array(first), Some(Value::Array(second))) = (&*value, second)
            && first.len() != second.len()
            && self.by_rounded.values().any(|alike| alike.len() > 1)
        {
            return Err(confusion(path));
        }
        let mut descend = |step: Segment, item, second| {
            path.0.push(step);
            self.restore(item, second, path)?;
            path.0.pop();
            Ok(())
        };
        match value {
            Value::Array(items) => items.iter_mut().enumerate().try_for_each(|(index, item)| {
                descend(index.into(), item, second.and_then(|second| second.get(index)))
            }),
            Value::Object(map) => map.iter_mut().try_for_each(|(key, item)| {
                descend(key.as_str().into(), item, second.and_then(|second| second.get(key)))
            }),
            Value::Number(number) => {
                let (first, second) = (number.as_f64(), second.and_then(Value::as_f64));
                let candidates = first.and_then(|first| self.by_rounded.get(&first.to_bits()));
                let Some(candidates) = candidates.filter(|_| first != second) else { return Ok(()) };
                let copied = second.and_then(|second| self.by_stand_in.get(&second.to_bits()));
                *number = match (copied.filter(|copied| copied.as_f64() == first), &candidates[..]) {
                    (Some(exact), _) | (None, [exact]) => exact.clone(),
                    _ => return Err(confusion(path)),
                };
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

fn confusion(path: &FieldPath) -> Errors {
    let cause = "the overlay compares integers above 2^53 that Jsonnet cannot tell apart";
    let error = Diagnostic::new(format!("{}: {cause}", path.rooted()));
    error.hint("select by another field, or write them as strings").into()
}
