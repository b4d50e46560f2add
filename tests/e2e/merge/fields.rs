//! Merging maps, structs and scalars: what we dropped goes, what others added stays, what drifted returns.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

#[test]
fn a_dropped_label_goes_and_anothers_stays() {
    let scenario = Scenario::new();
    let map = config_map("settings").with("/metadata/labels/team", "shop");
    scenario.deploy([map.with("/metadata/labels/canary", "yes")]);
    scenario.set(&map, "/metadata/labels/audited", "yes");
    scenario.deploy([&map]);
    assert_eq!(scenario.field(&map, "/metadata/labels"), json!({"team": "shop", "audited": "yes"}));
}

#[test]
fn dropping_a_whole_map_removes_only_our_keys() {
    let scenario = Scenario::new();
    let map = config_map("settings");
    scenario.deploy([map.with("/metadata/labels/team", "shop")]);
    scenario.set(&map, "/metadata/labels/audited", "yes");
    scenario.deploy([&map]);
    assert_eq!(scenario.field(&map, "/metadata/labels"), json!({"audited": "yes"}));
}

#[test]
fn a_dropped_field_gets_the_servers_default_back() {
    let scenario = Scenario::new();
    let web = deployment("web");
    scenario.deploy([web.with("/spec/progressDeadlineSeconds", 45)]);
    scenario.deploy([&web]);
    assert_eq!(scenario.field(&web, "/spec/progressDeadlineSeconds"), 600);
}

#[test]
fn null_clears_a_field_that_another_set() {
    let scenario = Scenario::new();
    let (web, scheduler) = (deployment("web"), format!("{POD}/nodeName"));
    scenario.create(&web.with(&scheduler, "retired-node"));
    scenario.deploy([web.with(&scheduler, Value::Null)]);
    assert_eq!(scenario.field(&web, &scheduler), Value::Null);
}

#[rstest]
#[case::string(IMAGE, json!("server:1"), json!("server:debug"), json!("server:1"))]
#[case::zero("/spec/replicas", json!(0), json!(4), json!(0))]
#[case::false_that_the_server_omits("/spec/template/spec/hostIPC", json!(false), json!(true), Value::Null)]
fn an_edit_by_hand_is_undone(
    #[case] pointer: &str,
    #[case] configured: Value,
    #[case] edited: Value,
    #[case] stored: Value,
) {
    let scenario = Scenario::new();
    let web = deployment("web").with(pointer, configured);
    scenario.deploy([&web]);
    scenario.set(&web, pointer, edited);
    scenario.deploy([&web]);
    assert_eq!(scenario.field(&web, pointer), stored);
}

#[rstest]
#[case::deployment("Deployment", "/spec/strategy", "Recreate")]
#[case::daemon_set("DaemonSet", "/spec/updateStrategy", "OnDelete")]
#[case::stateful_set("StatefulSet", "/spec/updateStrategy", "OnDelete")]
fn a_new_strategy_drops_the_defaults_of_the_old(
    #[case] kind: &str,
    #[case] pointer: &str,
    #[case] new: &str,
) {
    let scenario = Scenario::new();
    let web = workload(kind, "web");
    scenario.deploy([&web]);
    scenario.deploy([web.with(pointer, json!({"type": new}))]);
    assert_eq!(scenario.field(&web, pointer), json!({"type": new}));
}

#[test]
fn a_volumes_source_replaces_the_one_that_the_server_chose() {
    let scenario = Scenario::new();
    let web = deployment("web").with_fields(POD, json!({"volumes": [{"name": "files"}]}));
    let volume = format!("{POD}/volumes/0");
    scenario.deploy([&web]);
    scenario.deploy([web.with_fields(&volume, json!({"configMap": {"name": "files"}}))]);
    let expected = json!({"name": "files", "configMap": {"name": "files", "defaultMode": 0o644}});
    assert_eq!(scenario.field(&web, &volume), expected);
}

#[test]
fn a_dropped_struct_takes_its_defaults_along() {
    let scenario = Scenario::new();
    let (web, probe) = (deployment("web"), format!("{CONTAINER}/startupProbe"));
    scenario.deploy([web.with(&probe, json!({"httpGet": {"port": 8080}}))]);

    scenario.deploy([web.with(&probe, json!({"exec": {"command": ["true"]}}))]);
    assert_eq!(scenario.field(&web, &probe)["httpGet"], Value::Null);

    scenario.deploy([&web]);
    assert_eq!(scenario.field(&web, &probe), Value::Null);
}

#[test]
fn a_service_keeps_the_address_and_node_port_that_it_was_given() {
    let scenario = Scenario::new();
    let web = service("web").with("/spec/type", "NodePort");
    let allocated = || ["/spec/clusterIP", "/spec/ports/0/nodePort"].map(|field| scenario.field(&web, field));
    scenario.deploy([&web]);
    let before = allocated();
    scenario.deploy([web.with_fields("/spec/ports/0", json!({"name": "http", "targetPort": 3000}))]);
    assert_eq!(allocated(), before);
}

#[rstest]
#[case::dropped(deployment("web"))]
#[case::null(deployment("web").with("/spec/replicas", Value::Null))]
fn replicas_handed_to_an_autoscaler_keep_their_count(#[case] web: Value) {
    let scenario = Scenario::new();
    scenario.deploy([web.with("/spec/replicas", 3)]);
    scenario.send("PATCH", &web, "/scale", Some(&json!({"spec": {"replicas": 9}})));
    scenario.deploy([web.with(IMAGE, "server:2")]);
    assert_eq!(scenario.field(&web, "/spec/replicas"), 9);
}

#[test]
fn an_object_exported_from_another_cluster_is_applied_without_that_servers_fields() {
    let scenario = Scenario::new();
    let uid = "00000000-1111-2222-3333-444444444444";
    let metadata = json!({"uid": uid, "resourceVersion": "7", "creationTimestamp": "2021-03-04T05:06:07Z"});
    let web = deployment("web").with_fields("/metadata", metadata).with("/status/replicas", 5);
    scenario.deploy([&web]);
    scenario.deploy([web.with(IMAGE, "server:2")]);
    assert_ne!(scenario.field(&web, "/metadata/uid"), uid);
}
