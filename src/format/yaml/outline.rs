//! YAML for people to compare. Unlike the emitter, it never folds a long line, and it shows every
//! multi-line string line by line, even one with tabs or trailing spaces.

use serde_json::Value;

use super::write::{sorted, would_be_retyped};

pub fn write_for_diff(value: &Value) -> String {
    let mut out = String::new();
    node(&mut out, value, 0, true);
    out
}

/// Writes `value` and ends its line. `opened` says that the line's indentation, or a dash, is written.
fn node(out: &mut String, value: &Value, indent: usize, mut opened: bool) {
    let mut open_line = |out: &mut String| {
        if !std::mem::take(&mut opened) {
            out.extend(std::iter::repeat_n(' ', indent));
        }
    };
    match value {
        Value::Object(map) if !map.is_empty() => {
            for (key, item) in sorted(map.iter().collect()) {
                open_line(out);
                *out += &scalar(key);
                let (separator, indent) = match item {
                    Value::Object(map) if !map.is_empty() => (":\n", indent + 2),
                    Value::Array(items) if !items.is_empty() => (":\n", indent),
                    _ => (": ", indent + 2),
                };
                *out += separator;
                node(out, item, indent, false);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                open_line(out);
                *out += "- ";
                node(out, item, indent + 2, true);
            }
        }
        Value::String(text) if text.contains('\n') => block(out, text, indent),
        Value::String(text) => *out += &(scalar(text) + "\n"),
        other => *out += &format!("{other}\n"),
    }
}

fn block(out: &mut String, text: &str, indent: usize) {
    *out += match text {
        _ if text.ends_with("\n\n") || text == "\n" => "|+\n",
        _ if text.ends_with('\n') => "|\n",
        _ => "|-\n",
    };
    for line in text.split_terminator('\n') {
        *out += &format!("{:indent$}{}\n", "", line.replace('\r', "\\r"));
    }
}

fn scalar(text: &str) -> String {
    let needs_quotes = would_be_retyped(text)
        || text.starts_with(|c| "!\"#%&'*,>?@[]`{|} ".contains(c))
        || text.ends_with([' ', ':'])
        || text == "-"
        || text.starts_with("- ")
        || text.contains(": ")
        || text.contains(" #")
        || text.contains(char::is_control);
    if needs_quotes { Value::from(text).to_string() } else { text.into() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn matches_the_emitter_on_ordinary_objects() {
        let value = json!({"a": [{"b": "x\ny\n", "c": [[1], {}]}, "on"], "d": {"e": "--flag=1", "f": []}});
        assert_eq!(write_for_diff(&value), crate::format::yaml::write(&value));
    }
}
