//! A fix or a rollback replaces the pod that holds up a StatefulSet.

use rstest::rstest;
use serde_json::{Value, json};

use super::{cluster, running, waiting};
use crate::harness::gc::{collecting, is_deleted};
use crate::harness::kubelet::pods;
use crate::harness::objects::*;
use crate::harness::programs::run;
use crate::harness::*;

fn database(image: &str) -> Value {
    running("StatefulSet", image).with("/spec/replicas", 2).with("/spec/serviceName", "web")
}

/// The image of each pod, by their ordinals.
fn images(s: &Scenario) -> Value {
    pods(s).iter().map(|pod| pod["spec"]["containers"][0]["image"].clone()).collect()
}

/// Deploys `broken`, and returns once one of its pods lacks its image.
fn break_it(s: &Scenario, broken: &Value) {
    s.update([broken]).succeeds();
    eventually("a stuck pod", || {
        let status = s.field(broken, "/status");
        let is_stuck = |pod: &Value| pod["status"]["containerStatuses"][0]["state"]["waiting"].is_object();
        (status["updatedReplicas"] == 1 && pods(s).iter().any(is_stuck)).then_some(())
    });
}

#[rstest]
fn the_fix_deletes_only_the_stuck_pod(
    #[values("server:1", "server:2")] fix: &str,
    #[values("update app.jsonnet", "replace app.jsonnet", "update --plan app.plan")] line: &str,
) {
    let (s, _kubelet) = cluster();
    waiting(&s).update([database("server:1")]).succeeds();
    break_it(&s, &database("missing"));
    let diff = s.with_flags(&["--save-plan", "app.plan"]).diff([database(fix)]);
    assert!(
        diff.differs().stdout.contains("web-1\n# it is not ready") && !diff.stdout.contains("web-0"),
        "{diff}"
    );

    let outcome = run(&waiting(&s), line);

    assert_eq!(outcome.succeeds().changes()[1..], [format!("Deleting pods {}.web-1", s.namespace)]);
    assert_eq!(images(&s), json!([fix, fix]));
    s.assert_settled([database(fix)]);
}

#[test]
fn a_first_install_that_has_never_worked_is_fixed_too() {
    let (s, _kubelet) = cluster();
    break_it(&s, &database("missing"));
    waiting(&s).update([database("server:1")]).succeeds();
}

#[test]
fn an_old_pod_that_may_only_be_slow_stays_and_is_named() {
    let (s, _kubelet) = cluster();
    let briefly = s.with_flags(&["--wait", "--timeout", "3s"]);
    briefly.update([database("slow")]).fails_with(&["timed out"]);
    briefly.update([database("server:1")]).fails_with(&["pod web-0: it has an older revision"]);
    assert_eq!(images(&s), json!(["slow"]));
}

#[test]
fn a_recreation_with_a_broken_image_is_fixed_too() {
    let (s, _kubelet) = cluster();
    waiting(&s).update([database("server:1").with("/spec/podManagementPolicy", "Parallel")]).succeeds();
    break_it(&s.with_flags(&["--force"]), &database("missing"));
    waiting(&s).update([database("server:2")]).succeeds();
}

#[test]
fn the_next_run_replaces_the_pod_if_the_fix_could_not() {
    let (s, _kubelet) = cluster();
    waiting(&s).update([database("server:1")]).succeeds();
    break_it(&s, &database("missing"));
    s.grant("nobody", &["get", "list", "update"]);
    s.as_user("nobody").update([database("server:2")]).fails_with(&["web-1", "until this pod is deleted"]);

    s.without_writing(|| s.diff([database("server:2")])).differs();
    assert_eq!(waiting(&s).update([database("server:2")]).succeeds().changes().len(), 1);
    assert_eq!(images(&s), json!(["server:2", "server:2"]));
}

#[test]
fn a_rollback_replaces_the_pod_of_its_own_broken_revision() {
    let (s, _kubelet) = cluster();
    waiting(&s).update([database("server:1")]).succeeds();
    let good = s.field(&pod("web-0", "web"), UID);
    let outcome = waiting(&s).with_flags(&["--rollback"]).update([database("crash")]);
    outcome.fails_with(&["keeps crashing", "web-1 (rollback)"]);
    assert!(waiting(&s).update([database("server:1")]).succeeds().changes().is_empty());
    assert_eq!((images(&s), s.field(&pod("web-0", "web"), UID)), (json!(["server:1", "server:1"]), good));
}

#[rstest]
#[case("/spec/updateStrategy", json!({"type": "OnDelete"}))]
#[case("/spec/updateStrategy/rollingUpdate/partition", json!(2))]
fn a_pod_that_the_strategy_holds_back_stays(#[case] pointer: &str, #[case] value: Value) {
    let (s, _kubelet) = cluster();
    waiting(&s).update([database("server:1")]).succeeds();
    break_it(&s, &database("missing"));
    assert_eq!(s.deploy([database("server:2").with(pointer, value)]).len(), 1);
    assert_eq!(images(&s), json!(["server:1", "missing"]));
}

#[test]
fn what_a_pod_below_the_partition_needs_is_collected_only_once_it_is_updated() {
    let (plain, _kubelet) = cluster();
    let s = waiting(&collecting(&plain));
    let config = |name: &str, partition: i64| {
        let set = database("server:1")
            .with(&format!("{CONTAINER}/envFrom"), json!([{"configMapRef": {"name": name}}]))
            .with("/spec/updateStrategy/rollingUpdate/partition", partition);
        [config_map(name), set]
    };
    s.update(config("old", 0)).succeeds();
    let canary = s.update(config("new", 1));
    assert!(canary.succeeds().stderr.contains("not updated still need it"), "{canary}");
    s.update(config("new", 0)).succeeds();
    assert!(is_deleted(&s, &config_map("old")));
}
