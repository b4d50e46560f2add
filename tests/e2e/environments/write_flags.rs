//! `update`, `replace` and `delete` all take `--each`, `--confirm` and `-o json`.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::Terminal;
use crate::harness::environments::entry_point;
use crate::harness::objects::*;
use crate::harness::programs::run;
use crate::harness::{Edit, Scenario};

/// The environments `a` and `b` are deployed with the colour red, and now say blue.
fn recoloured() -> Scenario {
    let s = Scenario::new();
    for colour in ["red", "blue"] {
        for name in ["a", "b"] {
            entry_point(&s.sandbox, name, json!({}), &[config_map(name).with("/data/colour", colour)]);
        }
        if colour == "red" {
            run(&s, "update --each fleet").succeeds();
        }
    }
    s
}

fn colours(s: &Scenario) -> [Value; 2] {
    ["a", "b"].map(config_map).map(|object| match s.exists(&object) {
        true => s.field(&object, "/data/colour"),
        false => "gone".into(),
    })
}

#[rstest]
#[case("update", "update", "blue")]
#[case("replace", "update", "blue")]
#[case("delete", "delete", "gone")]
fn the_report_has_each_object_and_environment(
    #[case] command: &str,
    #[case] action: &str,
    #[case] colour: &str,
) {
    let s = recoloured();
    for (flags, outcome, colour) in [(" --dry-run", "planned", "red"), ("", "applied", colour)] {
        let report: Value =
            run(&s, &format!("{command} --each fleet -o json{flags}")).succeeds().stdout.parse().unwrap();
        let objects = report["objects"].as_array().unwrap().iter();
        let objects =
            Value::from_iter(objects.map(|one| json!([one["environment"], one["action"], one["outcome"]])));
        assert_eq!(objects, json!([["a", action, outcome], ["b", action, outcome]]));
        assert_eq!(report["environments"][1]["outcome"], outcome);
        assert_eq!(colours(&s), [colour; 2]);
    }
}

#[rstest]
fn a_failure_is_in_the_report(#[values("update", "replace", "delete")] command: &str) {
    let failed = run(&Scenario::new(), &format!("{command} missing.yaml -o json"));
    let report: Value = failed.exits(1).stdout.parse().unwrap();
    assert_eq!(report["success"], false);
    assert!(report["errors"][0]["message"].as_str().unwrap().contains("missing.yaml"), "{report}");
}

#[rstest]
#[case("update", "2 to update", "blue")]
#[case("replace", "2 to update", "blue")]
#[case("delete", "2 to delete", "gone")]
fn nothing_changes_until_it_is_confirmed(#[case] command: &str, #[case] totals: &str, #[case] colour: &str) {
    let s = recoloured();
    for (answer, code, colour) in [("n\n", 1, "red"), ("y\n", 0, colour)] {
        let mut terminal =
            Terminal::start(&s, &[command, "--each", "fleet", "--confirm"], &[("NO_COLOR", "1")]);
        assert!(terminal.await_question().contains(totals));
        terminal.press(answer);
        terminal.exits(code);
        assert_eq!(colours(&s), [colour; 2]);
    }
}
