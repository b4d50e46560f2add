//! Keeps large integers exact on their way through Jsonnet, whose numbers are floats.
//!
//! Several integers round to one float, and the program may have that float as a number of its own. So
//! it runs a second time with a different float standing in for each, which shows where each one went.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Number, Value};

use crate::base::diagnostic::{Diagnostic, Errors, Result};
use crate::format::field_path::FieldPath;

/// From this integer on, a float may stand for several.
const FIRST_INEXACT: u128 = 1 << 53;

/// Makes each large integer exact again that `result` has copied from `data`, which it was computed from.
///
/// `compute` repeats the computation on other data, and is called only if `data` has large integers.
pub fn restore(
    mut result: Value,
    data: &[Value],
    compute: impl FnOnce(&[Value]) -> Option<Value>,
) -> Result<Value> {
    let mut large = BTreeMap::new();
    for value in data {
        find_large_integers(value, &mut large);
    }
    if large.is_empty() {
        return Ok(result);
    }
    let integers = LargeIntegers::new(large);
    let mut other_data = data.to_vec();
    for value in &mut other_data {
        integers.replace_with_stand_ins(value);
    }
    let second_result = compute(&other_data);
    integers.restore(&mut result, second_result.as_ref(), &mut FieldPath::default())?;
    Ok(result)
}

fn find_large_integers(value: &Value, large: &mut BTreeMap<i128, Number>) {
    match value {
        Value::Number(number) => {
            if let Some(integer) = number.as_i128()
                && integer.unsigned_abs() >= FIRST_INEXACT
            {
                large.insert(integer, number.clone());
            }
        }
        Value::Array(items) => items.iter().for_each(|item| find_large_integers(item, large)),
        Value::Object(map) => map.values().for_each(|item| find_large_integers(item, large)),
        _ => {}
    }
}

/// The large integers of some data, and the float that stands in for each in the second run.
#[derive(Default)]
struct LargeIntegers {
    stand_ins: HashMap<Number, f64>,
    /// Each integer, by the bits of its stand-in.
    by_stand_in: HashMap<u64, Number>,
    /// The integers, by the bits of the float that they round to.
    by_rounded: HashMap<u64, Vec<Number>>,
}

impl LargeIntegers {
    fn new(large: BTreeMap<i128, Number>) -> Self {
        let mut integers = Self::default();
        let mut stand_in = f64::MIN;
        for (integer, number) in large {
            let rounded = integer as f64;
            // Staying close and in order leaves most comparisons in the program as they were.
            stand_in = stand_in.max(rounded).next_up();
            integers.stand_ins.insert(number.clone(), stand_in);
            integers.by_stand_in.insert(stand_in.to_bits(), number.clone());
            integers.by_rounded.entry(rounded.to_bits()).or_default().push(number);
        }
        integers
    }

    fn replace_with_stand_ins(&self, value: &mut Value) {
        match value {
            Value::Number(number) => {
                if let Some(&stand_in) = self.stand_ins.get(number) {
                    *value = stand_in.into();
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.replace_with_stand_ins(item)),
            Value::Object(map) => map.values_mut().for_each(|item| self.replace_with_stand_ins(item)),
            _ => {}
        }
    }

    /// Makes the integers in `value` exact. `value` is what the first run has at `path`, and `second` what the second has.
    fn restore(&self, value: &mut Value, second: Option<&Value>, path: &mut FieldPath) -> Result<()> {
        // The lengths differ when, for one, `std.set` has taken two of the integers for the same.
        if let (Value::Array(first), Some(Value::Array(second))) = (&*value, second)
            && first.len() != second.len()
            && self.by_rounded.values().any(|alike| alike.len() > 1)
        {
            return Err(ambiguity_error(path));
        }
        match value {
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    path.0.push(index.into());
                    self.restore(item, second.and_then(|second| second.get(index)), path)?;
                    path.0.pop();
                }
            }
            Value::Object(map) => {
                for (key, item) in map {
                    path.0.push(key.as_str().into());
                    self.restore(item, second.and_then(|second| second.get(key)), path)?;
                    path.0.pop();
                }
            }
            Value::Number(number) => self.restore_number(number, second.and_then(Value::as_f64), path)?,
            _ => {}
        }
        Ok(())
    }

    /// Makes `number` exact, if it is a copy of a large integer. The second run has the number `second` in its place.
    fn restore_number(&self, number: &mut Number, second: Option<f64>, path: &FieldPath) -> Result<()> {
        let Some(first) = number.as_f64() else { return Ok(()) };
        let Some(candidates) = self.by_rounded.get(&first.to_bits()) else { return Ok(()) };
        if second == Some(first) {
            // The number is the program's own.
            return Ok(());
        }
        if let Some(second) = second
            && let Some(copied) = self.by_stand_in.get(&second.to_bits())
            && copied.as_f64() == Some(first)
        {
            *number = copied.clone();
            return Ok(());
        }
        let [only] = &candidates[..] else { return Err(ambiguity_error(path)) };
        *number = only.clone();
        Ok(())
    }
}

fn ambiguity_error(path: &FieldPath) -> Errors {
    let cause = "the overlay compares integers above 2^53 that Jsonnet cannot tell apart";
    let error = Diagnostic::new(format!("{}: {cause}", path.rooted()));
    error.hint("select by another field, or write them as strings").into()
}
