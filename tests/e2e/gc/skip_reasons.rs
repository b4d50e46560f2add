//! Each rule by which garbage collection spares a tagged object.

use std::sync::Once;

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::apps::delete_inventories;
use crate::harness::faults::{Effect, Proxy};
use crate::harness::gc::{STRATEGY, TAG_LABEL, collecting, is_deleted, tagged};
use crate::harness::last_applied::as_written_by_kubecfg;
use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

/// Asserts that a run with only `kept` in its config writes nothing, and that `-v` gives this reason.
#[track_caller]
fn assert_spared(scenario: &Scenario, name: &str, reason: &str) {
    let outcome = scenario.without_writing(|| scenario.with_flags(&["-v"]).update([config_map("kept")]));
    let mut lines = outcome.succeeds().stderr.lines();
    let is_reason = |line: &str| line.contains(&format!("{name} is not collected")) && line.contains(reason);
    assert!(lines.any(is_reason), "{outcome}");
}

fn deployed(others: &[&Value]) -> Scenario {
    let scenario = collecting(&Scenario::new());
    scenario.update([&[&config_map("kept")], others].concat()).succeeds();
    scenario
}

fn owner(controller: bool) -> Value {
    json!([{"apiVersion": "v1", "kind": "Pod", "name": "owner", "uid": "1", "controller": controller}])
}

#[test]
fn still_configured_in_another_api_version() {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec = json!({"maxReplicas": 2, "scaleTargetRef": target});
    let scaler = object("autoscaling/v1", "HorizontalPodAutoscaler", "web").with("/spec", spec);
    let scenario = deployed(&[&scaler]);
    let uid = scenario.field(&scaler, UID);

    scenario.assert_settled([&config_map("kept"), &scaler]);
    scenario.deploy([config_map("kept"), scaler.with("/apiVersion", "autoscaling/v2")]);

    assert_eq!(scenario.field(&scaler, UID), uid);
}

#[test]
fn already_deleting() {
    let held = config_map("held").with("/metadata/finalizers", json!(["example.com/hold"]));
    let scenario = deployed(&[&held]);
    scenario.delete(&held);
    assert_spared(&scenario, "held", "being deleted");
}

#[test]
fn owned_by_a_controller_but_not_by_a_mere_owner() {
    let adopted = config_map("adopted");
    let scenario = deployed(&[&adopted]);
    scenario.set(&adopted, "/metadata/ownerReferences", owner(true));
    assert_spared(&scenario, "adopted", "a controller owns it");

    scenario.set(&adopted, "/metadata/ownerReferences", owner(false));
    scenario.update([config_map("kept")]).succeeds();
    assert!(!scenario.exists(&adopted));
}

#[rstest]
fn opted_out(#[values("ignore", "misspelt")] strategy: &str) {
    let scenario = deployed(&[&config_map("precious").with(STRATEGY, strategy)]);
    assert_spared(&scenario, "precious", "marked to be kept");
}

#[test]
fn not_written_by_us() {
    let scenario = deployed(&[]);
    let far = format!("{}-far", scenario.namespace);
    scenario.create(&namespace(&far));
    let ours = scenario.field(&config_map("kept"), "/metadata");
    let copy = |object: Value| {
        object.with_fields("/metadata", json!({"labels": ours["labels"], "annotations": ours["annotations"]}))
    };
    scenario.create(&object("v1", "Endpoints", "heir").with("/metadata/labels", ours["labels"].clone()));
    scenario.create(&copy(config_map("renamed")));
    scenario.create(&copy(secret("kept")));
    scenario.create(&copy(config_map("kept").with("/metadata/namespace", &*far)));
    delete_inventories(&scenario);

    let other_kind = format!("secrets {}.kept", scenario.namespace);
    for name in ["heir", "renamed", &other_kind, &format!("{far}.kept")] {
        assert_spared(&scenario, name, "no last-applied annotation that names it");
    }
}

#[test]
fn ambiguous_namespace() {
    let scenario = deployed(&[]);
    let far = format!("{}-far", scenario.namespace);
    scenario.create(&namespace(&far));
    let by_kubecfg = as_written_by_kubecfg(&tagged(&config_map("mirror"), &scenario.namespace));
    scenario.create(&by_kubecfg.with("/metadata/namespace", far));
    delete_inventories(&scenario);
    scenario
        .without_writing(|| scenario.update([config_map("kept")]))
        .warns_of(&["mirror", "names no namespace"]);
}

