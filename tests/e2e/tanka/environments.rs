//! One Tanka environment: how it is found, rendered and bound to its cluster.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::environments::{environment, here, inline};
use crate::harness::objects::*;
use crate::harness::programs::{kubectl, offline, run, words};
use crate::harness::{ClosedPort, ControlPlane, Edit, Sandbox, Scenario};

fn data(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.show(&words(arguments)).objects()[0]["data"].clone()
}

fn with_data(code: &str) -> String {
    format!("{} + {{ data: {code} }}", config_map("x"))
}

#[test]
fn imports_are_found_in_tankas_order() {
    let sandbox = Sandbox::new();
    environment(&sandbox, "prod", with_data("{ found: import 'tools/finder' }"), json!({}));
    sandbox.file("lib/tools/finder", "import 'it'");
    for place in ["vendor", "environments/prod/vendor", "lib", "environments/prod", "lib/tools"] {
        sandbox.file(&format!("{place}/it"), format!("'{place}'"));
        assert_eq!(data(&sandbox, "environments/prod")["found"], place);
    }
}

#[test]
fn the_program_sees_its_environment_plain_paths_and_tankas_yaml() {
    let sandbox = Sandbox::new();
    let code = "{ env: (import 'tk').env.metadata.namespace, file: std.thisFile, off: std.native('parseYaml')('off')[0] }";
    environment(&sandbox, "prod", with_data(code), json!({}));
    sandbox.file("environments/prod/tk", "error 'a file of that name loses'");
    sandbox.file("environments/prod/deeper/notes.txt", "");
    let file = sandbox.path("").canonicalize().unwrap().join("environments/prod/main.jsonnet");
    let expected = json!({"env": "environments/prod/main.jsonnet", "file": file, "off": "off"});
    for argument in ["environments/prod", "environments/prod/deeper", "./environments/prod/"] {
        assert_eq!(data(&sandbox, argument), expected);
    }
    offline(&sandbox, "show environments/prod --dialect kubecfg").fails_with(&["--dialect"]);
}

#[rstest]
fn a_spec_is_read_however_it_was_saved(#[values("", "\u{feff}")] mark: &str) {
    let sandbox = Sandbox::new();
    environment(&sandbox, "prod", config_map("x"), json!({}));
    sandbox.file(
        "environments/prod/spec.json",
        format!("{mark}{{\r\n\"Spec\": {{\"Namespace\": \"shop\"}}\r\n}}\r\n"),
    );
    assert_eq!(sandbox.show(&["environments/prod"]).objects()[0]["metadata"]["namespace"], "shop");
}

#[rstest]
#[case("", "one JSON object")]
#[case("{\"spec\": ", "spec.json")]
#[case("{\"spec\": {\"namespace\": 1}}", "spec.namespace must be a string")]
fn an_invalid_spec_is_named(#[case] spec: &str, #[case] error: &str) {
    let sandbox = Sandbox::new();
    environment(&sandbox, "prod", config_map("x"), json!({}));
    sandbox.file("environments/prod/spec.json", spec);
    offline(&sandbox, "show environments/prod").fails_with(&["environments/prod/spec.json", error]);
}

#[test]
fn a_folder_that_would_lose_its_cluster_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.file("app/main.jsonnet", config_map("x").to_string());
    offline(&sandbox, "show app").fails_with(&["no environment", "app/main.jsonnet"]);
    sandbox.file("app/spec.json", "{}");
    offline(&sandbox, "show app").fails_with(&["jsonnetfile.json"]);
    offline(&sandbox, "show app/main.jsonnet").fails_with(&["jsonnetfile.json"]);
}

#[test]
fn an_inline_environment_is_chosen_by_name_and_no_other_is_computed() {
    let sandbox = Sandbox::new();
    sandbox.file("jsonnetfile.json", "{}");
    let [eu, east, west] = [
        ("eu", config_map("a").to_string()),
        ("eu-east", "error 'east'".into()),
        ("us-west", with_data("(import 'tk').env")),
    ]
    .map(|(name, data)| inline(name, json!({"spec": {"namespace": name}}), data));
    sandbox.file(
        "main.jsonnet",
        format!("function(unused=1) {{ a: [{eu}], b: {{ c: {east}, d: {west} }}, note: 1 }}"),
    );

    assert_eq!(
        sandbox.show(&[".", "--name", "eu"]).objects()[0]["metadata"],
        json!({"name": "a", "namespace": "eu"})
    );
    assert_eq!(sandbox.show(&["eu"]).names(), ["a"]);
    offline(&sandbox, "show .").fails_with(&["eu, eu-east, us-west", "--name"]);
    offline(&sandbox, "show . --name e").fails_with(&["no environment named `e`"]);
    offline(&sandbox, "show . --name asia").fails_with(&["no environment named `asia`"]);
    offline(&sandbox, "show . --name east").fails_with(&["main.jsonnet:1", "east"]);
    offline(&sandbox, "show . --name west").fails_with(&["inline"]);
    let table = offline(&sandbox, "env list").succeeds().stdout.clone();
    assert_eq!(table, "NAME      NAMESPACE   SERVER\neu        eu\neu-east   eu-east\nus-west   us-west\n");
}

