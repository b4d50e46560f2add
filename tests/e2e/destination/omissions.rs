//! A run that collects knows why objects may be missing from its config.

use rstest::rstest;

use super::*;
use crate::harness::objects::*;

#[rstest]
#[case("manifests", &["manifests/b.json holds no object", "manifests/c.jsonnet is not read"])]
#[case("manifests/a.json manifests/b.json", &["manifests/b.json holds no object"])]
#[case("--each data", &["data/b.yaml holds no object"])]
#[case("app", &["app/extra.jsonnet is not read"])]
#[case("--each app", &["app/extra.jsonnet is not read"])]
#[case("app/main.jsonnet", &[])]
fn each_cause_is_named(#[case] inputs: &str, #[case] causes: &[&str]) {
    let s = Scenario::new();
    for file in
        ["manifests/a.json", "manifests/c.jsonnet", "data/a.json", "app/part.jsonnet", "app/extra.jsonnet"]
    {
        s.sandbox.file(file, config_map("app").to_string());
    }
    s.sandbox.file("manifests/b.json", "");
    s.sandbox.file("data/b.yaml", "# nothing\n");
    s.sandbox.file("app/main.jsonnet", "{ kubemeld:: {}, app: import 'part.jsonnet' }");

    let outcome = run(&s, &format!("diff -v --gc-tag {} {inputs}", s.namespace));

    let is_cause = |line: &&str| line.ends_with("holds no object") || line.ends_with("is not read");
    let found = Vec::from_iter(outcome.differs().stderr.lines().filter(is_cause));
    assert_eq!(found.len(), causes.len(), "{outcome}");
    assert!(found.iter().zip(causes).all(|(line, cause)| line.ends_with(cause)), "{outcome}");
}
