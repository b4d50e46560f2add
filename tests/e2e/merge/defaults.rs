//! The table of defaults, held against the server, and maps that are one value.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

/// With one of each struct that has defaults.
fn furnished(workload: Value) -> Value {
    let token = json!({"sources": [{"serviceAccountToken": {"path": "t"}}]});
    let volumes = [
        ("configMap", json!({"name": "a"})),
        ("secret", json!({"secretName": "a"})),
        ("downwardAPI", json!({})),
        ("hostPath", json!({"path": "/a"})),
        ("projected", token),
    ];
    let volumes: Value = volumes
        .into_iter()
        .map(|(source, value)| json!({"name": source.to_lowercase(), source: value}))
        .collect();
    let env = json!([
        {"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        {"name": "B", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}},
    ]);
    let container =
        json!({"env": env, "ports": [{"containerPort": 80}], "livenessProbe": {"httpGet": {"port": 80}}});
    workload
        .with_fields(CONTAINER, container)
        .with_fields(POD, json!({"volumes": volumes, "serviceAccountName": "a"}))
}

fn database() -> Value {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    workload("StatefulSet", "x")
        .with("/spec/volumeClaimTemplates", json!([{"metadata": {"name": "data"}, "spec": spec}]))
}

#[rstest]
#[case(furnished(deployment("x")))]
#[case(workload("DaemonSet", "x").with(IMAGE, "server"))]
#[case(database())]
#[case(service("x").with("/spec/sessionAffinity", "ClientIP"))]
#[case(object("batch/v1", "CronJob", "x").with("/spec", json!({"schedule": "@daily", "jobTemplate": {"spec": job("x")["spec"]}})))]
#[case(object("networking.k8s.io/v1", "NetworkPolicy", "x").with("/spec", json!({"podSelector": {}, "egress": [{"ports": [{"port": 1}]}]})))]
#[case(webhook("Mutating", "defaults"))]
fn dropping_the_servers_own_defaults_changes_only_the_last_applied_annotation(#[case] plain: Value) {
    let scenario = Scenario::new();
    scenario.update([&plain]).succeeds();
    let body = if plain["spec"].is_null() { "/webhooks" } else { "/spec" };
    let stored = scenario.field(&plain, body);
    let mut spelt_out = stored.clone();
    // These are allocated, and no defaults.
    if let Some(fields) = spelt_out.as_object_mut() {
        fields.retain(|name, _| !name.starts_with("clusterIP") && !name.starts_with("ipFamil"));
    }
    scenario.deploy([plain.with(body, spelt_out)]);

    let diff = scenario.as_viewer().diff([&plain]);

    assert_eq!(
        Vec::from_iter(diff.differs().stdout.lines().skip(2)),
        ["# only its last-applied annotation changes"]
    );
    scenario.deploy([&plain]);
    assert_eq!(scenario.field(&plain, body), stored);
}

#[test]
fn dropping_another_value_restarts_pods() {
    let (scenario, web) = (Scenario::new(), deployment("web"));
    scenario.update([web.with_fields(POD, json!({"dnsPolicy": "Default"}))]).succeeds();

    assert!(scenario.as_viewer().diff([&web]).differs().stdout.contains("pods will restart"));
    scenario.deploy([&web]);
}

#[rstest]
#[case(object("networking.k8s.io/v1", "NetworkPolicy", "x").with("/spec/podSelector", json!({})), "/spec/podSelector", json!({"matchLabels": {"no": "pod"}}))]
#[case(service("x"), "/spec/selector", json!({"app": "x", "no": "pod"}))]
#[case(deployment("x").with_fields(POD, json!({"nodeSelector": {"a": "b"}})), "/spec/template/spec/nodeSelector", json!({"a": "b", "no": "node"}))]
fn an_addition_to_an_atomic_map_is_drift(
    #[case] object: Value,
    #[case] field: &str,
    #[case] narrowed: Value,
) {
    let scenario = Scenario::new();
    scenario.deploy([&object]);
    scenario.set(&object, field, narrowed);

    assert!(scenario.as_viewer().diff([&object]).differs().stdout.contains("# drift by other-writer"));
    scenario.deploy([&object]);

    assert_eq!(Some(&scenario.field(&object, field)), object.pointer(field));
}

#[test]
fn a_custom_atomic_map_keeps_its_defaults_and_no_one_elses_fields() {
    let scenario = Scenario::new();
    let fields = json!({"name": {"type": "string"}, "extra": {"type": "string"}, "kind": {"type": "string", "default": "A"}});
    let target = json!({"type": "object", "x-kubernetes-map-type": "atomic", "properties": fields});
    let pools = crd(&scenario.namespace, "Pool", json!({"properties": {"target": target}}));
    let pool = instance(&pools, "main", json!({"target": {"name": "a"}}));
    scenario.deploy([&pools, &pool]);
    scenario.set(&pool, "/spec/target/extra", "theirs");

    scenario.deploy([&pools, &pool]);

    assert_eq!(scenario.field(&pool, "/spec/target"), json!({"name": "a", "kind": "A"}));
}

#[test]
fn the_entry_by_which_argo_rollouts_steers_traffic_stays() {
    let (scenario, web, entry) =
        (Scenario::new(), service("web"), "/spec/selector/rollouts-pod-template-hash");
    scenario.deploy([&web]);
    scenario.set(&web, entry, "abc");

    scenario.assert_settled([&web]);
    scenario.deploy([web.with("/spec/selector/tier", "a")]);

    assert_eq!(scenario.field(&web, entry), "abc");
}
