//! `std.manifestJsonEx`. An empty array or object still takes its two line breaks.

use serde_json::Value;

use super::text::{push_quoted, short_number};

pub struct JsonLayout<'a> {
    pub indent: &'a str,
    pub newline: &'a str,
    pub colon: &'a str,
}

impl JsonLayout<'_> {
    pub fn write(&self, value: &Value) -> String {
        let mut out = String::new();
        self.node(&mut out, value, 0);
        out
    }

    fn node(&self, out: &mut String, value: &Value, depth: usize) {
        match value {
            Value::String(text) => string(out, text),
            Value::Number(number) => *out += &short_number(number),
            Value::Array(items) => self.block(out, ["[", "]"], items.iter().map(|item| (None, item)), depth),
            Value::Object(map) => {
                self.block(out, ["{", "}"], map.iter().map(|(key, item)| (Some(key), item)), depth)
            }
            other => *out += &other.to_string(),
        }
    }

    fn block<'v>(
        &self,
        out: &mut String,
        [open, close]: [&str; 2],
        entries: impl Iterator<Item = (Option<&'v String>, &'v Value)>,
        depth: usize,
    ) {
        out.extend([open, self.newline]);
        for (index, (key, item)) in entries.enumerate() {
            if index > 0 {
                out.extend([",", self.newline]);
            }
            out.extend(std::iter::repeat_n(self.indent, depth + 1));
            if let Some(key) = key {
                string(out, key);
                *out += self.colon;
            }
            self.node(out, item, depth + 1);
        }
        *out += self.newline;
        out.extend(std::iter::repeat_n(self.indent, depth).chain([close]));
    }
}

fn string(out: &mut String, text: &str) {
    push_quoted(out, text, |c| matches!(c, ..' ' | '\u{2028}' | '\u{2029}'));
}
