//! The JSON report and the summary, and how they tell a config change from drift.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::gc::tagged_scenario;
use crate::harness::objects::*;
use crate::harness::reports::reported;
use crate::harness::secrets::{PASSWORD, assert_no_password, login};
use crate::harness::{Edit, Scenario, project_file};

/// The deploy of `testdata/report-v1.json`: one of each action, with drift and a config change.
fn mixed() -> Scenario {
    let (s, web) = (tagged_scenario(), deployment("web").with("/spec/replicas", 2));
    s.update([&config_map("new"), &config_map("web"), &secret("web"), &web]).succeeds();
    s.set(&web, "/spec/replicas", 5);
    s.sandbox.config([config_map("old"), config_map("web"), secret("web"), web.with(IMAGE, "server:2")]);
    s
}

#[test]
fn the_json_reports_match_the_stored_sample() {
    let s = mixed();
    let sample = std::fs::read_to_string(project_file("testdata/report-v1.json")).unwrap();
    let mut sample: Value =
        sample.replace("default", &s.namespace).replace("kubectl", "other-writer").parse().unwrap();
    let diff: Value = s.run(&["diff", "app.jsonnet", "-o", "json"]).differs().stdout.parse().unwrap();
    let update: Value = s.run(&["update", "app.jsonnet", "-o", "json"]).succeeds().stdout.parse().unwrap();
    assert_eq!(update, sample);
    for entry in sample["objects"].as_array_mut().unwrap() {
        entry.as_object_mut().unwrap().remove("outcome");
        entry["unconfirmed"] = false.into();
    }
    assert_eq!(diff, sample);
}

#[test]
fn the_summary_has_a_line_for_each_change() {
    let s = mixed();
    let summary = s.run(&["diff", "app.jsonnet", "-o", "summary", "--exit-zero"]);
    let expected = "delete   configmaps NS.new\n\
                    update   deployments NS.web (restarts pods; server:1 -> server:2; drift by other-writer)\n\
                    create   configmaps NS.old\n";
    assert_eq!(summary.succeeds().stdout, expected.replace("NS", &s.namespace));
    s.run(&["update", "app.jsonnet"]).succeeds();
    for format in ["summary", "markdown"] {
        s.run(&["diff", "app.jsonnet", "-o", format]).is_silent();
    }
    s.run(&["diff", "missing.jsonnet", "--exit-zero"]).fails_with(&["missing.jsonnet"]);
}

#[test]
fn a_config_change_is_told_from_drift() {
    let s = Scenario::new();
    let web =
        config_map("web").with("/data", json!({"both": "1", "config": "1", "edited": "1", "removed": "1"}));
    s.update([&web]).succeeds();
    s.edit(&web, json!({"data": {"both": "3", "edited": "3", "removed": null}}));
    let diff = s.diff([web.with("/data/both", "2").with("/data/config", "2")]);
    let remarks: Vec<_> = diff.differs().stdout.lines().filter(|line| line.starts_with('#')).collect();
    let expected = [
        "# config change: data.both, data.config",
        "# drift: data.removed",
        "# drift by other-writer: data.both, data.edited",
    ];
    assert_eq!(remarks, expected);
    let fields = reported(&s.run(&["diff", "app.jsonnet", "-o", "json"]), "fields");
    assert_eq!(fields["web"].column("cause"), json!(["both", "config", "drift", "drift"]));
}

#[test]
fn a_failed_update_still_reports_each_outcome() {
    let s = Scenario::new().with_flags(&["-o", "json"]);
    let objects = [config_map("good"), service("bad").with("/spec/ports/0/port", 70000), deployment("later")];
    let dry = s.with_flags(&["--dry-run"]).update(&objects);
    assert_eq!(reported(&dry, "outcome"), json!({"good": "planned", "bad": "planned", "later": "planned"}));
    let failed = s.update(&objects);
    assert_eq!(
        reported(failed.exits(1), "outcome"),
        json!({"good": "applied", "bad": "failed", "later": "notStarted"})
    );
    let error = &failed.stdout.parse::<Value>().unwrap()["errors"][0];
    let line = s.sandbox.read("app.jsonnet").lines().position(|line| line.contains("70000")).unwrap() + 1;
    assert_eq!((&error["file"], &error["line"]), (&json!("app.jsonnet"), &json!(line)));

    let broken = s.run(&["update", s.sandbox.file("broken.jsonnet", "error 'no config'")]);
    assert_eq!(reported(&broken, "outcome"), json!({}));
    assert!(broken.exits(1).stdout.contains("no config"));
}

