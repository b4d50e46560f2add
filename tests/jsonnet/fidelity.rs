//! Agreement with go-jsonnet 0.22, and the documented exceptions to it.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::{Project, evaluate};

/// Each value was recorded from PyPI's `gojsonnet` 0.22.0, with `_gojsonnet.evaluate_snippet`.
#[test]
fn agrees_with_go_jsonnet() {
    let rows: Vec<Value> = serde_json::from_str(include_str!("../../testdata/go-jsonnet.json")).unwrap();
    assert!(!rows.is_empty());
    for row in rows {
        let code = row["jsonnet"].as_str().unwrap();
        assert_eq!(evaluate(code), Ok(row["value"].clone()), "{code}");
    }
}

/// `scripts/jsonnet-fidelity --record` wrote these. Each is a file of its own, and all are rendered at once.
#[test]
fn agrees_with_go_jsonnet_on_random_programs() {
    let lines = include_str!("../../testdata/go-jsonnet-generated.jsonl").lines();
    let rows: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    let (mut project, mut imports) = (Project::new(), String::new());
    for (number, row) in rows.iter().enumerate() {
        project = project.file(&format!("{number}.jsonnet"), row["jsonnet"].as_str().unwrap());
        imports += &format!("import '{number}.jsonnet',\n");
        for (name, text) in row["files"].as_object().into_iter().flatten() {
            project = project.file(name, text.as_str().unwrap());
        }
    }
    let values = project.evaluate(&format!("[{imports}]")).unwrap();
    assert!(rows.len() > 3000);
    for (number, row) in rows.iter().enumerate() {
        assert_eq!(as_floats(&values[number]), as_floats(&row["value"]), "{}", row["jsonnet"]);
    }
}

/// Go spells out every digit of a large number.
fn as_floats(value: &Value) -> Value {
    match value {
        Value::Number(number) => number.as_f64().into(),
        Value::Array(items) => items.iter().map(as_floats).collect(),
        Value::Object(map) => map.iter().map(|(key, item)| (key.clone(), as_floats(item))).collect(),
        other => other.clone(),
    }
}

#[rstest]
#[case("local a = 'A', b = 'B'; [a for x in [1] if b != '']", json!(["A"]))]
#[case("[8 / -2 * 2, ~1 * 3, 1 << 63]", json!([-8, -6, -9223372036854775808.0]))]
#[case("[0.1 + 0.2 == 0.3, [1e-17] != [0], std.startsWith([1e-17], [0])]", json!([false, true, false]))]
#[case("['' + 0.1, '%s' % if true then 0.1]", json!(["0.10000000000000001", "0.10000000000000001"]))]
#[case("[[1 for x in [error 'unused']], { a: 1 for x in [error 'unused'] }]", json!([[1], {"a": 1}]))]
#[case("local __percent__ = 1, _0_ = 2, _1_ = 3; [7 % 4 + _0_ * _1_ for x in [1]]", json!([9]))]
#[case("local std = {}; [1 % 2, [1, 2][1:], 'a' in { a: 1 }, [0] == [0]]", json!([1, [2], true, true]))]
#[case("[std.setUnion('ab', 'bc'), std.get({ assert false }, 'a')]", json!(["[\"a\", \"b\"]c", null]))]
fn mends_what_jrsonnet_gets_wrong(#[case] code: &str, #[case] wanted: Value) {
    assert_eq!(evaluate(code), Ok(wanted));
}

/// A long value is compiled apart from the code around it, and must still see all of that.
#[test]
fn a_long_value_sees_its_scope() {
    let pad = format!("/*{}*/", " ".repeat(1000));
    let code = format!(
        "local outer = 1; {{ base: 2, inner: {{ own: 3, sum: 10 }} + {{
           local mine = 4, all: [outer, {pad} $.base, self.own, mine, {{ n: [{pad} $.base, self.m], m: 5 }}.n],
           sum+: ({pad} super.own) + 1, unused:: ({pad} error 'no') + 1 }} }} {{ base: 6 }}"
    );
    assert_eq!(evaluate(&code).unwrap()["inner"], json!({"own": 3, "sum": 14, "all": [1, 6, 3, 4, [6, 5]]}));
}

/// Computed twice at each level, it would never end.
#[test]
fn a_field_that_an_assertion_reads_is_computed_once() {
    let code = "local f(n) = { assert self.v >= 0, v: if n == 0 then 0 else f(n - 1).v + 1 }; f(80).v";
    assert_eq!(evaluate(code), Ok(json!(80)));
}

#[test]
fn arrays_keep_their_order_however_they_are_joined() {
    let code = "local parts = [std.range(n * n, n * n + 2 * n) for n in std.range(0, 40)];
        [std.foldl(function(all, part) all + part, parts, []), std.foldr(function(part, all) part + all, parts, [])]";
    let whole = Vec::from_iter(0..41 * 41);
    assert_eq!(evaluate(code), Ok(json!([whole, whole])));
}

/// go-jsonnet 0.22 gives 2.
#[test]
fn removing_one_key_does_not_bring_another_back() {
    let code = "std.objectRemoveKey({ b: 1 } + std.objectRemoveKey({ b: 2 }, 'b'), 'other')";
    assert_eq!(evaluate(code), Ok(json!({"b": 1})));
}

#[test]
fn differs_only_as_documented() {
    let (_, section) = include_str!("../../docs/reference/jsonnet.md").split_once("## Differences").unwrap();
    let rows: Vec<_> = section.lines().filter(|line| line.starts_with("| `")).collect();
    assert!(!rows.is_empty());
    for row in rows {
        let cells: Vec<_> = row.split('|').map(|cell| cell.trim().trim_matches('`')).collect();
        let documented = |cell| (cell != "error").then(|| serde_json::from_str::<Value>(cell).unwrap());
        assert_eq!(evaluate(cells[1]).ok(), documented(cells[3]), "{row}");
        assert_ne!(documented(cells[2]), documented(cells[3]), "{row}");
    }
}

#[test]
fn crlf_is_read_as_lf_in_code_but_not_in_text() {
    let project = Project::new().file("a.libsonnet", "|||\r\n  x\r\n|||").file("a.txt", "x\r\n");
    assert_eq!(project.evaluate("[import 'a.libsonnet', importstr 'a.txt']"), Ok(json!(["x\n", "x\r\n"])));
}
