//! JSON as Kubernetes' Go tools read and write it.

use serde::de::IgnoredAny;
use serde_json::{Number, Value};

use crate::format::yaml::Shortest;

/// The deepest nesting of a rendered value. The largest public CRDs reach about half of this.
pub const MAX_DEPTH: usize = 100;

/// Whole numbers become integers, as they do on their way through the API server.
pub fn number(value: f64) -> Value {
    if value.fract() == 0.0 && value.abs() < i64::MAX as f64 {
        Value::from(value as i64)
    } else {
        Value::from(value)
    }
}

/// The values in a stream, set apart by nothing or by `---` lines as `show` prints them.
pub fn read(text: &str) -> Result<Vec<Value>, String> {
    let lines: Vec<_> = text.lines().map(|line| if line.trim_end() == "---" { "" } else { line }).collect();
    serde_json::Deserializer::from_str(&lines.join("\n"))
        .into_iter()
        .map(|document| {
            let mut value = document.map_err(|error| explain(&error, &lines))?;
            normalise(&mut value, 0)?;
            Ok(value)
        })
        .collect()
}

/// Names what people and chat programs commonly put around JSON. It never quotes the text.
fn explain(error: &serde_json::Error, lines: &[&str]) -> String {
    // Prose often comes before a fence, so the parser may have stopped short of it.
    let is_fence = |line: &&str| ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence));
    if let Some(index) = lines.iter().position(is_fence) {
        return format!("line {}: a Markdown code fence is not JSON; keep only what it encloses", index + 1);
    }
    if comment_at(error, lines).is_some() {
        return format!(
            "line {}: JSON has no comments; remove this one, or make the file .jsonnet",
            error.line()
        );
    }
    error.to_string()
}

/// What opens the comment at which the parser stopped, if it stopped at one.
fn comment_at(error: &serde_json::Error, lines: &[&str]) -> Option<&'static str> {
    let line = lines.get(error.line().saturating_sub(1))?;
    let (before, rest) = line.split_at_checked(error.column().saturating_sub(1))?;
    let is_in_string = before.replace(r"\\", "").replace(r#"\""#, "").matches('"').count() % 2 == 1;
    ["//", "/*", "#"].into_iter().find(|start| !is_in_string && rest.starts_with(start))
}

/// Whether `text` is JSON up to a comment that YAML would take for data.
pub fn has_slash_comment(text: &str) -> bool {
    let error = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>().find_map(Result::err);
    let lines: Vec<_> = text.lines().collect();
    error.and_then(|error| comment_at(&error, &lines)).is_some_and(|start| start != "#")
}

fn normalise(value: &mut Value, depth: usize) -> Result<(), String> {
    match value {
        _ if depth > MAX_DEPTH => return Err(too_deep()),
        Value::Number(n) if n.is_f64() => *value = number(n.as_f64().unwrap_or_default()),
        Value::Array(items) => items.iter_mut().try_for_each(|item| normalise(item, depth + 1))?,
        Value::Object(map) => map.values_mut().try_for_each(|item| normalise(item, depth + 1))?,
        _ => {}
    }
    Ok(())
}

pub fn too_deep() -> String {
    format!("values are nested deeper than the limit of {MAX_DEPTH}")
}

/// "a string", "a list" and so on, for errors that must not quote the value.
pub fn describe(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}

/// The entries of a list, or none for any other value.
pub fn entries(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string's text, or nothing for any other value.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The text of a string or a number.
pub fn scalar_text(leaf: &Value) -> Option<String> {
    leaf.as_str().map(String::from).or_else(|| leaf.as_number().map(ToString::to_string))
}

/// What Go's `MarshalIndent` gives, and a final newline.
pub fn pretty(value: &Value, indent: usize) -> String {
    let mut out = String::new();
    write(&mut out, value, &" ".repeat(indent), 0);
    out + "\n"
}

fn write(out: &mut String, value: &Value, indent: &str, depth: usize) {
    let start_line = |out: &mut String, first: bool, depth: usize| {
        *out += if first { "\n" } else { ",\n" };
        (0..depth).for_each(|_| *out += indent);
    };
    match value {
        Value::String(text) => write_string(out, text),
        Value::Number(number) => *out += &go_number(number),
        Value::Array(items) if !items.is_empty() => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                start_line(out, index == 0, depth + 1);
                write(out, item, indent, depth + 1);
            }
            start_line(out, true, depth);
            out.push(']');
        }
        Value::Object(map) if !map.is_empty() => {
            out.push('{');
            for (index, (key, item)) in map.iter().enumerate() {
                start_line(out, index == 0, depth + 1);
                write_string(out, key);
                *out += ": ";
                write(out, item, indent, depth + 1);
            }
            start_line(out, true, depth);
            out.push('}');
        }
        other => *out += &other.to_string(),
    }
}

