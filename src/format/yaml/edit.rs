//! Changes one value in a file that people maintain, and leaves their comments, order and layout alone.

use std::ops::Range;

use granit_parser::{Event, Span, StructureStyle};
use serde_json::Value;

use super::read::{parser, read};
use super::write;
use crate::format::field_path::{FieldPath, Segment};
use crate::format::json;

/// `text` with `key` set to `value` in the map at `path`, whose first step is the document's position.
///
/// Where that cannot be done in place, as through an alias, the data is written afresh.
pub fn with_string(text: &str, path: &FieldPath, key: &str, value: &str) -> Result<String, String> {
    let mut wanted = Value::Array(read(text)?);
    let map = path.lookup_mut(&mut wanted).and_then(Value::as_object_mut).ok_or("it has no such map")?;
    map.insert(key.into(), value.into());
    let documents = json::entries(&wanted);
    let is_right = |edited: &String| read(edited).is_ok_and(|found| found == documents);
    let afresh = || match documents {
        [document] if text.trim_start().starts_with('{') => json::pretty(document, 2) + "\n",
        _ => documents.iter().map(write).collect::<Vec<_>>().join("---\n"),
    };
    let edited = in_place(text, path, key, value).filter(is_right);
    edited.or_else(|| Some(afresh()).filter(is_right)).ok_or("it would not read the same once written".into())
}

/// `text`, which is one map, with `item` at the end of its list `key`. That may be missing or empty.
///
/// Where that cannot be done in place, as in JSON, the data is written afresh.
pub fn with_item(text: &str, key: &str, item: Value) -> Result<String, String> {
    let document_of = |text: &str| read(text).map(|all| all.into_iter().find(|document| !document.is_null()));
    let mut wanted = document_of(text)?.unwrap_or_default();
    if !wanted.is_object() && !wanted.is_null() {
        return Err("it is no map".into());
    }
    let edited = with_lines_of_item(text, key, &item);
    wanted[key] = json::entries(&wanted[key]).iter().cloned().chain([item]).collect();
    let is_right = document_of(&edited).is_ok_and(|found| found.as_ref() == Some(&wanted));
    Ok(if is_right { edited } else { write(&wanted) })
}

/// Adds the lines of `item` to a top-level list in block style. The result must be checked.
fn with_lines_of_item(text: &str, key: &str, item: &Value) -> String {
    let mut lines = Vec::from_iter(text.lines().map(String::from));
    let heading = format!("{key}:");
    let start = lines.iter().position(|line| line.starts_with(&heading)).unwrap_or(lines.len());
    match lines.get_mut(start) {
        Some(line) => *line = line.replacen(": []", ":", 1).replacen(": null", ":", 1),
        None => lines.push(heading),
    }
    let mut end = start + 1;
    let mut indent = None;
    for (number, line) in lines.iter().enumerate().skip(start + 1) {
        let content = line.trim_start();
        if content.is_empty() || content.starts_with('#') {
            continue;
        }
        if !line.starts_with(' ') && !line.starts_with("- ") {
            break;
        }
        indent.get_or_insert(line.len() - content.len());
        end = number + 1;
    }
    let indent = " ".repeat(indent.unwrap_or(0));
    let added = write(&Value::Array(vec![item.clone()]));
    lines.splice(end..end, added.lines().map(|line| format!("{indent}{line}")));
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    lines.join(line_end) + line_end
}

type Events<'a> = [(Event<'a>, Span)];

fn in_place(text: &str, path: &FieldPath, key: &str, value: &str) -> Option<String> {
    let mut events: Vec<_> = parser(text).collect::<Result<_, _>>().ok()?;
    events.retain(|(event, _)| event.is_node() || depth_change(event) != 0);
    let mut steps = path.0.iter();
    let Segment::Index(document) = steps.next()? else { return None };
    let map = steps.try_fold(*nodes(&events).get(*document)?, |node, step| match step {
        Segment::Index(index) => children(node).get(*index).copied(),
        Segment::Key(key) => Some(entry(node, key)?.1),
    })?;
    let is_flow = matches!(map.first()?.0, Event::MappingStart { style: StructureStyle::Flow, .. });
    let quoted = Value::from(value).to_string();
    let is_word = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    let spelt = if is_word && !is_flow { write(&value.into()).trim_end().to_owned() } else { quoted };
    let (replaced, replacement) = match entry(map, key) {
        Some((name, old)) => {
            let after_name = range(name)?.end;
            let colon = after_name + text.get(after_name..)?.find(':')? + 1;
            let end = text.get(..range(old)?.end)?.trim_end().len();
            (colon..end.max(colon), format!(" {spelt}"))
        }
        None => {
            let start = range(children(map).first()?)?.start;
            let above = text.get(..start)?;
            let line = above.rfind('\n').map_or(0, |end| above[..end].trim_end_matches('\r').len());
            let added = if is_flow {
                format!("{key:?}: {spelt}, ")
            } else {
                format!("{key}: {spelt}{}", &above[line..])
            };
            (start..start, added)
        }
    };
    Some([text.get(..replaced.start)?, &replacement, text.get(replaced.end..)?].concat())
}

