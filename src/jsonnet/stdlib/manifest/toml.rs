//! `std.manifestTomlEx`: a table's plain values, then its tables, each after a blank line.

use serde_json::{Map, Value};

use super::text::{long_number, quoted};

type Text = Result<String, &'static str>;

pub fn write(value: &Value, indent: &str) -> Text {
    table(value.as_object().ok_or("a TOML document must be an object")?, &[], indent)
}

fn table(map: &Map<String, Value>, path: &[String], indent: &str) -> Text {
    let margin = indent.repeat(path.len());
    let mut lines = Vec::new();
    let mut sections = String::new();
    for (name, value) in map {
        let (tables, open, close) = match value {
            Value::Object(_) => (std::slice::from_ref(value), "[", "]"),
            Value::Array(items) if !items.is_empty() && items.iter().all(Value::is_object) => {
                (&items[..], "[[", "]]")
            }
            _ => {
                let entry = format!("{} = {}", key(name), plain(value, Some(indent))?);
                lines.extend(entry.split('\n').map(|line| format!("{margin}{line}")));
                continue;
            }
        };
        let path = [path, &[key(name)]].concat();
        for inner in tables.iter().filter_map(Value::as_object) {
            let end = if inner.is_empty() { "" } else { "\n" };
            sections +=
                &format!("\n\n{margin}{open}{}{close}{end}{}", path.join("."), table(inner, &path, indent)?);
        }
    }
    Ok(lines.join("\n") + &sections)
}

/// Given an indent, an array takes a line for each element. What lies inside it stays on one line.
fn plain(value: &Value, indent: Option<&str>) -> Text {
    Ok(match value {
        Value::Null => return Err("TOML has no null"),
        Value::Bool(flag) => flag.to_string(),
        Value::Number(number) => long_number(number),
        Value::String(text) => quoted(text),
        Value::Array(items) if items.is_empty() => "[]".into(),
        Value::Array(items) => {
            let items = items.iter().map(|item| plain(item, None)).collect::<Result<Vec<_>, _>>()?;
            match indent {
                Some(indent) => format!("[\n{indent}{}\n]", items.join(&format!(",\n{indent}"))),
                None => format!("[ {} ]", items.join(", ")),
            }
        }
        Value::Object(map) => {
            let fields =
                map.iter().map(|(name, item)| plain(item, None).map(|text| key(name) + " = " + &text));
            format!("{{ {} }}", fields.collect::<Result<Vec<_>, _>>()?.join(", "))
        }
    })
}

fn key(name: &str) -> String {
    match name {
        "" => "''".into(),
        _ if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_') => name.into(),
        _ => quoted(name),
    }
}
