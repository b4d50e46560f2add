//! `list` names each tag and Tanka environment, and where it came from.

use serde_json::json;

use crate::harness::environments::environment;
use crate::harness::objects::*;
use crate::harness::origin::{deployed_shop, head_commit, write_config_maps};
use crate::harness::programs::run_with_tag;
use crate::harness::reports::report;
use crate::harness::{ControlPlane, Edit};

#[test]
fn list_names_each_tag_and_environment_for_a_user_who_may_only_read() {
    let s = deployed_shop();
    let spec = json!({"apiServer": ControlPlane::shared().url(), "namespace": s.namespace, "injectLabels": true, "tankaEnvLabelFromFields": [".spec.namespace"]});
    environment(
        &s.sandbox,
        "prod",
        secret("login").with("/stringData/word", "hunter"),
        json!({"spec": spec}),
    );
    run_with_tag(&s, "update environments/prod").succeeds();
    s.create(
        &config_map("inherited").with("/metadata/labels", s.field(&config_map("a"), "/metadata/labels")),
    );
    s.grant("reader", &["get", "list"]);

    let (table, json) =
        (run_with_tag(&s, "list -n TAG --context reader"), run_with_tag(&s, "list -o json --context reader"));

    let row = Vec::from_iter(table.succeeds().stdout.lines().nth(1).unwrap().split_whitespace());
    assert_eq!(
        row[..8],
        [
            &s.namespace,
            "tag",
            "2",
            &s.namespace,
            "shop/main.jsonnet",
            "in",
            "https://git.example.com/shop.git",
            &head_commit(&s)[..12]
        ]
    );
    let found = report(json.warns_of(&["could not look into", "forbidden"]));
    assert_eq!(found["deployments"].column("by"), json!(["tag", "tanka"]));
    assert_eq!(found["deployments"][1]["origin"]["paths"], json!(["environments/prod/main.jsonnet"]));
    assert!(
        found["unseen"].is_string()
            && found["deployments"][0]["lastWrite"].is_string()
            && !json.text().contains("hunter")
    );
}

#[test]
fn list_warns_of_a_tag_that_two_projects_use_and_not_of_a_move() {
    let s = deployed_shop();
    s.sandbox.config([config_map("a").with("/data/colour", "blue"), config_map("b")]);
    // The server notes times in seconds.
    std::thread::sleep(std::time::Duration::from_secs(1));
    run_with_tag(&s, "update app.jsonnet --gc-tag TAG").succeeds();
    assert!(!run_with_tag(&s, "list -n TAG").succeeds().text().contains("is also on"));
    write_config_maps(&s, "billing/main.jsonnet", &["c"]);
    run_with_tag(&s, "update billing/main.jsonnet --gc-tag TAG --skip-gc").succeeds();
    run_with_tag(&s, "list -n TAG").warns_of(&["is also on objects from"]);
}
