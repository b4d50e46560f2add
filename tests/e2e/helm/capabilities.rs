//! What a chart hears of its cluster's version and APIs, and of its namespace.

use rstest::rstest;
use serde_json::{Value, json};

use super::chart::{CALL, Chart};
use crate::harness::environments::{entry_point, environment, here};
use crate::harness::objects::*;
use crate::harness::programs::program;
use crate::harness::tools::tool;
use crate::harness::{ClosedPort, Edit, Outcome};

fn facts(text: &str) -> Value {
    config_map("facts").with("/data/text", text)
}

fn has(name: &str) -> String {
    format!(".Capabilities.APIVersions.Has `{name}`")
}

fn server_version() -> String {
    let server = std::process::Command::new(tool("kubectl").with_file_name("kube-apiserver"))
        .arg("--version")
        .output();
    Outcome::from(server.unwrap()).stdout.trim().trim_start_matches("Kubernetes ").into()
}

#[rstest]
#[case::by_default("", CALL, "true true false")]
#[case::of_helm(" --chart-capabilities helm", CALL, "false false true")]
#[case::merged_with_settings("", &format!("{CALL} + {{ kubemeld:: {{}} }}"), "true true false")]
fn a_chart_hears_of_the_clusters_kinds_and_of_no_other(
    #[values("helm", "helm-3")] helm: &'static str,
    #[case] flag: &str,
    #[case] config: &str,
    #[case] wanted: &str,
) {
    let chart = Chart::new(helm);
    let s = &chart.s;
    let kind = crd(&s.namespace, "Monitor", json!({}));
    s.update([&kind, &instance(&kind, "one", json!({}))]).succeeds();
    let version = format!("{}.example.com/v1", s.namespace);
    let answers = [&version, &format!("{version}/Monitor"), "policy/v1beta1"]
        .map(|name| format!("{{{{ {} }}}}", has(name)));
    chart.template("a", facts(&answers.join(" ")));
    s.sandbox.file("main.jsonnet", config);

    chart.deploy(&format!("main.jsonnet{flag}"));

    assert_eq!(s.field(&facts(""), "/data/text"), wanted);
}

#[rstest]
fn the_built_in_capabilities_are_those_that_helm_install_gives(
    #[values("helm", "helm-3")] helm: &'static str,
) {
    let chart = Chart::new(helm);
    // Other tests add and remove kinds of `example.com` meanwhile.
    let names = "{{ range sortAlpha .Capabilities.APIVersions }}{{ if regexMatch `^[a-z0-9]+(/|$)|k8s.io/` . }}{{ . }} {{ end }}{{ end }}";
    chart.template("a", facts(&format!("{{{{ .Capabilities.KubeVersion.Version }}}} {names}")));
    program(&chart.s.sandbox, tool(helm), "install shop ./shop").succeeds();
    let by_helm = chart.s.field(&facts(""), "/data/text");

    let shown = chart.kubemeld("show -o json main.jsonnet --chart-capabilities cluster").objects();

    assert_eq!(shown[0]["data"]["text"], by_helm);
}

#[rstest]
#[case::as_under_tanka("", "default false")]
#[case::overridden(" --chart-capabilities cluster", "default true")]
fn a_tanka_environments_chart_hears_of_no_cluster(#[case] flag: &str, #[case] wanted: &str) {
    let chart = Chart::new("helm");
    chart.template(
        "a",
        facts(&format!("{{{{ .Release.Namespace }}}} {{{{ {} }}}}", has("apps/v1/Deployment"))),
    );
    environment(&chart.s.sandbox, "prod", CALL.replace("'shop', {", "'../../shop', {"), here(&chart.s));

    chart.deploy(&format!("environments/prod{flag}"));

    assert_eq!(chart.s.field(&facts(""), "/data/text"), wanted);
}

#[rstest]
fn the_version_is_that_of_the_configs_own_server_unless_the_call_gives_one(
    #[values("helm", "helm-3")] helm: &'static str,
) {
    let chart = Chart::new(helm);
    let s = &chart.s;
    chart.template(
        "a",
        facts(&format!("{{{{ .Capabilities.KubeVersion.Version }}}} {{{{ {} }}}}", has("own.test/v1/Own"))),
    );
    let kubeconfig = s.kubeconfig();
    let (cluster, elsewhere) = (&kubeconfig["clusters"][0], ClosedPort::reserve());
    let other =
        cluster.with("/name", "other").with("/cluster/server", format!("https://{}", elsewhere.address()));
    let with_other =
        kubeconfig.with("/clusters", json!([cluster, other])).with("/contexts/2/context/cluster", "other");
    s.sandbox.file("kubeconfig", with_other.with("/current-context", "nobody").to_string());
    let text = |call: &str| {
        s.sandbox.file(
            "main.jsonnet",
            format!("{call} + {{ kubemeld:: {{ server: {} }} }}", cluster["cluster"]["server"]),
        );
        let show = chart.kubemeld("show -o json main.jsonnet --chart-capabilities cluster");
        // helm must heed none of its own settings for a cluster.
        let shown = show
            .env("HELM_KUBEAPISERVER", format!("https://{}", elsewhere.address()))
            .env("HELM_KUBECONTEXT", "nobody");
        shown.objects()[0]["data"]["text"].clone()
    };

    assert_eq!(text(CALL), format!("{} false", server_version()));
    assert_eq!(
        text(&CALL.replace("{ ", "{ kubeVersion: '1.21', apiVersions: ['own.test/v1/Own'], ")),
        "v1.21.0 true"
    );
}