#[test]
fn outside_the_one_namespace() {
    let scenario = collecting(&Scenario::new());
    let far = format!("{}-far", scenario.namespace);
    scenario.create(&namespace(&far));
    let dropped = [
        config_map("near"),
        config_map("far").with("/metadata/namespace", far),
        object(RBAC, "ClusterRole", &scenario.namespace),
    ];
    scenario.update(&dropped).succeeds();

    scenario.with_flags(&["--gc-all-namespaces=false"]).deploy([config_map("kept")]);

    assert_eq!(dropped.map(|object| scenario.exists(&object)), [false, true, true]);
}

#[test]
fn holds_configured_objects() {
    let scenario = collecting(&Scenario::new()).with_flags(&["--allow-data-loss"]);
    let (own_namespace, kind) =
        (namespace(&scenario.namespace), crd(&scenario.namespace, "Shelf", json!({})));
    let shelf = instance(&kind, "top", json!({}));
    scenario.update([&own_namespace, &kind, &shelf]).succeeds();

    let outcome = scenario.without_writing(|| scenario.update([&shelf]));

    outcome.warns_of(&["namespaces", "still in the config"]);
    outcome.warns_of(&["customresourcedefinitions", "still in the config"]);
}

#[test]
fn holds_data_until_there_is_consent() {
    let scenario = collecting(&Scenario::new());
    let name = format!("{}-data", scenario.namespace);
    let volume = json!({"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}})
        .with("/hostPath/path", "/data");
    let holders = [
        namespace(&name),
        crd(&scenario.namespace, "Ledger", json!({})),
        object("v1", "PersistentVolume", &name).with("/spec", volume),
        claim(&name),
        workload("StatefulSet", &name)
            .with("/spec/persistentVolumeClaimRetentionPolicy/whenDeleted", "Delete"),
    ];
    scenario.update(&holders).succeeds();

    let outcome = scenario.update([config_map("kept")]);
    for holder in &holders {
        outcome.warns_of(&[&format!("{}s ", holder.text("/kind")), "--allow-data-loss"]);
        assert!(!is_deleted(&scenario, holder));
    }

    scenario.with_flags(&["--allow-data-loss"]).update([config_map("kept")]).succeeds();
    assert!(holders.iter().all(|holder| is_deleted(&scenario, holder)));
}

#[test]
fn holds_data_by_a_policy_that_someone_else_set() {
    let store = workload("StatefulSet", "store");
    let scenario = deployed(&[&store]);
    scenario.set(&store, "/spec/persistentVolumeClaimRetentionPolicy/whenDeleted", "Delete");

    scenario.update([config_map("kept")]).warns_of(&["statefulsets ", "--allow-data-loss"]);

    assert!(!is_deleted(&scenario, &store));
}

/// Whether a dropped object survives when `interfere` runs between its planning and its deletion.
fn survives(interfere: fn(&Scenario, &Value)) -> bool {
    let scenario = deployed(&[&config_map("dropped")]);
    let (other, once) = (scenario.clone(), Once::new());
    let proxy = Proxy::start(move |call| {
        if call.method == "DELETE" {
            once.call_once(|| interfere(&other, &config_map("dropped")));
        }
        Effect::Pass
    });
    let outcome = proxy.before(&scenario).update([config_map("kept")]);
    let survives = scenario.exists(&config_map("dropped"));
    assert_eq!(outcome.succeeds().changes().is_empty(), survives, "{outcome}");
    survives
}

#[test]
fn given_another_tag_at_the_last_moment() {
    assert!(survives(|scenario, object| scenario.set(object, TAG_LABEL, "theirs")));
}

#[test]
fn recreated_by_someone_else_at_the_last_moment() {
    assert!(survives(|scenario, object| {
        let metadata = scenario.field(object, "/metadata");
        let copied = json!({"labels": metadata["labels"], "annotations": metadata["annotations"]});
        scenario.delete(object);
        scenario.create(&object.with_fields("/metadata", copied));
    }));
}

#[test]
fn a_harmless_edit_at_the_last_moment_spares_nothing() {
    assert!(!survives(|scenario, object| scenario.set(object, "/data/colour", "blue")));
}
