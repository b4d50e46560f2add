//! A namespace that a config names is not lost through a misspelling or a pipe.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::environments::{environment, inline};
use crate::harness::objects::*;
use crate::harness::programs::{offline, run, words};
use crate::harness::{Edit, Sandbox, Scenario};

#[rstest]
#[case("{ kubmeld:: SETTINGS, app: APP }", "`kubmeld::`")]
#[case("{ app: APP + { kubeMeld:: SETTINGS } }", "`kubeMeld::`")]
#[case("std.prune({ _kubemeld:: SETTINGS, app: APP })", "`_kubemeld::`")]
#[case("{ kubemeld:: {}, app: APP } + { kubemled+:: SETTINGS }", "`kubemled::`")]
#[case("[{ kubemeld:: { sever: 'a' }, app: APP }]", "did you mean `server`")]
#[case("{ kubmeld:: { namespce: 'a' }, app: APP }", "did you mean `namespace`")]
#[case("{ kubemeld:: SETTINGS + { name: error 'abstract' }, app: APP }.app", "not in force")]
#[case("std.prune([{ kubemeld:: SETTINGS }, APP])", "not in force")]
fn a_misspelt_or_dropped_setting_is_refused(#[case] code: &str, #[case] error: &str) {
    let s = Scenario::new();
    let code =
        code.replace("SETTINGS", "{ namespace: 'shop' }").replace("APP", &config_map("app").to_string());
    s.sandbox.file("app.jsonnet", code);
    for command in ["diff", "update"] {
        s.without_writing(|| s.run(&[command, "app.jsonnet"])).fails_with(&["app.jsonnet", error]);
    }
}

#[rstest]
fn a_field_with_a_like_name_is_left_alone(
    #[values(
        "kubelet:: { namespace: 'a' }",
        "kubefed:: { namespace: 'a', replicas: 2 }",
        "kubemelt:: 'text'",
        "kubemelt:: error 'unused'",
        "_kubemeld:: { namespace: 'a' }, kubemeld:: self._kubemeld"
    )]
    field: &str,
) {
    let sandbox = Sandbox::new();
    sandbox.file("app.jsonnet", format!("{{ {field}, app: {} }}", config_map("app")));
    assert_eq!(sandbox.show(&["app.jsonnet"]).names(), ["app"]);
}

#[rstest]
#[case(json!({"spec": {"namespce": "shop"}}), "did you mean `spec.namespace`")]
#[case(json!({"namespace": "shop"}), "not in force")]
fn a_mistake_in_a_spec_is_refused(#[case] head: Value, #[case] error: &str) {
    let sandbox = Sandbox::new();
    environment(&sandbox, "prod", config_map("app"), head.clone());
    sandbox.file("eu/main.jsonnet", inline("eu", head, config_map("app")));
    sandbox.file("other.jsonnet", "import 'eu/main.jsonnet'");
    let files = ["eu/main.jsonnet", "other.jsonnet", "--each other.jsonnet"];
    for input in ["environments/prod", "--each environments", "eu", "--each eu"].into_iter().chain(files) {
        offline(&sandbox, &format!("show {input}")).fails_with(&[error]);
    }
}

#[test]
fn show_and_export_write_it_into_the_objects_that_need_it() {
    let sandbox = Sandbox::new();
    let region = crd("shop", "Region", json!({})).with("/spec/scope", "Cluster");
    let objects = json!([
        config_map("a"),
        config_map("b").with("/metadata/namespace", "own"),
        namespace("c"),
        instance(&region, "d", json!({})),
        region,
        object("example.test/v1", "Unknown", "e"),
    ]);
    sandbox.file("app.jsonnet", format!("{{ kubemeld:: {{ namespace: 'shop' }}, all: {objects} }}"));
    for arguments in ["app.jsonnet", "--each app.jsonnet"] {
        let shown = sandbox.show(&words(arguments)).objects();
        let namespaces = Value::from_iter(shown.iter().map(|object| object["metadata"]["namespace"].clone()));
        assert_eq!(namespaces, json!(["shop", "own", null, null, null, "shop"]));
    }
    offline(&sandbox, "show app.jsonnet -n other").fails_with(&["contradicts"]);
    offline(&sandbox, "export out app.jsonnet").is_silent();
    assert!(sandbox.read("out/v1.ConfigMap-a.yaml").contains("namespace: shop"));
}

#[test]
fn a_pipe_from_show_deploys_to_it() {
    let s = Scenario::new();
    let target = Scenario::new();
    let settings = json!({"namespace": target.namespace});
    s.sandbox.file("app.jsonnet", format!("{{ kubemeld:: {settings}, app: {} }}", config_map("app")));
    let shown = run(&s, "show app.jsonnet").succeeds().stdout.clone();
    s.kubemeld(&["update", "-"]).stdin(shown).run().succeeds();
    assert!(target.exists(&config_map("app")) && !s.exists(&config_map("app")));
}
