//! What `show` prints, and in which order.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::{Edit, Outcome, Sandbox, Scenario, eventually};

#[test]
fn yaml_is_the_default_with_a_marker_before_each_document() {
    let sandbox = Sandbox::new();
    let document = |name| {
        format!("---\napiVersion: v1\ndata:\n  colour: red\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
    };
    let outcome = sandbox.run(&["show", sandbox.config([config_map("a"), config_map("b")])]);
    assert_eq!(outcome.succeeds().stdout, document("a") + &document("b"));
    assert_eq!(outcome.stderr, "");
}

#[test]
fn strings_that_yaml_would_retype_are_quoted_and_read_back() {
    let retyped =
        ["off", "Y", "null", "~", "2e10", "8475e21", "0640", "0x1F", "10_000", "=", "2031-05-06", "1:30"];
    let awkward = ["", "<<", "key: value", "# note", "- item", "  indented\n\ttabbed \n\n", "ends in space "];
    let data = retyped.iter().chain(&awkward).enumerate().map(|(n, text)| (format!("key{n}"), *text));
    let original = config_map("a").with("/data", Value::from_iter(data)).with("/data/no", "a key, too");

    let sandbox = Sandbox::new();
    let outcome = sandbox.run(&["show", "-o", "yaml", sandbox.config([&original])]);
    let yaml = outcome.succeeds().stdout.as_str();
    for text in retyped {
        assert!(!yaml.contains(&format!(": {text}\n")), "{text} is bare in\n{yaml}");
    }
    assert_eq!(sandbox.show(&["-"]).stdin(yaml).objects(), [original]);
}

#[rstest]
#[case::yaml("yaml", "bytes: 3000000000\n")]
#[case::json("json", "\"bytes\": 3000000000\n")]
fn whole_numbers_are_not_printed_as_floats(#[case] format: &str, #[case] line: &str) {
    let sandbox = Sandbox::new();
    let file = sandbox.config([object("v1", "Probe", "a").with("/spec", json!({"bytes": 3e9}))]);
    let outcome = sandbox.run(&["show", "-o", format, file]);
    assert!(outcome.succeeds().stdout.contains(line), "{outcome}");
}

#[test]
fn a_broken_kubeconfig_does_not_matter() {
    let sandbox = Sandbox::new();
    let show = sandbox.show(&[sandbox.config([config_map("a")])]);
    assert_eq!(show.env("KUBECONFIG", sandbox.file("kubeconfig", "]not yaml")).names(), ["a"]);
}

#[test]
fn provenance_names_the_file_and_the_path() {
    let sandbox = Sandbox::new();
    let file = sandbox.file("env/app.jsonnet", json!({"shop": {"web-tier": [config_map("a")]}}).to_string());
    let expected = json!({
        "kubecfg.github.com/provenance-file": "env/app.jsonnet",
        "kubecfg.github.com/provenance-path": r#"$.shop["web-tier"][0]"#,
    });
    assert_eq!(sandbox.show(&[file, "--show-provenance"]).objects()[0]["metadata"]["annotations"], expected);
    assert_eq!(sandbox.show(&[file, "--show-provenance=false"]).objects(), [config_map("a")]);
}

#[rstest]
#[case::unset("", &["b", "a", "d", "c"])]
#[case::client("client", &["a", "b", "c", "d"])]
#[case::server("server", &["d", "c", "b", "a"])]
fn objects_are_reordered_without_a_cluster(#[case] order: &str, #[case] names: &[&str]) {
    let sandbox = Sandbox::new();
    let file = sandbox.config([deployment("b"), webhook("Mutating", "a"), namespace("d"), config_map("c")]);
    assert_eq!(sandbox.show(&[file, "--reorder", order]).names(), names);
}

#[test]
fn the_servers_order_asks_the_cluster_about_a_custom_kind() {
    let scenario = Scenario::new();
    let zones = crd(&scenario.namespace, "Zone", json!({})).with("/spec/scope", "Cluster");
    scenario.create(&zones);
    scenario.create(&instance(&zones, "served", json!({})));
    let file = scenario.sandbox.config([config_map("a"), instance(&zones, "z", json!({}))]);
    let args = ["show", "-o", "json", "--reorder=server", file];
    eventually("discovery to list the kind", || {
        (scenario.kubemeld(&args).names() == ["z", "a"]).then_some(())
    });
    scenario.sandbox.run(&args).warns_of(&["Zone", "namespaced"]);
}

#[rstest]
fn a_closed_pipe_ends_quietly(#[values("show", "eval")] command: &str) {
    let sandbox = Sandbox::new();
    // More than a pipe holds, so that a write fails whenever the reader leaves.
    let file = sandbox.config([config_map("a").with("/data/text", "line\n".repeat(50_000))]);
    let mut child = sandbox.kubemeld(&[command, file]).spawn();
    drop(child.stdout.take());
    Outcome::from(child.wait_with_output().unwrap()).is_silent();
}

#[rstest]
#[case::unknown_format(&["show", "-o", "xml", "app.jsonnet"])]
#[case::unknown_flag(&["show", "--colour-scheme", "app.jsonnet"])]
#[case::unknown_command(&["render", "app.jsonnet"])]
fn wrong_usage_exits_2(#[case] args: &[&str]) {
    let sandbox = Sandbox::new();
    sandbox.config([config_map("a")]);
    sandbox.run(args).exits(2);
}
