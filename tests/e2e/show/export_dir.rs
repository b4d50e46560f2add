//! `show --export-dir` writes each object to a file of its own.

use std::fs;

use rstest::rstest;
use serde_json::Value;

use crate::harness::objects::*;
use crate::harness::{Edit, Outcome, Sandbox};

fn export(sandbox: &Sandbox, objects: &[Value], flags: &[&str]) -> Outcome {
    sandbox.kubemeld(&["show", sandbox.config(objects), "--export-dir", "work/out"]).args(flags).run()
}

/// Every file under `work`, which also shows one that left `work/out`.
fn files(sandbox: &Sandbox) -> Vec<String> {
    let (mut folders, mut files) = (vec![sandbox.path("work")], Vec::new());
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else {
                files.push(path.strip_prefix(sandbox.path("work")).unwrap().display().to_string());
            }
        }
    }
    files.sort();
    files
}

#[rstest]
#[case::by_default(&[], ["apps-v1.Deployment-default.web.yaml", "v1.ConfigMap-shop...-up.yaml"])]
#[case::as_json(&["-o", "json"], ["apps-v1.Deployment-default.web.json", "v1.ConfigMap-shop...-up.json"])]
#[case::in_folders(
    &["--export-filename-format", "{{.kind | lower}}/{{.metadata.name}}", "--export-filename-extension", "yml"],
    ["deployment/web.yml", "configmap/..-up.yml"],
)]
#[case::numbered_in_order(
    &["--export-filename-format", "/{{resourceIndex . | printf \"%02d\"}}", "--reorder", "server"],
    ["01.yaml", "00.yaml"],
)]
fn each_object_gets_a_file(#[case] flags: &[&str], #[case] names: [&str; 2]) {
    let sandbox = Sandbox::new();
    let objects = [deployment("web"), config_map("../up").with("/metadata/namespace", "shop")];
    export(&sandbox, &objects, flags).is_silent();
    assert_eq!(files(&sandbox).len(), 2);
    for (name, object) in names.iter().zip(objects) {
        assert_eq!(sandbox.show(&[&format!("work/out/{name}")]).objects(), [object]);
    }
}

#[rstest]
#[case::leaving_by_the_template("../{{.kind}}", "leads out")]
#[case::leaving_by_a_value("{{.metadata.name}}/{{.kind}}", "leads out")]
#[case::unclosed("{{.kind", "--export-filename-format")]
#[case::unknown_function("{{.kind | shout}}", "shout")]
#[case::unset_field("{{.metadata.namespace | lower}}", "not set")]
fn a_bad_name_is_reported_once_and_nothing_is_written(#[case] format: &str, #[case] cause: &str) {
    let sandbox = Sandbox::new();
    let outcome =
        export(&sandbox, &[service("web"), config_map("..")], &["--export-filename-format", format]);
    assert_eq!(
        outcome.fails_with(&[cause]).stderr.lines().filter(|line| line.starts_with("error:")).count(),
        1,
        "{outcome}"
    );
    assert_eq!(files(&sandbox), [""; 0]);
}

#[rstest]
#[case::one_file("{{.metadata.name}}")]
#[case::a_file_and_a_folder("web{{if eq .kind \"Service\"}}.yaml/inner{{end}}")]
fn a_collision_names_both_objects_and_nothing_is_written(#[case] format: &str) {
    let sandbox = Sandbox::new();
    let outcome =
        export(&sandbox, &[config_map("web"), service("web")], &["--export-filename-format", format]);
    outcome.fails_with(&["ConfigMap web", "$[0]", "Service web", "$[1]", "web.yaml"]);
    assert_eq!(files(&sandbox), [""; 0]);
}

#[rstest]
#[case::same_name("out/v1.ConfigMap-default.a.yaml", "not empty")]
#[case::hidden_file("out/.keep", "not empty")]
#[case::not_a_folder("out", "not a folder")]
fn nothing_is_written_over_or_beside_a_file(#[case] existing: &str, #[case] cause: &str) {
    let (sandbox, path) = (Sandbox::new(), format!("work/{existing}"));
    sandbox.file(&path, "precious");
    export(&sandbox, &[config_map("a")], &[]).fails_with(&["work/out", cause]);
    assert_eq!(files(&sandbox), [existing]);
    assert_eq!(sandbox.read(&path), "precious");
}

#[test]
fn an_empty_folder_name_means_no_export() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.show(&[sandbox.config([config_map("a")]), "--export-dir="]).names(), ["a"]);
}
