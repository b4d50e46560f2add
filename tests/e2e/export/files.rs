//! `export` writes Tanka's files, all or none, and only inside its folder.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::environments::{environment, inline};
use crate::harness::objects::*;
use crate::harness::programs::{offline, words};
use crate::harness::{Edit, Sandbox, project_file};

const ALL: &str = "export out environments -r --merge-strategy replace-envs --format {{env.spec.namespace}}/{{.metadata.name}}";

/// Every file and folder, with the content.
fn tree(sandbox: &Sandbox, folder: &str) -> BTreeMap<String, String> {
    let top = sandbox.path(folder);
    let entries = walkdir::WalkDir::new(&top).min_depth(1).into_iter().flatten();
    entries
        .map(|entry| {
            (
                entry.path().strip_prefix(&top).unwrap().display().to_string(),
                fs::read_to_string(entry.path()).unwrap_or_default(),
            )
        })
        .collect()
}

fn names(sandbox: &Sandbox) -> String {
    Vec::from_iter(tree(sandbox, "out").into_keys().filter(|name| name.ends_with(".yaml"))).join(" ")
}

fn place(sandbox: &Sandbox, name: &str, maps: &[&str]) {
    let head = json!({"metadata": {"labels": {"tier": name}}, "spec": {"namespace": name}});
    environment(sandbox, name, maps.iter().map(|map| config_map(map)).collect::<Value>(), head);
}

fn exported() -> Sandbox {
    let sandbox = Sandbox::new();
    place(&sandbox, "dev", &["a", "b"]);
    place(&sandbox, "prod", &["a"]);
    offline(&sandbox, ALL).is_silent();
    sandbox
}

#[test]
fn the_bytes_are_tankas() {
    let sandbox = Sandbox::new();
    let spec = json!({"a10": 1_000_000, "a9": [0.5, "on", {}], "text": format!("{} end", "word ".repeat(15).trim()) + " of line"});
    environment(&sandbox, "prod", object("example.com/v1", "Thing", "x").with("/spec", spec), json!({}));
    offline(&sandbox, "export out environments/prod").is_silent();
    let yaml = format!(
        "apiVersion: example.com/v1\nkind: Thing\nmetadata:\n  name: x\n  namespace: default\nspec:\n  a9:\n  - 0.5\n  - \"on\"\n  - {{}}\n  \
         a10: 1e+06\n  text: {}\n    end of line\n",
        "word ".repeat(15).trim()
    );
    let index = "{\n    \"example.com-v1.Thing-x.yaml\": \"environments/prod/main.jsonnet\"\n}";
    assert_eq!(
        tree(&sandbox, "out"),
        [("example.com-v1.Thing-x.yaml".into(), yaml), ("manifest.json".into(), index.into())].into()
    );
}

#[test]
fn only_the_chosen_environments_files_are_replaced() {
    let sandbox = exported();
    assert_eq!(
        sandbox.read("out/manifest.json"),
        fs::read_to_string(project_file("testdata/export-manifest.json")).unwrap()
    );
    sandbox.file("out/README.yaml", "ours");
    place(&sandbox, "dev", &["b", "c"]);
    place(&sandbox, "prod", &["z"]);
    offline(&sandbox, &format!("{ALL} -l tier=dev")).is_silent();
    assert_eq!(names(&sandbox), "README.yaml dev/b.yaml dev/c.yaml prod/a.yaml");

    fs::remove_dir_all(sandbox.path("environments/prod")).unwrap();
    offline(&sandbox, &format!("{ALL} -t !.*/c --merge-deleted-envs environments/prod/main.jsonnet"))
        .is_silent();
    assert_eq!(names(&sandbox), "README.yaml dev/b.yaml");
    assert_eq!(
        sandbox.read("out/manifest.json").parse::<Value>().unwrap(),
        json!({"dev/b.yaml": "environments/dev/main.jsonnet"})
    );
}

#[rstest]
#[case::not_empty("export out environments/dev", "not empty")]
#[case::several("export out environments/dev environments/prod", "-r")]
#[case::no_environment("export out environments", "-r")]
#[case::conflict(&ALL.replace("replace-envs", "fail-on-conflicts"), "exists already")]
#[case::one_name(&ALL.replace("{{env.spec.namespace}}/", ""), "would both export a.yaml")]
#[case::way_out(&ALL.replace("{{env.spec.namespace}}", ".."), "leads out")]
#[case::index(&format!("{ALL} -l tier=prod --format manifest --extension json"), "reserved")]
#[case::template(&format!("{ALL} --format {{{{absent}}}}"), "undefined function")]
#[case::while_writing(&format!("{ALL}{{{{if\teq\tenv.spec.namespace\t`prod`}}}}{}{{{{end}}}}", "x".repeat(300)), "too long")]
fn a_failed_export_changes_nothing(#[case] line: &str, #[case] error: &str) {
    let sandbox = exported();
    place(&sandbox, "dev", &["a", "new"]);
    let before = tree(&sandbox, "");
    offline(&sandbox, line).fails_with(&[error]);
    assert_eq!(tree(&sandbox, ""), before);
}

#[test]
fn a_failed_first_export_leaves_no_folder() {
    let sandbox = Sandbox::new();
    place(&sandbox, "prod", &["a", &"x".repeat(300)]);
    offline(&sandbox, "export new/out environments/prod").fails_with(&["too long"]);
    assert!(!sandbox.path("new").exists());
}

#[rstest]
fn the_index_cannot_lead_outside(
    #[values("../victim", "ABSOLUTE", "link/victim", "dev/../../victim")] name: &str,
) {
    let sandbox = exported();
    let name = name.replace("ABSOLUTE", sandbox.path(sandbox.file("victim", "kept")).to_str().unwrap());
    symlink("..", sandbox.path("out/link")).unwrap();
    sandbox.file("out/manifest.json", json!({name: "environments/dev/main.jsonnet"}).to_string());
    offline(&sandbox, &ALL.replace("}}/{{", "}}-{{")).fails_with(&["cannot export"]);
    assert_eq!(sandbox.read("victim"), "kept");
}

