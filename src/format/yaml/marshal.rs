//! YAML byte for byte as kubecfg's `manifestYaml` writes it, which is by way of JSON and go-yaml v2.
//! It quotes only what go-yaml itself would retype, where [`super::write`] allows for other readers.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Number, Value};

use super::page::Sheet;
use super::scalar::{self, Plain};
use super::string::{self, Quoting};
use super::write::sorted;
use super::{Shortest, fold, timestamp};
use crate::format::json;

const INDENT: usize = 2;
/// A line is folded at the first space beyond this column.
const WIDTH: usize = 80;

/// How a value reaches go-yaml.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    ThroughJson,
    /// The value goes straight to go-yaml, so every number is a float.
    Straight,
}

pub fn marshal(value: &Value) -> String {
    written(value, Way::ThroughJson)
}

/// Writes a value as Tanka writes an object to a file.
pub fn marshal_as_tanka(value: &Value) -> String {
    written(value, Way::Straight)
}

fn written(value: &Value, way: Way) -> String {
    let mut page = Sheet::new();
    node(&mut page, value, if is_nested(value) { 0 } else { INDENT }, way);
    page.finish()
}

pub(super) fn is_nested(value: &Value) -> bool {
    match value {
        Value::Array(items) => !items.is_empty(),
        Value::Object(map) => !map.is_empty(),
        _ => false,
    }
}

/// `indent` is the column of the value's entries, or of its further lines.
fn node(page: &mut Sheet, value: &Value, indent: usize, way: Way) {
    match value {
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                page.mark("- ", indent);
                node(page, item, indent + INDENT, way);
            }
        }
        Value::Object(map) if !map.is_empty() => {
            for (key, item) in sorted(map.iter().collect()) {
                entry(page, key, item, indent, way);
            }
        }
        // Go's JSON leaves U+0085 bare, so go-yaml folds it as it would a newline.
        Value::String(text) if way == Way::ThroughJson && text.contains('\u{85}') => {
            scalar(page, &fold::at_next_lines(text), indent, WIDTH);
        }
        Value::String(text) => scalar(page, text, indent, WIDTH),
        Value::Number(number) if way == Way::ThroughJson => page.put(&reread(number)),
        Value::Number(number) => page.put(&Shortest::of(number.as_f64().unwrap_or_default()).general()),
        other => page.put(&other.to_string()),
    }
}

fn entry(page: &mut Sheet, key: &str, value: &Value, indent: usize, way: Way) {
    let deeper = indent + INDENT;
    if string::is_simple_key(key) {
        page.move_to(indent);
        scalar(page, key, deeper, usize::MAX);
        page.put(if is_nested(value) { ":" } else { ": " });
        node(page, value, if value.is_array() { indent } else { deeper }, way);
    } else {
        page.mark("? ", indent);
        scalar(page, key, deeper, WIDTH);
        page.mark(": ", indent);
        node(page, value, deeper, way);
    }
}

/// On the way through JSON, a whole number becomes an integer if it fits in 64 bits.
fn reread(number: &Number) -> String {
    match scalar::resolve(&json::go_number(number)) {
        Plain::Typed(Value::Number(whole)) if !whole.is_f64() => whole.to_string(),
        _ => Shortest::of(number.as_f64().unwrap_or_default()).general(),
    }
}

fn scalar(page: &mut Sheet, text: &str, indent: usize, width: usize) {
    // Unlike v3, v2 puts no tab in a block.
    match if text.contains('\t') { Quoting::DoubleQuoted } else { string::form(text, is_retyped) } {
        Quoting::Plain => words(page, text, indent, width, None),
        Quoting::DoubleQuoted => {
            page.put("\"");
            words(page, &string::escaped(text), indent, width, Some("\\"));
            page.put("\"");
        }
        Quoting::SingleQuoted => {
            page.put("'");
            page.lines(&text.replace('\'', "''"), indent, |page, line| {
                words(page, line, indent, width, None)
            });
            page.put("'");
        }
        Quoting::Block => {
            page.put(&string::block_header(text, INDENT));
            page.end_line('\n');
            page.lines(text, indent, Sheet::put);
        }
    }
}

