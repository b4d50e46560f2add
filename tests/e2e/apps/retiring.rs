//! An environment that has been removed from the repository is reported while it is deployed, and `--retire` deletes it.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::apps::*;
use crate::harness::environments::{add_context, entry_point, environment, here, inline};
use crate::harness::gc::is_deleted;
use crate::harness::objects::*;
use crate::harness::programs::run;
use crate::harness::reports::report;
use crate::harness::*;

/// Writes an environment below `fleet` or `environments`, with the label `tier`, and gives its path.
fn write(s: &Scenario, form: &str, name: &str, objects: &[Value]) -> String {
    let own_name = format!("{}-{name}", s.namespace);
    let head = here(s).with("/spec/injectLabels", true).with("/metadata/labels/tier", name);
    match form {
        "static" => environment(&s.sandbox, &own_name, Value::from(objects), head),
        "inline" => {
            let code = inline(&own_name, head, Value::from(objects));
            s.sandbox
                .write("jsonnetfile.json", "{}")
                .file(&format!("environments/{own_name}/main.jsonnet"), code);
        }
        _ => {
            let settings = json!({"name": own_name, "gcTag": own_name, "labels": {"tier": name}});
            let code = format!("{{ kubemeld:: {settings}, objects: {} }}", Value::from(objects));
            s.sandbox.file(&format!("environments/{own_name}/app.jsonnet"), code);
        }
    }
    format!("environments/{own_name}")
}

/// Deploys the environments `kept` and `dropped`, and then commits the removal of the second.
fn with_one_removed(form: &str, objects: &[Value]) -> Scenario {
    let s = Scenario::new();
    write(&s, form, "kept", &[config_map("kept")]);
    let dropped = write(&s, form, "dropped", objects);
    commit_at(&s, 0);
    run(&s, "update --each environments").succeeds();
    git(&s, &format!("rm -rq {dropped}"));
    commit_at(&s, 1);
    commit_at(&s, 2);
    s
}

#[rstest]
fn it_is_named_in_every_form_until_it_is_retired(#[values("static", "inline", "tagged")] form: &str) {
    let s = with_one_removed(form, &[service("dropped")]);
    let name = format!("{}-dropped", s.namespace);
    for format in ["text", "summary", "markdown", "json"] {
        let diff = run(&s, &format!("diff --each environments -o {format}"));
        assert!(diff.warns_of(&[&name, "--retire"]).stdout.contains(&name), "{diff}");
    }
    let status = run(&s, "status --each environments");
    assert!(status.differs().stdout.lines().any(|line| line.starts_with("removed") && line.contains(&name)));
    let status = report(&run(&s, "status --each environments -o json"));
    assert!(status.text("/removed/0/name").ends_with(&name));
    s.without_writing(|| run(&s, "update --each environments --prune")).is_silent();

    assert!(run(&s, "diff --each environments --retire -o summary").differs().stdout.starts_with("delete"));
    assert_eq!(run(&s, "update --each environments --retire").succeeds().changes().len(), 1);
    assert!(!s.exists(&service("dropped")) && s.exists(&config_map("kept")));
    assert_eq!((inventories(&s.namespace).len(), leases(&s.namespace).len()), (1, 1));
    run(&s, "diff --each environments").is_silent();
    run(&s, "update --each environments --retire").is_silent();
    run(&s, "status --each environments").succeeds();
}

#[test]
fn it_is_found_without_its_inventory_and_retired_by_a_saved_plan_after_every_group() {
    let s = with_one_removed("static", &[service("dropped")]);
    inventories(&s.namespace).iter().for_each(|inventory| s.delete(inventory));
    write(&s, "static", "kept", &[config_map("kept"), config_map("new")]);
    run(&s, "diff --each environments --retire --order-by tier --save-plan app.plan").differs();
    let update = run(&s, "update --plan app.plan");
    let changes = update.succeeds().changes();
    assert!(changes[0].contains("Creating") && changes[1].contains("Garbage collecting"), "{update}");
    assert_eq!((inventories(&s.namespace).len(), leases(&s.namespace).len()), (1, 1));
}

#[test]
fn the_usual_rules_spare_data_and_what_has_moved_and_count_deletions() {
    let s = with_one_removed(
        "tagged",
        &[service("dropped"), secret("dropped"), claim("data"), config_map("moved")],
    );
    write(&s, "tagged", "kept", &[config_map("kept"), config_map("moved")]);
    let retire = "update --each environments --retire";
    s.without_writing(|| run(&s, &format!("{retire} --max-deletions 1"))).fails_with(&["deletes 2 objects"]);
    run(&s, retire).warns_of(&["data", "--allow-data-loss"]);
    assert!(s.exists(&config_map("moved")) && !is_deleted(&s, &claim("data")));
    run(&s, "diff --each environments").is_silent();
    run(&s, &format!("{retire} --allow-data-loss")).succeeds();
    assert!(is_deleted(&s, &claim("data")));
}

