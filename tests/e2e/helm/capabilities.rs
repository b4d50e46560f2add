//! Charts that ask about their cluster. They run in the real helm.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::tools::tool;
use crate::harness::{Edit, Outcome, Scenario};

const CALL: &str = "std.native('helmTemplate')('shop', 'shop', { calledFrom: std.thisFile })";

fn chart(s: &Scenario, object: &Value) {
    s.sandbox.file("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    s.sandbox.file("shop/templates/a.yaml", object.to_string());
    s.sandbox.file("main.jsonnet", CALL);
}

fn run(s: &Scenario, words: &str) -> Outcome {
    s.kubemeld(&Vec::from_iter(words.split(' '))).env("PATH", tool("helm").parent().unwrap()).run()
}

#[rstest]
#[case::of_helm("", CALL, "false false")]
#[case::of_the_cluster(" --chart-capabilities cluster", CALL, "true true")]
#[case::merged_with_settings(" --chart-capabilities cluster", &format!("{CALL} + {{ kubemeld:: {{}} }}"), "true true")]
fn a_chart_hears_of_the_clusters_kinds(#[case] flag: &str, #[case] config: &str, #[case] wanted: &str) {
    let s = Scenario::new();
    let kind = crd(&s.namespace, "Monitor", json!({}));
    s.update([&kind, &instance(&kind, "one", json!({}))]).succeeds();
    let has =
        |suffix| format!("{{{{ .Capabilities.APIVersions.Has `{}.example.com/v1{suffix}` }}}}", s.namespace);
    chart(&s, &config_map("facts").with("/data/has", format!("{} {}", has(""), has("/Monitor"))));
    s.sandbox.file("main.jsonnet", config);

    run(&s, &format!("update main.jsonnet{flag}")).succeeds();

    assert_eq!(s.field(&config_map("facts"), "/data/has"), wanted);
}

#[test]
fn the_version_is_that_of_the_configs_own_server_unless_the_call_gives_one() {
    let s = Scenario::new();
    chart(&s, &config_map("facts").with("/data/version", "{{ .Capabilities.KubeVersion.Version }}"));
    let kubeconfig = s.kubeconfig();
    let (cluster, elsewhere) = (&kubeconfig["clusters"][0], crate::harness::ClosedPort::reserve());
    let other =
        cluster.with("/name", "other").with("/cluster/server", format!("https://{}", elsewhere.address()));
    s.sandbox.file(
        "kubeconfig",
        kubeconfig
            .with("/clusters", json!([cluster, other]))
            .with("/contexts/2/context/cluster", "other")
            .with("/current-context", "nobody")
            .to_string(),
    );
    let version = |call: &str| {
        s.sandbox.file(
            "main.jsonnet",
            format!("{call} + {{ kubemeld:: {{ server: {} }} }}", cluster["cluster"]["server"]),
        );
        let shown = run(&s, "show -o json main.jsonnet --chart-capabilities cluster");
        shown.succeeds().stdout.trim_start_matches("---").parse::<Value>().unwrap()["data"]["version"].clone()
    };
    let server = std::process::Command::new(tool("kubectl").with_file_name("kube-apiserver"))
        .arg("--version")
        .output();
    assert_eq!(version(CALL), Outcome::from(server.unwrap()).stdout.trim().trim_start_matches("Kubernetes "));
    assert_eq!(version(&CALL.replace("{ ", "{ kubeVersion: 'v1.21.5', ")), "v1.21.5");
}
