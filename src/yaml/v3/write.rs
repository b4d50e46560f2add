//! Lays a value out byte for byte as go-yaml v3 does, faults included: libraries hash this text into
//! pod templates. libyaml's emitter cannot be made to indent in this way.

use serde_json::Value;

use super::order;
use super::string::{self, Form, is_break};
use crate::yaml::Shortest;
use crate::yaml::write::sorted_by;

const INDENT: usize = 4;
/// A longer key goes on a line of its own, after `?`.
const MAX_KEY_BYTES: usize = 128;

/// One document. Every number is written as a float, which is what Go makes of JSON.
pub fn write(value: &Value) -> String {
    let mut page = Page { text: String::new(), margin: Some(0) };
    page.node(value, if is_nested(value) { 0 } else { INDENT });
    page.move_to(0);
    page.text
}

fn is_nested(value: &Value) -> bool {
    match value {
        Value::Array(items) => !items.is_empty(),
        Value::Object(map) => !map.is_empty(),
        _ => false,
    }
}

struct Page {
    text: String,
    /// The width of the last line, for as long as it holds only spaces and the marks `-`, `?` and `:`.
    margin: Option<usize>,
}

impl Page {
    fn put(&mut self, text: &str) {
        self.text += text;
        self.margin = None;
    }

    /// Goes to a column: on this line if nothing is in the way, or else on a new one.
    fn move_to(&mut self, column: usize) {
        let width = self.margin.filter(|width| *width <= column);
        if width.is_none() {
            self.text.push('\n');
        }
        self.text.extend(std::iter::repeat_n(' ', column - width.unwrap_or(0)));
        self.margin = Some(column);
    }

    fn mark(&mut self, mark: &str, column: usize) {
        self.move_to(column);
        self.text += mark;
        self.margin = Some(column + mark.len());
    }

    /// `indent` is the column of the value's entries, or of its further lines.
    fn node(&mut self, value: &Value, indent: usize) {
        match value {
            Value::Array(items) if !items.is_empty() => {
                for item in items {
                    self.mark("- ", indent);
                    self.node(item, indent + 2);
                }
            }
            Value::Object(map) if !map.is_empty() => {
                for (key, item) in sorted_by(map.iter().collect(), order::compare) {
                    self.entry(key, item, indent);
                }
            }
            Value::String(text) => self.string(text, indent),
            Value::Number(number) => self.put(&Shortest::of(number.as_f64().unwrap_or_default()).general()),
            other => self.put(&other.to_string()),
        }
    }

    fn entry(&mut self, key: &str, value: &Value, indent: usize) {
        let deeper = (indent + 1).next_multiple_of(INDENT);
        if key.len() > MAX_KEY_BYTES || key.contains(is_break) {
            self.mark("? ", indent);
            self.string(key, deeper);
            self.mark(": ", indent);
        } else {
            self.move_to(indent);
            self.string(key, deeper);
            self.put(if is_nested(value) { ":" } else { ": " });
        }
        self.node(value, deeper);
    }

    fn string(&mut self, text: &str, indent: usize) {
        match string::form(text) {
            Form::Plain => self.put(text),
            Form::DoubleQuoted => self.put(&string::double_quoted(text)),
            Form::SingleQuoted => {
                self.put("'");
                self.lines(&text.replace('\'', "''"), indent);
                self.put("'");
            }
            Form::Block => {
                // The digit is 4 even where the block is indented by 2.
                self.put(if text.starts_with(|c| c == ' ' || is_break(c)) { "|4" } else { "|" });
                self.put(match text.strip_suffix(is_break) {
                    None => "-",
                    Some(rest) if rest.is_empty() || rest.ends_with(is_break) => "+",
                    Some(_) => "",
                });
                // A break that starts the text also serves to end the header, and so is lost.
                if !text.starts_with(is_break) {
                    self.move_to(indent);
                }
                self.lines(text, indent);
            }
        }
    }

    fn lines(&mut self, text: &str, indent: usize) {
        for line in text.split_inclusive(is_break) {
            if self.margin.is_some() && !line.starts_with(is_break) {
                self.move_to(indent);
            }
            self.text += line;
            self.margin = line.ends_with(is_break).then_some(0);
        }
    }
}
