//! `update` on a bad network, with a server that goes away, and beside other runs.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::apps::writes_an_object;
use crate::harness::faults::{Call, Effect, FAULTS, LOST_REPLIES, Proxy, one_in_five};
use crate::harness::gc::{collecting, tagged};
use crate::harness::objects::*;
use crate::harness::statuses::rolled_out;
use crate::harness::{Edit, Running, Scenario, eventually};

/// Numbered objects of several kinds and stages.
fn app(numbers: std::ops::Range<usize>, release: &str) -> Vec<Value> {
    let make = |number| {
        let name = format!("part-{number}");
        let object = match number % 10 {
            0 => deployment(&name),
            1 => service(&name),
            2 => secret(&name),
            _ => config_map(&name),
        };
        object.with("/metadata/labels/release", release)
    };
    numbers.map(make).collect()
}

fn uids(scenario: &Scenario, objects: &[Value]) -> Vec<Value> {
    objects.iter().map(|object| scenario.field(object, UID)).collect()
}

#[track_caller]
fn assert_converged(scenario: &Scenario, wanted: &[Value], dropped: &[Value]) {
    for object in wanted {
        assert_eq!(
            scenario.field(object, "/metadata/labels/release"),
            object["metadata"]["labels"]["release"]
        );
    }
    assert!(!dropped.iter().any(|object| scenario.exists(object)), "a dropped object is left");
    scenario.assert_settled(wanted);
}

#[rstest]
#[case::in_every_way(7, &FAULTS)]
#[case::by_losing_the_reply(4, &LOST_REPLIES)]
fn two_hundred_objects_converge_when_one_request_in_five_fails(
    #[case] seed: u64,
    #[case] faults: &[&'static [Effect]],
) {
    let scenario = Scenario::new();
    let (first, second) = (app(0..120, "1"), app(40..240, "2"));
    let unrelated = [config_map("untagged"), tagged(&config_map("never-written"), &scenario.namespace)];
    unrelated.iter().for_each(|object| scenario.create(object));
    collecting(&scenario).update(&first).succeeds();
    let kept = [&first[40..], &unrelated].concat();
    let before = uids(&scenario, &kept);

    let (proxy, injected) = one_in_five(&scenario, seed, faults.to_vec());
    let flaky =
        proxy.before(&collecting(&scenario)).with_flags(&["--request-timeout", "2s", "--concurrency", "64"]);
    let outcome = flaky.update(&second);

    let count = |verb| outcome.succeeds().changes().iter().filter(|line| line.starts_with(verb)).count();
    assert_eq!(["Creating", "Updating", "Garbage collecting"].map(count), [120, 80, 40], "{outcome}");
    assert_converged(&collecting(&scenario), &second, &first[..40]);
    assert_eq!(uids(&scenario, &kept), before);
    let injected = injected.lock().unwrap();
    assert!(faults.iter().all(|effects| effects.iter().any(|effect| injected.contains(effect))));
    assert!(injected.iter().filter(|effect| **effect != Effect::Pass).count() > injected.len() / 8);
}

#[rstest]
fn a_lost_reply_to_a_recreation_loses_nothing(#[values("DELETE", "POST")] method: &'static str) {
    let scenario = Scenario::new();
    scenario.update([job("migrate")]).succeeds();
    let lost = AtomicBool::new(false);
    let proxy = Proxy::start(move |call| {
        match call.is_write() && call.method == method && !lost.swap(true, SeqCst) {
            true => Effect::ResetAfter,
            false => Effect::Pass,
        }
    });
    let changed = job("migrate").with(IMAGE, "server:2");

    let outcome = proxy.before(&scenario).with_flags(&["--force"]).update([&changed]);

    assert_eq!(outcome.succeeds().changes().len(), 2, "{outcome}");
    scenario.assert_settled([changed]);
}

#[test]
fn a_lost_reply_to_a_deletion_does_not_delete_a_new_object_of_that_name() {
    let scenario = Scenario::new();
    scenario.update([config_map("cache")]).succeeds();
    let (other, deletions) = (scenario.clone(), AtomicUsize::new(0));
    let proxy = Proxy::start(move |call| match call.is_write().then(|| deletions.fetch_add(1, SeqCst)) {
        Some(0) => Effect::ResetAfter,
        Some(1) => {
            other.create(&config_map("cache").with("/data/colour", "theirs"));
            Effect::Pass
        }
        _ => Effect::Pass,
    });

    proxy.before(&scenario).run(&["delete", scenario.sandbox.config([config_map("cache")])]).succeeds();

    assert_eq!(scenario.field(&config_map("cache"), "/data/colour"), "theirs");
}

