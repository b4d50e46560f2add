//! Collection looks where the inventory points, and loses nothing if that is lost, damaged or cannot be written.

use rstest::rstest;
use serde_json::{Value, json};

use crate::harness::apps::*;
use crate::harness::environments::entry_point;
use crate::harness::faults::{Effect, Proxy};
use crate::harness::gc::{collecting, tagged_scenario};
use crate::harness::objects::*;
use crate::harness::programs::{run, run_with_tag};
use crate::harness::*;

/// The resources that `action` lists, sorted, but for Leases.
fn listed_during(s: &Scenario, action: impl FnOnce() -> Outcome) -> Vec<String> {
    let (outcome, requests) = s.requests_during(action);
    outcome.is_silent();
    let lists = requests
        .into_iter()
        .filter(|request| request.verb == "list" && !request.uri.contains("kubemeld%2Fapp"));
    let mut resources = Vec::from_iter(lists.map(|request| request.resource));
    resources.sort();
    resources
}

fn forget_the_app(s: &Scenario) {
    delete_inventories(s);
    leases(&s.namespace).iter().for_each(|object| s.delete(object));
}

#[test]
fn an_unchanged_run_lists_only_its_own_kinds_in_at_most_fifteen_requests() {
    let s = tagged_scenario();
    let objects = [secret("a"), deployment("web")];
    s.deploy([secret("a"), deployment("web"), service("old")]);
    s.deploy(&objects);
    assert_eq!(listed_during(&s, || s.update(&objects)), ["deployments", "secrets"]);
    let (_, requests) = s.requests_during(|| s.update(&objects));
    assert!(requests.len() <= 15, "{requests:#?}");
}

#[rstest]
#[case::deleted(None)]
#[case::garbled(Some("{"))]
#[case::emptied(Some("{}"))]
fn a_lost_or_damaged_inventory_costs_a_search_and_nothing_else(#[case] text: Option<&str>) {
    let s = tagged_scenario();
    s.deploy([secret("a"), service("old")]);
    let inventory = &inventories(&s.namespace)[0];
    match text {
        Some(text) => s.set(inventory, "/data/inventory", text),
        None => s.delete(inventory),
    }
    s.assert_settled([secret("a"), service("old")]);
    assert_eq!(s.deploy([secret("a")]), [format!("Garbage collecting services {}.old", s.namespace)]);
    assert_eq!(listed_during(&s, || s.update([secret("a")])), ["secrets"]);
    assert_eq!(history(&s, &[]).as_array().unwrap().len(), 1 + usize::from(text.is_some()));
}

#[test]
fn an_app_from_before_the_inventory_gets_one_only_with_its_next_change() {
    let s = tagged_scenario();
    s.deploy([secret("a")]);
    forget_the_app(&s);
    s.assert_settled([secret("a")]);
    s.deploy([secret("a"), secret("b")]);
    assert_eq!((inventories(&s.namespace).len(), leases(&s.namespace).len()), (1, 1));
}

#[rstest]
#[case::no_search(&["--skip-gc"], None)]
#[case::one_namespace(&["--gc-all-namespaces=false"], None)]
#[case::a_forbidden_kind(&[], Some(403))]
fn a_search_that_has_missed_something_is_made_again(#[case] flags: &[&str], #[case] fault: Option<u16>) {
    let s = tagged_scenario();
    let elsewhere = Scenario::new();
    let stray = service("stray").with("/metadata/namespace", elsewhere.namespace.as_str());
    s.update([secret("a"), stray.clone()]).succeeds();
    for namespace in [&s.namespace, &elsewhere.namespace] {
        inventories(namespace).iter().for_each(|inventory| s.delete(inventory));
    }
    let proxy = Proxy::start(move |call| match fault {
        Some(code) if call.uri.contains("/services?") => Effect::Fail(code),
        _ => Effect::Pass,
    });
    proxy.before(&s).with_flags(flags).update([secret("a"), secret("b")]).succeeds();
    assert!(s.exists(&stray));
    s.deploy([secret("a"), secret("b")]);
    assert!(!s.exists(&stray));
}

#[test]
fn what_a_run_has_spared_or_not_collected_stays_listed() {
    let s = tagged_scenario();
    s.deploy([secret("a"), claim("data"), service("old")]);
    s.with_flags(&["--skip-gc"]).deploy([secret("b")]);
    s.update([secret("b")]).warns_of(&["data", "--allow-data-loss"]);
    assert!(!s.exists(&service("old")));
    let changes = s.with_flags(&["--allow-data-loss"]).update([secret("b")]);
    assert_eq!(
        changes.succeeds().changes(),
        [format!("Garbage collecting persistentvolumeclaims {}.data", s.namespace)]
    );
}

