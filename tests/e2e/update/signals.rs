//! How a run ends on Ctrl-C or SIGTERM.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rstest::rstest;

use crate::harness::apps::writes_an_object;
use crate::harness::faults::{Call, Effect, Proxy};
use crate::harness::gc::collecting;
use crate::harness::objects::*;
use crate::harness::{Running, Scenario, eventually};

/// A proxy that holds back the requests that `is_held` picks.
struct Gate {
    proxy: Proxy,
    reached: Arc<AtomicBool>,
    opened: Arc<OnceLock<()>>,
}

impl Gate {
    fn new(is_held: fn(&Call) -> bool) -> Self {
        let (reached, opened) = (Arc::<AtomicBool>::default(), Arc::<OnceLock<()>>::default());
        let shared = (reached.clone(), opened.clone());
        let proxy = Proxy::start(move |call| {
            if is_held(call) {
                shared.0.store(true, SeqCst);
                shared.1.wait();
            }
            Effect::Pass
        });
        Self { proxy, reached, opened }
    }

    /// Starts kubemeld, and returns once a request of its is held.
    fn hold(&self, scenario: &Scenario, args: &[&str]) -> Running {
        let run = Running::start(&self.proxy.before(scenario), args);
        eventually("a request to hold", || self.reached.load(SeqCst).then_some(()));
        run
    }
}

#[rstest]
fn a_signal_lets_the_request_in_flight_finish_and_says_what_is_left(#[values("INT", "TERM")] signal: &str) {
    let scenario = collecting(&Scenario::new());
    scenario.update([config_map("old")]).succeeds();
    let (gate, objects) =
        (Gate::new(writes_an_object), [config_map("a"), config_map("b"), deployment("web")]);
    let run = gate.hold(&scenario, &["update", scenario.sandbox.config(&objects), "--concurrency", "1"]);

    run.signal(signal);
    // Nothing shows when the signal has been taken in.
    std::thread::sleep(Duration::from_secs(2));
    gate.opened.set(()).unwrap();

    let [a, b, web, old] = ["a", "b", "web", "old"].map(|name| format!("{}.{name}", scenario.namespace));
    run.finish().fails_with(&[&format!("Creating configmaps {a}"), "3 changes left", &b, &web, &old]);
    assert_eq!(objects.each_ref().map(|object| scenario.exists(object)), [true, false, false]);
    assert_eq!(scenario.deploy(&objects).len(), 3);
}

#[test]
fn a_second_signal_does_not_wait() {
    let (scenario, gate) = (Scenario::new(), Gate::new(Call::is_write));
    let run = gate.hold(&scenario, &["update", scenario.sandbox.config([config_map("a")])]);

    run.signal("INT");
    run.signal("TERM");

    run.finish().fails_with(&["interrupted again"]);
}

#[test]
fn a_signal_while_planning_ends_the_run_with_nothing_written() {
    let (scenario, gate) = (Scenario::new(), Gate::new(|call| call.uri.contains("/configmaps/")));
    let run = gate.hold(&scenario, &["update", scenario.sandbox.config([config_map("a")])]);

    run.signal("INT");

    run.finish().fails_with(&["before any change"]);
    assert!(!scenario.exists(&config_map("a")));
}

#[test]
fn a_signal_ends_a_wait_and_says_what_is_not_ready() {
    let scenario = Scenario::new();
    let run =
        Running::start(&scenario, &["update", scenario.sandbox.config([job("migrate")]), "--wait", "-vv"]);
    run.await_watch("jobs");

    run.signal("TERM");

    run.finish().fails_with(&["migrate: it is not ready", "interrupted"]);
}

#[rstest]
#[case::before_the_first_write("update", |call: &Call| call.uri.contains("/configmaps/"), &["INT"], "before any change")]
#[case::after_a_second_signal("update", Call::is_write, &["INT", "TERM"], "interrupted again")]
#[case::diff("diff", |call: &Call| call.uri.contains("/configmaps/"), &["TERM"], "before any change")]
#[case::status("status", |call: &Call| call.uri.contains("/configmaps/"), &["TERM"], "before any change")]
fn the_json_report_is_printed_after_a_signal(
    #[case] command: &str,
    #[case] is_held: fn(&Call) -> bool,
    #[case] signals: &[&str],
    #[case] message: &str,
) {
    let scenario = Scenario::new();
    let gate = Gate::new(is_held);
    let run = gate.hold(&scenario, &[command, scenario.sandbox.config([config_map("a")]), "-o", "json"]);

    for signal in signals {
        run.signal(signal);
    }

    let report: serde_json::Value = run.finish().exits(1).stdout.parse().unwrap();
    assert!(report["errors"][0]["message"].as_str().unwrap().contains(message), "{report}");
}
