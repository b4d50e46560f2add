//! Prints JSON values as YAML, laid out as kubecfg lays them out.

use std::cmp::Ordering;
use std::sync::LazyLock;

use libyaml_safer::{Emitter, Encoding, Event, MappingStyle, ScalarStyle, SequenceStyle};
use regex::Regex;
use serde_json::Value;

use super::Shortest;
use super::breaks::UNICODE_BREAKS;
use super::scalar::{self, Plain};

/// One document, without a `---` line, that YAML 1.1 and 1.2 both read back as `value`.
pub fn write(value: &Value) -> String {
    let mut out = Vec::new();
    let mut emitter = Emitter::new();
    emitter.set_output_string(&mut out);
    emitter.set_unicode(true);
    emitter.set_width(80);
    let mut emit = |event| emitter.emit(event).expect("well-formed events are written to memory");
    emit(Event::stream_start(Encoding::Utf8));
    emit(Event::document_start(None, &[], true));
    node(value, &mut emit);
    emit(Event::document_end(true));
    drop(emitter);
    String::from_utf8_lossy(&out).into_owned()
}

fn node(value: &Value, emit: &mut impl FnMut(Event)) {
    match value {
        Value::String(text) => emit(string(text)),
        Value::Array(items) => {
            emit(Event::sequence_start(None, None, true, SequenceStyle::Block));
            items.iter().for_each(|item| node(item, emit));
            emit(Event::sequence_end());
        }
        Value::Object(map) => {
            emit(Event::mapping_start(None, None, true, MappingStyle::Block));
            for (key, item) in sorted(map.iter().collect()) {
                emit(string(key));
                node(item, emit);
            }
            emit(Event::mapping_end());
        }
        Value::Number(n) if n.is_f64() => {
            emit(styled(&Shortest::of(n.as_f64().unwrap_or_default()).general(), ScalarStyle::Plain));
        }
        other => emit(styled(&other.to_string(), ScalarStyle::Plain)),
    }
}

fn styled(text: &str, style: ScalarStyle) -> Event {
    Event::scalar(None, None, text, true, true, style)
}

fn string(text: &str) -> Event {
    // YAML 1.1 and 1.2 disagree on whether these break a line, so they must be escaped.
    let style = if text.contains(UNICODE_BREAKS) {
        ScalarStyle::DoubleQuoted
    } else if text.contains('\n') {
        ScalarStyle::Literal
    } else if would_be_retyped(text) {
        ScalarStyle::DoubleQuoted
    } else {
        ScalarStyle::Plain
    };
    styled(text, style)
}

pub(super) fn would_be_retyped(text: &str) -> bool {
    static OTHER_READERS: LazyLock<Regex> = LazyLock::new(|| {
        let sexagesimal = r"[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?";
        let timestamp = r"[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}(([Tt]| +)[0-9]{1,2}:[0-9]{1,2}:[0-9]{1,2}(\.[0-9]*)? *(Z|[-+][0-9:]+)?)?";
        let out_of_range = r"[-+]?(0x[0-9a-fA-F_]+|0[bo][0-7_]+|([0-9][0-9_]*(\.[0-9_]*)?|\.[0-9][0-9_]*)([eE][-+]?[0-9]+)?)";
        Regex::new(&format!("^({sexagesimal}|{timestamp}|{out_of_range})$")).expect("a fixed pattern")
    });
    matches!(text, "=" | "<<")
        || scalar::resolve(text) != Plain::Text
        || scalar::starts_like_a_number(text) && OTHER_READERS.is_match(text)
}

pub(super) fn sorted<T>(entries: Vec<(&String, T)>) -> Vec<(&String, T)> {
    sorted_by(entries, natural_order)
}

/// A merge sort, because go-yaml's order is not quite total and `sort_by` may panic on that.
pub(super) fn sorted_by<T>(
    mut entries: Vec<(&String, T)>,
    order: fn(&str, &str) -> Ordering,
) -> Vec<(&String, T)> {
    if entries.len() < 2 {
        return entries;
    }
    let mut right = sorted_by(entries.split_off(entries.len() / 2), order).into_iter().peekable();
    let mut merged = Vec::new();
    for entry in sorted_by(entries, order) {
        while let Some(earlier) = right.next_if(|other| order(other.0, entry.0).is_lt()) {
            merged.push(earlier);
        }
        merged.push(entry);
    }
    merged.extend(right);
    merged
}

/// go-yaml's key order: runs of digits compare as numbers, and letters follow everything else.
fn natural_order(a: &str, b: &str) -> Ordering {
    let Some(((at, left), right)) = a.char_indices().zip(b.chars()).find(|((_, l), r)| l != r) else {
        return a.len().cmp(&b.len());
    };
    if left.is_alphabetic() || right.is_alphabetic() {
        return (left.is_alphabetic(), left).cmp(&(right.is_alphabetic(), right));
    }
    let shared_digits = a[..at].bytes().rev().take_while(u8::is_ascii_digit);
    let mid_number = (left == '0' || right == '0') && shared_digits.into_iter().any(|d| d != b'0');
    let number = |text: &str| {
        let digits = text[at..].bytes().take_while(u8::is_ascii_digit);
        digits.fold((u64::from(mid_number), 0), |(value, count), digit| {
            (value.saturating_mul(10).saturating_add((digit - b'0').into()), count + 1)
        })
    };
    (number(a), left).cmp(&(number(b), right))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::format::yaml::read;

    #[test]
    fn lays_out_as_kubecfg_does() {
        let value = json!({"k10": [1, {"c": "x\ny"}], "k9": {}, "_": 2_000_000_000, "K": 0.00001});
        assert_eq!(write(&value), "_: 2000000000\nK: 1e-05\nk9: {}\nk10:\n- 1\n- c: |-\n    x\n    y\n");
    }

    #[rstest]
    fn quotes_what_a_reader_would_retype(
        #[values(
            "on",
            "N",
            "1e3",
            "1234e567",
            "0755",
            "1_000",
            "=",
            "<<",
            "~",
            "",
            "2024-01-02",
            "12:30:45",
            ".inf"
        )]
        text: &str,
    ) {
        assert_eq!(write(&json!([text])), format!("- \"{text}\"\n"));
    }

    fn any_value() -> impl Strategy<Value = Value> {
        let text = || {
            prop_oneof![
                "[-+.:#'\"0-9a-fnoxy_~<= \t\n\r]{0,8}",
                ".{0,8}",
                "[a \n\u{85}\u{2028}\u{feff}]{0,120}",
                "[a: ]{70,200}"
            ]
        };
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            (-1e9..1e9).prop_map(crate::format::json::number),
            text().prop_map(Value::from),
        ];
        leaf.prop_recursive(3, 24, 5, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::base::seeded::cases(2000))]

        #[test]
        fn reads_back_the_same(value in any_value()) {
            let document = json!({"value": value});
            prop_assert_eq!(read(&write(&document)), Ok(vec![document]));
        }
    }
}
