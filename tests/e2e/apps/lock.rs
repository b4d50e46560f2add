//! A run that writes holds its app's Lease, and other runs wait for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::apps::*;
use crate::harness::environments::entry_point;
use crate::harness::faults::{Effect, Proxy};
use crate::harness::gc::tagged_scenario;
use crate::harness::objects::*;
use crate::harness::*;

const WAITING: &str = "Waiting for the lock of the app";

fn coloured(name: &str, colour: &str) -> Value {
    config_map(name).with("/data/colour", colour)
}

fn config<'a>(s: &Scenario, name: &'a str, objects: &[Value]) -> &'a str {
    s.sandbox.file(name, Value::from(objects).to_string())
}

fn holder(s: &Scenario) -> Value {
    leases(&s.namespace)[0]["spec"]["holderIdentity"].clone()
}

#[test]
fn a_second_run_says_for_whom_it_waits_and_then_plans_afresh() {
    let s = tagged_scenario();
    s.update([coloured("a", "old"), config_map("cache")]).succeeds();
    let first = start_up_to_the_gate(&s, &[s.sandbox.config([coloured("a", "first"), gate()])]);
    let second = Running::start(
        &s,
        &["update", s.sandbox.config([coloured("a", "second"), gate(), config_map("cache")])],
    );
    second.await_text(&format!("{WAITING} `{}`, held by admin", s.namespace));
    assert_eq!(s.field(&config_map("a"), "/data/colour"), "first");
    open_gate(&s);

    assert!(first.finish().succeeds().stderr.contains("Garbage collecting"));
    assert!(
        second.finish().succeeds().stderr.contains(&format!("Creating configmaps {}.cache", s.namespace))
    );
    assert_eq!(s.field(&config_map("a"), "/data/colour"), "second");
    assert_eq!(holder(&s), Value::Null);
}

#[test]
fn a_run_with_nothing_to_write_waits_too_and_so_undoes_a_collection() {
    let s = tagged_scenario();
    s.update([gate(), config_map("cache")]).succeeds();
    let dropping = start_up_to_the_gate(&s, &[s.sandbox.config([gate()])]);
    let reverting = Running::start(&s, &["update", s.sandbox.config([gate(), config_map("cache")])]);
    reverting.await_text(WAITING);
    open_gate(&s);
    dropping.finish().succeeds();
    reverting.finish().succeeds();
    assert!(s.exists(&config_map("cache")));
}

#[rstest]
#[case::with_a_change("blue")]
#[case::with_none("red")]
fn a_plan_is_made_again_if_another_run_has_come_and_gone_meanwhile(#[case] colour: &str) {
    let s = tagged_scenario();
    s.update([config_map("a"), config_map("b")]).succeeds();
    let (direct, has_read, has_intruded) = (s.clone(), AtomicBool::new(false), AtomicBool::new(false));
    let proxy = Proxy::start(move |call| {
        let is_after_planning = call.uri.contains("/leases") && has_read.load(Ordering::SeqCst);
        has_read.fetch_or(call.uri.contains("/configmaps/b"), Ordering::SeqCst);
        if is_after_planning && !has_intruded.swap(true, Ordering::SeqCst) {
            direct.update([config_map("a"), coloured("b", "theirs"), secret("theirs")]).succeeds();
        }
        Effect::Pass
    });
    proxy.before(&s).update([coloured("a", colour), config_map("b")]).succeeds();
    s.assert_settled([coloured("a", colour), config_map("b")]);
}

#[test]
fn a_wait_ends_at_the_timeout_and_only_runs_that_write_wait() {
    let s = tagged_scenario();
    let holding = start_up_to_the_gate(&s, &[s.sandbox.config([gate()])]);
    let other = config(&s, "other.jsonnet", &[gate(), config_map("a")]);
    for args in [&["update", other][..], &["replace", other], &["delete"]] {
        let outcome = s.run(&[args, &["--timeout", "1s"]].concat());
        outcome.fails_with(&["gave up waiting for the lock", "held by admin", "--timeout"]);
    }
    s.run(&["diff", other]).differs();
    assert_eq!(s.run(&["update", other, "--dry-run"]).succeeds().changes().len(), 1);
    assert!(!s.exists(&config_map("a")));
    open_gate(&s);
    holding.finish().succeeds();
}

