//! `update --rollback` undoes the writes of a run that fails.

use serde_json::{Value, json};

use crate::harness::gc::tagged_scenario;
use crate::harness::objects::*;
use crate::harness::reports::reported;
use crate::harness::secrets::{assert_no_password, login};
use crate::harness::statuses::{rolled_out, stuck};
use crate::harness::{Edit, Outcome, Scenario, eventually};

fn refused() -> Value {
    deployment("refused").with("/spec/replicas", -1)
}

/// Updates with `--wait`, and calls `meanwhile` once the Deployment `web` has had its second write.
fn while_waiting(s: &Scenario, objects: &[Value], meanwhile: impl FnOnce()) -> Outcome {
    std::thread::scope(|scope| {
        let update = scope.spawn(|| s.with_flags(&["--rollback", "--wait"]).update(objects));
        let is_written = || s.field(&deployment("web"), "/metadata/generation") == 2;
        eventually("the write", || (update.is_finished() || is_written()).then_some(()));
        meanwhile();
        update.join().unwrap()
    })
}

#[test]
fn a_refused_write_undoes_the_run_in_reverse_and_collects_nothing() {
    let s = tagged_scenario();
    let first = [config_map("old"), login("-1"), deployment("web")];
    s.update(&first).succeeds();
    let second = [config_map("new"), login("-2"), deployment("web").with(IMAGE, "server:2"), refused()];
    let failed = s.with_flags(&["--rollback", "-o", "json"]).update(second);
    let undone: Vec<_> = failed.stderr.lines().filter_map(|line| line.strip_suffix(" (rollback)")).collect();
    let expected =
        ["Restoring deployments NS.web", "Deleting configmaps NS.new", "Restoring secrets NS.login"];
    assert_eq!(undone, expected.map(|line| line.replace("NS", &s.namespace)));
    let outcomes = json!({"new": "rolledBack", "login": "rolledBack", "web": "rolledBack", "refused": "failed", "old": "notStarted"});
    assert_eq!(reported(failed.fails_with(&["spec.replicas"]), "outcome"), outcomes);
    assert_no_password(&failed.text());
    s.assert_settled(first);
}

#[test]
fn success_keeps_the_changes_and_collects() {
    let (s, web) = (tagged_scenario(), deployment("web"));
    s.update([&config_map("old"), &web]).succeeds();
    let next = [web.with(IMAGE, "server:2")];
    let update = while_waiting(&s, &next, || {
        assert!(s.exists(&config_map("old")));
        s.set_status(&web, rolled_out(2));
    });
    update.succeeds();
    s.assert_settled(next);
}

#[test]
fn a_failed_wait_is_undone_around_other_writers() {
    let (s, web, settings) = (Scenario::new(), deployment("web"), config_map("settings"));
    s.update([&web, &settings]).succeeds();
    let probe = json!({"httpGet": {"port": 80}});
    let next = [
        web.with_fields(CONTAINER, json!({"image": "server:2", "livenessProbe": probe})),
        settings.with("/data", json!({"colour": "blue", "size": "2"})),
    ];
    let failed = while_waiting(&s, &next, || {
        s.edit(&settings, json!({"data": {"colour": "green", "theirs": "1"}}));
        s.set(&web, &format!("{CONTAINER}/livenessProbe/periodSeconds"), 99);
        s.set(&web, &format!("{CONTAINERS}/-"), json!({"name": "sidecar", "image": "sidecar:1"}));
        s.set_status(&web, stuck(4));
    });
    failed.fails_with(&["could not be rolled back", "since changed data.colour", "livenessProbe"]);
    assert_eq!(s.field(&settings, "/data"), json!({"colour": "green", "theirs": "1"}));
    assert_eq!(s.field(&web, CONTAINERS).column("image"), json!(["server:1", "sidecar:1"]));
    s.assert_settled([web]);
}

#[test]
fn another_runs_write_stays() {
    let (s, web) = (Scenario::new(), deployment("web"));
    s.update([&web]).succeeds();
    let theirs = config_map("new").with("/data/colour", "green");
    let failed = while_waiting(&s, &[web.with(IMAGE, "server:2"), config_map("new")], || {
        s.run(&["update", s.sandbox.file("theirs.json", theirs.to_string())]).succeeds();
        s.set_status(&web, stuck(2));
    });
    failed.fails_with(&["another run has written it"]);
    s.assert_settled([web, theirs]);
}

#[test]
fn a_timeout_is_undone_and_drift_returns_as_drift() {
    let (s, web) = (Scenario::new(), deployment("web"));
    s.update([&web]).succeeds();
    s.set(&web, IMAGE, "hotfix:1");
    s.with_flags(&["--rollback", "--wait", "--timeout=1s"])
        .update([&web])
        .fails_with(&["timed out", "(rollback)"]);
    assert_eq!(s.field(&web, IMAGE), "hotfix:1");
    assert!(s.diff([&web]).differs().stdout.contains("# drift"));
}

#[test]
fn a_data_holder_stays_unless_its_loss_is_allowed() {
    let s = Scenario::new().with_flags(&["--rollback"]);
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim = |name| object("v1", "PersistentVolumeClaim", name).with("/spec", spec.clone());
    s.update([claim("kept"), refused()]).fails_with(&["could not be rolled back", "--allow-data-loss"]);
    assert!(s.field(&claim("kept"), "/metadata/deletionTimestamp").is_null());

    // The plan is saved without the flag, which only its rollback needs.
    let file = s.sandbox.config([claim("lost"), refused()]);
    s.sandbox.kubemeld(&["diff", file, "--save-plan=app.plan", "--kubeconfig=kubeconfig"]).run().differs();
    s.run(&["update", "--plan=app.plan", "--allow-data-loss"]).fails_with(&[".lost (rollback)"]);
    assert!(s.field(&claim("lost"), "/metadata/deletionTimestamp").is_string());
}

#[test]
fn what_cannot_be_undone_is_named() {
    let s = Scenario::new();
    s.update([job("migrate")]).succeeds();
    let failed =
        s.with_flags(&["--rollback", "--force"]).update([job("migrate").with(IMAGE, "server:2"), refused()]);
    failed.fails_with(&["migrate: could not be rolled back", "recreated"]);

    s.grant("reader", &["get", "create"]);
    let failed = s.as_user("reader").with_flags(&["--rollback"]).update([config_map("new"), refused()]);
    failed.fails_with(&["new: could not be rolled back", "delete"]);
    assert!(s.exists(&config_map("new")));
}
