//! `validate` with no cluster, as a user meets it.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::programs::words;
use crate::harness::{Edit, Outcome, Sandbox, Scenario, tools};

fn validate(sandbox: &Sandbox, line: &str) -> Outcome {
    sandbox.kubemeld(&words("validate --kube-version 1.34")).args(words(line)).run()
}

fn seeds() -> Value {
    crd("farm", "Seed", json!({"properties": {"size": {"type": "integer", "minimum": 1}}}))
}

#[test]
fn it_sends_no_request_though_a_cluster_is_at_hand() {
    let s = Scenario::new();
    let file = s.sandbox.config([deployment("web"), service("web")]);
    let line = ["validate", "--kube-version", "v1.33.4", "--chart-capabilities", "cluster", file];
    let (outcome, requests) = s.requests_during(|| s.run(&line));
    outcome.is_silent();
    assert_eq!(requests.len(), 0);
}

#[test]
fn all_errors_come_together_each_at_its_line() {
    let sandbox = Sandbox::new();
    let lines = (0..40).map(|n| format!("{},", config_map(&format!("Bad_{n}")).with("/dta", 1)));
    sandbox.file("app.jsonnet", format!("[\n{}\n]", Vec::from_iter(lines).join("\n")));
    sandbox.file("more.yaml", "\u{feff}---\r\n---\r\napiVersion: v1\r\nkind: Service\r\nmetadata: {name: a}\r\nspec:\r\n  ports:\r\n  - port: 0\r\n");

    let outcome = validate(&sandbox, "app.jsonnet more.yaml -o json");

    let report: Value = outcome.exits(1).stdout.parse().unwrap();
    let lines = (2..42).flat_map(|line| [line, line]).chain([8]);
    assert_eq!(report["errors"].column("line"), Value::from_iter(lines));
    assert_eq!((&report["errors"][80]["file"], &report["success"]), (&json!("more.yaml"), &json!(false)));
    outcome.fails_with(&["app.jsonnet:41", "more.yaml:8"]);
}

#[test]
fn annotations_name_the_file_from_the_top_and_take_no_command_from_a_config() {
    let sandbox = Sandbox::new();
    let endpoints = object("v1", "Endpoints", "old");
    sandbox
        .file("a,b.jsonnet", format!("[\n{},\n{endpoints}]", config_map("a").with("/data/50%\n::stop", "")));
    let top = sandbox.path("").canonicalize().unwrap();

    let outcome = sandbox
        .kubemeld(&words("validate --kube-version 1.34 -o github a,b.jsonnet"))
        .env("GITHUB_WORKSPACE", top.parent().unwrap())
        .run();

    let file = format!("{}/a%2Cb.jsonnet", top.file_name().unwrap().display());
    let [error, warning] = Vec::from_iter(outcome.exits(1).stdout.lines())[..] else { panic!("{outcome}") };
    assert!(
        error.starts_with(&format!("::error file={file},line=2,title=kubemeld (data-key)::ConfigMap"))
            && error.contains("50%25"),
        "{error}"
    );
    assert!(
        warning.starts_with(&format!("::warning file={file},line=3,")) && warning.contains("EndpointSlice"),
        "{warning}"
    );

    sandbox.file("broken.jsonnet", "\n{ a: nothing }");
    assert!(
        validate(&sandbox, "broken.jsonnet -o github")
            .exits(1)
            .stdout
            .starts_with("::error file=broken.jsonnet,line=2,")
    );
}

#[rstest]
#[case("policy/v1beta1", "PodDisruptionBudget", "removed in Kubernetes 1.25; use policy/v1")]
#[case("extensions/v1beta1", "Ingress", "use networking.k8s.io/v1")]
#[case("apps/v1", "Deploymnet", "did you mean `Deployment`")]
#[case("app/v1", "Deployment", "did you mean apiVersion `apps/v1`")]
#[case("resource.k8s.io/v1", "Claim", "does not serve it")]
#[case("farm.example.com/v2", "Seed", "did you mean apiVersion `farm.example.com/v1`")]
fn a_kind_that_cannot_be_served_is_an_error(#[case] version: &str, #[case] kind: &str, #[case] error: &str) {
    let sandbox = Sandbox::new();
    validate(&sandbox, sandbox.config([seeds(), object(version, kind, "a")]))
        .fails_with(&[error, "app.jsonnet:"]);
}

#[test]
fn a_custom_kind_with_no_schema_is_a_warning_unless_asked() {
    let sandbox = Sandbox::new();
    let file = sandbox.config([object("gateway.networking.k8s.io/v1", "Gateway", "a")]);
    validate(&sandbox, file).warns_of(&["Gateway", "not checked", "--schemas"]);
    validate(&sandbox, "app.jsonnet --ignore-unknown=false").fails_with(&["Gateway"]);
    let file = sandbox.config([object("a.test/v1", "B", "c").with("/metadata/labels/a", "b c")]);
    validate(&sandbox, file).fails_with(&["metadata.labels.a"]);
}

#[test]
fn the_version_decides_the_kinds_and_the_rules() {
    let sandbox = Sandbox::new();
    let spec = json!({"maxReplicas": 1, "scaleTargetRef": {"kind": "Deployment", "name": "a"}});
    let file = sandbox.config([object("autoscaling/v2", "HorizontalPodAutoscaler", "a").with("/spec", spec)]);
    validate(&sandbox, file).fails_with(&["scaleTargetRef.apiVersion"]);
    validate(&sandbox, "app.jsonnet --kube-version 1.33").is_silent();
    let file = sandbox.config([object("resource.k8s.io/v1", "DeviceClass", "a")]);
    validate(&sandbox, file).is_silent();
    validate(&sandbox, "app.jsonnet --kube-version 1.33").fails_with(&["1.33 does not serve"]);
    assert!(validate(&sandbox, "app.jsonnet --kube-version 1.3").exits(2).stderr.contains("1.34 and 1.33"));
}

