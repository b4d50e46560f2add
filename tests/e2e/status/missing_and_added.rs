//! What an app should have and lacks, and what a person has added to it.

use rstest::rstest;
use serde_json::json;

use crate::harness::apps::{gate, inventories, start_up_to_the_gate};
use crate::harness::gc::{collecting, tagged_scenario};
use crate::harness::objects::*;
use crate::harness::programs::{kubectl, run};
use crate::harness::reports::report;
use crate::harness::statuses::rolled_out;
use crate::harness::*;

#[test]
fn a_deleted_object_is_missing_until_it_is_deployed_again_or_dropped() {
    let s = tagged_scenario();
    s.deploy([config_map("a"), secret("b")]);
    s.delete(&secret("b"));
    assert!(
        run(&s.as_viewer(), "status")
            .differs()
            .stdout
            .contains(&format!("missing   secrets {}.b", s.namespace))
    );
    s.delete(&config_map("a"));
    assert_eq!(report(&run(&s, "status -o json"))["objects"].column("state"), json!(["missing", "missing"]));

    s.deploy([config_map("a"), secret("b")]);
    s.delete(&secret("b"));
    s.update([config_map("a")]).is_silent();
    run(&s, "status").succeeds();
    s.assert_settled([config_map("a")]);
}

#[test]
fn an_object_that_has_left_the_config_and_the_cluster_is_not_missing_after_a_run_that_collects_nothing() {
    let s = tagged_scenario();
    let uncollected = s.with_flags(&["--skip-gc"]);
    uncollected.update([config_map("a"), config_map("b")]).succeeds();
    s.delete(&config_map("b"));
    uncollected.update([config_map("c")]).succeeds();
    assert_eq!(run(&s, "status").succeeds().stdout.lines().count(), 2);
}

#[test]
fn what_an_interrupted_run_has_created_is_expected_and_what_was_rolled_back_is_not() {
    let s = tagged_scenario();
    let waiting = start_up_to_the_gate(&s, &[s.sandbox.config([gate()])]);
    waiting.signal("TERM");
    waiting.finish().exits(1);
    let refused = deployment("web").with("/spec/replicas", -1);
    s.with_flags(&["--rollback"]).update([gate(), config_map("a"), refused]).exits(1);
    s.delete(&gate());
    assert_eq!(report(&run(&s, "status -o json"))["objects"].column("name"), json!(["gate"]));
}

#[test]
fn an_object_that_another_app_has_taken_is_not_reported() {
    let s = Scenario::new();
    let tagged = collecting(&s);
    tagged.deploy([config_map("a"), config_map("taken")]);
    s.with_flags(&["--gc-tag", &format!("{}-b", s.namespace), "--take-tag", "-V", "copy=b"])
        .update([config_map("taken")])
        .succeeds();
    assert_eq!(run(&tagged, "status").succeeds().stdout.lines().count(), 1);
    assert_eq!(inventories(&s.namespace).len(), 2);
}

#[rstest]
#[case(
    "set env deployment/web HOTFIX=hunter",
    "kubectl-set: spec.template.spec.containers[server].env[HOTFIX]"
)]
#[case("label deployment/web owner=hunter", "kubectl-label: metadata.labels.owner")]
#[case(
    "set resources deployment/web --limits=cpu=1",
    "kubectl-set: spec.template.spec.containers[server].resources"
)]
fn what_a_person_has_added_is_named_and_leaves_the_exit_code_alone(#[case] edit: &str, #[case] note: &str) {
    let s = tagged_scenario();
    s.deploy([deployment("web")]);
    s.set(&deployment("web"), "/metadata/annotations/controller", "its own");
    kubectl(&s, edit).succeeds();
    let generation = s.field(&deployment("web"), "/metadata/generation").as_i64().unwrap();
    s.set_status(&deployment("web"), rolled_out(generation));
    let status = run(&s, "status");
    assert!(status.succeeds().stdout.ends_with(&format!("   added by {note}\n")), "{status}");
    let json = run(&s, "status -o json");
    assert_eq!(report(&json)["objects"][0]["added"].as_array().unwrap().len(), 1);
    assert!(!json.stdout.contains("hunter"));
}
