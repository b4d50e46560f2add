//! Agreement with go-jsonnet 0.22, and the documented exceptions to it.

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

#[test]
fn differs_only_as_documented() {
    let (_, section) = include_str!("../../docs/jsonnet.md").split_once("## Differences").unwrap();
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
