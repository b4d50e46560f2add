//! Data that passes through an overlay.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::Project;

const ODD: i64 = (1 << 53) + 1;
const HEAD: &str = "apiVersion: a/v1, kind: X, metadata: {name: x}";

/// `spec` of an object whose integers Jsonnet cannot hold, after an overlay.
fn overlaid(project: Project) -> Value {
    let text = format!("{{{HEAD}, spec: {{odd: {ODD}, even: {}}}}}", ODD - 1);
    project.file("big.yaml", &text).render("big.yaml").unwrap()["spec"].take()
}

#[rstest]
#[case::untouched("{}", json!({"odd": ODD, "even": ODD - 1}))]
#[case::swapped("spec={ odd: super.even, even: [super.odd] }", json!({"odd": ODD - 1, "even": [ODD]}))]
#[case::replaced_by_its_float("spec={ odd: 9007199254740992 }", json!({"odd": ODD - 1, "even": ODD - 1}))]
#[case::tested("spec={ even: if self.odd == 9007199254740993 then 1 else 2 }", json!({"odd": ODD, "even": 1}))]
fn large_integers_stay_exact(#[case] code: &str, #[case] wanted: Value) {
    assert_eq!(overlaid(Project::new().flags(&["--overlay-code", code])), wanted);
}

#[rstest]
#[case("spec={ even: if self.odd == 9007199254740993 then 1 else error '' }")]
#[case("spec={ both: std.set([self.odd, self.even]) }")]
fn an_overlay_that_needs_the_rounded_value_is_refused(#[case] code: &str) {
    let project = Project::new().flags(&["--overlay-code", code]);
    let text = format!("{{{HEAD}, spec: {{odd: {ODD}, even: {}}}}}", ODD - 1);
    let error = project.file("big.yaml", &text).refusal("big.yaml");
    assert!(error.contains("cannot tell apart"), "{error}");
}

#[rstest]
#[case(json!(i64::MAX))]
#[case(json!(i64::MIN + 1))]
#[case(json!(u64::MAX))]
#[case(json!([ODD + 2, ODD + 3, ODD + 4]))]
fn so_do_those_of_an_overlay_file(#[case] value: Value, #[values("more.yaml", "lib/more.json")] file: &str) {
    let flags = ["-J", "lib", "--overlay-code-file", file.trim_start_matches("lib/")];
    let project = || Project::new().file(file, &json!({"spec": {"even": value}}).to_string()).flags(&flags);
    assert_eq!(overlaid(project()), json!({"odd": ODD, "even": value}));
    let program = project().file("a.jsonnet", "{ apiVersion: 'a/v1', kind: 'X', metadata: { name: 'x' } }");
    assert_eq!(program.render("a.jsonnet").unwrap()["spec"]["even"], value);
}

#[rstest]
#[case("// a note\n{}", "comment")]
#[case("```json\n{}\n```", "code fence")]
fn a_json_overlay_says_what_is_wrong_with_it(#[case] text: &str, #[case] cause: &str) {
    let project = Project::new().file("more.json", text).flags(&["--overlay-code-file", "more.json"]);
    let error = project.file("a.jsonnet", "{}").refusal("a.jsonnet");
    assert!(error.contains("more.json") && error.contains(cause), "{error}");
}
