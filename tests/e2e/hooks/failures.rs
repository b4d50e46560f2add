//! Hooks that fail or are interrupted, and which of them the next run repeats.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::faults::{Effect, Proxy};
use crate::harness::gc::collecting;
use crate::harness::jobs::{DELETE_POLICY, EVENTS, Jobs, WEIGHT, hook};
use crate::harness::objects::*;
use crate::harness::statuses::{job_complete, job_failed};
use crate::harness::{Edit, Running, Scenario, kubelet};

fn app(colour: &str) -> Vec<Value> {
    let hooks =
        ["pre-install", "post-install", "pre-upgrade", "post-upgrade"].map(|event| hook(event, event));
    hooks.into_iter().chain([config_map("settings").with("/data/colour", colour)]).collect()
}

fn colour(s: &Scenario) -> Value {
    s.live(&config_map("settings"))["data"]["colour"].clone()
}

#[rstest]
#[case("pre-install", None, "pre-install post-install")]
#[case("post-install", Some("blue"), "post-install")]
#[case("pre-upgrade", Some("red"), "pre-upgrade post-upgrade")]
#[case("post-upgrade", Some("blue"), "post-upgrade")]
fn a_failed_hook_stops_the_run_and_stays_pending(
    #[case] failing: &str,
    #[case] left: Option<&str>,
    #[case] pending: &str,
    #[values(false, true)] is_tagged: bool,
) {
    let jobs = Jobs::start(&Scenario::new());
    let s = if is_tagged { collecting(&jobs.scenario) } else { jobs.scenario.clone() };
    if failing.ends_with("upgrade") {
        s.update(app("red")).succeeds();
    }
    jobs.fail_once(failing);
    s.update(app("blue")).fails_with(&[&format!("the {failing} hook failed"), "BackoffLimitExceeded"]);
    assert_eq!((colour(&s).as_str(), jobs.runs().ends_with(failing)), (left, true));

    s.as_viewer().diff(app("blue")).differs();
    s.update(app("blue")).succeeds();

    assert_eq!(jobs.runs(), pending);
    s.assert_settled(app("blue"));
}

#[rstest]
fn a_hook_that_is_cut_short_runs_again_under_any_name(#[values("KILL", "INT", "timeout")] end: &str) {
    let s = Scenario::new();
    let objects = |name| [config_map("settings"), hook(name, "post-install")];
    let config = s.sandbox.config(objects("notify-1"));
    if end == "timeout" {
        s.run(&["update", config, "--timeout", "200ms"]).fails_with(&["timed out"]);
    } else {
        let run = Running::start(&s, &["update", config, "-vv"]);
        run.await_watch("jobs");
        run.signal(end);
        if end == "INT" {
            run.finish().fails_with(&["still running"]);
        }
    }
    let jobs = Jobs::start(&s);

    jobs.scenario.update(objects("notify-2")).succeeds();

    assert_eq!(jobs.runs(), "notify-1 notify-2");
    s.assert_settled(objects("notify-2"));
}

#[test]
fn a_failed_pre_hook_is_pending_though_a_post_hook_was_already() {
    let jobs = Jobs::start(&Scenario::new());
    jobs.scenario.update(app("red")).succeeds();
    for (failing, colour) in [("post-upgrade", "blue"), ("pre-upgrade", "green")] {
        jobs.fail_once(failing);
        jobs.scenario.update(app(colour)).fails_with(&[failing]);
    }
    jobs.runs();
    jobs.scenario.update(app("blue")).succeeds();
    assert_eq!(jobs.runs(), "pre-upgrade post-upgrade");
}

#[test]
fn a_failed_hook_is_still_pending_under_another_event() {
    let jobs = Jobs::start(&Scenario::new());
    let app = |event, colour| [hook("migrate", event), config_map("settings").with("/data/colour", colour)];
    jobs.scenario.update(app("post-upgrade", "red")).succeeds();
    jobs.fail_once("migrate");
    jobs.scenario.update(app("post-upgrade", "blue")).fails_with(&["migrate"]);
    jobs.scenario.update(app("pre-upgrade", "blue")).succeeds();
    assert_eq!(jobs.runs(), "migrate migrate");
}

#[test]
fn a_post_hook_with_no_namespace_stops_the_run_before_the_change() {
    let (s, homeless) = (Scenario::new(), hook("x", "post-install").with("/metadata/namespace", "absent"));
    s.update([homeless, config_map("settings")]).fails_with(&["namespace absent"]);
    assert!(!s.exists(&config_map("settings")));
}

#[test]
fn a_rollback_undoes_the_change_whose_hook_failed() {
    let jobs = Jobs::start(&Scenario::new());
    let s = &jobs.scenario;
    s.update(app("red")).succeeds();
    jobs.fail_once("post-upgrade");
    s.with_flags(&["--rollback"]).update(app("blue")).fails_with(&["(rollback)"]);
    assert_eq!(colour(s), "red");
}