/// Folds `text` at spaces. A new line may start with another space only if there is an `escape` for it.
fn words(page: &mut Sheet, text: &str, indent: usize, width: usize, escape: Option<&str>) {
    let mut written = 0;
    for (at, _) in text.match_indices(' ') {
        page.put(&text[written..at]);
        written = at;
        let before = &text[..at];
        let after = &text[at + 1..];
        let follows_a_word = !before.is_empty() && !before.ends_with(' ') && !after.is_empty();
        let lead = if after.starts_with(' ') { escape } else { Some("") };
        if let Some(lead) = lead
            && follows_a_word
            && page.column() > width
        {
            page.move_to(indent);
            page.put(lead);
            written += 1;
        }
    }
    page.put(&text[written..]);
}

/// Whether go-yaml quotes this string, lest it be read as another type.
pub(super) fn is_retyped(text: &str) -> bool {
    static BASE_60: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?$").expect("a fixed pattern")
    });
    scalar::resolve(text) != Plain::Text
        || scalar::starts_like_a_number(text)
            && (BASE_60.is_match(text) || timestamp::to_rfc_3339(text).is_some())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case(json!([1e6, 1e19, 1e20, -0.0, 1234567.5]), "- 1000000\n- 10000000000000000000\n- 1e+20\n- 0\n- 1.2345675e+06\n")]
    #[case(json!(["=", "<<", "1e999", "2023-02-29"]), "- =\n- <<\n- 1e999\n- 2023-02-29\n")]
    #[case(json!(["on", "1:30", "2024-02-29"]), "- \"on\"\n- \"1:30\"\n- \"2024-02-29\"\n")]
    #[case(json!({"😀": "é\n🚀", "a": "\\x0E\\uFFFF"}), "\"\\U0001F600\": \"é\\n\\U0001F680\"\na: \\x0E\\uFFFF\n")]
    #[case::a_tie(json!(701646454405997.0 + 0.25), "7.016464544059972e+14\n")]
    #[case::next_lines(json!(["a \u{85} b", "a\u{85} \u{85}b", "\t\u{85}\n"]), "- a b\n- |-\n  a\n  b\n- \"\\t \\n\"\n")]
    #[case::separators(json!(["a\u{2028}b\u{2029}", "a\n\u{2028}b", "a \u{2028}"]), "- 'a\u{2028}  b\u{2029}'\n- |-\n  a\n\u{2028}  b\n- \"a \\L\"\n")]
    #[case::marks(json!(["\u{feff}a é", "a \u{feff}"]), "- \"\\uFEFF\\x61\\x20\\xE9\"\n- \"a \\uFEFF\"\n")]
    #[case::complex_key(json!({"a\nb": [1, 2]}), "? |-\n  a\n  b\n: - 1\n  - 2\n")]
    #[case::folds(json!("a".repeat(81) + "  b c"), &("a".repeat(81) + "  b\n  c\n"))]
    #[case::folds_in_quotes(json!("a".repeat(81) + "  b\t"), &format!("\"{}\n  \\ b\\t\"\n", "a".repeat(81)))]
    fn writes_as_go_yaml_does(#[case] value: Value, #[case] text: &str) {
        assert_eq!(marshal(&value), text);
    }

    proptest! {
        #![proptest_config(crate::base::seeded::cases(1000))]

        #[test]
        fn reads_back_the_same(text in "[a' \n\u{2028}\u{2029}]{0,8}|[aé \u{feff}]{0,9}|[a ']{70,200}") {
            let value = json!({"a": [{&text: text}], "z": 0});
            prop_assert_eq!(crate::format::yaml::read(&marshal(&value)), Ok(vec![value]));
        }
    }
}
