//! `status` reports each object's readiness and drift, for a config or for a tag.

use std::io::{BufRead, BufReader};

use rstest::rstest;
use serde_json::json;

use crate::harness::objects::*;
use crate::harness::programs::run_with_tag;
use crate::harness::reports::report;
use crate::harness::{Edit, Outcome, Scenario};

fn lines(outcome: &Outcome, s: &Scenario) -> Vec<String> {
    let plain = |line: &str| {
        Vec::from_iter(line.split_whitespace()).join(" ").replace(&format!("{}.", s.namespace), "")
    };
    let mut lines = Vec::from_iter(outcome.stdout.lines().map(plain));
    lines.sort();
    lines
}

#[rstest]
fn it_reports_readiness_and_drift_to_a_user_who_may_only_read(
    #[values("--gc-tag TAG", "app.jsonnet")] input: &str,
) {
    let s = Scenario::new();
    let login = |name| secret(name).with("/stringData", json!({"word": "hunter", "same": "hunter"}));
    let web = deployment("web").with("/spec/template/spec/containers/0/env", env("A=1 LEVEL=info"));
    s.sandbox.config([
        config_map("calm"),
        config_map("edited"),
        login("login"),
        login("steady"),
        service("web"),
        web.clone(),
    ]);
    run_with_tag(&s, "update app.jsonnet --gc-tag TAG").succeeds();
    s.edit(&config_map("edited"), json!({"data": {"colour": null, "added": "by others"}}));
    s.set(&login("login"), "/data/word", base64("hunter-two"));
    s.set(&web, "/spec/template/spec/containers/0/env/1/value", "debug");
    // A change to the config is no drift.
    s.sandbox.file("app.jsonnet", s.sandbox.read("app.jsonnet").replace("red", "blue"));
    let viewer = s.as_viewer();

    let (outcome, requests) = s.requests_during(|| run_with_tag(&viewer, &format!("status {input}")));

    let shown = lines(outcome.differs(), &s);
    assert!(
        shown[0].starts_with("pending deployments web") && shown[0].ends_with("].env[LEVEL].value"),
        "{outcome}"
    );
    let expected = [
        "ready configmaps calm",
        "ready configmaps edited drift: data.colour",
        "ready secrets login drift by other-writer: data.word",
        "ready secrets steady",
        "ready services web",
    ];
    assert_eq!(shown[1..], expected);
    assert!(requests.iter().all(|request| !request.uri.contains("dryRun")));
    let json = run_with_tag(&viewer, &format!("status {input} -o json"));
    let objects = report(json.differs())["objects"].as_array().unwrap().clone();
    let login = objects.iter().find(|object| object["name"] == "login").unwrap();
    assert_eq!(login["drift"], json!([{"path": "data.word", "managers": ["other-writer"]}]));
    assert!(!json.text().contains("hunter") && !json.text().contains(&base64("hunter")));
}

#[test]
fn a_secrets_value_that_was_put_back_is_no_drift_if_the_config_is_at_hand() {
    let (s, login) = (Scenario::new(), secret("login").with("/stringData/word", "hunter"));
    s.deploy([&login]);
    s.set(&login, "/data/word", base64("other"));
    run_with_tag(&s, "status app.jsonnet").differs();
    s.set(&login, "/data/word", base64("hunter"));
    assert_eq!(lines(run_with_tag(&s, "status app.jsonnet").succeeds(), &s), ["ready secrets login"]);
}

#[test]
fn all_is_healthy_only_if_every_object_is_there_and_can_be_seen() {
    let s = Scenario::new();
    s.create(&config_map("foreign"));
    s.sandbox.config([config_map("foreign")]);
    assert_eq!(
        lines(run_with_tag(&s, "status app.jsonnet").succeeds(), &s),
        ["ready configmaps foreign no record"]
    );
    assert!(
        lines(run_with_tag(&s, "status app.jsonnet --context nobody").differs(), &s)[0]
            .starts_with("unseen configmaps foreign")
    );
    s.sandbox.config([config_map("absent")]);
    assert_eq!(lines(run_with_tag(&s, "status app.jsonnet").differs(), &s), ["missing configmaps absent"]);
    run_with_tag(&s, "status --gc-tag TAG").fails_with(&["no object has the tag"]);
    run_with_tag(&s, "status --gc-tag a,b").fails_with(&["not a valid label value"]);
    run_with_tag(&s, "status --gc-tag TAG app.jsonnet").exits(2);
    run_with_tag(&s, "status").exits(2);
}

#[test]
fn a_watch_prints_what_changes_until_it_is_stopped() {
    let s = Scenario::new();
    s.with_flags(&["--gc-tag", &s.namespace]).update([config_map("a"), config_map("b")]).succeeds();
    let mut child = s.kubemeld(&["status", "--watch", "--gc-tag", &s.namespace]).spawn();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.by_ref().take(2).all(|line| line.starts_with("ready")));

    s.delete(&config_map("b"));

    assert!(lines.next().is_some_and(|line| line.starts_with("missing") && line.ends_with(".b")));
    std::process::Command::new("sh").args(["-c", "kill -INT $0", &child.id().to_string()]).status().unwrap();
    assert_eq!((lines.next(), child.wait().unwrap().code()), (None, Some(10)));
}
