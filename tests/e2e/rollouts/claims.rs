//! Claims grow with their template, keep a size that someone has given them, and are not awaited before their first use.

use rstest::rstest;
use serde_json::{Value, json};

use super::{cluster, running, waiting};
use crate::harness::gc::collecting;
use crate::harness::kubelet::pods;
use crate::harness::objects::*;
use crate::harness::programs::run;
use crate::harness::*;

const SIZE: &str = "/spec/resources/requests/storage";

/// Adds a StorageClass with the name of the scenario's namespace.
fn add_class(s: &Scenario, field: &str, value: impl Into<Value>) {
    let class =
        object("storage.k8s.io/v1", "StorageClass", &s.namespace).with("/provisioner", "example.com/disk");
    s.create(&class.with(field, value));
}

fn sized(s: &Scenario, name: &str, size: &str) -> Value {
    claim(name).with("/spec/storageClassName", &*s.namespace).with(SIZE, size)
}

/// Adds a volume for the claim `name`, and returns once the two are bound.
fn bind(s: &Scenario, name: &str) {
    let spec = json!({
        "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "storageClassName": s.namespace,
        "hostPath": {"path": "/data"}, "claimRef": {"namespace": s.namespace, "name": name},
    });
    s.create(&object("v1", "PersistentVolume", &format!("{}-{name}", s.namespace)).with("/spec", spec));
    eventually("the binding", || (s.live(&claim(name))["status"]["phase"] == "Bound").then_some(()));
}

fn database(s: &Scenario, size: &str) -> Value {
    let template = json!({"metadata": {"name": "data"}, "spec": sized(s, "data", size)["spec"]});
    running("StatefulSet", "server:1")
        .with("/spec/replicas", 2)
        .with("/spec/volumeClaimTemplates", json!([template]))
}

fn deploy_database(s: &Scenario, is_expandable: bool) {
    add_class(s, "/allowVolumeExpansion", is_expandable);
    waiting(s).update([database(s, "1Gi")]).succeeds();
    bind(s, "data-web-0");
    bind(s, "data-web-1");
}

fn sizes(s: &Scenario) -> Value {
    s.all_like(&claim("")).iter().map(|claim| claim.pointer(SIZE).cloned()).collect()
}

#[rstest]
fn a_larger_template_grows_the_smaller_claims_and_keeps_the_pods(
    #[values("update app.jsonnet --force", "update --plan app.plan")] line: &str,
) {
    let (plain, _kubelet) = cluster();
    let s = collecting(&plain);
    deploy_database(&s, true);
    s.set(&claim("data-web-1"), SIZE, "5Gi");
    s.create(&sized(&s, "data-web-other-0", "1Gi"));
    let uids = || Value::from(pods(&s)).column("metadata").column("uid");
    let before = uids();
    s.without_writing(|| s.update([database(&s, "2Gi")])).fails_with(&["--force"]);
    let diff = run(&s, "diff app.jsonnet --force --save-plan app.plan");
    assert!(diff.differs().stdout.contains("data-web-0\n# it grows with"), "{diff}");

    let outcome = run(&waiting(&s), line);

    assert_eq!(
        outcome.succeeds().changes()[0],
        format!("Updating persistentvolumeclaims {}.data-web-0", s.namespace)
    );
    assert_eq!((sizes(&s), uids()), (json!(["2Gi", "5Gi", "1Gi"]), before));
    s.assert_settled([database(&s, "2Gi")]);
    assert_eq!(s.run(&["status"]).succeeds().stdout.lines().count(), 1);
}

#[test]
fn a_saved_plan_grows_no_claim_that_it_did_not_show() {
    let (s, _kubelet) = cluster();
    deploy_database(&s, true);
    s.with_flags(&["--force", "--save-plan", "app.plan"]).diff([database(&s, "2Gi")]).differs();
    s.create(&sized(&s, "data-web-7", "1Gi"));
    bind(&s, "data-web-7");
    s.without_writing(|| run(&s, "update --plan app.plan")).fails_with(&["stale", "data-web-7"]);
}

