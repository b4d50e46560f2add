//! Builds JSON values from the parser's events, with anchors, merge keys and tags.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use granit_parser::{Event, Options, Parser, ScalarStyle, StrInput, Tag};
use serde_json::{Map, Value};

use super::breaks::{self, Source, UNICODE_BREAKS};
use super::scalar::{self, Plain};
use super::{Flavour, Shortest, v3};
use crate::format::json;

/// The memory that anchors and aliases may copy, in all.
const ALIAS_BUDGET: usize = 128 << 20;

/// Every document in `text`. An empty one is null. Errors give the line and never quote it.
pub fn read(text: &str) -> Result<Vec<Value>, String> {
    read_by(Flavour::Kubectl, text)
}

pub fn read_by(rules: Flavour, text: &str) -> Result<Vec<Value>, String> {
    if rules == Flavour::Kubectl && !text.is_ascii() && text.contains(UNICODE_BREAKS) {
        breaks::refuse_hidden_marker(text)?;
        // kubectl ends the last line with a newline, even if another kind of break is there.
        if !text.ends_with('\n') {
            return read_part(rules, &format!("{text}\n"), 0, &mut 0);
        }
    }
    read_part(rules, text, 0, &mut 0)
}

/// Reads a part of a stream that starts after `lines_above` lines. The parts share one alias budget.
pub(super) fn read_part(
    rules: Flavour,
    text: &str,
    lines_above: usize,
    copied: &mut usize,
) -> Result<Vec<Value>, String> {
    let source = &Source::of(text);
    let parser = parser_by(rules, &source.text);
    let mut reader = Reader { rules, source, parser, line: 1, anchors: HashMap::new(), copied: *copied };
    let documents = reader.documents().map_err(|cause| {
        // These characters are invisible, so nobody would guess at them.
        let hint = source.last_break(reader.line).map(|(character, line)| {
            format!("; {} on line {} is a line break in YAML", breaks::name(character), lines_above + line)
        });
        format!("line {}: {cause}{}", lines_above + source.line(reader.line), hint.unwrap_or_default())
    });
    *copied = reader.copied;
    documents
}

pub(super) fn parser(text: &str) -> Parser<'_, StrInput<'_>> {
    parser_by(Flavour::Kubectl, text)
}

fn parser_by(rules: Flavour, text: &str) -> Parser<'_, StrInput<'_>> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    // go-yaml takes nothing in column 1 for part of a block, even of one that is a whole document.
    options.block_scalar_indent_at_least_one = true;
    // kubectl supplies a last newline before go-yaml sees the text. Tanka does not.
    options.block_scalar_eof_without_line_feed = rules == Flavour::Tanka;
    Parser::new_from_str_with_options(text, options)
}

pub(super) struct Reader<'a> {
    rules: Flavour,
    source: &'a Source<'a>,
    parser: Parser<'a, StrInput<'a>>,
    line: usize,
    anchors: HashMap<usize, Value>,
    copied: usize,
}

impl<'a> Reader<'a> {
    pub(super) fn next(&mut self) -> Result<Event<'a>, String> {
        match self.parser.next_event() {
            Some(Ok((mut event, span))) => {
                self.line = span.start.line();
                self.source.restore(&mut event, span)?;
                Ok(event)
            }
            Some(Err(error)) => {
                self.line = error.marker().line();
                Err(error.info())
            }
            None => Err("the text ends too early".into()),
        }
    }

    fn documents(&mut self) -> Result<Vec<Value>, String> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                Event::StreamEnd { .. } => return Ok(documents),
                event if event.is_node() => documents.push(self.node(event, 0)?),
                _ => {}
            }
        }
    }

    pub(super) fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Value, String> {
        if depth > json::MAX_DEPTH {
            return Err(json::too_deep());
        }
        let anchor = event.anchor_id();
        let value = match event {
            Event::Scalar { value, style, tag, .. } => match self.rules {
                Flavour::Kubectl => scalar(&value, style, tag.as_deref())?,
                Flavour::Tanka => v3::resolve(&value, style, tag.as_deref())?.1,
            },
            Event::SequenceStart { .. } => self.sequence(depth)?,
            Event::MappingStart { .. } => match self.rules {
                Flavour::Kubectl => self.mapping(depth)?,
                Flavour::Tanka => v3::mapping(self, depth)?,
            },
            Event::Alias { anchor_id, .. } => {
                let target = self.anchors.get(&anchor_id).ok_or("an alias lies inside its own anchor")?;
                return copy(target, depth, &mut self.copied);
            }
            _ => return Err("a value is missing".into()),
        };
        if let Some(id) = anchor {
            self.anchors.insert(id, copy(&value, depth, &mut self.copied)?);
        }
        Ok(value)
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, String> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(items.into()),
                event => items.push(self.node(event, depth + 1)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, String> {
        let mut map = Map::new();
        loop {
            let event = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                return Ok(map.into());
            }
            let key = match event.scalar() {
                Some(("<<", ScalarStyle::Plain { .. })) => None,
                _ => Some(key_text(self.node(event, depth + 1)?)?),
            };
            let event = self.next()?;
            let value = self.node(event, depth + 1)?;
            match key {
                Some(key) => {
                    map.insert(key, value);
                }
                None => merge(&mut map, value)?,
            }
        }
    }
}

