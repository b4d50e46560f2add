//! The Markdown and JSON reports of a fleet.

use serde_json::{Value, json};

use crate::harness::environments::{environment, here};
use crate::harness::objects::*;
use crate::harness::programs::run;
use crate::harness::{ControlPlane, Edit, Scenario};

/// `a` and `b` change alike, `c` otherwise, and `d` not at all. Each has a namespace of its own.
fn changed() -> Scenario {
    let s = Scenario::new();
    let place = |name: &str, colour: &str| {
        let own = format!("{}-{name}", s.namespace);
        let settings = config_map("settings").with("/data", json!({"colour": colour, "owner": name}));
        environment(
            &s.sandbox,
            name,
            json!([namespace(&own), settings]),
            here(&s).with("/spec/namespace", own),
        );
    };
    ["a", "b", "c", "d"].into_iter().for_each(|name| place(name, "red"));
    run(&s, "update --each environments").succeeds();
    assert_eq!(run(&s, "diff --each environments -o markdown").succeeds().stdout, "");
    [("a", "blue"), ("b", "blue"), ("c", "green")].into_iter().for_each(|(name, colour)| place(name, colour));
    s
}

#[test]
fn markdown_lists_the_environments_and_shows_a_shared_change_once() {
    let (s, url) = (changed(), ControlPlane::shared().url());
    environment(&s.sandbox, "e|`@all", "error 'broken'", here(&s));

    let report = run(&s, "diff --each environments -o markdown").exits(1).stdout.clone();

    let table: Vec<_> = report.lines().skip_while(|line| !line.starts_with('|')).collect();
    assert_eq!(table[0], "| Environment | Cluster | Changes |");
    assert!(
        table[2].starts_with(r"| `environments/e\x7c\x60@all` |") && table[2].contains("failed"),
        "{report}"
    );
    assert_eq!(table[3], format!("| `environments/a` | `{url}` | 1 to update |"));
    assert_eq!(table[6], format!("| `environments/d` | `{url}` | unchanged |"));
    assert_eq!(
        ["+  colour: blue", "+  colour: green"].map(|line| report.matches(line).count()),
        [1, 1],
        "{report}"
    );
    assert!(
        report.contains("`environments/a`, `environments/b`") && report.contains("would write nothing"),
        "{report}"
    );
}

#[test]
fn json_is_version_one_with_each_entrys_environment() {
    let s = changed();
    environment(&s.sandbox, "e", "error 'broken'", here(&s));

    let report: Value = run(&s, "diff --each environments -o json").exits(1).stdout.parse().unwrap();

    assert_eq!(json!([report["version"], report["success"]]), json!([1, false]));
    assert_eq!(
        report["environments"].column("outcome"),
        json!(["changed", "changed", "changed", "unchanged", "failed"])
    );
    assert_eq!(
        json!([report["objects"][3]["environment"], report["errors"][0]["environment"]]),
        json!(["environments/b", "environments/e"])
    );
    assert_eq!(report["objects"][3]["server"], ControlPlane::shared().url());
}