#[rstest]
fn crds_come_from_files_and_folders(#[values("crds", "crds/deep/seeds.YAML")] path: &str) {
    let sandbox = Sandbox::new();
    let old = seeds()
        .with("/spec/versions/0/deprecated", true)
        .with("/spec/versions/0/deprecationWarning", "sow v2");
    sandbox.file(
        "crds/deep/seeds.YAML",
        format!("\u{feff}---\r\n{}\r\n---\r\n", json!({"apiVersion": "v1", "kind": "List", "items": [old]})),
    );
    sandbox.file("crds/values.yaml", "replicas: 1");
    let file = sandbox.config([instance(&seeds(), "a", json!({"size": 0}))]);
    sandbox
        .run(&["validate", "--schemas", path, file])
        .fails_with(&["spec.size: it must be at least 1", "sow v2"]);
    sandbox.run(&["validate", "--schemas", "crds/values.yaml", file]).fails_with(&["holds no CRD"]);
}

#[rstest]
#[case("cel.bind(n, self.size, n > 5)", "not checked")]
#[case("self.all(k, v, v > 5)", "not checked")]
#[case("self.size >", "cannot be parsed")]
#[case("Thing{size: 1} == self", "cannot be evaluated")]
#[case(&format!("{}1{} == 2", "(".repeat(4000), ")".repeat(4000)), "not checked")]
fn a_rule_that_cannot_be_evaluated_is_said_to_be_unchecked(#[case] rule: &str, #[case] warning: &str) {
    let sandbox = Sandbox::new();
    let kind = seeds().with(
        "/spec/versions/0/schema/openAPIV3Schema/properties/spec/x-kubernetes-validations",
        json!([{"rule": rule}]),
    );
    let outcome = validate(&sandbox, sandbox.config([instance(&kind, "a", json!({"size": 1})), kind]));
    assert_eq!(outcome.warns_of(&[warning]).stderr.lines().count(), 1, "{outcome}");
}

#[test]
fn each_environment_is_checked_and_may_use_anothers_crds() {
    let sandbox = Sandbox::new();
    sandbox.file("apps/base.jsonnet", format!("{{ kubemeld:: {{ name: 'base' }}, kind_: {} }}", seeds()));
    sandbox.file(
        "apps/farm.jsonnet",
        format!(
            "{{ kubemeld:: {{ name: 'farm' }},\n seed: {} }}",
            instance(&seeds(), "a", json!({"size": 0}))
        ),
    );
    sandbox.file("apps/fire.jsonnet", "{ kubemeld:: { name: 'fire' }, a: error 'burnt' }");
    validate(&sandbox, "--each apps").fails_with(&[
        "[farm] Seed default.a: spec.size",
        "apps/farm.jsonnet:2",
        "[fire]",
        "burnt",
    ]);
    validate(&sandbox, "--each apps --name base -t typo/a").fails_with(&["matches no object"]);
}

#[test]
fn charts_can_be_told_of_the_schemas() {
    let sandbox = Sandbox::new();
    sandbox.file("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    let name = "{{ if .Capabilities.APIVersions.Has `farm.example.com/v1/Seed` }}Minor_{{ .Capabilities.KubeVersion.Minor }}{{ else }}a{{ end }}";
    sandbox.file("chart/templates/a.yaml", config_map(name).to_string());
    sandbox.file("app.jsonnet", "std.native('helmTemplate')('a', 'chart', { calledFrom: std.thisFile })");
    sandbox.file("seeds.json", seeds().to_string());
    let line =
        words("validate app.jsonnet --kube-version 1.33 --schemas seeds.json --chart-capabilities cluster");
    sandbox
        .kubemeld(&line)
        .env("PATH", tools::tool("helm").parent().unwrap())
        .run()
        .fails_with(&["Minor_33"]);
}

#[rstest]
fn with_a_cluster_the_rules_apply_too(#[values("admin", "nobody")] user: &str) {
    let s = Scenario::new().as_user(user);
    let file = s.sandbox.config([config_map("Web_1")]);
    s.without_writing(|| s.run(&["validate", file])).fails_with(&["metadata.name"]);
}

#[test]
fn a_unit_with_no_number_passes_as_on_the_server_with_a_warning() {
    let s = Scenario::new();
    let bare = deployment("web").with("/spec/template/spec/containers/0/resources/requests/memory", "Gi");
    validate(&s.sandbox, s.sandbox.config([&bare])).warns_of(&["requests.memory", "takes it for 0"]);
    s.update([&bare]).succeeds();
    s.assert_settled([&bare]);
}

#[test]
fn a_rule_may_name_its_field_and_its_message() {
    let sandbox = Sandbox::new();
    let rule = json!({"rule": "self.size > 5", "fieldPath": ".size", "message": "too small", "messageExpression": "string(self.size)"});
    let kind = seeds().with(
        "/spec/versions/0/schema/openAPIV3Schema/properties/spec/x-kubernetes-validations",
        json!([rule]),
    );
    validate(&sandbox, sandbox.config([instance(&kind, "a", json!({"size": 1})), kind]))
        .fails_with(&["spec.size: too small"]);
}

#[test]
fn with_a_cluster_a_config_may_leave_out_what_is_stored() {
    let s = Scenario::new();
    s.create(&deployment("web"));
    let part = |replicas: i32| {
        s.sandbox.config([object("apps/v1", "Deployment", "web").with("/spec/replicas", replicas)])
    };
    s.run(&["validate", part(3)]).is_silent();
    s.run(&["validate", part(-1)]).fails_with(&["spec.replicas"]);
}
