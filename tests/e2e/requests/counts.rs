//! How many requests a run makes, and how it reads a crowded namespace.

use std::collections::BTreeMap;
use std::fs;

use rstest::rstest;
use serde_json::Value;

use crate::harness::apps::delete_inventories;
use crate::harness::objects::{config_map, deployment, object};
use crate::harness::{Edit, Scenario};

/// The requests of an unchanged `update`, counted by verb and resource. Discovery and schemas have none.
fn unchanged_run(scenario: &Scenario, objects: &[Value]) -> BTreeMap<String, usize> {
    let (outcome, requests) = scenario.requests_during(|| scenario.update(objects));
    outcome.is_silent();
    let mut counts = BTreeMap::new();
    for request in requests {
        *counts.entry(format!("{} {}", request.verb, request.resource).trim().to_owned()).or_default() += 1;
    }
    counts
}

fn counts<const N: usize>(rows: [(&str, usize); N]) -> BTreeMap<String, usize> {
    rows.map(|(name, count)| (name.to_owned(), count)).into()
}

fn many_config_maps() -> Vec<Value> {
    (0..130).map(|n| config_map(&format!("ours-{n}"))).collect()
}

#[test]
fn an_unchanged_run_counts_and_lists_each_kind_once() {
    let scenario = Scenario::new();
    let objects = [many_config_maps(), (0..10).map(|n| deployment(&format!("web-{n}"))).collect()].concat();
    scenario.update(&objects).succeeds();
    // Two API versions' kinds and the index of schemas; the schemas themselves are cached.
    // Each kind is counted before it is listed.
    assert_eq!(
        unchanged_run(&scenario, &objects),
        counts([("get", 3), ("list configmaps", 2), ("list deployments", 2)])
    );
}

#[rstest]
#[case::everywhere(&[], 2)]
#[case::in_one_namespace(&["--gc-all-namespaces=false"], 1)]
fn garbage_collection_lists_nothing_twice_and_misses_nothing(#[case] flags: &[&str], #[case] lists: usize) {
    let scenario = Scenario::new();
    let (tag, elsewhere) = (&scenario.namespace, format!("{}-other", scenario.namespace));
    scenario.create(&object("v1", "Namespace", &elsewhere));
    let (near, far) = (config_map("old"), config_map("ours-1").with("/metadata/namespace", elsewhere));
    let tagged = scenario.with_flags(&["--gc-tag", tag]);
    tagged.update([many_config_maps(), vec![near.clone(), far.clone()]].concat()).succeeds();
    scenario.with_flags(&["--gc-tag", &format!("{tag}-other")]).update([config_map("theirs")]).succeeds();

    let collecting = scenario.with_flags(&[&["--gc-tag", tag], flags].concat());
    delete_inventories(&scenario);
    let (outcome, mut requests) = scenario.requests_during(|| collecting.update(many_config_maps()));

    outcome.succeeds();
    requests.retain(|request| !request.is_for_app_state());
    let left = [&near, &far, &config_map("theirs")].map(|object| scenario.exists(object));
    assert_eq!(left, [false, !flags.is_empty(), true]);
    let listings =
        Vec::from_iter(requests.iter().filter(|one| {
            one.verb == "list" && one.resource == "configmaps" && !one.uri.ends_with("?limit=1")
        }));
    assert!(
        listings.len() == lists
            && listings
                .iter()
                .all(|one| one.uri.contains(&format!("/{tag}/")) != one.uri.contains("fieldSelector")),
        "{listings:?}"
    );
}

#[test]
fn a_small_app_is_read_without_listing() {
    let (scenario, objects) = (Scenario::new(), [config_map("settings"), deployment("web")]);
    scenario.update(&objects).succeeds();
    assert_eq!(
        unchanged_run(&scenario, &objects),
        counts([("get", 3), ("get configmaps", 1), ("get deployments", 1)])
    );
}

#[test]
fn listing_gives_way_to_reading_among_others_data() {
    let (scenario, objects) = (Scenario::new(), many_config_maps());
    scenario.update(&objects).succeeds();
    for n in 0..4 {
        scenario.create(&config_map(&format!("foreign-{n}")).with("/data/blob", "x".repeat(900_000)));
    }
    let counts = unchanged_run(&scenario, &objects);
    // The count, the list beside the rendering, and the one after it.
    assert_eq!((counts["list configmaps"], counts["get configmaps"]), (3, objects.len()));
}

#[test]
fn a_large_app_needs_no_right_to_list() {
    let scenario = Scenario::new();
    scenario.grant("nobody", &["get", "create"]);
    assert_eq!(scenario.as_user("nobody").deploy(many_config_maps()).len(), 130);
}

#[test]
fn listed_objects_show_drift_and_absence() {
    let (scenario, objects) = (Scenario::new(), many_config_maps());
    scenario.update(&objects).succeeds();
    scenario.set(&objects[7], "/data/colour", "blue");
    scenario.delete(&objects[9]);
    let lines = [("Updating", 7), ("Creating", 9)]
        .map(|(verb, n)| format!("{verb} configmaps {}.ours-{n}", scenario.namespace));
    assert_eq!(scenario.deploy(&objects), lines);
}

#[test]
fn a_damaged_or_unwritable_cache_is_harmless() {
    let (scenario, objects) = (Scenario::new(), [config_map("settings"), deployment("web")]);
    scenario.deploy(&objects);
    let cache = scenario.sandbox.path("home/.cache");
    let server = fs::read_dir(cache.join("kubemeld/openapi-v1")).unwrap().next().unwrap().unwrap();
    for file in fs::read_dir(server.path()).unwrap().map(|entry| entry.unwrap().path()) {
        // Still valid JSON, but it would make `containers` an unknown field.
        fs::write(&file, fs::read_to_string(&file).unwrap().replace("\"containers\"", "\"containerz\""))
            .unwrap();
    }
    assert_eq!(unchanged_run(&scenario, &objects)["get"], 5);
    assert_eq!(unchanged_run(&scenario, &objects)["get"], 3);
    fs::remove_dir_all(&cache).unwrap();
    fs::write(&cache, "a file, so that no folder can be made").unwrap();
    scenario.assert_settled(&objects);
}