/// As in go-yaml, a merge overrides the keys above it, and the first of several maps wins.
pub(super) fn merge(map: &mut Map<String, Value>, source: Value) -> Result<(), String> {
    match source {
        Value::Object(entries) => map.extend(entries),
        Value::Array(sources) => sources.into_iter().rev().try_for_each(|source| merge(map, source))?,
        _ => return Err("`<<` needs a map or a list of maps".into()),
    }
    Ok(())
}

fn copy(value: &Value, depth: usize, copied: &mut usize) -> Result<Value, String> {
    charge(value, depth, copied)?;
    Ok(value.clone())
}

fn charge(value: &Value, depth: usize, copied: &mut usize) -> Result<(), String> {
    const MAP_BYTES: usize = 640;
    *copied += size_of::<Value>();
    match value {
        _ if depth > json::MAX_DEPTH => return Err(json::too_deep()),
        _ if *copied > ALIAS_BUDGET => {
            return Err(format!("aliases expand past the limit of {} MiB", ALIAS_BUDGET >> 20));
        }
        Value::String(text) => *copied += text.len(),
        Value::Array(items) => items.iter().try_for_each(|item| charge(item, depth + 1, copied))?,
        Value::Object(map) => {
            *copied += MAP_BYTES + map.keys().map(String::len).sum::<usize>();
            map.values().try_for_each(|item| charge(item, depth + 1, copied))?;
        }
        _ => {}
    }
    Ok(())
}

fn key_text(key: Value) -> Result<String, String> {
    match key {
        Value::String(text) => Ok(text),
        // kubectl prints a fractional key at single precision.
        Value::Number(n) if n.is_f64() => Ok(match n.as_f64().unwrap_or_default() as f32 {
            f32::INFINITY => ".inf".into(),
            f32::NEG_INFINITY => "-.inf".into(),
            n => Shortest::of(n).general(),
        }),
        Value::Number(_) | Value::Bool(_) => Ok(key.to_string()),
        Value::Object(_) => Err("a key is a map; is this an unrendered `{{ template }}`?".into()),
        other => Err(format!("a key cannot be {}", json::describe(&other))),
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, String> {
    let type_name = match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")) {
        None if matches!(style, ScalarStyle::Plain { .. }) => None,
        Some(Some(name)) if ["int", "float", "bool", "null"].contains(&&*name) => Some(name),
        Some(Some(name)) if name == "binary" => {
            let bytes = BASE64_STANDARD.decode(text.replace(char::is_whitespace, ""));
            let bytes = bytes.map_err(|_| "a !!binary value is not base64")?;
            return Ok(String::from_utf8_lossy(&bytes).into());
        }
        _ => return Ok(text.into()),
    };
    match (type_name.as_deref(), scalar::resolve(text)) {
        (_, Plain::NotFinite) => Err(scalar::NOT_FINITE.into()),
        (None, Plain::Text) => Ok(text.into()),
        (None, Plain::Typed(value))
        | (Some("int" | "float"), Plain::Typed(value @ Value::Number(_)))
        | (Some("bool"), Plain::Typed(value @ Value::Bool(_)))
        | (Some("null"), Plain::Typed(value @ Value::Null)) => Ok(value),
        (Some(name), _) => Err(format!("the value is not a !!{name}")),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("", json!([]))]
    #[case("# title\n---\n---\na: 1\n---\n", json!([null, {"a": 1}, null]))]
    #[case("a: |\r\n  x\r\n  y\r\n", json!([{"a": "x\ny\n"}]))]
    #[case("a: |\n  x", json!([{"a": "x\n"}]))]
    #[case("|\n# a comment", json!([""]))]
    #[case("[yes, 'yes', !!str 1, !!int '1', !Ref x, !!binary aGk=]", json!([[true, "yes", "1", 1, "x", "hi"]]))]
    #[case("{on: 1, 0x10: 2, 1.5: 3, '<<': 4}", json!([{"true": 1, "16": 2, "1.5": 3, "<<": 4}]))]
    #[case("{2097152.25: 1, 1e40: 2}", json!([{"2.0971522e+06": 1, ".inf": 2}]))]
    #[case("a: 1\na: 2\nb:\nc: !!str\n", json!([{"a": 2, "b": null, "c": ""}]))]
    #[case("[&x {a: 1}, {<<: *x, a: 2}, {a: 2, <<: *x}]", json!([[{"a": 1}, {"a": 2}, {"a": 1}]]))]
    #[case("{<<: [{a: 1}, {a: 2, b: 2}]}", json!([{"a": 1, "b": 2}]))]
    fn reads_as_kubectl_does(#[case] text: &str, #[case] documents: Value) {
        assert_eq!(Value::from(read(text).unwrap()), documents);
    }

    #[rstest]
    #[case("a: 1\nb: .inf", "line 2: JSON has no infinity")]
    #[case("a: &a [*a]", "inside its own anchor")]
    #[case("a: {{ .Values.a }}", "unrendered")]
    #[case("a: !!int x", "not a !!int")]
    #[case("a:\n  b: 1\n c: 2", "line 3")]
    #[case(&("[".repeat(150) + &"]".repeat(150)), "limit of 100")]
    fn names_the_cause(#[case] text: &str, #[case] cause: &str) {
        let error = read(text).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }

    #[test]
    fn refuses_an_alias_bomb() {
        let levels = (1..60).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1));
        let text = "a0: &a0 [x, x]\n".to_owned() + &levels.collect::<String>();
        assert!(read(&text).unwrap_err().contains("aliases expand past the limit"));
    }
}
