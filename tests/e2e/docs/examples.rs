//! The files in `examples/`. They name their own namespaces, so only one test may deploy each.

use serde_json::json;

use crate::harness::objects::*;
use crate::harness::programs::{bash, outcome_of};
use crate::harness::{Edit, Sandbox, Scenario, project_file};

#[test]
fn the_guestbook_renders_without_a_cluster() {
    let objects = Sandbox::new().show(&[&project_file("examples/guestbook.jsonnet")]).objects();
    let kinds = ["Deployment", "Service", "Namespace", "Deployment", "Service", "Deployment", "Service"];
    assert_eq!(json!(objects).column("kind"), json!(kinds));
}

#[test]
fn the_guestbook_deploys_as_the_readme_says_and_takes_the_edit_that_the_demo_makes() {
    let (scenario, file) = (Scenario::new(), project_file("examples/guestbook.jsonnet"));
    scenario.set_kubeconfig("/contexts/0/name", "staging");
    let readme = std::fs::read_to_string(project_file("README.md")).unwrap();
    let run = |command: &str| {
        let line = readme.lines().find(|line| line.starts_with(command)).unwrap();
        outcome_of(bash(&scenario.sandbox, line).current_dir(project_file("")))
    };
    run("kubemeld diff ").differs();
    assert_eq!(run("kubemeld update ").succeeds().changes().len(), 7);
    run("kubemeld diff ").is_silent();

    let edited = std::fs::read_to_string(file).unwrap().replace("replicas: 3", "replicas: 5");
    let edited = scenario.sandbox.file("guestbook.jsonnet", edited);
    let update = scenario.run(&["update", edited, "--context", "staging", "--gc-tag", "guestbook"]);
    assert_eq!(update.succeeds().changes(), ["Updating deployments guestbook.frontend"]);
}

#[test]
fn staging_takes_its_version_from_the_command_line() {
    let (scenario, file) = (Scenario::new(), project_file("examples/environments/staging.jsonnet"));
    scenario.deploy_file(&file);
    let changes = scenario.with_flags(&["--tla-str", "version=2.0.0"]).deploy_file(&file);
    assert_eq!(changes, ["Updating deployments shop-staging.shop"]);
    let shop = deployment("shop").with("/metadata/namespace", "shop-staging");
    assert_eq!(scenario.field(&shop, IMAGE), "example.com/shop:2.0.0");
}

#[test]
fn production_leaves_the_replicas_to_its_autoscaler() {
    let (scenario, file) = (Scenario::new(), project_file("examples/environments/production.jsonnet"));
    scenario.deploy_file(&file);
    let shop = deployment("shop").with("/metadata/namespace", "shop-production");
    scenario.set(&shop, "/spec/replicas", 8);
    scenario.without_writing(|| scenario.run(&["update", &file])).is_silent();
}
