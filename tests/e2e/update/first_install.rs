//! `update` installs a whole stack, with its CRDs and Namespace, in one run.

use crate::harness::{Scenario, project_file};

#[test]
fn a_stack_with_its_own_kinds_and_namespace_installs_in_one_run() {
    let scenario = Scenario::new();
    let (file, name) = (
        project_file("tests/e2e/update/first_install.jsonnet"),
        format!("name={}-stack", scenario.namespace),
    );
    let objects = scenario.sandbox.show(&[&file, "--tla-str", &name]).objects();
    assert_eq!(objects.len(), 113);

    let changes = scenario.with_flags(&["--tla-str", &name]).deploy_file(&file);
    assert_eq!(changes.len(), objects.len());
    assert!(changes.iter().all(|line| line.starts_with("Creating ")), "{changes:#?}");
    for object in &objects {
        assert!(scenario.exists(object), "{} {} is missing", object["kind"], object["metadata"]["name"]);
    }
}