#[test]
fn the_lock_of_a_killed_run_expires_and_an_unchanged_run_leaves_it_unwritten() {
    let s = tagged_scenario();
    start_up_to_the_gate(&s, &[s.sandbox.config([gate()])]).kill();
    assert_eq!(leases(&s.namespace)[0]["spec"]["leaseDurationSeconds"], 15);
    assert!(s.update([gate()]).succeeds().stderr.contains(WAITING));
    // By the server's clock it has expired, so no later run waits again.
    assert!(holder(&s).is_string());
    eventually("a silent run", || s.without_writing(|| s.update([gate()])).text().is_empty().then_some(()));
    s.deploy([config_map("a")]);
    assert_eq!(history(&s, &[]).column("outcome"), json!(["unfinished", "succeeded"]));
}

#[test]
fn a_run_that_was_paused_past_its_lock_writes_no_more_and_fails() {
    let s = tagged_scenario();
    s.update([config_map("cache")]).succeeds();
    let last = |colour| behind_the_gate(&coloured("last", colour));
    let paused = start_up_to_the_gate(&s, &[s.sandbox.config([gate(), last("paused")]), "--rollback"]);
    paused.signal("STOP");
    open_gate(&s);
    let newer = [gate(), last("newer"), config_map("cache")];
    s.update(&newer).succeeds();

    let (outcome, writes) = s.writes_during(|| {
        paused.signal("CONT");
        paused.finish()
    });
    outcome.fails_with(&["has lost the lock", "paused"]);
    assert!(writes.iter().all(|write| write.resource == "leases" && write.code == 409), "{writes:#?}");
    s.assert_settled(&newer);
}

#[test]
fn a_run_whose_lease_is_deleted_neither_collects_nor_makes_it_again() {
    let s = tagged_scenario();
    s.update([config_map("cache")]).succeeds();
    let run = start_up_to_the_gate(&s, &[s.sandbox.config([gate()])]);
    s.delete(&leases(&s.namespace)[0]);
    open_gate(&s);
    run.finish().fails_with(&["has lost the lock", "deleted"]);
    assert!(s.exists(&config_map("cache")) && leases(&s.namespace).is_empty());
}

#[test]
fn an_interrupted_run_gives_its_lock_back() {
    let s = tagged_scenario();
    let run = start_up_to_the_gate(&s, &[s.sandbox.config([gate()])]);
    run.signal("TERM");
    run.finish().fails_with(&["interrupted"]);
    assert_eq!(holder(&s), Value::Null);
    assert_eq!(history(&s, &[]).column("outcome"), json!(["interrupted"]));
}

#[test]
fn a_lost_reply_to_each_write_of_the_lease_and_the_inventory_costs_nothing() {
    let s = tagged_scenario();
    let loses = AtomicBool::new(false);
    let proxy = Proxy::start(move |call| {
        let is_state =
            call.is_write() && (call.uri.contains("kubemeld-app") || call.body.contains("kubemeld-app"));
        if is_state && !loses.fetch_not(Ordering::SeqCst) { Effect::ResetAfter } else { Effect::Pass }
    });
    for name in ["a", "b"] {
        assert!(!proxy.before(&s).update([config_map(name)]).succeeds().stderr.contains("warning"));
        assert_eq!(holder(&s), Value::Null);
    }
    assert_eq!(history(&s, &[]).column("outcome"), json!(["succeeded", "succeeded"]));
}

#[test]
fn a_first_install_is_locked_before_its_namespace_exists() {
    let s = tagged_scenario();
    let home = format!("{}-new", s.namespace);
    let at_home = |object: Value| object.with("/metadata/namespace", home.as_str());
    let objects = [namespace(&home), at_home(gate())];
    let first = Running::start(&s, &["update", s.sandbox.config(&objects), "--wait", "-vv"]);
    first.await_watch("configmaps");
    assert_eq!(inventories(&home).len(), 1);
    s.run(&["update", "app.jsonnet", "--timeout", "1s"]).fails_with(&["gave up waiting"]);
    s.set(&at_home(gate()), "/data/phase", "done");
    first.finish().succeeds();
    assert_eq!((leases(&s.namespace).len(), leases(&home).len()), (0, 1));
}