#[rstest]
#[case::hanging(Effect::Hang, "no answer within 2s")]
#[case::resetting(Effect::Reset, "cannot reach the server")]
fn a_server_that_stops_answering_is_one_error(
    #[case] effect: Effect,
    #[case] error: &str,
    #[values(Call::is_write, writes_an_object)] stops_it: fn(&Call) -> bool,
) {
    let scenario = collecting(&Scenario::new());
    scenario.update([config_map("old")]).succeeds();
    let (stopped, writes) = (AtomicBool::new(false), Arc::new(AtomicUsize::new(0)));
    let counter = writes.clone();
    let proxy = Proxy::start(move |call| {
        counter.fetch_add(writes_an_object(call).into(), SeqCst);
        if stopped.fetch_or(stops_it(call), SeqCst) || stops_it(call) { effect } else { Effect::Pass }
    });

    let flaky = proxy.before(&scenario).with_flags(&["--request-timeout", "2s"]);
    let outcome = flaky.update([config_map("new"), deployment("web")]);

    assert_eq!(outcome.fails_with(&[error]).stderr.matches("error:").count(), 1, "{outcome}");
    assert!(writes.load(SeqCst) <= 12);
    assert!(scenario.exists(&config_map("old")));
}

#[test]
fn a_wait_outlives_a_broken_watch() {
    let scenario = Scenario::new();
    let (controller, watches) = (scenario.clone(), AtomicUsize::new(0));
    let proxy = Proxy::start(move |call| {
        if call.uri.contains("watch=true") && watches.fetch_add(1, SeqCst) == 1 {
            controller.set_status(&deployment("web"), rolled_out(1));
        }
        if call.uri.contains("watch=true") { Effect::Reset } else { Effect::Pass }
    });

    proxy.before(&scenario).with_flags(&["--wait"]).update([deployment("web")]).succeeds();

    assert_eq!(scenario.field(&deployment("web"), "/status/readyReplicas"), 1);
}

#[rstest]
fn the_run_after_a_kill_converges(#[values(1, 2)] seed: u64) {
    let scenario = collecting(&Scenario::new()).with_flags(&["--force"]);
    let (mut first, mut second) = (app(0..20, "1"), app(10..30, "2"));
    first.push(job("migrate"));
    second.push(job("migrate").with(IMAGE, "server:2"));
    scenario.update(&first).succeeds();
    let before = uids(&scenario, &first[10..20]);
    // Ten each are created, updated and collected, and the Job takes two. Each seed has half of those.
    let last_write = (seed as usize - 1) * 16 + fastrand::Rng::with_seed(seed).usize(1..=16);
    let writes = Arc::new(AtomicUsize::new(0));
    let counter = writes.clone();
    let proxy = Proxy::start(move |call| match call.is_write().then(|| counter.fetch_add(1, SeqCst) + 1) {
        Some(number) if number == last_write => Effect::HangAfter,
        Some(number) if number > last_write => Effect::Hang,
        _ => Effect::Pass,
    });
    let run = Running::start(&proxy.before(&scenario), &["update", scenario.sandbox.config(&second)]);
    eventually("the point of the kill", || (writes.load(SeqCst) >= last_write).then_some(()));
    run.kill();

    scenario.update(&second).succeeds();

    assert_converged(&scenario, &second, &first[..10]);
    assert_eq!(uids(&scenario, &first[10..20]), before);
}

#[test]
fn two_runs_at_once_both_succeed() {
    let scenario = collecting(&Scenario::new()).with_flags(&["--force"]);
    let (mut first, mut second) = (app(0..20, "1"), app(10..30, "2"));
    first.push(job("migrate"));
    second.push(job("migrate").with(IMAGE, "server:2"));
    scenario.update(&first).succeeds();
    // Neither writes until both have planned, so that every write meets the other's.
    let planned = Arc::new(Barrier::new(2));
    let proxies = [planned.clone(), planned].map(|planned| {
        let gate = std::sync::Once::new();
        Proxy::start(move |call| {
            if call.is_write() {
                gate.call_once(|| _ = planned.wait());
            }
            Effect::Pass
        })
    });
    let config = scenario.sandbox.config(&second);

    let runs = proxies.each_ref().map(|proxy| Running::start(&proxy.before(&scenario), &["update", config]));

    for run in runs {
        run.finish().succeeds();
    }
    assert_converged(&scenario, &second, &first[..10]);
}

#[test]
fn a_kind_is_waited_for_when_another_run_has_only_just_defined_it() {
    let scenario = Scenario::new();
    let pools = crd(&scenario.namespace, "Pool", json!({}));
    let pool = instance(&pools, "main", json!({}));
    scenario.update([&pools]).succeeds();
    let attempts = AtomicUsize::new(0);
    let proxy = Proxy::start(move |call| {
        if call.is_write() && attempts.fetch_add(1, SeqCst) < 12 { Effect::Fail(404) } else { Effect::Pass }
    });

    proxy.before(&scenario).update([&pools, &pool]).succeeds();

    assert!(scenario.exists(&pool));
}

#[rstest]
fn a_server_that_refuses_everything_is_given_up_on(#[values(429, 503)] code: u16) {
    let (scenario, refusals) = (Scenario::new(), Arc::new(AtomicUsize::new(0)));
    let counter = refusals.clone();
    let proxy = Proxy::start(move |call| {
        if !call.uri.contains("/namespaces/") {
            return Effect::Pass;
        }
        counter.fetch_add(1, SeqCst);
        Effect::Fail(code)
    });

    proxy.before(&scenario).update(app(0..300, "1")).fails_with(&["gives up"]);

    assert!(refusals.load(SeqCst) < 600, "{refusals:?}");
}