#[test]
fn a_failed_pre_delete_hook_keeps_the_app_and_a_failed_post_delete_hook_stays_pending() {
    let jobs = Jobs::start(&Scenario::new());
    let s = &jobs.scenario;
    let backup = hook("backup", "pre-delete").with(DELETE_POLICY, "hook-failed");
    s.update([&backup, &hook("sweep", "post-delete"), &config_map("settings")]).succeeds();
    jobs.fail_once("backup");
    jobs.fail_once("sweep");

    s.run(&["delete", "app.jsonnet"]).fails_with(&["backup"]);
    assert_eq!((colour(s), s.exists(&backup)), ("red".into(), false));
    s.run(&["delete", "app.jsonnet"]).fails_with(&["sweep"]);
    s.run(&["delete", "app.jsonnet"]).succeeds();

    assert_eq!(jobs.runs(), "backup backup sweep sweep");
    s.without_writing(|| s.run(&["delete", "app.jsonnet"])).is_silent();
}

#[test]
fn a_job_that_is_deleted_as_it_ends_has_still_succeeded() {
    let s = Scenario::new();
    let (direct, migrate) = (s.clone(), hook("migrate", "pre-install"));
    let proxy = Proxy::start(move |call| {
        if call.uri.contains("/jobs?watch=true") {
            direct.set_status(&job("migrate"), job_complete());
            direct.send("DELETE", &job("migrate"), "?propagationPolicy=Background", None);
        }
        Effect::Pass
    });
    proxy.before(&s).update([migrate, config_map("settings")]).succeeds();
    assert_eq!(colour(&s), "red");
}

#[test]
fn a_lost_reply_does_not_run_a_hook_twice() {
    let (s, posts) = (Scenario::new(), std::sync::atomic::AtomicUsize::new(0));
    let proxy = Proxy::start(move |call| {
        let is_first = call.body.contains("seed-")
            && call.is_write()
            && posts.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == 0;
        if is_first { Effect::ResetAfter } else { Effect::Pass }
    });
    let seed = secret("").with("/metadata/generateName", "seed-").with(EVENTS, "pre-install");
    proxy.before(&s).update([seed, config_map("settings")]).succeeds();
    assert_eq!(s.send("GET", &secret(""), "", None)["items"].as_array().unwrap().len(), 1);
}

#[rstest]
#[case(&["update"])]
#[case(&["update", "--target", "job/.*", "--target", "configmap/.*"])]
#[case(&["delete"])]
fn the_error_ends_with_the_pods_log_less_any_secret(#[case] command: &[&str]) {
    let s = Scenario::new();
    kubelet::add_node(&s, |path| format!("{path}\nlogin failed: from-the-config or from-the-vault\n"));
    s.create(&secret("vault").with("/stringData/password", "from-the-vault"));
    let login = secret("login").with("/stringData/password", "from-the-config");
    s.create(&config_map("settings"));
    let config =
        s.sandbox.config([hook("migrate", "post-upgrade,pre-delete"), login, config_map("settings")]);
    let run = Running::start(&s, &[command, &[config, "-vv"]].concat());
    run.await_watch("jobs");
    let pod = pod("migrate-1", "migrate")
        .with("/metadata/labels", s.field(&job("migrate"), "/spec/template/metadata/labels"))
        .with("/spec/nodeName", &*s.namespace)
        .with("/spec/containers/0/envFrom", json!([{"secretRef": {"name": "vault"}}]));
    s.create(&pod);
    let ended = json!({"name": "server", "image": "server:1", "imageID": "", "ready": false, "restartCount": 0, "state": {"terminated": {"exitCode": 3}}});
    s.set_status(&pod, json!({"phase": "Failed", "containerStatuses": [ended]}));

    s.set_status(&job("migrate"), job_failed());

    let outcome = run.finish();
    outcome.fails_with(&["exited with 3", "/migrate-1/server", "| login failed: *** or ***"]);
    assert!(!outcome.stderr.contains("from-the"), "{outcome}");
}

/// A binding that is to be deleted once all the hooks of the install have succeeded.
fn lent_rights() -> Value {
    role_binding("lent", "admin", "migrator")
        .with(EVENTS, "pre-install")
        .with(WEIGHT, "-1")
        .with(DELETE_POLICY, "hook-succeeded")
}

#[rstest]
#[case::failed(hook("migrate", "pre-install"))]
#[case::rejected(hook("migrate", "pre-install").with("/spec/parallelism", -1))]
fn earlier_hooks_are_deleted_by_their_policy_when_one_fails(#[case] migrate: Value) {
    let jobs = Jobs::start(&Scenario::new());
    let s = jobs.scenario.with_flags(&["--validate=false"]);
    let kept = config_map("kept").with(EVENTS, "pre-install").with(WEIGHT, "-1");
    jobs.fail_once("migrate");

    let update = s.update([&lent_rights(), &kept, &migrate, &config_map("settings")]);

    assert!(update.fails_with(&["migrate"]).stderr.contains("Creating rolebindings"), "{update}");
    assert!(!s.exists(&lent_rights()) && s.exists(&kept));
}

#[rstest]
fn after_a_timeout_earlier_hooks_stay_only_for_a_pod_that_runs(#[values(false, true)] is_running: bool) {
    let s = Scenario::new();
    let migrate = hook("migrate", "pre-install");
    let file = s.sandbox.config([&lent_rights(), &migrate, &config_map("settings")]);
    let running = Running::start(&s, &["update", file, "--timeout", "5s", "-vv"]);
    running.await_watch("jobs");
    if is_running {
        s.set_status(&migrate, json!({"active": 1, "startTime": "2026-01-01T00:00:00Z"}));
    }

    running.finish().fails_with(&["timed out"]);

    assert_eq!(s.exists(&lent_rights()), is_running);
}
