//! `--changed-since` and `--against` compare with the merge base.

use serde_json::json;

use crate::harness::environments::environment;
use crate::harness::objects::*;
use crate::harness::programs::{commit, offline, program, words};
use crate::harness::{Edit, Sandbox};

fn paint(sandbox: &Sandbox, name: &str, colour: &str) {
    environment(sandbox, name, config_map(name).with("/data/colour", colour), json!({}));
}

/// A branch that has changed `mine`, while `trunk` has changed `theirs` and gained `added`.
fn diverged() -> Sandbox {
    let sandbox = Sandbox::new();
    paint(&sandbox, "mine", "old");
    paint(&sandbox, "theirs", "old");
    commit(&sandbox);
    paint(&sandbox, "theirs", "new");
    paint(&sandbox, "added", "new");
    commit(&sandbox);
    program(&sandbox, "git", "branch trunk").succeeds();
    program(&sandbox, "git", "checkout -q -b work HEAD~1").succeeds();
    paint(&sandbox, "mine", "new");
    commit(&sandbox);
    sandbox
}

#[test]
fn others_work_is_no_change_of_a_branch_that_is_behind() {
    let sandbox = diverged();
    assert_eq!(sandbox.show(&words("--each environments --changed-since trunk")).names(), ["mine"]);
    let diff = offline(&sandbox, "diff --each environments --against trunk");
    assert_eq!(diff.differs().diff_lines('+'), ["colour: new"]);
    assert_eq!(diff.diff_lines('-'), ["colour: old"]);
}

#[test]
fn a_shallow_clone_that_lacks_the_merge_base_is_refused() {
    let origin = diverged();
    let clone = Sandbox::new();
    for line in [
        "init -q".into(),
        format!("fetch -q --depth 1 file://{} trunk:trunk work:work", origin.path("").display()),
        "checkout -q work".into(),
    ] {
        program(&clone, "git", &line).succeeds();
    }
    for flag in ["--changed-since", "--against"] {
        offline(&clone, &format!("diff --each environments {flag} trunk"))
            .fails_with(&["shallow", "git fetch --unshallow"]);
    }
}

#[test]
fn a_mistake_in_the_base_revision_does_not_block_its_fix() {
    let sandbox = Sandbox::new();
    let write = |key: &str, field: &str| {
        environment(&sandbox, "prod", config_map("a"), json!({"spec": {key: "shop"}}));
        sandbox
            .file("app.jsonnet", format!("{{ {field}:: {{ namespace: 'shop' }}, a: {} }}", config_map("a")));
    };
    write("namespce", "kubmeld");
    commit(&sandbox);
    for input in ["environments/prod", "app.jsonnet"] {
        offline(&sandbox, &format!("diff --against HEAD {input}")).exits(1);
    }
    write("namespace", "kubemeld");
    for input in ["environments/prod", "app.jsonnet"] {
        let diff = offline(&sandbox, &format!("diff --against HEAD {input}"));
        assert!(diff.differs().diff_lines('+').contains(&"namespace: shop"), "{diff}");
    }
}