#[rstest]
#[case::in_its_own_folder("shop/crds/kind.yaml", "", false)]
#[case::required_from_its_own_folder("shop/crds/kind.yaml", "", true)]
#[case::in_a_template("shop/templates/kind.yaml", "", false)]
#[case::in_the_config("kind.json", "+ { crd: import 'kind.json' }", false)]
#[case::required_from_the_config("kind.json", "+ { crd: import 'kind.json' }", true)]
fn the_first_run_knows_the_kinds_that_it_brings(
    #[values("helm", "helm-3")] helm: &'static str,
    #[case] file: &str,
    #[case] addition: &str,
    #[case] is_required: bool,
) {
    let chart = Chart::new(helm);
    let s = &chart.s;
    let kind = crd(&s.namespace, "Monitor", json!({}));
    let monitor = instance(&kind, "one", json!({}));
    let condition = has(&format!("{}.example.com/v1/Monitor", s.namespace));
    s.sandbox.write(file, kind.to_string()).write("main.jsonnet", format!("{CALL} {addition}"));
    chart.template_if("a", &condition, &monitor);
    if is_required {
        chart.template(
            "b",
            format!("{{{{ if not ({condition}) }}}}{{{{ fail `install the CRD first` }}}}{{{{ end }}}}"),
        );
    }

    chart.deploy("main.jsonnet");

    assert!(s.exists(&monitor));
}

#[rstest]
fn an_object_of_a_kind_that_the_cluster_lacks_is_rendered_and_changes_no_capability(
    #[values("helm", "helm-3")] helm: &'static str,
) {
    let chart = Chart::new(helm);
    chart.template("a", object("absent.test/v1", "Widget", "one"));
    chart.template("b", facts(&format!("{{{{ {} }}}}", has("absent.test/v1"))));

    chart.run("update main.jsonnet").fails_with(&["Widget", "absent.test/v1"]);
    chart.run("update main.jsonnet --ignore-unknown").warns_of(&["Widget"]);

    assert_eq!(chart.s.field(&facts(""), "/data/text"), "false");
}

#[test]
fn a_crd_that_a_chart_renders_only_while_it_is_missing_is_installed() {
    let chart = Chart::new("helm");
    let kind = crd(&chart.s.namespace, "Monitor", json!({}));
    chart.template_if(
        "a",
        &format!("not ({})", has(&format!("{}.example.com/v1", chart.s.namespace))),
        &kind,
    );

    chart.run("update main.jsonnet").succeeds();

    assert!(chart.s.exists(&kind));
}

#[rstest]
#[case::of_the_context("diff main.jsonnet", "", "TAG")]
#[case::of_the_flag("diff main.jsonnet -n other", "", "other")]
#[case::of_the_config("diff main.jsonnet", "+ { kubemeld:: { namespace: 'own' } }", "own")]
#[case::with_helms_capabilities("diff main.jsonnet --chart-capabilities helm", "", "TAG")]
#[case::shown("show main.jsonnet", "", "default")]
#[case::shown_for_the_config("show main.jsonnet", "+ { kubemeld:: { namespace: 'own' } }", "own")]
#[case::shown_for_the_context("show main.jsonnet --apply-namespace", "", "TAG")]
#[case::evaluated("eval main.jsonnet -n other", "", "other")]
fn a_call_that_names_no_namespace_gets_the_runs(
    #[case] line: &str,
    #[case] addition: &str,
    #[case] wanted: &str,
) {
    let chart = Chart::new("helm");
    chart.template("a", facts("in {{ .Release.Namespace }}"));
    chart.s.sandbox.file("main.jsonnet", format!("{CALL} {addition}"));

    let outcome = chart.run(line);

    let wanted = wanted.replace("TAG", &chart.s.namespace);
    assert!(outcome.stdout.contains(&format!("text: in {wanted}\n")), "{outcome}");
}

#[test]
fn environments_that_share_a_library_each_get_their_own_namespace() {
    let chart = Chart::new("helm");
    let sandbox = &chart.s.sandbox;
    chart.template("a", facts("{{ .Release.Namespace }}"));
    sandbox.file("shop.libsonnet", CALL);
    let names = ["a", "b", "c", "d", "e", "f"];
    for name in names {
        entry_point(sandbox, name, json!({"namespace": name}), &[]);
        let file = format!("fleet/{name}.jsonnet");
        sandbox.file(&file, sandbox.read(&file) + " + (import '../shop.libsonnet')");
    }

    let shown = chart.kubemeld("show -o json --each fleet").objects();

    assert_eq!(Vec::from_iter(shown.iter().map(|object| object.text("/data/text"))), names);
}

#[test]
fn a_namespace_that_depends_on_the_chart_that_takes_it_is_refused() {
    let chart = Chart::new("helm");
    chart.template("a", facts(""));
    let namespace = "if std.length(chart) > 0 then 'a' else 'b'";
    chart.s.sandbox.file(
        "main.jsonnet",
        format!("local chart = {CALL}; chart {{ kubemeld:: {{ namespace: {namespace} }} }}"),
    );

    chart.run("diff main.jsonnet").fails_with(&["depends on its charts"]);
}
