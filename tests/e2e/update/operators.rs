//! Custom resources and the workloads that serve them: finalizers, conversion webhooks and kinds that come late.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::gc::{collecting, is_deleted};
use crate::harness::objects::*;
use crate::harness::statuses::rolled_out;
use crate::harness::{Edit, Running, Scenario, eventually};

fn kind(s: &Scenario) -> Value {
    crd(&s.namespace, "Pool", json!({"properties": {"size": {"type": "integer"}}}))
}

fn pool(s: &Scenario, size: i64) -> Value {
    instance(&kind(s), "main", json!({"size": size}))
}

#[rstest]
fn an_operator_stays_until_its_resources_are_gone(#[values("delete", "collect")] how: &str) {
    let s = Scenario::new();
    let (operator, main, rest) = (deployment("operator"), pool(&s, 1), config_map("rest"));
    s.update([kind(&s)]).succeeds();
    collecting(&s).update([&operator, &main, &rest]).succeeds();
    s.set(&main, "/metadata/finalizers", json!(["example.com/drain"]));
    let mut args = vec!["delete", "app.jsonnet"];
    if how == "collect" {
        args = vec!["update", s.sandbox.config([&rest]), "--gc-tag", &s.namespace];
    }
    // The second run finds it on its way out already.
    for _ in 0..2 {
        s.kubemeld(&args).args(["--timeout", "300ms"]).run().fails_with(&["example.com/drain"]);
        assert_eq!([is_deleted(&s, &main), is_deleted(&s, &operator)], [true, false]);
    }
    args.push("-vv");
    let run = Running::start(&s, &args);
    run.await_text("/pools/main");

    s.set(&main, "/metadata/finalizers", json!([]));

    run.finish().succeeds();
    assert!(is_deleted(&s, &operator));
}

#[rstest]
fn a_dead_conversion_webhook_does_not_hold_up_its_own_deployment(#[values(false, true)] exists: bool) {
    let s = Scenario::new();
    let (plain, main) =
        (kind(&s), pool(&s, 2).with("/apiVersion", format!("{}.example.com/v2", s.namespace)));
    let v1 = &plain["spec"]["versions"][0];
    let plain = plain.with("/spec/versions", json!([v1, v1.with("/name", "v2").with("/storage", false)]));
    s.update([plain.clone()].into_iter().chain(exists.then(|| pool(&s, 1)))).succeeds();
    let service = json!({"service": {"namespace": s.namespace, "name": "converter"}});
    let webhook = json!({"clientConfig": service, "conversionReviewVersions": ["v1"]});
    s.set(&plain, "/spec/conversion", json!({"strategy": "Webhook", "webhook": webhook}));
    eventually("the webhook to apply", || {
        s.run(&["update", "--dry-run=server", s.sandbox.config([&main])])
            .stderr
            .contains("conversion webhook")
            .then_some(())
    });
    let config = s.sandbox.config([&main, &deployment("converter")]);
    s.run(&["diff", config]).differs();
    let run = Running::start(&s, &["update", config, "--wait"]);
    run.await_text("Creating deployments");

    // As if the new workload had brought the webhook back.
    s.set(&plain, "/spec/conversion", json!({"strategy": "None"}));
    s.set_status(&deployment("converter"), rolled_out(1));

    run.finish().succeeds();
    assert_eq!(s.field(&main, "/spec/size"), 2);
    s.assert_settled([main, deployment("converter")]);
}

#[test]
fn a_kind_that_an_earlier_wave_brings_is_awaited() {
    let s = Scenario::new();
    let objects = [deployment("operator"), pool(&s, 1).with(WAVE, "1")];
    assert!(s.diff(&objects).differs().stdout.contains("the server lacks its kind"));
    let run = Running::start(&s, &["update", "app.jsonnet"]);
    run.await_text("Creating deployments");
    s.set_status(&objects[0], rolled_out(1));

    s.create(&kind(&s));

    run.finish().succeeds();
    s.assert_settled(&objects);
}

#[test]
fn a_kind_that_nothing_brings_is_an_error() {
    let s = Scenario::new();
    s.without_writing(|| s.update([deployment("operator"), pool(&s, 1)])).fails_with(&["Pool"]);
    let waves = [config_map("first"), pool(&s, 1).with(WAVE, "1")];
    s.with_flags(&["--timeout", "1s"]).update(&waves).fails_with(&["still has no such kind"]);
}
