//! A chart's objects are stored as `helm install` stores them, and its hooks are silent on a second run.

use rstest::rstest;
use serde_json::{Value, json};

use super::chart::Chart;
use crate::harness::Edit;
use crate::harness::jobs::{DELETE_POLICY, EVENTS};
use crate::harness::objects::*;
use crate::harness::programs::program;
use crate::harness::tools::tool;

#[rstest]
fn an_empty_key_is_stored_as_helm_stores_it(#[values("helm", "helm-3")] helm: &'static str) {
    let chart = Chart::new(helm);
    let objects = [
        (config_map("a"), "/data/empty"),
        (config_map("b"), "/metadata/annotations/empty"),
        (deployment("c"), "/spec/template/metadata/annotations/empty"),
        (deployment("d"), "/spec/template/spec/nodeSelector/empty"),
    ];
    for (object, pointer) in &objects {
        chart.template(object.text("/metadata/name"), object.with(pointer, Value::Null));
    }
    let assert_empty =
        || objects.iter().for_each(|(object, pointer)| assert_eq!(chart.s.field(object, pointer), ""));
    program(&chart.s.sandbox, tool(helm), "install shop ./shop").succeeds();
    assert_empty();

    chart.deploy("main.jsonnet --adopt helm");

    assert_empty();
}

#[rstest]
#[case::that_stays(secret("key").with("/stringData", json!({"key": "{{ randAlphaNum 20 }}"})).with(EVENTS, "pre-install"))]
#[case::that_is_deleted(config_map("key").with("/data/key", "{{ randAlphaNum 20 }}").with(DELETE_POLICY, "hook-succeeded").with(EVENTS, "pre-install,pre-upgrade"))]
#[case::in_its_name(config_map("key-{{ randAlpha 8 | lower }}").with(DELETE_POLICY, "hook-succeeded").with(EVENTS, "pre-install,pre-upgrade"))]
fn a_generated_value_in_a_hook_is_no_edit(#[case] hook: Value, #[values("", " --gc-tag TAG")] flag: &str) {
    let chart = Chart::new("helm");
    chart.template("a", config_map("settings")).template("b", hook);

    chart.deploy(&format!("main.jsonnet{flag}"));
}

#[test]
fn an_upgrade_keeps_the_password_of_a_hook_of_the_install() {
    let chart = Chart::new("helm");
    let key = secret("key")
        .with("/stringData", json!({"key": "{{ randAlphaNum 20 }}"}))
        .with(EVENTS, "pre-install");
    chart.template("a", config_map("settings")).template("b", &key);
    chart.deploy("main.jsonnet");
    let before = chart.s.field(&key, "/data");

    chart.template("b", key.with("/metadata/labels/version", "2"));
    chart.deploy("main.jsonnet");

    assert_eq!(chart.s.field(&key, "/metadata/labels/version"), "2");
    assert_eq!(chart.s.field(&key, "/data"), before);
}
