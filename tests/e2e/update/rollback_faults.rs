//! `update --rollback` when replies are lost, or another run writes meanwhile.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::faults::{Effect, Proxy};
use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

/// Written after the other objects here.
fn refused() -> Value {
    webhook("Validating", "refused").with("/webhooks/0/timeoutSeconds", 99)
}

/// The first write that has this text runs `meanwhile`, and then gets `effect`.
fn once_on(text: &'static str, effect: Effect, meanwhile: impl Fn() + Send + Sync + 'static) -> Proxy {
    let is_spent = AtomicBool::new(false);
    Proxy::start(move |call| {
        if !call.is_write() || !call.body.contains(text) || is_spent.swap(true, SeqCst) {
            return Effect::Pass;
        }
        meanwhile();
        effect
    })
}

#[rstest]
fn a_secret_that_another_run_has_written_stays(#[values(false, true)] existed: bool) {
    let scenario = Scenario::new();
    let login = |value: &str| secret("login").with("/stringData/password", value);
    if existed {
        scenario.update([login("old")]).succeeds();
    }
    let (other, file) = (scenario.clone(), scenario.sandbox.file("theirs.json", login("theirs").to_string()));
    let proxy = once_on("timeoutSeconds", Effect::Pass, move || _ = other.run(&["update", file]).succeeds());

    let failed = proxy.before(&scenario).with_flags(&["--rollback"]).update([login("ours"), refused()]);

    failed.fails_with(&["login: could not be rolled back"]);
    scenario.assert_settled([login("theirs")]);
}

#[rstest]
fn what_someone_created_before_our_retry_is_not_deleted(#[values(false, true)] is_another_run: bool) {
    let scenario = Scenario::new();
    let (other, file) =
        (scenario.clone(), scenario.sandbox.file("theirs.json", config_map("new").to_string()));
    let proxy = once_on("colour", Effect::Throttle, move || match is_another_run {
        true => _ = other.run(&["update", file]).succeeds(),
        false => other.create(&config_map("new").with("/data/colour", "theirs")),
    });

    proxy.before(&scenario).with_flags(&["--rollback"]).update([config_map("new"), refused()]).exits(1);

    assert_eq!(
        scenario.field(&config_map("new"), "/data/colour"),
        if is_another_run { "red" } else { "theirs" }
    );
}

#[rstest]
fn a_write_whose_reply_was_lost_is_undone_whole(
    #[values(Effect::ResetAfter, Effect::FailAfter(503))] effect: Effect,
) {
    let (scenario, web) = (Scenario::new(), deployment("web"));
    scenario.update([&web]).succeeds();
    let before = scenario.field(&web, "/spec");
    let added = json!({"image": "server:2", "livenessProbe": {"httpGet": {"port": 80}}, "ports": [{"containerPort": 80}], "resources": {"limits": {"cpu": 0.5}}});
    let proxy = once_on("server:2", effect, || ());

    let failed = proxy
        .before(&scenario)
        .with_flags(&["--rollback"])
        .update([web.with_fields(CONTAINER, added), refused()]);

    assert!(!failed.fails_with(&["Restoring"]).stderr.contains("could not be rolled back"), "{failed}");
    assert_eq!(scenario.field(&web, "/spec"), before);
    scenario.assert_settled([web]);
}
