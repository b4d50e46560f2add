//! The last-applied annotation: its format, its absence, and those that other tools left.

use serde_json::json;

use crate::harness::last_applied::{
    KUBECTL_LAST_APPLIED, LAST_APPLIED, as_written_by_kubecfg, last_applied_of,
};
use crate::harness::objects::*;
use crate::harness::{Edit, Scenario};

#[test]
fn the_annotation_is_the_gzipped_config_with_its_namespace() {
    let scenario = Scenario::new();
    let map = config_map("settings").with("/data/text", "over and ".repeat(15_000));
    scenario.deploy([&map]);
    let live = scenario.live(&map);
    assert!(last_applied_of(&live) == map.with("/metadata/namespace", scenario.namespace.as_str()));
    assert!(live.text(LAST_APPLIED).len() < 2_000);
}

#[test]
fn without_the_annotation_nothing_is_removed() {
    let scenario = Scenario::new();
    let map = config_map("settings");
    scenario.create(&map.with("/data", json!({"colour": "grey", "owner": "them"})));
    scenario.deploy([&map]);
    assert_eq!(scenario.field(&map, "/data"), json!({"colour": "red", "owner": "them"}));
}

#[test]
fn kubectls_annotation_serves_where_ours_is_absent() {
    let scenario = Scenario::new();
    let map = config_map("settings");
    let applied = map.with("/data/retired", "yes");
    scenario.create(&applied.with(KUBECTL_LAST_APPLIED, applied.to_string()).with("/data/owner", "them"));
    scenario.deploy([&map]);
    assert_eq!(scenario.field(&map, "/data"), json!({"colour": "red", "owner": "them"}));
}

#[test]
fn switching_from_kubecfg_writes_nothing_and_honours_its_annotation() {
    let scenario = Scenario::new();
    let map = config_map("settings");
    let config =
        [map.with("/data/retired", "yes"), deployment("web"), secret("api").with("/stringData/key", "k")];
    for object in &config {
        scenario.create(&as_written_by_kubecfg(object));
    }
    scenario.assert_settled(&config);
    scenario.deploy([&map]);
    assert_eq!(scenario.field(&map, "/data"), map["data"]);
}

#[test]
fn a_damaged_annotation_warns_and_counts_as_absent() {
    let scenario = Scenario::new();
    let map = config_map("settings");
    let older = as_written_by_kubecfg(&map.with("/data/retired", "yes"));
    scenario.create(&older.with(LAST_APPLIED, &older.text(LAST_APPLIED)[..24]));
    scenario.update([&map]).warns_of(&["settings"]);
    assert_eq!(scenario.field(&map, "/data"), json!({"colour": "red", "retired": "yes"}));
    scenario.assert_settled([&map]);
}

#[test]
fn an_object_too_big_for_an_annotation_is_still_tracked() {
    let scenario = Scenario::new();
    let mut noise = vec![0; 400_000];
    fastrand::Rng::with_seed(7).fill(&mut noise);
    let map = config_map("firmware").with("/data/image", base64(noise));
    scenario.deploy([map.with("/data/retired", "yes")]);
    scenario.deploy([&map]);
    assert!(scenario.field(&map, "/data") == map["data"]);
}

#[test]
fn the_annotation_does_not_push_an_object_past_the_stores_limit() {
    let scenario = Scenario::new();
    let tables = crd(&scenario.namespace, "Table", json!({"x-kubernetes-preserve-unknown-fields": true}));
    let mut noise = fastrand::Rng::with_seed(1);
    let rows: Vec<String> = (0..1500).map(|_| (0..120).map(|_| noise.alphanumeric()).collect()).collect();
    let rows: Vec<_> = rows.iter().flat_map(|row| [row; 8]).collect();
    let table = instance(&tables, "big", json!({"rows": rows, "dropped": 1}));
    scenario.update([&tables, &table]).succeeds();
    scenario.assert_settled([&tables, &table]);

    scenario.deploy([&tables, &table.with("/spec", json!({"rows": rows}))]);

    assert_eq!(scenario.field(&table, "/spec/dropped"), json!(null));
}
