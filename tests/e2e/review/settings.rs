//! The hidden field `kubemeld`, in which a config names its cluster.

use serde_json::{Value, json};

use crate::harness::objects::config_map;
use crate::harness::{ClosedPort, ControlPlane, Edit, Outcome, Scenario};

fn config(s: &Scenario, file: &'static str, settings: Value) -> &'static str {
    let name = file.trim_end_matches(".jsonnet");
    s.sandbox.file(file, format!("{{ kubemeld:: {settings}, object: {} }}", config_map(name)))
}

#[track_caller]
fn without_requests(s: &Scenario, args: &[&str]) -> Outcome {
    let (outcome, requests) = s.requests_during(|| s.run(args));
    assert!(requests.is_empty(), "{requests:#?}");
    outcome
}

#[test]
fn it_gives_the_namespace_and_the_tag() {
    let (s, elsewhere) = (Scenario::new(), Scenario::new());
    let settings = json!({"namespace": elsewhere.namespace, "gcTag": s.namespace});
    s.run(&["update", config(&s, "first.jsonnet", settings.clone())]).succeeds();
    assert!(elsewhere.exists(&config_map("first")) && !s.exists(&config_map("first")));
    let second = config(&s, "second.jsonnet", settings);
    s.run(&["update", second, "-n", &elsewhere.namespace, "--gc-tag", &s.namespace]).succeeds();
    assert!(elsewhere.exists(&config_map("second")) && !elsewhere.exists(&config_map("first")));
    assert_eq!(s.sandbox.show(&[second]).names(), ["second"]);
}

#[test]
fn the_server_selects_its_context() {
    let (s, closed) = (Scenario::new(), ClosedPort::reserve());
    let (usual, wrong) = (s.kubeconfig(), format!("https://{}", closed.address()));
    let kubeconfig = usual
        .with("/clusters", json!([usual["clusters"][0], {"name": "wrong", "cluster": {"server": wrong}}]))
        .with("/contexts", json!([usual["contexts"][0], {"name": "wrong", "context": {"cluster": "wrong", "user": "admin"}}]))
        .with("/current-context", "wrong");
    s.sandbox.file("kubeconfig", kubeconfig.to_string());
    let file = config(&s, "web.jsonnet", json!({"server": ControlPlane::shared().url() + "/"}));
    for flag in ["--context=wrong", "--cluster=wrong", &format!("--server={wrong}")] {
        without_requests(&s, &["update", file, flag]).fails_with(&["contradicts", "kubemeld.server"]);
    }
    s.deploy_file(file);

    let twin = usual["contexts"][1].with("/context/namespace", "another");
    let contexts = json!([kubeconfig["contexts"][0], kubeconfig["contexts"][1], twin]);
    s.sandbox.file("kubeconfig", kubeconfig.with("/contexts", contexts).to_string());
    without_requests(&s, &["update", file]).fails_with(&["several contexts", "--context"]);
    s.run(&["update", file, "-n", &s.namespace]).warns_of(&["several contexts"]);
}

#[test]
fn an_unknown_server_stops_every_command() {
    let (s, closed) = (Scenario::new(), ClosedPort::reserve());
    let file = config(&s, "web.jsonnet", json!({"server": format!("https://{}", closed.address())}));
    for command in ["diff", "update", "delete", "replace", "validate"] {
        without_requests(&s, &[command, file]).fails_with(&["no kubeconfig context"]);
    }
}

#[test]
fn contradictions_and_mistakes_are_errors() {
    let s = Scenario::new();
    let file = config(&s, "web.jsonnet", json!({"namespace": "a", "gcTag": "a"}));
    for flag in ["--namespace=b", "--gc-tag=b"] {
        without_requests(&s, &["update", file, flag]).fails_with(&["contradicts"]);
    }
    let mistakes = [
        (json!({"namespace": "b"}), "another input"),
        (json!({"gctag": "a"}), "gcTag"),
        (json!({"server": 1}), "must be a string"),
        (json!("prod"), "must be an object"),
    ];
    for (settings, error) in mistakes {
        let other = config(&s, "other.jsonnet", settings);
        without_requests(&s, &["update", file, other]).fails_with(&[error]);
    }
}
