//! `--wait` waits until each object is ready. The tests play the controllers, by writing each status.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::faults::{Effect, Proxy};
use crate::harness::gc::is_deleted;
use crate::harness::objects::*;
use crate::harness::statuses::{condition, job_complete, job_failed, rolled_out};
use crate::harness::{Edit, Outcome, Running, Scenario};

/// Starts a run that would wait for ever, and returns once it watches the first of `objects`.
fn start_waiting(scenario: &Scenario, objects: &[&Value]) -> Running {
    let config = scenario.sandbox.config(objects.iter().copied());
    let run = Running::start(scenario, &["update", config, "--wait", "--timeout", "0", "-vv"]);
    run.await_watch(&format!("{}s", objects[0].text("/kind").to_lowercase()));
    run
}

fn wait_briefly(scenario: &Scenario, object: &Value) -> Outcome {
    scenario.with_flags(&["--wait", "--timeout", "100ms"]).update([object])
}

fn waiting_for(reason: &str) -> Value {
    let state = json!({"waiting": {"reason": reason}});
    json!({"containerStatuses": [{"name": "server", "state": state}]})
}

fn daemons(available: u8) -> Value {
    json!({"observedGeneration": 1, "desiredNumberScheduled": 2, "updatedNumberScheduled": 2})
        .with("/numberAvailable", available)
}

#[rstest]
#[case::unseen(deployment("x"), json!({}), "has not seen", rolled_out(1))]
#[case::old_pods(deployment("x"), rolled_out(1).with("/replicas", 2), "1 old pods", rolled_out(1))]
#[case::unavailable(
    deployment("x"),
    rolled_out(1).with("/availableReplicas", 0),
    "0 of 1 pods are available",
    rolled_out(1)
)]
#[case::stateful_set(
    workload("StatefulSet", "x"),
    rolled_out(1).with("/updatedReplicas", 0),
    "0 of 1 pods are updated",
    rolled_out(1)
)]
#[case::min_ready(
    workload("StatefulSet", "x").with("/spec/minReadySeconds", 9),
    rolled_out(1).with("/availableReplicas", 0),
    "available",
    rolled_out(1)
)]
#[case::daemon_set(workload("DaemonSet", "x"), daemons(1), "1 of 2", daemons(2))]
#[case::job(job("x"), json!({}), "not finished", job_complete())]
#[case::pod(
    pod("x", "x"),
    waiting_for("ImagePullBackOff"),
    "ImagePullBackOff",
    json!({"conditions": [condition("Ready", "True", "")]})
)]
#[case::claim(claim("x"), json!({}), "not bound", json!({"phase": "Bound"}))]
#[case::load_balancer(
    service("x").with("/spec/type", "LoadBalancer"),
    json!({}),
    "no address",
    json!({"loadBalancer": {"ingress": [{"hostname": "lb.example.com"}]}})
)]
fn it_says_why_an_object_is_not_ready_and_sees_it_become_so(
    #[case] object: Value,
    #[case] unready: Value,
    #[case] reason: &str,
    #[case] ready: Value,
) {
    let scenario = Scenario::new();
    scenario.update([&object]).succeeds();
    scenario.set_status(&object, unready);
    wait_briefly(&scenario, &object).fails_with(&[".x: ", "timed out", reason]);

    let run = start_waiting(&scenario, &[&object]);
    scenario.set_status(&object, ready);

    run.finish().succeeds();
    wait_briefly(&scenario, &object).is_silent();
}

#[rstest]
#[case::deployment(
    deployment("x"),
    json!({"conditions": [condition("Progressing", "False", "ProgressDeadlineExceeded")]})
        .with("/observedGeneration", 1),
    "ProgressDeadlineExceeded"
)]
#[case::job(job("x"), job_failed(), "BackoffLimitExceeded")]
#[case::evicted_pod(pod("x", "x"), json!({"phase": "Failed", "reason": "Evicted"}), "Evicted")]
#[case::hopeless_image(pod("x", "x"), waiting_for("InvalidImageName"), "InvalidImageName")]
#[case::claim(claim("x"), json!({"phase": "Lost"}), "lost")]
fn it_fails_early_though_others_are_pending(
    #[case] object: Value,
    #[case] status: Value,
    #[case] reason: &str,
) {
    let scenario = Scenario::new().with_flags(&["--concurrency", "1"]);
    let pending = [workload("DaemonSet", "slow"), service("slow").with("/spec/type", "LoadBalancer")];
    let run = start_waiting(&scenario, &[&object, &pending[0], &pending[1]]);

    scenario.set_status(&object, status);

    run.finish().fails_with(&[".x: ", "it failed", reason]);
    wait_briefly(&scenario, &object).fails_with(&[".x: ", "it failed", reason]);
}

