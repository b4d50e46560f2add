//! Values on one line, as `std.toString` and `std.manifestPython` spell them.

use serde_json::{Number, Value};

use crate::format::yaml::Shortest;

/// A string stands for itself, and anything else is JSON.
pub fn display(value: &Value) -> String {
    value.as_str().map_or_else(|| one_line_json(value), String::from)
}

pub fn one_line_json(value: &Value) -> String {
    one_line(value, ["null", "true", "false", "[ ]", "{ }"])
}

pub fn python(value: &Value) -> String {
    one_line(value, ["None", "True", "False", "[]", "{}"])
}

fn one_line(value: &Value, words: [&str; 5]) -> String {
    let [null, yes, no, empty_array, empty_object] = words;
    match value {
        Value::Null => null.into(),
        Value::Bool(flag) => if *flag { yes } else { no }.into(),
        Value::Number(number) => long_number(number),
        Value::String(text) => quoted(text),
        Value::Array(items) if items.is_empty() => empty_array.into(),
        Value::Object(map) if map.is_empty() => empty_object.into(),
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(|item| one_line(item, words)).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Object(map) => {
            let fields: Vec<_> =
                map.iter().map(|(key, item)| quoted(key) + ": " + &one_line(item, words)).collect();
            format!("{{{}}}", fields.join(", "))
        }
    }
}

/// Prints `n` if it is a small whole number. Most numbers are, and every way of printing spells them alike.
pub fn counting_number(n: f64) -> Option<String> {
    let whole = n as u32;
    (f64::from(whole).to_bits() == n.to_bits()).then(|| whole.to_string())
}

/// The fewest digits that read back the same, and no exponent.
pub fn short_number(number: &Number) -> String {
    let n = number.as_f64().unwrap_or_default();
    counting_number(n).unwrap_or_else(|| Shortest::of(n).decimal())
}

/// Every digit of a whole number, and C's `%.17g` for the rest.
pub fn long_number(number: &Number) -> String {
    let n = number.as_f64().unwrap_or_default();
    if n.fract() == 0.0 {
        return counting_number(n).unwrap_or_else(|| format!("{n:.0}"));
    }
    let trimmed = |digits: &str| digits.trim_end_matches('0').trim_end_matches('.').to_owned();
    let scientific = format!("{n:.16e}");
    let (digits, power) = scientific.split_once('e').unwrap_or_default();
    match power.parse::<i32>().unwrap_or_default() {
        power @ ..-4 => format!("{}e{power:03}", trimmed(digits)),
        power => trimmed(&format!("{n:.*}", (16 - power).unsigned_abs() as usize)),
    }
}

/// A JSON string with every control character escaped.
pub fn quoted(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 2);
    push_quoted(&mut out, text, char::is_control);
    out
}

/// Appends a JSON string, with `\uXXXX` for each character that is `special` and has no shorter escape.
pub fn push_quoted(out: &mut String, text: &str, special: impl Fn(char) -> bool) {
    out.push('"');
    for c in text.chars() {
        match c {
            '"' => *out += "\\\"",
            '\\' => *out += "\\\\",
            '\u{8}' => *out += "\\b",
            '\u{c}' => *out += "\\f",
            '\n' => *out += "\\n",
            '\r' => *out += "\\r",
            '\t' => *out += "\\t",
            _ if special(c) => *out += &format!("\\u{:04x}", u32::from(c)),
            _ => out.push(c),
        }
    }
    out.push('"');
}
