//! The files in `examples/`. They name their own namespaces, so only one test may deploy each.

use serde_json::json;

use crate::harness::objects::*;
use crate::harness::{Edit, Sandbox, Scenario, project_file};

#[test]
fn the_guestbook_renders_without_a_cluster() {
    let objects = Sandbox::new().show(&[&project_file("examples/guestbook.jsonnet")]).objects();
    let kinds = ["Deployment", "Service", "Namespace", "Deployment", "Service", "Deployment", "Service"];
    assert_eq!(json!(objects).column("kind"), json!(kinds));
}

#[test]
fn the_guestbook_deploys_and_takes_the_edit_that_the_demo_makes() {
    let (scenario, file) = (Scenario::new(), project_file("examples/guestbook.jsonnet"));
    assert_eq!(scenario.deploy_file(&file).len(), 7);

    let edited = std::fs::read_to_string(file).unwrap().replace("replicas: 3", "replicas: 5");
    let changes = scenario.deploy_file(scenario.sandbox.file("guestbook.jsonnet", edited));
    assert_eq!(changes, ["Updating deployments guestbook.frontend"]);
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
