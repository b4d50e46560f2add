//! `--prune` collects garbage by Tanka's label.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::environments::{environment, here};
use crate::harness::objects::*;
use crate::harness::programs::{commit, kubectl, run};
use crate::harness::{Edit, Scenario};

const LABEL: &str = "/metadata/labels/tanka.dev~1environment";

fn labelled(s: &Scenario) -> Value {
    // Other tests have an environment of the same name in this cluster.
    here(s).with_fields(
        "/spec",
        json!({"injectLabels": true, "tankaEnvLabelFromFields": [".metadata.name", ".spec.namespace"]}),
    )
}

/// An environment of one ConfigMap, and its label.
fn deployed() -> (Scenario, Value) {
    let s = Scenario::new();
    environment(&s.sandbox, "prod", config_map("kept"), labelled(&s));
    run(&s, "update environments/prod").succeeds();
    let label = s.field(&config_map("kept"), LABEL);
    (s, label)
}

fn apply(s: &Scenario, object: &Value, how: &str) {
    s.sandbox.file("old.json", object.to_string());
    kubectl(s, &format!("{how} -f old.json")).succeeds();
}

#[rstest]
fn what_tanka_left_goes_only_when_asked(
    #[values("apply", "apply --server-side --field-manager tanka")] how: &str,
    #[values(false, true)] is_saved: bool,
) {
    let (s, label) = deployed();
    let old = secret("old").with("/stringData/word", "hunter2").with(LABEL, label);
    apply(&s, &old, how);
    run(&s, "update environments/prod").is_silent();

    let diff = run(&s, "diff environments/prod --prune --save-plan app.plan");
    let update =
        run(&s, if is_saved { "update --plan app.plan" } else { "update environments/prod --prune" });

    assert!(
        !diff.differs().text().contains("hunter2") && !diff.text().contains(&base64("hunter2")),
        "{diff}"
    );
    assert_eq!(update.succeeds().changes(), [format!("Garbage collecting secrets {}.old", s.namespace)]);
    assert!(!s.exists(&old));
}

#[test]
fn what_we_wrote_goes_too_and_an_empty_environment_is_refused() {
    let (s, _) = deployed();
    environment(&s.sandbox, "prod", "{}", labelled(&s));
    run(&s, "update environments/prod --prune").fails_with(&["--allow-empty"]);
    environment(&s.sandbox, "prod", config_map("new"), labelled(&s));
    run(&s, "update environments/prod --prune").succeeds();
    assert!(!s.exists(&config_map("kept")));
}

#[test]
fn the_label_alone_proves_nothing() {
    let (s, label) = deployed();
    let with_label = |name| config_map(name).with(LABEL, label.clone());
    s.create(&with_label("inherited"));
    apply(&s, &with_label("original"), "apply");
    let annotation = "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration";
    s.create(&with_label("copy").with(annotation, s.field(&config_map("original"), annotation)));
    apply(&s, &with_label("others"), "apply --server-side --field-manager argocd-controller");
    apply(&s, &with_label("taken"), "apply --server-side --field-manager tanka");
    s.with_flags(&["--take-tag"]).update([config_map("taken")]).succeeds();
    apply(
        &s,
        &with_label("opted-out").with("/metadata/annotations/helm.sh~1resource-policy", "keep"),
        "apply",
    );

    let update = run(&s, "update environments/prod --prune");

    assert_eq!(
        update.succeeds().changes(),
        [format!("Garbage collecting configmaps {}.original", s.namespace)]
    );
}

#[test]
fn without_a_label_or_a_tag_there_is_nothing_to_prune_by() {
    let s = Scenario::new();
    environment(&s.sandbox, "prod", config_map("x"), here(&s));
    s.without_writing(|| run(&s, "update environments/prod --prune")).fails_with(&["spec.injectLabels"]);
    s.with_flags(&["--prune"]).update([config_map("x")]).fails_with(&["--gc-tag"]);
}

