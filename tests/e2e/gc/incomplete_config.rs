//! A run does not collect if objects may be missing from its config.

use rstest::rstest;

use crate::harness::Scenario;
use crate::harness::objects::*;
use crate::harness::programs::run;

#[rstest]
#[case("manifests", &["manifests/b.json holds no object; manifests/c.jsonnet is not read"])]
#[case("manifests/a.json manifests/b.json", &["manifests/b.json holds no object"])]
#[case("--each data", &["data/b.yaml holds no object"])]
#[case("app", &["app/extra.jsonnet is not read"])]
#[case("--each app", &["app/extra.jsonnet is not read"])]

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

    s.with_flags(&["--gc-tag", &s.namespace, "--origin=false"]).update([config_map("old")]).succeeds();
    let update = format!("update --gc-tag {} {inputs}", s.namespace);

    s.without_writing(|| run(&s, &update)).fails_with(&[causes, &["--allow-empty"]].concat());

    run(&s, &format!("{update} --allow-empty")).succeeds();
    assert!(!s.exists(&config_map("old")));
}
