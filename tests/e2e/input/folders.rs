//! A folder of manifests as an input.

use serde_json::json;

use crate::harness::environments::environment;
use crate::harness::objects::*;
use crate::harness::programs::offline;
use crate::harness::{Edit, Sandbox, Scenario};

#[test]
fn a_folder_gives_its_yaml_and_json_by_name() {
    let sandbox = Sandbox::new();
    for (file, name) in [("b.YAML", "b"), ("a.json", "a"), ("c.yml", "c"), ("deeper/d.yaml", "d")] {
        sandbox.file(&format!("manifests/{file}"), config_map(name).to_string());
    }
    sandbox.file("manifests/README.md", "text");
    sandbox.file("manifests/empty.yaml", "");
    assert_eq!(sandbox.show(&["manifests"]).names(), ["a", "b", "c"]);
    assert_eq!(sandbox.show(&["-Rf", "manifests"]).names(), ["a", "b", "c", "d"]);
    assert_eq!(sandbox.show(&["--each", "manifests", "manifests/deeper"]).names(), ["a", "b", "c", "d"]);

    sandbox.file("manifests/more.jsonnet", "{}");
    offline(&sandbox, "show manifests").warns_of(&["more.jsonnet"]);
    offline(&sandbox, "show home").fails_with(&["no YAML or JSON"]);
}

#[test]
fn a_folder_of_manifests_in_an_environment_is_not_taken_for_it_in_silence() {
    let sandbox = Sandbox::new();
    environment(&sandbox, "prod", config_map("whole"), json!({}));
    sandbox.file("environments/prod/extra/a.yaml", config_map("part").to_string());
    offline(&sandbox, "show environments/prod/extra")
        .fails_with(&["or the environment environments/prod", "-R"]);
    assert_eq!(sandbox.show(&["-R", "environments/prod/extra"]).names(), ["part"]);
}

#[test]
fn an_export_is_a_folder_of_manifests() {
    let sandbox = Sandbox::new();
    environment(&sandbox, "prod", config_map("a"), json!({}));
    offline(&sandbox, "export out environments/prod").is_silent();
    sandbox.file("out/own/manifest.json", config_map("b").to_string());
    assert_eq!(sandbox.show(&["-R", "out"]).names(), ["b", "a"]);
}

#[test]
fn local_config_is_not_deployed_however_many_files_have_its_name() {
    let s = Scenario::new();
    let marked = |name: &str, mark: &str| {
        config_map(name).with("/metadata/annotations/config.kubernetes.io~1local-config", mark)
    };
    s.sandbox.write("package/a.yaml", marked("setters", "true").to_string());
    s.sandbox.write("package/b.yaml", marked("setters", "true").with("/data/other", "b").to_string());
    s.sandbox.write("package/c.yaml", marked("app", "false").to_string());

    let update = s.run(&["update", "package", "--filter", "tee seen"]);

    assert_eq!(update.succeeds().changes(), [format!("Creating configmaps {}.app", s.namespace)]);
    assert!(s.sandbox.read("seen").contains("setters"));
}