#[rstest]
fn an_object_that_moves_between_environments_is_never_deleted(#[values(false, true)] is_saved: bool) {
    let s = Scenario::new();
    let place = |a: Value, b: Value| {
        environment(&s.sandbox, "a", a, labelled(&s).with("/metadata/labels/ring", "1"));
        environment(&s.sandbox, "b", b, labelled(&s).with("/metadata/labels/ring", "2"));
    };
    place(json!([config_map("a"), config_map("moved")]), config_map("b"));
    run(&s, "update --each environments").succeeds();
    let uid = s.field(&config_map("moved"), "/metadata/uid");
    place(config_map("a"), json!([config_map("b"), config_map("moved")]));

    run(&s, "diff --each environments --prune --order-by ring --save-plan all.plan").differs();
    run(
        &s,
        if is_saved {
            "update --plan all.plan"
        } else {
            "update --each environments --prune --order-by ring"
        },
    )
    .succeeds();

    assert_eq!(s.field(&config_map("moved"), "/metadata/uid"), uid);
    run(&s, "diff --each environments --prune").is_silent();
}

#[test]
fn the_limit_on_deletions_is_for_the_whole_run() {
    let s = Scenario::new();
    let place = |version: &str| {
        for name in ["a", "b"] {
            environment(&s.sandbox, name, config_map(&format!("{name}{version}")), labelled(&s));
        }
    };
    place("1");
    run(&s, "update --each environments").succeeds();
    place("2");
    s.without_writing(|| run(&s, "update --each environments --prune --max-deletions 1"))
        .fails_with(&["deletes 2 objects"]);
}

#[rstest]
#[case::label("-l ring=1 --prune", "the label tanka.dev/environment")]
#[case::flag("--changed-since HEAD --gc-tag TAG", "the tag")]
fn nothing_is_collected_by_a_tag_or_label_that_an_excluded_environment_has_too(
    #[case] flags: &str,
    #[case] mark: &str,
) {
    let s = Scenario::new();
    for (name, ring) in [("a", "1"), ("b", "2")] {
        let head = labelled(&s).with("/spec/tankaEnvLabelFromFields", json!([".spec.namespace"]));
        environment(&s.sandbox, name, config_map(name), head.with("/metadata/labels/ring", ring));
    }
    commit(&s.sandbox);
    s.sandbox.file("environments/a/main.jsonnet", config_map("changed").to_string());
    let line = format!("update --each environments {}", flags.replace("TAG", &s.namespace));
    s.without_writing(|| run(&s, &line)).fails_with(&["environments/b, which is not in this run", mark]);
    run(&s, &format!("{line} --skip-gc").replace(" --prune", "")).succeeds();
}

#[test]
fn a_tag_on_the_command_line_is_only_the_selected_environments() {
    let s = Scenario::new();
    for name in ["a", "b"] {
        environment(&s.sandbox, name, config_map(name), here(&s));
    }
    run(&s, &format!("update --each environments --name environments/a --gc-tag {}", s.namespace)).succeeds();
    assert!(s.exists(&config_map("a")) && !s.exists(&config_map("b")));
}

#[rstest]
fn a_namespace_narrows_pruning_and_not_the_deploy(#[values(false, true)] is_saved: bool) {
    let (s, _) = deployed();
    let other = format!("{}-other", s.namespace);
    let elsewhere = config_map("elsewhere").with("/metadata/namespace", other.as_str());
    environment(
        &s.sandbox,
        "prod",
        json!([config_map("kept"), config_map("here"), elsewhere, namespace(&other)]),
        labelled(&s),
    );
    run(&s, "update environments/prod").succeeds();
    environment(
        &s.sandbox,
        "prod",
        json!([config_map("kept"), config_map("new"), namespace(&other)]),
        labelled(&s),
    );
    run(&s, &format!("update environments/prod -n {other}")).fails_with(&["contradicts"]);

    let narrowed = format!("environments/prod --prune -n {other}");
    run(&s, &format!("diff {narrowed} --save-plan app.plan")).differs();
    let update = run(&s, &format!("update {}", if is_saved { "--plan app.plan" } else { &narrowed }));

    let changes = [
        format!("Creating configmaps {}.new", s.namespace),
        format!("Garbage collecting configmaps {other}.elsewhere"),
    ];
    assert_eq!(update.succeeds().changes(), changes);
    assert_eq!(run(&s, "update environments/prod --prune").succeeds().changes().len(), 1);
}