#[test]
fn listing_evaluates_no_static_environment_and_fails_on_a_broken_inline_one() {
    let sandbox = Sandbox::new();
    environment(
        &sandbox,
        "prod",
        "not Jsonnet at all",
        json!({"metadata": {"labels": {"tier": "prod"}}, "spec": {"apiServer": "a.test"}}),
    );
    environment(&sandbox, "dev", "{}", json!({}));
    sandbox.file(
        "apps/web.jsonnet",
        "{ kubemeld:: { name: 'web', context: 'eu', labels: { tier: 'prod' } }, a: error 'unused' }",
    );
    sandbox.file("apps/helper.jsonnet", "function(needed) {}");

    assert_eq!(
        offline(&sandbox, "env list -o name").succeeds().text(),
        "environments/dev\nenvironments/prod\nweb\n"
    );
    let listed: Value = offline(&sandbox, "env list -l tier=prod -o json").succeeds().stdout.parse().unwrap();
    assert_eq!(
        json!([listed[0]["spec"]["apiServer"], listed[1]["spec"]["contextNames"], listed[2]]),
        json!(["https://a.test", ["eu"], null])
    );

    sandbox.file("environments/more/main.jsonnet", "error 'broken'");
    offline(&sandbox, "env list").fails_with(&["environments/more", "broken"]);
}

#[test]
fn every_command_that_renders_takes_the_folder() {
    let s = Scenario::new();
    environment(&s.sandbox, "prod", "{ map: import 'map.libsonnet' }", here(&s));
    s.sandbox.file("lib/map.libsonnet", format!("{:#}", config_map("x")));
    s.deploy_file("environments/prod");
    run(&s, "validate environments/prod").is_silent();
    run(&s, "replace environments/prod").is_silent();
    assert_eq!(run(&s, "eval environments/prod -e $.map.data.colour").succeeds().stdout.trim(), "red");
    assert_eq!(run(&s, "deps environments/prod").succeeds().stdout.lines().count(), 3);
    assert!(
        run(&s, "explain environments/prod cm/x data.colour")
            .succeeds()
            .stdout
            .contains("lib/map.libsonnet:4")
    );
    s.sandbox.file("shown.yaml", &run(&s, "show environments/prod --show-provenance").stdout);
    assert!(run(&s, "traceback shown.yaml:4").succeeds().stdout.contains("lib/map.libsonnet:4"));
    run(&s, "diff environments/prod lib/map.libsonnet").fails_with(&["--each"]);
    run(&s, "delete environments/prod").succeeds();
    assert!(!s.exists(&config_map("x")));
}

#[rstest]
#[case::address(json!({}), "", "admin")]
#[case::pattern(json!({"apiServer": "127.0.0.1:[0-9]+"}), "", "admin")]
#[case::flagged(json!({}), " --context reader", "reader")]
#[case::names(json!({"apiServer": null, "contextNames": ["absent", "read.*", "admin"]}), "", "reader")]
#[case::flagged_name(json!({"apiServer": null, "contextNames": ["reader|admin"]}), " --context reader", "reader")]
fn the_context_is_tankas_choice_and_never_the_current_one(
    #[case] spec: Value,
    #[case] flags: &str,
    #[case] context: &str,
) {
    let s = Scenario::new();
    s.grant("reader", &["get", "list"]);
    s.set_kubeconfig("/current-context", "nobody");
    environment(&s.sandbox, "prod", config_map("x"), here(&s).with_fields("/spec", spec));
    let report: Value =
        run(&s, &format!("diff --each environments -o json{flags}")).differs().stdout.parse().unwrap();
    assert_eq!(report["environments"][0]["context"], context);
}

#[rstest]
#[case(json!({"apiServer": "CLOSED"}), "", "no kubeconfig context has")]
#[case(json!({"apiServer": "SHORT"}), "", "no kubeconfig context has")]
#[case(json!({"apiServer": "CLOSED"}), " --context admin", "contradicts")]
#[case(json!({"apiServer": null}), "", "names no cluster")]
#[case(json!({"contextNames": ["admin"]}), "", "both")]
#[case(json!({"apiServer": null, "contextNames": ["adm"]}), "", "no kubeconfig context matches")]
#[case(json!({"apiServer": null, "contextNames": ["reader"]}), " --context admin", "contradicts")]
#[case(json!({"apiServer": null, "contextNames": ["admin"]}), " --server CLOSED", "contradicts")]
#[case(json!({"namespace": ""}), "", "empty spec.namespace")]
#[case(json!({}), " -n other", "contradicts the environment's spec.namespace")]
fn an_uncertain_cluster_gets_no_request(#[case] spec: Value, #[case] flags: &str, #[case] error: &str) {
    let (s, closed, url) = (Scenario::new(), ClosedPort::reserve(), ControlPlane::shared().url());
    let fill = |text: &str| text.replace("CLOSED", &closed.url()).replace("SHORT", &url[..url.len() - 1]);
    environment(
        &s.sandbox,
        "prod",
        config_map("x"),
        here(&s).with_fields("/spec", fill(&spec.to_string()).parse().unwrap()),
    );
    let (outcome, requests) =
        s.requests_during(|| run(&s, &format!("update environments/prod{}", fill(flags))));
    outcome.fails_with(&[error]);
    assert_eq!(requests.len(), 0);
}

#[rstest]
fn after_tankas_apply_only_the_last_applied_annotation_changes(
    #[values("", " --server-side --field-manager tanka")] strategy: &str,
) {
    let s = Scenario::new();
    let defaults = json!({"labels": {"team": "shop"}, "annotations": {"owner": "ops"}});
    let head = here(&s).with_fields("/spec", json!({"injectLabels": true, "tankaEnvLabelFromFields": [".spec.namespace"], "resourceDefaults": defaults}));
    environment(&s.sandbox, "prod", json!([deployment("web"), service("web")]), head);
    run(&s, "export out environments/prod --skip-manifest").is_silent();
    kubectl(&s, &format!("apply -f out{strategy}")).succeeds();

    let diff = run(&s, "diff environments/prod --prune");

    assert_eq!(
        diff.differs().stdout.matches("only its last-applied annotation changes").count(),
        2,
        "{diff}"
    );
    assert_eq!(diff.stderr, "");
}
