//! The hidden field `kubemeld`, in which a config names its cluster.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::config_map;
use crate::harness::{ClosedPort, ControlPlane, Edit, Outcome, Scenario, project_file};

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
    s.run(&["update", second, "-n", &elsewhere.namespace, "--gc-tag", &s.namespace, "--take-tag"]).succeeds();
    assert!(elsewhere.exists(&config_map("second")) && !elsewhere.exists(&config_map("first")));
    assert_eq!(s.sandbox.show(&[second]).names(), ["second"]);
}

/// Makes a context with the address `closed` the current one. Gives that kubeconfig, and the address.
fn point_elsewhere(s: &Scenario, closed: &ClosedPort) -> (Value, String) {
    let (usual, wrong) = (s.kubeconfig(), format!("https://{}", closed.address()));
    let kubeconfig = usual
        .with("/clusters", json!([usual["clusters"][0], {"name": "wrong", "cluster": {"server": wrong}}]))
        .with("/contexts", json!([usual["contexts"][0], {"name": "wrong", "context": {"cluster": "wrong", "user": "admin"}}]))
        .with("/current-context", "wrong");
    s.sandbox.file("kubeconfig", kubeconfig.to_string());
    (kubeconfig, wrong)
}

#[test]
fn the_server_selects_its_context() {
    let (s, closed) = (Scenario::new(), ClosedPort::reserve());
    let (usual, (kubeconfig, wrong)) = (s.kubeconfig(), point_elsewhere(&s, &closed));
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
        (json!({"namespace": "b"}), "another part"),
        (json!({"gctag": "a"}), "gcTag"),
        (json!({"server": 1}), "must be a string"),
        (json!("prod"), "must be an object"),
    ];
    for (settings, error) in mistakes {
        let other = config(&s, "other.jsonnet", settings);
        without_requests(&s, &["update", file, other]).fails_with(&[error]);
    }
}

fn wrapped(s: &Scenario, settings: Value, wrapper: &str) -> &'static str {
    config(s, "web.jsonnet", settings);
    let head = "local k = import 'kubecfg.libsonnet', web = import 'web.jsonnet';";
    s.sandbox.file("all.jsonnet", format!("{head} {wrapper}"))
}

#[rstest]
fn a_server_counts_wherever_it_is(
    #[values(
        "k.deepMap(std.prune, web)",
        "{ shop: web }",
        "[[{ a: k.deepMap(function(o) o, { shop: web }) }]]",
        "k.deepMap(std.prune, [web.object { kubemeld:: web.kubemeld }])",
        "{ apiVersion: 'v1', kind: 'List', items: [web.object { kubemeld:: web.kubemeld }] }",
        "{ kind: web }"
    )]
    wrapper: &str,
) {
    let (s, closed) = (Scenario::new(), ClosedPort::reserve());
    point_elsewhere(&s, &closed);
    s.deploy_file(wrapped(&s, json!({"server": ControlPlane::shared().url()}), wrapper));
}

#[test]
fn two_servers_are_an_error() {
    let s = Scenario::new();
    let file = wrapped(&s, json!({"server": "a"}), "{ kubemeld:: { server: 'b' }, shop: web }");
    without_requests(&s, &["update", file]).fails_with(&["$.shop", "`a`", "`b`"]);
}

#[rstest]
#[case("namespace", "{ shop: web }", "$.shop")]
#[case("gcTag", "[web]", "$[0]")]
#[case("server", "std.prune(web)", "web.jsonnet:1")]
#[case("gcTag", "std.objectValues(web)", "web.jsonnet:1")]
#[case("namespace", "{ [name]: web[name] for name in std.objectFields(web) }", "web.jsonnet:1")]
#[case("server", "{ shop: std.mergePatch(web, {}) }", "web.jsonnet:1")]
#[case("context", "web.object", "web.jsonnet:1")]
#[case("name", "[web]", "$[0]")]
#[case("server", "web + { kubemeld:: { gcTag: 'a' } }", "kubemeld+::")]
#[case("namespace", "{ kubemeld:: { namespace: 'other' }, shop: web }", "$.shop")]
fn a_setting_without_effect_is_refused_once(#[case] name: &str, #[case] wrapper: &str, #[case] place: &str) {
    let s = Scenario::new();
    let file = wrapped(&s, json!({name: "elsewhere"}), wrapper);
    for command in ["update", "diff", "delete", "validate", "show", "update --each", "show --each"] {
        let arguments = Vec::from_iter(command.split(' ').chain([file]));
        let outcome = s.without_writing(|| s.run(&arguments));
        outcome.fails_with(&[name, place]);
        assert_eq!(outcome.stderr.matches("is not in force").count(), 1, "{outcome}");
    }
    s.sandbox.run(&["export", "out", file]).fails_with(&["is not in force"]);
}

#[test]
fn a_flag_puts_a_dropped_setting_in_force() {
    let s = Scenario::new();
    let file = wrapped(&s, json!({"namespace": s.namespace}), "std.prune(web)");
    s.with_flags(&["-n", &s.namespace]).deploy_file(file);
}

#[rstest]
fn a_setting_that_is_in_force_or_overridden_is_not(
    #[values(
        "std.prune(web) { kubemeld:: web.kubemeld }",
        "{ kubemeld:: web.kubemeld, shop: web }",
        "web { kubemeld+:: { gcTag: super.gcTag + '-b' } }",
        "{ kubemeld:: { gcTag: null }, object: web.object }",
        "{ kubemeld:: { gcTag: null }, shop: web }",
        "web { kubemeld:: { gcTag: null } }"
    )]
    wrapper: &str,
) {
    let s = Scenario::new();
    s.deploy_file(wrapped(&s, json!({"gcTag": s.namespace}), wrapper));
}

#[test]
fn a_saved_plan_keeps_the_server() {
    let (s, closed) = (Scenario::new(), ClosedPort::reserve());
    point_elsewhere(&s, &closed);
    let file = config(&s, "web.jsonnet", json!({"server": ControlPlane::shared().url()}));
    s.run(&["diff", file, "--save-plan=app.plan"]).differs();

    without_requests(&s, &["update", "--plan=app.plan", "--context=wrong"]).fails_with(&["contradicts"]);
    s.run(&["update", "--plan=app.plan"]).succeeds();

    assert!(s.exists(&config_map("web")));
    let sample = project_file("testdata/plan-v1-pinned.json");
    without_requests(&s, &["update", "--plan", &sample]).fails_with(&["no kubeconfig context"]);
}
