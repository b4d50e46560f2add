//! A wait ends early only if nothing can recover, and never for what happened before the run.

use std::thread::{scope, sleep};
use std::time::Duration;

use rstest::rstest;
use serde_json::{Value, json};

use super::{cluster, running, waiting};
use crate::harness::environments::entry_point;
use crate::harness::jobs::hook;
use crate::harness::kubelet::pods;
use crate::harness::objects::*;
use crate::harness::statuses::{rolled_out, stuck};
use crate::harness::*;

const FAIL_EARLY: &str = "/metadata/annotations/kubemeld~1fail-early";

fn await_crashes(s: &Scenario) {
    let has_crashed = |pod: &Value| pod["status"]["containerStatuses"][0]["restartCount"].as_i64() > Some(5);
    eventually("six crashes", || pods(s).iter().any(has_crashed).then_some(()));
}

#[rstest]
fn an_impossible_image_fails_though_something_else_is_coming_up(
    #[values(running("Deployment", "Invalid"), running("StatefulSet", "Invalid"), running("Job", "Invalid"), hook("web", "pre-install").with(IMAGE, "Invalid"))]
    broken: Value,
) {
    let (s, _kubelet) = cluster();
    let outcome = waiting(&s).update([broken, deployment("other").with(IMAGE, "slow")]);
    outcome.fails_with(&[
        "containers[0].image",
        "can never be pulled",
        "InvalidImageName",
        "at app.jsonnet:",
    ]);
}

#[rstest]
fn a_crash_loop_fails_with_how_it_ended_and_the_field_at_fault(
    #[values("Deployment", "StatefulSet")] kind: &str,
) {
    let (s, _kubelet) = cluster();
    let limited = |image| running(kind, image).with(&format!("{CONTAINER}/resources/limits/memory"), "8Mi");
    waiting(&s).update([limited("server:1")]).succeeds();
    let outcome = waiting(&s).update([limited("oom")]);
    outcome.fails_with(&["resources.limits.memory", "keeps crashing", "exited with 137 (OOMKilled)"]);
}

#[test]
fn a_missing_image_and_a_full_quota_each_get_a_minute() {
    scope(|threads| {
        threads.spawn(|| {
            let (s, _kubelet) = cluster();
            let outcome = waiting(&s).update([running("Deployment", "missing")]);
            outcome.fails_with(&["lacked its image", "not found"]);
            assert!(!outcome.stderr.contains("robot"), "{outcome}");
        });
        for kind in ["Deployment", "StatefulSet"] {
            threads.spawn(move || {
                let (s, _kubelet) = cluster();
                let quota = object("v1", "ResourceQuota", "none").with("/spec/hard/pods", "0");
                s.create(&quota);
                eventually("the quota", || s.field(&quota, "/status/hard").is_object().then_some(()));
                waiting(&s)
                    .update([running(kind, "server:1")])
                    .fails_with(&["no pod could be made", "exceeded quota"]);
            });
        }
    });
}

#[rstest]
#[case::by_its_annotation(running("Deployment", "crash").with(FAIL_EARLY, "false"))]
#[case::a_job(running("Job", "crash").with(&format!("{POD}/restartPolicy"), "OnFailure").with("/spec/backoffLimit", 9999))]
fn a_workload_may_wait_it_out(#[case] workload: Value) {
    let (s, _kubelet) = cluster();
    s.update([&workload]).succeeds();
    await_crashes(&s);
    s.with_flags(&["--wait", "--timeout", "4s"])
        .update([workload])
        .fails_with(&["timed out", "exited with 1"]);
}

#[rstest]
fn crashes_are_excused_while_something_else_is_coming_up(
    #[values(false, true)] is_another_environment: bool,
) {
    let (s, _kubelet) = cluster();
    let database = config_map("db").with("/metadata/annotations/kubemeld~1ready-when", "data.phase=up");
    let web = running("Deployment", "needs-db");
    let mut inputs = vec![s.sandbox.config([&database, &web])];
    if is_another_environment {
        entry_point(&s.sandbox, "db", json!({}), std::slice::from_ref(&database));
        entry_point(&s.sandbox, "web", json!({}), &[web]);
        inputs = vec!["--each", "fleet"];
    }
    let run = Running::start(&waiting(&s), &[&["update"], &inputs[..]].concat());
    run.await_text("exited with 1");
    await_crashes(&s);
    // The run looks at its pods every 2 s.
    sleep(Duration::from_secs(5));
    s.edit(&database, json!({"data": {"phase": "up", "colour": "green"}}));
    run.finish().succeeds();
}

#[test]
fn an_old_crashing_pod_does_not_fail_the_fix() {
    let (s, _kubelet) = cluster();
    s.update([running("Deployment", "crash")]).succeeds();
    await_crashes(&s);
    let outcome = s.with_flags(&["--wait", "--timeout", "5s"]).update([running("Deployment", "slow")]);
    assert!(!outcome.fails_with(&["timed out"]).stderr.contains("exited"), "{outcome}");
    waiting(&s).update([running("Deployment", "server:2")]).succeeds();
}

#[test]
fn crashes_from_before_a_fix_to_another_object_do_not_count() {
    let (s, kubelet) = cluster();
    let web = running("Deployment", "crash");
    s.update([&web]).succeeds();
    await_crashes(&s);
    drop(kubelet);
    let briefly = s.with_flags(&["--wait", "--timeout", "4s"]);
    briefly.update([&config_map("fix"), &web]).fails_with(&["timed out"]);
    // A run that changes nothing has mended nothing.
    waiting(&s).update([&config_map("fix"), &web]).fails_with(&["keeps crashing"]);
}

#[test]
fn going_back_from_a_passed_deadline_is_not_rolled_back() {
    let (s, _kubelet) = cluster();
    let version = |image| running("Deployment", image).with("/spec/progressDeadlineSeconds", 4);
    s.update([version("server:1")]).succeeds();
    eventually("its pod", || (s.field(&version(""), "/status/availableReplicas") == 1).then_some(()));
    waiting(&s).update([version("slow")]).fails_with(&["ProgressDeadlineExceeded"]);
    waiting(&s).with_flags(&["--rollback"]).update([version("server:1")]).succeeds();
}

#[rstest]
fn an_old_deadline_counts_again_only_after_it_has_been_cleared(
    #[values(true, false)] is_the_fix_elsewhere: bool,
) {
    let s = Scenario::new();
    let web = deployment("web");
    s.update([&web]).succeeds();
    s.set_status(&web, stuck(1));
    let (fixed, generation) =
        if is_the_fix_elsewhere { (web.clone(), 1) } else { (web.with(IMAGE, "server:2"), 2) };
    let run = Running::start(&s, &["update", "--wait", "-vv", s.sandbox.config([config_map("fix"), fixed])]);
    run.await_watch("deployments");
    s.set_status(&web, stuck(generation));
    // A watch that has just been opened may start with the last of several quick changes.
    eventually("kubemeld to fail", || {
        s.set_status(&web, rolled_out(generation).with("/conditions", json!([])).with("/replicas", 2));
        s.set_status(&web, stuck(generation));
        run.has_ended().then_some(())
    });
    assert!(!run.finish().fails_with(&["ProgressDeadlineExceeded"]).stderr.contains("timed out"));
}

#[test]
fn a_paused_deployment_is_not_awaited() {
    let (s, _kubelet) = cluster();
    waiting(&s).update([deployment("web").with("/spec/paused", true)]).succeeds();
    assert!(pods(&s).is_empty());
}
