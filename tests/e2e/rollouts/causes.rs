//! What a wait and `status` say of an object that is not ready.

use rstest::rstest;
use serde_json::{Value, json};

use super::{cluster, running, waiting};
use crate::harness::kubelet::{add_node, pods, warn};
use crate::harness::objects::*;
use crate::harness::reports::report;
use crate::harness::*;

fn first_pod(s: &Scenario) -> Value {
    eventually("a pod with a status", || pods(s).into_iter().find(|pod| pod["status"]["phase"] == "Running"))
}

#[test]
fn a_probe_and_a_claim_are_named_once_while_the_run_waits_and_by_status() {
    let (s, _kubelet) = cluster();
    let web =
        running("Deployment", "slow").with(&format!("{CONTAINER}/readinessProbe/httpGet/port"), 80).with(
            &format!("{POD}/volumes"),
            json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]),
        );
    s.create(&claim("data"));
    let run = Running::start(&waiting(&s), &["update", s.sandbox.config([&web])]);
    let pod = first_pod(&s);
    warn(&s, &web, "Ancient", "it is from an earlier rollout", 3000);
    warn(&s, &pod, "Unhealthy", "Readiness probe failed: status 503", 0);
    run.await_text("status 503");
    warn(&s, &claim("data"), "ProvisioningFailed", "no disk is free", 0);
    run.await_text("persistentvolumeclaim data: ProvisioningFailed: no disk is free");

    let status = s.run(&["status", "app.jsonnet"]);
    assert!(status.differs().stdout.contains("status 503") && status.stdout.contains("no disk"), "{status}");
    assert!(report(&s.run(&["status", "app.jsonnet", "-o", "json"]))["objects"][0]["causes"].is_array());

    run.signal("INT");
    let outcome = run.finish();
    outcome.fails_with(&["containers[0].readinessProbe: it is not ready"]);
    assert_eq!(outcome.stderr.matches("status 503").count(), 2, "{outcome}");
    assert!(!outcome.stderr.contains("Ancient"), "{outcome}");
}

#[test]
fn the_log_is_read_and_masked_before_the_rollback() {
    let (s, _kubelet) = cluster();
    add_node(&s, |_| "cannot log in with from-the-vault\n".into());
    s.create(&secret("vault").with("/stringData/password", "from-the-vault"));
    let web = running("Deployment", "crash")
        .with(&format!("{POD}/nodeName"), &*s.namespace)
        .with(&format!("{CONTAINER}/envFrom"), json!([{"secretRef": {"name": "vault"}}]));
    let outcome = waiting(&s).with_flags(&["--rollback"]).update([web]);
    outcome.fails_with(&["| cannot log in with ***", "(rollback)"]);
}

#[rstest]
#[case::pods_alone(&["deployments", "pods"], "timed out", true)]
#[case::no_events_or_logs(&["deployments", "pods", "replicasets"], "keeps crashing", true)]
#[case::no_pods(&["deployments"], "timed out", false)]
fn a_user_with_fewer_rights_hears_what_can_be_said(
    #[case] resources: &[&str],
    #[case] ending: &str,
    #[case] names_the_crash: bool,
) {
    let (s, _kubelet) = cluster();
    let web = running("Deployment", "crash");
    s.create(&role("deployer", resources, &["*"]));
    s.create(&role_binding("deployer", "deployer", "nobody"));
    eventually("the role", || (s.as_user("nobody").update([&web]).code == 0).then_some(()));
    first_pod(&s);
    let timeout = if ending == "timed out" { "3s" } else { "150s" };
    let outcome = s.as_user("nobody").with_flags(&["--wait", "--timeout", timeout]).update([web]);
    assert_eq!(outcome.fails_with(&[ending]).stderr.contains("exited with 1"), names_the_crash, "{outcome}");
}

#[test]
fn a_probes_output_is_withheld_if_the_pods_secret_cannot_be_read_or_has_changed() {
    let (s, _kubelet) = cluster();
    let web = running("Deployment", "slow")
        .with(&format!("{CONTAINER}/readinessProbe/exec/command"), json!(["check"]))
        .with(&format!("{CONTAINER}/envFrom"), json!([{"secretRef": {"name": "vault"}}]));
    s.create(&secret("vault").with("/stringData/password", "from-the-vault"));
    s.update([web]).succeeds();
    warn(&s, &first_pod(&s), "Unhealthy", "Readiness probe failed: from-the-vault is wrong", 0);
    s.create(&role("view", &["deployments", "pods", "replicasets", "events"], &["get", "list"]));
    s.create(&role_binding("view", "view", "nobody"));
    for (user, text) in [("admin", "failed: *** is wrong"), ("nobody", "its readinessProbe has failed")] {
        let status = || s.as_user(user).run(&["status", "app.jsonnet"]).text();
        let shown = eventually(text, || Some(status()).filter(|shown| shown.contains(text)));
        assert!(!shown.contains("from-the-vault"), "{shown}");
    }

    // The server notes times in whole seconds.
    std::thread::sleep(std::time::Duration::from_secs(1));
    s.set(&secret("vault"), "/data/password", base64("another-value"));
    let shown = s.run(&["status", "app.jsonnet"]).text();
    assert!(shown.contains("its readinessProbe has failed") && !shown.contains("from-the-vault"), "{shown}");
    let waited = s.run(&["update", "app.jsonnet", "--wait", "--timeout", "2s"]);
    assert!(!waited.fails_with(&["an older value of the Secret vault"]).stderr.contains("from-the-vault"));
}

#[test]
fn a_custom_resource_is_awaited_until_its_verdict_and_its_refusal_is_printed() {
    let s = Scenario::new();
    let kind = crd_with_conditions(&s.namespace, "Database");
    let database = instance(&kind, "main", json!({}));
    let run = Running::start(&s, &["update", "--wait", "-vv", s.sandbox.config([&kind, &database])]);
    run.await_watch("databases");
    let says = |conditions: Value| s.set_status(&database, json!({"conditions": conditions}));
    says(json!([]));
    says(json!([{"type": "Synced", "status": "True", "reason": "ReconcileSuccess"}]));
    says(
        json!([{"type": "Ready", "status": "True"}, {"type": "Synced", "status": "False", "message": "no such zone"}]),
    );
    run.await_text("Synced is False (no such zone)");
    says(json!([{"type": "Ready", "status": "True"}, {"type": "Synced", "status": "True"}]));
    run.finish().succeeds();

    // An old failure neither fails the fix nor passes for ready.
    says(
        json!([{"type": "Stalled", "status": "True", "message": "no such size"}, {"type": "Available", "status": "True"}]),
    );
    let briefly = s.with_flags(&["--wait", "--timeout", "2s"]);
    briefly.update([&kind, &database, &config_map("fix")]).fails_with(&["timed out", "no such size"]);
}