#[test]
fn neither_a_link_nor_a_name_leads_a_file_outside() {
    let sandbox = exported();
    sandbox.file("elsewhere/a.yaml", "kept");
    fs::remove_file(sandbox.path("out/prod/a.yaml")).unwrap();
    symlink("../../elsewhere/a.yaml", sandbox.path("out/prod/a.yaml")).unwrap();
    place(&sandbox, "dev", &["../../up"]);
    offline(&sandbox, ALL).is_silent();
    assert_eq!(names(&sandbox), "dev/..-..-up.yaml prod/a.yaml");

    place(&sandbox, "linked", &["b"]);
    symlink("../elsewhere", sandbox.path("out/linked")).unwrap();
    offline(&sandbox, ALL).fails_with(&["linked is a link"]);
    assert_eq!(tree(&sandbox, "elsewhere"), [("a.yaml".into(), "kept".into())].into());
}

#[test]
fn one_inline_environment_does_not_delete_its_siblings_files() {
    let sandbox = Sandbox::new();
    sandbox.file("jsonnetfile.json", "{}");
    let write = |map: &str| {
        let [eu, us] =
            ["eu", "us"].map(|name| inline(name, json!({"spec": {"namespace": name}}), config_map(map)));
        sandbox.file("environments/all/main.jsonnet", format!("[{eu}, {us}]"));
    };
    write("a");
    offline(&sandbox, ALL).is_silent();
    write("b");
    offline(&sandbox, &format!("{} --name eu", ALL.replace("environments -r", "environments/all")))
        .warns_of(&["only some environments"]);
    assert_eq!(names(&sandbox), "eu/a.yaml eu/b.yaml us/a.yaml");
    offline(&sandbox, ALL).is_silent();
    assert_eq!(names(&sandbox), "eu/b.yaml us/b.yaml");
}

#[test]
fn two_projects_may_have_one_entry_path() {
    let sandbox = Sandbox::new();
    for name in ["a", "b"] {
        sandbox.file(&format!("{name}/jsonnetfile.json"), "{}");
        sandbox.file(&format!("{name}/prod/spec.json"), "{}");
        sandbox.file(&format!("{name}/prod/main.jsonnet"), config_map(name).to_string());
    }
    offline(&sandbox, "export out a b -r --format {{env.metadata.namespace|dir}}/{{.metadata.name}}")
        .is_silent();
    assert_eq!(names(&sandbox), "prod/a.yaml prod/b.yaml");
}

#[test]
fn an_emptied_index_is_not_taken_for_one_with_no_files() {
    let sandbox = exported();
    sandbox.file("out/manifest.json", "");
    offline(&sandbox, ALL).fails_with(&["manifest.json is damaged"]);
}

#[test]
fn what_a_killed_export_has_left_does_not_stop_the_next() {
    let sandbox = exported();
    let whole = tree(&sandbox, "out");
    sandbox.file("out/.kubemeld-export/1", "old");
    sandbox.file("out/dev/a.yaml", "cut sh");
    fs::remove_file(sandbox.path("out/dev/b.yaml")).unwrap();
    offline(&sandbox, ALL).is_silent();
    assert_eq!(tree(&sandbox, "out"), whole);
}

#[rstest]
fn tankas_index_may_have_a_slash_for_an_empty_part(
    #[values("prod//old.yaml", "/prod/old.yaml", "prod/./old.yaml")] name: &str,
) {
    let sandbox = Sandbox::new();
    place(&sandbox, "prod", &["a"]);
    let index =
        json!({name: "environments/prod/main.jsonnet", "prod//a.yaml": "environments/prod/main.jsonnet"});
    sandbox
        .write("out/prod/old.yaml", "")
        .write("out/prod/a.yaml", "")
        .write("out/manifest.json", index.to_string());
    offline(&sandbox, ALL).is_silent();
    assert_eq!(names(&sandbox), "prod/a.yaml");
    assert_eq!(sandbox.read("out/manifest.json").matches(".yaml").count(), 1);
}

#[rstest]
#[case("export out environments -r --format {{env.metadata.labels.teir}}/{{.kind}}")]
#[case("export out environments/prod --format {{.metadata.uid}}")]
#[case("show environments/prod --export-dir out --export-filename-format {{.metadata.uid}}")]
fn a_file_name_that_lacks_a_value_is_refused(#[case] command: &str) {
    let sandbox = Sandbox::new();
    place(&sandbox, "prod", &["a"]);
    offline(&sandbox, command).fails_with(&["environments/prod", "<no value>", "a default"]);
    assert!(!sandbox.path("out").exists());
}

#[rstest]
fn a_signal_leaves_all_the_new_files(
    #[values("export out environments/prod", "show environments/prod --export-dir out")] command: &str,
    #[values("INT", "TERM")] signal: &str,
) {
    let sandbox = Sandbox::new();
    let code =
        format!("[{} {{ metadata: {{ name: 'c' + n }} }} for n in std.range(1, 3000)]", config_map("a"));
    environment(&sandbox, "prod", code, json!({}));
    let mut run = sandbox.kubemeld(&words(command)).spawn();
    while run.try_wait().unwrap().is_none() && !sandbox.path("out").exists() {}

    let _ = Command::new("sh").args(["-c", "kill -s $0 $1", signal, &run.id().to_string()]).output();

    assert!(run.wait().unwrap().success());
    assert_eq!(names(&sandbox).split(' ').count(), 3000);
}
