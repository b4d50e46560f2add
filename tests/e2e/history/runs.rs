//! What is recorded of each run that writes, and who can read it.

use serde_json::{Value, json};

use crate::harness::apps::*;
use crate::harness::environments::entry_point;
use crate::harness::gc::tagged_scenario;
use crate::harness::objects::*;
use crate::harness::programs::run;
use crate::harness::*;

#[test]
fn each_run_that_wrote_has_its_user_commit_job_outcome_and_counts() {
    let s = tagged_scenario();
    s.sandbox.config([secret("a").with("/stringData/key", "hunter"), config_map("b")]);
    let commit = commit_at(&s, 0);
    let job = "https://ci.example.com/jobs/7";
    s.kubemeld(&["update", "app.jsonnet"]).env("CI_JOB_URL", job).run().succeeds();
    run(&s, "update app.jsonnet").is_silent();
    s.update([secret("a")]).succeeds();
    let refused = deployment("web").with("/spec/replicas", -1);
    s.update([secret("a"), config_map("c"), refused.clone()]).exits(1);
    s.with_flags(&["--rollback"]).update([secret("a"), config_map("d"), refused]).exits(1);

    let runs = history(&s.as_viewer(), &[]);
    assert_eq!(runs.column("outcome"), json!(["succeeded", "succeeded", "failed", "rolledBack"]));
    assert_eq!(runs.column("job"), json!([job, null, null, null]));
    assert_eq!(runs.column("dirty"), json!([false, true, true, true]));
    assert_eq!((&runs[0]["user"], &runs[0]["commit"]), (&json!("admin"), &json!(commit)));
    assert_eq!(runs[1]["counts"], json!({"created": 0, "updated": 1, "deleted": 1, "hooks": 0}));
    let table = run(&s, "history");
    let first = table.succeeds().stdout.lines().nth(1).unwrap();
    assert!(
        [&commit[..12], "admin", "succeeded", "2 created", job].iter().all(|word| first.contains(word)),
        "{table}"
    );
    let stored = Value::from(inventories(&s.namespace)).to_string();
    assert!(!stored.contains("hunter") && !stored.contains(&base64("hunter")));
}

#[test]
fn only_the_last_twenty_runs_are_kept() {
    let s = tagged_scenario();
    for count in 1..=22 {
        s.update([config_map("a").with("/data/run", count.to_string())]).succeeds();
    }
    let counts = history(&s, &[]).column("counts");
    assert_eq!(counts.column("updated"), Value::from([1; 20]));
}

#[test]
fn with_origin_off_no_commit_or_repository_is_stored() {
    let s = tagged_scenario();
    s.sandbox.config([config_map("a")]);
    let commit = commit_at(&s, 0);
    run(&s, "update app.jsonnet --origin=false").succeeds();
    let stored = Value::from(inventories(&s.namespace)).to_string();
    assert!(!stored.contains(&commit) && !stored.contains("app.jsonnet"));
}

#[test]
fn the_app_is_named_by_its_tag_its_environment_or_its_config() {
    let s = Scenario::new();
    let name = format!("{}-eu", s.namespace);
    entry_point(&s.sandbox, &name, json!({"gcTag": s.namespace}), &[config_map("a")]);
    run(&s, "update --each fleet").succeeds();
    let runs = history(&s, &["--gc-tag", &s.namespace]);
    assert_eq!(history(&s, &["--name", &name]), runs);
    assert_eq!(history(&s, &[&format!("fleet/{name}.jsonnet")]), runs);
    assert_eq!(history(&s, &["--each", "fleet"]).column("environment"), json!([name]));

    run(&s, &format!("history --gc-tag {name}")).fails_with(&["no object has the tag"]);
    run(&s, &format!("history --name {name}x")).fails_with(&["no environment named", "did you mean"]);
    s.run(&["history", s.sandbox.config([config_map("b")])]).fails_with(&["no history", "--gc-tag"]);
    s.delete(&inventories(&s.namespace)[0]);
    run(&s, &format!("history --gc-tag {}", s.namespace)).warns_of(&["no inventory"]);
}