#[test]
fn a_rollback_leaves_grown_claims_alone() {
    let (s, _kubelet) = cluster();
    deploy_database(&s, true);
    let broken = running("Deployment", "slow").with("/metadata/name", "other");
    let failing = s.with_flags(&["--force", "--wait", "--timeout", "5s", "--rollback"]);
    let outcome = failing.update([database(&s, "2Gi"), broken]);
    assert_eq!(outcome.fails_with(&["timed out"]).stderr.matches("data-web-0").count(), 1, "{outcome}");
    assert_eq!(sizes(&s), json!(["2Gi", "2Gi"]));
}

#[rstest]
#[case::by_the_class("admin", "lacks allowVolumeExpansion")]
#[case::by_a_dry_run("nobody", "must support resize")]
fn claims_that_cannot_grow_stop_the_run_before_any_write(#[case] user: &str, #[case] reason: &str) {
    let (s, _kubelet) = cluster();
    deploy_database(&s, false);
    s.grant("nobody", &["*"]);
    let forcing = s.as_user(user).with_flags(&["--force"]);
    let next = [config_map("other"), database(&s, "2Gi")];
    for outcome in s.without_writing(|| [forcing.diff(&next), forcing.update(&next)]) {
        outcome.fails_with(&["data-web-0 cannot", reason]);
    }
}

#[test]
fn a_claim_that_is_not_bound_gets_one_error() {
    let (s, _kubelet) = cluster();
    deploy_database(&s, true);
    s.create(&sized(&s, "data-web-7", "1Gi"));
    let outcome = s.with_flags(&["--force"]).update([database(&s, "2Gi")]);
    assert_eq!(
        outcome.fails_with(&["data-web-7 cannot", "not bound"]).stderr.matches("error: ").count(),
        1,
        "{outcome}"
    );
}

#[test]
fn a_claim_that_someone_has_grown_keeps_its_size_and_one_that_the_config_shrinks_is_an_error() {
    let (s, _kubelet) = cluster();
    add_class(&s, "/allowVolumeExpansion", true);
    s.update([sized(&s, "data", "1Gi")]).succeeds();
    bind(&s, "data");
    s.set(&claim("data"), SIZE, "5Gi");
    s.set_status(&claim("data"), json!({"capacity": {"storage": "5Gi"}}));

    s.without_writing(|| s.update([sized(&s, "data", "1Gi")])).warns_of(&["grown to 5Gi"]);
    s.run(&["status", "app.jsonnet"]).succeeds();
    for command in ["update", "replace"] {
        let labelled = sized(&s, "data", "2Gi").with("/metadata/labels/by", command);
        s.run(&[command, s.sandbox.config([labelled])]).warns_of(&["grown to 5Gi"]);
        assert_eq!(sizes(&s), json!(["5Gi"]));
    }
    s.deploy([sized(&s, "data", "5Gi")]);
    s.update([sized(&s, "data", "1Gi")]).fails_with(&["requests.storage"]);
}

#[rstest]
fn a_claim_that_binds_on_first_use_is_awaited_only_once_it_has_a_pod(
    #[values("admin", "nobody")] user: &str,
) {
    let s = Scenario::with_controllers();
    add_class(&s, "/volumeBindingMode", "WaitForFirstConsumer");
    s.grant("nobody", &["*"]);
    let late = sized(&s, "data", "1Gi");
    waiting(&s.as_user(user)).update([&late]).succeeds();
    s.as_user(user).run(&["status", "app.jsonnet"]).succeeds();

    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    s.create(&pod("user", "user").with("/spec/volumes", volumes));
    s.as_user(user).with_flags(&["--wait", "--timeout", "1s"]).update([late]).fails_with(&["not bound"]);
}
