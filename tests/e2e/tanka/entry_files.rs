//! A file of an environment is that environment, however it is named.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::environments::{environment, inline};
use crate::harness::objects::*;
use crate::harness::programs::{offline, run, words};
use crate::harness::{ClosedPort, ControlPlane, Sandbox, Scenario};

/// Writes a static and an inline environment with this spec. Each file gives the ConfigMap `app`.
fn project(sandbox: &Sandbox, spec: Value) {
    let head = json!({"spec": spec});
    environment(sandbox, "prod", config_map("app"), head.clone());
    for file in ["extra.jsonnet", "part.libsonnet"] {
        sandbox.file(&format!("environments/prod/{file}"), config_map("app").to_string());
    }
    let eu = inline("eu", head, config_map("app"));
    sandbox.file("regions/main.jsonnet", &eu);
    sandbox.file("regions/eu.libsonnet", format!("{{ a: {}, b: [{eu}] }}", config_map("outside")));
    // Only Tanka's rules find an import beside the entry file from within a library.
    sandbox.file("regions/far.jsonnet", "import 'loader.libsonnet'");
    sandbox.file("lib/loader.libsonnet", "import 'eu.libsonnet'");
}

const FILES: [&str; 6] = [
    "environments/prod/main.jsonnet",
    "environments/prod/extra.jsonnet",
    "environments/prod/part.libsonnet",
    "regions/main.jsonnet",
    "regions/eu.libsonnet",
    "regions/far.jsonnet",
];

#[rstest]
fn the_current_cluster_gets_no_request(
    #[values("update", "diff", "delete", "replace", "status", "update --each")] command: &str,
) {
    let s = Scenario::new();
    let closed = ClosedPort::reserve();
    project(&s.sandbox, json!({"apiServer": closed.url()}));
    for file in FILES {
        let (outcome, requests) = s.requests_during(|| run(&s, &format!("{command} {file}")));
        outcome.fails_with(&["no kubeconfig context has the server"]);
        assert!(requests.is_empty(), "{file}: {requests:#?}");
    }
}

#[test]
fn its_objects_reach_its_namespace() {
    let s = Scenario::new();
    let target = Scenario::new();
    project(&s.sandbox, json!({"apiServer": ControlPlane::shared().url(), "namespace": target.namespace}));
    for file in FILES {
        s.run(&["update", file]).succeeds();
        assert!(target.exists(&config_map("app")) && !s.exists(&config_map("app")), "{file}");
        s.run(&["delete", file]).succeeds();
        assert!(!target.exists(&config_map("app")), "{file}");
    }
}

#[test]
fn the_commands_with_no_cluster_read_it_alike() {
    let sandbox = Sandbox::new();
    project(&sandbox, json!({"namespace": "shop"}));
    for file in FILES {
        assert_eq!(
            sandbox.show(&[file]).objects()[0]["metadata"],
            json!({"name": "app", "namespace": "shop"})
        );
        assert_eq!(
            offline(&sandbox, &format!("eval {file} -e $.kind")).succeeds().stdout.trim(),
            "ConfigMap"
        );
        assert!(
            offline(&sandbox, &format!("explain {file} cm/app data.colour")).succeeds().stdout.contains(":1")
        );
        assert_eq!(offline(&sandbox, &format!("deps {file}")).succeeds().stderr, "");
        offline(&sandbox, &format!("validate --kube-version 1.34 --repeat-eval {file}")).is_silent();
        offline(&sandbox, &format!("lock {file}")).is_silent();
    }
    offline(&sandbox, "pack a.test/b:1 environments/prod/main.jsonnet --output b.tgz")
        .fails_with(&["spec.json"]);
}

#[test]
fn only_the_chosen_inline_environment_is_computed() {
    let sandbox = Sandbox::new();
    let both = format!(
        "[{}, {}]",
        inline("eu", json!({}), config_map("eu")),
        inline("us", json!({}), "error 'unused'")
    );
    sandbox.file("all.jsonnet", &both);
    offline(&sandbox, "show all.jsonnet").fails_with(&["inline environments", "jsonnetfile.json"]);
    sandbox.file("jsonnetfile.json", "{}");
    offline(&sandbox, "show all.jsonnet").fails_with(&["eu, us", "--name"]);
    assert_eq!(sandbox.show(&["all.jsonnet", "--name", "eu"]).names(), ["eu"]);
    sandbox.run(&["show", "-e", &both]).fails_with(&["inline environments", "local file"]);
}

#[test]
fn a_plain_config_is_evaluated_once() {
    let sandbox = Sandbox::new();
    sandbox.file("jsonnetfile.json", "{}");
    sandbox.file("app.jsonnet", format!("std.trace('evaluated', [{}])", config_map("app")));
    assert_eq!(offline(&sandbox, "show app.jsonnet").succeeds().stderr.matches("evaluated").count(), 1);
}

#[test]
fn another_projects_environment_or_spec_is_not_tankas() {
    let sandbox = Sandbox::new();
    sandbox.file("jsonnetfile.json", "{}");
    sandbox.file("api/spec.json", json!({"openapi": "3.0.0"}).to_string());
    sandbox.file("api/app.jsonnet", object("fission.io/v1", "Environment", "node").to_string());
    for arguments in ["api/app.jsonnet", "--each api/app.jsonnet"] {
        assert_eq!(sandbox.show(&words(arguments)).objects()[0]["metadata"], json!({"name": "node"}));
    }
    sandbox.file("manifests/spec.json", config_map("spec").to_string());
    assert_eq!(sandbox.show(&["manifests"]).names(), ["spec"]);
}

#[test]
fn a_spec_is_never_an_object() {
    let sandbox = Sandbox::new();
    let spec = object("tanka.dev/v1alpha1", "Environment", "prod").to_string();
    sandbox.file("all/prod/spec.json", &spec);
    sandbox.file("all/a.yaml", config_map("a").to_string());
    assert_eq!(sandbox.show(&["-R", "all"]).names(), ["a"]);
    offline(&sandbox, "show all/prod").fails_with(&["no main.jsonnet"]);
    offline(&sandbox, "show all/prod/spec.json").fails_with(&["is no manifest"]);
    sandbox.show(&["-"]).stdin(spec).run().fails_with(&["Tanka Environment"]);
    sandbox.file("all/prod/b.yaml", config_map("b").to_string());
    offline(&sandbox, "show -R all").fails_with(&["all/prod/b.yaml", "spec.json"]);
}

#[test]
fn a_patch_goes_to_the_cluster_of_its_file() {
    let s = Scenario::new();
    let closed = ClosedPort::reserve();
    project(&s.sandbox, json!({"apiServer": closed.url()}));
    s.sandbox
        .file("pinned.jsonnet", format!("{{ kubemeld:: {{ server: '{}' }}, data: {{}} }}", closed.url()));
    for file in ["environments/prod/extra.jsonnet", "pinned.jsonnet"] {
        let (outcome, requests) = s.requests_during(|| s.run(&["patch", "cm/app", "-f", file]));
        outcome.fails_with(&["no kubeconfig context has the server"]);
        assert!(requests.is_empty(), "{requests:#?}");
    }
}