#[test]
fn no_report_holds_a_secret_value() {
    let s = tagged_scenario();
    let named = |name: &str, suffix| login(suffix).with("/metadata/name", name);
    s.update([named("changed", "-1"), named("drifted", "-1"), named("dropped", "-1")]).succeeds();
    s.set(&secret("drifted"), "/data/password", base64(format!("{PASSWORD}-3")));
    // Other tools' copies of the whole Secret.
    let copies =
        json!({"json": login("").to_string(), "yaml": format!("data:\n  password: {}", base64(PASSWORD))});
    for name in ["changed", "drifted", "dropped"] {
        s.edit(&secret(name), json!({"metadata": {"annotations": copies}}));
    }
    s.sandbox.config([named("changed", "-2"), named("drifted", "-1"), named("created", "-1")]);
    for flag in ["-otext", "-osummary", "-omarkdown", "-ojson", "--diff-strategy=all"] {
        let diff = s.run(&["diff", "app.jsonnet", "-vv", flag]);
        assert!(
            ["changed", "drifted", "dropped", "created"]
                .iter()
                .all(|name| diff.differs().stdout.contains(name))
        );
        assert!(!diff.stdout.contains(r#"tag: """#), "a record's blanks are shown: {diff}");
        assert_no_password(&diff.text());
    }
    assert_no_password(&s.run(&["update", "app.jsonnet", "-vv", "-o", "json"]).succeeds().text());
}

#[rstest]
#[case::a_refusal(json!([job("migrate").with(IMAGE, "server:2"), config_map("new")]).to_string(), "immutable", true)]
#[case::a_schema_error(config_map("new").with("/data/port", 80).to_string(), "data.port", false)]
#[case::a_jsonnet_error("error 'no config'".into(), "no config", false)]
fn a_diff_that_fails_says_so_in_its_report(
    #[case] source: String,
    #[case] cause: &str,
    #[case] has_diff: bool,
) {
    let s = Scenario::new();
    s.update([job("migrate")]).succeeds();
    s.sandbox.file("app.jsonnet", source);
    for (form, label) in [("markdown", "error: "), ("summary", "error    ")] {
        let diff = s.run(&["diff", "app.jsonnet", "-o", form, "--exit-zero"]);
        let report = &diff.fails_with(&[cause]).stdout;
        assert!(report.lines().any(|line| line.starts_with(label) && line.contains(cause)), "{diff}");
        assert_eq!(report.contains(&format!("configmaps {}.new", s.namespace)), has_diff, "{diff}");
        assert!(!report.contains("no changes"), "{diff}");
    }
}

#[test]
fn warnings_are_in_the_markdown_and_json_reports() {
    let s = Scenario::new().with_flags(&["--ignore-unknown"]);
    s.sandbox.config([object("absent.example.com/v1", "Gadget", "a")]);
    let warning = "Gadget a is skipped: the server has no such kind in absent.example.com/v1";
    for command in ["diff", "update", "validate"] {
        let report: Value = s.run(&[command, "app.jsonnet", "-o", "json"]).succeeds().stdout.parse().unwrap();
        assert_eq!(report["warnings"].column("message"), json!([warning]));
    }
    let markdown = s.run(&["diff", "app.jsonnet", "-o", "markdown"]);
    assert!(markdown.succeeds().stdout.starts_with("### kubemeld: no changes"), "{markdown}");
    assert!(markdown.stdout.contains(&format!("\nwarning: {warning}\n")), "{markdown}");
}
