//! `eval` prints any part of a Jsonnet program's value.

use rstest::rstest;

use crate::harness::{Outcome, Sandbox};

fn eval(source: &str, flags: &[&str]) -> Outcome {
    let sandbox = Sandbox::new();
    sandbox.file("step.libsonnet", "10");
    sandbox.kubemeld(&["eval", sandbox.file("app/main.jsonnet", source)]).args(flags).run()
}

#[rstest]
#[case::everything(&[], "name: web\nport: 80\n\n")]
#[case::a_hidden_field(&["-e", "$.config", "-o", "json"], "{\n   \"replicas\": 3\n}\n")]
#[case::keys(&["-k"], "- name\n- port\n\n")]
#[case::keys_of_a_part(&["-k", "-e", "$.config"], "- replicas\n\n")]
#[case::an_argument(&["-A", "name=api", "--expr", "$.name // a comment", "-o", "json"], "\"api\"\n")]
#[case::an_import(&["-e", "-$.port + import 'step.libsonnet'", "-o", "json"], "-70\n")]
fn any_part_is_printed(#[case] flags: &[&str], #[case] printed: &str) {
    let source =
        "function(name='web') { config:: { replicas: 3 }, broken:: error 'unused', name: name, port: 80 }";
    assert_eq!(eval(source, flags).succeeds().stdout, printed);
}

#[test]
fn the_value_need_not_be_an_object() {
    assert_eq!(eval("[1, 'two']", &[]).succeeds().stdout, "- 1\n- two\n\n");
}

#[rstest]
#[case::missing_field("{ a: 1 }", "$.absent", "absent")]
#[case::syntax("{ a: 1 }", "$.a +", "syntax")]
#[case::no_object("[1]", "$[0]", "is an object")]
fn a_bad_expression_is_explained(#[case] source: &str, #[case] expression: &str, #[case] cause: &str) {
    eval(source, &["-e", expression]).fails_with(&["--expr", cause]).is_shorter_than(500);
}