#[test]
fn what_a_run_has_written_is_found_though_it_never_stored_its_end() {
    let s = tagged_scenario();
    s.deploy([secret("a")]);
    let proxy = Proxy::start(|call| {
        if call.uri.contains("/configmaps/kubemeld-app")
            && call.is_write()
            && !call.body.contains("unfinished")
        {
            Effect::Fail(403)
        } else {
            Effect::Pass
        }
    });
    proxy.before(&s).update([secret("a"), service("new")]).warns_of(&["lack this run"]);
    assert_eq!(s.deploy([secret("a")]), [format!("Garbage collecting services {}.new", s.namespace)]);
}

#[test]
fn a_new_kind_is_refused_if_the_inventory_cannot_learn_of_it() {
    let s = tagged_scenario();
    s.deploy([secret("a")]);
    let proxy = Proxy::start(|call| {
        if call.is_write() && call.uri.contains("/configmaps") { Effect::Fail(403) } else { Effect::Pass }
    });
    let restricted = proxy.before(&s);
    restricted.update([secret("a"), service("new")]).fails_with(&[
        "inventory",
        "cannot be written",
        "or delete that",
    ]);
    assert!(!s.exists(&service("new")));
    restricted.update([secret("b")]).warns_of(&["inventory", "lack this run"]);
    forget_the_app(&s);
    restricted.update([service("new")]).warns_of(&["inventory"]);
    assert!(!s.exists(&secret("b")));
}

#[test]
fn the_inventory_moves_with_the_app_and_keeps_its_history() {
    let s = tagged_scenario();
    let first = format!("a-{}", s.namespace);
    s.create(&namespace(&first));
    let far = secret("far").with("/metadata/namespace", first.as_str());
    s.deploy([secret("a"), far]);
    assert_eq!((inventories(&first).len(), leases(&first).len()), (1, 1));
    s.deploy([secret("a")]);
    assert_eq!((inventories(&first).len(), leases(&first).len()), (0, 0));
    assert_eq!((inventories(&s.namespace).len(), leases(&s.namespace).len()), (1, 1));
    assert_eq!(history(&s, &[]).as_array().unwrap().len(), 2);
}

#[rstest]
#[case::by_tag("delete --gc-tag TAG", 0)]
#[case::in_its_namespace("delete --gc-tag TAG -n TAG", 0)]
#[case::by_config("delete app.jsonnet", 0)]
#[case::a_part_by_tag("delete --gc-tag TAG --target secret/a", 1)]
#[case::a_part_by_config("delete app.jsonnet --target secret/a", 1)]
#[case::dry_run("delete --gc-tag TAG --dry-run", 1)]
fn deleting_the_whole_app_removes_its_inventory_and_its_lease(#[case] line: &str, #[case] left: usize) {
    let s = Scenario::new();
    collecting(&s).deploy([secret("a"), secret("b"), claim("data")]);
    assert!(!run_with_tag(&s, line).succeeds().stderr.contains("kubemeld-app"));
    assert_eq!((inventories(&s.namespace).len(), leases(&s.namespace).len()), (left, left));
    if left == 1 {
        assert!(!run_with_tag(&s, "status --gc-tag TAG").stdout.contains("missing"));
    }
}

#[test]
fn an_app_whose_objects_are_all_gone_can_still_be_deleted() {
    let s = tagged_scenario();
    s.deploy([secret("a")]);
    s.delete(&secret("a"));
    run(&s, "delete").succeeds();
    assert!(inventories(&s.namespace).is_empty() && leases(&s.namespace).is_empty());
}

#[test]
fn a_namespace_is_deleted_with_no_word_of_the_inventory_in_it() {
    let s = tagged_scenario();
    let home = format!("{}-home", s.namespace);
    s.update([namespace(&home), secret("a").with("/metadata/namespace", home.as_str())]).succeeds();
    let outcome = run(&s, "delete --allow-data-loss");
    assert!(!outcome.succeeds().stderr.contains("warning"), "{outcome}");
    assert!(inventories(&home).is_empty() && leases(&home).is_empty());
}

#[test]
fn a_fleet_searches_each_cluster_once_and_then_only_where_its_apps_are() {
    let s = Scenario::new();
    let write_fleet = |object: fn(&str) -> Value| {
        for name in ["a", "b", "c", "d"] {
            entry_point(
                &s.sandbox,
                name,
                json!({"gcTag": format!("{}-{name}", s.namespace)}),
                &[object(name)],
            );
        }
    };
    write_fleet(service);
    run(&s, "update --each fleet --skip-gc").succeeds();
    let listed = listed_during(&s, || run(&s, "diff --each fleet"));
    assert_eq!(listed.iter().filter(|resource| *resource == "daemonsets").count(), 1);

    write_fleet(secret);
    assert_eq!(run(&s, "update --each fleet").succeeds().changes().len(), 8);
    assert_eq!(listed_during(&s, || run(&s, "diff --each fleet")), ["secrets"]);
}
