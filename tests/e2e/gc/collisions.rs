//! A renamed object that the server refuses because of its old self.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::gc::tagged_scenario;
use crate::harness::objects::*;
use crate::harness::*;

#[rstest]
fn the_default_priority_class_is_renamed_with_force(#[values(false, true)] is_saved: bool) {
    // Each cluster has one default, and it changes every new pod.
    let (plane, sandbox) = (ControlPlane::start().unwrap(), Sandbox::new());
    let run = |name: &str, line: &str| {
        sandbox.config([object("scheduling.k8s.io/v1", "PriorityClass", name)
            .with("/value", 1)
            .with("/globalDefault", true)]);
        let args = Vec::from_iter(line.split(' ').chain(["--gc-tag", "classes"]));
        sandbox.kubemeld(&args).env("KUBECONFIG", plane.folder().join("kubeconfig")).run()
    };
    run("old", "update app.jsonnet").succeeds();
    eventually("admission to know it", || {
        (run("new", "update app.jsonnet --dry-run=server").code == 1).then_some(())
    });
    run("new", "update app.jsonnet").fails_with(&["already", "--force deletes that first"]);
    let diff = run("new", "diff app.jsonnet --force --preflight --save-plan app.plan");
    assert!(diff.differs().stdout.contains("will be deleted first"), "{diff}");

    let outcome = run("new", if is_saved { "update --plan app.plan" } else { "update app.jsonnet --force" });

    assert_eq!(
        outcome.succeeds().changes(),
        ["Garbage collecting priorityclasses old", "Creating priorityclasses new"]
    );
    plane.abandon();
}

#[test]
fn a_denial_that_does_not_name_the_old_object_deletes_nothing_and_gets_a_hint() {
    let s = tagged_scenario().with_flags(&["--force"]);
    s.update([service("old")]).succeeds();
    s.add_webhook("Validating", &["CREATE"], |request: &Value| {
        json!({"allowed": request["name"] != "new", "status": {"message": "the host is taken"}})
    });
    eventually("the webhook", || (!s.would_admit(&service("new"))).then_some(()));
    s.update([service("new")]).fails_with(&["the host is taken", "if it collides with services"]);
    assert!(s.exists(&service("old")));
}
