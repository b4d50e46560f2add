use proptest::prelude::*;
use rstest::rstest;
use serde::Deserialize;
use serde_json::{Value, json};

use super::write;
use crate::format::yaml::{Flavour, read_by};

fn read(text: &str) -> Result<Value, String> {
    read_by(Flavour::Tanka, text).map(Value::from)
}

/// Random inputs, with the answers of go-yaml 3.0.1 and Go 1.26's `encoding/json`.
#[derive(Deserialize)]
struct Recorded {
    /// A JSON text, and `yaml.Marshal` of its value.
    written: Vec<(String, String)>,
    /// A YAML text, and its documents after a trip through JSON, or null if either step fails.
    read: Vec<(String, Option<Value>)>,
}

fn recorded() -> Recorded {
    serde_json::from_str(include_str!("../../../../testdata/go-yaml-v3.json")).unwrap()
}

#[test]
fn writes_the_recorded_bytes() {
    for (json, yaml) in recorded().written {
        assert_eq!(write(&serde_json::from_str(&json).unwrap()), yaml, "{json}");
    }
}

#[test]
fn reads_the_recorded_values() {
    // Writing a value makes floats of its numbers, as Jsonnet does, and shows the sign of zero.
    for (text, documents) in recorded().read {
        assert_eq!(read(&text).ok().as_ref().map(write), documents.as_ref().map(write), "{text:?}");
    }
}

#[rstest]
#[case::indents(json!({"a": [{"b": {"c": [[1]]}}]}), "a:\n    - b:\n        c:\n            - - 1\n")]
#[case::numbers(json!([999999, 10485760, 0.0001, 0.00001]), "- 999999\n- 1.048576e+07\n- 0.0001\n- 1e-05\n")]
#[case::a_tie(json!(701646454405997.0 + 0.25), "7.016464544059972e+14\n")]
#[case::quotes(json!(["on", "1:30", "a: b", "😀", "<<"]), "- \"on\"\n- \"1:30\"\n- 'a: b'\n- \"\\U0001F600\"\n- <<\n")]
#[case::key_order(json!({"a10": 0, "a9": 0, "a9b": 0, "a9_": 0, "aB": 0}), "a9: 0\na9b: 0\na9_: 0\na10: 0\naB: 0\n")]
#[case::no_folding(json!("word ".repeat(40) + "end"), &("word ".repeat(40) + "end\n"))]
#[case::long_key(json!({"k".repeat(129): {"a": 1}}), &format!("? {}\n:   a: 1\n", "k".repeat(129)))]
#[case::lost_first_newline(json!({"a": "\nb\n\n"}), "a: |4+\n    b\n\n")]
fn writes(#[case] value: Value, #[case] text: &str) {
    assert_eq!(write(&value), text);
}

#[rstest]
#[case::old_booleans("{on: yes, n: True}", json!([{"on": "yes", "n": true}]))]
#[case::dates("[2024-1-2, '2024-1-2']", json!([["2024-01-02T00:00:00Z", "2024-1-2"]]))]
#[case::empty_documents("# title\n---\n---\na\n---\n", json!([null, "a", null]))]
#[case::own_keys_win("{a: 1, <<: [{a: 2, b: 2}, {b: 3}]}", json!([{"a": 1, "b": 2}]))]
#[case::unfinished_block("a: |\n  b", json!([{"a": "b"}]))]
fn reads(#[case] text: &str, #[case] documents: Value) {
    assert_eq!(read(text), Ok(documents));
}

#[rstest]
#[case("a: 1\n8080: hunter2", "line 2: a key is not a string")]
#[case("2024-01-02: hunter2", "line 1: a key is not a string")]
#[case("hunter2: 1\nb: 2\n'hunter2': 3", "line 3: a key is given twice")]
#[case("a: !!bool hunter2", "line 1: the value is not a !!bool")]
fn refuses_without_quoting(#[case] text: &str, #[case] start: &str) {
    let error = read(text).unwrap_err();
    assert!(error.starts_with(start) && !error.contains("hunter2"), "{error}");
}

/// Generates values with no block that starts with white space, and no key `<<`: go-yaml does not read those
/// back.
fn any_value() -> impl Strategy<Value = Value> {
    let text = || {
        prop_oneof![
            "[-+.:#?'\"0-9a-fnoxy_~= \t\r😀]{0,8}",
            "a[a \t\n\u{2028}\u{2029}]{0,12}",
            "[a: ]{120,140}"
        ]
    };
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i32>().prop_map(Value::from),
        (-1e9..1e9).prop_map(crate::format::json::number),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(crate::base::seeded::cases(1000))]

    #[test]
    fn reads_back_the_same(value in any_value()) {
        prop_assert_eq!(read(&write(&value)), Ok(json!([value])));
    }

    #[test]
    fn any_text_is_read_or_refused_with_a_line(text in "[-?:,\\[\\]{}#&*!|>'\"\\\\<+a0é \t\r\n\u{85}\u{2028}]{0,12}") {
        prop_assert!(read(&text).err().is_none_or(|error| error.starts_with("line ")));
    }
}