#[test]
fn a_fleet_holds_the_lock_of_a_later_group_from_the_start() {
    let s = Scenario::new();
    let tag = |name: &str| format!("{}-{name}", s.namespace);
    let settings = |name, ring| json!({"gcTag": tag(name), "labels": {"ring": ring}});
    entry_point(&s.sandbox, "staging", settings("staging", "1"), &[gate()]);
    entry_point(&s.sandbox, "prod", settings("prod", "2"), &[config_map("prod")]);
    let rollout = start_up_to_the_gate(&s, &["--each", "fleet", "--order-by", "ring"]);
    s.run(&["update", "fleet/prod.jsonnet", "--timeout", "1s"])
        .fails_with(&["gave up waiting", &tag("prod")]);
    open_gate(&s);
    rollout.finish().succeeds();
    assert!(leases(&s.namespace).iter().all(|lease| lease["spec"]["holderIdentity"].is_null()));
}

/// The same scenario, as a user who may do anything but use Leases.
fn without_leases(s: &Scenario) -> (Proxy, Scenario) {
    let proxy =
        Proxy::start(|call| if call.uri.contains("/leases") { Effect::Fail(403) } else { Effect::Pass });
    let scenario = proxy.before(s);
    (proxy, scenario)
}

#[test]
fn without_the_right_to_leases_a_run_warns_and_goes_on() {
    let s = tagged_scenario();
    let (_proxy, unlocked) = without_leases(&s);
    unlocked.update([config_map("a")]).warns_of(&["cannot be locked"]);
    unlocked.update([config_map("b")]).warns_of(&["cannot be locked"]);
    assert!(!s.exists(&config_map("a")));
    unlocked.assert_settled([config_map("b")]);
}

#[rstest]
#[case::a_value(coloured("a", "first"), coloured("a", "second"))]
#[case::a_secrets_value(secret("a").with("/stringData/key", "first"), secret("a").with("/stringData/key", "second"))]
#[case::only_a_new_object(config_map("a"), config_map("b"))]
fn without_a_lock_nothing_is_collected_once_another_run_has_written(
    #[case] first: Value,
    #[case] second: Value,
) {
    let s = tagged_scenario();
    let (_proxy, unlocked) = without_leases(&s);
    unlocked.update([config_map("cache")]).succeeds();
    let older = start_up_to_the_gate(&unlocked, &[s.sandbox.config([first.clone(), gate()])]);
    let mut newer = vec![second.clone(), gate(), config_map("cache")];
    if first["metadata"] != second["metadata"] {
        newer.push(first);
    }
    unlocked.update(&newer).succeeds();
    open_gate(&s);
    older.finish().fails_with(&["nothing is collected", "another run"]);
    unlocked.assert_settled(&newer);
}

#[test]
fn a_wait_does_not_take_another_runs_rollout_for_its_own() {
    let s = Scenario::new();
    let older = start_up_to_the_gate(&s, &[s.sandbox.config([gate()])]);
    s.update([gate().with("/data/phase", "done")]).succeeds();
    older.finish().fails_with(&["another run has deployed it"]);
}

#[rstest]
fn a_run_whose_renewal_was_refused_keeps_trying(#[values(false, true)] is_overtaken: bool) {
    let s = tagged_scenario();
    let refuses = Arc::new(AtomicBool::new(false));
    let proxy = Proxy::start({
        let refuses = refuses.clone();
        move |call| {
            let is_refused =
                call.is_write() && call.uri.contains("/leases") && refuses.load(Ordering::SeqCst);
            if is_refused { Effect::Fail(403) } else { Effect::Pass }
        }
    });
    let objects = [gate(), behind_the_gate(&config_map("late"))];
    let run = start_up_to_the_gate(&proxy.before(&s), &[s.sandbox.config(objects)]);
    refuses.store(true, Ordering::SeqCst);
    run.await_text("cannot be renewed for now");
    let lease = leases(&s.namespace).remove(0);
    if is_overtaken {
        s.set(&lease, "/spec/holderIdentity", "another");
    }
    refuses.store(false, Ordering::SeqCst);

    if is_overtaken {
        run.finish().fails_with(&["lost the lock"]);
    } else {
        eventually("a renewal", || (s.field(&lease, "/spec") != lease["spec"]).then_some(()));
        open_gate(&s);
        run.finish().succeeds();
    }
    assert_eq!(s.exists(&config_map("late")), !is_overtaken);
}
