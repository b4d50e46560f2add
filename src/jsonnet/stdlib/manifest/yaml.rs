//! `std.manifestYamlDoc`. Every string is quoted, unless it ends in a newline.

use serde_json::Value;

use super::text::{push_quoted, short_number};

pub struct YamlLayout {
    pub indent_array_in_object: bool,
    pub quote_keys: bool,
}

impl YamlLayout {
    pub fn write(&self, value: &Value) -> String {
        let mut out = String::new();
        self.node(&mut out, value, 0);
        out
    }

    fn node(&self, out: &mut String, value: &Value, depth: usize) {
        match value {
            Value::String(text) if text.ends_with('\n') => {
                out.push('|');
                for line in text.split_terminator('\n') {
                    start_line(out, depth + 1);
                    *out += line;
                }
            }
            Value::String(text) => push_quoted(out, text, char::is_control),
            Value::Number(number) => *out += &short_number(number),
            Value::Array(items) if !items.is_empty() => {
                for (index, item) in items.iter().enumerate() {
                    if index > 0 {
                        start_line(out, depth);
                    }
                    out.push('-');
                    match item {
                        Value::Array(items) if !items.is_empty() => self.below(out, item, depth + 1),
                        _ => self.beside(out, item, depth + usize::from(item.is_object())),
                    }
                }
            }
            Value::Object(map) if !map.is_empty() => {
                for (index, (key, item)) in map.iter().enumerate() {
                    if index > 0 {
                        start_line(out, depth);
                    }
                    self.field(out, key, item, depth);
                }
            }
            other => *out += &other.to_string(),
        }
    }

    fn field(&self, out: &mut String, key: &str, value: &Value, depth: usize) {
        if self.quote_keys || !may_be_bare(key) {
            push_quoted(out, key, char::is_control);
        } else {
            *out += key;
        }
        out.push(':');
        match value {
            Value::Array(items) if !items.is_empty() => {
                self.below(out, value, depth + usize::from(self.indent_array_in_object));
            }
            Value::Object(map) if !map.is_empty() => self.below(out, value, depth + 1),
            _ => self.beside(out, value, depth),
        }
    }

    fn below(&self, out: &mut String, value: &Value, depth: usize) {
        start_line(out, depth);
        self.node(out, value, depth);
    }

    fn beside(&self, out: &mut String, value: &Value, depth: usize) {
        out.push(' ');
        self.node(out, value, depth);
    }
}

fn start_line(out: &mut String, depth: usize) {
    out.push('\n');
    out.extend(std::iter::repeat_n("  ", depth));
}

fn may_be_bare(key: &str) -> bool {
    const WORDS: [&str; 15] = [
        "", "-", "---", "null", "true", "false", "yes", "no", "y", "n", "on", "off", ".nan", ".inf", "-.inf",
    ];
    let only = |text: &str, allowed: &str| text.chars().all(|c| allowed.contains(c));
    let is_date = only(key, "0123456789-") && key.matches('-').count() == 2;
    let magnitude = key.strip_prefix('-').unwrap_or(key);
    let is_binary = magnitude.strip_prefix("0b").is_some_and(|bits| !bits.is_empty() && only(bits, "01_"));
    // go-jsonnet finds this anywhere in the key, as in `1920x1080`.
    let has_hex =
        key.split("0x").skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_hexdigit() || c == '_'))
            || key.contains("0x0x");
    key.chars().all(|c| c.is_ascii_alphanumeric() || "_-/.".contains(c))
        && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(key))
        && !(is_date || is_binary || has_hex || is_go_float(key))
}

/// Go's `ParseFloat` takes `inf` and an unsigned `nan`, and refuses a number that overflows.
fn is_go_float(key: &str) -> bool {
    match crate::format::yaml::without_separators(key).and_then(|bare| bare.parse::<f64>().ok()) {
        Some(n) if n.is_nan() => !key.starts_with('-'),
        Some(n) => n.is_finite() || !key.contains(|c: char| c.is_ascii_digit()),
        None => false,
    }
}
