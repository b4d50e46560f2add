//! Lays a value out byte for byte as go-yaml v3 does, bugs included: libraries hash this text into pod
//! templates. libyaml's emitter cannot be made to indent in this way.

use serde_json::Value;

use super::{order, typing};
use crate::format::yaml::Shortest;
use crate::format::yaml::breaks::is_break;
use crate::format::yaml::marshal::{is_nested, is_retyped};
use crate::format::yaml::page::Sheet;
use crate::format::yaml::string::{self, Quoting};
use crate::format::yaml::write::sorted_by;

const INDENT: usize = 4;

/// One document. Every number is written as a float, which is what Go makes of JSON.
pub fn write(value: &Value) -> String {
    let mut page = Sheet::new();
    node(&mut page, value, if is_nested(value) { 0 } else { INDENT });
    page.finish()
}

/// `indent` is the column of the value's entries, or of its further lines.
fn node(page: &mut Sheet, value: &Value, indent: usize) {
    match value {
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                page.mark("- ", indent);
                node(page, item, indent + 2);
            }
        }
        Value::Object(map) if !map.is_empty() => {
            for (key, item) in sorted_by(map.iter().collect(), order::compare) {
                entry(page, key, item, indent);
            }
        }
        Value::String(text) => scalar(page, text, indent),
        Value::Number(number) => page.put(&Shortest::of(number.as_f64().unwrap_or_default()).general()),
        other => page.put(&other.to_string()),
    }
}

fn entry(page: &mut Sheet, key: &str, value: &Value, indent: usize) {
    let deeper = (indent + 1).next_multiple_of(INDENT);
    if string::is_simple_key(key) {
        page.move_to(indent);
        scalar(page, key, deeper);
        page.put(if is_nested(value) { ":" } else { ": " });
    } else {
        page.mark("? ", indent);
        scalar(page, key, deeper);
        page.mark(": ", indent);
    }
    node(page, value, deeper);
}

fn scalar(page: &mut Sheet, text: &str, indent: usize) {
    match string::form(text, needs_double_quotes) {
        Quoting::Plain => page.put(text),
        Quoting::DoubleQuoted => page.put(&format!("\"{}\"", string::escaped(text))),
        Quoting::SingleQuoted => {
            page.put("'");
            page.lines(&text.replace('\'', "''"), indent, Sheet::put);
            page.put("'");
        }
        Quoting::Block => {
            // The digit is 4 even where the block is indented by 2.
            page.put(&string::block_header(text, INDENT));
            // A break that starts the text also serves to end the header, and so is lost.
            if !text.starts_with(is_break) {
                page.end_line('\n');
            }
            page.lines(text, indent, Sheet::put);
        }
    }
}

/// What v2 would retype stays quoted, for the sake of older readers.
fn needs_double_quotes(text: &str) -> bool {
    typing::odd_integer(text).map_or_else(|| is_retyped(text), |(name, _)| name != "str")
}