#[rstest]
#[case("environments -l tier=kept", false)]
#[case("environments --name NAME-kept", false)]
#[case("environments/NAME-kept", false)]
#[case("environments -l tier=dropped", true)]
#[case("environments --name NAME-dropped", true)]
#[case("environments/NAME-dropped", true)]
#[case("environments --changed-since HEAD~2", true)]
fn it_is_selected_as_it_would_have_been(#[case] selection: &str, #[case] is_retired: bool) {
    let s = with_one_removed("tagged", &[service("dropped")]);
    let outcome = run(&s, &format!("update --retire --each {}", selection.replace("NAME", &s.namespace)));
    assert_eq!(outcome.succeeds().stderr.lines().count(), usize::from(is_retired), "{outcome}");
    assert_eq!(s.exists(&service("dropped")), !is_retired);
}

#[test]
fn the_last_environment_of_a_cluster_is_found_there_unless_that_is_gone() {
    let s = Scenario::new();
    let plane = ControlPlane::second();
    let cluster =
        json!({"server": plane.url(), "certificate-authority": plane.folder().join("apiserver.crt")});
    add_context(&s, "second", cluster);
    entry_point(&s.sandbox, "kept", json!({"gcTag": s.namespace}), &[config_map("kept")]);
    let far = role(&s.namespace, &["pods"], &["get"]).with("/kind", "ClusterRole");
    entry_point(
        &s.sandbox,
        "far",
        json!({"gcTag": s.namespace, "context": "second", "namespace": "default"}),
        &[far],
    );
    commit_at(&s, 0);
    run(&s, "update --each fleet").succeeds();
    git(&s, "rm -q fleet/far.jsonnet");
    commit_at(&s, 1);
    run(&s, "diff --each fleet").warns_of(&["far", "--retire"]);
    let with_second = s.sandbox.read("kubeconfig");
    s.sandbox.file("kubeconfig", s.kubeconfig().to_string());
    run(&s, "update --each fleet --retire").is_silent();
    s.sandbox.file("kubeconfig", with_second);
    assert_eq!(run(&s, "update --each fleet --retire").succeeds().changes().len(), 1);
    assert!(s.exists(&config_map("kept")));
}

#[rstest]
#[case::out_of_the_folder("elsewhere/app.jsonnet")]
#[case::to_an_unselected_environment("environments/renamed/app.jsonnet")]
fn an_environment_that_has_only_moved_is_not_retired(#[case] path: &str) {
    let s = Scenario::new();
    write(&s, "tagged", "kept", &[config_map("kept")]);
    let old = write(&s, "tagged", "moves", &[service("moves")]);
    commit_at(&s, 0);
    run(&s, "update --each environments").succeeds();
    s.sandbox.file(
        path,
        s.sandbox.read(&format!("{old}/app.jsonnet")).replace(r#""tier":"moves""#, r#""tier":"other""#)
            + "\n",
    );
    git(&s, &format!("rm -rq {old}"));
    commit_at(&s, 1);
    run(&s, "update --each environments -l tier!=other --retire").is_silent();
}

#[test]
fn a_tag_that_only_the_command_line_gave_is_found_by_its_inventory() {
    let s = Scenario::new();
    entry_point(&s.sandbox, "kept", json!({}), &[config_map("kept")]);
    entry_point(&s.sandbox, "dropped", json!({}), &[service("dropped")]);
    commit_at(&s, 0);
    run(&s, &format!("update fleet/dropped.jsonnet --gc-tag {}", s.namespace)).succeeds();
    git(&s, "rm -q fleet/dropped.jsonnet");
    commit_at(&s, 1);
    run(&s, "update --each fleet --retire").succeeds();
    assert!(!s.exists(&service("dropped")));
}

#[rstest]
#[case("update app.jsonnet --retire")]
#[case("update --each fleet --retire --skip-gc")]
#[case("update --plan app.plan --retire")]
#[case("diff --each fleet --retire --against HEAD")]
#[case("status --each --name shop")]
fn a_flag_that_would_be_ignored_is_wrong_usage(#[case] line: &str) {
    programs::offline(&Sandbox::new(), line).exits(2);
}

#[rstest]
fn a_file_that_only_the_working_tree_lacks_retires_nothing(#[values(false, true)] was_once_removed: bool) {
    let s = Scenario::new();
    write(&s, "tagged", "kept", &[config_map("kept")]);
    let missing = write(&s, "tagged", "missing", &[service("missing")]);
    commit_at(&s, 0);
    if was_once_removed {
        git(&s, &format!("rm -rq {missing}"));
        commit_at(&s, 1);
        git(&s, "revert --no-edit HEAD");
    }
    run(&s, "update --each environments").succeeds();
    std::fs::remove_dir_all(s.sandbox.path(&missing)).unwrap();
    s.without_writing(|| run(&s, "update --each environments --retire")).is_silent();
    std::fs::remove_dir_all(s.sandbox.path("environments")).unwrap();
    s.without_writing(|| run(&s, "update --each environments --retire")).fails_with(&["environments"]);
}

#[test]
fn retiring_in_a_shallow_clone_warns_that_it_may_miss_one() {
    let s = with_one_removed("tagged", &[service("dropped")]);
    git(&s, &format!("clone -q --depth=1 file://{} clone", s.sandbox.path("").display()));
    run(&s, "diff --each clone/environments --retire").warns_of(&["shallow"]);
}
