//! A hook that another run has started is awaited, and pending hooks are recorded for one config alone.

use std::sync::atomic::{AtomicBool, Ordering};

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::environments::entry_point;
use crate::harness::faults::{Effect, Proxy};
use crate::harness::gc::{collecting, tagged_scenario};
use crate::harness::jobs::{DELETE_POLICY, Jobs, hook};
use crate::harness::objects::*;
use crate::harness::programs::run;
use crate::harness::*;

fn migration() -> Value {
    hook("migrate", "pre-install,pre-upgrade")
}

/// Runs `update` until its hook times out, which leaves that running.
fn leave_running(s: &Scenario, objects: &[Value]) {
    s.with_flags(&["--timeout", "1s"]).update(objects).fails_with(&["timed out"]);
}

#[rstest]
#[case::run_again(&[config_map("b"), migration()], "update")]
#[case::renamed(&[config_map("a"), hook("migrate-2", "pre-install,pre-upgrade")], "update")]
#[case::dropped(&[config_map("a")], "update")]
#[case::deleted(&[], "delete")]
fn a_running_hook_is_never_deleted_and_holds_up_the_next_run(#[case] next: &[Value], #[case] command: &str) {
    let s = tagged_scenario();
    leave_running(&s, &[config_map("a"), migration().with(DELETE_POLICY, "hook-failed")]);
    let uid = s.field(&migration(), UID);
    let files = if next.is_empty() { vec![] } else { vec![s.sandbox.config(next)] };
    let outcome = s.run(&[&[command, "--timeout", "1s"], &files[..]].concat());
    outcome.fails_with(&["migrate", "hook of another run is still running", "delete it if it is stuck"]);
    assert_eq!(s.field(&migration(), UID), uid);
    assert!(!s.exists(&job("migrate-2")) && !s.exists(&config_map("a")) && !s.exists(&config_map("b")));
}

#[rstest]
#[case::the_same_config(config_map("a"), migration(), "migrate")]
#[case::another_object(config_map("b"), migration(), "migrate migrate")]
#[case::another_image(config_map("a"), migration().with(IMAGE, "server:2"), "migrate migrate")]
fn a_running_hook_passes_for_ours_only_if_the_whole_config_is_the_same(
    #[case] object: Value,
    #[case] job: Value,
    #[case] awaited: &str,
) {
    let s = Scenario::new();
    leave_running(&s, &[config_map("a"), migration()]);
    let jobs = Jobs::start(&s);
    jobs.scenario.update([object.clone(), job.clone()]).succeeds();
    assert_eq!(jobs.runs(), awaited);
    assert_eq!(s.field(&job, IMAGE), job.text(IMAGE));
    s.assert_settled([object, job]);
}

#[test]
fn a_running_hook_with_a_generated_name_is_awaited_too() {
    let s = Scenario::new();
    let generated =
        migration().with("/metadata/name", Value::Null).with("/metadata/generateName", "migrate-");
    leave_running(&s, &[config_map("a"), generated.clone()]);
    let again = s.with_flags(&["--timeout", "1s"]).update([config_map("a"), generated]);
    assert!(!again.fails_with(&["hook of another run is still running"]).stderr.contains("Creating jobs"));
}

#[test]
fn a_hook_whose_pod_has_never_started_is_replaced() {
    let s = Scenario::new();
    leave_running(&s, &[config_map("a"), migration()]);
    let labels = s.field(&migration(), "/spec/selector/matchLabels");
    s.create(&object("v1", "ServiceAccount", "default"));
    s.create(&pod("migrate-x", "migrate").with("/metadata/labels", labels));
    let waiting = json!({"name": "server", "image": "server:1", "imageID": "", "ready": false, "restartCount": 0, "state": {"waiting": {"reason": "ImagePullBackOff"}}});
    s.set_status(&pod("migrate-x", "migrate"), json!({"containerStatuses": [waiting]}));
    let jobs = Jobs::start(&s);
    jobs.scenario.update([config_map("a"), migration().with(IMAGE, "server:2")]).succeeds();
    assert_eq!(jobs.runs(), "migrate");
}

#[test]
fn a_job_that_another_run_creates_first_does_not_pass_for_ours() {
    let s = Scenario::new();
    let (direct, has_intruded) = (s.clone(), AtomicBool::new(false));
    let proxy = Proxy::start(move |call| {
        if call.method == "POST" && call.uri.contains("/jobs") && !has_intruded.swap(true, Ordering::SeqCst) {
            direct.create(&migration().with(IMAGE, "theirs:1"));
        } else if call.uri.contains("/jobs?watch") {
            direct.set_status(&migration(), statuses::job_complete());
        }
        Effect::Pass
    });
    proxy.before(&s).update([config_map("a"), migration()]).succeeds();
    assert_eq!(s.field(&migration(), IMAGE), "server:1");
}

#[test]
fn a_change_is_not_made_if_its_pending_hooks_cannot_be_recorded() {
    let s = Scenario::new();
    s.deploy([secret("a")]);
    let proxy = Proxy::start(|call| {
        if call.is_write() && call.uri.contains("/configmaps") { Effect::Fail(403) } else { Effect::Pass }
    });
    let outcome = proxy.before(&s).update([secret("b"), hook("check", "pre-upgrade,post-upgrade")]);
    outcome.fails_with(&["pending hooks cannot be recorded", "configmaps"]);
    assert!(!s.exists(&secret("b")) && !s.exists(&job("check")));
}

#[test]
fn two_environments_with_the_same_names_in_two_namespaces_keep_their_own_pending_hooks() {
    let s = Scenario::new();
    let jobs = Jobs::start(&s);
    for name in ["eu", "us"] {
        let own = Scenario::new().namespace;
        let objects =
            [config_map("a").with("/metadata/namespace", own), hook(name, "post-install,post-upgrade")];
        entry_point(&s.sandbox, name, json!({}), &objects);
    }
    jobs.fail_once("eu");
    run(&jobs.scenario, "update fleet/eu.jsonnet").exits(1);
    run(&jobs.scenario, "update fleet/us.jsonnet").succeeds();
    run(&s, "diff fleet/us.jsonnet").is_silent();
    run(&s, "diff fleet/eu.jsonnet").differs();
}

#[test]
fn status_exits_10_while_hooks_are_pending() {
    let s = Scenario::new();
    let jobs = Jobs::start(&s);
    let objects =
        [config_map("a"), hook("check", "post-install").with(DELETE_POLICY, "hook-failed,hook-succeeded")];
    s.sandbox.config(&objects);
    jobs.fail_once("check");
    run(&collecting(&jobs.scenario), "update app.jsonnet").exits(1);
    let by_tag = format!("status --gc-tag {}", s.namespace);
    for line in ["status app.jsonnet", &by_tag] {
        assert!(run(&s, line).differs().stdout.contains("the post-install hooks have not succeeded"));
    }
    run(&collecting(&jobs.scenario), "update app.jsonnet").succeeds();
    for line in ["status app.jsonnet", &by_tag] {
        run(&s, line).succeeds();
    }
}

#[test]
fn a_running_hook_is_awaited_under_its_old_name_with_no_tag_too() {
    let s = Scenario::new();
    leave_running(&s, &[config_map("a"), migration()]);
    let renamed = [config_map("a"), hook("migrate-2", "pre-install,pre-upgrade")];
    s.with_flags(&["--timeout", "1s"]).update(&renamed).fails_with(&["hook of another run is still running"]);
    assert!(!s.exists(&job("migrate-2")));
}