fn depth_change(event: &Event) -> isize {
    match event {
        Event::MappingStart { .. } | Event::SequenceStart { .. } => 1,
        Event::MappingEnd { .. } | Event::SequenceEnd { .. } => -1,
        _ => 0,
    }
}

/// Splits the events of several nodes in a row.
fn nodes<'e, 'a>(events: &'e Events<'a>) -> Vec<&'e Events<'a>> {
    let mut depth = 0;
    let ends_node = |(event, _): &(Event, Span)| {
        depth += depth_change(event);
        depth == 0
    };
    events.split_inclusive(ends_node).collect()
}

fn children<'e, 'a>(node: &'e Events<'a>) -> Vec<&'e Events<'a>> {
    if let [_, inside @ .., _] = node { nodes(inside) } else { Vec::new() }
}

/// Finds the events of a map entry's key and value. Of two entries with one name, the last counts.
fn entry<'e, 'a>(map: &'e Events<'a>, key: &str) -> Option<(&'e Events<'a>, &'e Events<'a>)> {
    let is_key =
        |name: &Events| matches!(name, [(event, _)] if event.scalar().is_some_and(|(name, _)| name == key));
    children(map).chunks_exact(2).map(|pair| (pair[0], pair[1])).rfind(|(name, _)| is_key(name))
}

fn range(node: &Events) -> Option<Range<usize>> {
    node.first()?.1.byte_range()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn set(text: &str, value: &str) -> Result<String, String> {
        with_string(text, &FieldPath(vec![Segment::Index(0), "m".into()]), "k", value)
    }

    #[rstest]
    #[case::plain(
        "# Zürich\nm:\n  z: on # a\n  k: old # b\nk: old\n",
        "# Zürich\nm:\n  z: on # a\n  k: new # b\nk: old\n"
    )]
    #[case::quoted("m:\n  'k' : \"old\" # b\n", "m:\n  'k' : new # b\n")]
    #[case::folded("m:\n  k: >-\n    old\n\n  z: 1 # b\n", "m:\n  k: new\n\n  z: 1 # b\n")]
    #[case::empty("m:\n  k:\n  z: 1 # b\n", "m:\n  k: new\n  z: 1 # b\n")]
    #[case::absent("m:\n    z: 1 # b\n", "m:\n    k: new\n    z: 1 # b\n")]
    #[case::absent_on_windows("m:\r\n  z: 1\r\n", "m:\r\n  k: new\r\n  z: 1\r\n")]
    #[case::json(r#"{"z":[{}], "m":{"k":"old"}}"#, r#"{"z":[{}], "m":{"k": "new"}}"#)]
    #[case::absent_in_json(r#"{"m": {"z": 1}}"#, r#"{"m": {"k": "new", "z": 1}}"#)]
    #[case::documents("m: {k: old}\n---\nm: {k: old} # b\n", "m: {k: \"new\"}\n---\nm: {k: old} # b\n")]
    #[case::alias("a: &a {k: old}\nm: *a\n", "a:\n  k: old\nm:\n  k: new\n")]
    #[case::anchor("m: &a {k: old}\nz: *a\n", "m:\n  k: new\nz:\n  k: old\n")]
    fn only_the_one_string_changes(#[case] before: &str, #[case] after: &str) {
        assert_eq!(set(before, "new").unwrap(), after);
    }

    #[rstest]
    fn any_string_reads_back(
        #[values("", "123", "no", "-", "a: b # c", "1//x+y=", "\"\n\u{85}é")] value: &str,
    ) {
        let edited = set("m:\n  k: old\n", value).unwrap();
        assert_eq!(read(&edited).unwrap()[0]["m"]["k"], value);
    }

    #[rstest]
    #[case::absent("a: 1 # b", "a: 1 # b\nl:\n- k: new\n")]
    #[case::empty("l: [] # b\r\nz: 1\r\n", "l: # b\r\n- k: new\r\nz: 1\r\n")]
    #[case::indented(
        "l:\n  # a\n  - k: old\n\n# b\nz: 1\n",
        "l:\n  # a\n  - k: old\n  - k: new\n\n# b\nz: 1\n"
    )]
    #[case::json(r#"{"l": [1]}"#, "l:\n- 1\n- k: new\n")]
    fn an_item_is_added_at_the_end_of_its_list(#[case] before: &str, #[case] after: &str) {
        assert_eq!(with_item(before, "l", serde_json::json!({"k": "new"})).unwrap(), after);
    }

    #[test]
    fn a_missing_map_is_an_error() {
        assert_eq!(set("m: 1", "new"), Err("it has no such map".into()));
    }
}
