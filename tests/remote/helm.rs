//! `parseHelmChart` and `helmTemplate`.

use std::path::Path;

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::{Outcome, Sandbox, tool};

const SETTINGS: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  word: {{ required "a word is needed" .Values.word | b64enc | quote }}
  namespace: {{ .Release.Namespace }}
  version: {{ .Capabilities.KubeVersion.Version }}
  widgets: "{{ .Capabilities.APIVersions.Has "example.com/v1" }}"
"#;
const OTHERS: &str = "
apiVersion: v1
kind: Service
metadata: {name: fixed, namespace: elsewhere}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {helm.sh/hook: pre-install}}
";
const CRD: &str =
    "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets}}";

fn with_chart() -> Sandbox {
    let project = Sandbox::bare();
    project
        .write("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
        .write("web/values.yaml", "word: hi")
        .write("web/crds/widgets.yaml", CRD)
        .write("web/templates/NOTES.txt", "Thank you.")
        .write("web/templates/settings.yaml", SETTINGS)
        .write("web/templates/others.yaml", OTHERS)
        .tar("-czf web.tgz web");
    project
}

fn call(arguments: &str) -> String {
    format!("k.parseHelmChart(importbin 'web.tgz', 'shop', 'prod', {arguments})")
}

fn data(arguments: &str) -> String {
    format!("{}['web/templates/settings.yaml'][0].data", call(arguments))
}

#[test]
fn objects_are_keyed_by_template_with_crds_hooks_and_the_namespace() {
    let names = "function(_, objects) std.sort([o.metadata.name + '@' + std.get(o.metadata, 'namespace', '') for o in objects])";
    assert_eq!(
        with_chart().install(&["helm"]).eval(&format!("std.mapWithKey({names}, {})", call("{}")), "").json(),
        json!({
            "web/crds/widgets.yaml": ["widgets@"],
            "web/templates/others.yaml": ["fixed@elsewhere", "migrate@prod"],
            "web/templates/settings.yaml": ["shop@prod"],
        })
    );
}

#[test]
fn the_items_of_a_list_get_the_namespace() {
    let project = with_chart();
    let list = "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret, metadata: {name: a}}]}";
    project.install(&["helm"]).write("web/templates/list.yaml", list).tar("-czf web.tgz web");
    let rendered = project.eval(&call("{}"), "").json();
    assert_eq!(rendered["web/templates/list.yaml"][0]["items"][0]["metadata"]["namespace"], "prod");
}

#[test]
fn capabilities_reach_the_chart() {
    let capabilities = "{}, { KubeVersion: { Version: 'v1.29.3' }, APIVersions: ['example.com/v1'] }";
    let code = format!("[{}, {}.widgets]", data(capabilities), data("{}"));
    assert_eq!(
        with_chart().install(&["helm"]).eval(&code, "").json(),
        json!([{"word": "aGk=", "namespace": "prod", "version": "v1.29.3", "widgets": "true"}, "false"])
    );
}

#[test]
fn any_text_reaches_the_chart_unchanged() {
    let word = r"'a,b={c} \\ \n \u007f \u0085 \u2028 é😀'";
    let code = format!("{}.word == std.base64(std.encodeUTF8({word}))", data(&format!("{{ word: {word} }}")));
    assert_eq!(with_chart().install(&["helm"]).eval(&code, "").json(), true);
}

#[test]
fn each_distinct_call_runs_once_with_its_values_in_a_pipe() {
    let project = with_chart();
    project.program(
        "helm",
        &format!(
            "[ $1 = version ] || echo \"$* $(echo tmp/*)\" >>runs; exec '{}' \"$@\"",
            tool("helm").display()
        ),
    );
    let code = format!("[{}.word for word in ['hunter2', 'other', 'hunter2']]", data("{ word: word }"));
    assert_eq!(project.eval(&code, "").json(), json!(["aHVudGVyMg==", "b3RoZXI=", "aHVudGVyMg=="]));
    let runs = project.read("runs");
    assert_eq!(runs.lines().count(), 2, "{runs}");
    assert!(
        runs.contains("--values - ") && runs.ends_with(" tmp/*\n") && !runs.contains("hunter2"),
        "{runs}"
    );
    assert_eq!(project.path("tmp").read_dir().unwrap().count(), 0);
}

#[test]
fn a_missing_helm_is_named() {
    with_chart().eval(&call("{}"), "").fails_with(&["main.jsonnet:2", "`helm`", "PATH"]);
}

#[test]
fn tankas_variable_names_the_program() {
    let project = with_chart();
    project.write("main.jsonnet", "std.native('helmTemplate')('shop', 'web', { calledFrom: std.thisFile })");
    let show = |program: &Path| {
        Outcome::from(project.command("show main.jsonnet").env("TANKA_HELM_PATH", program).output().unwrap())
    };
    show(&tool("helm")).succeeds();
    show(Path::new("absent")).fails_with(&["TANKA_HELM_PATH", "`absent`"]);
}

#[test]
fn the_crds_can_be_left_out() {
    let code = format!("'web/crds/widgets.yaml' in {}", call("{}, includeCrds=false"));
    assert_eq!(with_chart().install(&["helm"]).eval(&code, "").json(), false);
}

#[rstest]
#[case(&call("{ word: '' }"), &["a word is needed", "templates/settings.yaml"])]
#[case(&call("[]"), &["`values` must be an object"])]
#[case("k.parseHelmChart([1, 2], 'shop', 'prod', {})", &["helm failed"])]
#[case(&call("{}, { kubeVersion: {} }"), &["`kubeVersion` is not an option", "did you mean `KubeVersion`"])]
#[case("std.native('helmTemplate')('shop', 'web', { calledFrom: std.thisFile, value: {} })", &["`value` is not an option"])]
#[case("std.native('kustomizeBuild')('web', { calledFrom: std.thisFile, values: {} })", &["`values` is not an option"])]
#[case("std.native('helmTemplate')('shop', 'web', {})", &["calledFrom"])]
#[case("std.native('helmTemplate')('shop', 'absent', { calledFrom: std.thisFile })", &["absent"])]
fn a_failing_call_says_why(#[case] code: &str, #[case] words: &[&str]) {
    with_chart().install(&["helm"]).eval(code, "").fails_with(words);
}

#[rstest]
#[case("", &["config_map_shop", "custom_resource_definition_widgets", "job_migrate", "service_fixed"])]
#[case("includeCrds: false, noHooks: true, nameFormat: '{{ .metadata.name }}'", &["fixed", "shop"])]
fn tankas_native_finds_the_chart_beside_its_caller(#[case] options: &str, #[case] keys: &[&str]) {
    let project = with_chart();
    let library =
        format!("std.native('helmTemplate')('shop', '../web', {{ calledFrom: std.thisFile, {options} }})");
    project.install(&["helm"]).write("lib/web.libsonnet", library);
    assert_eq!(project.eval("std.objectFields(import 'lib/web.libsonnet')", "").json(), json!(keys));
}

#[rstest]
#[case("kubecfg", json!({"switch": true, "day": "2024-01-02"}))]
#[case("tanka", json!({"switch": "on", "day": "2024-01-02T00:00:00Z"}))]
fn the_dialect_types_the_output(#[case] dialect: &str, #[case] spec: Value) {
    let project = with_chart();
    let widget = "{apiVersion: a/v1, kind: Widget, metadata: {name: w}, spec: {switch: on, day: 2024-01-02}}";
    project.install(&["helm"]).write("web/templates/widget.yaml", widget).tar("-czf web.tgz web");
    let code = format!(
        "[std.native('helmTemplate')(opts={{ calledFrom: std.thisFile }}, chart='web', name='shop').widget_w.spec,
          {}['web/templates/widget.yaml'][0].spec]",
        call("{}")
    );
    assert_eq!(project.eval(&code, &format!("--dialect {dialect}")).json(), json!([spec, spec]));
}