/// What Go's `Indent` gives for valid JSON, and a final newline. Key order and spelling stay.
pub fn reindent(text: &str, indent: usize) -> String {
    let mut out = String::new();
    let mut depth = 0_usize;
    let start_line = |out: &mut String, depth: usize| {
        out.push('\n');
        out.extend(std::iter::repeat_n(' ', depth * indent));
    };
    let mut in_string = false;
    let mut escaped = false;
    let mut just_opened = false;
    for c in text.chars() {
        if in_string {
            in_string = escaped || c != '"';
            escaped = !escaped && c == '\\';
            out.push(c);
            continue;
        }
        match (c, just_opened) {
            _ if c.is_whitespace() => continue,
            (']' | '}', true) => {}
            (']' | '}', false) => {
                depth = depth.saturating_sub(1);
                start_line(&mut out, depth);
            }
            (_, true) => {
                depth += 1;
                start_line(&mut out, depth);
            }
            _ => {}
        }
        out.push(c);
        in_string = c == '"';
        just_opened = c == '[' || c == '{';
        match c {
            ',' => start_line(&mut out, depth),
            ':' => out.push(' '),
            _ => {}
        }
    }
    out + "\n"
}

fn write_string(out: &mut String, text: &str) {
    for c in Value::from(text).to_string().chars() {
        match c {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => *out += &format!("\\u{:04x}", c as u32),
            _ => out.push(c),
        }
    }
}

/// The size of `value` as JSON.
pub fn weight(value: &Value) -> usize {
    struct Counter(usize);
    impl std::io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter(0);
    serde_json::to_writer(&mut counter, value).map_or(0, |()| counter.0)
}

pub fn go_number(number: &Number) -> String {
    let float = if number.is_f64() { number.as_f64() } else { None };
    match float.map(Shortest::of) {
        Some(float) if (-6..21).contains(&float.power) => float.decimal(),
        Some(float) => format!("{}e{:+}", float.mantissa(), float.power),
        None => number.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_streams_and_whole_floats() {
        let values = read("{\"a\": 1.0}\r\n---\r\n[1e3, 9007199254740993] {}").unwrap();
        assert_eq!(values, [json!({"a": 1}), json!([1000, 9007199254740993_i64]), json!({})]);
    }

    #[rstest]
    #[case("// hunter2\n{}", "line 1: JSON has no comments")]
    #[case("{\r\n\"é\\\"\\\\\": 1, /* hunter2 */ \"b\": 2}", "line 2: JSON has no comments")]
    #[case("{}\n---\n[1# hunter2\n]", "line 3: JSON has no comments")]
    #[case("{\"a\": \"http://b\"}\n\n#", "line 3: JSON has no comments")]
    #[case("1// hunter2", "line 1: JSON has no comments")]
    #[case("```json\n{\"a\": \"hunter2\"}\n```", "line 1: a Markdown code fence")]
    #[case("Here is hunter2:\n\n  ~~~\n{}\n  ~~~", "line 3: a Markdown code fence")]
    #[case("{\"a\": http://hunter2}", "expected value at line 1")]
    #[case("{\"a\": \"hunter2\\#\"}", "invalid escape at line 1")]
    #[case("{\"a\": \"hunter2#", "EOF while parsing")]
    fn names_a_comment_or_a_fence_without_quoting_it(#[case] text: &str, #[case] start: &str) {
        let error = read(text).unwrap_err();
        assert!(error.starts_with(start) && !error.contains("hunter2"), "{error}");
    }

    proptest! {
        #![proptest_config(crate::base::seeded::cases(500))]

        #[test]
        fn finds_a_comment_after_any_string(text in r#"[/*#`"\\é\n]{0,8}"#, comment in r"//|/\*|#") {
            let value = Value::from(text);
            prop_assert_eq!(read(&format!("[\n{value}]")), Ok(vec![json!([value])]));
            let error = read(&format!("[\n{value}{comment}\n]")).unwrap_err();
            prop_assert!(error.starts_with("line 2: JSON has no comments"), "{error}");
        }
    }

    #[test]
    fn writes_as_go_does() {
        let value = json!({"a": [0.00001, 1e-7, 1e21], "b": "<&>", "c": {}});
        let wanted = "{\n \"a\": [\n  0.00001,\n  1e-7,\n  1e+21\n ],\n \"b\": \"\\u003c\\u0026\\u003e\",\n \"c\": {}\n}\n";
        assert_eq!(pretty(&value, 1), wanted);
    }

    #[test]
    fn refuses_deep_nesting() {
        assert_eq!(read(&("[".repeat(110) + &"]".repeat(110))), Err(too_deep()));
    }
}
