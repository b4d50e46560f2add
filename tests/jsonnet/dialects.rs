//! `--dialect`: which natives there are, and whose YAML they read and write.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::Project;

/// As Grafana's ksonnet-util does it.
const CONFIG_TEXT: &str = "
    local value = { limits: [{ bytes: 10485760 }] }, native = std.native('manifestYamlFromJson');
    if native != null then native(std.toString(value)) else std.manifestYamlDoc(value)";
const TANKAS_TEXT: &str = "limits:\n    - bytes: 1.048576e+07\n";
const KUBECFGS_TEXT: &str = "\"limits\":\n- \"bytes\": 10485760";

fn speaking(dialect: &str) -> Project {
    Project::new().flags(&["--dialect", dialect])
}

#[rstest]
#[case("tanka", TANKAS_TEXT)]
#[case("kubecfg", KUBECFGS_TEXT)]
fn a_library_gets_the_text_that_it_would_under_that_tool(#[case] dialect: &str, #[case] text: &str) {
    assert_eq!(speaking(dialect).evaluate(CONFIG_TEXT), Ok(json!(text)));
}

#[rstest]
#[case(Project::new(), KUBECFGS_TEXT)]
#[case(Project::new().variable("KUBEMELD_DIALECT", "tanka"), TANKAS_TEXT)]
#[case(Project::new().variable("KUBEMELD_DIALECT", "Tanka"), TANKAS_TEXT)]
#[case(Project::new().variable("KUBEMELD_DIALECT", ""), KUBECFGS_TEXT)]
#[case(speaking("kubecfg").variable("KUBEMELD_DIALECT", "tanka"), KUBECFGS_TEXT)]
#[case(speaking("tanka").variable("KUBEMELD_DIALECT", "other"), TANKAS_TEXT)]
fn the_flag_outranks_the_variable(#[case] project: Project, #[case] text: &str) {
    assert_eq!(project.evaluate(CONFIG_TEXT), Ok(json!(text)));
}

#[rstest]
#[case("tanka", json!("on"))]
#[case("kubecfg", json!(true))]
fn the_native_parser_follows_the_dialect_and_stds_does_not(#[case] dialect: &str, #[case] on: Value) {
    let parsed = "[std.native('parseYaml')(yaml='on'), k.parseYaml('on'), std.parseYaml('on')]";
    assert_eq!(speaking(dialect).evaluate(parsed), Ok(json!([[on], [on], true])));
}

#[rstest]
#[case("tanka", &["manifestJsonFromJson", "manifestYamlFromJson", "sha256", "helmTemplate", "kustomizeBuild"])]
#[case("kubecfg", &["helmTemplate", "kustomizeBuild"])]
fn both_dialects_have_helm_and_kustomize(#[case] dialect: &str, #[case] expected: &[&str]) {
    let names =
        "['manifestJsonFromJson', 'manifestYamlFromJson', 'sha256', 'helmTemplate', 'kustomizeBuild']";
    let present = format!("[name for name in {names} if std.native(name) != null]");
    assert_eq!(speaking(dialect).evaluate(&present), Ok(json!(expected)));
}

#[test]
fn json_text_is_indented_with_its_keys_and_numbers_kept() {
    let code = r#"std.native('manifestJsonFromJson')(' {"b":1.0,"a":[ ],"c":["\\",{"]} ', 1)"#;
    let text = "{\n \"b\": 1.0,\n \"a\": [],\n \"c\": [\n  \"\\\",{\"\n ]\n}\n";
    assert_eq!(speaking("tanka").evaluate(code), Ok(json!(text)));
}

#[rstest]
fn the_library_is_whole_in_every_dialect(#[values("tanka", "kubecfg")] dialect: &str) {
    let code = "[
        [name for name in std.objectFieldsAll(k) if k[name] == null],
        std.type(std.native('parseHelmChart')), k.manifestJson([1], 0), k.manifestYaml({ a: [1e6] }),
    ]";
    assert_eq!(speaking(dialect).evaluate(code), Ok(json!([[], "function", "[\n1\n]\n", "a:\n- 1000000\n"])));
}

#[test]
fn arguments_have_tankas_names() {
    let code = "local native = std.native; [
        native('parseJson')(json='1'),
        native('manifestJsonFromJson')(indent=1, json='[1]'),
        native('manifestYamlFromJson')(json='1'),
        native('escapeStringRegex')(str='.'),
        native('regexMatch')(string='ab', regex='b'),
        native('regexSubst')(repl='c', src='ab', regex='b'),
        native('sha256')(str='a') == std.sha256('a'),
    ]";
    assert_eq!(
        speaking("tanka").evaluate(code),
        Ok(json!([1, "[\n 1\n]\n", "1\n", "\\.", true, "ac", true]))
    );
}