#[test]
fn a_status_for_the_previous_version_does_not_count() {
    let (scenario, web) = (Scenario::new(), deployment("web"));
    scenario.update([&web]).succeeds();
    scenario.set_status(&web, rolled_out(1));

    wait_briefly(&scenario, &web.with(IMAGE, "server:2")).fails_with(&["has not seen this version"]);
}

#[rstest]
#[case::labels(json!({"matchLabels": {"app": "web"}}))]
#[case::expressions(json!({"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"]}]}))]
fn the_error_has_the_reasons_of_its_own_pods(#[case] selector: Value) {
    let scenario = Scenario::new();
    let unschedulable = json!({"conditions": [condition("PodScheduled", "False", "Unschedulable")]});
    for (pod, status) in [
        (pod("web-1", "web"), waiting_for("CrashLoopBackOff")),
        (pod("web-2", "web"), unschedulable),
        (pod("api-1", "api"), waiting_for("ErrImagePull")),
    ] {
        scenario.create(&pod);
        scenario.set_status(&pod, status);
    }

    let outcome = wait_briefly(&scenario, &deployment("web").with("/spec/selector", selector));

    outcome.fails_with(&["pod web-1", "CrashLoopBackOff", "pod web-2", "Unschedulable"]);
    assert!(!outcome.stderr.contains("api-1"), "{outcome}");
}

#[test]
fn an_object_that_is_deleted_meanwhile_has_failed() {
    let (scenario, web) = (Scenario::new(), deployment("web"));
    let run = start_waiting(&scenario, &[&web]);

    scenario.delete(&web);

    run.finish().fails_with(&["web: it failed", "deleted"]);
}

#[test]
fn a_job_that_is_cleaned_up_once_complete_has_not_failed() {
    let (scenario, migrate) = (Scenario::new(), job("migrate"));
    // It ends and is deleted before kubemeld first reads it back.
    let (controller, created) = (scenario.clone(), std::sync::Once::new());
    let proxy = Proxy::start(move |call| {
        if call.uri.ends_with("/jobs/migrate") && controller.exists(&job("migrate")) {
            created.call_once(|| {
                controller.set_status(&job("migrate"), job_complete());
                controller.send("DELETE", &job("migrate"), "?propagationPolicy=Foreground", None);
            });
        }
        Effect::Pass
    });

    proxy.before(&scenario).with_flags(&["--wait"]).update([&migrate]).succeeds();

    assert!(is_deleted(&scenario, &migrate));
}

#[test]
fn custom_resources_go_by_their_standard_conditions() {
    let scenario = Scenario::new();
    let kind = crd_with_conditions(&scenario.namespace, "Database");
    let database = instance(&kind, "orders", json!({}));
    let report = |entry| scenario.set_status(&database, json!({"conditions": [entry]}));
    let briefly = || scenario.with_flags(&["--wait", "--timeout", "100ms"]).update([&kind, &database]);

    briefly().fails_with(&["orders", "has not reported"]);
    report(condition("Ready", "False", "NoDisk"));
    briefly().fails_with(&["timed out", "NoDisk"]);
    report(condition("Ready", "True", "Up").with("/observedGeneration", 0));
    briefly().fails_with(&["timed out", "has not seen"]);
    report(condition("Stalled", "True", "BadSize"));
    briefly().fails_with(&["it failed", "BadSize"]);

    report(condition("Reconciling", "True", "Busy"));
    let run = start_waiting(&scenario, &[&database, &kind]);
    report(condition("Ready", "True", "Up"));
    run.finish().succeeds();
}

#[test]
fn what_has_no_status_is_ready_at_once() {
    let scenario = Scenario::new().with_flags(&["--wait"]);
    let kind = crd(&scenario.namespace, "Note", json!({}));
    let objects = [
        instance(&kind, "a", json!({})),
        kind,
        service("web"),
        config_map("a"),
        job("later").with("/spec/suspend", true),
    ];

    assert_eq!(scenario.update(objects).succeeds().changes().len(), 5);
}

#[test]
fn a_crd_whose_names_are_rejected_fails() {
    let scenario = Scenario::new().with_flags(&["--wait"]);
    let first = crd(&scenario.namespace, "Box", json!({}));
    scenario.update([&first]).succeeds();
    let clash = crd(&scenario.namespace, "Carton", json!({})).with("/spec/names/shortNames", json!(["boxs"]));

    scenario.update([clash]).fails_with(&["NamesAccepted is False"]);
}

#[test]
fn without_the_right_to_watch_it_reads() {
    let (scenario, web) = (Scenario::new(), deployment("web"));
    scenario.grant("nobody", &["get", "create"]);
    let run = start_waiting(&scenario.as_user("nobody"), &[&web]);

    scenario.set_status(&web, rolled_out(1));

    run.finish().succeeds();
}