#[test]
fn in_tankas_dialect_options_match_in_any_letter_case() {
    let options = "CalledFrom: std.thisFile, IncludeCRDs: false, nohooks: true, NAMESPACE: 'prod',
        Values: { word: 'a' }, APIVersions: ['example.com/v1'], NameFormat: '{{ .metadata.name }}'";
    let code = format!("std.native('helmTemplate')('shop', 'web', {{ {options} }})");
    let rendered = with_chart().install(&["helm"]).eval(&code, "--dialect tanka").json();
    assert_eq!(Vec::from_iter(rendered.as_object().unwrap().keys()), ["fixed", "shop"]);
    let data = &rendered["shop"]["data"];
    assert_eq!([&data["word"], &data["namespace"], &data["widgets"]], ["YQ==", "prod", "true"]);
}

#[test]
fn a_crd_that_helm_once_printed_stays_with_its_file() {
    let project = with_chart();
    let (own, templated) =
        (format!("---\n# Source: web/templates/others.yaml\n{CRD}"), CRD.replace("widgets", "gadgets"));
    project.install(&["helm"]).write("web/crds/widgets.yaml", own).write("web/templates/crd.yaml", templated);
    project.tar("-czf web.tgz web");
    let counts =
        project.eval(&format!("std.mapWithKey(function(_, all) std.length(all), {})", call("{}")), "").json();
    let wanted = json!({"web/crds/widgets.yaml": 1, "web/templates/crd.yaml": 1, "web/templates/others.yaml": 2, "web/templates/settings.yaml": 1});
    assert_eq!(counts, wanted);
}

#[test]
fn output_that_names_no_template_is_an_error() {
    with_chart()
        .program("helm", &format!("echo '{CRD}'"))
        .eval(&call("{}"), "")
        .fails_with(&["names no template"]);
}

#[rstest]
fn no_error_holds_a_value(
    #[values(
        "{{ fail .Values.word }}",
        "{{ fail (b64enc .Values.word) }}",
        "{{ range .Values.word }}{{ end }}",
        "{{ tpl (print \"{{\" .Values.word) . }}",
        "a: *hunter3",
        "a: !!int hunter3",
        "a: { { hunter3 } }"
    )]
    template: &str,
) {
    let project = with_chart();
    project.install(&["helm"]).write("web/templates/bad.yaml", template).tar("-czf web.tgz web");
    let outcome = project.eval(&call("{ word: 'hunter2' }"), "");
    let text = outcome.fails_with(&["templates/bad.yaml", "main.jsonnet:2"]).text();
    assert!(!text.contains("hunter") && !text.contains("aHVudGVy"), "{text}");
}

#[test]
fn values_that_just_fill_helms_buffer_arrive() {
    let word = format!("std.repeat('x', {})", 4096 - r#"{"word":""}"#.len());
    let code = format!("{}.word == std.base64({word})", data(&format!("{{ word: {word} }}")));
    assert_eq!(with_chart().install(&["helm"]).eval(&code, "").json(), true);
}
